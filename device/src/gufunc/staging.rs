//! The shape of a staged tile, and how each operand's part of it lies in shared memory. The host's planner writes these.
//!
//! A tile is a box of rows. An operand's part of it lies in *runs* of nearly contiguous bytes, which keep their order in
//! shared memory, and so move in vectors whatever the layout. A body sees its cores there, with the strides that follow.

use core::mem::offset_of;
use core::ops::Range;

use super::params::{MAX_LOOP_AXES, Params};
use crate::divisor::{Axes, Divisor};
use crate::tile::Numbering;

/// The most operands that can be staged: as many as an argument block has room for.
pub const MAX_STAGED: usize = 8;

/// The argument block of the staged and small variants.
#[repr(C)]
pub struct StagedParams<const K: usize> {
    /// The tiles.
    pub staging: Staging,
    /// The rest. Its loops count tiles, and its core strides are those in shared memory.
    pub params: Params<K>,
}

/// One launch's tiles. Along all loop axes but two, which are *cut*, they take one index or every one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Staging {
    /// What each loop over tiles adds to the first index along each cut axis.
    pub steps: [[u32; 2]; MAX_LOOP_AXES],
    /// The job's extents along those.
    pub extents: [u32; 2],
    /// A whole tile's.
    pub cuts: [u32; 2],
    /// All of a whole tile's extents, those last.
    pub sides: Axes<MAX_LOOP_AXES>,
    /// The tile's rows.
    pub rows: Count,
    /// The inputs, then the outputs.
    pub operands: [Runs; MAX_STAGED],
}

/// One operand's part of a tile. Offsets are in bytes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Runs {
    /// Where its first element goes in shared memory, apart from these bits of its address.
    pub origin: u32,
    /// The bits: 15, or 0 if they are the same in every tile, or do not matter.
    pub skew: u32,
    /// The strides there along [`Staging::sides`].
    pub row_strides: [i32; MAX_LOOP_AXES],
    /// A run's lowest byte, and the one past its highest, from its first element, if the tile had one index along each
    /// cut axis.
    pub span: [i32; 2],
    /// The stride along each cut axis that is part of the run, and otherwise 0.
    pub span_steps: [i32; 2],
    /// If runs of whole vectors follow each other in device memory, the bytes between them in shared memory. They are then
    /// quicker to find.
    pub padding: u32,
    /// The runs.
    pub count: Count,
    /// The most vectors in each, or 0 if they move in units alone. A unit is as large as the elements' alignment.
    pub vectors: Divisor,
    /// The most units. An input with vectors has none, and is read to the next 16-byte boundary either side.
    pub units: Divisor,
    /// Where each starts.
    pub starts: Numbering,
}

/// Numbers the indices of some of a tile's axes, those that are cut last.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Count {
    /// The product of the extents that are not cut.
    pub whole: Divisor,
    /// A whole tile's extent along the first cut axis.
    pub first_cut: Divisor,
    /// A bit for each cut axis that is among them.
    pub cuts: u32,
}

impl Count {
    /// The numbers that a tile takes, given its `extents` along the cut axes.
    #[inline(always)]
    pub(super) fn end(&self, extents: [u32; 2]) -> u32 {
        self.whole.get()
            * match self.cuts {
                0 => 1,
                1 => extents[0],
                2 => extents[1],
                _ => self.first_cut.get() * extents[1],
            }
    }

    /// Whether one of those stands for anything.
    #[inline(always)]
    pub(super) fn has(&self, number: u32, extents: [u32; 2]) -> bool {
        self.cuts != 3 || self.first_cut.div_rem(self.whole.div_rem(number).0).1 < extents[0]
    }
}

impl Staging {
    /// The bytes that say how many sides a tile has or, given a number of `operands`, all of how it lies in shared memory.
    pub fn constants(operands: Option<usize>) -> impl Iterator<Item = Range<usize>> {
        let all = offset_of!(Self, cuts)..offset_of!(Self, rows) + size_of::<Count>();
        let rank = offset_of!(Self, sides.rank)..offset_of!(Self, sides.extents);
        let starts = (0..operands.unwrap_or(0)).map(|k| offset_of!(Self, operands) + k * size_of::<Runs>());
        let runs = starts.flat_map(|runs| {
            let own = runs..runs + offset_of!(Runs, units) + size_of::<Divisor>();
            Numbering::in_shared(runs + offset_of!(Runs, starts)).chain([own])
        });
        runs.chain([if operands.is_some() { all } else { rank }])
    }
}
