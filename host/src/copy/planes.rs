//! The inner loops of the CPU's copies, on boxes that its cache holds. Operand 0 of a nest is the destination.

use std::mem::MaybeUninit;

use ndcuda_device::arch::global;

use super::squares;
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
    // SAFETY: passed on to the caller.
    if unsafe { squares::try_copy::<LANES>(nest) } {
        return;
    }
    let size = SIZE as i64;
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
