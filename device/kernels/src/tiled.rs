//! The copy for any other layouts: through a tile in shared memory, with only whole, aligned
//! vectors on the way in and nearly only those on the way out.
//!
//! A tile is a box of indices. In the source it lies in *source rows*, runs of nearly contiguous
//! bytes, which the block copies to shared memory as they are, gaps and all. In the destination it
//! lies in *destination rows*, which are contiguous. Each thread gathers the words of one
//! destination vector from shared memory.
//!
//! Source rows keep their addresses modulo 16 in shared memory. That is what lets aligned vectors
//! move, and it makes a word's place there linear in its indices however the source is aligned.

use core::mem::offset_of;
use core::ops::Range;

use ndcuda::arch::global;
use ndcuda::arg::by_value;
use ndcuda::divisor::{Divisor, high_product};
use ndcuda::kernel::*;
use ndcuda::vector::Vector;

use crate::grid::Grid;

/// The most axes that a [`Numbering`] can have.
pub const MAX_TERMS: usize = 7;

/// Vectors that a thread loads before it stores the first.
pub const IN_FLIGHT: usize = 4;

/// One launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plan {
    /// How a tile is moved.
    pub tile: Tile,
    /// A position for each block. The quantities are the tile's destination and source addresses,
    /// and its first index along each of [`Tile::cuts`].
    pub grid: Grid<4>,
    /// The array's extent along each cut axis.
    pub extents: [u64; 2],
}
by_value!([] Plan);

impl Plan {
    /// The bytes that say how a tile lies in shared memory, which arrays of many shapes have in common.
    pub fn tile_shape() -> impl Iterator<Item = Range<usize>> {
        let rows = [offset_of!(Plan, tile.source), offset_of!(Plan, tile.destination)];
        let numberings = [
            rows[0] + offset_of!(Rows, starts),
            rows[1] + offset_of!(Rows, starts),
            offset_of!(Plan, tile.words),
        ];
        let terms = numberings
            .into_iter()
            .flat_map(|first| (0..MAX_TERMS).map(move |term| first + term * size_of::<Term>()));
        let rank = offset_of!(Plan, grid.axes.rank);
        [
            0..offset_of!(Plan, tile.most_rows) + 4,
            offset_of!(Plan, tile.span)..offset_of!(Plan, tile.skew) + 4,
            rank..rank + 4,
        ]
        .into_iter()
        .chain(rows.map(|rows| rows..rows + offset_of!(Rows, vectors) + size_of::<Divisor>()))
        .chain(terms.map(|term| term..term + offset_of!(Term, global)))
    }
}

/// The shape of a tile, and its layout in shared memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tile {
    /// The tile's extent along the last axis of a source row, and of a destination row. Only these
    /// two axes can be cut short by the edge of the array. They may be the same axis.
    pub cuts: [u32; 2],
    /// Indices beyond its extent that a tile loads along each cut axis, for [`Tile::sector_mask`].
    pub halo: [u32; 2],
    /// The most source rows that a block loads, which may stop partway through the halo.
    pub most_rows: u32,
    /// The source rows.
    pub source: Rows,
    /// The destination rows.
    pub destination: Rows,
    /// The words of a destination row.
    pub words: Numbering,
    /// A source row's lowest byte, and the one past its highest, relative to its first element and
    /// when it is one index long along its last axis.
    pub span: [i32; 2],
    /// The source's stride along that axis.
    pub span_step: i32,
    /// The destination's stride along the last axis of its rows.
    pub row_step: u32,
    /// 31 to move each row's ends forward to a 32-byte boundary, otherwise 0. A sector that two
    /// blocks each write part of costs a read of device memory as well.
    pub sector_mask: u32,
    /// 1 if any piece of a destination row may start or end inside a vector, not just the first and last.
    pub ragged: u32,
    /// The vectors in the first piece of a destination row, whose start cannot move.
    pub first_vectors: Divisor,
    /// Where the first element goes in shared memory, apart from its address modulo 16.
    pub origin: u32,
    /// Shared memory has a spare word after every `1 << skew` bytes, against bank conflicts.
    pub skew: u32,
}

/// One side's rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows {
    /// There are `count[0] + count[1] * n` rows, with `n` the extent along the other side's cut axis.
    pub count: [u32; 2],
    /// The most vectors in one.
    pub vectors: Divisor,
    /// Where each starts.
    pub starts: Numbering,
}

/// Numbers the indices of some axes, and gives the offsets that a number stands for.
///
/// With extents `n0, n1, …` and strides `s0, s1, …`, the offset of `j` is
/// `j * s0 + (j / n0) * (s1 - n0 * s0) + …`: a multiplication and a division for each further axis.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Numbering {
    /// The terms. Those that are not needed are zero.
    pub terms: [Term; MAX_TERMS],
}

