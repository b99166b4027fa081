//! The one loop under a team's collectives, and what each of them does with the values.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::exchange::{Combined, Member};
use super::params::Geometry;
use super::sequence::Source;
use super::tuning::{ELEMENTS_IN_FLIGHT, VECTORS_IN_FLIGHT};
use crate::arch;
use crate::element::Element;
use crate::vector::Vector;
use crate::view::TeamOut;

impl Member<'_> {
    /// Feeds this thread's share of the values to `sink`: in vectors where alignment allows, and
    /// singly before and after those.
    #[inline(always)]
    pub fn traverse<S: Source, K: Sink<S::Item>>(self, values: S, sink: &mut K) {
        let width = const { if S::WIDTH < K::WIDTH { S::WIDTH } else { K::WIDTH } };
        let len = values.count();
        let lead = sink.lead(width).or(values.lead(width)).unwrap_or(0).min(len);
        let wide = width > 1
            && self.geometry.vectors
            && values.is_aligned(lead, width)
            && sink.is_aligned(lead, width);
        let vectors = if wide { lead..lead + (len - lead) / width * width } else { len..len };

        // A loop, so that the code for single values is generated once.
        let mut singles = 0..vectors.start;
        loop {
            self.batches::<S, K, ELEMENTS_IN_FLIGHT>(values, sink, singles.clone(), 1);
            if singles.end == len {
                return;
            }
            self.batches::<S, K, VECTORS_IN_FLIGHT>(values, sink, vectors.clone(), width);
            singles = vectors.end..len;
        }
    }

    /// Covers `range` in batches of `LOADS` loads of `width` values. Within a block, neighbouring
    /// threads load neighbouring memory; each block's batch is one contiguous piece.
    #[inline(always)]
    fn batches<S: Source, K: Sink<S::Item>, const LOADS: usize>(
        self,
        values: S,
        sink: &mut K,
        range: Range<usize>,
        width: usize,
    ) {
        let Geometry { lanes, blocks, .. } = self.geometry;
        let step = lanes * width as u32;
        let piece = step * LOADS as u32;
        let mine = self.part * piece + self.lane() * width as u32;
        let mut start = range.start;
        while start < range.end {
            let left = (range.end - start).min(u32::MAX as usize) as u32;
            let batch =
                Batch::<LOADS> { first: start + mine as usize, left: left.saturating_sub(mine), step, width };
            let mut loaded = [MaybeUninit::uninit(); LOADS];
            for (load, loaded) in loaded.iter_mut().enumerate() {
                if batch.has(load) {
                    // SAFETY: the load lies inside `range`, which is aligned if `width` is above 1.
                    loaded.write(unsafe { values.load(batch.index(load), width) });
                }
            }
            let stride = (piece * blocks) as usize;
            for load in 0..if K::WAITS && self.large { LOADS } else { 0 } {
                if batch.index(load) + stride < range.end {
                    values.prefetch(batch.index(load) + stride);
                }
            }
            // SAFETY: the sink asks only for loads that the batch has, and lanes below `width`.
            unsafe {
                sink.take(batch, |load, lane| values.pick(loaded[load].assume_init_ref(), lane, width))
            };
            start += stride;
        }
    }
}

/// One thread's part of a batch: up to `LOADS` runs of `width` values, `step` apart.
#[derive(Clone, Copy)]
pub(super) struct Batch<const LOADS: usize> {
    first: usize,
    left: u32,
    step: u32,
    width: usize,
}

impl<const LOADS: usize> Batch<LOADS> {
    #[inline(always)]
    fn has(&self, load: usize) -> bool {
        load as u32 * self.step < self.left
    }

    #[inline(always)]
    fn index(&self, load: usize) -> usize {
        self.first + (load as u32 * self.step) as usize
    }

    /// Writes one run of `out`, whose values `value` gives lane by lane.
    #[inline(always)]
    unsafe fn store<T: Element>(&self, out: &TeamOut<T, 1>, load: usize, mut value: impl FnMut(usize) -> T) {
        // SAFETY: the caller has this load, so its elements exist and are this thread's alone.
        unsafe {
            if self.width == 1 {
                return arch::store(out.address([self.index(load)]), value(0));
            }
            let mut vector = Vector::UNSET;
            (0..self.width).for_each(|lane| vector.set(lane, value(lane)));
            vector.store_part(out.as_ptr().add(self.index(load)).cast(), self.width * size_of::<T>());
        }
    }
}

