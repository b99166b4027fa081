//! Built-in operations: arithmetic, comparison and selection, with NumPy's behaviour.
//!
//! Each takes device arrays, host arrays or numbers of one element type, broadcasts them, and
//! returns a new array on their device. It fails if they do not broadcast, or are on two devices.
//! Reductions, `take` and masks are methods of [`ArrayBase`].

mod arithmetic;
mod mask;
mod reduce;
mod select;

pub use arithmetic::{
    Arithmetic, add, divide, equal, greater, greater_equal, less, less_equal, multiply, not_equal, subtract,
};
use ndcuda_device::entry::Describe;
use ndcuda_device::gufunc::{Gufunc, Overloads};
use ndcuda_device::kernel::Element;
use ndcuda_device::number::NumberType;
pub use ndcuda_kernels::arithmetic::Inexact;
pub use ndcuda_kernels::reduce::Summand;
pub use select::select;

use crate::array::{ArrayBase, DeviceArray};
use crate::error::Result;
use crate::gufunc::{CoreAxes, Options};
use crate::raw::{Item, RawArray};

/// Runs the overload of a built-in gufunc whose first input has the given type or, if there is none,
/// the unsigned type of that size. The result must have the size of a `T`.
fn apply<T: Element, I, O, B: Overloads, const N: usize>(
    _gufunc: impl FnOnce(Describe<'static>) -> Gufunc<I, O, B>,
    first: NumberType,
    axes: CoreAxes,
    inputs: [RawArray; N],
) -> Result<DeviceArray<T>> {
    let taking = |first: NumberType| {
        B::ALL
            .iter()
            .map(|overload| overload())
            .find(|overload| overload.signature.operands[0].number == Some(first))
    };
    let overload = taking(first)
        .or_else(|| taking(unsigned(first.size())))
        .expect("the caller's bounds admit only these types");
    let result = Options { axes, ..Options::default() }.apply(overload, inputs)?.remove(0);
    Ok(ArrayBase::new(RawArray { item: Item::of::<T>(), ..result }))
}

fn unsigned(size: usize) -> NumberType {
    [NumberType::U8, NumberType::U16, NumberType::U32]
        .into_iter()
        .find(|number| number.size() == size)
        .unwrap_or(NumberType::U64)
}
