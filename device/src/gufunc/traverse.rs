//! The one loop under a team's collectives, and what each of them does with the values.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::exchange::Member;
use super::params::Geometry;
use super::sequence::{Source, Vectors, vectors_of};
use super::tuning::{ELEMENTS_IN_FLIGHT, VECTORS_IN_FLIGHT};
use crate::arch;
use crate::element::Element;
use crate::vector::Vector;
use crate::view::TeamOut;

impl Member<'_> {
    /// Feeds this thread's share of some values to `sink`: in vectors where alignment allows, and singly before
    /// and after those. They must start at a multiple of the widest vector.
    #[inline(always)]
    pub fn traverse<S: Source, K: Sink<S::Item>>(
        self,
        values: S,
        Range { start, end }: Range<usize>,
        sink: &mut K,
    ) {
        let width = const { if S::WIDTH < K::WIDTH { S::WIDTH } else { K::WIDTH } };
        let leads = [sink.lead(width), values.lead(width)];
        let lead = end.min(start + leads[0].or(leads[1]).unwrap_or(0));
        // Gathering pays for the sake of a vector store. Scattering coalesces only if the teams lie side by side.
        let pays = leads[usize::from(!K::STORES)].is_some() || (K::STORES && self.geometry.gathers.is_on());
        let wide = width > 1
            && self.geometry.vectors.is_on()
            && pays
            && values.is_aligned(lead, width)
            && sink.is_aligned(lead, width);
        if !wide {
            return self.singly(values, start..end, sink);
        }
        let vectors = lead..lead + (end - lead) / width * width;
        if const { !K::WAITS } {
            // Order does not matter, so a thread's first ragged value is on its way while it does its vectors.
            let (ragged, threads) =
                ((end - start - vectors.len()) as u32, self.geometry.lanes * self.geometry.blocks);
            let index = |number: u32| {
                start + number as usize + if start + (number as usize) < lead { 0 } else { vectors.len() }
            };
            let (mut number, mut loaded) =
                (self.part * self.geometry.lanes + self.lane(), MaybeUninit::uninit());
            // SAFETY: each ragged value exists, and is loaded before it is picked.
            unsafe {
                if number < ragged {
                    loaded.write(values.rest(index(number)).load(1));
                }
                self.batches::<S, K, VECTORS_IN_FLIGHT, false>(values, sink, vectors.clone(), width);
                while number < ragged {
                    let batch = Batch::<1> {
                        first: index(number),
                        left: None,
                        step: 1,
                        width: 1,
                        global: self.large,
                    };
                    sink.take(batch, |_, _| values.pick(loaded.assume_init_ref(), 0, 1));
                    number += threads;
                    if number < ragged {
                        loaded.write(values.rest(index(number)).load(1));
                    }
                }
            }
            return;
        }
        // A loop, so that the code for the ragged ends is generated once.
        let mut singles = start..lead;
        loop {
            self.batches::<S, K, 1, false>(values, sink, singles.clone(), 1);
            if singles.end == end {
                return;
            }
            self.batches::<S, K, VECTORS_IN_FLIGHT, false>(values, sink, vectors.clone(), width);
            singles = vectors.end..end;
        }
    }

    /// The same without vectors.
    #[inline(always)]
    fn singly<S: Source, K: Sink<S::Item>>(self, values: S, mut range: Range<usize>, sink: &mut K) {
        if const { K::WAITS } {
            // It keeps more for each load, and has no registers for as many.
            self.batches::<S, K, { ELEMENTS_IN_FLIGHT / 2 }, false>(values, sink, range, 1);
            return;
        }
        // Columns of small values need more loads in flight, and cannot afford a check on each.
        if const { S::WIDTH >= 4 } && self.geometry.spacing > 1 {
            range.start =
                self.batches::<S, K, { 2 * ELEMENTS_IN_FLIGHT }, true>(values, sink, range.clone(), 1);
        }
        self.batches::<S, K, ELEMENTS_IN_FLIGHT, false>(values, sink, range, 1);
    }

    /// Covers `range` in batches of `LOADS` loads of `width` values, or as much as `WHOLE` ones can, and says where it
    /// stopped. Within a warp, neighbouring threads load neighbouring memory; each warp's batch is one contiguous piece,
    /// and so is each block's.
    #[inline(always)]
    fn batches<S: Source, K: Sink<S::Item>, const LOADS: usize, const WHOLE: bool>(
        self,
        values: S,
        sink: &mut K,
        range: Range<usize>,
        width: usize,
    ) -> usize {
        let Geometry { lanes, blocks, .. } = self.geometry;
        let (near, piece) = (self.near, lanes * (width * LOADS) as u32);
        let (step, in_warp) = (near * width as u32, self.lane() & (near - 1));
        let mine = self.part * piece + ((self.lane() - in_warp) * LOADS as u32 + in_warp) * width as u32;
        let (mut start, stride) = (range.start, (piece * blocks) as usize);
        while start + if WHOLE { stride - 1 } else { 0 } < range.end {
            let left = (range.end - start).min(u32::MAX as usize) as u32;
            let batch = Batch::<LOADS> {
                first: start + mine as usize,
                left: (!WHOLE).then_some(left.saturating_sub(mine)),
                step,
                width,
                global: self.large,
            };
            let (mut loaded, mut next) = ([MaybeUninit::uninit(); LOADS], values.rest(batch.first));
            for (load, loaded) in loaded.iter_mut().enumerate() {
                if batch.has(load) {
                    // SAFETY: the load lies inside `range`, which is aligned if `width` is above 1.
                    loaded.write(unsafe { next.load(width) });
                }
                next = next.rest(step as usize);
            }
            if LOADS > 1 && self.geometry.prefetch.is_on() {
                for load in 0..LOADS {
                    if batch.index(load) + stride < range.end {
                        values.rest(batch.index(load) + stride).prefetch();
                    }
                }
            }
            // SAFETY: the sink asks only for loads that the batch has, and lanes below `width`.
            unsafe {
                sink.take(batch, |load, lane| values.pick(loaded[load].assume_init_ref(), lane, width))
            };
            start += stride;
        }
        start
    }
}

