//! The argument block of every gufunc launch. The host's planner writes it.

use super::tuning::MAX_PARTIAL;
use super::{Body, Role};
use crate::arch;
use crate::divisor::{Axes, Divisor};
use crate::vector::Vector;

/// The most operands, inputs and outputs together.
pub const MAX_OPERANDS: usize = 16;
/// The most distinct core dimensions.
pub const MAX_DIMS: usize = 16;
/// The most core dimensions of one operand.
pub const MAX_CORE_AXES: usize = 4;
/// The most loop axes in one launch, after merging. The host loops over any others.
pub const MAX_LOOP_AXES: usize = 8;

/// One launch. The operands come last, so the block for `K` is a prefix of any longer one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<const K: usize> {
    /// The number of rows.
    pub rows: u32,
    /// A ufunc's vectors of rows in each *plane* of the first two loop axes.
    pub plane_vectors: Divisor,
    /// A ufunc's blocks take turns between so many parts of the rows, which read the same broadcast input.
    pub parts: Divisor,
    /// The blocks in each.
    pub part_blocks: u32,
    /// The shape of a team.
    pub team: Geometry,
    /// The loop axes.
    pub loops: Axes<MAX_LOOP_AXES>,
    /// The extent of each core dimension.
    pub dims: [usize; MAX_DIMS],
    /// The inputs, then the outputs.
    pub operands: [Placement; K],
}

/// The argument block of the tiled variant. The plan's destination is the rows in their order, as words from
/// address 0, and its source is any [`Spread::Tiled`] operand, at its address modulo 16.
#[repr(C)]
pub struct TiledParams<const K: usize> {
    /// The tiles.
    pub plan: crate::tile::Plan,
    /// The rest.
    pub params: Params<K>,
}

/// How the threads of a launch form teams. Counts of threads are powers of two.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Geometry {
    /// The threads that a team has in one block.
    pub lanes: u32,
    /// The distance between a team's threads: 1, or the number of teams in a block where rows lie
    /// side by side in memory.
    pub spacing: u32,
    /// The lanes of the warp that the block's first thread shares with its team.
    pub mask: u32,
    /// The blocks that share each row.
    pub blocks: u32,
    /// With several, the most values that a warp scans between their meetings: a multiple of 16.
    pub piece: u32,
    /// With several, the teams that have rows.
    pub teams: u32,
    /// On the CPU, the values that each of a block's threads takes in its turn: a power of two, or 0 for no turns.
    pub turn: u32,
    /// The blocks that one set of teams needs to cover all the rows.
    pub groups: Divisor,
    /// Whether collectives should try vector accesses.
    pub vectors: Switch,
    /// Whether those that store should take neighbouring values together even if no operand has those side by side.
    pub gathers: Switch,
    /// Whether each batch or window should ask for the next.
    pub prefetch: Switch,
    /// Whether a row has several blocks.
    pub several: Switch,
    /// With several blocks a row: the address of [`Geometry::slots`] zeroed [`Flag`]s.
    pub flags: u64,
    /// With several blocks a row: the address of as many partial results.
    pub partials: u64,
    /// The address of a zeroed `u32` if those blocks cannot all run at once, and otherwise 0.
    pub arrivals: u64,
}

impl Geometry {
    /// Teams of one thread.
    pub const SOLO: Self = Self {
        lanes: 1,
        spacing: 1,
        mask: 1,
        blocks: 1,
        piece: 0,
        teams: 0,
        turn: 0,
        groups: Divisor::ONE,
        vectors: Switch::new(false),
        gathers: Switch::new(false),
        prefetch: Switch::new(false),
        several: Switch::new(false),
        flags: 0,
        partials: 0,
        arrivals: 0,
    };

    /// No block gets more than two rounds of exchanges ahead of one that reads its results.
    pub(super) const ROUNDS: u32 = 4;

    /// The bytes of flags and partial results that each block of each team needs.
    pub const SCRATCH_PER_BLOCK: usize = Self::ROUNDS as usize * (size_of::<Flag>() + MAX_PARTIAL);

