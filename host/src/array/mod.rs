//! Device arrays. A device record is an array with no axes.

#[cfg(feature = "approx")]
mod compare;
mod copies;
mod create;
mod display;
mod dynamic;
mod fields;
mod host;
mod join;
mod views;
mod words;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

#[cfg(feature = "python")]
pub(crate) use dynamic::check_dtype;
pub use dynamic::{Dyn, DynArray, DynView, DynViewMut};
pub use fields::{Fields, Zip};
pub(crate) use host::unfilled_ndarray;
pub use join::{concatenate, stack};
use ndcuda_device::dtype::DType;
use ndcuda_device::kernel::Element;

use crate::device::Device;
use crate::error::Tuple;
use crate::layout::Order;
use crate::raw::RawArray;

/// An array that owns its device memory.
pub type DeviceArray<T> = ArrayBase<T, Owned>;

/// A shared borrow of some of an array's elements.
pub type DeviceView<'a, T> = ArrayBase<T, Borrowed<'a>>;

/// A mutable borrow of some of an array's elements.
pub type DeviceViewMut<'a, T> = ArrayBase<T, BorrowedMut<'a>>;

/// An N-dimensional array of `T` on a [`Device`]: a [`DeviceArray`], [`DeviceView`] or
/// [`DeviceViewMut`], as the storage `S` says.
///
/// Methods that only change the layout take `self` and keep the storage, so they chain, and an
/// owned array can shrink to a part of itself. To keep the original, start from
/// [`view`](Self::view) or [`view_mut`](Self::view_mut).
pub struct ArrayBase<T, S> {
    /// Invariants: the memory is a device's and the elements are `T`s. If `S` is mutable, the
    /// elements are distinct, and no other array that can be used has any of them.
    pub(crate) raw: RawArray,
    /// The element type, if `T` is [`Dyn`].
    dtype: Option<Arc<DType>>,
    marker: PhantomData<(T, S)>,
}

/// The storage of a [`DeviceArray`].
pub struct Owned(());
/// The storage of a [`DeviceView`].
pub struct Borrowed<'a>(PhantomData<&'a ()>);
/// The storage of a [`DeviceViewMut`].
pub struct BorrowedMut<'a>(PhantomData<&'a mut ()>);

/// [`Owned`], [`Borrowed`] or [`BorrowedMut`].
pub trait Storage: sealed::Sealed {}
/// A storage through which elements can be written.
pub trait StorageMut: Storage {}

impl Storage for Owned {}
impl Storage for Borrowed<'_> {}
impl Storage for BorrowedMut<'_> {}
impl StorageMut for Owned {}
impl StorageMut for BorrowedMut<'_> {}

mod sealed {
    pub trait Described {
        fn describe(stored: Option<&super::DType>) -> super::DType;
    }
    pub trait Sealed {
        /// Whether writes must reach another array, so that a copy cannot stand in for a view.
        const WRITES_THROUGH: bool = false;
    }
    impl Sealed for super::Owned {}
    impl Sealed for super::Borrowed<'_> {}
    impl Sealed for super::BorrowedMut<'_> {
        const WRITES_THROUGH: bool = true;
    }
}

/// An [`Element`], or [`Dyn`].
pub trait ElementType: sealed::Described {}

impl<T: sealed::Described> ElementType for T {}

impl<T: Element> sealed::Described for T {
    fn describe(_: Option<&DType>) -> DType {
        T::dtype()
    }
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// `raw` must meet the invariants.
    #[inline]
    pub(crate) fn new(raw: RawArray) -> Self {
        Self { raw, dtype: None, marker: PhantomData }
    }
}

impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    /// Another array of the same element type. `raw` must meet the invariants.
    #[inline]
    pub(crate) fn sibling<Other>(&self, raw: RawArray) -> ArrayBase<T, Other> {
        ArrayBase { raw, dtype: self.dtype.clone(), marker: PhantomData }
    }

    /// The device that holds the array.
    pub fn device(&self) -> &Device {
        self.raw.device().expect("a device array is in device memory")
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout.shape
    }

    /// The distance in bytes between neighbours along each axis: NumPy's `strides`.
    pub fn byte_strides(&self) -> &[isize] {
        &self.raw.layout.strides
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.raw.layout.ndim()
    }

    /// The number of elements: NumPy's `size`.
    pub fn len(&self) -> usize {
        self.raw.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the elements in bytes.
    pub fn nbytes(&self) -> usize {
        self.raw.layout.nbytes()
    }

    /// A description of the element type.
    pub fn dtype(&self) -> DType {
        T::describe(self.dtype.as_deref())
    }

    /// The device address of the first element.
    pub fn address(&self) -> u64 {
        self.raw.address()
    }

    /// Whether the elements follow one another in row-major order.
    pub fn is_c_contiguous(&self) -> bool {
        self.raw.layout.is_contiguous(Order::C)
    }

    /// Whether the elements follow one another in column-major order.
    pub fn is_f_contiguous(&self) -> bool {
        self.raw.layout.is_contiguous(Order::F)
    }

    /// Lends the array for reading.
    #[inline]
    pub fn view(&self) -> DeviceView<'_, T> {
        self.sibling(self.raw.clone())
    }
}

impl<T: ElementType, S: StorageMut> ArrayBase<T, S> {
    /// Lends the array for writing.
    #[inline]
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        self.sibling(self.raw.clone())
    }
}

impl<T: ElementType> Clone for DeviceView<'_, T> {
    fn clone(&self) -> Self {
        self.sibling(self.raw.clone())
    }
}

impl<T: ElementType, S: Storage> fmt::Debug for ArrayBase<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "array of {}, shape {}, strides {}, on {}:\n{self}",
            self.dtype(),
            Tuple(self.shape()),
            Tuple(self.byte_strides()),
            self.device()
        )
    }
}
