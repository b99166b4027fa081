//! The collectives as the CPU does them: each of a team's threads takes one run of the values, in loops that the
//! compiler can vectorise. They are plain loops, since it might not inline a closure that reads the values.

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

/// A scan of at most so many values carries one running value, which saves it a second operation on each.
const SHORT_SCAN: usize = 256;

/// The value at `index`, which must exist.
#[inline(always)]
unsafe fn value<S: Source>(values: S, index: usize) -> S::Item {
    // SAFETY: passed on to the caller.
    unsafe { values.pick(&values.rest(index).load(1), 0, 1) }
}

/// Combines some values, which must exist, in any order.
#[inline(always)]
unsafe fn combine<T: Element>(
    values: impl Source<Item = T>,
    Range { mut start, end }: Range<usize>,
    identity: T,
    op: impl Fn(T, T) -> T,
) -> T {
    // The compiler may reorder integers itself, and lanes only get in its way.
    let integer = const { matches!(T::NUMBER, Some(number) if number.is_integer()) };
    let mut lanes = [identity; LANES];
    // SAFETY: passed on to the caller.
    unsafe {
        if !integer && end - start >= LANES {
            while end - start >= LANES {
                for (lane, sum) in lanes.iter_mut().enumerate() {
                    *sum = op(*sum, value(values, start + lane));
                }
                start += LANES;
            }
            halve(&mut lanes, 8, &op);
            halve(&mut lanes, 4, &op);
            halve(&mut lanes, 2, &op);
            halve(&mut lanes, 1, &op);
        }
        running(values, start..end, lanes[0], op, |_, _| ())
    }
}

/// Combines the first lanes with the next so many. A loop over such steps might not be unrolled, and would then keep the
/// lanes in memory.
#[inline(always)]
fn halve<T: Copy>(lanes: &mut [T; LANES], half: usize, op: impl Fn(T, T) -> T) {
    for lane in 0..half {
        lanes[lane] = op(lanes[lane], lanes[lane + half]);
    }
}

/// Combines some values, which must exist, in order onto `sum`. `visit` gets each one's index, and the combination up to it.
#[inline(always)]
unsafe fn running<T: Element>(
    values: impl Source<Item = T>,
    range: Range<usize>,
    mut sum: T,
    op: impl Fn(T, T) -> T,
    visit: impl Fn(usize, T),
) -> T {
    for index in range {
        // SAFETY: passed on to the caller.
        sum = op(sum, unsafe { value(values, index) });
        visit(index, sum);
    }
    sum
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
        // Round parts keep vectors aligned, and sums of ones exact.
        let share = len.div_ceil(self.geometry.blocks as usize).next_multiple_of(STRETCH);
        len.min(self.part as usize * share)..len.min((self.part as usize + 1) * share)
    }

    /// The same in stretches of at most `most`. If the block's threads take turns, they do so between those.
    #[inline(always)]
    fn stretches(&self, len: usize, most: Option<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let (Range { start, end }, turn) = (self.run_of(len), self.geometry.turn as usize);
        let (most, mut next) = (if turn > 0 { Some(turn.min(STRETCH)) } else { most }, Some(start));
        core::iter::from_fn(move || {
            let first = next?;
            if turn > 0 && first != start && (first - start) & (turn - 1) == 0 {
                arch::give_way();
            }
            next = most.map(|most| first + most).filter(|&next| next < end);
            Some(first..next.unwrap_or(end))
        })
    }

    #[inline(always)]
    pub fn fold_run<T: Element, F: Fn(T, T) -> T>(
        self,
        values: impl Source<Item = T>,
        fold: &mut Fold<T, F>,
    ) {
        // SAFETY: the values exist.
        unsafe {
            if values.count() < LANES && self.geometry.blocks == 1 {
                return fold.add(combine(values, 0..values.count(), fold.identity, &fold.op));
            }
            for stretch in self.stretches(values.count(), Some(STRETCH)) {
                fold.add(combine(values, stretch, fold.identity, &fold.op));
            }
        }
    }

    /// The first value of this thread's run that no other `wins` against, and its index. Finding the value vectorises,
    /// and then only one stretch is searched.
    #[inline(always)]
    pub fn best_of_run<T: Element>(
        self,
        values: impl Source<Item = T>,
        worst: T,
        wins: impl Fn(T, T) -> bool,
    ) -> Option<(usize, T)> {
        let (mut best, mut place) = (worst, 0..0);
        // SAFETY: the values exist.
        unsafe {
            for stretch in self.stretches(values.count(), Some(STRETCH)) {
                let top = combine(values, stretch.clone(), worst, |a, b| if wins(b, a) { b } else { a });
                if place.is_empty() || wins(top, best) {
                    (best, place) = (top, stretch);
                }
            }
            let mut index = place.start;
            while index + 1 < place.end && wins(best, value(values, index)) {
                index += 1;
            }
            (!place.is_empty()).then_some((index, best))
        }
    }

    /// `out` must be as long as the values.
    #[inline(always)]
    pub unsafe fn assign_run<T: Element>(self, out: TeamOut<T, 1>, values: impl Source<Item = T>) {
        for stretch in self.stretches(values.count(), None) {
            for index in stretch {
                // SAFETY: the element exists, and is this thread's.
                unsafe { put(&out, index, value(values, index)) };
            }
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
        let len = values.count();
        // SAFETY: each element exists, and is this thread's.
        unsafe {
            if len <= SHORT_SCAN && self.geometry.blocks == 1 {
                running(values, 0..len, identity, &op, |index, sum| put(&out, index, sum));
                return;
            }
            // Each stretch starts afresh, or a long float sum would come to lose its small values.
            let mut own = Fold::new(identity, &op);
            if self.part + 1 < self.geometry.blocks {
                for stretch in self.stretches(len, Some(STRETCH)) {
                    own.add(running(values, stretch, identity, &op, |_, _| ()));
                }
            }
            let before = self.between_blocks(own.total(), identity, &op, Reach::Earlier);
            let mut done = Fold::new(identity, &op);
            for stretch in self.stretches(len, Some(STRETCH)) {
                let carry = op(before, done.total());
                done.add(running(values, stretch, identity, &op, |index, sum| {
                    put(&out, index, op(carry, sum))
                }));
            }
        }
    }
}
