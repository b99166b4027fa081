//! Calling gufuncs and ufuncs.

mod run;
mod shapes;
mod tuples;

use ndcuda_device::entry::Describe;
use ndcuda_device::gufunc::Gufunc;
use run::Job;
use shapes::Shapes;
pub use tuples::{Inputs, Outputs};
use tuples::{RawArrays, Results};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::raw::RawArray;

/// The methods of a `#[gufunc]` or `#[ufunc]` function. `I` and `O` are the tuples of its inputs'
/// and outputs' element types.
pub trait Call<I, O>: FnOnce(Describe<'static>) -> Gufunc<I, O> + Sized {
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
        OnDevice { gufunc: self(Describe::default()), device: None }.call(inputs)
    }

    /// Applies the function, and writes to a tuple of existing arrays: Numba's `out=`. Elements that
    /// the body skips keep their values.
    ///
    /// # Errors
    /// As for [`call`](Self::call), or if an output is smaller than its result.
    fn call_into(self, inputs: impl Inputs<I>, outputs: impl Outputs<O>) -> Result<()> {
        OnDevice { gufunc: self(Describe::default()), device: None }.call_into(inputs, outputs)
    }

    /// Chooses the device, which matters when every operand is on the host.
    fn on(self, device: &Device) -> OnDevice<I, O> {
        OnDevice { gufunc: self(Describe::default()), device: Some(device.clone()) }
    }
}

impl<I, O, F: FnOnce(Describe<'static>) -> Gufunc<I, O>> Call<I, O> for F {}

/// A gufunc and the device that is to run it; see [`Call::on`].
pub struct OnDevice<I, O> {
    gufunc: Gufunc<I, O>,
    device: Option<Device>,
}

impl<I, O> OnDevice<I, O> {
    /// See [`Call::call`].
    ///
    /// # Errors
    /// As there.
    pub fn call<A: Inputs<I>>(&self, inputs: A) -> Result<O::Arrays<A::Place>>
    where
        O: Results,
    {
        let mut operands = RawArrays::new();
        let (device, shapes) = inputs
            .push_to(&mut operands)
            .and_then(|()| self.check(&operands))
            .map_err(|error| self.refuse(error))?;
        let results = O::allocate::<A::Place>(&device, &shapes, &mut operands)?;
        self.job(&device, &shapes, false).run(&mut operands)?;
        // SAFETY: the job has copied every element of a host result from the device.
        Ok(unsafe { O::finish(results) })
    }

    /// See [`Call::call_into`].
    ///
    /// # Errors
    /// As there.
    pub fn call_into(&self, inputs: impl Inputs<I>, outputs: impl Outputs<O>) -> Result<()> {
        let mut operands = RawArrays::new();
        let pushed = inputs.push_to(&mut operands).and_then(|()| outputs.push_to(&mut operands));
        let (device, shapes) =
            pushed.and_then(|()| self.check(&operands)).map_err(|error| self.refuse(error))?;
        self.job(&device, &shapes, true).run(&mut operands)
    }

    fn check(&self, operands: &[RawArray]) -> Result<(Device, Shapes)> {
        let device = self.device.as_ref().or_else(|| operands.iter().find_map(RawArray::device));
        let device = device.cloned().map_or_else(Device::auto, Ok)?;
        operands.iter().try_for_each(|operand| operand.check_device(&device))?;
        Ok((device, Shapes::resolve(self.gufunc.signature(), operands)?))
    }

    fn job<'a>(&self, device: &'a Device, shapes: &'a Shapes, supplied: bool) -> Job<'a> {
        Job { device, signature: self.gufunc.signature(), entries: self.gufunc.entries(), shapes, supplied }
    }

    fn refuse(&self, error: Error) -> Error {
        error.within(format!(
            "cannot call `{}` {}",
            self.gufunc.entries()[0].name,
            self.gufunc.signature().text
        ))
    }
}
