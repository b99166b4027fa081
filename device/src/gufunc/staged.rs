//! The variant for short rows: a block copies a tile of rows to shared memory with coalesced
//! vector accesses, runs the bodies there, and copies the outputs back the same way.

use core::cell::Cell;
use core::mem::MaybeUninit;

use super::params::{Params, Placement, Spread};
use super::places::Places;
use super::row::Cores;
use super::team::Team;
use super::tuning::{ELEMENTS_IN_FLIGHT, VECTORS_IN_FLIGHT};
use super::{Body, Role, Row, Signature, Visitor};
use crate::element::Element;
use crate::vector::Vector;
use crate::{arch, thread};

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize, const SMALL: bool>(params: &Params<K>) {
    let mut tile = Tile { params, signature: B::SIGNATURE, places: Places::new(params), storing: false };

    let (thread, rounds) = (thread::thread_idx_x(), Cell::new(0));
    let (team, mut row, teams) = if B::SIGNATURE.team {
        let teams = thread::block_dim_x() >> params.team.lanes.trailing_zeros();
        (Team::within_warp(params.team, thread, &rounds), Team::slot(&params.team, thread), teams)
    } else {
        (Team::solo(&rounds), thread, thread::block_dim_x())
    };
    // SAFETY: the planner sized shared memory for the tiles. Every thread reaches each barrier,
    // and between the last two each row of the tile belongs to one team.
    unsafe {
        tile.places.note_addresses();
        B::each_operand(&mut Prefetch(&tile));
        B::each_operand(&mut tile);
        arch::barrier();
        while row < tile.places.count {
            let starts =
                core::array::from_fn(|k| tile.start(k).add((row * params.operands[k].tile_pitch) as usize));
            let operands = Row::new(params, starts, Cores::Dense, team);
            match tile.places.row_in(row) {
                Some(_) if SMALL => super::registers::run::<B, K>(operands),
                Some(_) => B::run(&operands),
                None => {}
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
    places: Places<'a, K>,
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
                Spread::Literal | Spread::Tiled => {}
                Spread::Dense => self.move_dense(k, self.places.count * operand.core_size.get()),
                Spread::Strided
                    if !self.storing && size_of::<T>() < 4 && self.signature.operands[k].dims.len() == 1 =>
                {
                    self.load_runs::<T>(k)
                }
                Spread::Strided => self.move_elements::<T>(k, self.places.count),
                Spread::Repeated => self.move_elements::<T>(k, 1),
            }
        }
    }
}

/// Asks for all the inputs at once. They are then loaded one after another, a few vectors or elements at a time.
struct Prefetch<'a, const K: usize>(&'a Tile<'a, K>);

impl<const K: usize> Visitor for Prefetch<'_, K> {
    #[inline(always)]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let operand = &self.0.params.operands[k];
        match operand.spread {
            _ if role.is_output() => {}
            Spread::Dense => self.0.prefetch(operand),
            Spread::Strided => self.0.prefetch_elements::<T>(k),
            _ => {}
        }
    }
}