/// One term of a [`Numbering`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Term {
    /// 2^32 over the product of the faster extents, rounded up. The first term has none.
    pub reciprocal: u32,
    /// The coefficient in shared memory.
    pub shared: i32,
    /// The coefficient in device memory.
    pub global: i64,
}

impl Numbering {
    /// The offsets of `number` in shared memory, from `origin`, and in device memory.
    #[inline(always)]
    pub fn offsets(&self, origin: i32, number: u32) -> (i32, i64) {
        let ([shared], global) = self.run(origin, number);
        (shared, global)
    }

    /// The same for `N` numbers from `first` on, though in device memory only for `first`.
    #[inline(always)]
    fn run<const N: usize>(&self, origin: i32, first: u32) -> ([i32; N], i64) {
        let [fastest, slower @ ..] = &self.terms;
        let start = origin.wrapping_add((first as i32).wrapping_mul(fastest.shared));
        let mut shared: [i32; N] =
            core::array::from_fn(|k| start.wrapping_add((k as i32).wrapping_mul(fastest.shared)));
        let mut global = i64::from(first).wrapping_mul(fastest.global);
        for term in slower {
            if term.reciprocal == 0 {
                break;
            }
            for (k, shared) in shared.iter_mut().enumerate() {
                let quotient = high_product(first + k as u32, term.reciprocal) as i32;
                *shared = shared.wrapping_add(quotient.wrapping_mul(term.shared));
            }
            global = global
                .wrapping_add(i64::from(high_product(first, term.reciprocal)).wrapping_mul(term.global));
        }
        (shared, global)
    }
}

/// The size of the spare word, and of each store to shared memory.
pub const fn spare(word: usize) -> usize {
    if word < 4 { 4 } else { word }
}

impl Tile {
    /// Where the byte at `offset` really is in shared memory.
    #[inline(always)]
    pub fn skewed(&self, offset: i32, word: usize) -> u32 {
        (offset as u32).wrapping_add((offset as u32 >> self.skew) * spare(word) as u32)
    }

    /// The bytes of the destination row at `address` that a block writes, if it has loaded `loaded`.
    #[inline(always)]
    pub fn window(&self, address: u32, starts_rows: bool, loaded: u32) -> (i32, i32) {
        let boundary = |at: u32| at + (address.wrapping_add(at).wrapping_neg() & self.sector_mask);
        (
            if starts_rows { 0 } else { boundary(0) as i32 },
            boundary(self.cuts[1] * self.row_step).min(loaded) as i32,
        )
    }
}

/// Copies one tile for each block, in words of `WORD` bytes.
///
/// # Safety
/// The plan must describe valid memory, which may be read to the next 16-byte boundary either side,
/// and the launch must have the shared memory that the tile needs.
#[kernel(WORD = [1, 2, 4, 8, 16])]
pub unsafe fn copy_tiled<const WORD: usize>(Constant(plan): Constant<Plan>) {
    let [to, from, first_a, first_b] = plan.grid.locate(thread::block_idx_x());

    // The last band of tiles may reach past the edge of the array.
    if first_b >= plan.extents[1] {
        return;
    }
    let tile = &plan.tile;
    let left = [plan.extents[0] - first_a, plan.extents[1] - first_b];
    let extents =
        core::array::from_fn(|cut| left[cut].min(u64::from(tile.cuts[cut] + tile.halo[cut])) as u32);
    let block = Block::<WORD> {
        tile,
        extents,
        origin: (tile.origin + from as u32 % 16) as i32,
        shared: shared::dynamic::<u8>().as_ptr(),
    };
    // SAFETY: passed on to the caller. The whole block reaches the barrier.
    unsafe {
        block.load(from);
        ndcuda::arch::barrier();
        block.store_vectors(to, first_b == 0);
        if tile.ragged != 0 || first_b == 0 || left[1] == u64::from(extents[1]) {
            block.store_ends(to, first_b == 0);
        }
    }
}

struct Block<'a, const WORD: usize> {
    tile: &'a Tile,
    /// What this block loads along the cut axes.
    extents: [u32; 2],
    origin: i32,
    shared: *mut u8,
}

