//! Arithmetic and comparison. Signed integers add, subtract and multiply as unsigned ones do, so the
//! host passes them as those.

use ndcuda::kernel::*;

/// Arithmetic that wraps if it is on integers.
pub trait Ring: Number {
    /// The difference.
    fn minus(self, other: Self) -> Self;
    /// The product.
    fn times(self, other: Self) -> Self;
}

macro_rules! rings {
    ($minus:path, $times:path: $($type:ty),*) => {$(
        impl Ring for $type {
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )*};
}
rings!(Self::wrapping_sub, Self::wrapping_mul: u8, u16, u32, u64);
rings!(core::ops::Sub::sub, core::ops::Mul::mul: f16, bf16, f32, f64, c64, c128);

/// A float or a complex number.
pub trait Inexact: Number {
    /// The quotient.
    fn over(self, other: Self) -> Self;
}

macro_rules! inexact {
    ($($type:ty = $over:expr),*) => {$(
        impl Inexact for $type {
            #[inline(always)]
            fn over(self, other: Self) -> Self {
                $over(self, other)
            }
        }
    )*};
}
inexact!(
    f16 = |a, b| a / b,
    bf16 = |a, b| a / b,
    f32 = |a, b| a / b,
    f64 = |a, b| a / b,
    c64 = smith,
    c128 = smith
);

/// Smith's complex division, which does not square the divisor and so does not overflow early.
#[inline(always)]
fn smith<T: Float>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    if b.re == T::ZERO && b.im == T::ZERO {
        return Complex::new(a.re / T::ZERO, a.im / T::ZERO);
    }
    // Multiplying both by -i puts the divisor's larger part first.
    let turned = |z: Complex<T>| if b.re.abs() >= b.im.abs() { z } else { Complex::new(z.im, -z.re) };
    let (a, b) = (turned(a), turned(b));
    let ratio = b.im / b.re;
    let scale = T::ONE / (b.re + b.im * ratio);
    Complex::new((a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale)
}

/// `a + b`.
#[ufunc(T = [u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn add<T: Number>(a: T, b: T) -> T {
    a.plus(b)
}

/// `a - b`.
#[ufunc(T = [u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn subtract<T: Ring>(a: T, b: T) -> T {
    a.minus(b)
}

/// `a * b`.
#[ufunc(T = [u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn multiply<T: Ring>(a: T, b: T) -> T {
    a.times(b)
}

/// `a / b`.
#[ufunc(T = [f16, bf16, f32, f64, c64, c128])]
pub fn divide<T: Inexact>(a: T, b: T) -> T {
    a.over(b)
}

/// `a < b`, or `a <= b` if `or_equal`.
#[ufunc(T = [i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn less<T: Real>(a: T, b: T, or_equal: Bool) -> Bool {
    ((a < b) | (or_equal.get() & (a == b))).into()
}

/// `a == b`, or `a != b` if `negated`.
#[ufunc(T = [Bool, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub fn equal<T: Number>(a: T, b: T, negated: Bool) -> Bool {
    ((a == b) != negated.get()).into()
}