/// One thread's part of a batch: up to `LOADS` runs of `width` values, `step` apart.
#[derive(Clone, Copy)]
pub(super) struct Batch<const LOADS: usize> {
    first: usize,
    /// The values from the first on, unless there are enough for certain.
    left: Option<u32>,
    step: u32,
    pub width: usize,
    /// Whether outputs are in device memory for certain.
    global: bool,
}

impl<const LOADS: usize> Batch<LOADS> {
    #[inline(always)]
    pub fn has(&self, load: usize) -> bool {
        self.left.is_none_or(|left| load as u32 * self.step < left)
    }

    #[inline(always)]
    pub fn index(&self, load: usize) -> usize {
        self.first + (load as u32 * self.step) as usize
    }

    /// Writes one run of `out`, whose values `value` gives lane by lane.
    #[inline(always)]
    pub unsafe fn store<T: Element>(
        &self,
        out: &TeamOut<T, 1>,
        load: usize,
        mut value: impl FnMut(usize) -> T,
    ) {
        let [stride] = out.byte_strides();
        // SAFETY: the caller has this load, so its elements exist and are this thread's alone.
        unsafe {
            let to = out.address([self.first]).byte_offset(load as isize * (self.step as isize * stride));
            if self.width == 1 || out.has_gaps() {
                return (0..self.width)
                    .for_each(|lane| arch::store(to.byte_offset(lane as isize * stride), value(lane)));
            }
            let mut vector = Vector::UNSET;
            (0..self.width).for_each(|lane| vector.set(lane, value(lane)));
            let size = self.width * size_of::<T>();
            // The cache is for the inputs, which may be read again.
            if self.global && size == Vector::SIZE {
                arch::move_vector_past_cache(to.cast(), &vector);
            } else {
                vector.store_part(to.cast(), size);
            }
        }
    }
}

/// What a collective does with the values.
pub(super) trait Sink<T>: Vectors {
    /// Whether each batch waits for other threads.
    const WAITS: bool = false;

    /// Whether it writes each value.
    const STORES: bool = true;

    /// Takes a batch, whose values `value` gives by load and lane. If the sink waits, all the
    /// team's threads call this equally often, and the batches come in order.
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T);
}

/// Accumulates in levels, so that a long float sum adds numbers of like size.
pub(super) struct Fold<T, F> {
    levels: [T; 3],
    batches: u32,
    pub identity: T,
    pub op: F,
}

impl<T, F> Vectors for Fold<T, F> {}

impl<T: Element, F: Fn(T, T) -> T> Sink<T> for Fold<T, F> {
    const STORES: bool = false;

    #[inline(always)]
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T) {
        let (mut sum, op) = (self.identity, &self.op);
        for load in 0..LOADS {
            if batch.has(load) {
                sum = op(sum, (1..batch.width).fold(value(load, 0), |sum, lane| op(sum, value(load, lane))));
            }
        }
        self.add(sum);
    }
}

impl<T: Copy, F: Fn(T, T) -> T> Fold<T, F> {
    #[inline(always)]
    pub fn new(identity: T, op: F) -> Self {
        Self { levels: [identity; 3], batches: 0, identity, op }
    }

    /// The combination of all that was added, in that order.
    #[inline(always)]
    pub fn total(&self) -> T {
        let (op, [low, middle, high]) = (&self.op, self.levels);
        op(high, op(middle, low))
    }

    #[inline(always)]
    pub fn add(&mut self, sum: T) {
        let Self { levels, identity, op, .. } = self;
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

pub(super) struct Assign<'a, T>(pub TeamOut<'a, T, 1>);

impl<T: Element> Vectors for Assign<'_, T> {
    vectors_of!(0: TeamOut<T, 1>);
}

impl<T: Element> Sink<T> for Assign<'_, T> {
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
