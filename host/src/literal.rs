//! Host numbers as operands.

use ndcuda_device::kernel::{Bool, Number, c128};
use ndcuda_device::number::Wide;
use ndcuda_device::vector::Vector;

use crate::error::{Result, ensure};
use crate::layout::{Layout, Order};
use crate::operand::{Host, Input, sealed};
use crate::raw::{Item, Memory, RawArray};

/// Converts a host scalar. Floats may round, but nothing else may be lost.
pub(crate) fn convert<S: Number, T: Number>(value: S) -> Result<T> {
    let converted: T = value.convert();
    let exact = |wide| match wide {
        Wide::Signed(value) => Some(i128::from(value)),
        Wide::Unsigned(value) => Some(i128::from(value)),
        _ => None,
    };
    let (before, after) = (value.convert::<c128>(), converted.convert::<c128>());
    let fits = match (exact(value.to_wide()), exact(converted.to_wide())) {
        (Some(before), Some(after)) => before == after,
        (None, Some(after)) => before.im == 0.0 && before.re.fract() == 0.0 && before.re as i128 == after,
        (_, None) => (after.is_finite() || !before.is_finite()) && (T::TYPE.is_complex() || before.im == 0.0),
    };
    ensure!(fits, Value, "the {} {value:?} does not fit in {}", S::TYPE.name(), T::TYPE.name());
    Ok(converted)
}

/// A number as an operand, which travels in the argument block.
pub(crate) fn literal<T: Number>(value: T) -> Result<RawArray> {
    let mut bytes = Vector::UNSET;
    // SAFETY: no number is larger than a vector.
    unsafe { bytes.set(0, value) };
    Ok(RawArray {
        memory: Memory::Literal(bytes),
        layout: Layout::dense(&[], size_of::<T>(), Order::C)?,
        item: Item::of::<T>(),
    })
}

macro_rules! scalars {
    ($($variant:ident $type:ty, $name:literal;)*) => { scalars!($($type => std::convert::identity),*); };
    ($($type:ty => $to_number:expr),*) => {$(
        impl<T: Number> sealed::Sealed<T> for $type {}

        impl<T: Number> Input<T> for $type {
            type Place = Host;

            fn into_raw(self) -> Result<RawArray> {
                literal::<T>(convert($to_number(self))?)
            }
        }
    )*};
}
ndcuda_device::with_number_types!(scalars);
scalars!(bool => Bool::from, usize => |value| value as u64, isize => |value| value as i64);
