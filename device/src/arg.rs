//! How arguments cross a launch: flattened into one `repr(C)` block on the host, and rebuilt from
//! it by each thread.
//!
//! One block, because rustc reorders tuples and drops empty parameters from a PTX signature.

use crate::arch;
use crate::element::Element;
use crate::text::Text;
use crate::view::{View, ViewMut};

/// A type that a kernel can take: a scalar, a record, a view, a slice, a raw pointer, or a tuple,
/// fixed array or `#[derive(KernelArg)]` struct of those.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a `{Self}`",
    note = "take arrays as `View` or `ViewMut`, and derive `KernelArg` or `Record` for a struct"
)]
pub trait KernelArg {
    /// The form that crosses the launch. Its layout is the same on the host and the GPU.
    type Raw: Copy + Sync;
}

/// Rebuilds an argument. `'a` is the launch, which no view may outlive.
pub trait Unpack<'a>: KernelArg {
    /// # Safety
    /// `raw` must come from [`Pack`], and the launch that it was packed for must be running.
    unsafe fn unpack(raw: &'a Self::Raw) -> Self;
}

/// The host's state while it packs one launch's arguments.
pub trait Packer {
    /// Why an argument was refused.
    type Error;
}

/// Says that a parameter of this type accepts the host value `A`.
///
/// # Safety
/// Unpacking the result must give a valid `Self` for as long as the launch runs.
#[diagnostic::on_unimplemented(message = "a kernel parameter of type `{Self}` cannot be given a `{A}`")]
pub unsafe trait Pack<P: Packer, A>: KernelArg {
    /// Flattens `value`.
    ///
    /// # Errors
    /// If the value does not fit the parameter, such as an array of another rank.
    fn pack(packer: &mut P, value: A) -> Result<Self::Raw, P::Error>;
}

/// Makes a `Copy` type with a fixed layout an argument that is passed by value.
#[doc(hidden)]
#[macro_export]
macro_rules! __by_value {
    ([$($generics:tt)*] $type:ty $(where $($bounds:tt)*)?) => {
        impl<$($generics)*> $crate::arg::KernelArg for $type $(where $($bounds)*)? {
            type Raw = Self;
        }

        impl<'launch, $($generics)*> $crate::arg::Unpack<'launch> for $type $(where $($bounds)*)? {
            #[inline(always)]
            unsafe fn unpack(raw: &Self) -> Self {
                *raw
            }
        }

        // SAFETY: the value is copied as it is, and refers to nothing.
        unsafe impl<Packer: $crate::arg::Packer, $($generics)*> $crate::arg::Pack<Packer, Self> for $type
            $(where $($bounds)*)?
        {
            #[inline]
            fn pack(_: &mut Packer, value: Self) -> ::core::result::Result<Self, Packer::Error> {
                ::core::result::Result::Ok(value)
            }
        }
    };
}
#[doc(hidden)]
pub use __by_value as by_value;

macro_rules! scalars {
    ($($type:ty),*) => { $(by_value!([] $type);)* };
    ($($variant:ident $type:ty, $name:literal;)*) => { scalars!($($type),*); };
}
scalars!((), bool, char, usize, isize, u128, i128);
crate::with_number_types!(scalars);
by_value!([const N: usize] Text<N>);

/// An array as it crosses a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawView<const N: usize> {
    /// The device address of the first element.
    pub address: u64,
    /// The extent of each axis.
    pub shape: [usize; N],
    /// The stride of each axis.
    pub byte_strides: [isize; N],
}

macro_rules! arrays {
    ($([$($generics:tt)*] $type:ty as $raw_type:ty = |$raw:ident| $unpack:expr;)*) => {$(
        impl<'a, T: Element, $($generics)*> KernelArg for $type {
            type Raw = $raw_type;
        }

        impl<'a, T: Element, $($generics)*> Unpack<'a> for $type {
            #[inline(always)]
            unsafe fn unpack($raw: &'a Self::Raw) -> Self {
                $unpack
            }
        }
    )*};
}
arrays! {
    // SAFETY: the host packs only aligned arrays, which it has borrowed for the launch.
    [const N: usize] View<'a, T, N> as RawView<N> = |raw| unsafe {
        Self::new(arch::read_only(raw.address), raw.shape, raw.byte_strides).watched()
    };
    // SAFETY: as above, and the borrow is mutable.
    [const N: usize] ViewMut<'a, T, N> as RawView<N> = |raw| unsafe {
        Self::new(arch::global(raw.address), raw.shape, raw.byte_strides).watched()
    };
    // SAFETY: as for `View`, and the array is contiguous.
    [] &'a [T] as RawView<1> = |raw| unsafe { core::slice::from_raw_parts(arch::read_only(raw.address).cast(), raw.shape[0]) };
    [] *const T as u64 = |raw| arch::global(*raw);
    [] *mut T as u64 = |raw| arch::global(*raw);
}

