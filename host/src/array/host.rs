//! Between a device array and the host. These wait for the work queued before them.

use std::mem::MaybeUninit;

use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndcuda_device::kernel::Element;

use super::{ArrayBase, Storage, StorageMut};
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::{Integers, Layout, Order};
use crate::operand::{self, ArrayLike, ArrayLikeMut};
use crate::raw::{Item, RawArray};
use crate::{backend, copy};

/// If a kernel's failure marks the array, each of these returns that error, and changes nothing.
impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The elements in C order.
    ///
    /// # Errors
    /// If host memory runs out.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.download(Order::C)?.into_raw_vec_and_offset().0)
    }

    /// A copy on the host, in F order if the array is, and otherwise in C order.
    ///
    /// # Errors
    /// If host memory runs out.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        self.download(self.raw.layout.resolve(Order::A))
    }

    fn download(&self, order: Order) -> Result<ArrayD<T>> {
        let (array, raw) = unfilled_ndarray(self.shape(), order)?;
        copy::copy(&raw, &self.raw)?;
        // SAFETY: the copy wrote every element.
        Ok(unsafe { array.assume_init() })
    }

    /// Copies the elements into an existing array of the same shape, whatever its strides. A flat
    /// one, such as a `Vec`, only needs the same length, and is filled in C order.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn copy_to_host(&self, host: impl ArrayLikeMut<T>) -> Result<()> {
        copy::copy(&self.matched(host.into_raw()?)?, &self.raw)
    }

    /// The one element of an array with no axes, such as a record or a field of one.
    ///
    /// # Errors
    /// If the array has axes.
    pub fn read(&self) -> Result<T> {
        self.get(())
    }

    /// One element, given an index for each axis.
    ///
    /// # Errors
    /// If an index is out of bounds or missing.
    pub fn get(&self, index: impl Integers) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        copy::copy(&operand::host(value.as_mut_ptr(), &[], &[])?, &self.element(index)?)?;
        // SAFETY: the copy wrote it.
        Ok(unsafe { value.assume_init() })
    }

    fn element(&self, index: impl Integers) -> Result<RawArray> {
        let index = index.to_signed();
        ensure!(
            index.len() >= self.ndim(),
            Index,
            "index {} does not pick one element of shape {}",
            Tuple(&index),
            Tuple(self.shape())
        );
        Ok(self.view().index(&index[..])?.raw)
    }

    /// `other` under this array's shape.
    fn matched(&self, mut other: RawArray) -> Result<RawArray> {
        let significant =
            |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>();
        if other.layout.shape[..] != *self.shape() {
            let flat = other.layout.ndim() == 1 && other.layout.len() == self.len();
            let fits = flat || significant(&other.layout.shape) == significant(self.shape());
            let layout = if fits { other.layout.reshaped(self.shape(), Order::C)? } else { None };
            let (ours, theirs) = (Tuple(self.shape()), Tuple(&other.layout.shape));
            other.layout = layout.ok_or_else(|| {
                error!(Shape, "cannot copy between shape {ours} on the device and {theirs}")
            })?;
        }
        Ok(other)
    }
}

impl<T: Element, S: StorageMut> ArrayBase<T, S> {
    /// The reverse of [`copy_to_host`](Self::copy_to_host): Numba's `copy_to_device`. The host array
    /// has been read when this returns.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn copy_from_host(&mut self, host: impl ArrayLike<T>) -> Result<()> {
        copy::copy(&self.raw, &self.matched(host.into_raw()?)?)
    }

    /// Writes the one element of an array with no axes.
    ///
    /// # Errors
    /// If the array has axes.
    pub fn write(&mut self, value: T) -> Result<()> {
        self.set((), value)
    }

    /// Writes one element, given an index for each axis.
    ///
    /// # Errors
    /// If an index is out of bounds or missing.
    pub fn set(&mut self, index: impl Integers, value: T) -> Result<()> {
        copy::copy(&self.element(index)?, &operand::host(&value, &[], &[])?)
    }
}

/// A host array that is yet to be filled, and its description.
pub(crate) fn unfilled_ndarray<T: Element>(
    shape: &[usize],
    order: Order,
) -> Result<(ArrayD<MaybeUninit<T>>, RawArray)> {
    let layout = Layout::dense(shape, size_of::<T>(), order)?;
    let mut elements = Vec::<MaybeUninit<T>>::new();
    elements
        .try_reserve_exact(layout.len())
        .map_err(|_| error!(OutOfMemory, "the host has no room for {} bytes", layout.nbytes()))?;
    // SAFETY: the vector has that capacity, which needs no initialising, and as many elements as the
    // shape.
    let mut array = unsafe {
        elements.set_len(layout.len());
        backend::prefer_huge_pages(elements.as_mut_ptr().cast(), layout.nbytes());
        ArrayD::from_shape_vec_unchecked(IxDyn(shape).set_f(order == Order::F), elements)
    };
    let raw = RawArray::on_host(array.as_mut_ptr().expose_provenance() as u64, layout, Item::of::<T>());
    Ok((array, raw))
}
