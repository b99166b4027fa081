//! How a team's threads combine one value each: by shuffles in a warp, through shared memory in a
//! block, and through device memory between blocks. Values combine in the order of their threads,
//! so every thread gets the same result on every run.

use core::cell::Cell;

use super::params::Geometry;
use super::tuning::{MAX_PARTIAL, THREADS};
use crate::arch;
use crate::element::Element;
use crate::warp::{self, WARP_SIZE};

/// One thread's place in its team.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub geometry: Geometry,
    /// Whether the team may be larger than a warp. Each variant makes this a constant.
    pub large: bool,
    /// The thread's index in its block.
    pub thread: u32,
    /// The block's index among those that share the row.
    pub part: u32,
    pub row: u32,
    /// How many times the team's blocks have met.
    pub rounds: &'a Cell<u32>,
}

/// The combination of the values before this thread's, and of all the values.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Combined<T> {
    pub before: T,
    pub total: T,
}

impl Member<'_> {
    /// The thread's index among its team's threads in this block.
    #[inline(always)]
    pub fn lane(&self) -> u32 {
        (self.thread >> self.geometry.spacing.trailing_zeros()) & (self.geometry.lanes - 1)
    }

    /// Combines across the team's threads in this block.
    #[inline(always)]
    pub fn in_block<T: Element>(&self, value: T, identity: T, op: impl Fn(T, T) -> T) -> Combined<T> {
        let Geometry { lanes, spacing, mask, .. } = self.geometry;
        let span = lanes * spacing;
        // The bits of a thread's index in which members of a team differ.
        let members = span - spacing;
        let mut result = Combined { before: identity, total: value };

        let mut distance = spacing;
        while distance < span.min(WARP_SIZE) {
            let mask = mask << (self.thread & !members & (WARP_SIZE - 1));
            let other = warp::shuffle(mask, result.total, self.thread ^ distance);
            result = if self.thread & distance == 0 {
                Combined { before: result.before, total: op(result.total, other) }
            } else {
                Combined { before: op(other, result.before), total: op(other, result.total) }
            };
            distance *= 2;
        }

        if self.large && distance < span {
            let slots = arch::static_shared::<Combined<()>, [T; THREADS as usize]>().cast::<T>();
            let (mut earlier, mut total) = (identity, identity);
            // SAFETY: each thread writes its own slot, and reads its team's between two barriers.
            // Other teams may be at other barriers, but a team's threads pass each one together.
            unsafe {
                arch::store(slots.add(self.thread as usize), result.total);
                arch::barrier();
                let mut peer = self.thread & !(span - distance);
                for _ in 0..span >> distance.trailing_zeros() {
                    if peer == self.thread {
                        earlier = total;
                    }
                    total = op(total, arch::load(slots.add(peer as usize)));
                    peer += distance;
                }
                arch::barrier();
            }
            result = Combined { before: op(earlier, result.before), total };
        }
        result
    }

    /// Combines across the team's blocks a value that is the same throughout each.
    #[inline(always)]
    pub fn between_blocks<T: Element>(&self, value: T, identity: T, op: impl Fn(T, T) -> T) -> Combined<T> {
        const { assert!(size_of::<T>() <= MAX_PARTIAL, "a team can combine values of up to 64 bytes") };
        let Geometry { lanes, blocks, counters, partials, .. } = self.geometry;
        if !self.large || blocks == 1 {
            return Combined { before: identity, total: value };
        }
        let round = self.rounds.replace(self.rounds.get() + 1);
        let counter = arch::global::<u32>(counters).wrapping_add(self.row as usize);
        // A block can be at most one round ahead of another, so two sets of slots are enough.
        let first = (2 * self.row + round % 2) as usize * blocks as usize * MAX_PARTIAL;
        let slots = arch::global::<u8>(partials).wrapping_add(first).cast::<T>();

        let mut mine = [identity; 2];
        // SAFETY: the planner allocated the counter and slots, and launched all blocks at once. A
        // slot has one writer, and is read only after that writer has arrived.
        unsafe {
            if self.lane() == 0 {
                arch::store(slots.add(self.part as usize), value);
                arch::arrive(counter);
                arch::wait_for(counter, (round + 1) * blocks);
            }
            arch::barrier();
            let share = blocks.div_ceil(lanes);
            for part in self.lane() * share..blocks.min((self.lane() + 1) * share) {
                let partial = arch::load_fresh(slots.add(part as usize));
                mine = [if part < self.part { op(mine[0], partial) } else { mine[0] }, op(mine[1], partial)];
            }
        }
        let [before, total] = mine.map(|value| self.in_block(value, identity, &op).total);
        Combined { before, total }
    }
}
