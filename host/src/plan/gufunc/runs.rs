//! Lays out one operand's part of a staged tile. `ndcuda_device::gufunc::staging` explains the terms.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::{MAX_CORE_AXES, MAX_OPERANDS, Spread};
use ndcuda_device::gufunc::staging::{Count, Runs};
use smallvec::SmallVec;

use super::Planner;
use crate::plan::Nest;
use crate::plan::tile::numbering;
use crate::plan::tuning::{MAX_STAGED_GAP, MIN_VECTOR_RUN};

/// A tile's extent along one loop axis, if that is above 1.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub axis: usize,
    pub extent: usize,
    /// Which of the two cut axes it is, if either.
    pub cut: Option<usize>,
}

/// An axis of an operand's part.
#[derive(Clone, Copy)]
struct Step {
    extent: usize,
    stride: i64,
    cut: Option<usize>,
    /// Its number among the tile's sides or, after those, the core's axes.
    number: usize,
}

pub(super) struct Part {
    pub runs: Runs,
    pub core_strides: [isize; MAX_CORE_AXES],
    /// Where it ends in shared memory.
    pub end: usize,
}

/// Numbers the indices of axes that are given as their extent, and which cut they are.
pub(super) fn count(axes: impl Iterator<Item = (usize, Option<usize>)>) -> Count {
    let (mut whole, mut first_cut, mut cuts) = (1, 1, 0);
    for (extent, cut) in axes {
        whole *= if cut.is_none() { extent } else { 1 };
        first_cut = if cut == Some(0) { extent } else { first_cut };
        cuts |= cut.map_or(0, |cut| 1 << cut);
    }
    Count { whole: Divisor::new(whole as u32), first_cut: Divisor::new(first_cut as u32), cuts }
}

impl Planner<'_> {
    /// Operand `k`'s part, from `offset` on, in tiles with these sides, which `tiles` walks. `None` if it has too many axes.
    pub(super) fn part(
        &self,
        k: usize,
        [nest, tiles]: [&Nest<MAX_OPERANDS>; 2],
        sides: &[Side],
        offset: usize,
    ) -> Option<Part> {
        let (core, operand) = (&self.signature.operands[k], &self.params.operands[k]);
        if operand.spread == Spread::Literal {
            let runs = Runs { origin: offset as u32, ..Runs::default() };
            return Some(Part { runs, core_strides: [0; _], end: offset + size_of_val(&operand.literal) });
        }
        let (item, exact) = (core.item_size as i64, core.role.is_output());
        let loops = sides.iter().map(|side| (side.extent, nest.axes[side.axis].strides[k], side.cut));
        let own = core
            .dims
            .iter()
            .zip(operand.core_strides)
            .map(|(&dim, stride)| (self.params.dims[dim], stride as i64, None));
        let all = loops.chain(own).enumerate().map(|(number, (extent, stride, cut))| Step {
            extent,
            stride,
            cut,
            number,
        });
        let mut steps: SmallVec<Step, 6> = all.filter(|step| step.extent > 1 && step.stride != 0).collect();
        steps.sort_by_key(|step| step.stride.abs());

        let bits = |steps: &[Step]| steps.iter().fold(0, |bits, step| bits | step.stride);
        let moving = tiles.axes.iter().fold(0, |bits, axis| bits | axis.strides[k]);
        // The low bits in which the runs' first bytes can differ from zero, if the steps from `len` on number them.
        let misalignment =
            |len: usize, low: i64| ((operand.address as i64 + low) | moving | bits(&steps[len..])) & 15;

        let (mut len, [mut low, mut high], mut payload) = (0, [0, item], item);
        for step in &steps {
            let gap = step.stride.abs() - (high - low);
            let joins =
                gap == 0 || (!exact && gap <= MAX_STAGED_GAP && step.stride.abs() <= (2 * payload).max(4));
            // Neighbouring threads' rows would share banks, and only separate runs can be padded.
            let near = sides.get(..=step.number).is_some_and(|sides| {
                sides[..step.number].iter().map(|side| side.extent).product::<usize>() < 8
            });
            if !joins || (near && step.stride % 32 == 0 && (!exact || misalignment(len, low) == 0)) {
                break;
            }
            let reach = step.stride * (step.extent as i64 - 1);
            (len, low, high, payload) =
                (len + 1, low + reach.min(0), high + reach.max(0), payload * step.extent as i64);
            if step.cut.is_some() {
                break;
            }
        }
        let (size, aligned) = (high - low, misalignment(len, low) == 0);
        let (run, others) = steps.split_at_mut(len);
        others.sort_by_key(|step| step.cut);
        let (mut span, mut span_steps, mut edge) = ([low, high], [0; 2], 0);
        if let Some(&Step { extent, stride, cut: Some(cut), number }) = run.last() {
            span[usize::from(stride > 0)] -= stride * (extent as i64 - 1);
            (span_steps[cut], edge) = (stride as i32, stride * nest.axes[sides[number].axis].extent as i64);
        }
        let whole = aligned && (size | edge) % 16 == 0;
        let in_vectors = whole || size >= MIN_VECTOR_RUN;
        let (unit, slack) = (core.item_align as i64, if in_vectors && !aligned { 15 } else { 0 });

        // Runs with vectors keep their addresses modulo 16. An odd pitch spreads them over the banks.
        let mut strides = [0; 16];
        run.iter().for_each(|step| strides[step.number] = step.stride);
        let (mut taken, mut last) = (size + if exact { 0 } else { slack }, high);
        for step in &*others {
            let pitch = taken + if in_vectors { (step.stride - taken).rem_euclid(16) } else { 0 };
            let pitch = pitch
                + if pitch % 32 != 0 {
                    0
                } else if in_vectors {
                    16
                } else {
                    unit.max(4)
                };
            (strides[step.number], taken) = (pitch, pitch * step.extent as i64);
            last += pitch * (step.extent as i64 - 1);
        }
        let skew = if in_vectors && moving % 16 != 0 { 15 } else { 0 };
        let origin = (offset + low.unsigned_abs() as usize).next_multiple_of(16)
            + if in_vectors && skew == 0 { operand.address as usize % 16 } else { 0 };
        let units = match in_vectors {
            true if whole || !exact => 0,
            true => 2 * (16 / unit - 1),
            false => size / unit,
        };
        let runs = Runs {
            origin: origin as u32,
            skew,
            row_strides: std::array::from_fn(
                |side| if side < sides.len() { strides[side] as i32 } else { 0 },
            ),
            span: span.map(|end| end as i32),
            span_steps,
            count: count(others.iter().map(|step| (step.extent, step.cut))),
            vectors: Divisor::new(if in_vectors { (size + slack + 15) as u32 / 16 } else { 0 }),
            units: Divisor::new(units as u32),
            starts: numbering(others.iter().map(|step| (step.extent, strides[step.number], step.stride)))?,
        };
        let core_strides = std::array::from_fn(|axis| strides[sides.len() + axis] as isize);
        Some(Part { runs, core_strides, end: (origin + skew as usize + last as usize).next_multiple_of(16) })
    }
}
