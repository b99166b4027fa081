//! Strided copies by the CPU. Operand 0 of a nest is the destination.

use std::mem::MaybeUninit;

use ndcuda_device::arch::global;
use rayon::prelude::*;

use crate::plan::tuning::MIN_CHUNK;
use crate::plan::{Axis, Nest};

/// A transpose goes in squares this many elements wide, so that both sides stay in the cache.
const BLOCK: usize = 32;

type ZeroPadding = Option<unsafe fn(*mut u8)>;

/// [`copy`] on all cores.
pub unsafe fn copy_parallel(nest: &Nest<2>, item_size: usize, zero_padding: ZeroPadding) {
    let share = nest.len().div_ceil(4 * rayon::current_num_threads()).max(MIN_CHUNK / item_size);
    // Pieces are cut from the last axis. A transpose into a few long rows would leave each too thin.
    let mut nest = nest.clone();
    if let [inner, outer] = &mut nest.axes[..]
        && outer.extent < inner.extent.min(8 * BLOCK)
        && outer.strides[1].abs() < inner.strides[1].abs()
    {
        std::mem::swap(inner, outer);
    }
    let pieces = nest.pieces(share, usize::MAX);
    // SAFETY: passed on to the caller. Pieces of the destination are disjoint.
    let run = |piece| unsafe { copy(&pieces.get(piece), item_size, zero_padding) };
    if pieces.count == 1 { run(0) } else { (0..pieces.count).into_par_iter().for_each(run) }
}

/// Copies the elements, then zeroes the padding of the copies if asked to.
///
/// # Safety
/// Both operands must be host memory, and must not overlap.
pub unsafe fn copy(nest: &Nest<2>, item_size: usize, zero_padding: ZeroPadding) {
    let mut merged = nest.clone().simplified(0);
    let contiguous = merged.axes.first().is_some_and(|axis| axis.strides == [item_size as i64; 2]);
    let run = if contiguous { merged.axes.remove(0).extent * item_size } else { item_size };
    // The two innermost loops are the destination's fastest axis and, of the others, the source's.
    if let Some(fastest) =
        (1..merged.axes.len()).min_by_key(|&axis| merged.axes[axis].strides[1].unsigned_abs())
    {
        merged.axes[1..=fastest].rotate_right(1);
    }
    // SAFETY: passed on to the caller.
    unsafe {
        for plane in merged.pieces(usize::MAX, 2).iter() {
            macro_rules! by_size {
                ($($size:literal $side:literal),*) => {
                    match run {
                        $($size if has_squares::<$size, $side>(&plane) => transpose::<$size, $side>(&plane),)*
                        $($size => walk(&plane, |to, from| to.cast::<MaybeUninit<[u8; $size]>>().copy_from_nonoverlapping(from.cast(), 1)),)*
                        _ => walk(&plane, |to, from| to.copy_from_nonoverlapping(from, run)),
                    }
                };
            }
            by_size!(1 64, 2 32, 4 16, 8 8, 16 8);
        }
        if let Some(zero_padding) = zero_padding {
            nest.pieces(usize::MAX, 2)
                .iter()
                .for_each(|plane| walk(&plane, |element, _| zero_padding(element)));
        }
    }
}

/// Whether a plane is a transpose without gaps, and holds a square of `SIDE` items of `SIZE` bytes.
fn has_squares<const SIZE: usize, const SIDE: usize>(plane: &Nest<2>) -> bool {
    let [inner, outer] = plane.axes[..] else { return false };
    [inner.strides[0], outer.strides[1]] == [SIZE as i64; 2] && inner.extent.min(outer.extent) >= SIDE
}

/// Moves such a plane through a local square, so that each line of the cache is visited once, however few of its rows
/// the cache can hold. The last squares overlap those before.
unsafe fn transpose<const SIZE: usize, const SIDE: usize>(plane: &Nest<2>) {
    let (inner, outer) = (plane.axes[0], plane.axes[1]);
    let starts =
        |axis: Axis<2>| (0..axis.extent).step_by(SIDE).map(move |start| start.min(axis.extent - SIDE));
    let row = |k: usize, i: usize, j: usize| {
        let offset = i as i64 * inner.strides[k] + j as i64 * outer.strides[k];
        global::<[MaybeUninit<[u8; SIZE]>; SIDE]>(plane.origins[k].wrapping_add_signed(offset))
    };
    let mut square = [[MaybeUninit::uninit(); SIDE]; SIDE];
    for top in starts(outer) {
        for left in starts(inner) {
            // SAFETY: the square is inside the plane, on both sides.
            unsafe {
                (0..SIDE).for_each(|i| square[i] = row(1, left + i, top).read());
                (0..SIDE).for_each(|j| (0..SIDE).for_each(|i| (*row(0, left, top + j))[i] = square[i][j]));
            }
        }
    }
}

/// Copies bytes to an address that is aligned to 16, leaving them in memory rather than in this
/// core's cache, from which a device is slower to fetch them.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn copy_uncached(to: u64, from: u64, size: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { size & !15 } else { 0 };
    // SAFETY: passed on to the caller. The fence orders the stores before whatever follows.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for at in (0..streamed as u64).step_by(16) {
                _mm_stream_si128(global(to + at), _mm_loadu_si128(global(from + at)));
            }
            _mm_sfence();
        }
        global::<u8>(to)
            .add(streamed)
            .copy_from_nonoverlapping(global::<u8>(from).add(streamed), size - streamed);
    }
}

/// Visits the positions of at most two axes.
#[inline(always)]
pub fn walk(plane: &Nest<2>, visit: impl Fn(*mut u8, *const u8)) {
    let [inner, outer] =
        [0, 1].map(|axis| plane.axes.get(axis).copied().unwrap_or(Axis { extent: 1, strides: [0; 2] }));
    let transposed = outer.extent > 1 && outer.strides[1].abs() < inner.strides[1].abs();
    let width = if transposed { BLOCK * BLOCK / outer.extent.min(BLOCK) } else { inner.extent };
    let at = |k: usize, i: usize, j: usize| {
        global(
            plane.origins[k].wrapping_add_signed(i as i64 * inner.strides[k] + j as i64 * outer.strides[k]),
        )
    };
    for top in (0..outer.extent).step_by(BLOCK) {
        for left in (0..inner.extent).step_by(width) {
            for j in top..outer.extent.min(top + BLOCK) {
                for i in left..inner.extent.min(left + width) {
                    visit(at(0, i, j), at(1, i, j));
                }
            }
        }
    }
}
