//! Shapes the tiles of the staged variant, and the walk over them.

use ndcuda_device::divisor::Axes;
use ndcuda_device::gufunc::params::{MAX_LOOP_AXES, MAX_OPERANDS};
use ndcuda_device::gufunc::staging::{MAX_STAGED, StagedParams, Staging};

use super::Planner;
use super::runs::{Side, count};
use crate::layout::PerAxis;
use crate::plan::tile::walk;
use crate::plan::{Axis, Nest};

/// In the loops over tiles, the two quantities from here on are the first indices along the cut axes.
const INDICES: usize = MAX_STAGED;

impl Planner<'_> {
    /// The extents of a tile of at most `most` rows. It has long runs of two operands that cross, or else of the largest
    /// that is not broadcast. Each of those cuts at most one axis.
    pub(super) fn tile_sides(
        &self,
        nest: &Nest<MAX_OPERANDS>,
        most: usize,
        crossing: Option<[usize; 2]>,
    ) -> PerAxis<usize> {
        let largest = self.operands().filter(|&k| nest.moves_throughout(k)).max_by_key(|&k| self.own_size(k));
        let leads = |k: usize| crossing.map_or(Some(k) == largest, |leads| leads.contains(&k));
        let mut sides =
            nest.box_sides(most, std::array::from_fn(|k| if leads(k) { self.own_size(k) } else { 0 }));
        // Cut axes take up the slack, in round and nearly equal pieces.
        for (number, axis) in nest.axes.iter().enumerate() {
            if sides[number] > 1 && sides[number] < axis.extent {
                let longest = most / (sides.iter().product::<usize>() / sides[number]);
                let unit = (longest / 4).next_power_of_two().min(32);
                let pieces = axis.extent.div_ceil(longest / unit * unit);
                sides[number] = axis.extent.div_ceil(pieces).next_multiple_of(unit).min(axis.extent);
            }
        }
        sides
    }

    /// The argument block for tiles with these extents, and the shared memory that each takes.
    pub(super) fn lay_out(
        &self,
        nest: &Nest<MAX_OPERANDS>,
        extents: &[usize],
        crossing: Option<[usize; 2]>,
    ) -> Option<(Box<StagedParams<MAX_OPERANDS>>, usize)> {
        let mut cuts = 0..2;
        let side = |axis: usize| {
            let extent = extents[axis];
            (extent > 1).then(|| Side {
                axis,
                extent,
                cut: (extent < nest.axes[axis].extent).then(|| cuts.next()).flatten(),
            })
        };
        let mut sides: PerAxis<_> = (0..extents.len()).filter_map(side).collect();
        sides.sort_by_key(|side| side.cut);
        let cut = |cut: usize| sides.iter().find(|side| side.cut == Some(cut));

        let loop_over = |(number, (axis, &side)): (usize, (&Axis<MAX_OPERANDS>, &usize))| {
            let mut strides = axis.strides.map(|stride| stride * side as i64);
            (0..2).for_each(|which| {
                strides[INDICES + which] =
                    cut(which).filter(|cut| cut.axis == number).map_or(0, |_| side as i64)
            });
            Axis { extent: axis.extent.div_ceil(side), strides }
        };
        let axes = nest.axes.iter().zip(extents).enumerate().map(loop_over).filter(|axis| axis.extent > 1);
        let mut tiles = Nest { origins: nest.origins, axes: axes.collect() };
        if let Some(leads) = crossing {
            tiles = walk(tiles, leads, |axis| axis.strides[INDICES..][..2] != [0; 2]);
        }
        (tiles.axes.len() <= MAX_LOOP_AXES).then_some(())?;

        let along = |axis: usize, k: usize| tiles.axes.get(axis).map_or(0, |axis| axis.strides[k]);
        let staging = Staging {
            steps: std::array::from_fn(|axis| [0, 1].map(|which| along(axis, INDICES + which) as u32)),
            extents: [0, 1].map(|which| cut(which).map_or(1, |side| nest.axes[side.axis].extent as u32)),
            cuts: [0, 1].map(|which| cut(which).map_or(1, |side| side.extent as u32)),
            sides: Axes::new(sides.iter().map(|side| side.extent)),
            rows: count(sides.iter().map(|side| (side.extent, side.cut))),
            operands: Default::default(),
        };
        let (mut block, mut end) = (Box::new(StagedParams { staging, params: *self.params }), 0);
        (block.params.rows, block.params.loops) = (tiles.len() as u32, tiles.extents());
        for k in self.operands() {
            let (part, operand) = (self.part(k, [nest, &tiles], &sides, end)?, &mut block.params.operands[k]);
            (block.staging.operands[k], operand.core_strides, end) = (part.runs, part.core_strides, part.end);
            operand.loop_strides = std::array::from_fn(|axis| along(axis, k));
        }
        Some((block, end))
    }
}
