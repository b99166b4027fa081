//! The functions of complex numbers that `num-complex` has only with the standard library.

use num_complex::Complex;

use crate::float::Float;

/// Functions of a complex number, on their principal branches.
///
/// On the CPU, `z.sqrt()` of a `c64` or `c128` finds `num-complex`'s own method first, as do `exp` and `ln`. Those
/// are accurate only relative to the result's size. `ComplexFloat::sqrt(z)` is this one on every device.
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
        // The parts may fit where the size does not.
        let size = self.re.exp();
        let [first, second] =
            if size == T::HIGHEST { [(T::of(0.5) * self.re).exp(); 2] } else { [size, T::ONE] };
        let scaled = |part: T| first * part * second;
        // An infinite size would turn a zero into NaN.
        Self::new(scaled(self.im.cos()), if self.im == T::ZERO { self.im } else { scaled(self.im.sin()) })
    }

    #[inline]
    fn ln(self) -> Self {
        let (smaller, root) = within_range(self);
        let removed = if root == T::ONE { T::ZERO } else { T::of(2.0 * core::f64::consts::LN_2) };
        Self::new(ComplexFloat::abs(smaller).ln() + removed, ComplexFloat::arg(self))
    }

    #[inline]
    fn sqrt(self) -> Self {
        if self.im.abs() == T::of(f64::INFINITY) {
            return Self::new(self.im.abs(), self.im);
        }
        // The larger part has no cancellation, and gives the smaller.
        let (scaled, root) = within_range(self);
        let larger = root * (T::of(0.5) * ComplexFloat::abs(scaled) + T::of(0.5) * scaled.re.abs()).sqrt();
        let smaller = if larger == T::ZERO { larger } else { T::of(0.5) * self.im.abs() / larger };
        let (re, im) = if self.re < T::ZERO { (smaller, larger) } else { (larger, smaller) };
        Self::new(re, im.copysign(self.im))
    }
}

/// The number, divided by 4 if its size would overflow; and the root of what it was divided by.
#[inline]
fn within_range<T: Float>(z: Complex<T>) -> (Complex<T>, T) {
    if z.re.abs() + z.im.abs() == T::HIGHEST {
        (Complex::new(T::of(0.25) * z.re, T::of(0.25) * z.im), T::of(2.0))
    } else {
        (z, T::ONE)
    }
}
