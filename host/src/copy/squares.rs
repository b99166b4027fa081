//! The CPU's transposes, in squares of `LANES` vectors of `LANES` items. Operand 0 of a nest is the destination.

use std::ops::Range;

use ndcuda_device::arch::global;
use ndcuda_device::vector::Vector;

use crate::plan::{Axis, Nest};

/// A side of a plane with fewer items than this is worth joining to further axes.
const SHORT: usize = 32;

const CACHE_LINE: usize = 64;

/// The bytes of each of the destination's runs that are written while the source's next are fetched. With a quarter as
/// many, a transpose of 4096 × 4096 `f32`s takes twice as long.
const STRIP: usize = 4 * CACHE_LINE;

/// How far ahead the first strip is fetched. Without that, a transpose of 42 long rows of `f32`s takes twice as long.
const LINES_AHEAD: usize = 8;

/// Copies the nest, if each side has runs without gaps that cross the other's.
///
/// # Safety
/// Both operands must be host memory, and must not overlap.
pub unsafe fn try_copy<const LANES: usize>(nest: &Nest<2>) -> bool {
    let ([inner, mut outer], size) = (nest.plane(), (Vector::SIZE / LANES) as i64);
    if [inner.strides[0], outer.strides[1].abs()] != [size; 2] {
        return false;
    }
    let shortest = inner.extent.min(outer.extent);
    if let Some((rest, [from, to])) = (shortest < SHORT).then(|| join(nest, size)).flatten() {
        // SAFETY: passed on to the caller.
        rest.each_plane(|at| unsafe {
            transpose::<LANES>(at, [from.len(), to.len()], |j| to[j], |i| from[i])
        });
        return true;
    }
    let (backwards, extents) = (outer.strides[1] < 0, [inner.extent, outer.extent]);
    if backwards {
        outer.strides = outer.strides.map(|stride| -stride);
    }
    if shortest >= LANES {
        nest.each_plane(|mut at| {
            nest.axes[1].advance(&mut at, if backwards { outer.extent - 1 } else { 0 });
            let (to, from) = (|j| j as i64 * outer.strides[0], |i| i as i64 * inner.strides[1]);
            // SAFETY: passed on to the caller.
            unsafe { transpose::<LANES>(at, extents, to, from) }
        });
    }
    shortest >= LANES
}

/// Makes each side's run of as many axes as it can. Returns the other loops, after an empty plane; and for each item of
/// each side's run, its offset on the other side. `None` if a run is still too short to pay for those.
fn join(nest: &Nest<2>, size: i64) -> Option<(Nest<2>, [Vec<i64>; 2])> {
    let (mut rest, mut runs, mut lens) = (nest.clone(), [Vec::new(), Vec::new()], [1; 2]);
    let next = |rest: &Nest<2>, k: usize, len: usize| {
        rest.axes.iter().position(|axis| axis.strides[k] == len as i64 * size).map(|axis| (len, k, axis))
    };
    while let Some((_, k, axis)) = (0..2).filter_map(|k| next(&rest, k, lens[k])).min() {
        lens[k] *= runs[k].push_mut(rest.axes.remove(axis)).extent;
    }
    rest.axes.splice(0..0, [Axis::NONE; 2]);
    let offsets = |k: usize| {
        runs[k].iter().fold(vec![0], |run: Vec<i64>, axis: &Axis<2>| {
            let moved =
                |index: usize| run.iter().map(move |offset| offset + index as i64 * axis.strides[1 - k]);
            (0..axis.extent).flat_map(moved).collect()
        })
    };
    (lens[0].min(lens[1]) >= SHORT / 2).then(|| (rest, [offsets(0), offsets(1)]))
}

/// Moves item `j` of the source's run `i` to item `i` of the destination's run `j`, given where each run starts. The
/// last squares overlap those before.
unsafe fn transpose<const LANES: usize>(
    origins: [u64; 2],
    [width, height]: [usize; 2],
    to: impl Fn(usize) -> i64,
    from: impl Fn(usize) -> i64,
) {
    let starts =
        |part: Range<usize>, extent: usize| part.step_by(LANES).map(move |start| start.min(extent - LANES));
    let vector = |k: usize, run: i64, item: usize| {
        global::<Vector>(origins[k].wrapping_add_signed(run) + (item * Vector::SIZE / LANES) as u64)
    };
    let [strip, line] = [STRIP, CACHE_LINE].map(|bytes| bytes / Vector::SIZE * LANES);
    for first in (0..width).step_by(strip) {
        for top in starts(0..height, height) {
            let on_new_line = top % line == 0 || top + LANES == height;
            for left in starts(first..width.min(first + strip), width) {
                // The processor cannot foresee so many runs. Only the first strip has none before it to fetch them.
                if on_new_line && first == 0 {
                    (0..LANES).for_each(|i| prefetch(vector(1, from(left + i), top + LINES_AHEAD * line)));
                }
                if on_new_line && left + strip + LANES <= width {
                    (0..LANES).for_each(|i| prefetch(vector(1, from(left + strip + i), top)));
                }
                // SAFETY: the square is inside the runs, on both sides.
                unsafe {
                    let square = std::array::from_fn(|i| vector(1, from(left + i), top).read_unaligned());
                    let square = transposed::<LANES>(square);
                    (0..LANES).for_each(|j| vector(0, to(top + j), left).write_unaligned(square[j]));
                }
            }
        }
    }
}

