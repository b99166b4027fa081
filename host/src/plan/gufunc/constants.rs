//! The parts of the argument block that a large job's kernel is compiled for.

use std::mem::offset_of;
use std::ops::Range;

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::{Geometry, MAX_OPERANDS, Placement, Switch, TiledParams};
use ndcuda_device::gufunc::staging::{StagedParams, Staging};
use ndcuda_device::tile;

use super::{AnyParams, GufuncPlan, Planner};

impl Planner<'_> {
    /// What stays the same across a class of shapes, with or without the whole of a staged `tile`.
    pub(super) fn constants(&self, plan: &GufuncPlan, tile: bool) -> Vec<Range<usize>> {
        let field = |offset: usize, size: usize| offset..offset + size;
        let team = offset_of!(AnyParams, team);
        let mut constants = vec![field(offset_of!(AnyParams, loops), 4)];
        let params = plan.staged.as_ref().map_or(&*self.params, |staged| &staged.params);
        if plan.staged.is_some() {
            constants.push(field(offset_of!(AnyParams, dims), 8 * self.signature.dims.len()));
        }
        if self.params.parts.get() == 1 {
            constants.push(field(offset_of!(AnyParams, parts), size_of::<Divisor>()));
        }
        if self.signature.team {
            constants.push(team..team + offset_of!(Geometry, blocks));
            constants.push(
                team + offset_of!(Geometry, vectors)
                    ..team + offset_of!(Geometry, several) + size_of::<Switch>(),
            );
            let alone = *plan.blocks_per_row.start() == 1;
            constants.extend(alone.then(|| field(team + offset_of!(Geometry, arrivals), 8)));
        }
        for k in self.operands() {
            let (operand, item_size) = (
                offset_of!(AnyParams, operands) + k * size_of::<Placement>(),
                self.signature.operands[k].item_size,
            );
            constants.push(field(operand + offset_of!(Placement, spread), 4));
            constants.push(field(operand + offset_of!(Placement, preload), 1));
            let unit = (0..self.signature.operands[k].dims.len()).filter(|&axis| {
                (tile && plan.staged.is_some()) || params.operands[k].core_strides[axis] == item_size as isize
            });
            constants
                .extend(unit.map(|axis| field(operand + offset_of!(Placement, core_strides) + 8 * axis, 8)));
        }
        let after = |head: usize| constants.iter().map(move |range| field(head + range.start, range.len()));
        match (&plan.tiled, &plan.staged) {
            (Some(_), _) => {
                tile::Plan::tile_shape().chain(after(offset_of!(TiledParams<MAX_OPERANDS>, params))).collect()
            }
            (_, Some(_)) => Staging::constants(tile.then(|| self.operands().len()))
                .chain(after(offset_of!(StagedParams<MAX_OPERANDS>, params)))
                .collect(),
            _ => constants,
        }
    }
}
