//! Copies on a device. They are queued, and return at once.

use ndcuda_device::kernel::{Element, Number};

use super::{ArrayBase, DeviceArray, ElementType, Storage, StorageMut};
use crate::copy;
use crate::error::Result;
use crate::layout::Order;
use crate::operand::{self, Input};
use crate::plan::Nest;
use crate::raw::{Item, RawArray};

impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    /// A new array with the same elements, and no gaps in the given order.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_contiguous(&self, order: Order) -> Result<DeviceArray<T>> {
        copy::contiguous(self.device(), &self.raw, self.raw.layout.resolve(order))
            .map(|raw| self.sibling(raw))
    }
}

impl<T: Element, S: StorageMut> ArrayBase<T, S> {
    /// Overwrites the elements with a device array, a host array or a number, which is broadcast:
    /// NumPy's `a[...] = source`.
    ///
    /// # Errors
    /// If the source does not broadcast to this shape, is on another device, or is a number that does
    /// not fit `T`.
    pub fn assign(&mut self, source: impl Input<T>) -> Result<()> {
        copy::assign(&self.raw, source.into_raw()?)
    }

    /// Lets the array be read again after a kernel's failure has marked it, whatever it now holds. So does
    /// overwriting all of it with [`assign`](Self::assign), [`fill`](Self::fill) or an upload; a kernel's
    /// own writes are not known to cover it. Arrays that share one allocation share one mark.
    pub fn clear_failure(&mut self) {
        self.device().state().journal.clear(self.raw.buffer().id);
    }

    /// Sets every element to `value`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn fill(&mut self, value: T) -> Result<()> {
        copy::assign(&self.raw, operand::host(&value, &[], &[])?)
    }
}

impl<T: Number, S: Storage> ArrayBase<T, S> {
    /// A new array of another number type, with its axes ranked alike: NumPy's `astype`. See
    /// [`Number::convert`] for the rules.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn cast<U: Number>(&self) -> Result<DeviceArray<U>> {
        let device = self.device();
        let to = RawArray::allocate(device, self.raw.layout.like(size_of::<U>())?, Item::of::<U>())?;
        if !self.is_empty() {
            let aligned = (!self.raw.is_usable()).then(|| copy::stand_in(device, &self.raw)).transpose()?;
            let from = aligned.as_ref().unwrap_or(&self.raw);
            // SAFETY: the two arrays have one shape, and those types.
            device.compute(&to, &[from], |commands| unsafe {
                copy::cast(device.properties(), commands, Nest::pair(&to, from), [U::TYPE, T::TYPE])
            })?;
        }
        Ok(ArrayBase::new(to))
    }
}
