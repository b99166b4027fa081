//! Plans for teams that work in device memory.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::Geometry;
use ndcuda_device::gufunc::tuning::THREADS;
use ndcuda_device::gufunc::{Habit, Variant};

use super::{GufuncPlan, Planner};
use crate::plan::tuning::{
    BYTES_PER_LANE, BYTES_PER_MEETING, MAX_WARP_SCAN, REREAD_PER_BLOCK, REREAD_PER_MULTIPROCESSOR, knob,
};

impl Planner<'_> {
    pub(super) fn teams(&mut self) -> GufuncPlan {
        let (threads, habit) = (THREADS as usize, self.signature.habit);
        let size = self.operands().map(|k| self.core_size(k)).max().unwrap_or(0);
        let useful = size.div_ceil(BYTES_PER_LANE).next_power_of_two();
        // Each block should have far more data than scratch.
        let most_blocks = size / (25 * Geometry::SCRATCH_PER_BLOCK);
        let main = self.main_operand();
        let item_size = self.signature.operands[main].item_size;
        let large = || {
            self.operands().filter(|&k| {
                self.own_size(k) >= self.own_size(main) / 4 && !self.signature.operands[k].dims.is_empty()
            })
        };
        let crossed =
            large().any(|k| self.runs_down_columns(k)) && !large().all(|k| self.runs_down_columns(k));
        let (lanes, spacing) = if crossed {
            let spacing = (if self.rows() < 8 { 2 } else { (2 * item_size).clamp(8, 16) })
                .max(threads / useful.min(threads));
            (threads / spacing, spacing)
        } else if self.runs_down_columns(main) {
            // A block should take 32 columns if there are that many, or more of very many. No more threads
            // should share a column than it takes to fill the device.
            let columns = self.rows().min((self.rows() / 64).clamp(32, threads)).next_power_of_two();
            let filling =
                (self.device.multiprocessors * self.device.threads_per_multiprocessor).div_ceil(self.rows());
            // Short columns cannot have many blocks each, so their blocks must be narrower.
            let narrowest = (filling / most_blocks.max(1)).next_power_of_two().min(threads / 32);
            let lanes = useful.min(filling.next_power_of_two()).min((threads / columns).max(narrowest));
            (lanes, threads / lanes)
        } else {
            (useful.min(if habit == Habit::Scan && size <= MAX_WARP_SCAN { 32 } else { threads }), 1)
        };
        let (groups, prefetch) = (self.rows().div_ceil(threads / lanes), habit == Habit::Scan);
        self.params.team = Geometry {
            groups: Divisor::new(groups as u32),
            prefetch,
            ahead: knob("AH", 2) as u32,
            gathers: spacing > 1
                && size >= lanes * BYTES_PER_LANE / 2
                && (crossed || habit == Habit::Scan || item_size < 4),
            piece: ((knob("CH", 64) << 7) / spacing.min(32) / item_size.next_power_of_two())
                .next_multiple_of(16) as u32,
            ..geometry(lanes, spacing, true)
        };

        // Blocks meet slowly, so each should have several batches to do.
        let most = if lanes * spacing == threads { useful / lanes / 8 } else { 1 };
        let most = most.min(most_blocks);
        // The more there are, the longer they take to meet.
        let most = most.min((2 * self.device.multiprocessors).max(size * spacing / BYTES_PER_MEETING));

        // The caches should hold a row from one pass to the next. So a long row gets many blocks, and where
        // it has one, unused shared memory keeps down the blocks on each multiprocessor.
        let rereads = habit == Habit::Passes && (lanes == threads || crossed);
        let size = size * spacing;
        let least = if rereads { size.div_ceil(REREAD_PER_BLOCK).min(most_blocks.max(1)) } else { 1 };
        let fitting = REREAD_PER_MULTIPROCESSOR / size.max(1);
        let shared =
            if rereads && least == 1 && fitting < 5 { self.device.max_shared / (fitting + 1) } else { 0 };
        GufuncPlan {
            blocks_per_row: least..=most.max(least),
            shared,
            ..Self::launch(Variant::Direct, groups, THREADS)
        }
    }
}

pub(super) fn geometry(lanes: usize, spacing: usize, vectors: bool) -> Geometry {
    let mask = (0..lanes * spacing)
        .step_by(spacing)
        .take_while(|&lane| lane < 32)
        .fold(0, |mask, lane| mask | 1 << lane);
    Geometry { lanes: lanes as u32, spacing: spacing as u32, mask, vectors, ..Geometry::SOLO }
}
