//! Comparisons for tests, by the `approx` crate's macros.

use approx::{AbsDiffEq, RelativeEq};
use ndarray::{ArrayD, Data, Dimension};
use ndcuda_device::kernel::{Number, c128};
use ndcuda_device::number::Wide;

use super::{ArrayBase, Storage};

fn on_host<T: Number, S: Storage>(array: &ArrayBase<T, S>) -> ArrayD<T> {
    array.to_ndarray().unwrap_or_else(|error| panic!("cannot compare an array: {error}"))
}

/// Whether two numbers are equal, or as near as either tolerance allows.
fn is_near<T: Number>(a: T, b: T, absolute: f64, relative: f64) -> bool {
    let (wide_a, wide_b) = (a.convert::<c128>(), b.convert::<c128>());
    let distance = match (a.to_wide(), b.to_wide()) {
        (Wide::Signed(a), Wide::Signed(b)) => a.abs_diff(b) as f64,
        (Wide::Unsigned(a), Wide::Unsigned(b)) => a.abs_diff(b) as f64,
        _ => (wide_a - wide_b).norm(),
    };
    a == b || (distance.is_finite() && distance <= absolute.max(relative * wide_a.norm().max(wide_b.norm())))
}

/// The gap between 1 and the next number of the type; 0 for an integer.
fn epsilon<T: Number>() -> f64 {
    let gaps = (1..f64::MANTISSA_DIGITS).map(|bits| 0.5f64.powi(bits as i32));
    gaps.take_while(|gap| (1.0 + gap).convert::<T>() != T::ONE).last().unwrap_or(0.0)
}

macro_rules! comparisons {
    ($([$($generics:tt)*] $other:ty = |$array:ident| $host:expr;)*) => {$(
        /// Downloads the array, and panics if that fails. Arrays of different shapes are unequal.
        impl<T: Number, S: Storage, $($generics)*> PartialEq<$other> for ArrayBase<T, S> {
            fn eq(&self, $array: &$other) -> bool {
                on_host(self) == $host
            }
        }

        impl<T: Number, S: Storage, $($generics)*> AbsDiffEq<$other> for ArrayBase<T, S> {
            type Epsilon = f64;

            fn default_epsilon() -> f64 {
                epsilon::<T>()
            }

            fn abs_diff_eq(&self, other: &$other, epsilon: f64) -> bool {
                self.relative_eq(other, epsilon, 0.0)
            }
        }

        impl<T: Number, S: Storage, $($generics)*> RelativeEq<$other> for ArrayBase<T, S> {
            fn default_relative_epsilon() -> f64 {
                epsilon::<T>()
            }

            fn default_max_relative() -> f64 {
                epsilon::<T>()
            }

            fn relative_eq(&self, $array: &$other, epsilon: f64, max_relative: f64) -> bool {
                let (ours, theirs) = (on_host(self), $host);
                ours.shape() == theirs.shape() && ours.iter().zip(&theirs).all(|(&a, &b)| is_near(a, b, epsilon, max_relative))
            }
        }
    )*};
}
comparisons! {
    [Other: Storage] ArrayBase<T, Other> = |array| on_host(array);
    [Other: Data<Elem = T>, D: Dimension] ndarray::ArrayBase<Other, D, T> = |array| array.view().into_dyn();
}
