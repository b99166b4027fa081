//! Float maths: libdevice on the GPU, and nearly all from the standard library on the CPU.

use core::ops::Neg;

use half::{bf16, f16};

use crate::number::Real;

macro_rules! functions {
    ($($doc:literal $name:ident($($arg:ident),*) = $single:ident, $double:ident;)*) => {
        /// A floating-point element, with the methods of `f32` that `no_std` code lacks.
        ///
        /// `f16` and `bf16` compute in `f32` and round once.
        pub trait Float: Real + Neg<Output = Self> {
            $(#[doc = $doc] fn $name(self $(, $arg: Self)*) -> Self;)*

            /// The nearest value to a constant, for generic code: `T::of(0.5)`.
            #[inline(always)]
            fn of(value: f64) -> Self {
                crate::number::Number::convert(value)
            }
        }

        functions!(@primitive f32 $($name($($arg),*) $single)*);
        functions!(@primitive f64 $($name($($arg),*) $double)*);
        functions!(@half f16 $($name($($arg),*))*);
        functions!(@half bf16 $($name($($arg),*))*);
    };
    (@primitive $type:ident $($name:ident($($arg:ident),*) $libdevice:ident)*) => {
        impl Float for $type {$(
            #[inline(always)]
            fn $name(self $(, $arg: Self)*) -> Self {
                #[cfg(target_arch = "nvptx64")]
                {
                    unsafe extern "C" {
                        safe fn $libdevice(value: $type $(, $arg: $type)*) -> $type;
                    }
                    $libdevice(self $(, $arg)*)
                }
                #[cfg(not(target_arch = "nvptx64"))]
                functions!(@cpu $type $name(self $(, $arg)*))
            }
        )*}
    };
    (@cpu f32 exp($value:expr)) => { exp($value) };
    (@cpu $type:ident erf($value:expr)) => { libm::Libm::<$type>::erf($value) };
    (@cpu $type:ident erfc($value:expr)) => { libm::Libm::<$type>::erfc($value) };
    (@cpu $type:ident gamma($value:expr)) => { libm::Libm::<$type>::tgamma($value) };
    (@cpu $type:ident lgamma($value:expr)) => { libm::Libm::<$type>::lgamma($value) };
    (@cpu $type:ident $name:ident($($arg:expr),*)) => { $type::$name($($arg),*) };
    (@half $type:ident $($name:ident($($arg:ident),*))*) => {
        impl Float for $type {$(
            #[inline(always)]
            fn $name(self $(, $arg: Self)*) -> Self {
                Self::from_f32(Float::$name(self.to_f32() $(, $arg.to_f32())*))
            }
        )*}
    };
}

functions! {
    "The absolute value." abs() = __nv_fabsf, __nv_fabs;
    "The larger value, ignoring a NaN." max(other) = __nv_fmaxf, __nv_fmax;
    "The smaller value, ignoring a NaN." min(other) = __nv_fminf, __nv_fmin;
    "This magnitude with the sign of `sign`." copysign(sign) = __nv_copysignf, __nv_copysign;
    "`self * a + b`, rounded once." mul_add(a, b) = __nv_fmaf, __nv_fma;
    "Rounds down." floor() = __nv_floorf, __nv_floor;
    "Rounds up." ceil() = __nv_ceilf, __nv_ceil;
    "Rounds towards zero." trunc() = __nv_truncf, __nv_trunc;
    "Rounds to nearest, and halves away from zero." round() = __nv_roundf, __nv_round;
    "Rounds to nearest, and halves to even, as NumPy does." round_ties_even() = __nv_rintf, __nv_rint;
    "The square root." sqrt() = __nv_sqrtf, __nv_sqrt;
    "The cube root." cbrt() = __nv_cbrtf, __nv_cbrt;
    "The length of the vector `(self, other)`." hypot(other) = __nv_hypotf, __nv_hypot;
    "`self` to the given power." powf(power) = __nv_powf, __nv_pow;
    "e to this power." exp() = __nv_expf, __nv_exp;
    "2 to this power." exp2() = __nv_exp2f, __nv_exp2;
    "`exp() - 1`, accurate near zero." exp_m1() = __nv_expm1f, __nv_expm1;
    "The natural logarithm." ln() = __nv_logf, __nv_log;
    "`(1 + self).ln()`, accurate near zero." ln_1p() = __nv_log1pf, __nv_log1p;
    "The logarithm to base 2." log2() = __nv_log2f, __nv_log2;
    "The logarithm to base 10." log10() = __nv_log10f, __nv_log10;
    "The sine, of radians." sin() = __nv_sinf, __nv_sin;
    "The cosine, of radians." cos() = __nv_cosf, __nv_cos;
    "The tangent, of radians." tan() = __nv_tanf, __nv_tan;
    "The inverse sine." asin() = __nv_asinf, __nv_asin;
    "The inverse cosine." acos() = __nv_acosf, __nv_acos;
    "The inverse tangent." atan() = __nv_atanf, __nv_atan;
    "The angle of the vector `(x, self)`." atan2(x) = __nv_atan2f, __nv_atan2;
    "The hyperbolic sine." sinh() = __nv_sinhf, __nv_sinh;
    "The hyperbolic cosine." cosh() = __nv_coshf, __nv_cosh;
    "The hyperbolic tangent." tanh() = __nv_tanhf, __nv_tanh;
    "The inverse hyperbolic sine." asinh() = __nv_asinhf, __nv_asinh;
    "The inverse hyperbolic cosine." acosh() = __nv_acoshf, __nv_acosh;
    "The inverse hyperbolic tangent." atanh() = __nv_atanhf, __nv_atanh;
    "The error function." erf() = __nv_erff, __nv_erf;
    "`1 - erf()`, accurate where that is near zero." erfc() = __nv_erfcf, __nv_erfc;
    "The gamma function." gamma() = __nv_tgammaf, __nv_tgamma;
    "The natural logarithm of its absolute value." lgamma() = __nv_lgammaf, __nv_lgamma;
}

/// Within two units in the last place, as libdevice's is. Unlike the standard library's, it vectorises.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, which the low bits then hold.
    const ROUNDER: f32 = (3 << 22) as f32;
    // The first part of ln 2 is short enough to multiply exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, (core::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let x = x.clamp(-104.0, 89.0);
    let rounded = x * core::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
    let series = [720.0, 120.0, 24.0, 6.0, 2.0]
        .iter()
        .fold(1.0 / 5040.0, |sum, factorial| sum * rest + 1.0 / factorial);
    // The power of two comes in halves, since it may be too large or small to be one normal number.
    let power = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let scale = |power: i32| f32::from_bits((power.wrapping_add(127) as u32) << 23);
    (1.0 + (rest + rest * rest * series)) * scale(power >> 1) * scale(power - (power >> 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_within_two_units_everywhere() {
        for x in
            (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain([f32::INFINITY, f32::NEG_INFINITY, 0.0])
        {
            let (found, expected) = (super::exp(x), f64::from(x).exp() as f32);
            let close = found.to_bits().abs_diff(expected.to_bits()) <= 1;
            assert!(if x.is_nan() { found.is_nan() } else { close }, "exp({x}) is {expected}, not {found}");
        }
    }
}
