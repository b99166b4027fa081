//! Strided copies by the CPU. Operand 0 of a nest is the destination.

use ndcuda_device::arch::global;

use super::planes;
use crate::error::Result;
use crate::plan::Nest;
use crate::plan::tuning::{BOX_BYTES, COPIES_PER_CORE, MIN_CHUNK};
use crate::workers;

type ZeroPadding = Option<unsafe fn(*mut u8)>;

/// [`copy`] on all cores.
pub unsafe fn copy_parallel(nest: &Nest<2>, item_size: usize, zero_padding: ZeroPadding) -> Result<()> {
    let share =
        nest.len().div_ceil(COPIES_PER_CORE * rayon::current_num_threads()).max(MIN_CHUNK / item_size);
    let pieces = nest.cut(nest.box_sides(share, [item_size; 2]));
    workers::pooled(pieces.count, |piece| {
        // SAFETY: passed on to the caller. Pieces of the destination are disjoint.
        unsafe { copy(&pieces.get(piece), item_size, zero_padding) };
        Ok(())
    })
}

/// Copies the elements, then zeroes the padding of the copies if asked to.
///
/// # Safety
/// Both operands must be host memory, and must not overlap.
pub unsafe fn copy(nest: &Nest<2>, item_size: usize, zero_padding: ZeroPadding) {
    let mut runs = nest.clone().simplified(0);
    let size = runs.take_run([item_size as i64; 2]) * item_size;
    for mut piece in runs.cut(runs.box_sides(BOX_BYTES / (2 * size), [size; 2])).iter() {
        // A plane is the destination's fastest axis and the source's.
        if let Some(fastest @ 2..) = piece.fastest_axis(1) {
            piece.axes[1..=fastest].rotate_right(1);
        }
        // SAFETY: passed on to the caller.
        unsafe { planes::copy(&piece, size) };
    }
    if let Some(zero_padding) = zero_padding {
        // SAFETY: each is an element of the destination.
        planes::walk(nest, |element, _| unsafe { zero_padding(element) });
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
