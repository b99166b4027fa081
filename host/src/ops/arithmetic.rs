//! Arithmetic and comparison.

use ndcuda_device::kernel::{Bool, Number, Real, c64, c128};
use ndcuda_kernels::arithmetic::{self as kernels, Inexact};

use super::apply;
use crate::array::{ArrayBase, DeviceArray, Storage};
use crate::error::Result;
use crate::gufunc::CoreAxes;
use crate::literal::literal;
use crate::operand::Input;

/// An integer, float or complex number.
pub trait Arithmetic: Number {}

macro_rules! arithmetic_types {
    ($($type:ty),*) => { $(impl Arithmetic for $type {})* };
}
arithmetic_types!(i8, i16, i32, i64, u8, u16, u32, u64, half::f16, half::bf16, f32, f64, c64, c128);

macro_rules! arithmetic {
    ($($doc:literal $name:ident: $bound:ident, $Operator:ident $method:ident;)*) => {$(
        #[doc = $doc]
        pub fn $name<T: $bound>(a: impl Input<T>, b: impl Input<T>) -> Result<DeviceArray<T>> {
            apply(kernels::$name, T::TYPE, CoreAxes::Last, [a.into_raw()?, b.into_raw()?])
        }

        impl<T: $bound, S: Storage, B: Input<T>> std::ops::$Operator<B> for &ArrayBase<T, S> {
            type Output = Result<DeviceArray<T>>;

            fn $method(self, other: B) -> Self::Output {
                $name(self, other)
            }
        }
    )*};
}
arithmetic! {
    "`a + b`. Integers wrap." add: Arithmetic, Add add;
    "`a - b`. Integers wrap." subtract: Arithmetic, Sub sub;
    "`a * b`. Integers wrap." multiply: Arithmetic, Mul mul;
    "`a / b`, of floats or complex numbers. Cast integers first." divide: Inexact, Div div;
}

macro_rules! comparisons {
    ($($doc:literal $name:ident($a:ident, $b:ident): $bound:ident = $kernel:ident($left:ident, $right:ident, $flag:ident);)*) => {$(
        #[doc = $doc]
        pub fn $name<T: $bound>($a: impl Input<T>, $b: impl Input<T>) -> Result<DeviceArray<Bool>> {
            let flag = literal(Bool::$flag)?;
            apply(kernels::$kernel, T::TYPE, CoreAxes::Last, [$left.into_raw()?, $right.into_raw()?, flag])
        }
    )*};
}
comparisons! {
    "`a == b`, which is false for NaN." equal(a, b): Number = equal(a, b, FALSE);
    "`a != b`, which is true for NaN." not_equal(a, b): Number = equal(a, b, TRUE);
    "`a < b`." less(a, b): Real = less(a, b, FALSE);
    "`a <= b`." less_equal(a, b): Real = less(a, b, TRUE);
    "`a > b`." greater(a, b): Real = less(b, a, FALSE);
    "`a >= b`." greater_equal(a, b): Real = less(b, a, TRUE);
}
