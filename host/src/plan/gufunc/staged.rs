//! Plans for short rows, which pass through shared memory in tiles.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::{MAX_OPERANDS, Spread};
use ndcuda_device::vector::Vector;

use super::patch::Crossing;
use super::teams::geometry;
use super::{GufuncPlan, Planner};
use crate::plan::Nest;
use crate::plan::tuning::{
    CACHE_LINE, COLUMNAR_BYTES, MATRIX_BYTES, MAX_REGISTER_INPUTS, MAX_STAGED_COLUMN, MAX_STAGED_LINE,
    MAX_STAGED_RAGGED_LINE, MAX_STAGED_ROW, MAX_STAGED_TEAM_CORE, MIN_DIRECT_ROW, STAGED_BYTES,
    STAGED_THREADS,
};

impl Planner<'_> {
    /// `None` if staging does not suit the rows.
    pub(super) fn staged(&mut self, nest: &Nest<MAX_OPERANDS>, specialised: bool) -> Option<GufuncPlan> {
        let crossing = self.fits_tiles().then(|| self.crossing(nest))?;
        // Threads that each take a row reach columns well enough, but not rows beside them, and not if they have
        // too little to keep the memory busy.
        let main = self.main_operand();
        let needed = |k: usize| match self.runs_down_columns(k) {
            true => {
                self.row_size() < MIN_DIRECT_ROW || (k == main && self.signature.operands[k].item_size == 1)
            }
            false => k == main || self.own_size(k) > self.signature.operands[k].item_size,
        };
        match &crossing {
            Some(crossing) => self.place(&crossing.nest),
            None => self.operands().any(needed).then_some(())?,
        }
        self.operands().for_each(|k| self.shape_rows(k, crossing.as_ref()));

        let addresses = if nest.axes.len() > 1 { size_of::<u64>() * self.operands().len() } else { 0 };
        let columnar = crossing.is_some() || self.operands().any(|k| self.params.operands[k].columnar);
        // The small variant is fast only once the dimensions are compiled in.
        let small = specialised && self.fits_registers();
        let (rows, threads) = self.tile_size(addresses, columnar, small);
        if self.signature.team {
            self.params.team = geometry((threads / rows).clamp(1, 32), 1, false);
        }
        let shared = self.lay_out_tiles(rows) + rows * addresses;
        let mut blocks = self.rows().div_ceil(rows);
        if let Some(crossing) = crossing {
            (self.params.patch, blocks) = crossing.patch(rows);
        }
        let variant = if small { Variant::Small } else { Variant::Staged };
        Some(GufuncPlan { shared, ..Self::launch(variant, blocks, threads as u32) })
    }

    fn fits_tiles(&self) -> bool {
        let main = self.main_operand();
        let ragged =
            !self.core_size(main).is_multiple_of(CACHE_LINE) && self.signature.operands[main].item_size < 8;
        let most = match self.streams() {
            true if ragged => MAX_STAGED_RAGGED_LINE,
            true => MAX_STAGED_LINE,
            false => MAX_STAGED_ROW,
        };
        let fits = |k: usize| {
            let (core, size) = (&self.signature.operands[k], self.core_size(k));
            let long_column = core.dims.len() == 1 && self.runs_down_columns(k) && size > MAX_STAGED_COLUMN;
            size > 0 && core.item_align <= Vector::SIZE && !long_column
        };
        self.operands().map(|k| self.core_size(k)).fold(0, usize::saturating_add) <= most
            && (!self.signature.team || self.core_size(main) <= MAX_STAGED_TEAM_CORE)
            && self.operands().all(fits)
    }

    fn fits_registers(&self) -> bool {
        let inputs = self.operands().filter(|&k| !self.signature.operands[k].role.is_output());
        self.signature
            .small_extent()
            .is_some_and(|most| self.params.dims.iter().all(|&extent| extent <= most))
            && inputs.map(|k| self.core_size(k)).sum::<usize>() <= MAX_REGISTER_INPUTS
    }

    /// Says how an operand's rows lie in a tile, and in which order threads should move them.
    fn shape_rows(&mut self, k: usize, crossing: Option<&Crossing>) {
        let (size, own, columnar, dense_cores) =
            (self.core_size(k), self.own_size(k), self.runs_down_columns(k), self.has_dense_cores(k));
        let operand = &mut self.params.operands[k];
        operand.crosswise = crossing.is_some_and(|crossing| crossing.crosswise.contains(&k));
        (operand.columnar, operand.dense_cores) = (columnar && !operand.crosswise, dense_cores);
        if crossing.is_some() && operand.spread == Spread::Dense {
            operand.spread = Spread::Strided;
        }
        // Rows an odd number of vectors apart spread over all the banks.
        let can_pad = operand.spread != Spread::Dense || operand.address.is_multiple_of(16);
        let padding = if can_pad && own > 0 && own.is_multiple_of(32) { Vector::SIZE } else { 0 };
        (operand.core_size, operand.tile_pitch) = (Divisor::new(size as u32), (own + padding) as u32);
    }

    /// The rows and threads of a tile, each of whose rows takes `extra` bytes beside its operands.
    fn tile_size(&self, extra: usize, columnar: bool, small: bool) -> (usize, usize) {
        let pitch =
            self.operands().map(|k| self.params.operands[k].tile_pitch as usize).sum::<usize>() + extra;
        let (team, fitting) = (self.signature.team, |bytes: usize| bytes / pitch.max(1));
        // The small variant's bodies are so quick that more, smaller tiles do better. Those on matrices are slow
        // enough to need a whole warp.
        let most = fitting(if columnar { COLUMNAR_BYTES } else { STAGED_BYTES >> usize::from(small) });
        let on_matrices = !team && self.signature.operands.iter().any(|core| core.dims.len() > 1);
        let most = if on_matrices { most.max(fitting(MATRIX_BYTES).min(32)) } else { most };
        let most = most.clamp(1, self.rows().div_ceil(4 * self.device.multiprocessors).next_multiple_of(32));

        let threads = STAGED_THREADS << usize::from(columnar && !team);
        let rows = if most >= threads && !columnar { most / threads * threads } else { 1 << most.ilog2() };
        match (team, small) {
            (true, _) => (rows.max(threads / 32), threads),
            // Threads that only move data still take the body's registers, so there are few unless there is much.
            (_, true) => (
                rows,
                threads
                    .min(rows * if columnar || pitch > MAX_REGISTER_INPUTS { 4 } else { 2 })
                    .next_multiple_of(32),
            ),
            _ => (rows, threads),
        }
    }

    /// Places the operands' tiles in shared memory, and returns where they end.
    fn lay_out_tiles(&mut self, rows: usize) -> usize {
        let mut end = 0;
        for k in self.operands() {
            let (size, operand) = (self.core_size(k), &mut self.params.operands[k]);
            operand.tile_offset = end as u32;
            operand.skewed = operand.spread == Spread::Dense
                && !(operand.address | (rows * size) as u64).is_multiple_of(16);
            end +=
                (size.max(rows * operand.tile_pitch as usize) + Vector::SIZE).next_multiple_of(Vector::SIZE);
        }
        (self.params.tile_rows, self.params.tile_addresses) = (rows as u32, end as u32);
        end
    }
}