/// So many perfect shuffles of a square's halves transpose it.
#[inline(always)]
fn transposed<const LANES: usize>(mut square: [Vector; LANES]) -> [Vector; LANES] {
    for _ in 0..LANES.ilog2() {
        let before = square;
        for i in 0..LANES / 2 {
            [square[2 * i], square[2 * i + 1]] = interleave::<LANES>(before[i], before[i + LANES / 2]);
        }
    }
    square
}

#[inline(always)]
fn prefetch(_vector: *const Vector) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_vector.cast())
    }
}

/// The lanes of `a` and `b` in turn. They may be padding, which only assembly may hold in a register.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn interleave<const LANES: usize>(a: Vector, b: Vector) -> [Vector; 2] {
    type Register = std::mem::MaybeUninit<std::arch::x86_64::__m128i>;
    // SAFETY: any bytes are valid in both types, and the instructions touch only those registers.
    unsafe {
        let [mut low, mut high, b] = std::mem::transmute::<[Vector; 3], [Register; 3]>([a, a, b]);
        macro_rules! unpack {
            ($lanes:literal) => {
                std::arch::asm!(
                    concat!("punpckl", $lanes, " {low}, {b}"),
                    concat!("punpckh", $lanes, " {high}, {b}"),
                    low = inout(xmm_reg) low, high = inout(xmm_reg) high, b = in(xmm_reg) b,
                    options(pure, nomem, nostack, preserves_flags),
                )
            };
        }
        match LANES {
            16 => unpack!("bw"),
            8 => unpack!("wd"),
            4 => unpack!("dq"),
            _ => unpack!("qdq"),
        }
        std::mem::transmute([low, high])
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn interleave<const LANES: usize>(a: Vector, b: Vector) -> [Vector; 2] {
    let (mut both, size) = ([Vector::UNSET; 2], Vector::SIZE / LANES);
    for lane in 0..2 * LANES {
        // SAFETY: each lane is inside its vectors.
        unsafe {
            let from = std::ptr::from_ref([&a, &b][lane % 2]).cast::<u8>().add(lane / 2 * size);
            both.as_mut_ptr().cast::<u8>().add(lane * size).copy_from_nonoverlapping(from, size);
        }
    }
    both
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reverses the axes of a C-order array, in items of `16 / LANES` bytes.
    fn check<const LANES: usize>(shape: &[usize]) {
        let (size, len) = (Vector::SIZE / LANES, shape.iter().product::<usize>());
        let from = Vec::from_iter((0..len * size).map(|byte| (byte % 251) as u8));
        let mut to = vec![0u8; from.len()];
        let steps = |axis: usize| {
            [&shape[..axis], &shape[axis + 1..]].map(|axes| size * axes.iter().product::<usize>())
        };
        let mut axes = Vec::from_iter(
            (0..shape.len())
                .map(|axis| Axis { extent: shape[axis], strides: steps(axis).map(|step| step as i64) }),
        );
        axes[1..].rotate_right(1);
        let origins =
            [to.as_mut_ptr().cast_const(), from.as_ptr()].map(|start| start.expose_provenance() as u64);
        // SAFETY: the nest covers the two vectors.
        assert!(unsafe { try_copy::<LANES>(&Nest { origins, axes: axes.into() }) }, "{shape:?}");
        for (position, item) in to.chunks(size).enumerate() {
            let reverse = |(rest, source), extent| (rest / extent, source * extent + rest % extent);
            let (_, source) = shape.iter().fold((position, 0), reverse);
            assert_eq!(item, &from[source * size..][..size], "item {position} of {shape:?}");
        }
    }

    #[test]
    fn short_axes_are_joined_and_long_ones_are_not() {
        for shape in
            [&[33, 47][..], &[40, 3, 35], &[3, 7, 5, 4], &[2, 9, 2, 3, 3, 2], &[5, 16, 17], &[515, 70]]
        {
            [check::<16>, check::<8>, check::<4>, check::<2>, check::<1>]
                .iter()
                .for_each(|check| check(shape));
        }
    }
}
