//! How a team's threads combine one value each: by shuffles in a warp, through shared memory in a
//! block, and through device memory between blocks. Values combine in the order of their threads,
//! so every thread gets the same result on every run.
//!
//! Teams that share a block serve each other's barriers, but not while they wait for other blocks. So a team must pass
//! as many barriers in each of its blocks before each exchange, or two teams could each hold up the other.

use core::cell::Cell;

use super::params::{Flag, Geometry};
use super::tuning::{MAX_PARTIAL, THREADS};
use crate::arch::{self, Scope};
use crate::element::Element;
use crate::warp::{self, WARP_SIZE};

/// The other blocks' slots that a thread asks for at once, if its team has few threads to share them.
const POLLED: usize = 4;

/// The most blocks that all read each other's values. Of more, the first does so, and passes the result on.
/// The simulator runs few at once.
const MAX_UNRELAYED: u32 = if cfg!(target_arch = "nvptx64") { 32 } else { 3 };

/// One thread's place in its team.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub geometry: Geometry,
    /// Whether the team may be larger than a warp. Each variant makes this a constant.
    pub large: bool,
    /// Whether it is made of the CPU's own threads, a block to each. This is a constant too.
    pub serial: bool,
    /// How many of the team's threads are in each of its warps.
    pub near: u32,
    /// The thread's index in its block.
    pub thread: u32,
    /// The block's index among those that share the row.
    pub part: u32,
    pub row: u32,
    /// How many times the team has met.
    pub rounds: &'a Cell<u32>,
}

/// The combination of the values before this thread's, and of all the values.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Combined<T> {
    pub before: T,
    pub total: T,
}

/// Which blocks' values an exchange combines. They are in the order of rounds, then of blocks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// All of this round.
    All,
    /// Those of this round that come before this block's.
    Earlier,
    /// Those between this block's last and its present one. This does not wait for later blocks, so they
    /// drift apart and keep the memory busy.
    SinceLast,
}

impl Member<'_> {
    /// The thread's index among its team's threads in this block.
    #[inline(always)]
    pub fn lane(&self) -> u32 {
        (self.thread >> self.geometry.spacing.trailing_zeros()) & (self.geometry.lanes - 1)
    }

    /// Combines across the team's threads in this warp.
    #[inline(always)]
    pub fn in_warp<T: Element>(&self, value: T, identity: T, op: impl Fn(T, T) -> T) -> Combined<T> {
        let Geometry { spacing, mask, .. } = self.geometry;
        // The bits of a thread's index in which members of a team differ.
        let members = self.near * spacing - spacing;
        let mask = mask << (self.thread & !members & (WARP_SIZE - 1));
        let mut result = Combined { before: identity, total: value };
        for bit in 0..WARP_SIZE.ilog2() {
            if members >> bit & 1 == 1 {
                let other = warp::exchange(mask, result.total, self.thread ^ (1 << bit));
                result = if self.thread >> bit & 1 == 0 {
                    Combined { before: result.before, total: op(result.total, other) }
                } else {
                    Combined { before: op(other, result.before), total: op(other, result.total) }
                };
            }
        }
        result
    }

    /// Combines across the team's warps in this block a value that is the same throughout each.
    #[inline(always)]
    pub fn between_warps<T: Element>(&self, value: T, identity: T, op: impl Fn(T, T) -> T) -> Combined<T> {
        let Geometry { lanes, spacing, .. } = self.geometry;
        let (span, distance) = (lanes * spacing, spacing.max(WARP_SIZE));
        if !self.large || span <= distance {
            return Combined { before: identity, total: value };
        }
        let slots = arch::static_shared::<Combined<()>, [T; THREADS as usize]>().cast::<T>();
        let (first, mut result) =
            (self.thread & !(span - distance), Combined { before: identity, total: identity });
        // SAFETY: each thread writes its own slot, and reads its team's between two barriers.
        // Other teams may be at other barriers, but a team's threads pass each one together.
        unsafe {
            arch::store(slots.add(self.thread as usize), value);
            arch::barrier();
            for warp in 0..span >> distance.trailing_zeros() {
                let peer = first + warp * distance;
                if peer == self.thread {
                    result.before = result.total;
                }
                result.total = op(result.total, arch::load(slots.add(peer as usize)));
            }
            arch::barrier();
        }
        result
    }

    /// The combination of the values of all the team's threads in this block.
    #[inline(always)]
    pub fn in_block<T: Element>(&self, value: T, identity: T, op: impl Fn(T, T) -> T) -> T {
        self.between_warps(self.in_warp(value, identity, &op).total, identity, &op).total
    }

    /// Offers a value that is the same throughout this block, and combines those within `reach`.
    #[inline(always)]
    pub fn between_blocks<T: Element>(
        &self,
        value: T,
        identity: T,
        op: impl Fn(T, T) -> T,
        reach: Reach,
    ) -> T {
        const { assert!(size_of::<T>() <= MAX_PARTIAL, "a team can combine values of up to 64 bytes") };
        let round = self.next_round();
        if self.is_alone() {
            return if reach == Reach::All { value } else { identity };
        }
        self.meet(round, value, identity, op, reach)
    }

    /// The same for a team that has several blocks. On the CPU, a copy in each variant would only take room.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    fn meet<T: Element>(self, round: u32, value: T, identity: T, op: impl Fn(T, T) -> T, reach: Reach) -> T {
        let Geometry { lanes, blocks, .. } = self.geometry;
        if self.lane() == 0 {
            // SAFETY: the slot is this block's, and its last value has been read; see `ROUNDS`.
            unsafe { self.slot(round, self.part).fill(value) };
        }

        // Places count from the start of the last round.
        let (first, end) = match reach {
            Reach::SinceLast => (self.part + 1, self.part + blocks),
            _ => (blocks, 2 * blocks),
        };
        let wanted = if reach == Reach::All { end } else { blocks + self.part };
        // If each of many blocks read all the others' values, that would take as long as a small job's data.
        let relayed = reach == Reach::All && !self.serial && blocks > MAX_UNRELAYED;
        let share = if relayed && self.part > 0 { 0 } else { blocks.div_ceil(lanes) };
        let (mut next, end) = (first + self.lane() * share, end.min(first + (self.lane() + 1) * share));
        let (mut mine, together) =
            (identity, if size_of::<T>() <= 16 && self.geometry.spacing > 1 { POLLED as u32 } else { 1 });
        while next < end {
            let slot = |which: u32| match next + which {
                place if place < blocks => self.slot(round.wrapping_sub(1), place),
                place => self.slot(round, place - blocks),
            };
            let exists = |which: u32| which < together && next + which < end;
            // SAFETY: the planner allocated the slots, and each round's hold values of one type.
            let values = unsafe { Slot::wait_for(slot, exists, identity) };
            for (which, value) in (0..).zip(values) {
                if which < together && next + which < wanted {
                    mine = op(mine, value);
                }
            }
            next += together;
        }
        let total = self.in_block(mine, identity, &op);
        if !relayed {
            return total;
        }
        let relay = self.slot(self.next_round(), 0);
        // One thread waits for it, since many would crowd the memory there.
        // SAFETY: as above. Only the first block writes the slot.
        let relayed = unsafe {
            match (self.lane(), self.part) {
                (0, 0) => {
                    relay.fill(total);
                    total
                }
                (0, _) => Slot::wait_for(|_| relay, |which| which == 0, identity)[0],
                _ => identity,
            }
        };
        self.in_block(relayed, identity, &op)
    }

    /// Whether the team is within one block.
    #[inline(always)]
    pub fn is_alone(&self) -> bool {
        !self.large || !self.geometry.several.is_on()
    }

    #[inline(always)]
    fn next_round(&self) -> u32 {
        let round = self.rounds.get().wrapping_add(1);
        self.rounds.set(round);
        // A body that loops until its team agrees would never end once a member has panicked.
        if round.is_multiple_of(1024) {
            arch::end_if_failed();
        }
        round
    }

    #[inline(always)]
    fn slot(&self, round: u32, part: u32) -> Slot {
        let Geometry { blocks, teams, flags, partials, .. } = self.geometry;
        let number = u64::from(((round % Geometry::ROUNDS) * blocks + part) * teams + self.row);
        Slot {
            round,
            flag: arch::global(flags + number * size_of::<Flag>() as u64),
            partial: partials + number * MAX_PARTIAL as u64,
        }
    }
}

