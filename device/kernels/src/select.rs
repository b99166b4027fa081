//! A choice between two arrays. Like the copies, it sees an element as so many words.

use ndcuda::kernel::*;

/// `a` where `condition` holds, and `b` elsewhere.
#[ufunc(W = [u8, u16, u32, u64, [u64; 2]])]
pub fn select<W: Element>(condition: Bool, a: W, b: W) -> W {
    // Given an `if`, the compiler chooses between addresses, and so keeps the values in local memory.
    core::hint::select_unpredictable(condition.get(), a, b)
}
