//! Plans for the CPU, whose cores each take boxes of rows that their caches hold.

use std::iter::repeat_n;

use ndcuda_device::gufunc::params::{Geometry, MAX_OPERANDS};
use ndcuda_device::gufunc::{Habit, Variant};
use ndcuda_device::vector::Vector;

use super::{GufuncPlan, Planner};
use crate::layout::PerAxis;
use crate::plan::Nest;
use crate::plan::tuning::{
    BOX_BYTES, BYTES_PER_CORE, BYTES_PER_TASK, COLUMNS_IN_TURNS, MAX_PACKED_CORE, MIN_PACKED_LEN,
    MIN_REREAD_PACKED_LEN, MIN_TURN, PACKED_BOX_BYTES, TASKS_PER_CORE,
};

/// The rows of a launch on the CPU.
#[derive(Debug)]
pub struct Boxes {
    pub nest: Nest<MAX_OPERANDS>,
    pub sides: PerAxis<usize>,
    /// The boxes that each thread takes.
    pub share: usize,
    /// The operands whose cores pass through buffers, each with the extents and strides of its core, the last first.
    pub packed: Vec<(usize, PerAxis<(usize, isize)>)>,
    /// Whether the body then finds every core in C order, with no gaps.
    pub dense: bool,
}

impl Planner<'_> {
    pub(super) fn serial(&mut self, nest: Nest<MAX_OPERANDS>) -> GufuncPlan {
        self.place(&nest);
        let main = self.main_operand();
        let columnar = |axis: usize| self.is_nearer_than_core(main, nest.axes[axis].strides[main]);
        if self.signature.team
            && self.core_size(main) > MAX_PACKED_CORE
            && nest.fastest_axis(main).is_some_and(columnar)
        {
            return self.in_turns(nest.simplified(main));
        }
        let weight =
            |k| if self.operands().contains(&k) && nest.moves_throughout(k) { self.core_size(k) } else { 0 };
        let row_size = self.row_size().max(1);
        let per_task =
            self.rows().div_ceil(TASKS_PER_CORE * self.device.multiprocessors).max(BYTES_PER_TASK / row_size);
        let gapped = Vec::from_iter(self.operands().filter(|&k| !self.has_dense_cores(k)));
        let (packed, cached) = if self.is_worth_packing(&gapped) {
            // A buffer has a core for each row, even of a broadcast operand.
            let size = row_size.max(gapped.iter().map(|&k| self.core_size(k)).sum());
            (gapped.iter().map(|&k| (k, self.core(k).collect())).collect(), PACKED_BOX_BYTES / size)
        } else {
            (Vec::new(), BOX_BYTES / row_size)
        };
        let sides = nest.box_sides(per_task.min(cached), std::array::from_fn(weight));
        let share = (per_task / sides.iter().product::<usize>()).max(1);
        let blocks = nest.cut(sides.clone()).count.div_ceil(share);
        let dense = gapped.len() == packed.len();
        self.on_cores(Boxes { nest, sides, share, packed, dense }, blocks, 1)
    }

    /// Whether to copy these operands' cores to buffers, so that the body's loops vectorise. That takes all of them.
    fn is_worth_packing(&self, gapped: &[usize]) -> bool {
        let least =
            if self.signature.habit == Habit::Passes { MIN_REREAD_PACKED_LEN } else { MIN_PACKED_LEN };
        let fits = |&k: &usize| {
            (1..=MAX_PACKED_CORE).contains(&self.core_size(k))
                && self.signature.operands[k].item_align <= Vector::SIZE
        };
        // A row that cores might share must stay where they all see it.
        self.core_size(self.main_operand()) < BYTES_PER_CORE
            && gapped.iter().all(fits)
            && gapped.iter().any(|&k| self.core_size(k) >= least * self.signature.operands[k].item_size)
    }

    /// For long columns. Each has a thread, and a block's threads take turns, so that they share lines of the cache.
    fn in_turns(&mut self, nest: Nest<MAX_OPERANDS>) -> GufuncPlan {
        let (blocks, sides) =
            (self.rows().div_ceil(COLUMNS_IN_TURNS), PerAxis::from_iter(repeat_n(1, nest.axes.len())));
        self.on_cores(
            Boxes { nest, sides, share: 1, packed: Vec::new(), dense: false },
            blocks,
            self.rows().div_ceil(blocks),
        )
    }

    fn on_cores(&mut self, boxes: Boxes, blocks: usize, threads: usize) -> GufuncPlan {
        // Cores can share a team's row if their threads have no other.
        let shared = self.signature.team && boxes.share == 1 && boxes.sides.iter().all(|&side| side == 1);
        let most = if shared { self.core_size(self.main_operand()) / (BYTES_PER_CORE / threads) } else { 1 };
        let pitch =
            self.core(self.main_operand()).next().map_or(1, |(_, stride)| stride.unsigned_abs().max(1));
        let turn = (BOX_BYTES / 4 / pitch).next_power_of_two().max(MIN_TURN);
        self.params.team = Geometry { turn: if threads > 1 { turn as u32 } else { 0 }, ..Geometry::SOLO };
        GufuncPlan {
            blocks_per_row: 1..=most.clamp(1, self.affordable_blocks(&boxes.nest)),
            boxes: Some(Box::new(boxes)),
            ..Self::launch(Variant::Serial, blocks, threads as u32)
        }
    }
}
