//! What can stand where an array is expected: device arrays, host arrays and scalars.

use ndarray::{Data, DataMut, Dimension};
use ndcuda_device::kernel::Element;

use crate::array::{ArrayBase, DeviceArray, Storage, StorageMut};
use crate::device::Device;
use crate::error::Result;
use crate::layout::{Layout, Order};
use crate::pinned::PinnedArray;
use crate::raw::{Item, RawArray};

/// An [`ArrayLike`] of `T`s, or a number, which converts to `T` if its value fits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}`",
    note = "arrays are never cast silently: use `.cast::<{T}>()`. Pass a host array by reference"
)]
pub trait Input<T>: sealed::Sealed<T> {
    /// Whether it is on a device, as a type.
    #[doc(hidden)]
    type Place: Place;

    #[doc(hidden)]
    fn into_raw(self) -> Result<RawArray>;

    /// A device array that outlives this value, and so can be used without a copy of its handle.
    #[doc(hidden)]
    #[inline]
    fn lent(&self) -> Option<&RawArray> {
        None
    }
}

/// An array of `T`s to read: a device array or view, or a reference to one of those, to a slice,
/// `Vec`, fixed array, `ndarray` array or [`PinnedArray`], or to one element, which has no axes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}`",
    note = "pass a host array by reference"
)]
pub trait ArrayLike<T>: Input<T> {}

/// An [`ArrayLike`] to write: a mutable view, or a `&mut` of an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable array of `{T}`",
    note = "pass `&mut array`"
)]
pub trait ArrayLikeMut<T>: ArrayLike<T> + sealed::Writable<T> {}

pub(crate) mod sealed {
    pub trait Sealed<T> {}
    pub trait Writable<T> {}
}

/// Where an operand lives, and so where a gufunc's results do.
pub trait Place {
    /// The device, if either place is.
    type Or<Other: Place>: Place;
    /// An array here.
    type Array<T: Element>;
    /// One that is still to be filled.
    type Unfilled<T: Element>;

    /// Allocates an array in C order, and describes it.
    fn allocate<T: Element>(device: &Device, shape: &[usize]) -> Result<(Self::Unfilled<T>, RawArray)>;

    /// # Safety
    /// The array must have been filled.
    unsafe fn finish<T: Element>(array: Self::Unfilled<T>) -> Self::Array<T>;
}

pub struct Host;
pub struct Resident;

impl Place for Host {
    type Or<Other: Place> = Other;
    type Array<T: Element> = ndarray::ArrayD<T>;
    type Unfilled<T: Element> = ndarray::ArrayD<std::mem::MaybeUninit<T>>;

    fn allocate<T: Element>(_: &Device, shape: &[usize]) -> Result<(Self::Unfilled<T>, RawArray)> {
        crate::array::unfilled_ndarray(shape, Order::C)
    }

    unsafe fn finish<T: Element>(array: Self::Unfilled<T>) -> ndarray::ArrayD<T> {
        // SAFETY: passed on to the caller.
        unsafe { array.assume_init() }
    }
}

impl Place for Resident {
    type Or<Other: Place> = Self;
    type Array<T: Element> = DeviceArray<T>;
    type Unfilled<T: Element> = DeviceArray<T>;

    fn allocate<T: Element>(device: &Device, shape: &[usize]) -> Result<(DeviceArray<T>, RawArray)> {
        let raw =
            RawArray::allocate(device, Layout::dense(shape, size_of::<T>(), Order::C)?, Item::of::<T>())?;
        Ok((DeviceArray::new(raw.clone()), raw))
    }

    unsafe fn finish<T: Element>(array: DeviceArray<T>) -> DeviceArray<T> {
        array
    }
}

/// Describes host memory, given strides in elements.
pub(crate) fn host<T: Element>(first: *const T, shape: &[usize], strides: &[isize]) -> Result<RawArray> {
    let mut layout = Layout::dense(shape, size_of::<T>(), Order::C)?;
    // The stride of an axis with one element can be anything.
    layout.strides = strides.iter().map(|stride| stride.wrapping_mul(size_of::<T>() as isize)).collect();
    Ok(RawArray::on_host(first.expose_provenance() as u64, layout, Item::of::<T>()))
}

