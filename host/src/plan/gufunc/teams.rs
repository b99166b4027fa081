//! Plans for teams that work in device memory.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::{Geometry, MAX_OPERANDS, Switch};
use ndcuda_device::gufunc::tuning::THREADS;
use ndcuda_device::gufunc::{Habit, Variant};

use super::{GufuncPlan, Planner};
use crate::plan::Nest;
use crate::plan::tuning::{
    BYTES_PER_LANE, BYTES_PER_MEETING, MAX_WARP_SCAN, REREAD_PER_BLOCK, REREAD_PER_MULTIPROCESSOR,
    SCAN_PER_WARP, SCAN_REGISTERS,
};

impl Planner<'_> {
    fn largest_core(&self) -> usize {
        self.operands().map(|k| self.core_size(k)).max().unwrap_or(0)
    }

    /// The most threads that a row can keep busy.
    fn useful_threads(&self) -> usize {
        self.largest_core().div_ceil(BYTES_PER_LANE).next_power_of_two()
    }

    /// The most blocks for every row. Broadcasting makes rows without data, and there may be any number of those.
    pub(super) fn affordable_blocks(&self, nest: &Nest<MAX_OPERANDS>) -> usize {
        let repeats = |k: usize| {
            nest.axes.iter().filter(|axis| axis.strides[k] == 0).map(|axis| axis.extent).product::<usize>()
        };
        most_blocks(self.operands().map(|k| self.core_size(k) / repeats(k)).max().unwrap_or(0))
    }

    /// Whether some large operands run down columns, and others along rows.
    pub(super) fn is_crossed(&self) -> bool {
        let least = self.own_size(self.main_operand()) / 4;
        let large = || {
            self.operands()
                .filter(|&k| self.own_size(k) >= least && !self.signature.operands[k].dims.is_empty())
        };
        large().any(|k| self.runs_down_columns(k)) && !large().all(|k| self.runs_down_columns(k))
    }

    /// The threads that a team has in a block, and the distance between them.
    fn lanes_and_spacing(&self, item_size: usize, crossed: bool) -> (usize, usize) {
        let (threads, useful) = (THREADS as usize, self.useful_threads());
        if crossed {
            // A warp fills sectors both ways: of the columns with its teams, and of the rows with their vectors.
            let teams = if self.rows() < 8 { 2 } else { (2 * item_size.next_power_of_two()).clamp(8, 16) };
            let spacing = teams.max(threads / useful.min(threads));
            (threads / spacing, spacing)
        } else if self.runs_down_columns(self.main_operand()) {
            // A block should take 32 columns if there are that many, or more of very many. No more threads
            // should share a column than it takes to fill the device.
            let columns = self.rows().min((self.rows() / 64).clamp(32, threads)).next_power_of_two();
            let filling =
                (self.device.multiprocessors * self.device.threads_per_multiprocessor).div_ceil(self.rows());
            // Short columns cannot have many blocks each, so their blocks must be narrower.
            let narrowest =
                (filling / most_blocks(self.largest_core())).next_power_of_two().min(threads / 32);
            let lanes = useful.min(filling.next_power_of_two()).min((threads / columns).max(narrowest));
            (lanes, threads / lanes)
        } else {
            let in_warp = self.signature.habit == Habit::Scan && self.largest_core() <= MAX_WARP_SCAN;
            (useful.min(if in_warp { 32 } else { threads }), 1)
        }
    }

    pub(super) fn teams(&mut self, nest: &Nest<MAX_OPERANDS>) -> GufuncPlan {
        let (threads, habit, size, crossed) =
            (THREADS as usize, self.signature.habit, self.largest_core(), self.is_crossed());
        let item_size = self.signature.operands[self.main_operand()].item_size;
        let (lanes, spacing) = self.lanes_and_spacing(item_size, crossed);
        let groups = self.rows().div_ceil(threads / lanes);
        // Gathering lets crossed rows be stored in vectors, and keeps more values in flight for scans and small elements.
        let starved = crossed || habit == Habit::Scan || item_size < 4;
        self.params.team = Geometry {
            groups: Divisor::new(groups as u32),
            prefetch: Switch::new(habit == Habit::Scan),
            gathers: Switch::new(spacing > 1 && starved && size >= lanes * BYTES_PER_LANE / 2),
            piece: (SCAN_PER_WARP / spacing.min(32)).div_ceil(item_size).next_multiple_of(16) as u32,
            ..geometry(lanes, spacing, true)
        };

        // Blocks meet slowly, so each should have several batches to do.
        let most = if lanes * spacing == threads { self.useful_threads() / lanes / 8 } else { 1 };
        // The more there are, the longer they take to meet.
        let size = size * spacing;
        let each = (size / BYTES_PER_MEETING / self.device.multiprocessors).max(2);
        let most = most.min(most_blocks(self.largest_core())).min(each * self.device.multiprocessors);

        // The caches should hold a row from one pass to the next. So a long row gets many blocks, and where
        // it has one, unused shared memory keeps down the blocks on each multiprocessor.
        let rereads = habit == Habit::Passes && (lanes == threads || crossed);
        let least =
            if rereads { size.div_ceil(REREAD_PER_BLOCK).min(self.affordable_blocks(nest)) } else { 1 };
        let fitting = REREAD_PER_MULTIPROCESSOR / size.max(1);
        let shared = if rereads && least == 1 && (2..5).contains(&fitting) {
            self.device.max_shared / (fitting + 1)
        } else {
            0
        };
        let room = self.device.multiprocessors * self.device.threads_per_multiprocessor / threads / groups;
        let narrow = self.signature.operands.iter().all(|core| core.item_size <= 4);
        GufuncPlan {
            blocks_per_row: least..=most.min(room).max(least),
            registers: (habit == Habit::Scan && narrow && spacing == 1 && room <= 4)
                .then_some(SCAN_REGISTERS),
            shared,
            ..Self::launch(Variant::Direct, groups, THREADS)
        }
    }
}

/// Each block that shares a row of `size` bytes should have far more data than scratch.
fn most_blocks(size: usize) -> usize {
    (size / (25 * Geometry::SCRATCH_PER_BLOCK)).max(1)
}

pub(super) fn geometry(lanes: usize, spacing: usize, vectors: bool) -> Geometry {
    let mask = (0..lanes * spacing)
        .step_by(spacing)
        .take_while(|&lane| lane < 32)
        .fold(0, |mask, lane| mask | 1 << lane);
    Geometry {
        lanes: lanes as u32,
        spacing: spacing as u32,
        mask,
        vectors: Switch::new(vectors),
        ..Geometry::SOLO
    }
}
