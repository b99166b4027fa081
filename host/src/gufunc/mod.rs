//! Calling gufuncs and ufuncs.

mod axes;
mod caller;
mod checked;
mod columns;
mod feeder;
mod overloads;
mod pieces;
mod pipeline;
mod run;
mod shapes;
mod tuples;

pub(crate) use axes::CoreAxes;
pub use caller::Caller;
pub(crate) use checked::Options;
use ndcuda_device::entry::Describe;
use ndcuda_device::gufunc::{Gufunc, Overloads};
#[cfg(feature = "python")]
pub(crate) use overloads::{Typed, choose};
pub use tuples::{Inputs, Outputs};
use tuples::{Results, Split};

use crate::array::{DynArray, DynView};
use crate::device::Device;
use crate::error::Result;
use crate::operand::ArrayLikeMut;

/// The methods of a `#[gufunc]` or `#[ufunc]` function. `I` and `O` are the tuples of its inputs'
/// and outputs' element types. Options chain: `f.on(&device).axis(0).call((&x,))`.
pub trait Call<I, O, B>: FnOnce(Describe<'static>) -> Gufunc<I, O, B> + Sized {
    /// Applies the function to a tuple of [`Input`](crate::Input)s, and returns new outputs in C order:
    /// one array, or a tuple of them.
    ///
    /// If any input is a device array, the work is queued on its device and the results are
    /// [`DeviceArray`](crate::DeviceArray)s. Otherwise it runs on [`Device::auto`], and the results are
    /// `ndarray` arrays.
    ///
    /// # Errors
    /// If the shapes do not fit the signature or each other, if a scalar does not fit its type, or
    /// if the arrays are on different devices.
    fn call<A: Inputs<I>>(self, inputs: A) -> Result<O::Arrays<A::Place>>
    where
        O: Results,
    {
        caller(self).call(inputs)
    }

    /// Applies the function, and writes to a tuple of existing arrays: Numba's `out=`. Elements that
    /// the body skips keep their values.
    ///
    /// # Errors
    /// As for [`call`](Self::call), or if an output is smaller than its result.
    fn call_into(self, inputs: impl Inputs<I>, outputs: impl Outputs<O>) -> Result<()> {
        caller(self).call_into(inputs, outputs)
    }

    /// Replaces the first input with the only output. `others` is the tuple of the other inputs.
    ///
    /// A ufunc needs no extra memory. Any other body reads a temporary copy of `first`.
    ///
    /// # Errors
    /// As for [`call_into`](Self::call_into).
    fn call_in_place<T>(self, first: impl ArrayLikeMut<T>, others: impl Inputs<I::Rest>) -> Result<()>
    where
        I: Split<First = T>,
        O: Split<First = T, Rest = ()>,
    {
        caller(self).call_in_place(first, others)
    }

    /// Applies whichever of a generic function's overloads takes the inputs' element types.
    ///
    /// # Errors
    /// As for [`call`](Self::call), or if no overload takes exactly those types.
    fn call_dyn(self, inputs: &[DynView]) -> Result<Vec<DynArray>>
    where
        B: Overloads,
    {
        caller(self).call_dyn(inputs)
    }

    /// Chooses the device, which matters when every operand is on the host.
    fn on(self, device: &Device) -> Caller<I, O, B> {
        caller(self).on(device)
    }

    /// For a signature with one core dimension, chooses its axis in every operand that has it.
    fn axis(self, axis: isize) -> Caller<I, O, B> {
        caller(self).axis(axis)
    }

    /// Chooses each operand's core axes: `axes(&[&[0, 1], &[0], &[]])`. The outputs' lists may be left
    /// out if they are all scalars.
    fn axes(self, axes: &[&[isize]]) -> Caller<I, O, B> {
        caller(self).axes(axes)
    }

    /// Limits the device memory through which host operands pass. By default it is 384 MiB, or as
    /// much as three rows need, beside any operand that all rows share. A call in place whose input and
    /// output have different rows also copies that input whole.
    fn memory_budget(self, bytes: usize) -> Caller<I, O, B> {
        caller(self).memory_budget(bytes)
    }
}

impl<I, O, B, F: FnOnce(Describe<'static>) -> Gufunc<I, O, B>> Call<I, O, B> for F {}

fn caller<I, O, B>(function: impl Call<I, O, B>) -> Caller<I, O, B> {
    Caller::new(function(Describe::default()).overload())
}