impl<const WORD: usize> Block<'_, WORD> {
    #[inline(always)]
    fn place(&self, offset: i32) -> *mut u8 {
        self.shared.wrapping_add(self.tile.skewed(offset, WORD) as usize)
    }

    #[inline(always)]
    unsafe fn load(&self, source: u64) {
        let (tile, rows) = (self.tile, &self.tile.source);
        let reach = (self.extents[0] - 1) as i32 * tile.span_step;
        let (low, high) = (tile.span[0] + reach.min(0), tile.span[1] + reach.max(0));
        let items =
            (rows.count[0] + rows.count[1] * self.extents[1]).min(tile.most_rows) * rows.vectors.get();

        let (mut first, threads) = (thread::thread_idx_x(), thread::block_dim_x());
        while first < items {
            let mut moves = [(-1, Vector::UNSET); IN_FLIGHT];
            for (which, (offset, vector)) in moves.iter_mut().enumerate() {
                let item = first + which as u32 * threads;
                if item >= items {
                    break;
                }
                let (row, column) = rows.vectors.div_rem(item);
                let (start, in_global) = rows.starts.offsets(self.origin, row);
                let aligned = ((start + low) & !15) + 16 * column as i32;
                if aligned - start < high {
                    let address = source.wrapping_add_signed(in_global + i64::from(aligned - start));
                    // SAFETY: the vector is aligned, and holds a byte of the row.
                    (*offset, *vector) = (aligned, unsafe { Vector::load(global(address)) });
                }
            }
            for &(offset, ref vector) in &moves {
                if offset >= 0 {
                    for part in (0..Vector::SIZE).step_by(spare(WORD)) {
                        // SAFETY: no two rows share a vector of shared memory.
                        unsafe {
                            vector
                                .part(part, spare(WORD))
                                .store_part(self.place(offset).add(part), spare(WORD))
                        };
                    }
                }
            }
            first += IN_FLIGHT as u32 * threads;
        }
    }

    /// Where a destination row starts in shared and in device memory, and this block's bytes of it:
    /// from the first to the last, with the whole vectors between the middle two.
    #[inline(always)]
    fn row(&self, destination: u64, row: u32, starts_rows: bool) -> (i32, u64, [i32; 4]) {
        let (origin, offset) = self.tile.destination.starts.offsets(self.origin, row);
        let address = destination.wrapping_add_signed(offset);
        let (start, end) =
            self.tile.window(address as u32, starts_rows, self.extents[1] * self.tile.row_step);
        let first = (start + ((address as i32).wrapping_add(start).wrapping_neg() & 15)).min(end);
        (origin, address, [start, first, first + ((end - first) & !15), end])
    }

    #[inline(always)]
    fn destination_rows(&self) -> u32 {
        self.tile.destination.count[0] + self.tile.destination.count[1] * self.extents[0]
    }

    #[inline(always)]
    unsafe fn store_vectors(&self, destination: u64, starts_rows: bool) {
        let vectors = if starts_rows { self.tile.first_vectors } else { self.tile.destination.vectors };
        let mut item = thread::thread_idx_x();
        while item < self.destination_rows() * vectors.get() {
            let (row, column) = vectors.div_rem(item);
            let (origin, address, [_, first, _, end]) = self.row(destination, row, starts_rows);
            let at = first as u32 + 16 * column;
            if at + 16 <= end as u32 {
                // SAFETY: these bytes are this block's, and were loaded.
                unsafe { self.gather(origin, at / WORD as u32).store(global(address + u64::from(at))) };
            }
            item += thread::block_dim_x();
        }
    }

    /// Stores the words before and after each row's vectors: apart from those, so that few warps wait.
    #[inline(always)]
    unsafe fn store_ends(&self, destination: u64, starts_rows: bool) {
        let (mut item, rows) = (thread::thread_idx_x(), self.destination_rows());
        while WORD < Vector::SIZE && item < 2 * rows {
            let (origin, address, [start, first, last, end]) =
                self.row(destination, if item < rows { item } else { item - rows }, starts_rows);
            let (mut at, end) = if item < rows { (start, first) } else { (last, end) };
            while at < end {
                let from = self.place(self.tile.words.offsets(origin, at as u32 / WORD as u32).0);
                // SAFETY: this word is this block's, and was loaded.
                unsafe { Vector::load_part(from, WORD).store_part(global(address + at as u64), WORD) };
                at += WORD as i32;
            }
            item += thread::block_dim_x();
        }
    }

    /// The vector that starts with word `first` of the row at `origin`.
    #[inline(always)]
    unsafe fn gather(&self, origin: i32, first: u32) -> Vector {
        // Offsets beyond the vector's last word are never used, and so never computed.
        let (offsets, _) = self.tile.words.run::<{ Vector::SIZE }>(origin, first);
        let mut vector = Vector::UNSET;
        for (lane, offset) in offsets[..Vector::SIZE / WORD].iter().enumerate() {
            // SAFETY: the caller's words were loaded.
            unsafe { vector.set_part(lane * WORD, WORD, self.place(*offset)) };
        }
        vector
    }
}
