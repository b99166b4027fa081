//! The functions of complex numbers that `num-complex` has only with the standard library.

use num_complex::Complex;

use crate::float::Float;

/// Functions of a complex number, on their principal branches.
pub trait ComplexFloat {
    /// The type of its parts.
    type Part;

    /// The distance from zero.
    fn abs(self) -> Self::Part;
    /// The angle, from -π to π.
    fn arg(self) -> Self::Part;
    /// e to this power.
    fn exp(self) -> Self;
    /// The natural logarithm.
    fn ln(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
}

impl<T: Float> ComplexFloat for Complex<T> {
    type Part = T;

    #[inline]
    fn abs(self) -> T {
        self.re.hypot(self.im)
    }

    #[inline]
    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    #[inline]
    fn exp(self) -> Self {
        let size = self.re.exp();
        // An infinite size would turn a zero into NaN.
        Self::new(size * self.im.cos(), if self.im == T::ZERO { self.im } else { size * self.im.sin() })
    }

    #[inline]
    fn ln(self) -> Self {
        Self::new(ComplexFloat::abs(self).ln(), ComplexFloat::arg(self))
    }

    #[inline]
    fn sqrt(self) -> Self {
        if self.im.abs() == T::of(f64::INFINITY) {
            return Self::new(self.im.abs(), self.im);
        }
        // The larger part has no cancellation, and gives the smaller.
        let larger = (T::of(0.5) * ComplexFloat::abs(self) + T::of(0.5) * self.re.abs()).sqrt();
        let smaller = if larger == T::ZERO { larger } else { T::of(0.5) * self.im.abs() / larger };
        let (re, im) = if self.re < T::ZERO { (smaller, larger) } else { (larger, smaller) };
        Self::new(re, im.copysign(self.im))
    }
}