    /// The places in which blocks leave partial results for each other.
    pub fn slots(&self) -> usize {
        (Self::ROUNDS * self.blocks) as usize * self.teams as usize
    }
}

/// A `bool` that can be compiled in. Neighbouring bytes are loaded as one word, and the driver's compiler does not fold
/// the instructions that take it apart.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Switch(u32);

impl Switch {
    /// One with that value.
    pub const fn new(on: bool) -> Self {
        Self(on as u32)
    }

    #[inline(always)]
    pub(super) fn is_on(self) -> bool {
        self.0 != 0
    }
}

/// Says that a slot is filled. Each word has the round in its upper half, and so the lower halves can
/// carry a small result without a fence.
pub type Flag = [u64; 2];

/// Where one operand is.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Placement {
    /// The value of a [`Spread::Literal`].
    pub literal: Vector,
    /// The address of the first element.
    pub address: u64,
    /// Byte strides along the loop axes.
    pub loop_strides: [i64; MAX_LOOP_AXES],
    /// Byte strides along the core axes.
    pub core_strides: [isize; MAX_CORE_AXES],
    /// How the rows lie.
    pub spread: Spread,
    /// Whether a copy of the operand must start with its present values.
    pub preload: bool,
    /// Where its tile starts in shared memory or, in the streamed variant, its carries do.
    pub tile_offset: u32,
    /// The elements of each carry.
    pub carry_len: u32,
}

/// How the rows of an operand lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Spread {
    /// Anywhere that the strides say.
    Strided,
    /// One after another, each in C order, with no gaps.
    Dense,
    /// Every row is the same memory.
    Repeated,
    /// Nowhere: it is a host scalar, carried in the argument block.
    Literal,
    /// Across the rows of a ufunc, which gathers it from a tile.
    Tiled,
}

impl Placement {
    /// A placement with nothing filled in.
    pub const BLANK: Self = Self {
        literal: Vector::UNSET,
        address: 0,
        loop_strides: [0; MAX_LOOP_AXES],
        core_strides: [0; MAX_CORE_AXES],
        spread: Spread::Strided,
        preload: false,
        tile_offset: 0,
        carry_len: 0,
    };

    /// Whether a variant that works on a copy moves this operand in or, if `storing`, out.
    #[inline(always)]
    pub fn moves(&self, role: Role, storing: bool) -> bool {
        storing == role.is_output() || (role == Role::Out && self.preload)
    }
}

impl<const K: usize> Params<K> {
    /// A block with only the core dimensions filled in.
    pub fn new(dims: [usize; MAX_DIMS]) -> Self {
        let (team, loops) = (Geometry::SOLO, Axes::new(core::iter::empty()));
        Self {
            rows: 0,
            plane_vectors: Divisor::ONE,
            parts: Divisor::ONE,
            part_blocks: 0,
            team,
            loops,
            dims,
            operands: [Placement::BLANK; K],
        }
    }

    /// Where the core of operand `k` starts in `row`.
    #[inline(always)]
    pub(super) fn locate(&self, row: u32, k: usize) -> *mut u8 {
        let operand = &self.operands[k];
        arch::global(self.loops.locate(row, [operand.address], |_, axis| operand.loop_strides[axis])[0])
    }

    /// The address of every core in `row`.
    #[inline(always)]
    pub(super) fn addresses(&self, row: u32) -> [u64; K] {
        let origins = core::array::from_fn(|k| self.operands[k].address);
        self.loops.locate(row, origins, |k, axis| self.operands[k].loop_strides[axis])
    }

    /// The same as pointers.
    #[inline(always)]
    pub(super) fn locate_all<B: Body<K>>(&self, row: u32) -> [*mut u8; K] {
        let addresses = self.addresses(row);
        let mut starts = [core::ptr::null_mut(); K];
        for (k, core) in B::SIGNATURE.operands.iter().enumerate() {
            let address = addresses[k];
            // A scalar input may be an output too, in a call in place.
            starts[k] =
                if core.role == Role::View { arch::read_only(address) } else { arch::global(address) };
        }
        starts
    }
}
