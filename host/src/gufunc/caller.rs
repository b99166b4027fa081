//! A call's options, and the steps from its operands to a job.

use std::marker::PhantomData;

use ndcuda_device::dtype::DType;
use ndcuda_device::gufunc::{Overload, Overloads, Role};

use super::axes::CoreAxes;
use super::run::Job;
use super::shapes::Shapes;
use super::tuples::{Inputs, Outputs, RawArrays, Results, Split};
use crate::array::{DynArray, DynView};
use crate::copy;
use crate::device::Device;
use crate::error::{Error, Result, Tuple, error};
use crate::layout::{Integers, Layout, Order};
use crate::operand::ArrayLikeMut;
use crate::raw::{Item, RawArray};

/// A gufunc with options for its calls. [`Call`](super::Call) describes the methods, and their errors.
pub struct Caller<I, O, B> {
    overload: Overload,
    options: Options,
    types: PhantomData<fn(I, B) -> O>,
}

#[derive(Default)]
pub struct Options {
    pub device: Option<Device>,
    pub axes: CoreAxes,
    pub budget: Option<usize>,
}

impl<I, O, B> Caller<I, O, B> {
    pub(super) fn new(overload: Overload) -> Self {
        Self { overload, options: Options::default(), types: PhantomData }
    }

    /// See [`Call::on`](super::Call::on).
    #[must_use]
    pub fn on(mut self, device: &Device) -> Self {
        self.options.device = Some(device.clone());
        self
    }

    /// See [`Call::axis`](super::Call::axis).
    #[must_use]
    pub fn axis(mut self, axis: isize) -> Self {
        self.options.axes = CoreAxes::Shared(axis);
        self
    }

    /// See [`Call::axes`](super::Call::axes).
    #[must_use]
    pub fn axes(mut self, axes: &[&[isize]]) -> Self {
        self.options.axes = CoreAxes::Each(axes.iter().map(Integers::to_signed).collect());
        self
    }

    /// See [`Call::memory_budget`](super::Call::memory_budget).
    #[must_use]
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.options.budget = Some(bytes);
        self
    }

    /// See [`Call::call`](super::Call::call).
    pub fn call<A: Inputs<I>>(&self, inputs: A) -> Result<O::Arrays<A::Place>>
    where
        O: Results,
    {
        let mut call = self.options.check(self.overload, |operands| inputs.push_to(operands))?;
        let results = O::allocate::<A::Place>(&mut call)?;
        call.run(false)?;
        // SAFETY: every element of a host result has been returned by the body, or copied from the device.
        Ok(unsafe { O::finish(results) })
    }

    /// See [`Call::call_into`](super::Call::call_into).
    pub fn call_into(&self, inputs: impl Inputs<I>, outputs: impl Outputs<O>) -> Result<()> {
        self.options
            .check(self.overload, |operands| {
                inputs.push_to(operands).and_then(|()| outputs.push_to(operands))
            })?
            .run(true)
    }

    /// See [`Call::call_in_place`](super::Call::call_in_place).
    pub fn call_in_place<T>(&self, first: impl ArrayLikeMut<T>, others: impl Inputs<I::Rest>) -> Result<()>
    where
        I: Split<First = T>,
        O: Split<First = T, Rest = ()>,
    {
        let mut call = self.options.check(self.overload, |operands| {
            operands.push(first.into_raw()?);
            others.push_to(operands).map(|()| operands.push(operands[0].clone()))
        })?;
        let (signature, last) = (self.overload.signature, call.operands.len() - 1);
        let ([input, output], [from, to]) =
            ([0, last].map(|k| &signature.operands[k]), [0, last].map(|k| &call.operands[k]));
        let apart = match from.device() {
            // One thread that is handed a value, and returns one, cannot see the two overlap.
            Some(_) => !signature.team && input.role == Role::Value && output.role == Role::Returned,
            // A piece of a host array is read before its results come back to the same place.
            None => from.layout == to.layout && input.dims.len() == output.dims.len(),
        };
        if !apart {
            call.operands[0] = copy::upload(&call.device, &call.operands[0])?;
        }
        call.run(true)
    }

    /// See [`Call::call_dyn`](super::Call::call_dyn).
    pub fn call_dyn(&self, inputs: &[DynView]) -> Result<Vec<DynArray>>
    where
        B: Overloads,
    {
        let given: Vec<_> = inputs.iter().map(DynView::dtype).collect();
        let overloads: Vec<_> = B::ALL.iter().map(|overload| Typed::new(overload())).collect();
        let Typed { overload, dtypes } = choose(&overloads, &given.iter().map(Some).collect::<Vec<_>>())?;
        let (overload, count) = (*overload, given.len());
        let results = self.options.apply(
            overload,
            inputs
                .iter()
                .zip(dtypes)
                .map(|(input, dtype)| RawArray { item: Item::of_dtype(dtype), ..input.raw.clone() }),
        )?;
        Ok(results
            .into_iter()
            .zip(dtypes.iter().skip(count).cloned())
            .map(|(raw, dtype)| DynArray::with_dtype(raw, dtype))
            .collect())
    }
}

