//! Plans for ufuncs.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::{MAX_OPERANDS, Spread, TiledParams};
use ndcuda_device::gufunc::tuning::{THREADS, UFUNC_VECTORS};
use ndcuda_device::vector::Vector;

use super::{GufuncPlan, Planner};
use crate::plan::copy::runs_alike;
use crate::plan::tuning::{MIN_SHARED_INPUT, UFUNC_TILE_ROOM};
use crate::plan::{Axis, Nest, tile};

impl Planner<'_> {
    pub(super) fn elementwise(&mut self, nest: &Nest<MAX_OPERANDS>, width: usize) -> GufuncPlan {
        let area: usize = self.params.loops.extents[..2].iter().map(|extent| extent.get() as usize).product();
        let vectors = area.div_ceil(width);
        self.params.plane_vectors = Divisor::new(vectors as u32);
        let blocks = (vectors * (self.rows() / area)).div_ceil(THREADS as usize * UFUNC_VECTORS);
        // The cache would lose a large input between one use and the next.
        let is_reread = |slowest: &&Axis<MAX_OPERANDS>| {
            self.operands().filter(|&k| slowest.strides[k] == 0).any(|k| {
                let moving = nest.axes.iter().filter(|axis| axis.strides[k] != 0);
                moving.fold(self.core_size(k), |size, axis| size * axis.extent) >= MIN_SHARED_INPUT
            })
        };
        let parts = nest.axes.last().filter(is_reread).map_or(1, |slowest| slowest.extent);
        (self.params.parts, self.params.part_blocks) =
            (Divisor::new(parts as u32), blocks.div_ceil(parts) as u32);
        Self::launch(Variant::Direct, blocks.next_multiple_of(parts), THREADS)
    }

    /// Tiles the first of the widest inputs that runs across the rows, and any others that lie as it does.
    pub(super) fn tiled(&mut self, nest: &Nest<MAX_OPERANDS>) -> Option<GufuncPlan> {
        let word = self.signature.widest_input();
        let source = |k: usize| {
            let (core, operand) = (&self.signature.operands[k], &self.params.operands[k]);
            let aligned = operand
                .loop_strides
                .iter()
                .fold(operand.address, |bits, &stride| bits | stride as u64)
                .is_multiple_of(word as u64);
            (!core.role.is_output() && core.item_size == word && operand.spread == Spread::Strided && aligned)
                .then(|| Nest {
                    origins: [0, operand.address % Vector::SIZE as u64],
                    ..nest.packing(k, &[], 0, word)
                })
        };
        let pairs = || self.operands().filter_map(source).filter(|pair| pair.moves_throughout(1));
        // As in a copy, single bytes and pairs are too slow even in the right order.
        let scattered = |pair: &Nest<2>| word < 4 && pair.axes[0].strides[1] != word as i64;
        let pair = pairs().find(|pair| !runs_alike(pair, word)).or_else(|| pairs().find(scattered))?;
        let alike: Vec<_> = self.operands().filter(|&k| source(k).as_ref() == Some(&pair)).collect();
        let merged = pair.clone().simplified(0);
        // Rows with ragged ends are slow, and only a larger tile has room to avoid them. Several tiles share the room
        // unless that leaves them ragged.
        let within = |room: usize| tile::plan(&merged, word, room);
        let shared @ [.., largest] = UFUNC_TILE_ROOM.map(|room| room / alike.len().min(2));
        let apart = UFUNC_TILE_ROOM.into_iter().filter(|_| alike.len() > 1).filter_map(within);
        let tiling = shared
            .into_iter()
            .filter_map(within)
            .chain(apart.filter(|tiling| alike.len() * tiling.shared <= self.device.max_shared / 3))
            .find(|tiling| tiling.tile.ragged == 0)
            .or_else(|| within(largest))?;
        let (mut plans, size) = (tiling.plans(pair.origins), tiling.shared.next_multiple_of(Vector::SIZE));
        let plan = plans
            .next()
            .filter(|_| plans.next().is_none() && alike.len() * size <= self.device.max_shared)?;

        for (place, &k) in alike.iter().enumerate() {
            let operand = &mut self.params.operands[k];
            (operand.spread, operand.tile_offset) = (Spread::Tiled, (place * size) as u32);
        }
        Some(GufuncPlan {
            shared: alike.len() * size,
            tiled: Some(Box::new(TiledParams { plan, params: *self.params })),
            ..Self::launch(Variant::Tiled, plan.lattice.len as usize, THREADS)
        })
    }
}