/// What a collective does with the values.
pub(super) trait Sink<T> {
    /// As in [`Source`], for the memory that the sink writes.
    const WIDTH: usize;
    /// Whether each batch waits for other threads, so that the next should be on its way meanwhile.
    const WAITS: bool = false;
    fn lead(&self, width: usize) -> Option<usize>;
    fn is_aligned(&self, index: usize, width: usize) -> bool;

    /// Takes a batch, whose values `value` gives by load and lane. All the team's threads call this
    /// equally often.
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T);
}

/// Accumulates in levels, so that a long float sum adds numbers of like size.
pub(super) struct Fold<T, F> {
    pub levels: [T; 3],
    pub batches: u32,
    pub identity: T,
    pub op: F,
}

impl<T: Element, F: Fn(T, T) -> T> Sink<T> for Fold<T, F> {
    const WIDTH: usize = Vector::SIZE;

    #[inline(always)]
    fn lead(&self, _: usize) -> Option<usize> {
        None
    }

    #[inline(always)]
    fn is_aligned(&self, _: usize, _: usize) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T) {
        let Self { levels, identity, op, .. } = self;
        let mut sum = *identity;
        for load in 0..LOADS {
            if batch.has(load) {
                sum = op(sum, (1..batch.width).fold(value(load, 0), |sum, lane| op(sum, value(load, lane))));
            }
        }
        levels[0] = op(levels[0], sum);
        self.batches = self.batches.wrapping_add(1);
        if self.batches.is_multiple_of(1 << 6) {
            (levels[0], levels[1]) = (*identity, op(levels[1], levels[0]));
            if self.batches.is_multiple_of(1 << 15) {
                (levels[1], levels[2]) = (*identity, op(levels[2], levels[1]));
            }
        }
    }
}

/// The alignment of a sink that writes `self.$out`.
macro_rules! writes {
    ($out:tt) => {
        const WIDTH: usize = Vector::lanes::<T>();

        #[inline(always)]
        fn lead(&self, width: usize) -> Option<usize> {
            Some(self.$out.vector_lead(width))
        }

        #[inline(always)]
        fn is_aligned(&self, index: usize, width: usize) -> bool {
            self.$out.is_vector_aligned(index, width)
        }
    };
}

pub(super) struct Assign<'a, T>(pub TeamOut<'a, T, 1>);

impl<T: Element> Sink<T> for Assign<'_, T> {
    writes!(0);

    #[inline(always)]
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T) {
        for load in 0..LOADS {
            if batch.has(load) {
                // SAFETY: the output is as long as the values.
                unsafe { batch.store(&self.0, load, |lane| value(load, lane)) };
            }
        }
    }
}

pub(super) struct Scan<'a, T, F> {
    pub member: Member<'a>,
    pub out: TeamOut<'a, T, 1>,
    /// The combination of all earlier batches.
    pub carry: T,
    pub identity: T,
    pub op: F,
}

impl<T: Element, F: Fn(T, T) -> T> Sink<T> for Scan<'_, T, F> {
    writes!(out);

    const WAITS: bool = true;

    #[inline(always)]
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T) {
        let (identity, op) = (self.identity, &self.op);
        let mut running = [[identity; Vector::SIZE]; LOADS];
        for (load, running) in running.iter_mut().enumerate() {
            if batch.has(load) {
                running[0] = value(load, 0);
                (1..batch.width).for_each(|lane| running[lane] = op(running[lane - 1], value(load, lane)));
            }
        }
        let ends: [T; LOADS] = core::array::from_fn(|load| running[load][batch.width - 1]);
        let each = |a: [T; LOADS], b: [T; LOADS]| core::array::from_fn(|load| op(a[load], b[load]));
        let threads = if const { size_of::<T>() <= 8 } {
            self.member.in_block(ends, [identity; LOADS], each)
        } else {
            // Large values go one load at a time, or they would not fit in shared memory.
            let loads = ends.map(|end| self.member.in_block(end, identity, op));
            Combined { before: loads.map(|load| load.before), total: loads.map(|load| load.total) }
        };
        let piece = (1..LOADS).fold(threads.total[0], |sum, load| op(sum, threads.total[load]));
        let blocks = self.member.between_blocks(piece, identity, op);

        let mut earlier = op(self.carry, blocks.before);
        for (load, running) in running.iter().enumerate() {
            if batch.has(load) {
                let before = op(earlier, threads.before[load]);
                // SAFETY: the output is as long as the values.
                unsafe { batch.store(&self.out, load, |lane| op(before, running[lane])) };
            }
            earlier = op(earlier, threads.total[load]);
        }
        self.carry = op(self.carry, blocks.total);
    }
}
