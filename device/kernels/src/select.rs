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
    if let Some(lines) = lattice.lines() {
        // SAFETY: passed on to the caller.
        return lines.for_each(|(places, len)| unsafe {
            take_line::<WORD>(places, lattice.strides[0], len, extent, stride)
        });
    }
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

#[inline(always)]
unsafe fn take_line<const WORD: usize>(
    places: [u64; 3],
    steps: [i64; 3],
    len: usize,
    extent: usize,
    stride: i64,
) {
    // SAFETY: as for `take`.
    let take = |word: usize, size: usize| unsafe {
        let [to, from, index] = [0, 1, 2].map(|k| places[k].wrapping_add_signed(word as i64 * steps[k]));
        let from =
            from.wrapping_add_signed(global::<i64>(index).read().checked_place(extent) as i64 * stride);
        global::<u8>(to).copy_from_nonoverlapping(global(from), size);
    };
    if steps == [WORD as i64, WORD as i64, 0] {
        take(0, len * WORD)
    } else {
        (0..len).for_each(|word| take(word, WORD))
    }
}

/// The values of a mask that one warp looks at or, in blocks of one, one thread.
pub const SPAN: usize = 4096;

/// The number of true values in each span of `mask`.
#[kernel]
pub fn count(mask: View<Bool, 1>, counts: ViewMut<i64, 1>) {
    let (span, lanes, starts) = own_span();
    if span >= counts.len() {
        return;
    }
    let own: u32 = starts.map(|start| bits(mask, start + 32 * warp::lane_id() as usize).count_ones()).sum();
    let count = if lanes == 1 { own } else { warp::sum(warp::ALL_LANES, own) };
    if warp::lane_id() == 0 {
        counts.set(span, count.into());
    }
}

/// The positions of the true values of `mask`, given the running sum of those counts.
#[kernel]
pub fn find(mask: View<Bool, 1>, ends: View<i64, 1>, out: ViewMut<i64, 1>) {
    compact(mask, ends, out, |index| index as i64);
}

/// The words at those positions.
#[kernel(W = [u8, u16, u32, u64, [u64; 2]])]
pub fn keep<W: Element>(mask: View<Bool, 1>, ends: View<i64, 1>, words: View<W, 1>, out: ViewMut<W, 1>) {
    compact(mask, ends, out, |index| words[index]);
}

/// This thread's span, the lanes that share it, and the places from which they take 32 values each.
#[inline(always)]
fn own_span() -> (usize, usize, impl Iterator<Item = usize>) {
    let lanes = if thread::block_dim_x() == 1 { 1 } else { 32 };
    let span = thread::index_1d() / lanes;
    (span, lanes, (span * SPAN..(span + 1) * SPAN).step_by(32 * lanes))
}

#[inline(always)]
fn compact<T: Element>(
    mask: View<Bool, 1>,
    ends: View<i64, 1>,
    out: ViewMut<T, 1>,
    value: impl Fn(usize) -> T,
) {
    const IN_FLIGHT: usize = 8;
    let ((span, lanes, starts), lane) = (own_span(), warp::lane_id());
    if span >= ends.len() {
        return;
    }
    let mut found = if span == 0 { 0 } else { ends[span - 1] as usize };
    for start in starts {
        let mut own = bits(mask, start + 32 * lane as usize);
        while lanes == 1 && own != 0 {
            out.set(found, value(start + own.trailing_zeros() as usize));
            (found, own) = (found + 1, own & (own - 1));
        }
        // The whole warp takes each lane's 32 values in turn, so that its accesses coalesce.
        for first in (0..lanes as u32 / IN_FLIGHT as u32).map(|batch| batch * IN_FLIGHT as u32) {
            let mut moves = [(0, None); IN_FLIGHT];
            for (run, slot) in (first..).zip(&mut moves) {
                let bits = warp::shuffle(warp::ALL_LANES, own, run);
                let kept = (bits >> lane & 1 == 1).then(|| value(start + (32 * run + lane) as usize));
                *slot = (found + (bits & ((1 << lane) - 1)).count_ones() as usize, kept);
                found += bits.count_ones() as usize;
            }
            for &(place, kept) in &moves {
                if let Some(kept) = kept {
                    out.set(place, kept);
                }
            }
        }
    }
}

/// A bit for each of the 32 values from `start` on, which is 0 past the end.
#[inline(always)]
fn bits(mask: View<Bool, 1>, start: usize) -> u32 {
    let first = mask.as_ptr().cast::<u8>().wrapping_add(start);
    if mask.byte_strides() != [1] || start + 32 > mask.len() || !first.addr().is_multiple_of(Vector::SIZE) {
        return (start..mask.len().min(start + 32))
            .rev()
            .fold(0, |bits, index| bits << 1 | u32::from(mask[index].get()));
    }
    // SAFETY: those are two aligned vectors of the mask.
    let words: [u32; 8] =
        unsafe { core::mem::transmute([Vector::load(first), Vector::load(first.add(Vector::SIZE))]) };
    words.iter().rev().fold(0, |bits, word| {
        // The top bit of each byte that is not zero. The product brings those together.
        let tops = (((word & 0x7f7f_7f7f) + 0x7f7f_7f7f) | word) & 0x8080_8080;
        bits << 4 | tops.wrapping_mul(0x0020_4081) >> 28
    })
}

/// One coordinate of a flat index, along an axis that `step` elements separate.
#[ufunc]
pub fn coordinate(flat: u64, step: u64, extent: u64) -> u64 {
    flat / step % extent
}
