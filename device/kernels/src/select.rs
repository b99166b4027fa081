//! Selection by data. Like the copies, these see an element as so many words.

use ndcuda::arch::global;
use ndcuda::arg::by_value;
use ndcuda::kernel::*;
use ndcuda::vector::Vector;
use ndcuda::view::Integer;

use ndcuda::lattice::Lattice;

use crate::THREADS;

/// `a` where `condition` holds, and `b` elsewhere.
#[ufunc(W = [u8, u16, u32, u64, [u64; 2]])]
pub fn select<W: Element>(condition: Bool, a: W, b: W) -> W {
    if condition.get() { a } else { b }
}

/// The words that a thread of [`take`] moves.
pub const TAKEN: usize = 4;

/// One launch of [`take`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Take {
    /// A position for each word. The quantities are the addresses of its destination, of its source
    /// at index 0, and of its `i64` index.
    pub lattice: Lattice<3>,
    /// The extent of the source's indexed axis.
    pub extent: usize,
    /// Its stride.
    pub stride: i64,
}
by_value!([] Take);

/// Copies words from the places that indices give. A negative index counts from the end.
///
/// # Safety
/// The addresses must be valid and aligned for every index inside the extent, and no destination may
/// be another's.
#[kernel(WORD = [1, 2, 4, 8, 16])]
pub unsafe fn take<const WORD: usize>(Constant(&Take { ref lattice, extent, stride }): Constant<Take>) {
    let first = thread::block_idx_x() * THREADS * TAKEN as u32 + thread::thread_idx_x();
    // A thread past the end reads the last word again, and does not store it.
    let positions: [u32; TAKEN] = core::array::from_fn(|which| first + which as u32 * THREADS);
    let places = positions.map(|position| lattice.locate(position.min(lattice.len - 1)));
    // SAFETY: the caller vouches for the addresses, and each index is checked.
    unsafe {
        let indices = places.map(|[_, _, index]| global::<i64>(index).read());
        let words: [Vector; TAKEN] = core::array::from_fn(|which| {
            let index = indices[which].checked_place(extent);
            Vector::load_part(global(places[which][1].wrapping_add_signed(index as i64 * stride)), WORD)
        });
        for (which, word) in words.iter().enumerate() {
            if positions[which] < lattice.len {
                word.store_part(global(places[which][0]), WORD);
            }
        }
    }
}

/// The values that one warp of [`find`] looks at.
pub const FIND_SPAN: usize = 32 * 32 * 4;

/// Finds the true values of `mask`, a span to each warp. With `indices` empty, it writes each span's
/// count to `ends`. Otherwise `ends` must be the running sum of those, and it fills `indices`.
#[kernel]
pub fn find(mask: View<Bool, 1>, ends: ViewMut<i64, 1>, indices: ViewMut<i64, 1>) {
    let (span, lane) = (thread::index_1d() / 32, warp::lane_id());
    if span >= ends.len() {
        return;
    }
    let mut found = if span == 0 || indices.is_empty() { 0 } else { ends.get(span - 1) as usize };
    for round in 0..FIND_SPAN / (32 * 32) {
        // Bit `k` is value `k` of 32 runs of 32, for the run that is this lane's.
        let start = span * FIND_SPAN + round * 32 * 32;
        let is_true = |index: usize| index < mask.len() && mask[index].get();
        let bits =
            (0..32).fold(0u32, |bits, k| bits | u32::from(is_true(start + 32 * lane as usize + k)) << k);
        for run in 0..32 {
            let bits = warp::shuffle(u32::MAX, bits, run);
            if !indices.is_empty() && bits >> lane & 1 == 1 {
                let earlier = (bits & ((1 << lane) - 1)).count_ones();
                indices.set(found + earlier as usize, (start + (32 * run + lane) as usize) as i64);
            }
            found += bits.count_ones() as usize;
        }
    }
    if indices.is_empty() && lane == 0 {
        ends.set(span, found as i64);
    }
}

/// One coordinate of a flat index, along an axis that `step` elements separate.
#[ufunc]
pub fn coordinate(flat: u64, step: u64, extent: u64) -> u64 {
    flat / step % extent
}
