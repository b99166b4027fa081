//! The copy for layouts that run the same way on both sides: each thread moves a few words.

use core::mem::MaybeUninit;

use ndcuda::arch::global;
use ndcuda::arg::by_value;
use ndcuda::kernel::*;
use ndcuda::vector::Vector;

use ndcuda::lattice::Lattice;

use crate::THREADS;

/// The words that a thread moves, all loaded before the first is stored.
pub const fn words_per_thread(word: usize) -> usize {
    if word <= 4 { MOST_WORDS } else { MOST_WORDS / 2 }
}

pub(crate) const MOST_WORDS: usize = 8;

/// Copies a word of `WORD` bytes for each position of `lattice`, whose quantities are the destination
/// and source addresses.
///
/// # Safety
/// Those must be valid and aligned, and no destination may be another's or a source.
#[kernel(WORD = [1, 2, 4, 8, 16])]
pub unsafe fn copy_direct<const WORD: usize>(Constant(lattice): Constant<Lattice<2>>) {
    let count = const { words_per_thread(WORD) };
    let first = thread::block_idx_x() * THREADS * count as u32 + thread::thread_idx_x();
    let mut moves = [(0, Vector::UNSET); MOST_WORDS];
    for (which, (destination, word)) in moves[..count].iter_mut().enumerate() {
        let position = first + which as u32 * THREADS;
        if position < lattice.len {
            let [to, from] = lattice.locate(position);
            // SAFETY: the caller vouches for the source.
            (*destination, *word) = (to, unsafe { Vector::load_part(global(from), WORD) });
        }
    }
    for (which, (destination, word)) in moves[..count].iter().enumerate() {
        if first + which as u32 * THREADS < lattice.len {
            // SAFETY: the caller vouches for the destination.
            unsafe { word.store_part(global(*destination), WORD) };
        }
    }
}

/// One launch of [`put`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Put {
    to: u64,
    len: usize,
    bytes: [MaybeUninit<u8>; Self::MOST],
}
by_value!([] Put);

impl Put {
    /// The most bytes that one holds.
    pub const MOST: usize = 1024;

    /// Is to write `part` at the address `to`.
    pub fn new(to: u64, part: &[MaybeUninit<u8>]) -> Self {
        let mut bytes = [MaybeUninit::new(0); Self::MOST];
        bytes[..part.len()].copy_from_slice(part);
        Self { to, len: part.len(), bytes }
    }
}

/// Writes bytes that its own arguments hold.
///
/// # Safety
/// The address must be valid for that many.
#[kernel]
pub unsafe fn put(put: Constant<Put>) {
    for at in thread::grid_stride(put.len) {
        // SAFETY: the caller vouches for the address, and each byte is one thread's.
        unsafe { global::<MaybeUninit<u8>>(put.to).add(at).write(put.bytes[at]) };
    }
}