impl Options {
    /// Runs an overload on inputs of its element types, and returns new arrays on the device.
    pub fn apply(&self, overload: Overload, inputs: impl IntoIterator<Item = RawArray>) -> Result<RawArrays> {
        let mut call = self.check_all(overload, inputs)?;
        let outputs = overload.signature.operands[call.operands.len()..].iter().map(|core| {
            call.add_result(|device, shape| {
                let item = Item { align: core.item_align, zero_padding: None };
                RawArray::allocate(device, Layout::dense(shape, core.item_size, Order::C)?, item)
                    .map(|raw| (raw.clone(), raw))
            })
        });
        let outputs = outputs.collect::<Result<_>>()?;
        call.run(false).map(|()| outputs)
    }

    /// Checks the inputs, and the outputs if they follow.
    pub fn check_all(
        &self,
        overload: Overload,
        given: impl IntoIterator<Item = RawArray>,
    ) -> Result<Checked<'_>> {
        self.check(overload, |operands| {
            operands.extend(given);
            Ok(())
        })
    }

    fn check(
        &self,
        overload: Overload,
        push: impl FnOnce(&mut RawArrays) -> Result<()>,
    ) -> Result<Checked<'_>> {
        let checked = || {
            let mut operands = RawArrays::new();
            push(&mut operands)?;
            let device = self.device.as_ref().or_else(|| operands.iter().find_map(RawArray::device));
            let device = device.cloned().map_or_else(Device::auto, Ok)?;
            operands.iter().try_for_each(|operand| operand.check_device(&device))?;
            let shapes = Shapes::resolve(overload.signature, &mut operands, &self.axes)?;
            Ok(Checked { overload, options: self, device, shapes, operands })
        };
        checked().map_err(|error| refusal(&overload, error))
    }
}

/// An overload, and its operands' element types.
pub struct Typed {
    pub overload: Overload,
    pub dtypes: Vec<DType>,
}

impl Typed {
    pub fn new(overload: Overload) -> Self {
        Self { overload, dtypes: (overload.dtypes)() }
    }

    pub fn inputs(&self) -> &[DType] {
        &self.dtypes[..self.overload.signature.operands.iter().filter(|core| !core.role.is_output()).count()]
    }
}

/// The first overload whose inputs have the given types. `None` is a host number, which suits any number type.
pub fn choose<'a>(overloads: &'a [Typed], given: &[Option<&DType>]) -> Result<&'a Typed> {
    let suits = |(wanted, given): (&DType, &Option<&DType>)| {
        given.map_or(matches!(wanted, DType::Number(_)), |given| given.has_layout_of(wanted))
    };
    let fits =
        |typed: &&Typed| typed.inputs().len() == given.len() && typed.inputs().iter().zip(given).all(suits);
    overloads.iter().find(fits).ok_or_else(|| {
        let known: Vec<_> = overloads.iter().map(|typed| Tuple(typed.inputs()).to_string()).collect();
        let given: Vec<_> =
            given.iter().map(|given| given.map_or("a number".to_owned(), DType::to_string)).collect();
        let name = overloads[0].overload.entries[0].name.split('<').next().unwrap_or_default();
        error!(
            Type,
            "`{name}` takes {}, but not {}, and arrays are never cast silently",
            known.join(" or "),
            Tuple(&given)
        )
    })
}

fn refusal(overload: &Overload, error: Error) -> Error {
    error.within(format!("cannot call `{}` {}", overload.entries[0].name, overload.signature.text))
}

/// A call whose operands fit the signature and each other.
pub struct Checked<'a> {
    overload: Overload,
    options: &'a Options,
    device: Device,
    shapes: Shapes,
    operands: RawArrays,
}

impl Checked<'_> {
    /// Has `allocate` make the next output, given its shape.
    pub fn add_result<R>(
        &mut self,
        allocate: impl FnOnce(&Device, &[usize]) -> Result<(R, RawArray)>,
    ) -> Result<R> {
        let (k, axes) = (self.operands.len(), &self.options.axes);
        let shape = self.shapes.of_result(k, axes).map_err(|error| refusal(&self.overload, error))?;
        let (result, mut raw) = allocate(&self.device, &shape)?;
        self.shapes.move_core_last(k, &mut raw.layout, axes)?;
        self.operands.push(raw);
        Ok(result)
    }

    pub fn run(&mut self, supplied: bool) -> Result<()> {
        let job = Job { device: &self.device, overload: self.overload, shapes: &self.shapes, supplied };
        job.run(&mut self.operands, self.options.budget)
    }
}
