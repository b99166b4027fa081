//! Making arrays.

use ndcuda_device::kernel::{Element, Number, Real};
use ndcuda_kernels::convert::arange;

use super::{ArrayBase, DeviceArray, DeviceView};
use crate::backend::Command;
use crate::copy;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::launch::{Launch, LaunchConfig};
use crate::layout::{Integers, Layout, Order};
use crate::operand::{ArrayLike, Host, Place};
use crate::raw::{Item, RawArray};

/// Every method here fails if the shape is invalid or too large, or if memory runs out.
impl Device {
    /// A C-order array with unspecified values: Numba's `device_array`.
    #[inline]
    pub fn empty<T: Element>(&self, shape: impl Integers) -> Result<DeviceArray<T>> {
        self.empty_in(shape, Order::C)
    }

    /// An array with unspecified values, in the given order.
    #[inline]
    pub fn empty_in<T: Element>(&self, shape: impl Integers, order: Order) -> Result<DeviceArray<T>> {
        let layout = Layout::dense(&shape.to_shape()?, size_of::<T>(), order)?;
        RawArray::allocate(self, layout, Item::of::<T>()).map(ArrayBase::new)
    }

    /// One element with an unspecified value, and no axes: a device record.
    pub fn record<T: Element>(&self) -> Result<DeviceArray<T>> {
        self.empty(())
    }

    /// A C-order array whose bytes are all zero.
    pub fn zeros<T: Element>(&self, shape: impl Integers) -> Result<DeviceArray<T>> {
        self.zeroed(self.empty(shape)?)
    }

    /// A C-order array of one value.
    pub fn full<T: Element>(&self, shape: impl Integers, value: T) -> Result<DeviceArray<T>> {
        let mut array = self.empty(shape)?;
        array.fill(value).map(|()| array)
    }

    /// An array with unspecified values, of `model`'s type and shape, and with its axes ranked alike.
    pub fn empty_like<T: Element>(&self, model: impl ArrayLike<T>) -> Result<DeviceArray<T>> {
        model.into_raw()?.allocate_like(self).map(ArrayBase::new)
    }

    /// [`zeros`](Self::zeros), laid out as by [`empty_like`](Self::empty_like).
    pub fn zeros_like<T: Element>(&self, model: impl ArrayLike<T>) -> Result<DeviceArray<T>> {
        self.zeroed(self.empty_like(model)?)
    }

    /// [`full`](Self::full), laid out as by [`empty_like`](Self::empty_like).
    pub fn full_like<T: Element>(&self, model: impl ArrayLike<T>, value: T) -> Result<DeviceArray<T>> {
        let mut array = self.empty_like(model)?;
        array.fill(value).map(|()| array)
    }

    /// `start`, `start + step`, … up to but without `stop`. A step of 0, or a bound that is not
    /// finite, is an error.
    pub fn arange<T: Real>(&self, start: T, stop: T, step: T) -> Result<DeviceArray<T>> {
        let [first, last, stride] = [start, stop, step].map(T::convert::<f64>);
        let valid = stride != 0.0 && [first, last, stride].iter().all(|value| value.is_finite());
        ensure!(valid, Value, "cannot count from {start:?} to {stop:?} in steps of {step:?}");
        let len = if T::TYPE.is_integer() {
            let exact = |value: T| {
                if value < T::ZERO {
                    i128::from(value.convert::<i64>())
                } else {
                    value.convert::<u64>().into()
                }
            };
            let distance = (exact(stop) - exact(start)) * exact(step).signum();
            (distance.max(0) as u128).div_ceil(exact(step).unsigned_abs()) as usize
        } else {
            // A step of 0.01 is a little short as an `f32`, so the quotient is rounded alike, where that is accurate.
            let steps = (last - first) / stride;
            let rounded = steps.convert::<T>().convert::<f64>();
            // A whole step is not short if the type holds its neighbour too. Then a last value that it holds is wanted.
            let holds = |value: f64| value.convert::<T>().convert::<f64>() == value;
            let whole = [first, last, stride].iter().all(|value| value.fract() == 0.0);
            let exact = whole && holds(stride.abs() + 1.0) && holds(first + rounded * stride);
            let len = if (rounded - steps).abs() < 0.5 && !exact { rounded } else { steps }.ceil() as usize;
            len.max(usize::from(first != last && (first < last) == (stride > 0.0)))
        };
        let mut array = self.empty::<T>(len)?;
        let config = LaunchConfig::filling(&[len]);
        macro_rules! dispatch {
            ($($type:ty),*) => {$(
                if T::TYPE == <$type as Number>::TYPE {
                    arange::<$type>.launch(self, config.clone(), (array.view_mut().reinterpret::<$type>()?, start.convert(), step.convert()))?;
                }
            )*};
        }
        dispatch!(i8, i16, i32, i64, u8, u16, u32, u64, half::f16, half::bf16, f32, f64);
        Ok(array)
    }

    /// A copy of an array or record, from the host or from any device, with its axes ranked alike.
    /// A host array has been read when this returns.
    pub fn to_device<T: Element>(&self, array: impl ArrayLike<T>) -> Result<DeviceArray<T>> {
        let array = array.into_raw()?;
        if array.device().is_some_and(|source| source != self) {
            let (_memory, on_host) = Host::allocate::<T>(self, &array.layout.shape)?;
            let (on_host, to) =
                (on_host.with_layout(array.layout.like(size_of::<T>())?), array.allocate_like(self)?);
            return copy::copy(&on_host, &array)
                .and_then(|()| copy::copy(&to, &on_host))
                .map(|()| ArrayBase::new(to));
        }
        copy::upload(self, &array).map(ArrayBase::new)
    }

    /// The array itself if it is on this device, and otherwise a copy that is; and whether a copy
    /// was made. Numba's `auto_device`.
    pub fn auto_device<'a, T: Element>(
        &self,
        array: impl ArrayLike<T> + 'a,
    ) -> Result<(DeviceView<'a, T>, bool)> {
        let array = array.into_raw()?;
        let raw = match array.device() {
            Some(device) if device == self => return Ok((ArrayBase::new(array), false)),
            Some(_) => self.to_device(DeviceView::<T>::new(array))?.raw,
            None => copy::upload(self, &array)?,
        };
        Ok((ArrayBase::new(raw), true))
    }

    /// `array` must be new, and so have no gaps.
    fn zeroed<T: Element>(&self, array: DeviceArray<T>) -> Result<DeviceArray<T>> {
        let command = Command::Zero { address: array.address(), size: array.nbytes() };
        if !array.is_empty() {
            // SAFETY: those are the array's bytes, and any bits are an element.
            self.compute(&array.raw, &[], |commands| unsafe { commands.run(command) })?;
        }
        Ok(array)
    }
}