impl<K: KernelArg, const N: usize> KernelArg for [K; N] {
    type Raw = [K::Raw; N];
}

impl<'a, K: Unpack<'a>, const N: usize> Unpack<'a> for [K; N] {
    #[inline(always)]
    unsafe fn unpack(raw: &'a Self::Raw) -> Self {
        // SAFETY: each member was packed.
        raw.each_ref().map(|raw| unsafe { K::unpack(raw) })
    }
}

// SAFETY: each member is packed for its own type.
unsafe impl<P: Packer, A, K: Pack<P, A>, const N: usize> Pack<P, [A; N]> for [K; N] {
    fn pack(packer: &mut P, values: [A; N]) -> Result<Self::Raw, P::Error> {
        let mut raw = [None; N];
        for (slot, value) in raw.iter_mut().zip(values) {
            *slot = Some(K::pack(packer, value)?);
        }
        Ok(raw.map(|slot| slot.expect("the loop fills every slot")))
    }
}

/// A table in the GPU's constant memory, which the host passes as a plain `K`: `Constant<[f32; 256]>`.
///
/// It is fastest when the threads of a warp read the same entry. An array taken by value would instead be
/// copied by each thread that indexes it.
#[derive(Clone, Copy)]
pub struct Constant<'a, K>(pub &'a K);

impl<K> core::ops::Deref for Constant<'_, K> {
    type Target = K;

    #[inline(always)]
    fn deref(&self) -> &K {
        self.0
    }
}

impl<K: KernelArg<Raw = K> + Copy + Sync> KernelArg for Constant<'_, K> {
    type Raw = K;
}

impl<'a, K: KernelArg<Raw = K> + Copy + Sync> Unpack<'a> for Constant<'a, K> {
    #[inline(always)]
    unsafe fn unpack(raw: &'a K) -> Self {
        Self(raw)
    }
}

// SAFETY: a `K` is its own raw form.
unsafe impl<P: Packer, K: KernelArg<Raw = K> + Copy + Sync> Pack<P, K> for Constant<'_, K> {
    #[inline]
    fn pack(_: &mut P, value: K) -> Result<K, P::Error> {
        Ok(value)
    }
}

/// A tuple's first member and the rest, in a fixed layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cons<First, Rest>(First, Rest);

macro_rules! tuples {
    () => {};
    ($K:ident $A:ident $a:ident $(, $Ks:ident $As:ident $rest:ident)*) => {
        impl<$K: KernelArg, $($Ks: KernelArg),*> KernelArg for ($K, $($Ks,)*) {
            type Raw = Cons<$K::Raw, <($($Ks,)*) as KernelArg>::Raw>;
        }

        impl<'a, $K: Unpack<'a>, $($Ks: Unpack<'a>),*> Unpack<'a> for ($K, $($Ks,)*) {
            #[inline(always)]
            unsafe fn unpack(raw: &'a Self::Raw) -> Self {
                // SAFETY: each member was packed.
                unsafe {
                    let ($($rest,)*) = <($($Ks,)*)>::unpack(&raw.1);
                    ($K::unpack(&raw.0), $($rest,)*)
                }
            }
        }

        // SAFETY: each member is packed for its own type.
        unsafe impl<P: Packer, $A, $K: Pack<P, $A>, $($As, $Ks: Pack<P, $As>),*> Pack<P, ($A, $($As,)*)>
            for ($K, $($Ks,)*)
        {
            #[inline]
            fn pack(packer: &mut P, ($a, $($rest,)*): ($A, $($As,)*)) -> Result<Self::Raw, P::Error> {
                Ok(Cons($K::pack(packer, $a)?, <($($Ks,)*)>::pack(packer, ($($rest,)*))?))
            }
        }

        tuples!($($Ks $As $rest),*);
    };
}
tuples!(
    K0 A0 a0, K1 A1 a1, K2 A2 a2, K3 A3 a3, K4 A4 a4, K5 A5 a5, K6 A6 a6, K7 A7 a7,
    K8 A8 a8, K9 A9 a9, K10 A10 a10, K11 A11 a11, K12 A12 a12, K13 A13 a13, K14 A14 a14, K15 A15 a15,
    K16 A16 a16, K17 A17 a17, K18 A18 a18, K19 A19 a19, K20 A20 a20, K21 A21 a21, K22 A22 a22, K23 A23 a23,
    K24 A24 a24, K25 A25 a25, K26 A26 a26, K27 A27 a27, K28 A28 a28, K29 A29 a29, K30 A30 a30, K31 A31 a31
);
