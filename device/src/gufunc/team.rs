//! The threads that share one row of a team gufunc.

use core::cell::Cell;

use super::exchange::{Member, Reach};
use super::params::{Geometry, Switch};
use super::sequence::Sequence;
use super::traverse::{Assign, Fold};
use crate::arch;
use crate::element::Element;
use crate::number::{Number, Real};
use crate::view::{TeamOut, unravel};
use crate::warp::WARP_SIZE;

/// The threads that work on one row: one, part of a warp, a block or many blocks, as the shapes
/// call for.
///
/// Every thread of a team runs the whole body. Each method here splits its work among them and gives
/// them all the same result, so the body reads as if one thread ran it. It must not branch on
/// anything that differs between them, such as [`thread`](crate::thread)'s indices. The closures that it is given run
/// on one thread each, so they cannot use the team: their `Sync` bounds see to that.
#[derive(Clone, Copy)]
pub struct Team<'a>(Member<'a>);

impl<'a> Team<'a> {
    #[inline(always)]
    pub(super) fn solo(rounds: &'a Cell<u32>) -> Self {
        Self::within_warp(Geometry::SOLO, 0, rounds)
    }

    /// One of `geometry.blocks` threads of the CPU.
    #[inline(always)]
    pub(super) fn serial(geometry: Geometry, part: u32, row: u32, rounds: &'a Cell<u32>) -> Self {
        let geometry = Geometry { lanes: 1, spacing: 1, ..geometry };
        Self(Member { geometry, large: true, serial: true, near: 1, thread: 0, part, row, rounds })
    }

    #[inline(always)]
    pub(super) fn within_warp(geometry: Geometry, thread: u32, rounds: &'a Cell<u32>) -> Self {
        let geometry = Geometry { spacing: 1, blocks: 1, prefetch: Switch::new(false), ..geometry };
        Self(Member {
            geometry,
            large: false,
            serial: false,
            near: geometry.lanes,
            thread,
            part: 0,
            row: 0,
            rounds,
        })
    }

    #[inline(always)]
    pub(super) fn across_blocks(
        geometry: Geometry,
        thread: u32,
        part: u32,
        row: u32,
        rounds: &'a Cell<u32>,
    ) -> Self {
        let near = geometry.lanes.min((WARP_SIZE >> geometry.spacing.trailing_zeros()).max(1));
        Self(Member { geometry, large: true, serial: false, near, thread, part, row, rounds })
    }

    /// Which of its block's teams `thread` is in.
    #[inline(always)]
    pub(super) fn slot(geometry: &Geometry, thread: u32) -> u32 {
        if geometry.spacing == 1 {
            thread >> geometry.lanes.trailing_zeros()
        } else {
            thread & (geometry.spacing - 1)
        }
    }

    #[inline(always)]
    pub(super) fn is_leader(&self) -> bool {
        self.0.lane() == 0 && self.0.part == 0
    }

    /// The number of threads in the team.
    #[inline(always)]
    pub fn size(self) -> usize {
        (self.0.geometry.lanes * self.0.geometry.blocks) as usize
    }

    /// Combines the values with `op`, which must be associative and commutative, and leave a value
    /// as it is when combined with `identity`.
    #[inline(always)]
    pub fn reduce<T: Element>(
        self,
        values: impl Sequence<Item = T>,
        identity: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let mut fold = Fold::new(identity, &op);
        if self.0.serial {
            self.0.fold_run(values, &mut fold)
        } else {
            self.0.traverse(values, 0..values.count(), &mut fold)
        }
        let total = self.0.in_block(fold.total(), identity, &op);
        self.0.between_blocks(total, identity, &op, Reach::All)
    }

    /// The sum. Integers wrap, and floats are about as accurate as in a pairwise sum.
    #[inline(always)]
    pub fn sum<T: Number>(self, values: impl Sequence<Item = T>) -> T {
        self.reduce(values, T::ZERO, T::plus)
    }

    /// The largest value: NaN if there is one, and [`Real::LOWEST`] if there are no values.
    #[inline(always)]
    pub fn max<T: Real>(self, values: impl Sequence<Item = T>) -> T {
        self.reduce(values, T::LOWEST, T::larger)
    }

    /// The smallest value: NaN if there is one, and [`Real::HIGHEST`] if there are no values.
    #[inline(always)]
    pub fn min<T: Real>(self, values: impl Sequence<Item = T>) -> T {
        self.reduce(values, T::HIGHEST, T::smaller)
    }

    /// The index of the first largest value or, if there is one, of the first NaN.
    ///
    /// # Panics
    /// If there are no values.
    #[inline(always)]
    #[track_caller]
    pub fn argmax<T: Real>(self, values: impl Sequence<Item = T>) -> usize {
        self.0.arg_best(values, T::LOWEST, |a, b| a > b)
    }

    /// The index of the first smallest value or, if there is one, of the first NaN.
    ///
    /// # Panics
    /// If there are no values.
    #[inline(always)]
    #[track_caller]
    pub fn argmin<T: Real>(self, values: impl Sequence<Item = T>) -> usize {
        self.0.arg_best(values, T::HIGHEST, |a, b| a < b)
    }

    /// Writes the values to `out`.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    #[track_caller]
    pub fn assign<T: Element>(self, out: TeamOut<T, 1>, values: impl Sequence<Item = T>) {
        assert!(out.len() == values.count(), "`assign` needs as many values as the output has elements");
        if self.0.serial {
            // SAFETY: the lengths are equal.
            unsafe { self.0.assign_run(out, values) }
        } else {
            self.0.traverse(values, 0..values.count(), &mut Assign(out))
        }
    }

    /// Writes the running combination of the values to `out`: `v0`, `op(v0, v1)`, and so on. `op`
    /// must be associative, and leave a value as it is when combined with `identity`. A large team computes each value
    /// twice.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    #[track_caller]
    pub fn scan<T: Element>(
        self,
        out: TeamOut<T, 1>,
        values: impl Sequence<Item = T>,
        identity: T,
        op: impl Fn(T, T) -> T + Sync,
    ) {
        assert!(out.len() == values.count(), "`scan` needs as many values as the output has elements");
        if self.0.serial {
            // SAFETY: the lengths are equal.
            return unsafe { self.0.scan_run(out, values, identity, op) };
        }
        self.0.scan(out, values, identity, op);
    }

    /// Calls `update` once for each element of `out`, with its index and its present value, and
    /// stores the result.
    #[inline(always)]
    pub fn for_each<T: Element, const N: usize>(
        self,
        out: TeamOut<T, N>,
        update: impl Fn([usize; N], &mut T) + Sync,
    ) {
        let Geometry { lanes, blocks, .. } = self.0.geometry;
        let (share, step) = match self.0.serial {
            true => (self.0.run_of(out.len()), 1),
            false => ((self.0.part * lanes + self.0.lane()) as usize..out.len(), (lanes * blocks) as usize),
        };
        for position in crate::thread::counting(share.start, step, share.end) {
            let index = unravel(position, &out.shape());
            // SAFETY: the index is inside the shape, and each position is one thread's.
            unsafe {
                let mut value = arch::load(out.address(index));
                update(index, &mut value);
                arch::store(out.address(index), value);
            }
        }
    }
}
