//! The types that arrays hold.

use core::mem::MaybeUninit;

#[cfg(not(target_arch = "nvptx64"))]
use crate::dtype::DType;

/// A type that an array can hold: a number, [`Bool`](crate::kernel::Bool),
/// [`Text`](crate::kernel::Text), a fixed array of elements, or a struct with `#[derive(Record)]`.
///
/// # Safety
/// Every bit pattern must be a valid value, the layout must be the same on the host and the GPU,
/// and the items below must describe that layout truthfully.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in an array",
    note = "elements are valid for any bits: store a `bool` as `Bool`, a string as `Text<N>`, and a struct with `#[derive(Record)]`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// What is left once fixed arrays are peeled off: `f32` for `[[f32; 3]; 2]`, otherwise `Self`.
    type Item: Element;

    /// Whether some bytes belong to no field.
    const PADDED: bool = false;

    /// Which number this is, if it is one.
    #[doc(hidden)]
    const NUMBER: Option<crate::number::NumberType> = None;

    /// Zeroes the bytes that belong to no field.
    ///
    /// # Safety
    /// `element` must be valid for writes of `size_of::<Self>()` bytes. It need not be aligned.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn zero_padding(_element: *mut u8) {}

    /// A description of this type for use at run time.
    #[cfg(not(target_arch = "nvptx64"))]
    fn dtype() -> DType;
}

// SAFETY: an array has no bytes beside those of its elements.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    type Item = T::Item;

    const PADDED: bool = T::PADDED;

    #[inline(always)]
    unsafe fn zero_padding(element: *mut u8) {
        for k in 0..if T::PADDED { N } else { 0 } {
            // SAFETY: element `k` lies inside the array.
            unsafe { T::zero_padding(element.add(k * size_of::<T>())) };
        }
    }

    #[cfg(not(target_arch = "nvptx64"))]
    fn dtype() -> DType {
        DType::SubArray(T::dtype().into(), N)
    }
}

/// Initialises every byte of `value`. Moving it afterwards may undo that.
#[inline(always)]
pub(crate) fn zero_padding<T: Element>(value: &mut MaybeUninit<T>) {
    // SAFETY: `value` holds one `T`.
    unsafe { T::zero_padding(value.as_mut_ptr().cast()) };
}
