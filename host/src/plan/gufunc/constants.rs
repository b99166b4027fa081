//! The parts of the argument block that a large job's kernel is compiled for.

use std::mem::offset_of;
use std::ops::Range;

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::{Geometry, MAX_OPERANDS, Placement, TiledParams};
use ndcuda_device::tile;

use super::{AnyParams, GufuncPlan, Planner};

impl Planner<'_> {
    /// What stays the same across a class of shapes.
    pub(super) fn constants(&self, plan: &GufuncPlan) -> Vec<Range<usize>> {
        let field = |offset: usize, size: usize| offset..offset + size;
        let team = offset_of!(AnyParams, team);
        let mut constants =
            vec![field(offset_of!(AnyParams, loops), 4), field(offset_of!(AnyParams, patch.height), 4)];
        let staged = matches!(plan.variant, Variant::Staged | Variant::Small);
        if staged {
            constants.push(field(offset_of!(AnyParams, dims), 8 * self.signature.dims.len()));
        }
        if staged && self.params.loops.rank > 1 {
            constants.extend(
                [offset_of!(AnyParams, tile_rows), offset_of!(AnyParams, tile_addresses)]
                    .map(|at| field(at, 4)),
            );
        }
        if self.signature.team {
            constants.push(team..team + offset_of!(Geometry, blocks));
            constants.extend(
                [
                    offset_of!(Geometry, vectors),
                    offset_of!(Geometry, gathers),
                    offset_of!(Geometry, prefetch),
                ]
                .map(|flag| field(team + flag, 1)),
            );
            let alone = *plan.blocks_per_row.start() == 1;
            constants.extend(alone.then(|| field(team + offset_of!(Geometry, arrivals), 8)));
            constants.extend(
                (*plan.blocks_per_row.end() == 1).then(|| field(team + offset_of!(Geometry, blocks), 4)),
            );
        }
        for k in self.operands() {
            let (operand, item_size) = (
                offset_of!(AnyParams, operands) + k * size_of::<Placement>(),
                self.signature.operands[k].item_size,
            );
            constants.push(field(operand + offset_of!(Placement, spread), 4));
            constants.push(field(operand + offset_of!(Placement, preload), 1));
            if staged {
                constants.push(field(operand + offset_of!(Placement, skewed), 4));
                let layout = offset_of!(Placement, tile_offset)
                    ..offset_of!(Placement, core_size) + size_of::<Divisor>();
                constants.push(field(operand + layout.start, layout.len()));
            }
            let unit = (0..self.signature.operands[k].dims.len())
                .filter(|&axis| self.params.operands[k].core_strides[axis] == item_size as isize);
            constants
                .extend(unit.map(|axis| field(operand + offset_of!(Placement, core_strides) + 8 * axis, 8)));
        }
        if plan.tiles.is_none() {
            return constants;
        }
        let params = offset_of!(TiledParams<MAX_OPERANDS>, params);
        let moved = constants.into_iter().map(|range| field(params + range.start, range.len()));
        tile::Plan::tile_shape().chain(moved).collect()
    }
}
