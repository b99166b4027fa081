//! Plans for short rows, which pass through shared memory in tiles.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::{MAX_OPERANDS, Patch, Spread};
use ndcuda_device::vector::Vector;

use super::teams::geometry;
use super::{GufuncPlan, Planner, fastest_axis};
use crate::plan::Nest;
use crate::plan::tuning::{
    MAX_STAGED_LINE, MAX_STAGED_ROW, MAX_STAGED_TEAM_CORE, STAGED_BYTES, STAGED_THREADS, knob,
};

/// The rows as so many lines of each column, and the operands that run along a line.
struct Crossing {
    nest: Nest<MAX_OPERANDS>,
    lines: usize,
    crosswise: Vec<usize>,
    /// The bytes from one line to the next of the operand that runs down the columns.
    step: usize,
}

impl Planner<'_> {
    fn suits_staging(&self, crossed: bool) -> bool {
        let main = self.main_operand();
        let all = self.operands().map(|k| self.core_size(k)).fold(0, usize::saturating_add);
        let most = if self.streamed().is_some() { MAX_STAGED_LINE } else { MAX_STAGED_ROW };
        let columnar = self.operands().any(|k| self.runs_down_columns(k) && self.core_size(k) > knob("SC", 500) && self.signature.operands[k].dims.len() == 1);
        let fits = all <= most && (!self.signature.team || self.core_size(main) <= MAX_STAGED_TEAM_CORE) && !columnar;
        let placeable =
            |k: usize| self.core_size(k) > 0 && self.signature.operands[k].item_align <= Vector::SIZE;
        // Threads that each take a row reach columns well enough, but not rows beside them.
        let needed = |k: usize| {
            !self.runs_down_columns(k)
                && (k == main || self.own_size(k) > self.signature.operands[k].item_size)
        };
        fits && self.operands().all(placeable) && (crossed || self.operands().any(needed))
    }

    /// Splits the loop axes between two large operands that run along different ones, in short steps.
    fn crossing(&self, nest: &Nest<MAX_OPERANDS>) -> Option<Crossing> {
        let least = self.own_size(self.main_operand()) / knob("CL", 10);
        let step = |k: usize| fastest_axis(nest, k).map(|axis| nest.axes[axis].strides[k]);
        let large = || self.operands().filter(|&k| self.own_size(k) > least && nest.axes.iter().all(|axis| axis.strides[k] != 0));
        let down = large().min_by_key(|&k| (!step(k).is_some_and(|step| self.is_nearer_than_core(k, step)), step(k).map(i64::abs)))?;
        let crosswise: Vec<_> = large().filter(|&k| fastest_axis(nest, k) != fastest_axis(nest, down)).collect();
        let &across = crosswise.iter().max_by_key(|&&k| self.own_size(k))?;
        let steps = [step(down)?, step(across)?].map(|step| step.unsigned_abs() as usize);
        if steps[0] > knob("CS", 256) {
            return None;
        }

        // Each in turn takes its fastest axis, whichever has the shorter runs so far.
        let (mut left, mut groups, mut runs) = (nest.clone(), [Vec::new(), Vec::new()], steps);
        while !left.axes.is_empty() {
            let side = usize::from(!groups[0].is_empty() && (groups[1].is_empty() || runs[1] < runs[0]));
            let axis = left.axes.remove(fastest_axis(&left, [down, across][side])?);
            runs[side] *= axis.extent;
            groups[side].push(axis);
        }
        left.axes.extend(groups.concat());
        Some(Crossing { nest: left, lines: runs[0] / steps[0], crosswise, step: steps[0] })
    }

    fn patch(&self, crossing: &Crossing, rows: usize) -> Patch {
        let (lines, columns) = (crossing.lines, self.rows() / crossing.lines);
        let widest = crossing.crosswise.iter().map(|&k| self.own_size(k)).max().unwrap_or(1);
        // Runs of about the same size both ways.
        let even = (rows * widest / crossing.step / knob("PH", 1)).isqrt().next_power_of_two().max(rows / columns.next_power_of_two());
        let height = even.min(rows).min(lines.next_power_of_two());
        let across = columns.div_ceil(rows / height);
        let (across, down) = (across.div_ceil(across.div_ceil(knob("PB", 64))), lines.div_ceil(height));
        let [across, down] = [across, down].map(|tiles| Divisor::new(tiles as u32));
        Patch { height: height as u32, lines: lines as u32, columns: columns as u32, across, down }
    }

    pub(super) fn staged(&mut self, nest: &Nest<MAX_OPERANDS>, specialised: bool) -> Option<GufuncPlan> {
        let crossing = self.crossing(nest);
        self.suits_staging(crossing.is_some()).then_some(())?;
        if let Some(crossing) = &crossing {
            self.place(&crossing.nest);
        }
        for k in self.operands() {
            let crosswise = crossing.as_ref().is_some_and(|crossing| crossing.crosswise.contains(&k));
            let (size, own, columnar) = (self.core_size(k), self.own_size(k), self.runs_down_columns(k));
            self.params.operands[k].dense_cores = self.has_dense_cores(k);
            let operand = &mut self.params.operands[k];
            (operand.columnar, operand.crosswise) = (columnar && !crosswise, crosswise);
            if crossing.is_some() && operand.spread == Spread::Dense {
                operand.spread = Spread::Strided;
            }
            // Rows an odd number of vectors apart spread over all the banks.
            let can_pad = operand.spread != Spread::Dense || operand.address.is_multiple_of(16);
            let padding = if can_pad && own > 0 && own.is_multiple_of(32) { Vector::SIZE } else { 0 };
            (operand.core_size, operand.tile_pitch) = (Divisor::new(size as u32), (own + padding) as u32);
        }
        let addresses = if nest.axes.len() > 1 { size_of::<u64>() * self.operands().len() } else { 0 };
        let pitch: usize = self.operands().map(|k| self.params.operands[k].tile_pitch as usize).sum::<usize>() + addresses;
        let fair_share = self.rows().div_ceil(4 * self.device.multiprocessors).next_multiple_of(32);
        // The small variant is fast only once the dimensions are compiled in. Its bodies are so quick
        // that more, smaller tiles do better.
        let inputs: usize = self.operands().filter(|&k| !self.signature.operands[k].role.is_output()).map(|k| self.core_size(k)).sum();
        let small = specialised && inputs <= 600
            && self
                .signature
                .small_extent()
                .is_some_and(|most| self.params.dims.iter().all(|&extent| extent <= most));
        let columnar = crossing.is_some() || self.operands().any(|k| self.params.operands[k].columnar);
        let budget = if columnar { knob("CB", 32) << 10 } else { STAGED_BYTES >> usize::from(small) };
        let most = (budget / pitch.max(1)).max(if self.signature.team || self.operands().all(|k| self.signature.operands[k].dims.len() < 2) { 1 } else { knob("MR", 32).min((40 << 10) / pitch.max(1)) }).clamp(1, fair_share);
        let threads = if columnar && !self.signature.team { knob("CT", 256) } else { knob("DT", STAGED_THREADS) };
        let rows = if most >= threads && !columnar { most / threads * threads } else { 1 << most.ilog2() };
        let rows = if self.signature.team { rows.max(threads / 32) } else { rows };
        if self.signature.team {
            self.params.team = geometry((threads / rows).clamp(1, 32), 1, false);
        }

        let mut shared = 0usize;
        for k in self.operands() {
            let (size, operand) = (self.core_size(k), &mut self.params.operands[k]);
            shared = shared.next_multiple_of(Vector::SIZE);
            operand.tile_offset = shared as u32;
            operand.skewed = operand.spread == Spread::Dense
                && !(operand.address | (rows * size) as u64).is_multiple_of(16);
            shared += size.max(rows * operand.tile_pitch as usize) + Vector::SIZE;
        }
        self.params.tile_rows = rows as u32;
        let threads = if small { threads.min(knob("ST", 4) * rows).next_multiple_of(32) } else { threads };
        self.params.tile_addresses = shared.next_multiple_of(Vector::SIZE) as u32;
        let shared = self.params.tile_addresses as usize + rows * addresses;
        let mut blocks = self.rows().div_ceil(rows);
        if let Some(crossing) = &crossing {
            let patch = self.patch(crossing, rows);
            let band = patch.across.get() as usize * rows / patch.height as usize;
            blocks = (patch.across.get() * patch.down.get()) as usize * (patch.columns as usize).div_ceil(band);
            self.params.patch = patch;
        }
        let variant = if small { Variant::Small } else { Variant::Staged };
        Some(GufuncPlan { shared, ..Self::launch(variant, blocks, threads as u32) })
    }
}