impl<const K: usize> Tile<'_, K> {
    /// Asks for a dense input.
    #[inline(always)]
    fn prefetch(&self, operand: &Placement) {
        let mut at = thread::thread_idx_x() * 128;
        while at < self.places.count * operand.core_size.get() {
            arch::prefetch(arch::global(self.dense_address(operand) + u64::from(at)));
            at += thread::block_dim_x() * 128;
        }
    }

    /// The device address of a dense operand's first row.
    #[inline(always)]
    fn dense_address(&self, operand: &Placement) -> u64 {
        operand.address + u64::from(self.places.first) * u64::from(operand.core_size.get())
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

    /// How many numbers [`element`](Self::element) takes.
    #[inline(always)]
    fn elements<T>(&self, k: usize, rows: u32) -> u32 {
        let operand = &self.params.operands[k];
        operand.core_size.get() / size_of::<T>().max(1) as u32
            * if operand.columnar { self.params.tile_rows } else { rows }
    }

    /// Where an element of the tile's first `rows` rows is, in device and in shared memory, if it exists. Neighbouring
    /// numbers are neighbours in device memory.
    #[inline(always)]
    fn element<T>(&self, k: usize, rows: u32, number: u32) -> (bool, *mut T, *mut T) {
        let (operand, item, height) =
            (&self.params.operands[k], size_of::<T>() as u32, self.params.tile_rows);
        let (row, within) = if operand.columnar {
            (number & (height - 1), number >> height.trailing_zeros())
        } else {
            let (row, within) = operand.core_size.div_rem(number * item);
            (row, within / item.max(1))
        };
        self.place(k, rows, row, within)
    }

    /// The same for element `within` of a row, counting in C order.
    #[inline(always)]
    fn place<T>(&self, k: usize, rows: u32, row: u32, within: u32) -> (bool, *mut T, *mut T) {
        let (operand, dims, item) =
            (&self.params.operands[k], self.signature.operands[k].dims, size_of::<T>() as u32);
        let (inside, mut rest) = (row < rows && within < operand.core_size.get() / item.max(1), within);
        let row = if operand.crosswise { self.places.across(row) } else { row };
        let (core, filled) = self.places.core(k, row);
        let mut device = arch::global::<u8>(core);
        let axes = if operand.dense_cores { 0 } else { dims.len() };
        device = device.wrapping_add(if axes == 0 { (within * item) as usize } else { 0 });
        for axis in (0..axes).rev() {
            let extent = (self.params.dims[dims[axis]] as u32).max(1);
            let index = if axis == 0 { rest } else { rest % extent };
            device = device.wrapping_offset(index as isize * operand.core_strides[axis]);
            rest /= extent;
        }
        let shared = self.start(k).wrapping_add((row * operand.tile_pitch + within * item) as usize);
        (inside && filled, device.cast(), shared.cast())
    }

    /// Asks for a strided input, as [`prefetch`](Self::prefetch) does for dense ones.
    #[inline(always)]
    fn prefetch_elements<T>(&self, k: usize) {
        let step = (64 / size_of::<T>().max(1)).max(1) as u32;
        let mut number = thread::thread_idx_x() * step;
        while number < self.elements::<T>(k, self.places.count) {
            if let (true, device, _) = self.element::<T>(k, self.places.count, number) {
                arch::prefetch(device.cast());
            }
            number += thread::block_dim_x() * step;
        }
    }

    /// Loads one-axis cores of small elements. Locating one costs far more than moving it, so a thread takes several neighbours.
    #[inline(always)]
    unsafe fn load_runs<T: Element>(&self, k: usize) {
        const RUN: u32 = ELEMENTS_IN_FLIGHT as u32;
        let (operand, item, height) =
            (&self.params.operands[k], size_of::<T>() as u32, self.params.tile_rows);
        let len = operand.core_size.get() / item.max(1);
        let (runs, mut number) = (len.div_ceil(RUN).max(1), thread::thread_idx_x());
        while number < runs * if operand.columnar { height } else { self.places.count } {
            let (row, run) = match operand.columnar {
                _ if runs == 1 => (number, 0),
                true => (number & (height - 1), number >> height.trailing_zeros()),
                false => (number / runs, number % runs),
            };
            number += thread::block_dim_x();
            let (true, device, shared) = self.place::<T>(k, self.places.count, row, run * RUN) else {
                continue;
            };
            // Written so that only a last, short run keeps its checks once the length is known.
            let exists = |step: usize| step as u32 <= (len - 1) % RUN || run + 1 < runs;
            let mut values = [MaybeUninit::uninit(); RUN as usize];
            // SAFETY: each element that exists is inside the tile, and this thread's.
            unsafe {
                for (step, value) in values.iter_mut().enumerate() {
                    if exists(step) {
                        value.write(device.byte_offset(step as isize * operand.core_strides[0]).read());
                    }
                }
                for (step, value) in values.iter().enumerate() {
                    if exists(step) {
                        shared.add(step).write(value.assume_init());
                    }
                }
            }
        }
    }

    /// Moves the elements of the tile's first `rows` rows, wherever their strides put them.
    #[inline(always)]
    unsafe fn move_elements<T: Element>(&self, k: usize, rows: u32) {
        let in_flight = match size_of::<T>() {
            _ if self.storing => 1,
            ..=4 => ELEMENTS_IN_FLIGHT,
            5..=Vector::SIZE => VECTORS_IN_FLIGHT,
            _ => 1,
        };
        let (mut number, threads) = (thread::thread_idx_x(), thread::block_dim_x());
        while number < self.elements::<T>(k, rows) {
            let mut moves = [(None, MaybeUninit::uninit()); ELEMENTS_IN_FLIGHT];
            // SAFETY: each element that exists is inside the tile, and this thread's.
            unsafe {
                for (place, value) in &mut moves[..in_flight] {
                    if let (true, device, shared) = self.element::<T>(k, rows, number) {
                        let (to, from) = if self.storing { (device, shared) } else { (shared, device) };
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
