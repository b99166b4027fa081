//! Host arrays that a GPU can reach directly.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use ndarray::{ArrayViewD, ArrayViewMutD};
use ndcuda_device::arch::global;
use ndcuda_device::kernel::Element;

use crate::device::Device;
use crate::error::Result;
use crate::layout::{Integers, Layout, Order};
use crate::memory::PinnedBuffer;
use crate::raw::{Item, Memory, RawArray};

/// A C-order host array in page-locked memory, which moves to and from its device at the link's
/// full speed and without using the CPU. Numba's `pinned_array`.
///
/// Pinning is slow, so keep one for reuse. It dereferences to a slice of all its elements.
pub struct PinnedArray<T> {
    pub(crate) raw: RawArray,
    element: PhantomData<T>,
}

impl Device {
    /// A pinned host array of zeros.
    ///
    /// # Errors
    /// If the shape is invalid, or that much memory cannot be pinned.
    pub fn pinned<T: Element>(&self, shape: impl Integers) -> Result<PinnedArray<T>> {
        let layout = Layout::dense(&shape.to_shape()?, size_of::<T>(), Order::C)?;
        let buffer = PinnedBuffer::new(self, layout.nbytes())?;
        // SAFETY: the buffer is new, and that long.
        unsafe { global::<u8>(buffer.address).write_bytes(0, layout.nbytes()) };
        Ok(PinnedArray {
            raw: RawArray { memory: Memory::Pinned(buffer), layout, item: Item::of::<T>() },
            element: PhantomData,
        })
    }
}

impl<T: Element> PinnedArray<T> {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape
    }

    /// The elements as an `ndarray` view.
    pub fn view(&self) -> ArrayViewD<'_, T> {
        // SAFETY: the memory holds that shape in C order, and is borrowed with `self`.
        unsafe { ArrayViewD::from_shape_ptr(self.shape(), self.as_ptr()) }
    }

    /// The elements as a mutable `ndarray` view.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, T> {
        let first = self.as_mut_ptr();
        // SAFETY: as for `view`.
        unsafe { ArrayViewMutD::from_shape_ptr(self.shape(), first) }
    }
}

impl<T: Element> Deref for PinnedArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned and initialised, and no transfer outlives its borrow of `self`.
        unsafe { std::slice::from_raw_parts(global(self.raw.address()), self.raw.layout.len()) }
    }
}

impl<T: Element> DerefMut for PinnedArray<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(global(self.raw.address()), self.raw.layout.len()) }
    }
}
