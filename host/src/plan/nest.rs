//! The loops that walk several arrays together, made as few and as long as possible.

use ndcuda_device::divisor::{Axes, MAX_COUNT};
use ndcuda_device::lattice::{Lattice, MAX_AXES};
use smallvec::SmallVec;

use crate::raw::RawArray;

/// One loop, and each operand's stride along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis<const K: usize> {
    pub extent: usize,
    pub strides: [i64; K],
}

/// Loops over `K` operands, the fastest first. No extent is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nest<const K: usize> {
    /// Each operand's first address.
    pub origins: [u64; K],
    pub axes: SmallVec<[Axis<K>; 4]>,
}

impl Nest<2> {
    /// The elements of two arrays of one shape, in the memory order of the first.
    pub fn pair(lead: &RawArray, other: &RawArray) -> Self {
        let axis = |((extent, lead), (_, other))| Axis { extent, strides: [lead as i64, other as i64] };
        let axes = lead.layout.axes().zip(other.layout.axes()).map(axis).collect();
        Self { origins: [lead.address(), other.address()], axes }.simplified(0)
    }

    /// The same loops with the operands exchanged.
    pub fn swapped(mut self) -> Self {
        self.origins.reverse();
        self.axes.iter_mut().for_each(|axis| axis.strides.reverse());
        self
    }
}

impl<const K: usize> Nest<K> {
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The same tuples of elements, visited in the order of operand `lead`'s memory, with axes of
    /// extent 1 dropped and evenly spaced neighbours merged.
    pub fn simplified(mut self, lead: usize) -> Self {
        self.axes.retain(|axis| axis.extent > 1);
        for axis in self.axes.iter_mut().filter(|axis| axis.strides[lead] < 0) {
            advance(&mut self.origins, axis, axis.extent - 1);
            axis.strides = axis.strides.map(|stride| -stride);
        }
        self.axes.sort_by_key(|axis| axis.strides[lead]);
        self.axes.dedup_by(|slow, fast| {
            let even = (0..K).all(|k| slow.strides[k] == fast.strides[k] * fast.extent as i64);
            fast.extent *= if even { slow.extent } else { 1 };
            even
        });
        self
    }

    /// The part of `array`, which is operand `k`, that the loops visit. They replace its first `rank` axes.
    pub fn part_of(&self, k: usize, array: &RawArray, rank: usize) -> RawArray {
        let loops = self.axes.iter().rev().map(|axis| (axis.extent, axis.strides[k] as isize));
        let mut part = array.clone();
        (part.layout.shape, part.layout.strides) = loops.chain(array.layout.axes().skip(rank)).unzip();
        part.layout.offset += self.origins[k].wrapping_sub(array.address()) as isize;
        part
    }

    /// Whether every loop moves operand `k`, so that it is broadcast along none.
    pub fn moves_throughout(&self, k: usize) -> bool {
        self.axes.iter().all(|axis| axis.extent == 1 || axis.strides[k] != 0)
    }

    /// Whether operand `k`'s items of `size` bytes follow one another without gaps.
    pub fn is_dense(&self, k: usize, size: usize) -> bool {
        let follows = |expected: i64, axis: &Axis<K>| {
            (axis.strides[k] == expected).then(|| expected * axis.extent as i64)
        };
        self.axes.iter().try_fold(size as i64, follows).is_some()
    }

    /// The same loops, with operand `k` replaced by items of `size` bytes from `address` on.
    pub fn with_dense(&self, k: usize, address: u64, size: usize) -> Self {
        let (mut nest, mut stride) = (self.clone(), size as i64);
        nest.origins[k] = address;
        for axis in &mut nest.axes {
            axis.strides[k] = stride;
            stride *= axis.extent as i64;
        }
        nest
    }

