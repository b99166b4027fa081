//! Reductions over an axis or a whole array.

use ndcuda_device::kernel::{Bool, Element, Real};
use ndcuda_kernels::reduce::{self as kernels, Summand};

use super::apply;
use crate::array::{ArrayBase, DeviceArray, DeviceView, Storage};
use crate::error::{Result, Tuple, ensure};
use crate::gufunc::CoreAxes;
use crate::literal::literal;
use crate::plan::Nest;
use crate::plan::tuning::LONG_ROW;
use crate::raw::RawArray;

/// Each reduction takes an axis, which the result lacks, or `None` for the whole array, which gives a
/// result with no axes. A bad axis is an error.
impl<T: Summand, S: Storage> ArrayBase<T, S> {
    /// The sum, which is 0 of nothing. Integers and booleans are summed in 64 bits, and wrap.
    pub fn sum(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<T::Sum>> {
        let axis = axis.into();
        if let Some(total) = self.wide_total(axis) {
            return total?.cast();
        }
        let along = |x: RawArray, axis| apply(kernels::sum, T::TYPE, CoreAxes::Shared(axis), [x]);
        self.reduce(axis, along, |partial| partial.sum(None))
    }

    /// The mean, which is NaN of nothing. That of integers or booleans is an `f64`.
    pub fn mean(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<T::Mean>> {
        let axis = axis.into();
        if let Some(total) = self.wide_total(axis) {
            return (&total? / self.len() as f32)?.cast();
        }
        let along = |x: RawArray, axis| apply(kernels::mean, T::TYPE, CoreAxes::Shared(axis), [x]);
        self.reduce(axis, along, |partial| partial.mean(None))
    }

    /// The running sum along an axis or, with `None`, through all the elements in C order.
    pub fn cumsum(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<T::Sum>> {
        let (x, axis) = self.along_or_flat(axis.into())?;
        apply(kernels::cumsum, T::TYPE, CoreAxes::Shared(axis), [x.raw])
    }

    /// The sum of a whole array of 16-bit floats. That may take several steps, none of which should round.
    fn wide_total(&self, axis: Option<isize>) -> Option<Result<DeviceArray<f32>>> {
        let along = |x: RawArray, axis| apply(kernels::wide_sum, T::TYPE, CoreAxes::Shared(axis), [x]);
        (axis.is_none() && size_of::<T::Sum>() < size_of::<T::Total>())
            .then(|| self.reduce(None, along, |partial: DeviceArray<f32>| partial.sum(None)))
    }
}

/// These are errors where there is nothing to choose from.
impl<T: Real, S: Storage> ArrayBase<T, S> {
    /// The largest value, or NaN if there is one.
    pub fn max(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<T>> {
        self.extreme(axis.into(), true)
    }

    /// The smallest value, or NaN if there is one.
    pub fn min(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<T>> {
        self.extreme(axis.into(), false)
    }

    /// The index of the first largest value, or of the first NaN. With `None` it counts in C order.
    pub fn argmax(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<i64>> {
        self.arg_extreme(axis.into(), true)
    }

    /// The index of the first smallest value, or of the first NaN. With `None` it counts in C order.
    pub fn argmin(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<i64>> {
        self.arg_extreme(axis.into(), false)
    }

    fn extreme(&self, axis: Option<isize>, largest: bool) -> Result<DeviceArray<T>> {
        self.check_choice(axis)?;
        let along =
            |x, axis| apply(kernels::extreme, T::TYPE, CoreAxes::Shared(axis), [x, key::<T>(largest)?]);
        self.reduce(axis, along, |partial| partial.extreme(None, largest))
    }

    fn arg_extreme(&self, axis: Option<isize>, largest: bool) -> Result<DeviceArray<i64>> {
        self.check_choice(axis)?;
        let (x, axis) = self.along_or_flat(axis)?;
        apply(kernels::arg_extreme, T::TYPE, CoreAxes::Shared(axis), [x.raw, key::<T>(largest)?])
    }

    fn check_choice(&self, axis: Option<isize>) -> Result<()> {
        let count =
            axis.map_or(Ok(self.len()), |axis| self.raw.layout.axis(axis).map(|axis| self.shape()[axis]))?;
        ensure!(
            count > 0,
            Shape,
            "there is no largest or smallest of nothing, in shape {}",
            Tuple(self.shape())
        );
        Ok(())
    }
}

/// See [`kernels::Keyed`]. Flipping a signed integer's top bit gives it the order of an unsigned one.
fn key<T: Real>(largest: bool) -> Result<RawArray> {
    literal(match (T::TYPE.is_integer(), largest) {
        (true, true) => T::LOWEST,
        (true, false) => T::HIGHEST,
        (false, true) => T::ONE,
        (false, false) => T::ZERO - T::ONE,
    })
}

impl<S: Storage> ArrayBase<Bool, S> {
    /// Whether any value is true.
    pub fn any(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<Bool>> {
        self.any_or_all(axis.into(), Bool::FALSE)
    }

    /// Whether every value is true, as all of none are.
    pub fn all(&self, axis: impl Into<Option<isize>>) -> Result<DeviceArray<Bool>> {
        self.any_or_all(axis.into(), Bool::TRUE)
    }

    fn any_or_all(&self, axis: Option<isize>, all: Bool) -> Result<DeviceArray<Bool>> {
        let along = |x, axis| {
            apply(kernels::any, crate::NumberType::Bool, CoreAxes::Shared(axis), [x, literal(all)?])
        };
        self.reduce(axis, along, |partial| partial.any_or_all(None, all))
    }
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// Reduces in any order. A whole array whose axes do not merge is reduced along its rows or, if those are
    /// short, its longest axis, and `again` reduces what is left.
    fn reduce<U: Element>(
        &self,
        axis: Option<isize>,
        along: impl Fn(RawArray, isize) -> Result<DeviceArray<U>>,
        again: impl Fn(DeviceArray<U>) -> Result<DeviceArray<U>>,
    ) -> Result<DeviceArray<U>> {
        if axis.is_some() || self.len() <= 1 {
            let (x, axis) = self.along_or_flat(axis)?;
            return along(x.raw, axis);
        }
        let merged = Nest::pair(&self.raw, &self.raw).part_of(0, &self.raw, self.ndim());
        let shape = &merged.layout.shape;
        let merit = |&axis: &usize| (axis + 1 == shape.len() && shape[axis] >= LONG_ROW, shape[axis]);
        let best = (0..shape.len()).max_by_key(merit).unwrap_or(0);
        let partial = along(merged, best as isize)?;
        if partial.ndim() == 0 { Ok(partial) } else { again(partial) }
    }

    /// The array and a checked axis; for `None`, its elements in C order, which may be a copy.
    fn along_or_flat(&self, axis: Option<isize>) -> Result<(DeviceView<'_, T>, isize)> {
        match axis {
            Some(axis) => Ok((self.view(), self.raw.layout.axis(axis)? as isize)),
            None => Ok((self.view().reshape(self.len())?, 0)),
        }
    }
}
