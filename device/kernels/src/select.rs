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
pub const FIND_SPAN: usize = 4096;

/// Finds the true values of `mask`, a span to each warp or, in blocks of one, to each thread. With `indices` empty,
/// it writes each span's count to `ends`. Otherwise `ends` must be the running sum of those, and it fills `indices`.
#[kernel]
pub fn find(mask: View<Bool, 1>, ends: ViewMut<i64, 1>, indices: ViewMut<i64, 1>) {
    const IN_FLIGHT: usize = 16;
    let (lanes, lane) = (if thread::block_dim_x() == 1 { 1 } else { 32 }, warp::lane_id() as usize);
    let span = thread::index_1d() / lanes;
    if span >= ends.len() {
        return;
    }
    let mut found = if span == 0 || indices.is_empty() { 0 } else { ends.get(span - 1) as usize };
    for start in (span * FIND_SPAN..mask.len().min((span + 1) * FIND_SPAN)).step_by(IN_FLIGHT * lanes) {
        let index = |run: usize| start + run * lanes + lane;
        let votes: [bool; IN_FLIGHT] = core::array::from_fn(|run| mask[index(run).min(mask.len() - 1)].get() & (index(run) < mask.len()));
        for (run, &vote) in votes.iter().enumerate() {
            let bits = if lanes == 1 { vote.into() } else { warp::ballot(warp::ALL_LANES, vote) };
            if vote && !indices.is_empty() {
                indices.set(found + (bits & ((1 << lane) - 1)).count_ones() as usize, index(run) as i64);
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
