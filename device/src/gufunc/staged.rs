//! The variant for short rows: a block copies a tile of rows to shared memory with coalesced
//! vector accesses, runs the bodies there, and copies the outputs back the same way.

use core::cell::Cell;
use core::mem::MaybeUninit;

use super::params::{Params, Placement, Spread};
use super::row::Cores;
use super::team::Team;
use super::tuning::VECTORS_IN_FLIGHT;
use super::{Body, Role, Row, Signature, Visitor};
use crate::element::Element;
use crate::vector::Vector;
use crate::{arch, thread};

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize, const SMALL: bool>(params: &Params<K>) {
    let first = thread::block_idx_x() * params.tile_rows;
    let rows = params.tile_rows.min(params.rows - first);
    let mut tile = Tile { params, signature: B::SIGNATURE, first, rows, storing: false };

    let (thread, rounds) = (thread::thread_idx_x(), Cell::new(0));
    let (team, mut row, teams) = if B::SIGNATURE.team {
        let teams = thread::block_dim_x() >> params.team.lanes.trailing_zeros();
        (Team::within_warp(params.team, thread, &rounds), Team::slot(&params.team, thread), teams)
    } else {
        (Team::solo(false, &rounds), thread, thread::block_dim_x())
    };
    // SAFETY: the planner sized shared memory for the tiles. Every thread reaches both barriers,
    // and between them each row of the tile belongs to one team.
    unsafe {
        tile.prefetch();
        B::each_operand(&mut tile);
        arch::barrier();
        while row < rows {
            let starts =
                core::array::from_fn(|k| tile.start(k).add((row * params.operands[k].tile_pitch) as usize));
            let operands = Row::new(params, starts, Cores::Dense, team);
            if SMALL {
                super::registers::run::<B, K>(operands)
            } else {
                B::run(&operands)
            }
            row += teams;
        }
        arch::barrier();
        tile.storing = true;
        B::each_operand(&mut tile);
    }
}

/// This block's rows. Visiting an operand moves it into or out of shared memory.
struct Tile<'a, const K: usize> {
    params: &'a Params<K>,
    signature: &'static Signature,
    first: u32,
    rows: u32,
    storing: bool,
}

impl<const K: usize> Visitor for Tile<'_, K> {
    #[inline(always)]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let operand = &self.params.operands[k];
        if !operand.moves(role, self.storing) {
            return;
        }
        // SAFETY: each range lies inside the block's rows of the operand.
        unsafe {
            match operand.spread {
                Spread::Literal => {}
                Spread::Dense => self.move_dense(k, self.rows * operand.core_size.get()),
                Spread::Strided => self.move_elements::<T>(k, self.rows),
                Spread::Repeated => self.move_elements::<T>(k, 1),
            }
        }
    }
}

