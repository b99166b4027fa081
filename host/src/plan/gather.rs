//! Plans for `take` and for joining narrow arrays.

use ndcuda_kernels::direct::words_per_thread;
use ndcuda_kernels::gather::{Join, Part, Slabs};

use super::tuning::{MAX_GAP, MAX_JOINED_WORDS};
use super::{Axis, Nest};
use crate::layout::Order;
use crate::raw::RawArray;

/// Cuts a loop into at most `count` slabs: a slow one that is long enough and, if it can be, does not move operand 2.
/// There is a plan for each launch.
pub fn slabs(nest: &Nest<3>, count: usize) -> Vec<Slabs> {
    let widened = |axis: &Axis<3>| {
        let [to, a, b] = axis.strides;
        Axis { extent: axis.extent, strides: [to, a, b, 0] }
    };
    let [to, a, b] = nest.origins;
    let mut nest = Nest { origins: [to, a, b, 0], axes: nest.axes.iter().map(widened).collect() };
    // A warp should stay within one slab of the first loop.
    let merit = |(number, axis): &(usize, &mut Axis<4>)| {
        (axis.extent.min(count), axis.strides[2] == 0 && (*number > 0 || axis.extent >= 32 * count))
    };
    let mut single = Axis::NONE;
    let cut = nest.axes.iter_mut().enumerate().max_by_key(merit).map_or(&mut single, |(_, axis)| axis);
    // Slabs that are thick enough start on sectors.
    let (extent, unit) = (cut.extent, 32 >> cut.strides[0].trailing_zeros().min(5));
    cut.extent =
        extent.div_ceil(count).next_multiple_of(if extent >= count * unit { unit } else { 1 }).min(extent);
    cut.strides[3] = 1;
    let steps = cut.strides.map(|stride| stride * cut.extent as i64);
    let (whole, rest) = ((extent / cut.extent) as u32, (extent % cut.extent) as u64);
    nest.lattices().map(|lattice| Slabs { lattice, steps, whole, rest }).collect()
}

/// The word and the launches that join some arrays, none empty, along `axis` into the C-order array at `to`. `None` if a
/// copy of each does better.
pub fn join(to: u64, arrays: &[&RawArray], axis: usize) -> Option<(usize, Vec<Join>)> {
    let first = &arrays.first()?.layout;
    let (rows, size) = (first.shape[..axis].iter().product::<usize>(), first.item_size);
    // Each array as a matrix: its address, the bytes of a row, and its strides.
    let matrix = |array: &&RawArray| {
        let columns = array.layout.len() / rows;
        let strides = array.layout.reshaped(&[rows, columns], Order::C).ok()??.strides;
        let step = if columns == 1 { size as isize } else { strides[1] };
        (columns <= 8 || step.unsigned_abs() <= MAX_GAP.max(size)).then_some((
            array.address(),
            columns * size,
            [strides[0] as i64, step as i64],
        ))
    };
    let matrices = arrays.iter().map(matrix).collect::<Option<Vec<_>>>()?;
    let is_dense = |strides: [i64; 2]| strides[1] == size as i64;
    let bits = matrices.iter().fold(to | 16, |bits, &(address, bytes, strides)| {
        let run = if is_dense(strides) { bytes as u64 } else { size as u64 | strides[1] as u64 };
        bits | address | strides[0] as u64 | run
    });
    let (word, pitch) = (1 << bits.trailing_zeros(), matrices.iter().map(|matrix| matrix.1).sum::<usize>());
    let narrow = pitch / matrices.len() <= MAX_JOINED_WORDS * word;
    let whole_words = word == size || matrices.iter().all(|matrix| is_dense(matrix.2));
    if !(narrow && whole_words && rows >= words_per_thread(word)) {
        return None;
    }

    let (mut launches, mut end) = (Vec::new(), 0);
    for group in matrices.chunks(Join::MOST_PARTS) {
        let (start, mut parts) = (end, [Part { start: u64::MAX, address: 0, strides: [0; 2] }; _]);
        for (part, &(address, bytes, strides)) in parts.iter_mut().zip(group) {
            let strides = if is_dense(strides) { [strides[0], word as i64] } else { strides };
            *part = Part { start: end as u64, address, strides };
            end += bytes / word;
        }
        let axes = [
            Axis { extent: end - start, strides: [word as i64, 0, 1] },
            Axis { extent: rows, strides: [pitch as i64, 1, 0] },
        ];
        let nest = Nest { origins: [to + (start * word) as u64, 0, start as u64], axes: axes[..].into() };
        launches.extend(slabs(&nest, words_per_thread(word)).into_iter().map(|slabs| Join { slabs, parts }));
    }
    Some((word, launches))
}
