//! A team's search for the first largest or smallest value.

use super::exchange::{Member, Reach};
use super::sequence::{Source, Vectors};
use super::traverse::{Batch, Sink};
use crate::element::Element;
use crate::number::{Number, Real, is_nan};
use crate::vector::Vector;

impl Member<'_> {
    /// The index of the first NaN or, if there is none, of the first value that no other `beats`.
    #[inline(always)]
    #[track_caller]
    pub fn arg_best<T: Real>(
        self,
        values: impl Source<Item = T>,
        worst: T,
        beats: impl Fn(T, T) -> bool,
    ) -> usize {
        assert!(values.count() > 0, "an empty row has no argmax or argmin");
        let wins = |a: T, b: T| beats(a, b) | (is_nan(a) & !is_nan(b));
        let none = Candidate { index: u64::MAX, value: worst };
        let mut search = Search { best: none, worst, wins };
        if !self.serial {
            self.traverse(values, 0..values.count(), &mut search);
        } else if let Some((index, value)) = self.best_of_run(values, worst, wins) {
            search.best = Candidate { index: index as u64, value };
        }
        let better = |a: Candidate<T>, b| a.or_better(b, wins);
        self.between_blocks(self.in_block(search.best, none, better), none, better, Reach::All).index as usize
    }
}

struct Search<T, W> {
    best: Candidate<T>,
    worst: T,
    wins: W,
}

impl<T, W> Vectors for Search<T, W> {}

impl<T: Real, W: Fn(T, T) -> bool> Sink<T> for Search<T, W> {
    const STORES: bool = false;

    /// A batch's values are in order, so within it a tie needs no comparison of indices, and each place is a constant.
    #[inline(always)]
    unsafe fn take<const LOADS: usize>(&mut self, batch: Batch<LOADS>, value: impl Fn(usize, usize) -> T) {
        const LANES: u32 = Vector::SIZE as u32;
        const { assert!(LOADS * Vector::SIZE <= 256, "a place is a byte") };
        let (mut top, mut place) = (self.worst, 0);
        // A small integer and its place share a word, so that one maximum finds both.
        let small = const { size_of::<T>() <= 2 && T::TYPE.is_integer() };
        let (flip, mut key) = (if (self.wins)(T::ONE, T::ZERO) { 0 } else { -1 }, i32::MIN);
        for load in 0..LOADS {
            if batch.has(load) {
                for lane in 0..batch.width {
                    let (value, own) = (value(load, lane), load as u32 * LANES + lane as u32);
                    if small {
                        key = key.max((value.convert::<i32>() ^ flip) * 256 + i32::from(!(own as u8)));
                    } else if (self.wins)(value, top) {
                        (top, place) = (value, own);
                    }
                }
            }
        }
        if small {
            (top, place) = (((key >> 8) ^ flip).convert(), (!(key as u8)).into());
        }
        if batch.has(0) {
            let index = batch.index((place / LANES) as usize) + (place % LANES) as usize;
            self.best = self.best.or_better(Candidate { index: index as u64, value: top }, &self.wins);
        }
    }
}

/// A value, and where it was found.
#[derive(Clone, Copy)]
#[repr(C)]
struct Candidate<T> {
    index: u64,
    value: T,
}

impl<T: Copy> Candidate<T> {
    /// The winner or, on a tie, the earlier.
    #[inline(always)]
    fn or_better(self, other: Self, wins: impl Fn(T, T) -> bool) -> Self {
        let earlier = !wins(self.value, other.value) & (other.index < self.index);
        if wins(other.value, self.value) | earlier { other } else { self }
    }
}

// SAFETY: both fields are elements, and the only padding follows them.
unsafe impl<T: Real> Element for Candidate<T> {
    type Item = Self;

    const PADDED: bool = size_of::<T>() < size_of::<u64>();

    #[inline(always)]
    unsafe fn zero_padding(element: *mut u8) {
        let end = size_of::<u64>() + size_of::<T>();
        // SAFETY: the bytes are inside the element.
        unsafe { element.add(end).write_bytes(0, size_of::<Self>() - end) }
    }

    #[cfg(not(target_arch = "nvptx64"))]
    fn dtype() -> crate::dtype::DType {
        crate::dtype::DType::record::<Self>([
            ("index", 0, u64::dtype()),
            ("value", size_of::<u64>(), T::dtype()),
        ])
    }
}
