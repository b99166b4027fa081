//! The inner loops of the CPU's copies, on boxes that its cache holds. Operand 0 of a nest is the destination.

use std::mem::MaybeUninit;

use ndcuda_device::arch::global;
use ndcuda_device::vector::Vector;

use crate::plan::{Axis, Nest};

/// A plane goes in strips this wide, unless its lines are long and run the same way on both sides.
const STRIP: usize = 256;

/// Copies items of `size` bytes.
///
/// # Safety
/// Both operands must be host memory, and must not overlap.
pub unsafe fn copy(nest: &Nest<2>, size: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        match size {
            1 => words::<1, 16>(nest),
            2 => words::<2, 8>(nest),
            4 => words::<4, 4>(nest),
            8 => words::<8, 2>(nest),
            16 => words::<16, 1>(nest),
            3 => ends::<2>(nest, size),
            5..8 => ends::<4>(nest, size),
            9..16 => ends::<8>(nest, size),
            17..=32 => ends::<16>(nest, size),
            _ => walk(nest, |to, from| to.copy_from_nonoverlapping(from, size)),
        }
    }
}

/// Visits each position.
#[inline(always)]
pub fn walk(nest: &Nest<2>, visit: impl Fn(*mut u8, *const u8)) {
    lines(nest, |at, line| along(at, line, &visit));
}

/// Covers the nest with lines, along whichever of its first two axes makes them long enough.
#[inline(always)]
fn lines(nest: &Nest<2>, visit: impl Fn([u64; 2], Axis<2>)) {
    let [mut inner, mut outer] = nest.plane();
    let short = inner.extent < outer.extent.min(8);
    if short {
        (inner, outer) = (outer, inner);
    }
    let width = if short || nest.fastest_axis(1) == Some(1) { STRIP } else { inner.extent };
    nest.each_plane(|origins| {
        for left in (0..inner.extent).step_by(width) {
            let (mut at, line) = (origins, Axis { extent: width.min(inner.extent - left), ..inner });
            inner.advance(&mut at, left);
            for _ in 0..outer.extent {
                visit(at, line);
                outer.advance(&mut at, 1);
            }
        }
    });
}

#[inline(always)]
fn along(at: [u64; 2], line: Axis<2>, visit: impl Fn(*mut u8, *const u8)) {
    let ([to, from], [to_step, from_step]) = (at.map(global::<u8>), line.strides.map(|step| step as isize));
    for index in 0..line.extent as isize {
        visit(to.wrapping_offset(index * to_step), from.wrapping_offset(index * from_step));
    }
}

/// Moves each item as two words, which overlap.
unsafe fn ends<const WORD: usize>(nest: &Nest<2>, size: usize) {
    // SAFETY: both words are inside the item.
    walk(nest, |to, from| unsafe {
        to.copy_from_nonoverlapping(from, WORD);
        to.add(size - WORD).copy_from_nonoverlapping(from.add(size - WORD), WORD);
    });
}

/// For items of which `LANES` fill a vector.
unsafe fn words<const SIZE: usize, const LANES: usize>(nest: &Nest<2>) {
    let ([inner, outer], size) = (nest.plane(), SIZE as i64);
    if [inner.strides[0], outer.strides[1].abs()] == [size; 2] && inner.extent.min(outer.extent) >= LANES {
        // SAFETY: passed on to the caller.
        return nest.each_plane(|origins| unsafe { transpose::<LANES>(origins, inner, outer) });
    }
    // SAFETY: passed on to the caller.
    let item = |to: *mut u8, from: *const u8| unsafe { to.copy_from_nonoverlapping(from, SIZE) };
    lines(nest, |at, line| {
        // Constant steps let these vectorise.
        let stepping = |items: i64| Axis { strides: [size, items * size], ..line };
        match line {
            _ if line == stepping(0) => {
                // SAFETY: the line has at least this item.
                let value = unsafe { global::<MaybeUninit<[u8; SIZE]>>(at[1]).read() };
                along(at, stepping(0), |to, _| item(to, value.as_ptr().cast()));
            }
            _ if line == stepping(-1) => along(at, stepping(-1), item),
            _ if line == stepping(2) => along(at, stepping(2), item),
            _ => along(at, line, item),
        }
    });
}

/// Moves a plane without gaps in squares of `LANES` vectors. The last squares overlap those before.
unsafe fn transpose<const LANES: usize>(mut origins: [u64; 2], inner: Axis<2>, mut outer: Axis<2>) {
    if outer.strides[1] < 0 {
        outer.advance(&mut origins, outer.extent - 1);
        outer.strides = outer.strides.map(|stride| -stride);
    }
    let starts =
        |axis: Axis<2>| (0..axis.extent).step_by(LANES).map(move |start| start.min(axis.extent - LANES));
    let vector = |k: usize, i: usize, j: usize| {
        let offset = i as i64 * inner.strides[k] + j as i64 * outer.strides[k];
        global::<Vector>(origins[k].wrapping_add_signed(offset))
    };
    for top in starts(outer) {
        for left in starts(inner) {
            // SAFETY: the square is inside the plane, on both sides.
            unsafe {
                let mut square: [_; LANES] =
                    std::array::from_fn(|i| vector(1, left + i, top).read_unaligned());
                // So many perfect shuffles of its halves transpose it.
                for _ in 0..LANES.ilog2() {
                    let before = square;
                    for i in 0..LANES / 2 {
                        [square[2 * i], square[2 * i + 1]] =
                            interleave::<LANES>(before[i], before[i + LANES / 2]);
                    }
                }
                (0..LANES).for_each(|j| vector(0, left, top + j).write_unaligned(square[j]));
            }
        }
    }
}

/// The lanes of `a` and `b` in turn. They may be padding, which only assembly may hold in a register.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn interleave<const LANES: usize>(a: Vector, b: Vector) -> [Vector; 2] {
    type Register = MaybeUninit<std::arch::x86_64::__m128i>;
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