    /// Cuts the loops into boxes of at most `max_len` positions and `max_axes` axes, in order.
    pub fn pieces(&self, max_len: usize, max_axes: usize) -> Pieces<'_, K> {
        let (mut whole, mut len) = (0, 1);
        while whole < self.axes.len().min(max_axes) && len * self.axes[whole].extent <= max_len {
            (whole, len) = (whole + 1, len * self.axes[whole].extent);
        }
        let extent = self.axes.get(whole).map_or(1, |axis| axis.extent);
        let most = if whole < max_axes { (max_len / len).max(1) } else { 1 };
        // A round step keeps the pieces of a dense array aligned, at the cost of at most an eighth of their length.
        let step = most & !((most / 16).next_power_of_two().min(256) - 1);
        let outer: usize = self.axes.iter().skip(whole + 1).map(|axis| axis.extent).product();
        Pieces { nest: self, whole, step, count: extent.div_ceil(step) * outer }
    }

    /// The loops as the built-in kernels take them, one for each launch.
    pub fn lattices(&self) -> impl Iterator<Item = Lattice<K>> {
        self.pieces(MAX_COUNT, MAX_AXES).iter().map(|piece| {
            let strides =
                std::array::from_fn(|axis| piece.axes.get(axis).map_or([0; K], |axis| axis.strides));
            Lattice { len: piece.len() as u32, axes: piece.extents(), origins: piece.origins, strides }
        })
    }

    pub fn extents<const N: usize>(&self) -> Axes<N> {
        Axes::new(self.axes.iter().map(|axis| axis.extent))
    }
}

fn advance<const K: usize>(origins: &mut [u64; K], axis: &Axis<K>, steps: usize) {
    for (origin, stride) in origins.iter_mut().zip(axis.strides) {
        *origin = origin.wrapping_add_signed(stride * steps as i64);
    }
}

/// The result of [`Nest::pieces`]: each has `whole` axes, and up to `step` indices of the next.
#[derive(Clone, Copy)]
pub struct Pieces<'a, const K: usize> {
    nest: &'a Nest<K>,
    whole: usize,
    step: usize,
    pub count: usize,
}

impl<'a, const K: usize> Pieces<'a, K> {
    pub fn get(&self, mut number: usize) -> Nest<K> {
        let (whole, rest) = self.nest.axes.split_at(self.whole);
        let mut piece = Nest { origins: self.nest.origins, axes: SmallVec::from_slice(whole) };
        let mut step = self.step;
        for axis in rest {
            let count = axis.extent.div_ceil(step);
            let start = number % count * step;
            advance(&mut piece.origins, axis, start);
            piece.axes.extend(
                Some(Axis { extent: step.min(axis.extent - start), ..*axis }).filter(|axis| axis.extent > 1),
            );
            (number, step) = (number / count, 1);
        }
        piece
    }

    pub fn iter(self) -> impl Iterator<Item = Nest<K>> + 'a {
        (0..self.count).map(move |number| self.get(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(nest: &Nest<2>) -> Vec<[u64; 2]> {
        nest.axes.iter().fold(vec![nest.origins], |inner, axis| {
            let moved = |index: usize, at: &[u64; 2]| {
                [0, 1].map(|k| at[k].wrapping_add_signed(index as i64 * axis.strides[k]))
            };
            (0..axis.extent).flat_map(|index| inner.iter().map(move |at| moved(index, at))).collect()
        })
    }

    fn nest(axes: &[(usize, [i64; 2])]) -> Nest<2> {
        Nest {
            origins: [1000, 5000],
            axes: axes.iter().map(|&(extent, strides)| Axis { extent, strides }).collect(),
        }
    }

    #[test]
    fn simplifying_keeps_the_pairs_and_merges_what_it_can() {
        let before = nest(&[(2, [-12, -24]), (1, [7, 7]), (5, [24, 0]), (3, [4, 8])]);
        let after = before.clone().simplified(0);
        assert_eq!(after.axes[..], nest(&[(6, [4, 8]), (5, [24, 0])]).axes[..]);
        let mut expected = addresses(&before);
        expected.sort_unstable();
        assert_eq!(addresses(&after), expected);
    }

    #[test]
    fn pieces_of_odd_rows_start_on_vectors() {
        let whole = Nest { origins: [0, 0], ..nest(&[(1001, [1, 1]), (1000, [1001, 0])]) };
        assert!(whole.pieces(300_000, 2).iter().all(|piece| piece.origins[0] % 16 == 0));
    }

    #[test]
    fn pieces_cover_the_loops_in_order_within_their_limits() {
        let whole = nest(&[(3, [1, 100]), (5, [3, -1]), (4, [20, 7]), (2, [90, 1000])]);
        for (max_len, max_axes) in (1..130).flat_map(|len| (1..5).map(move |axes| (len, axes))) {
            let pieces: Vec<_> = whole.pieces(max_len, max_axes).iter().collect();
            assert!(pieces.iter().all(|piece| piece.len() <= max_len && piece.axes.len() <= max_axes));
            assert_eq!(pieces.iter().flat_map(addresses).collect::<Vec<_>>(), addresses(&whole));
        }
    }
}
