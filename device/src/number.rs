//! The numeric element types, and conversion between them.

use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Sub, SubAssign};

use half::{bf16, f16};
use num_complex::{Complex, Complex32, Complex64};

use crate::boolean::Bool;
#[cfg(not(target_arch = "nvptx64"))]
use crate::dtype::DType;
use crate::element::Element;

/// A boolean, integer, float or complex element.
pub trait Number: Element<Item = Self> + PartialEq + core::fmt::Debug + sealed::Sealed {
    /// This type's run-time name.
    const TYPE: NumberType;
    /// Zero, or false.
    const ZERO: Self;
    /// One, or true.
    const ONE: Self;

    /// The sum as NumPy computes it: integers wrap, and booleans are or-ed.
    fn plus(self, other: Self) -> Self;

    #[doc(hidden)]
    fn to_wide(self) -> Wide;

    #[doc(hidden)]
    fn from_wide(value: Wide) -> Self;

    /// Converts as NumPy's `astype` does: integers wrap, floats round to nearest and truncate
    /// towards integers, and a complex number loses its imaginary part. Where NumPy leaves the
    /// result open, a float saturates and NaN becomes 0.
    #[inline(always)]
    fn convert<U: Number>(self) -> U {
        U::from_wide(self.to_wide())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// An integer or a float: a [`Number`] with an order and the usual operators.
pub trait Real:
    Number
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
{
    /// The value that no other is below: the minimum, or minus infinity.
    const LOWEST: Self;
    /// The value that no other is above: the maximum, or infinity.
    const HIGHEST: Self;

    /// The larger of two values, or NaN if either is one, as `numpy.maximum` gives.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other || is_nan(self) { self } else { other }
    }

    /// The smaller of two values, or NaN if either is one, as `numpy.minimum` gives.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self < other || is_nan(self) { self } else { other }
    }
}

#[inline(always)]
pub(crate) fn is_nan<T: Real>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// Any number, held exactly. Casts pass through it, so each type needs two conversions rather than
/// one for every other type; the compiler folds the detour away.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wide {
    Signed(i64),
    Unsigned(u64),
    Single(Complex32),
    Double(Complex64),
}

/// Calls the macro `$each` with every number type, as `Variant type "name"`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_number_types {
    ($each:ident) => {
        $each! {
            Bool $crate::kernel::Bool, "bool";
            I8 i8, "i8"; I16 i16, "i16"; I32 i32, "i32"; I64 i64, "i64";
            U8 u8, "u8"; U16 u16, "u16"; U32 u32, "u32"; U64 u64, "u64";
            F16 $crate::kernel::f16, "f16"; BF16 $crate::kernel::bf16, "bf16";
            F32 f32, "f32"; F64 f64, "f64";
            C64 $crate::kernel::c64, "c64"; C128 $crate::kernel::c128, "c128";
        }
    };
}

macro_rules! declare {
    ($($variant:ident $type:ty, $name:literal;)*) => {
        /// The run-time name of a [`Number`] type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum NumberType {
            $(#[doc = concat!("`", $name, "`")] $variant),*
        }

        impl NumberType {
            /// The size in bytes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>()),* }
            }

            /// Whether this is a signed or unsigned integer type.
            pub const fn is_integer(self) -> bool {
                matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::U8 | Self::U16 | Self::U32 | Self::U64)
            }

            /// Whether this is a complex type.
            pub const fn is_complex(self) -> bool {
                matches!(self, Self::C64 | Self::C128)
            }

            /// The name in Rust, such as `f32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }

        $(
            // SAFETY: any bits are a number, and none has padding.
            unsafe impl Element for $type {
                type Item = Self;

                const NUMBER: Option<NumberType> = Some(NumberType::$variant);

                #[cfg(not(target_arch = "nvptx64"))]
                fn dtype() -> DType {
                    DType::Number(NumberType::$variant)
                }
            }
        )*
    };
}
with_number_types!(declare);

macro_rules! number {
    ($type:ty: $variant:ident, $zero:expr, $one:expr, $plus:expr, $widen:expr, $narrow:expr) => {
        impl sealed::Sealed for $type {}

        impl Number for $type {
            const TYPE: NumberType = NumberType::$variant;
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn to_wide(self) -> Wide {
                $widen(self)
            }

            #[inline(always)]
            fn from_wide(value: Wide) -> Self {
                $narrow(value)
            }
        }
    };
}