/// Where one block leaves its value of one round.
#[derive(Clone, Copy)]
struct Slot {
    round: u32,
    flag: *mut u64,
    partial: u64,
}

impl Slot {
    /// The words of the flag that carry a `T`: none if it is too large.
    const fn words<T>() -> usize {
        if size_of::<T>() <= size_of::<[u32; 2]>() { size_of::<T>().div_ceil(4) } else { 0 }
    }

    #[inline(always)]
    unsafe fn fill<T: Element>(&self, value: T) {
        let mut halves = [0u32; 2];
        // SAFETY: the caller vouches for the slot, and the value fits where it goes.
        unsafe {
            if Self::words::<T>() == 0 {
                arch::store(arch::global(self.partial), value);
                T::zero_padding(arch::global(self.partial));
                arch::fence(Scope::Device);
            } else {
                halves.as_mut_ptr().cast::<T>().write_unaligned(value);
                T::zero_padding(halves.as_mut_ptr().cast());
            }
            for (word, &half) in halves[..Self::words::<T>().max(1)].iter().enumerate() {
                arch::publish(self.flag.add(word), u64::from(self.round) << 32 | u64::from(half));
            }
        }
    }

    /// The words of the flag.
    #[inline(always)]
    unsafe fn poll<T>(&self) -> Flag {
        // SAFETY: the caller vouches for the slot.
        let first = unsafe { arch::load_fresh(self.flag) };
        // SAFETY: as above.
        [first, if Self::words::<T>() > 1 { unsafe { arch::load_fresh(self.flag.add(1)) } } else { first }]
    }

    /// Waits until the slots that exist are filled, and gives their values, with `spare` for the rest.
    #[inline(always)]
    unsafe fn wait_for<T: Element>(
        slot: impl Fn(u32) -> Self,
        exists: impl Fn(u32) -> bool,
        spare: T,
    ) -> [T; POLLED] {
        // SAFETY: the caller vouches for the slots, and any bits are an element.
        unsafe {
            let flags = loop {
                let poll = |which| if exists(which) { slot(which).poll::<T>() } else { [0; 2] };
                let flags = [poll(0), poll(1), poll(2), poll(3)];
                let is_filled = |which: u32| {
                    let [first, second] =
                        flags[which as usize].map(|word| (word >> 32) as u32 == slot(which).round);
                    !exists(which) | (first & second)
                };
                if is_filled(0) & is_filled(1) & is_filled(2) & is_filled(3) {
                    break flags;
                }
                arch::pause();
            };
            if Self::words::<T>() == 0 {
                arch::fence(Scope::Device);
            }
            let value = |which: u32| match Self::words::<T>() {
                _ if !exists(which) => spare,
                0 => arch::load_fresh(arch::global(slot(which).partial)),
                _ => {
                    let halves = flags[which as usize].map(|word| word as u32);
                    halves.as_ptr().cast::<T>().read_unaligned()
                }
            };
            [value(0), value(1), value(2), value(3)]
        }
    }
}
