//! Indices, and their checks.

use crate::arch;
use crate::fault::OutOfBounds;

/// A built-in integer type of up to 64 bits. As an index, a negative one counts from the end.
pub trait Integer: Copy + sealed::Sealed {
    /// The nearest `isize`.
    #[doc(hidden)]
    fn signed(self) -> isize;

    /// The place that this index names among `len`, which is not below `len` if there is none.
    #[doc(hidden)]
    fn place(self, len: usize) -> usize;

    /// The place that this index names among `len`.
    ///
    /// # Panics
    /// Unless it is from `-len` to `len - 1`.
    #[inline(always)]
    #[track_caller]
    fn checked_place(self, len: usize) -> usize {
        if self.place(len) >= len {
            arch::out_of_bounds(OutOfBounds { index: self.place(0), len });
        }
        self.place(len)
    }
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}

        impl Integer for $type {
            #[inline(always)]
            fn signed(self) -> isize {
                self.try_into().unwrap_or(isize::MAX)
            }

            #[inline(always)]
            fn place(self, len: usize) -> usize {
                (self as usize).wrapping_add(if (self as i128) < 0 { len } else { 0 })
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

/// An index into `N` axes: `i`, `(i, j)` and so on up to four, `[i, j, …]`, or `()` at rank 0.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index into {N} axes",
    note = "an index has one integer for each axis"
)]
pub trait NdIndex<const N: usize>: Copy + sealed::Sealed {
    /// The place along each axis. If `CHECKED`, it panics unless each is inside the shape.
    #[doc(hidden)]
    fn places<const CHECKED: bool>(self, shape: [usize; N]) -> [usize; N];
}

#[inline(always)]
#[track_caller]
fn place<const CHECKED: bool>(index: impl Integer, len: usize) -> usize {
    if CHECKED { index.checked_place(len) } else { index.place(len) }
}

impl<I: Integer> NdIndex<1> for I {
    #[inline(always)]
    #[track_caller]
    fn places<const CHECKED: bool>(self, [len]: [usize; 1]) -> [usize; 1] {
        [place::<CHECKED>(self, len)]
    }
}

impl<I: Integer, const N: usize> sealed::Sealed for [I; N] {}

impl<I: Integer, const N: usize> NdIndex<N> for [I; N] {
    #[inline(always)]
    #[track_caller]
    fn places<const CHECKED: bool>(self, mut shape: [usize; N]) -> [usize; N] {
        for (axis, extent) in shape.iter_mut().enumerate() {
            *extent = place::<CHECKED>(self[axis], *extent);
        }
        shape
    }
}

macro_rules! tuples {
    ($($rank:literal: $($I:ident $axis:tt)*;)*) => {$(
        impl<$($I: Integer),*> sealed::Sealed for ($($I,)*) {}

        impl<$($I: Integer),*> NdIndex<$rank> for ($($I,)*) {
            #[inline(always)]
            #[track_caller]
            fn places<const CHECKED: bool>(self, _shape: [usize; $rank]) -> [usize; $rank] {
                [$(place::<CHECKED>(self.$axis, _shape[$axis])),*]
            }
        }
    )*};
}
tuples! {
    0: ;
    2: I 0 J 1;
    3: I 0 J 1 K 2;
    4: I 0 J 1 K 2 L 3;
}
