//! Changes an array's order through a tile in shared memory, with only whole, aligned vectors on the way in
//! and nearly only those on the way out. Copies and ufuncs both use it.
//!
//! A tile is a box of indices. In the source it lies in *source rows*, runs of nearly contiguous
//! bytes, which the block copies to shared memory as they are, gaps and all. In the destination it
//! lies in *destination rows*, which are contiguous. Each thread gathers the words of one
//! destination vector from shared memory.
//!
//! Source rows keep their addresses modulo 16 in shared memory. That is what lets aligned vectors
//! move, and it makes a word's place there linear in its indices however the source is aligned.

mod plan;

pub use plan::{MAX_TERMS, Numbering, Plan, Rows, Term, Tile, spare};

use crate::arch::{self, global};
use crate::divisor::Divisor;
use crate::thread;
use crate::vector::Vector;

/// Vectors that a thread loads before it stores the first.
pub const IN_FLIGHT: usize = 4;

/// One block's tile.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    tile: &'a Tile,
    /// The size of a word: a constant, once all this is inlined.
    word: usize,
    /// The tile's addresses in the destination and the source.
    to: u64,
    from: u64,
    /// What this block loads along the cut axes.
    extents: [u32; 2],
    /// Whether it has the first words of its destination rows, and whether the last.
    starts_rows: bool,
    ends_rows: bool,
    origin: i32,
    shared: *mut u8,
}

/// Some of a destination row, within one vector.
pub struct Span {
    /// Where the row starts in shared memory.
    origin: i32,
    /// The same in device memory.
    row: u64,
    /// Bytes from there.
    bytes: core::ops::Range<i32>,
}

impl Span {
    /// The address of its first word.
    #[inline(always)]
    pub fn address(&self) -> u64 {
        self.row + u64::from(self.bytes.start as u32)
    }

    /// Its size in bytes, which may be 0 or less.
    #[inline(always)]
    pub fn size(&self) -> i32 {
        self.bytes.end - self.bytes.start
    }

    /// Drops its first `size` bytes.
    #[inline(always)]
    pub fn skip(&mut self, size: usize) {
        self.bytes.start += size as i32;
    }
}

impl<'a> Block<'a> {
    /// This block's tile, of words of the given size. The last band of tiles may reach past the edge of the array.
    #[inline(always)]
    pub fn new(plan: &'a Plan, word: usize) -> Option<Self> {
        let ([to, from, first_a, first_b], tile) = (plan.lattice.locate(thread::block_idx_x()), &plan.tile);
        let left = [plan.extents[0] - first_a, plan.extents[1].saturating_sub(first_b)];
        let extents =
            core::array::from_fn(|cut| left[cut].min(u64::from(tile.cuts[cut] + tile.halo[cut])) as u32);
        (left[1] > 0).then_some(Self {
            tile,
            word,
            to,
            from,
            extents,
            starts_rows: first_b == 0,
            ends_rows: left[1] == u64::from(extents[1]),
            origin: (tile.origin + from as u32 % 16) as i32,
            shared: arch::dynamic_shared().0,
        })
    }

    /// The same tile of a source that lies `distance` bytes on, kept `offset` bytes on in shared memory. Both
    /// must be whole vectors.
    #[inline(always)]
    pub fn moved(self, distance: u64, offset: u32) -> Self {
        Self {
            from: self.from.wrapping_add(distance),
            shared: self.shared.wrapping_add(offset as usize),
            ..self
        }
    }

    #[inline(always)]
    fn place(&self, offset: i32) -> *mut u8 {
        self.shared.wrapping_add(self.tile.skewed(offset, self.word) as usize)
    }

    /// Loads this thread's share of the tile.
    ///
    /// # Safety
    /// The plan must describe valid memory, which may be read to the next 16-byte boundary either side,
    /// and the launch must have the shared memory that the tile needs.
    #[inline(always)]
    pub unsafe fn load(&self) {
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
                    let address = self.from.wrapping_add_signed(in_global + i64::from(aligned - start));
                    // SAFETY: the vector is aligned, and holds a byte of the row.
                    (*offset, *vector) = (aligned, unsafe { Vector::load(global(address)) });
                }
            }
            for &(offset, ref vector) in &moves {
                if offset >= 0 {
                    for part in (0..Vector::SIZE).step_by(spare(self.word)) {
                        // SAFETY: no two rows share a vector of shared memory.
                        unsafe {
                            vector
                                .part(part, spare(self.word))
                                .store_part(self.place(offset).add(part), spare(self.word))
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
    fn row(&self, row: u32) -> (i32, u64, [i32; 4]) {
        let (origin, offset) = self.tile.destination.starts.offsets(self.origin, row);
        let address = self.to.wrapping_add_signed(offset);
        let (start, end) =
            self.tile.window(address as u32, self.starts_rows, self.extents[1] * self.tile.row_step);
        let first = (start + ((address as i32).wrapping_add(start).wrapping_neg() & 15)).min(end);
        (origin, address, [start, first, first + ((end - first) & !15), end])
    }

    #[inline(always)]
    fn rows(&self) -> u32 {
        self.tile.destination.count[0] + self.tile.destination.count[1] * self.extents[0]
    }

    #[inline(always)]
    fn vectors_in_row(&self) -> Divisor {
        if self.starts_rows { self.tile.first_vectors } else { self.tile.destination.vectors }
    }

    /// The most whole vectors that the block has in the destination.
    #[inline(always)]
    pub fn vectors(&self) -> u32 {
        self.rows() * self.vectors_in_row().get()
    }

    /// One of those, if it exists.
    #[inline(always)]
    pub fn vector(&self, number: u32) -> Option<Span> {
        let (row, column) = self.vectors_in_row().div_rem(number);
        let (origin, row, [_, first, _, end]) = self.row(row);
        let at = first + 16 * column as i32;
        (at + 16 <= end).then_some(Span { origin, row, bytes: at..at + 16 })
    }

    /// The spans before and after rows' vectors. They are numbered apart from those, so that few warps wait.
    #[inline(always)]
    pub fn ends(&self) -> u32 {
        let ragged = self.tile.ragged != 0 || self.starts_rows || self.ends_rows;
        if ragged && self.word < Vector::SIZE { 2 * self.rows() } else { 0 }
    }

    /// One of those.
    #[inline(always)]
    pub fn end(&self, number: u32) -> Span {
        let before = number < self.rows();
        let (origin, row, [start, first, last, end]) =
            self.row(if before { number } else { number - self.rows() });
        Span { origin, row, bytes: if before { start..first } else { last..end } }
    }

    /// A vector that starts with `count` of a span's words. The first stands in for any beyond `len`.
    ///
    /// # Safety
    /// The whole block must have loaded the tile, and the span must have `len` words, at least one.
    #[inline(always)]
    pub unsafe fn gather(&self, span: &Span, count: usize, len: usize) -> Vector {
        // Offsets beyond the vector's last word are never used, and so never computed.
        let first = span.bytes.start as u32 / self.word as u32;
        let (mut offsets, _) = self.tile.words.run::<{ Vector::SIZE }>(span.origin, first);
        if len < count {
            offsets = core::array::from_fn(|lane| if lane < len { offsets[lane] } else { offsets[0] });
        }
        let mut vector = Vector::UNSET;
        for (lane, offset) in offsets[..count].iter().enumerate() {
            // SAFETY: the caller's words were loaded.
            unsafe { vector.set_part(lane * self.word, self.word, self.place(*offset)) };
        }
        vector
    }
}
