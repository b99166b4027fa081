//! Reductions, as team gufuncs. The result types are NumPy's.

use ndcuda::kernel::*;

use crate::arithmetic::Inexact;

/// A number that can be summed.
pub trait Summand: Number {
    /// The type of a sum: 64 bits for integers and booleans, and otherwise the type itself.
    type Sum: Summand<Sum = Self::Sum>;
    /// The type of a mean: `f64` for integers and booleans, and otherwise the type itself.
    type Mean: Summand<Mean = Self::Mean>;
    /// The type in which a sum is added up.
    #[doc(hidden)]
    type Total: Number;
    /// The type in which a mean is.
    #[doc(hidden)]
    type Average: Inexact;
}

macro_rules! summands {
    ($($($type:ty),* => $sum:ty, $mean:ty, $total:ty, $average:ty;)*) => {$($(
        impl Summand for $type {
            type Sum = $sum;
            type Mean = $mean;
            type Total = $total;
            type Average = $average;
        }
    )*)*};
}
summands! {
    Bool, i8, i16, i32, i64 => i64, f64, i64, f64;
    u8, u16, u32, u64 => u64, f64, u64, f64;
    f16, bf16 => Self, Self, f32, f32;
    f32, f64, c64, c128 => Self, Self, Self, Self;
}

/// The sum.
#[gufunc("(n)->()", T = [Bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn sum<T: Summand>(team: Team, x: View<T, 1>) -> T::Sum {
    team.sum(x.map(T::convert::<T::Total>)).convert()
}

/// The sum of 16-bit floats, before it is rounded.
#[gufunc("(n)->()", T = [f16, bf16])]
pub fn wide_sum<T: Number>(team: Team, x: View<T, 1>) -> f32 {
    team.sum(x.map(T::convert))
}

/// The mean, which is NaN if there are no values.
#[gufunc("(n)->()", T = [Bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn mean<T: Summand>(team: Team, x: View<T, 1>) -> T::Mean {
    team.sum(x.map(T::convert::<T::Average>)).over((x.len() as u64).convert()).convert()
}

/// The running sum.
#[gufunc("(n)->(n)", T = [Bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn cumsum<T: Summand>(team: Team, x: View<T, 1>, out: TeamOut<T::Sum, 1>) {
    // Only a negative zero leaves both zeros as they are.
    team.scan(out, x.map(T::convert), c64::new(-0.0, -0.0).convert(), Number::plus);
}

/// A number whose order a key can change, so that one kernel finds minima and maxima, of signed and
/// unsigned integers alike. Applying a key twice gives the value back.
pub trait Keyed: Real {
    /// For integers, flips the key's bits. For floats, multiplies by it: 1 or -1.
    fn keyed(self, key: Self) -> Self;
}

macro_rules! keyed {
    ($operator:tt $($type:ty),*) => {$(
        impl Keyed for $type {
            #[inline(always)]
            fn keyed(self, key: Self) -> Self {
                self $operator key
            }
        }
    )*};
}
keyed!(^ u8, u16, u32, u64);
keyed!(*f16, bf16, f32, f64);

/// The value that is largest under `key`.
#[gufunc("(n),()->()", T = [u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn extreme<T: Keyed>(team: Team, x: View<T, 1>, key: T) -> T {
    team.max(x.map(|value| value.keyed(key))).keyed(key)
}

/// The index of the first such value.
#[gufunc("(n),()->()", T = [u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn arg_extreme<T: Keyed>(team: Team, x: View<T, 1>, key: T) -> i64 {
    team.argmax(x.map(|value| value.keyed(key))) as i64
}

/// Whether any value is true or, if `all`, every one is.
#[gufunc("(n),()->()")]
pub fn any(team: Team, x: View<Bool, 1>, all: Bool) -> Bool {
    (team.sum(x.map(|value| Bool::from(value != all))) != all).into()
}
