//! The variant for short rows: a block copies a tile of rows to shared memory with coalesced
//! vector accesses, runs the bodies there, and copies the outputs back the same way.

use core::cell::Cell;

use super::params::{Geometry, Spread};
use super::row::Cores;
use super::staging::{Runs, StagedParams};
use super::team::Team;
use super::tuning::VECTORS_IN_FLIGHT;
use super::{Body, Role, Row, Visitor};
use crate::divisor::Divisor;
use crate::element::Element;
use crate::vector::Vector;
use crate::warp::{ALL_LANES, WARP_SIZE};
use crate::{arch, thread};

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize, const SMALL: bool>(block: &StagedParams<K>) {
    let (StagedParams { staging, params }, number) = (block, thread::block_idx_x());
    let firsts = params.loops.locate(number, [0; 2], |cut, axis| staging.steps[axis][cut].into());
    let extents: [u32; 2] = core::array::from_fn(|cut| {
        staging.extents[cut].saturating_sub(firsts[cut] as u32).min(staging.cuts[cut])
    });
    // The last band of tiles may reach past the edge.
    if extents[0] == 0 || extents[1] == 0 {
        return;
    }
    let mut tile = Tile { block, extents, addresses: params.addresses(number), step: Step::Prefetch };

    let (thread, geometry) =
        (thread::thread_idx_x(), if B::SIGNATURE.team { params.team } else { Geometry::SOLO });
    let (mut row, teams) =
        (Team::slot(&geometry, thread), thread::block_dim_x() >> geometry.lanes.trailing_zeros());
    // SAFETY: the planner sized shared memory for the tiles. Every thread reaches each barrier,
    // and between them each row of the tile belongs to one team.
    unsafe {
        B::each_operand(&mut tile);
        tile.step = Step::Load;
        B::each_operand(&mut tile);
        arch::barrier();
        let origins: [u64; K] = core::array::from_fn(|k| tile.origin(k) as u64);
        while row < staging.rows.end(extents) {
            let offsets =
                staging.sides.locate(row, origins, |k, axis| staging.operands[k].row_strides[axis].into());
            let starts = core::array::from_fn(|k| in_shared(offsets[k] as i32));
            let rounds = Cell::new(0);
            let team = Team::within_warp(geometry, thread, &rounds);
            let operands = Row { literals_placed: true, ..Row::new(params, starts, Cores::Strided, team) };
            match staging.rows.has(row, extents) {
                true if SMALL => super::registers::run::<B, K>(operands),
                true => B::run(&operands),
                false => {}
            }
            row += teams;
        }
        arch::barrier();
        tile.step = Step::Store;
        B::each_operand(&mut tile);
    }
}

#[inline(always)]
fn in_shared(offset: i32) -> *mut u8 {
    arch::dynamic_shared().0.wrapping_add(offset as u32 as usize)
}

/// The bytes that one request brings into the cache.
const PREFETCHED: usize = 128;

/// What a visit does to an operand's part of a tile.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Asks for it. That puts all the inputs in flight at once, though they are loaded a few vectors at a time.
    Prefetch,
    Load,
    Store,
}

/// This block's rows.
struct Tile<'a, const K: usize> {
    block: &'a StagedParams<K>,
    /// Along the cut axes.
    extents: [u32; 2],
    /// Of each operand's first element.
    addresses: [u64; K],
    step: Step,
}

