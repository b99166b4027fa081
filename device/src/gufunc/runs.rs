//! The collectives as the CPU does them: each of a team's threads takes one run of the values, in loops that the
//! compiler can vectorise.

use core::ops::Range;

use super::exchange::{Member, Reach};
use super::sequence::Source;
use super::traverse::Fold;
use crate::arch;
use crate::element::Element;
use crate::view::TeamOut;

/// The values that a fold keeps apart, so that they fill a few vectors.
const LANES: usize = 16;

/// The values that it takes before it combines those.
const STRETCH: usize = 64 * LANES;

/// The value at `index`, which must exist.
#[inline(always)]
unsafe fn value<S: Source>(values: S, index: usize) -> S::Item {
    // SAFETY: passed on to the caller.
    unsafe { values.pick(&values.load(index, 1), 0, 1) }
}

/// Writes an element that exists. Only a plain store vectorises, and only the other zeroes padding.
#[inline(always)]
unsafe fn put<T: Element>(out: &TeamOut<T, 1>, index: usize, value: T) {
    // SAFETY: passed on to the caller.
    unsafe {
        if T::PADDED { arch::store(out.address([index]), value) } else { out.address([index]).write(value) }
    }
}

impl Member<'_> {
    /// This thread's part of `0..len`.
    #[inline(always)]
    pub fn run_of(&self, len: usize) -> Range<usize> {
        if self.geometry.blocks == 1 {
            return 0..len;
        }
        let share = len.div_ceil(self.geometry.blocks as usize);
        len.min(self.part as usize * share)..len.min((self.part as usize + 1) * share)
    }

    #[inline(always)]
    pub fn fold_run<T: Element, F: Fn(T, T) -> T>(
        self,
        values: impl Source<Item = T>,
        fold: &mut Fold<T, F>,
    ) {
        let mut run = self.run_of(values.count());
        // SAFETY: each index is inside the run.
        unsafe {
            while run.len() >= LANES {
                let (mut lanes, steps) = ([fold.identity; LANES], run.len().min(STRETCH) / LANES);
                for first in (0..steps).map(|step| run.start + step * LANES) {
                    for (lane, sum) in lanes.iter_mut().enumerate() {
                        *sum = (fold.op)(*sum, value(values, first + lane));
                    }
                }
                for half in [8, 4, 2, 1] {
                    (0..half).for_each(|lane| lanes[lane] = (fold.op)(lanes[lane], lanes[lane + half]));
                }
                fold.add(lanes[0]);
                run.start += steps * LANES;
            }
            fold.add(run.fold(fold.identity, |sum, index| (fold.op)(sum, value(values, index))));
        }
    }

    /// `out` must be as long as the values.
    #[inline(always)]
    pub unsafe fn assign_run<T: Element>(self, out: TeamOut<T, 1>, values: impl Source<Item = T>) {
        for index in self.run_of(values.count()) {
            // SAFETY: the element exists, and is this thread's.
            unsafe { put(&out, index, value(values, index)) };
        }
    }

    /// `out` must be as long as the values.
    #[inline(always)]
    pub unsafe fn scan_run<T: Element>(
        self,
        out: TeamOut<T, 1>,
        values: impl Source<Item = T>,
        identity: T,
        op: impl Fn(T, T) -> T,
    ) {
        // SAFETY: each element exists, and is this thread's.
        unsafe {
            let (run, step) = (self.run_of(values.count()), |sum, index| op(sum, value(values, index)));
            let is_last = self.part + 1 == self.geometry.blocks;
            let own = if is_last { identity } else { run.clone().fold(identity, step) };
            let mut sum = self.between_blocks(own, identity, &op, Reach::Earlier);
            for index in run {
                sum = step(sum, index);
                put(&out, index, sum);
            }
        }
    }
}
