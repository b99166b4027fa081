//! The steps from a call's operands, of any types, to a job.

use ndcuda_device::gufunc::{Overload, Role};

use super::axes::CoreAxes;
use super::run::Job;
use super::shapes::Shapes;
use super::tuples::RawArrays;
use crate::copy;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::layout::{Layout, Order};
use crate::raw::{Item, RawArray};

#[derive(Default)]
pub struct Options {
    pub device: Option<Device>,
    pub axes: CoreAxes,
    pub budget: Option<usize>,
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
        call.run().map(|()| outputs)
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

    pub(super) fn check(
        &self,
        overload: Overload,
        push: impl FnOnce(&mut RawArrays) -> Result<()>,
    ) -> Result<Checked<'_>> {
        let (mut operands, refused) = (RawArrays::new(), |error| refusal(&overload, error));
        push(&mut operands).map_err(refused)?;
        let device = self.device.clone().map_or_else(|| Device::of(&operands), Ok).map_err(refused)?;
        operands.iter().try_for_each(|operand| operand.check_device(&device)).map_err(refused)?;
        let shapes = Shapes::resolve(overload.signature, &mut operands, &self.axes).map_err(refused)?;
        let supplied = operands.len() == overload.signature.operands.len();
        Ok(Checked { overload, options: self, device, shapes, operands, supplied })
    }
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
    /// Whether the caller gave the outputs.
    supplied: bool,
}

impl Checked<'_> {
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Runs a call whose last operand is also its first.
    pub(super) fn run_in_place(mut self) -> Result<()> {
        let (signature, last) = (self.overload.signature, self.operands.len() - 1);
        let ([input, output], [from, to]) =
            ([0, last].map(|k| &signature.operands[k]), [0, last].map(|k| &self.operands[k]));
        let apart = match from.device() {
            // One thread that is handed a value, and returns one, cannot see the two overlap.
            Some(_) => !signature.team && input.role == Role::Value && output.role == Role::Returned,
            // A piece of a host array is read before its results come back to the same place.
            None => {
                from.layout == to.layout
                    && self.shapes.loop_rank(0, &from.layout) == self.shapes.loop_rank(last, &to.layout)
            }
        };
        if !apart {
            self.operands[0] = copy::upload(&self.device, &self.operands[0])?;
        }
        self.run()
    }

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

    pub fn run(&mut self) -> Result<()> {
        let job = Job {
            device: &self.device,
            overload: self.overload,
            shapes: &self.shapes,
            supplied: self.supplied,
        };
        job.run(&mut self.operands, self.options.budget)
    }
}
