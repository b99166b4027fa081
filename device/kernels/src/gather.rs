//! Copies in which each word of the result has to look for its source.

use ndcuda::arch::global;
use ndcuda::arg::by_value;
use ndcuda::kernel::*;
use ndcuda::lattice::Lattice;
use ndcuda::vector::Vector;
use ndcuda::view::Integer;

use crate::direct::{MOST_WORDS, words_per_thread};

/// A lattice with one axis cut into [`words_per_thread`] slabs. A thread has the same position in each, and so locates
/// all its words at the price of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slabs {
    /// The first slab. Its first quantity is the destination's address, and its last the index along that axis.
    pub lattice: Lattice<4>,
    /// What each further slab adds to the quantities.
    pub steps: [i64; 4],
    /// The slabs that are whole: at least one.
    pub whole: u32,
    /// The thickness of a last, partial slab, or 0.
    pub rest: u64,
}

impl Slabs {
    /// This thread's quantities in the first slab, if it has a position.
    #[inline(always)]
    fn first(&self) -> Option<[u64; 4]> {
        let position = thread::block_idx_x() * crate::THREADS + thread::thread_idx_x();
        (position < self.lattice.len).then(|| self.lattice.locate(position))
    }

    /// Visits the number and the slab of each of this thread's words. Spare ones repeat the last, which keeps this free of
    /// branches.
    #[inline(always)]
    fn each<const WORD: usize>(&self, first: [u64; 4], mut visit: impl FnMut(usize, usize)) {
        let last = self.whole - u32::from(first[3] >= self.rest);
        for word in 0..const { words_per_thread(WORD) } {
            visit(word, last.min(word as u32) as usize);
        }
    }

    /// Copies this thread's words, all of which are loaded before the first is stored.
    #[inline(always)]
    unsafe fn copy<const WORD: usize>(&self, first: [u64; 4], from: impl Fn(usize, usize) -> u64) {
        let (mut words, to) = ([Vector::UNSET; MOST_WORDS], |slab| further(first[0], slab, self.steps[0]));
        // SAFETY: the caller vouches for the addresses.
        unsafe {
            self.each::<WORD>(first, |word, slab| {
                words[word] = Vector::load_part(global(from(word, slab)), WORD)
            });
            self.each::<WORD>(first, |word, slab| words[word].store_part(global(to(slab)), WORD));
        }
    }
}

#[inline(always)]
fn further(address: u64, steps: usize, step: i64) -> u64 {
    address.wrapping_add_signed((steps as i64).wrapping_mul(step))
}

/// One launch of [`take`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Take {
    /// The middle quantities are the addresses of a word's source at index 0, and of its `i64` index. In blocks of one
    /// thread there is one slab.
    pub slabs: Slabs,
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
pub unsafe fn take<const WORD: usize>(Constant(&Take { ref slabs, extent, stride }): Constant<Take>) {
    // SAFETY: the caller vouches for the address.
    let read = |index: u64| unsafe { global::<i64>(index).read() };
    let source = |from: u64, index: i64| further(from, index.checked_place(extent), stride);
    // SAFETY: the caller vouches for the addresses, and each index is checked.
    unsafe {
        if let Some(lines) = slabs.lattice.lines() {
            let steps = slabs.lattice.strides[0];
            let runs = steps[..3] == [WORD as i64, WORD as i64, 0];
            return lines.for_each(|(first, len)| {
                let copy = |word: usize, size: usize| {
                    let [to, from, index] = [0, 1, 2].map(|k| further(first[k], word, steps[k]));
                    global::<u8>(to).copy_from_nonoverlapping(global(source(from, read(index))), size);
                };
                if runs { copy(0, len * WORD) } else { (0..len).for_each(|word| copy(word, WORD)) }
            });
        }
        let (Some(first @ [_, from, index, _]), steps) = (slabs.first(), slabs.steps) else { return };
        if steps[2] == 0 {
            let from = source(from, read(index));
            return slabs.copy::<WORD>(first, |_, slab| further(from, slab, steps[1]));
        }
        let mut indices = [0; MOST_WORDS];
        slabs.each::<WORD>(first, |word, slab| indices[word] = read(further(index, slab, steps[2])));
        slabs.copy::<WORD>(first, |word, slab| source(further(from, slab, steps[1]), indices[word]));
    }
}

/// One launch of [`join`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Join {
    /// The middle quantities are a word's row and column. The slabs are of rows.
    pub slabs: Slabs,
    /// The matrices, from left to right. Spare ones start beyond the last column.
    pub parts: [Part; Self::MOST_PARTS],
}
by_value!([] Join);

impl Join {
    /// The most matrices that one launch takes.
    pub const MOST_PARTS: usize = 16;
}

/// A matrix of words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Part {
    /// Its first column in the result.
    pub start: u64,
    /// The address of its first word.
    pub address: u64,
    /// Its byte strides.
    pub strides: [i64; 2],
}

/// Puts matrices side by side. A copy of each narrow one would fill only part of each sector.
///
/// # Safety
/// The addresses must be valid and aligned, and no destination may be another's or a source.
#[kernel(WORD = [1, 2, 4, 8, 16])]
pub unsafe fn join<const WORD: usize>(Constant(Join { slabs, parts }): Constant<Join>) {
    let Some(first @ [_, row, column, _]) = slabs.first() else { return };
    let mut own = parts[0];
    for part in &parts[1..] {
        if part.start > column {
            break;
        }
        own = *part;
    }
    let from = further(
        further(own.address, row as usize, own.strides[0]),
        (column - own.start) as usize,
        own.strides[1],
    );
    let step = slabs.steps[1].wrapping_mul(own.strides[0]);
    // SAFETY: passed on to the caller.
    unsafe { slabs.copy::<WORD>(first, |_, slab| further(from, slab, step)) }
}