macro_rules! primitive {
    ($($type:ty: $variant:ident, $plus:expr, $wide:ident, $lowest:ident, $highest:ident;)*) => {$(
        number!($type: $variant, 0 as $type, 1 as $type, $plus, |value: Self| Wide::$wide(value.into()),
            |value| match value {
                Wide::Signed(value) => value as $type,
                Wide::Unsigned(value) => value as $type,
                Wide::Single(value) => value.re as $type,
                Wide::Double(value) => value.re as $type,
            }
        );

        impl Real for $type {
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;
        }
    )*};
}
primitive! {
    i8: I8, Self::wrapping_add, Signed, MIN, MAX;
    i16: I16, Self::wrapping_add, Signed, MIN, MAX;
    i32: I32, Self::wrapping_add, Signed, MIN, MAX;
    i64: I64, Self::wrapping_add, Signed, MIN, MAX;
    u8: U8, Self::wrapping_add, Unsigned, MIN, MAX;
    u16: U16, Self::wrapping_add, Unsigned, MIN, MAX;
    u32: U32, Self::wrapping_add, Unsigned, MIN, MAX;
    u64: U64, Self::wrapping_add, Unsigned, MIN, MAX;
}

/// `f32` and `f64`, and the complex numbers made of them.
macro_rules! floats {
    ($($type:ty: $variant:ident, $complex:ident, $wide:ident;)*) => {$(
        number!($type: $variant, 0.0, 1.0, Add::add, |re| Wide::$wide(Complex::new(re, 0.0)),
            |value| Complex::<$type>::from_wide(value).re);

        impl Real for $type {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
        }

        number!(Complex<$type>: $complex, Self::new(0.0, 0.0), Self::new(1.0, 0.0), Add::add, Wide::$wide,
            |value| match value {
                Wide::Signed(value) => Self::new(value as $type, 0.0),
                Wide::Unsigned(value) => Self::new(value as $type, 0.0),
                Wide::Single(value) => Self::new(value.re as $type, value.im as $type),
                Wide::Double(value) => Self::new(value.re as $type, value.im as $type),
            }
        );
    )*};
}
floats! {
    f32: F32, C64, Single;
    f64: F64, C128, Double;
}

macro_rules! halves {
    ($($type:ident: $variant:ident;)*) => {$(
        number!($type: $variant, $type::ZERO, $type::ONE, Add::add, |value: Self| value.to_f32().to_wide(),
            |value| match value {
                Wide::Single(value) => Self::from_f32(value.re),
                other => Self::from_f32(round_to_odd(f64::from_wide(within_53_bits(other)))),
            }
        );

        impl Real for $type {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
        }
    )*};
}
halves! {
    f16: F16;
    bf16: BF16;
}

/// Rounds an integer that an `f64` might not hold, in the same way as [`round_to_odd`].
#[inline(always)]
fn within_53_bits(value: Wide) -> Wide {
    const LOW: u64 = (1 << 11) - 1;
    let odd = |bits: u64| (bits | ((bits & LOW) + LOW)) & !LOW;
    match value {
        Wide::Signed(value) if value.unsigned_abs() >> 53 != 0 => Wide::Signed(odd(value as u64) as i64),
        Wide::Unsigned(value) if value >> 53 != 0 => Wide::Unsigned(odd(value)),
        other => other,
    }
}

/// Narrows to the neighbour with an odd last bit, so that a second rounding, to fewer bits, gives
/// what a single one would have.
#[inline(always)]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

number!(Bool: Bool, Bool::FALSE, Bool::TRUE,
    |a: Self, b: Self| Self::from(a.get() | b.get()),
    |value: Self| Wide::Unsigned(value.get().into()),
    |value| Self::from(match value {
        Wide::Signed(value) => value != 0,
        Wide::Unsigned(value) => value != 0,
        Wide::Single(value) => value != Complex32::ZERO,
        Wide::Double(value) => value != Complex64::ZERO,
    })
);
