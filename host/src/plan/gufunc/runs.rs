//! Lays out one operand's part of a staged tile. `ndcuda_device::gufunc::staging` explains the terms.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::{MAX_CORE_AXES, MAX_LOOP_AXES, MAX_OPERANDS, Spread};
use ndcuda_device::gufunc::staging::{Count, Runs};
use smallvec::SmallVec;

use super::Planner;
use crate::plan::Nest;
use crate::plan::tile::numbering;
use crate::plan::tuning::{MAX_STAGED_GAP, MIN_VECTOR_RUN};

const MAX_STEPS: usize = MAX_LOOP_AXES + MAX_CORE_AXES;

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

/// The axes along which an operand's part is nearly contiguous.
struct Run {
    /// How many of its axes, the fastest first. Only the last can be cut.
    len: usize,
    /// Its lowest byte, and the one past its highest, from its first element.
    span: [i64; 2],
    /// Whether every run of every tile starts on a vector.
    aligned: bool,
}

impl Run {
    /// `first` is the address of the first tile, and `moving` has the bits of the steps to the others. An `exact` run has
    /// no byte that is not the operand's.
    fn new(steps: &[Step], sides: &[Side], item: i64, exact: bool, first: i64, moving: i64) -> Self {
        let is_aligned = |len: usize, low: i64| {
            steps[len..].iter().fold((first + low) | moving, |bits, step| bits | step.stride) % 16 == 0
        };
        let (mut len, [mut low, mut high], mut payload) = (0, [0, item], item);
        for &Step { extent, stride, cut, number } in steps {
            let gap = stride.abs() - (high - low);
            let joins = gap == 0 || (!exact && gap <= MAX_STAGED_GAP && stride.abs() <= (2 * payload).max(4));
            // Neighbouring threads' rows could share banks, and only separate runs can be padded.
            let between_threads =
                number < sides.len() && sides[..number].iter().map(|side| side.extent).product::<usize>() < 8;
            if !joins || (between_threads && stride % 32 == 0 && (!exact || is_aligned(len, low))) {
                break;
            }
            let reach = stride * (extent as i64 - 1);
            (len, low, high, payload) =
                (len + 1, low + reach.min(0), high + reach.max(0), payload * extent as i64);
            if cut.is_some() {
                break;
            }
        }
        Self { len, span: [low, high], aligned: is_aligned(len, low) }
    }
}

/// The strides in shared memory, by [`Step::number`], if each run takes `room` bytes. Runs that move `in_vectors` keep their
/// addresses modulo 16, and others their alignment to a `unit`.
fn shared_strides(
    run: &[Step],
    others: &[Step],
    mut room: i64,
    in_vectors: bool,
    unit: i64,
) -> [i64; MAX_STEPS] {
    let mut strides = [0; MAX_STEPS];
    run.iter().for_each(|step| strides[step.number] = step.stride);
    for step in others {
        let (pitch, padding) =
            if in_vectors { (room + (step.stride - room).rem_euclid(16), 16) } else { (room, unit.max(4)) };
        // An odd pitch spreads the runs over the banks.
        strides[step.number] = pitch + if pitch % 32 == 0 { padding } else { 0 };
        room = strides[step.number] * step.extent as i64;
    }
    strides
}

impl Planner<'_> {
    /// The axes along which operand `k` moves within a tile, the fastest first.
    fn steps(&self, k: usize, nest: &Nest<MAX_OPERANDS>, sides: &[Side]) -> SmallVec<Step, 6> {
        let loops = sides.iter().map(|side| (side.extent, nest.axes[side.axis].strides[k], side.cut));
        let core = self.signature.operands[k].dims.iter().zip(self.params.operands[k].core_strides);
        let all = loops.chain(core.map(|(&dim, stride)| (self.params.dims[dim], stride as i64, None)));
        let step = |(number, (extent, stride, cut))| Step { extent, stride, cut, number };
        let mut steps: SmallVec<_, 6> =
            all.enumerate().map(step).filter(|step| step.extent > 1 && step.stride != 0).collect();
        steps.sort_by_key(|step| step.stride.abs());
        steps
    }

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
        let (exact, unit, mut steps) =
            (core.role.is_output(), core.item_align as i64, self.steps(k, nest, sides));
        let moving = tiles.axes.iter().fold(0, |bits, axis| bits | axis.strides[k]);
        let Run { len, span: [low, high], aligned } =
            Run::new(&steps, sides, core.item_size as i64, exact, operand.address as i64, moving);
        let (run, others) = steps.split_at_mut(len);
        others.sort_by_key(|step| step.cut);

        // A run along a cut axis is shorter in the last tile, where it ends `edge` bytes from the first tile's start.
        let (size, mut span, mut span_steps, mut edge) = (high - low, [low, high], [0; 2], 0);
        if let Some(&Step { extent, stride, cut: Some(cut), number }) = run.last() {
            span[usize::from(stride > 0)] -= stride * (extent as i64 - 1);
            (span_steps[cut], edge) = (stride as i32, stride * nest.axes[sides[number].axis].extent as i64);
        }
        let whole = aligned && (size | edge) % 16 == 0;
        let in_vectors = whole || size >= MIN_VECTOR_RUN;
        let slack = if in_vectors && !aligned { 15 } else { 0 };
        let units = match in_vectors {
            true if whole || !exact => 0,
            true => 2 * (16 / unit - 1),
            false => size / unit,
        };

        let strides = shared_strides(run, others, size + if exact { 0 } else { slack }, in_vectors, unit);
        let skew = if in_vectors && moving % 16 != 0 { 15 } else { 0 };
        let origin = (offset + low.unsigned_abs() as usize).next_multiple_of(16)
            + if in_vectors && skew == 0 { operand.address as usize % 16 } else { 0 };
        let last =
            others.iter().fold(high, |last, step| last + strides[step.number] * (step.extent as i64 - 1));
        let runs = Runs {
            origin: origin as u32,
            skew,
            row_strides: std::array::from_fn(
                |side| if side < sides.len() { strides[side] as i32 } else { 0 },
            ),
            span: span.map(|end| end as i32),
            span_steps,
            padding: match others {
                [rows] if whole && rows.stride == size && span_steps == [0; 2] => {
                    (strides[rows.number] - size) as u32
                }
                _ => 0,
            },
            count: count(others.iter().map(|step| (step.extent, step.cut))),
            vectors: Divisor::new(if in_vectors { ((size + slack) as u32).div_ceil(16) } else { 0 }),
            units: Divisor::new(units as u32),
            starts: numbering(others.iter().map(|step| (step.extent, strides[step.number], step.stride)))?,
        };
        let core_strides = std::array::from_fn(|axis| strides[sides.len() + axis] as isize);
        Some(Part { runs, core_strides, end: (origin + skew as usize + last as usize).next_multiple_of(16) })
    }
}
