//! The variants of a ufunc: each thread loads vectors of rows into registers, runs the body on them there,
//! and stores vectors of results.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::params::{Params, Spread, TiledParams};
use super::row::Cores;
use super::team::Team;
use super::tuning::{THREADS, UFUNC_VECTORS};
use super::{Body, Role, Row, Visitor};
use crate::element::Element;
use crate::tile::Block;
use crate::vector::Vector;
use crate::{arch, thread};

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let thread = thread::thread_idx_x();
    let [mut first, mut second]: [Run<B, K>; UFUNC_VECTORS] =
        [Run::straight(params, thread), Run::straight(params, THREADS + thread)];
    // SAFETY: each row that exists is in one run, which is loaded before it is finished.
    unsafe {
        B::each_operand(&mut first);
        B::each_operand(&mut second);
        first.finish();
        second.finish();
    }
}

/// For inputs that run across the output: the block loads a tile of each, and takes the rows in that.
#[inline(always)]
pub(super) unsafe fn run_tiled<B: Body<K>, const K: usize>(TiledParams { plan, params }: &TiledParams<K>) {
    let (word, width) = (const { B::SIGNATURE.widest_input() }, Run::<B, K>::WIDTH);
    let Some(block) = Block::new(plan, word) else { return };
    let tile_of = |k: usize| {
        let (core, operand) = (&B::SIGNATURE.operands[k], &params.operands[k]);
        let tiled = !core.role.is_output() && core.item_size == word && operand.spread == Spread::Tiled;
        tiled.then(|| block.moved(operand.address & !15, operand.tile_offset))
    };
    // SAFETY: the planner sized shared memory for the tiles, and the whole block reaches the barrier. Each row
    // is in one span, and so in one run.
    unsafe {
        for k in 0..K {
            if let Some(tile) = tile_of(k) {
                tile.load();
            }
        }
        arch::barrier();
        let mut number = thread::thread_idx_x();
        while number < block.vectors() + block.ends() {
            let span = if number < block.vectors() {
                block.vector(number)
            } else {
                Some(block.end(number - block.vectors()))
            };
            number += THREADS;
            let Some(mut span) = span else { continue };
            while span.size() > 0 {
                let first = span.address() / word as u64;
                let mut run = Run::<B, K>::in_plane(params, first as u32, span.size() as u32 / word as u32);
                B::each_operand(&mut run);
                for k in 0..K {
                    if let Some(tile) = tile_of(k) {
                        run.values[k] = tile.gather(&span, width, run.len as usize);
                    }
                }
                span.skip(run.len as usize * word);
                run.finish();
            }
        }
    }
}

/// Up to `WIDTH` consecutive rows of one plane. Visiting an operand moves it into or out of `values`.
struct Run<'a, B, const K: usize> {
    params: &'a Params<K>,
    first: u32,
    len: u32,
    storing: bool,
    values: [Vector; K],
    body: PhantomData<B>,
}

impl<'a, B: Body<K>, const K: usize> Run<'a, B, K> {
    const WIDTH: usize = if let Some(rows) = B::SIGNATURE.vector_rows() { rows } else { 1 };

    #[inline(always)]
    fn new(params: &'a Params<K>, first: u32, len: u32) -> Self {
        let len = len.min(Self::WIDTH as u32);
        Self { params, first, len, storing: false, values: [Vector::ZERO; K], body: PhantomData }
    }

    /// The block's run number `slot`, when blocks go straight through the rows.
    #[inline(always)]
    fn straight(params: &'a Params<K>, slot: u32) -> Self {
        let (width, area) =
            (Self::WIDTH as u32, params.loops.extents[0].get() * params.loops.extents[1].get());
        let (turn, part) = params.parts.div_rem(thread::block_idx_x());
        let vector = (part * params.part_blocks + turn) * THREADS * UFUNC_VECTORS as u32 + slot;
        let (plane, vector) =
            if params.loops.rank <= 2 { (0, vector) } else { params.plane_vectors.div_rem(vector) };
        let first = plane.saturating_mul(area).saturating_add(vector * width);
        Self::new(params, first, if first < params.rows { area - vector * width } else { 0 })
    }

    /// Up to `len` rows from `first` on. Only a strided operand needs them to be in one plane.
    #[inline(always)]
    fn in_plane(params: &'a Params<K>, first: u32, len: u32) -> Self {
        if params.loops.rank <= 2 || params.operands.iter().all(|operand| operand.spread != Spread::Strided) {
            return Self::new(params, first, len);
        }
        let [columns, lines, ..] = params.loops.extents;
        let (line, column) = columns.div_rem(first);
        Self::new(params, first, len.min((lines.get() - lines.div_rem(line).1) * columns.get() - column))
    }