impl<const K: usize> Tile<'_, K> {
    /// Asks for all the dense inputs at once. They are then loaded one after another, a few vectors at a time.
    #[inline(always)]
    fn prefetch(&self) {
        for (operand, core) in self.params.operands.iter().zip(self.signature.operands) {
            let mut at = thread::thread_idx_x() * 128;
            while !core.role.is_output()
                && operand.spread == Spread::Dense
                && at < self.rows * operand.core_size.get()
            {
                arch::prefetch(arch::global(self.dense_address(operand) + u64::from(at)));
                at += thread::block_dim_x() * 128;
            }
        }
    }

    /// The device address of a dense operand's first row.
    #[inline(always)]
    fn dense_address(&self, operand: &Placement) -> u64 {
        operand.address + u64::from(self.first) * u64::from(operand.core_size.get())
    }

    /// How far off a vector boundary a dense operand's tile starts. It lies the same way in shared
    /// memory, so that whole vectors move between the two.
    #[inline(always)]
    fn skew(&self, operand: &Placement) -> u32 {
        if operand.skewed { self.dense_address(operand) as u32 % 16 } else { 0 }
    }

    /// Where the operand's first row is in shared memory.
    #[inline(always)]
    fn start(&self, k: usize) -> *mut u8 {
        let operand = &self.params.operands[k];
        let skew = self.skew(operand);
        arch::dynamic_shared().0.wrapping_add((operand.tile_offset + skew) as usize)
    }

    /// Moves `size` contiguous bytes. The planner pads rows only if they are whole, aligned vectors.
    #[inline(always)]
    unsafe fn move_dense(&self, k: usize, size: u32) {
        let operand = &self.params.operands[k];
        let (device, shared) = (arch::global::<u8>(self.dense_address(operand)), self.start(k));
        let padding = operand.tile_pitch - operand.core_size.get();
        let ends = |at: u32| {
            let padded = at + operand.core_size.div_rem(at).0 * padding;
            let (device, shared) = (device.wrapping_add(at as usize), shared.wrapping_add(padded as usize));
            if self.storing { (device, shared) } else { (shared, device) }
        };
        let (thread, step) = (thread::thread_idx_x(), thread::block_dim_x() * 16);
        let head = (self.skew(operand).wrapping_neg() % 16).min(size);
        let end = head + (size - head) / 16 * 16;

        let mut at = head + thread * 16;
        while at < end {
            let places: [u32; VECTORS_IN_FLIGHT] = core::array::from_fn(|which| at + which as u32 * step);
            // SAFETY: both ends of each vector are aligned, and inside the tile.
            unsafe {
                let vectors =
                    places.map(|at| if at < end { Vector::load(ends(at).1) } else { Vector::UNSET });
                for (&at, vector) in places.iter().zip(&vectors) {
                    if at < end {
                        vector.store(ends(at).0);
                    }
                }
            }
            at += VECTORS_IN_FLIGHT as u32 * step;
        }
        let ragged = if thread < head { thread } else { end + (thread - head) };
        if ragged < size {
            let (to, from) = ends(ragged);
            // SAFETY: the byte is inside the tile, and this thread's.
            unsafe { to.copy_from_nonoverlapping(from, 1) }
        }
    }

    /// Moves the elements of the tile's first `rows` rows, wherever their strides put them. Neighbouring threads
    /// take neighbours in device memory.
    #[inline(always)]
    unsafe fn move_elements<T: Element>(&self, k: usize, rows: u32) {
        let (operand, dims) = (&self.params.operands[k], self.signature.operands[k].dims);
        let (item, height) = (size_of::<T>() as u32, self.params.tile_rows);
        let len = operand.core_size.get() / item.max(1);
        let ends = |number: u32| {
            let (row, within) = if operand.columnar {
                (number & (height - 1), number >> height.trailing_zeros())
            } else {
                let (row, within) = operand.core_size.div_rem(number * item);
                (row, within / item.max(1))
            };
            let (mut device, mut rest) = (self.params.locate(self.first + row, k), within);
            for axis in (0..dims.len()).rev() {
                let extent = (self.params.dims[dims[axis]] as u32).max(1);
                let index = if axis == 0 { rest } else { rest % extent };
                device = device.wrapping_offset(index as isize * operand.core_strides[axis]);
                rest /= extent;
            }
            let shared = self.start(k).wrapping_add((row * operand.tile_pitch + within * item) as usize);
            let (to, from) = if self.storing { (device, shared) } else { (shared, device) };
            (row < rows && within < len, to.cast::<T>(), from.cast::<T>())
        };
        let in_flight = if self.storing || size_of::<T>() > Vector::SIZE { 1 } else { VECTORS_IN_FLIGHT };
        let (mut number, threads) = (thread::thread_idx_x(), thread::block_dim_x());
        while number < len * if operand.columnar { height } else { rows } {
            let mut moves = [(None, MaybeUninit::uninit()); VECTORS_IN_FLIGHT];
            // SAFETY: each element that exists is inside the tile, and this thread's.
            unsafe {
                for (place, value) in &mut moves[..in_flight] {
                    let (exists, to, from) = ends(number);
                    if exists {
                        (*place, *value) = (Some(to), MaybeUninit::new(from.read()));
                    }
                    number += threads;
                }
                for &(place, value) in &moves[..in_flight] {
                    if let Some(to) = place {
                        to.write(value.assume_init());
                    }
                }
            }
        }
    }
}
