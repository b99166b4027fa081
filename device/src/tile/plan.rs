//! The shape of a tile, and where each block's is. The host's planner writes these.

use core::mem::offset_of;
use core::ops::Range;

use crate::arch::high_product;
use crate::arg::by_value;
use crate::divisor::Divisor;
use crate::lattice::Lattice;

/// The most axes that a [`Numbering`] can have.
pub const MAX_TERMS: usize = 7;

/// One launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Plan {
    /// How a tile is moved.
    pub tile: Tile,
    /// A position for each block. The quantities are the tile's destination and source addresses,
    /// and its first index along each of [`Tile::cuts`].
    pub lattice: Lattice<4>,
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
        let terms = numberings.into_iter().flat_map(Numbering::in_shared);
        let rank = offset_of!(Plan, lattice.axes.rank);
        [
            0..offset_of!(Plan, tile.most_rows) + 4,
            offset_of!(Plan, tile.span)..offset_of!(Plan, tile.skew) + 4,
            rank..rank + 4,
        ]
        .into_iter()
        .chain(rows.map(|rows| rows..rows + offset_of!(Rows, vectors) + size_of::<Divisor>()))
        .chain(terms)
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
    /// The bytes that concern shared memory, of one that starts at `offset`.
    pub(crate) fn in_shared(offset: usize) -> impl Iterator<Item = Range<usize>> {
        let terms = (0..MAX_TERMS).map(move |term| offset + term * size_of::<Term>());
        terms.map(|term| term..term + offset_of!(Term, global))
    }

    /// Whether it has no axes, given that any would have a stride in shared memory.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.terms[0].shared == 0
    }

    /// The offsets of `number` in shared memory, from `origin`, and in device memory.
    #[inline(always)]
    pub fn offsets(&self, origin: i32, number: u32) -> (i32, i64) {
        let ([shared], global) = self.run(origin, number);
        (shared, global)
    }

    /// The same for `N` numbers from `first` on, though in device memory only for `first`.
    #[inline(always)]
    pub(super) fn run<const N: usize>(&self, origin: i32, first: u32) -> ([i32; N], i64) {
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
