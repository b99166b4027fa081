//! Plans for short rows, which pass through shared memory in tiles.

use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::MAX_OPERANDS;
use ndcuda_device::vector::Vector;

use super::teams::geometry;
use super::{GufuncPlan, Planner};
use crate::plan::Nest;
use crate::plan::tuning::{
    CACHE_LINE, COLUMNAR_BYTES, MATRIX_BYTES, MAX_CROSSING_STEP, MAX_REGISTER_INPUTS, MAX_STAGED_BYTE_COLUMN,
    MAX_STAGED_COLUMN, MAX_STAGED_CROSSED_COLUMN, MAX_STAGED_LINE, MAX_STAGED_RAGGED_LINE, MAX_STAGED_ROW,
    MAX_STAGED_TEAM_CORE, MIN_DIRECT_ROW, MIN_SHARED_ROW, SLIGHT_OPERAND, SMALL_REGISTERS, STAGED_BYTES,
    STAGED_THREADS,
};

impl Planner<'_> {
    /// `None` if staging does not suit the rows.
    pub(super) fn staged(&mut self, nest: &Nest<MAX_OPERANDS>, specialised: bool) -> Option<GufuncPlan> {
        let crossing = self.fits_tiles(nest).then(|| self.crossing(nest))?;
        // Threads that each take a row reach columns well enough, but not rows beside them, and not if they have
        // too little to keep the memory busy.
        let main = self.main_operand();
        let needed = |k: usize| match self.runs_down_columns(k) {
            true => {
                self.row_size() < MIN_DIRECT_ROW
                    || (k == main
                        && ((self.signature.operands[k].item_size == 1
                            && self.core_size(k) <= MAX_STAGED_BYTE_COLUMN)
                            || self.has_few_columns(k, nest)))
            }
            false => k == main || self.own_size(k) > self.signature.operands[k].item_size,
        };
        (crossing.is_some() || self.operands().any(needed)).then_some(())?;

        let columnar = crossing.is_some() || self.operands().any(|k| self.runs_down_columns(k));
        // The small variant is fast only once the dimensions are compiled in.
        let small = specialised && self.fits_registers();
        let threads = STAGED_THREADS << usize::from(columnar && self.row_size() >= MIN_SHARED_ROW);
        // Gaps and padding take room too, so the first tile may turn out too large.
        let mut pitch = self.row_size().max(1);
        let (mut block, shared, rows) = loop {
            let (most, room) = self.tile_rows(pitch, threads, columnar, small);
            let sides = self.tile_sides(nest, most, crossing);
            let ((block, shared), rows) =
                (self.lay_out(nest, &sides, crossing)?, sides.iter().product::<usize>());
            if shared <= room * 5 / 4 || rows == 1 || pitch >= shared / rows {
                break (block, shared, rows);
            }
            pitch = shared / rows;
        };
        if self.signature.team {
            block.params.team = geometry(1 << (threads / rows).clamp(1, 32).ilog2(), 1, false);
        }
        // Threads that only move data still take the small variant's registers, so there are few unless there is much.
        let movers = rows * if columnar || pitch > MAX_REGISTER_INPUTS { 4 } else { 2 };
        let (variant, threads) = if small {
            (Variant::Small, threads.min(movers).next_multiple_of(32))
        } else {
            (Variant::Staged, threads)
        };
        let blocks = block.params.rows as usize;
        (shared <= self.device.max_shared).then(|| GufuncPlan {
            shared,
            staged: Some(block),
            registers: small.then(|| {
                SMALL_REGISTERS[usize::from(self.input_size() > 4 * usize::from(SMALL_REGISTERS[0]))]
            }),
            ..Self::launch(variant, blocks, threads as u32)
        })
    }

    /// Two large operands that run along different loop axes: any, and one that does so in short steps.
    fn crossing(&self, nest: &Nest<MAX_OPERANDS>) -> Option<[usize; 2]> {
        let least = self.own_size(self.main_operand()) / SLIGHT_OPERAND;
        let step = |k: usize| nest.fastest_axis(k).map(|axis| nest.axes[axis].strides[k]);
        let large = || self.operands().filter(|&k| self.own_size(k) > least && nest.moves_throughout(k));
        let down = large().min_by_key(|&k| {
            (!step(k).is_some_and(|step| self.is_nearer_than_core(k, step)), step(k).map(i64::abs))
        })?;
        let across = large()
            .filter(|&k| nest.fastest_axis(k) != nest.fastest_axis(down))
            .max_by_key(|&k| self.own_size(k))?;
        (step(down)?.unsigned_abs() as usize <= MAX_CROSSING_STEP).then_some([across, down])
    }

    /// Whether a tile has room for all the columns of an operand that lie side by side.
    fn has_few_columns(&self, k: usize, nest: &Nest<MAX_OPERANDS>) -> bool {
        nest.axes.first().is_some_and(|axis| axis.extent.saturating_mul(self.row_size()) <= COLUMNAR_BYTES)
            && self.core(k).all(|(_, stride)| stride.unsigned_abs() <= COLUMNAR_BYTES)
    }

    fn fits_tiles(&self, nest: &Nest<MAX_OPERANDS>) -> bool {
        let main = self.main_operand();
        let ragged =
            !self.core_size(main).is_multiple_of(CACHE_LINE) && self.signature.operands[main].item_size < 8;
        let most = match self.streams() {
            true if ragged => MAX_STAGED_RAGGED_LINE,
            true => MAX_STAGED_LINE,
            false => MAX_STAGED_ROW,
        };
        // Without a tile, a crossed row is slow unless it is streamed.
        let longest_column = match self.is_crossed() && !self.streams() {
            true if self.signature.team => MAX_STAGED_CROSSED_COLUMN,
            true => MAX_STAGED_ROW,
            false => MAX_STAGED_COLUMN,
        };
        let fits = |k: usize| {
            let (core, size) = (&self.signature.operands[k], self.core_size(k));
            let long_column = core.dims.len() == 1
                && self.runs_down_columns(k)
                && size > longest_column
                && !self.has_few_columns(k, nest);
            size > 0 && core.item_align <= Vector::SIZE && !long_column
        };
        self.signature.stages()
            && self.operands().map(|k| self.core_size(k)).fold(0, usize::saturating_add) <= most
            && (!self.signature.team || self.core_size(main) <= MAX_STAGED_TEAM_CORE)
            && self.operands().all(fits)
    }

    fn input_size(&self) -> usize {
        self.operands()
            .filter(|&k| !self.signature.operands[k].role.is_output())
            .map(|k| self.core_size(k))
            .sum()
    }

    fn fits_registers(&self) -> bool {
        self.signature
            .small_extent()
            .is_some_and(|most| self.params.dims.iter().all(|&extent| extent <= most))
            && self.input_size() <= MAX_REGISTER_INPUTS
    }

    /// The most rows of a tile, each of which takes `pitch` bytes, and the shared memory that this is meant to fill.
    fn tile_rows(&self, pitch: usize, threads: usize, columnar: bool, small: bool) -> (usize, usize) {
        let team = self.signature.team;
        // The small variant's bodies are so quick that more, smaller tiles do better. Those on matrices are slow
        // enough to need a whole warp.
        let room = if columnar { COLUMNAR_BYTES } else { STAGED_BYTES >> usize::from(small) };
        let on_matrices = !team && self.signature.operands.iter().any(|core| core.dims.len() > 1);
        let room = if on_matrices { room.max(MATRIX_BYTES.min(32 * pitch)) } else { room };
        let most = (room / pitch)
            .clamp(1, self.rows().div_ceil(4 * self.device.multiprocessors).next_multiple_of(32));
        let rows = match most {
            _ if columnar => most,
            _ if most >= threads => most / threads * threads,
            _ => 1 << most.ilog2(),
        };
        (if team { rows.max(threads / 32) } else { rows }, room)
    }
}
