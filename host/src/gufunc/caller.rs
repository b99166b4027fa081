//! A gufunc with options for its calls.

use std::marker::PhantomData;

use ndcuda_device::gufunc::{Overload, Overloads};

use super::axes::CoreAxes;
use super::checked::Options;
use super::overloads::{Typed, choose};
use super::tuples::{Inputs, Outputs, Results, Split};
use crate::array::{DynArray, DynView};
use crate::device::Device;
use crate::error::Result;
use crate::layout::Integers;
use crate::operand::ArrayLikeMut;

/// A gufunc with options for its calls. [`Call`](super::Call) describes the methods, and their errors.
pub struct Caller<I, O, B> {
    overload: Overload,
    options: Options,
    types: PhantomData<fn(I, B) -> O>,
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
        call.run()?;
        // SAFETY: every element of a host result has been returned by the body, or copied from the device.
        Ok(unsafe { O::finish(results) })
    }

    /// See [`Call::call_into`](super::Call::call_into).
    pub fn call_into(&self, inputs: impl Inputs<I>, outputs: impl Outputs<O>) -> Result<()> {
        self.options
            .check(self.overload, |operands| {
                inputs.push_to(operands).and_then(|()| outputs.push_to(operands))
            })?
            .run()
    }

    /// See [`Call::call_in_place`](super::Call::call_in_place).
    pub fn call_in_place<T>(&self, first: impl ArrayLikeMut<T>, others: impl Inputs<I::Rest>) -> Result<()>
    where
        I: Split<First = T>,
        O: Split<First = T, Rest = ()>,
    {
        let call = self.options.check(self.overload, |operands| {
            operands.push(first.into_raw()?);
            others.push_to(operands).map(|()| operands.push(operands[0].clone()))
        })?;
        call.run_in_place()
    }

    /// See [`Call::call_dyn`](super::Call::call_dyn).
    pub fn call_dyn(&self, inputs: &[DynView]) -> Result<Vec<DynArray>>
    where
        B: Overloads,
    {
        let given: Vec<_> = inputs.iter().map(DynView::dtype).collect();
        let overloads: Vec<_> = B::ALL.iter().map(|overload| Typed::new(overload())).collect();
        let typed = choose(&overloads, &given.iter().map(Some).collect::<Vec<_>>())?;
        typed.apply(&self.options, inputs.iter().map(|input| input.raw.clone())).map(Vec::from_iter)
    }
}