macro_rules! arrays {
    ($($access:ident $place:ident [$($generics:tt)*] $type:ty = |$this:ident| $raw:expr $(, lending $lent:expr)?;)*) => {$(
        impl<$($generics)*> sealed::Sealed<T> for $type {}
        impl<$($generics)*> ArrayLike<T> for $type {}
        arrays!(@$access [$($generics)*] $type);

        impl<$($generics)*> Input<T> for $type {
            type Place = $place;

            #[inline]
            #[allow(unused_mut)]
            fn into_raw(self) -> Result<RawArray> {
                let mut $this = self;
                $raw
            }

            $(#[inline]
            fn lent(&self) -> Option<&RawArray> {
                let $this = self;
                Some($lent)
            })?
        }
    )*};
    (@read [$($generics:tt)*] $type:ty) => {};
    (@write [$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> sealed::Writable<T> for $type {}
        impl<$($generics)*> ArrayLikeMut<T> for $type {}
    };
}
arrays! {
    read Resident [T: Element, S: Storage] ArrayBase<T, S> = |array| Ok(array.raw);
    read Resident [T: Element, S: Storage] &ArrayBase<T, S> =
        |array| Ok(array.raw.clone()), lending &array.raw;
    write Resident [T: Element, S: StorageMut] &mut ArrayBase<T, S> =
        |array| Ok(array.raw.clone()), lending &array.raw;

    read Host [T: Element<Item = T>] &T = |one| host(one, &[], &[]);
    write Host [T: Element<Item = T>] &mut T = |one| host(std::ptr::from_mut(one), &[], &[]);
    read Host [T: Element] &[T] = |slice| host(slice.as_ptr(), &[slice.len()], &[1]);
    write Host [T: Element] &mut [T] = |slice| host(slice.as_mut_ptr(), &[slice.len()], &[1]);
    read Host [T: Element] &Vec<T> = |vector| <&[T] as Input<T>>::into_raw(vector);
    write Host [T: Element] &mut Vec<T> = |vector| <&mut [T] as Input<T>>::into_raw(vector);
    read Host [T: Element, const N: usize] &[T; N] = |array| <&[T] as Input<T>>::into_raw(array);
    write Host [T: Element, const N: usize] &mut [T; N] = |array| <&mut [T] as Input<T>>::into_raw(array);
    read Host [T: Element] &PinnedArray<T> = |array| Ok(array.raw.clone());
    write Host [T: Element] &mut PinnedArray<T> = |array| Ok(array.raw.clone());

    read Host [T: Element, S: Data<Elem = T>, D: Dimension] &ndarray::ArrayBase<S, D, T> =
        |array| host(array.as_ptr(), array.shape(), array.strides());
    // `as_mut_ptr` comes first, because it may copy a shared array and change its strides.
    write Host [T: Element, S: DataMut<Elem = T>, D: Dimension] &mut ndarray::ArrayBase<S, D, T> =
        |array| host(array.as_mut_ptr(), array.shape(), array.strides());
    read Host [T: Element, D: Dimension] ndarray::ArrayView<'_, T, D> =
        |view| host(view.as_ptr(), view.shape(), view.strides());
    write Host [T: Element, D: Dimension] ndarray::ArrayViewMut<'_, T, D> =
        |view| host(view.as_mut_ptr(), view.shape(), view.strides());
}

/// Another language's array, whose element type and access have been checked.
#[cfg(feature = "python")]
pub struct Checked<T>(pub(crate) RawArray, pub(crate) std::marker::PhantomData<T>);

#[cfg(feature = "python")]
arrays! {
    write Resident [T: Element] Checked<T> = |array| Ok(array.0);
}

impl<T: Element> sealed::Writable<T> for crate::DeviceViewMut<'_, T> {}
impl<T: Element> ArrayLikeMut<T> for crate::DeviceViewMut<'_, T> {}
