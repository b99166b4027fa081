//! Plans for short rows, which pass through shared memory in tiles.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::Spread;
use ndcuda_device::vector::Vector;

use super::teams::geometry;
use super::{GufuncPlan, Planner};
use crate::plan::tuning::{
    MAX_STAGED_LINE, MAX_STAGED_ROW, MAX_STAGED_TEAM_CORE, STAGED_BYTES, STAGED_THREADS,
};

impl Planner<'_> {
    pub(super) fn suits_staging(&self) -> bool {
        let main = self.main_operand();
        let all = self.operands().map(|k| self.core_size(k)).fold(0, usize::saturating_add);
        let most = if self.streamed().is_some() { MAX_STAGED_LINE } else { MAX_STAGED_ROW };
        let fits = all <= most && (!self.signature.team || self.core_size(main) <= MAX_STAGED_TEAM_CORE);
        let placeable =
            |k: usize| self.core_size(k) > 0 && self.signature.operands[k].item_align <= Vector::SIZE;
        // Threads that each take a row reach columns well enough, but not rows beside them.
        let needed = |k: usize| {
            !self.runs_down_columns(k)
                && (k == main || self.own_size(k) > self.signature.operands[k].item_size)
        };
        fits && self.operands().all(placeable) && self.operands().any(needed)
    }

    pub(super) fn staged(&mut self, specialised: bool) -> GufuncPlan {
        for k in self.operands() {
            let (size, own, columnar) = (self.core_size(k), self.own_size(k), self.runs_down_columns(k));
            let operand = &mut self.params.operands[k];
            operand.columnar = columnar;
            // Rows an odd number of vectors apart spread over all the banks.
            let can_pad = operand.spread != Spread::Dense || operand.address.is_multiple_of(16);
            let padding = if can_pad && own > 0 && own.is_multiple_of(32) { Vector::SIZE } else { 0 };
            (operand.core_size, operand.tile_pitch) = (Divisor::new(size as u32), (own + padding) as u32);
        }
        let pitch: usize = self.operands().map(|k| self.params.operands[k].tile_pitch as usize).sum();
        let fair_share = self.rows().div_ceil(4 * self.device.multiprocessors).next_multiple_of(32);
        // The small variant is fast only once the dimensions are compiled in. Its bodies are so quick
        // that more, smaller tiles do better.
        let small = specialised
            && self
                .signature
                .small_extent()
                .is_some_and(|most| self.params.dims.iter().all(|&extent| extent <= most));
        let most = ((STAGED_BYTES >> usize::from(small)) / pitch.max(1)).clamp(1, fair_share);
        let threads = STAGED_THREADS;
        let columnar = self.operands().any(|k| self.params.operands[k].columnar);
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
        let threads = if small { threads.min(2 * rows).next_multiple_of(32) } else { threads };
        GufuncPlan {
            shared,
            ..Self::launch(
                if small { Variant::Small } else { Variant::Staged },
                self.rows().div_ceil(rows),
                threads as u32,
            )
        }
    }
}
