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

impl<const K: usize> Axis<K> {
    /// The loop that a nest lacks.
    pub const NONE: Self = Self { extent: 1, strides: [0; K] };

    /// Moves each address on by so many steps.
    #[inline]
    pub fn advance(&self, addresses: &mut [u64; K], steps: usize) {
        for (address, stride) in addresses.iter_mut().zip(self.strides) {
            *address = address.wrapping_add_signed(stride * steps as i64);
        }
    }
}

/// Loops over `K` operands, the fastest first. No extent is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nest<const K: usize> {
    /// Each operand's first address.
    pub origins: [u64; K],
    pub axes: SmallVec<Axis<K>, 4>,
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
        self.simplify(lead);
        self
    }

    pub fn simplify(&mut self, lead: usize) {
        self.axes.retain(|axis| axis.extent > 1);
        for axis in self.axes.iter_mut().filter(|axis| axis.strides[lead] < 0) {
            axis.advance(&mut self.origins, axis.extent - 1);
            axis.strides = axis.strides.map(|stride| -stride);
        }
        self.axes.sort_by_key(|axis| axis.strides[lead]);
        self.merge();
    }

    /// Merges evenly spaced neighbours, which leaves the visits and their order as they were.
    pub fn merge(&mut self) {
        self.axes.dedup_by(|slow, fast| {
            let even = (0..K).all(|k| slow.strides[k] == fast.strides[k] * fast.extent as i64);
            fast.extent *= if even { slow.extent } else { 1 };
            even
        });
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

    /// How many of operand `k`'s items of `size` bytes follow one another before the first gap.
    pub fn dense_len(&self, k: usize, size: usize) -> usize {
        let follows = |len: usize, axis: &Axis<K>| {
            if axis.strides[k] == (len * size) as i64 { Ok(len * axis.extent) } else { Err(len) }
        };
        self.axes.iter().try_fold(1, follows).unwrap_or_else(|len| len)
    }

    /// Whether all do.
    pub fn is_dense(&self, k: usize, size: usize) -> bool {
        self.dense_len(k, size) == self.len()
    }

    /// Removes the fastest loop if it has these strides, and returns its extent. Otherwise that is 1.
    pub fn take_run(&mut self, strides: [i64; K]) -> usize {
        if self.axes.first().is_some_and(|axis| axis.strides == strides) {
            self.axes.remove(0).extent
        } else {
            1
        }
    }

    /// The loop along which operand `k` takes its shortest steps.
    pub fn fastest_axis(&self, k: usize) -> Option<usize> {
        (0..self.axes.len())
            .filter(|&axis| self.axes[axis].strides[k] != 0)
            .min_by_key(|&axis| self.axes[axis].strides[k].abs())
    }

    /// The first two loops.
    pub fn plane(&self) -> [Axis<K>; 2] {
        [0, 1].map(|axis| self.axes.get(axis).copied().unwrap_or(Axis::NONE))
    }

    /// Calls `visit` with the first addresses of each such plane.
    pub fn each_plane(&self, mut visit: impl FnMut([u64; K])) {
        fn descend<const K: usize>(axes: &[Axis<K>], mut at: [u64; K], visit: &mut impl FnMut([u64; K])) {
            let Some((slowest, others)) = axes.split_last() else { return visit(at) };
            for _ in 0..slowest.extent {
                descend(others, at, visit);
                slowest.advance(&mut at, 1);
            }
        }
        descend(self.axes.get(2..).unwrap_or_default(), self.origins, &mut visit);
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

    /// The copy of operand `k`, in the order of the loops, to items of `size` bytes from `address` on. `core` has the
    /// extents and strides of its axes within the loops, the fastest first.
    pub fn packing(&self, k: usize, core: &[(usize, isize)], address: u64, size: usize) -> Nest<2> {
        let core = core.iter().map(|&(extent, stride)| (extent, stride as i64));
        let loops = self.axes.iter().map(|axis| (axis.extent, axis.strides[k]));
        let axes = core.chain(loops).map(|(extent, stride)| Axis { extent, strides: [0, stride] });
        Nest { origins: [0, self.origins[k]], axes: axes.collect() }.with_dense(0, address, size)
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

    #[test]
    fn boxes_cover_the_loops_within_their_limit() {
        let whole = nest(&[(3, [1, 100]), (5, [3, -1]), (4, [20, 7]), (2, [90, 1000])]);
        let mut expected = addresses(&whole);
        expected.sort_unstable();
        for max_len in 0..130 {
            for boxes in [whole.cut(whole.box_sides(max_len, [1, 1])), whole.launches(max_len, 4, |_| 1)] {
                let boxes: Vec<_> = boxes.iter().collect();
                assert!(boxes.iter().all(|piece| piece.len() <= max_len.max(1)));
                let mut found: Vec<_> = boxes.iter().flat_map(addresses).collect();
                found.sort_unstable();
                assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn launches_keep_the_runs_of_crossed_operands() {
        let first = |axes: &[(usize, [i64; 2])]| {
            let piece = nest(axes).launches(MAX_COUNT, 8, |_| 1).get(0);
            Vec::from_iter(piece.axes.iter().map(|axis| axis.extent))
        };
        assert_eq!(first(&[(3 << 29, [1, 2]), (2, [3 << 29, 1])]), [1 << 29, 2]);
        assert_eq!(first(&[(64, [1, 1 << 27]), (1 << 21, [64, 64]), (64, [1 << 27, 1])]), [64, 1 << 18, 64]);
        // Where the runs are long anyway, the slowest loop is cut.
        assert_eq!(first(&[(1 << 16, [1, 1 << 16]), (1 << 16, [1 << 16, 1])]), [1 << 16, 1 << 14]);
        assert_eq!(first(&[((1 << 21) + 1, [1, 1024]), (1024, [(1 << 21) + 1, 1])]), [(1 << 21) + 1, 480]);
        assert_eq!(first(&[(64, [1, 1]), (1 << 26, [64, 128])]), [64, 1 << 24]);
    }

    #[test]
    fn launches_on_all_pairs_take_few_rows_of_each_operand() {
        let pairs = nest(&[(10_000, [0, 4000]), (10_000, [4000, 0])]);
        let piece = pairs.launches(1 << 14, 8, |_| 4000).get(0);
        assert_eq!(Vec::from_iter(piece.axes.iter().map(|axis| axis.extent)), [256, 64]);
    }

    #[test]
    fn boxes_give_long_runs_to_the_operands_that_weigh() {
        let crossed = nest(&[(1000, [4, 4000]), (1000, [4000, 4])]);
        assert_eq!(crossed.box_sides(4096, [4, 4])[..], [64, 64]);
        assert_eq!(crossed.box_sides(512, [4, 0])[..], [512, 1]);
        assert_eq!(crossed.box_sides(512, [4, 4096])[..], [1, 512]);
    }
}