impl<const K: usize> Visitor for Tile<'_, K> {
    // Only the simulator runs this on the CPU, and one copy serves all its gufuncs.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let (operand, runs) = (&self.block.params.operands[k], &self.block.staging.operands[k]);
        if !operand.moves(role, self.step == Step::Store) || (self.step == Step::Prefetch && role.is_output())
        {
            return;
        }
        if role == Role::Value && operand.spread == Spread::Literal {
            if self.step == Step::Load && thread::thread_idx_x() == 0 {
                // SAFETY: the planner left an aligned vector for it.
                unsafe { operand.literal.store(in_shared(self.origin(k))) };
            }
            return;
        }
        let reach = [0, 1].map(|cut| (self.extents[cut] - 1) as i32 * runs.span_steps[cut]);
        let [low, high] =
            [runs.span[0] + (reach[0] + reach[1]).min(0), runs.span[1] + (reach[0] + reach[1]).max(0)];
        let vector = |start: i32, slot: i32| {
            let at = ((start + low) & !15) + 16 * slot;
            let inside = if role.is_output() {
                at >= start + low && at + 16 <= start + high
            } else {
                at < start + high
            };
            (inside, at)
        };
        let unit = align_of::<T>().min(Vector::SIZE);
        let single = |start: i32, slot: i32| {
            // The whole vectors are left out.
            let (first, last) = ((start + low + 15) & !15, (start + high) & !15);
            let at = start + low + slot * unit as i32;
            let at = if role.is_output() && runs.vectors.get() > 0 && at >= first {
                at + (last - first).max(0)
            } else {
                at
            };
            (at < start + high, at)
        };
        // SAFETY: each place that is inside is one thread's, and aligned at both ends.
        unsafe {
            self.transfer(k, runs.vectors, Vector::SIZE, vector);
            self.transfer(k, runs.units, unit, single);
        }
    }
}

impl<const K: usize> Tile<'_, K> {
    /// Where an operand's first element is in shared memory.
    #[inline(always)]
    fn origin(&self, k: usize) -> i32 {
        let Runs { origin, skew, .. } = self.block.staging.operands[k];
        (origin + (self.addresses[k] as u32 & skew)) as i32
    }

    /// Takes the step for so many `slots` of `size` bytes in each run. Given where a run starts in shared memory, `place`
    /// says whether a slot is in use, and where it is.
    #[inline(always)]
    unsafe fn transfer(
        &self,
        k: usize,
        slots: Divisor,
        size: usize,
        place: impl Fn(i32, i32) -> (bool, i32),
    ) {
        if slots.get() == 0 {
            return;
        }
        let runs = &self.block.staging.operands[k];
        let (end, threads) = (runs.count.end(self.extents) * slots.get(), thread::block_dim_x());
        let locate = |number: u32| {
            let (run, slot) = if runs.starts.is_empty() { (0, number) } else { slots.div_rem(number) };
            if runs.padding > 0 {
                let offset = runs.span[0] + (number * size as u32) as i32;
                let address = self.addresses[k].wrapping_add_signed(offset.into());
                return (
                    number < end,
                    arch::global(address),
                    self.origin(k) + offset + (run * runs.padding) as i32,
                );
            }
            let (start, offset) = runs.starts.offsets(self.origin(k), run);
            let (inside, at) = place(start, slot as i32);
            let address =
                self.addresses[k].wrapping_add_signed(offset.wrapping_add(at.wrapping_sub(start).into()));
            (number < end && inside && runs.count.has(run, self.extents), arch::global::<u8>(address), at)
        };
        if self.step == Step::Prefetch {
            let step = (PREFETCHED / size) as u32;
            let mut number = thread::thread_idx_x() * step;
            while number < end {
                if let (true, device, _) = locate(number) {
                    arch::prefetch(device);
                }
                number += threads * step;
            }
            return;
        }
        // SAFETY: passed on to the caller.
        let take = |from: *mut u8| unsafe { Vector::load_part(from, size) };
        let mut number = thread::thread_idx_x();
        while self.step == Step::Store && number < end {
            if let (true, device, at) = locate(number) {
                // SAFETY: passed on to the caller.
                unsafe { take(in_shared(at)).store_part(device, size) };
            }
            number += threads;
        }
        // A warp's threads go round together.
        while self.step == Step::Load && number & !(WARP_SIZE - 1) < end {
            let mut moves = [(None, Vector::UNSET); VECTORS_IN_FLIGHT];
            for (place, value) in &mut moves {
                if let (true, device, at) = locate(number) {
                    (*place, *value) = (Some(at), take(device));
                }
                number += threads;
            }
            // Or the compiler would save registers by waiting for each load before it makes the next.
            arch::sync_warp(ALL_LANES);
            for (place, value) in &moves {
                if let Some(at) = *place {
                    // SAFETY: passed on to the caller.
                    unsafe { value.store_part(in_shared(at), size) };
                }
            }
        }
    }
}