    /// Runs the body on the loaded rows, and stores the results.
    #[inline(always)]
    unsafe fn finish(&mut self) {
        if self.len == 0 {
            return;
        }
        let (values, rounds) = (self.values.as_mut_ptr(), Cell::new(0));
        // SAFETY: each row's operands are at its lane of `values`. Lanes past the last row repeat the first,
        // which is cheaper than skipping them.
        unsafe {
            for lane in 0..Self::WIDTH {
                let start =
                    |k: usize| values.add(k).cast::<u8>().add(lane * B::SIGNATURE.operands[k].item_size);
                let (starts, team) = (core::array::from_fn(start), Team::solo(&rounds));
                B::run(&Row { literals_placed: true, ..Row::new(self.params, starts, Cores::Dense, team) });
            }
            self.storing = true;
            B::each_operand(self);
        }
    }
}

impl<B: Body<K>, const K: usize> Visitor for Run<'_, B, K> {
    #[inline(always)]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let (params, operand) = (self.params, &self.params.operands[k]);
        if self.len == 0 || operand.spread == Spread::Tiled || !operand.moves(role, self.storing) {
            return;
        }
        let (item, size) = (size_of::<T>() as isize, Self::WIDTH * size_of::<T>());
        let (storing, values) = (self.storing, &mut self.values[k]);
        // SAFETY: each address is that of one of the `len` rows, which are this thread's. A vector
        // access is made only where those rows fill it and it is aligned.
        unsafe {
            if !role.is_output() && matches!(operand.spread, Spread::Literal | Spread::Repeated) {
                let literal = operand.spread == Spread::Literal;
                let value: T =
                    if literal { operand.literal.get(0) } else { arch::global::<T>(operand.address).read() };
                for lane in 0..Self::WIDTH {
                    values.set(lane, value);
                }
                return;
            }
            let columns = params.loops.extents[0];
            let (mut element, stride, mut in_line) = if operand.spread == Spread::Dense {
                (arch::global(operand.address + u64::from(self.first) * item as u64), item, u32::MAX)
            } else {
                let in_line = columns.get() - columns.div_rem(self.first).1;
                (params.locate(self.first, k), operand.loop_strides[0] as isize, in_line)
            };
            if in_line.min(self.len) == Self::WIDTH as u32
                && stride == item
                && element.addr().is_multiple_of(size)
            {
                return if storing {
                    values.store_part(element, size)
                } else {
                    *values = Vector::load_part(element, size)
                };
            }
            let new_line = operand.loop_strides[1] as isize - (columns.get() as isize - 1) * stride;
            let next_line = element.wrapping_offset(new_line - stride);
            if Self::WIDTH >= 8
                && !storing
                && stride == item
                && self.len.min(columns.get()) >= Self::WIDTH as u32
            {
                // Small elements are so many that each must cost little: here, a choice of two pointers.
                let loaded: [MaybeUninit<T>; Vector::SIZE] = core::array::from_fn(|lane| {
                    let line = if (lane as u32) < in_line { element } else { next_line };
                    if lane < Self::WIDTH {
                        line.cast::<MaybeUninit<T>>().wrapping_add(lane).read()
                    } else {
                        MaybeUninit::uninit()
                    }
                });
                return (0..Self::WIDTH).for_each(|lane| values.set(lane, loaded[lane]));
            }
            let (first, mut loaded) = (element, [MaybeUninit::<T>::uninit(); Vector::SIZE]);
            for (lane, loaded) in loaded[..Self::WIDTH].iter_mut().enumerate() {
                let exists = lane < self.len as usize;
                if !storing {
                    *loaded = if exists { element } else { first }.cast::<MaybeUninit<T>>().read();
                } else if exists {
                    element.cast::<T>().write(values.get(lane));
                }
                element = element.wrapping_offset(if in_line == 1 { new_line } else { stride });
                in_line = if in_line == 1 { columns.get() } else { in_line - 1 };
            }
            // Packing waits for each load, so it comes after all have been issued.
            for (lane, &loaded) in loaded[..if storing { 0 } else { Self::WIDTH }].iter().enumerate() {
                values.set(lane, loaded);
            }
        }
    }
}
