//! The ways to write a shape, an index or a list of axes.

use ndcuda_device::view::Integer;

use super::PerAxis;
use crate::error::{Result, Tuple, ensure};

/// A shape, an index or a list of axes: one integer, an array, slice or `Vec` of them, a pair or
/// triple, or `()` for none.
pub trait Integers {
    /// The numbers. One too large for an `isize` becomes `isize::MAX`, which nothing accepts.
    #[doc(hidden)]
    fn to_signed(&self) -> PerAxis<isize>;

    /// The numbers as extents.
    #[doc(hidden)]
    fn to_shape(&self) -> Result<PerAxis<usize>> {
        let numbers = self.to_signed();
        ensure!(
            numbers.iter().all(|&extent| extent >= 0),
            Shape,
            "shape {} has a negative extent",
            Tuple(&numbers)
        );
        ensure!(!numbers.contains(&isize::MAX), Shape, "shape {} is too large", Tuple(&numbers));
        Ok(numbers.iter().map(|&extent| extent as usize).collect())
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty = |$this:ident| $items:expr;)*) => {$(
        impl<$($generics)*> Integers for $type {
            #[inline]
            fn to_signed(&self) -> PerAxis<isize> {
                let $this = self;
                $items.iter().map(|&number| Integer::signed(number)).collect()
            }
        }
    )*};
}
lists! {
    [] () = |_none| [0isize; 0];
    [] i32 = |one| [*one];
    [] i64 = |one| [*one];
    [] isize = |one| [*one];
    [] u32 = |one| [*one];
    [] u64 = |one| [*one];
    [] usize = |one| [*one];
    [A: Integer, B: Integer] (A, B) = |pair| [pair.0.signed(), pair.1.signed()];
    [A: Integer, B: Integer, C: Integer] (A, B, C) = |triple| [triple.0.signed(), triple.1.signed(), triple.2.signed()];
    [I: Integer, const N: usize] [I; N] = |array| array;
    [I: Integer] &[I] = |slice| slice;
    [I: Integer] Vec<I> = |vector| vector;
    [I: Integer] &Vec<I> = |vector| vector;
}
