//! A gufunc's operands and results as tuples: up to 15 on one side, and so 16 in all.

use ndcuda_device::kernel::Element;
use smallvec::SmallVec;

use super::checked::Checked;
use crate::error::Result;
use crate::operand::{ArrayLikeMut, Host, Input, Place};
use crate::raw::RawArray;

pub type RawArrays = SmallVec<RawArray, 4>;

/// A tuple of [`Input`]s whose element types are the tuple `I`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of inputs of the types `{I}`",
    note = "one input is written `(x,)`"
)]
pub trait Inputs<I>: Sealed {
    /// Whether any is on a device, as a type.
    #[doc(hidden)]
    type Place: Place;

    #[doc(hidden)]
    fn push_to(self, operands: &mut RawArrays) -> Result<()>;
}

/// A tuple of [`ArrayLikeMut`]s whose element types are the tuple `O`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of outputs of the types `{O}`",
    note = "one output is written `(&mut out,)`"
)]
pub trait Outputs<O>: Inputs<O> {}

pub trait Sealed {}

impl Sealed for () {}

impl Inputs<()> for () {
    type Place = Host;

    fn push_to(self, _: &mut RawArrays) -> Result<()> {
        Ok(())
    }
}

/// A tuple's first type, and the tuple of the others.
pub trait Split {
    type First;
    type Rest;
}

/// A tuple of element types, for which new arrays can be made.
pub trait Results {
    /// The arrays: a tuple, or the array itself if there is one.
    type Arrays<P: Place>;
    type Unfilled<P: Place>;

    fn allocate<P: Place>(call: &mut Checked) -> Result<Self::Unfilled<P>>;

    /// # Safety
    /// The arrays must have been filled.
    unsafe fn finish<P: Place>(arrays: Self::Unfilled<P>) -> Self::Arrays<P>;
}

macro_rules! place {
    () => { Host };
    ($A:ident $T:ident $($rest:ident)*) => { <<$A as Input<$T>>::Place as Place>::Or<place!($($rest)*)> };
}

macro_rules! tuples {
    () => {};
    ($T0:ident $A0:ident $a0:ident $(, $Ts:ident $As:ident $rest:ident)*) => {
        impl<$T0, $($Ts),*> Split for ($T0, $($Ts,)*) {
            type First = $T0;
            type Rest = ($($Ts,)*);
        }

        tuples!(@each $T0 $A0 $a0 $(, $Ts $As $rest)*);
        tuples!($($Ts $As $rest),*);
    };
    (@each $($T:ident $A:ident $a:ident),*) => {
        impl<$($A),*> Sealed for ($($A,)*) {}

        impl<$($T, $A: Input<$T>),*> Inputs<($($T,)*)> for ($($A,)*) {
            type Place = place!($($A $T)*);

            #[inline]
            fn push_to(self, operands: &mut RawArrays) -> Result<()> {
                let ($($a,)*) = self;
                $(operands.push($a.into_raw()?);)*
                Ok(())
            }
        }

        impl<$($T, $A: ArrayLikeMut<$T>),*> Outputs<($($T,)*)> for ($($A,)*) {}

        #[allow(unused_parens, reason = "one result is not a tuple")]
        impl<$($T: Element),*> Results for ($($T,)*) {
            type Arrays<P: Place> = ($(P::Array<$T>),*);
            type Unfilled<P: Place> = ($(P::Unfilled<$T>,)*);

            fn allocate<P: Place>(call: &mut Checked) -> Result<Self::Unfilled<P>> {
                Ok(($(call.add_result(P::allocate::<$T>)?,)*))
            }

            unsafe fn finish<P: Place>(($($a,)*): Self::Unfilled<P>) -> Self::Arrays<P> {
                // SAFETY: passed on to the caller.
                unsafe { ($(P::finish::<$T>($a)),*) }
            }
        }
    };
}
tuples!(
    T0 A0 a0, T1 A1 a1, T2 A2 a2, T3 A3 a3, T4 A4 a4, T5 A5 a5, T6 A6 a6, T7 A7 a7,
    T8 A8 a8, T9 A9 a9, T10 A10 a10, T11 A11 a11, T12 A12 a12, T13 A13 a13, T14 A14 a14
);
