//! A team's running combination.

use super::exchange::{Member, Reach};
use super::params::Geometry;
use super::sequence::{Source, Vectors, vectors_of};
use super::traverse::{Batch, Sink};
use crate::element::Element;
use crate::vector::Vector;
use crate::view::TeamOut;

impl Member<'_> {
    /// A team in one block goes through the values once. Blocks meet too slowly to do that at every batch. So
    /// each of their warps takes a piece, and goes through it twice: for its total, which they exchange, and then
    /// from the cache for the results.
    #[inline(always)]
    pub fn scan<T: Element>(
        self,
        out: TeamOut<T, 1>,
        values: impl Source<Item = T>,
        identity: T,
        op: impl Fn(T, T) -> T,
    ) {
        let (len, Geometry { lanes, blocks, piece, .. }) = (values.count(), self.geometry);
        let alone = self.is_alone();
        // The threads that share a piece, and which of a round's pieces is theirs.
        let sharing = if alone { lanes } else { self.near };
        let [pieces, own] = [blocks * lanes, self.part * lanes + self.lane()]
            .map(|threads| (threads >> sharing.trailing_zeros()) as usize);
        let piece =
            if alone { len } else { len.div_ceil(pieces).next_multiple_of(Vector::SIZE).min(piece as usize) };
        let member =
            Member { geometry: Geometry { lanes: sharing, blocks: 1, ..self.geometry }, part: 0, ..self };

        let mut scan = Scan { member, out, carry: identity, writes: alone, identity, op: &op };
        // The combination of all values up to the end of this block's last pieces.
        let (mut start, mut carry, mut reach) =
            (if alone { 0 } else { own * piece }, identity, Reach::Earlier);
        // One loop for both passes, so that the code is generated once.
        loop {
            member.traverse(values, start.min(len)..len.min(start + piece), &mut scan);
            if !scan.writes {
                let warps = self.between_warps(scan.carry, identity, &op);
                let earlier = op(carry, self.between_blocks(warps.total, identity, &op, reach));
                (scan.carry, carry, reach) =
                    (op(earlier, warps.before), op(earlier, warps.total), Reach::SinceLast);
            } else if alone || start + (pieces - own) * piece >= len {
                return;
            } else {
                (scan.carry, start) = (identity, start + pieces * piece);
            }
            scan.writes = !scan.writes;
        }
    }
}

struct Scan<'a, T, F> {
    member: Member<'a>,
    out: TeamOut<'a, T, 1>,
    /// The combination of all values up to the end of the last batch.
    carry: T,
    /// If not, only the carry is wanted.
    writes: bool,
    identity: T,
    op: F,
}

impl<T: Element, F> Vectors for Scan<'_, T, F> {
    vectors_of!(out: TeamOut<T, 1>);
}

impl<T: Element, F: Fn(T, T) -> T> Sink<T> for Scan<'_, T, F> {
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
        let threads = self.member.in_warp(ends, [identity; LOADS], each);
        let own = (1..LOADS).fold(threads.total[0], |sum, load| op(sum, threads.total[load]));
        let warps = self.member.between_warps(own, identity, op);
        let mut earlier = op(self.carry, warps.before);
        self.carry = op(self.carry, warps.total);
        if !self.writes {
            return;
        }
        for (load, running) in running.iter().enumerate() {
            if batch.has(load) {
                let before = op(earlier, threads.before[load]);
                // SAFETY: the output is as long as the values.
                unsafe { batch.store(&self.out, load, |lane| op(before, running[lane])) };
            }
            earlier = op(earlier, threads.total[load]);
        }
    }
}
