//! Chooses how to run a gufunc's body on a set of rows.

mod constants;
mod elementwise;
mod runs;
mod serial;
mod staged;
mod staging;
mod streamed;
mod teams;
#[cfg(test)]
mod tests;

use std::ops::{Range, RangeInclusive};

use ndcuda_device::gufunc::params::{MAX_OPERANDS, Params, Spread, TiledParams};
use ndcuda_device::gufunc::staging::StagedParams;
use ndcuda_device::gufunc::tuning::THREADS;
use ndcuda_device::gufunc::{Signature, Variant};

pub use self::serial::Boxes;
use super::Nest;
use super::tuning::{MAX_BLOCKS_IN_TURNS, SPECIALISE_FROM, SPECIALISE_TILE_FROM};
use crate::device::{DeviceKind, Properties};

/// An argument block with room for any gufunc's operands.
pub type AnyParams = Params<MAX_OPERANDS>;

/// One launch.
pub struct GufuncPlan {
    pub variant: Variant,
    /// The blocks that cover the rows once.
    pub blocks: usize,
    pub threads: u32,
    pub shared: usize,
    /// How many blocks each row should have, and how many it could keep busy if the device has room.
    pub blocks_per_row: RangeInclusive<usize>,
    /// The tiled variant's argument block.
    pub tiled: Option<Box<TiledParams<MAX_OPERANDS>>>,
    /// That of the staged and small variants.
    pub staged: Option<Box<StagedParams<MAX_OPERANDS>>>,
    /// How the serial variant gets its rows.
    pub boxes: Option<Box<Boxes>>,
    /// The parts of the argument block that are worth compiling in.
    pub constants: Vec<Range<usize>>,
    /// The most registers that a thread should then take.
    pub registers: Option<u8>,
}

impl GufuncPlan {
    /// The blocks for each row, given how many can run at once; and how many of all the launch's must.
    pub fn share_rows(&self, resident: usize) -> (usize, usize) {
        let (least, most) = self.blocks_per_row.clone().into_inner();
        let at_once = (resident / self.blocks).clamp(1, most);
        // Teams that take turns leave room for those of other streams.
        let in_turns = least.min(resident / 2).min(MAX_BLOCKS_IN_TURNS);
        match at_once {
            _ if in_turns > at_once => (in_turns, in_turns),
            1 => (1, 1),
            _ => (at_once, at_once * self.blocks),
        }
    }
}

/// Plans the rows of `nest`, and fills in `params`. The caller has set the dimensions, each
/// operand's core strides and `preload`, and the value and spread of each literal.
pub fn plan(
    signature: &Signature,
    nest: &mut Nest<MAX_OPERANDS>,
    params: &mut AnyParams,
    device: &Properties,
) -> GufuncPlan {
    let mut core_sizes = [0; MAX_OPERANDS];
    for (size, core) in core_sizes.iter_mut().zip(signature.operands) {
        *size = core.dims.iter().map(|&dim| params.dims[dim]).product::<usize>() * core.item_size;
    }
    let mut planner = Planner { signature, params, device, core_sizes: &core_sizes };
    if device.kind == DeviceKind::Cpu {
        return planner.serial(nest.clone());
    }
    planner.follow_columns(nest);
    planner.place(nest);

    let size = planner.row_size().saturating_mul(nest.len());
    let specialised = size >= SPECIALISE_FROM * device.small_job;
    let large = size >= device.small_job;
    let mut plan = match signature.vector_rows() {
        Some(width) => {
            large.then(|| planner.tiled(nest)).flatten().unwrap_or_else(|| planner.elementwise(nest, width))
        }
        None => match large.then(|| planner.staged(nest, specialised)).flatten() {
            Some(plan) => plan,
            None if signature.team => planner.teams(nest),
            None => planner.plain(),
        },
    };
    if specialised {
        // With several loop axes, nearly every shape has a staged tile of its own.
        plan.constants = planner.constants(&plan, nest.axes.len() <= 1 || size >= SPECIALISE_TILE_FROM);
    }
    plan
}

struct Planner<'a> {
    signature: &'a Signature,
    params: &'a mut AnyParams,
    device: &'a Properties,
    core_sizes: &'a [usize; MAX_OPERANDS],
}

impl Planner<'_> {
    fn operands(&self) -> Range<usize> {
        0..self.signature.operands.len()
    }

    fn rows(&self) -> usize {
        self.params.rows as usize
    }

    /// The extent and stride of each of an operand's core axes, the last first.
    fn core(&self, k: usize) -> impl Iterator<Item = (usize, isize)> {
        let dims = self.signature.operands[k].dims.iter().enumerate().rev();
        dims.map(move |(axis, &dim)| (self.params.dims[dim], self.params.operands[k].core_strides[axis]))
    }

    fn core_size(&self, k: usize) -> usize {
        self.core_sizes[k]
    }

    /// The bytes of an operand that each further row adds.
    fn own_size(&self, k: usize) -> usize {
        if matches!(self.params.operands[k].spread, Spread::Repeated | Spread::Literal) {
            0
        } else {
            self.core_size(k)
        }
    }

    fn row_size(&self) -> usize {
        self.operands().map(|k| self.own_size(k)).fold(0, usize::saturating_add)
    }

    /// The operand with the most memory traffic.
    fn main_operand(&self) -> usize {
        self.operands().rev().max_by_key(|&k| (self.own_size(k), self.core_size(k))).unwrap_or(0)
    }

    /// Whether neighbouring rows of an operand are closer than neighbouring elements of a row.
    fn runs_down_columns(&self, k: usize) -> bool {
        self.is_nearer_than_core(k, self.params.operands[k].loop_strides[0])
    }

    fn is_nearer_than_core(&self, k: usize, between_rows: i64) -> bool {
        let within_row =
            self.core(k).filter(|&(extent, _)| extent > 1).map(|(_, stride)| stride.unsigned_abs()).min();
        between_rows != 0
            && within_row.is_some_and(|within_row| (between_rows.unsigned_abs() as usize) < within_row)
    }

    /// If an operand runs down columns on a later axis, takes the rows in its order, or each of its elements would
    /// cost a sector. The axis that was first follows soon, while the cache still holds the others' part sectors.
    fn follow_columns(&self, nest: &mut Nest<MAX_OPERANDS>) {
        let is_columnar = |k: usize| {
            let Some(axis) = nest.fastest_axis(k) else { return false };
            let between: usize = nest.axes[..axis].iter().map(|axis| axis.extent).product();
            // Either order comes back to a sector after so many rows. Within a block, that costs nothing.
            between > 64.max(nest.axes[axis].extent / 16)
                && nest.moves_throughout(k)
                && self.is_nearer_than_core(k, nest.axes[axis].strides[k])
        };
        let Some(columnar) = self.operands().find(|&k| is_columnar(k)) else { return };
        let other = self
            .operands()
            .rev()
            .max_by_key(|&k| (nest.fastest_axis(k) == Some(0), self.core_size(k)))
            .unwrap_or(0);
        *nest = nest.clone().simplified(columnar);
        let warp = nest
            .axes
            .iter()
            .scan(1, |rows, axis| Some(std::mem::replace(rows, *rows * axis.extent)))
            .take_while(|&rows| rows < 32)
            .count();
        if let Some(axis) = nest.fastest_axis(other).filter(|&axis| axis > warp) {
            nest.axes[warp..=axis].rotate_right(1);
        }
    }

    fn has_dense_cores(&self, k: usize) -> bool {
        let follows = |expected: isize, (extent, stride)| {
            (extent == 1 || stride == expected).then(|| expected * extent as isize)
        };
        self.core(k).try_fold(self.signature.operands[k].item_size as isize, follows).is_some()
    }

    fn place(&mut self, nest: &Nest<MAX_OPERANDS>) {
        (self.params.rows, self.params.loops) = (nest.len() as u32, nest.extents());
        for k in self.operands() {
            let dense = self.has_dense_cores(k) && nest.is_dense(k, self.core_size(k));
            let operand = &mut self.params.operands[k];
            operand.address = nest.origins[k];
            operand.loop_strides =
                std::array::from_fn(|axis| nest.axes.get(axis).map_or(0, |axis| axis.strides[k]));
            operand.spread = match operand.spread {
                Spread::Literal => Spread::Literal,
                _ if dense => Spread::Dense,
                _ if !nest.axes.is_empty() && nest.axes.iter().all(|axis| axis.strides[k] == 0) => {
                    Spread::Repeated
                }
                _ => Spread::Strided,
            };
        }
    }

    fn launch(variant: Variant, blocks: usize, threads: u32) -> GufuncPlan {
        GufuncPlan {
            variant,
            blocks,
            threads,
            shared: 0,
            blocks_per_row: 1..=1,
            tiled: None,
            staged: None,
            boxes: None,
            constants: Vec::new(),
            registers: None,
        }
    }

    fn plain(&mut self) -> GufuncPlan {
        if self.streams() {
            return self.streamed();
        }
        // With few rows, small blocks reach more multiprocessors.
        let threads =
            (self.rows() / (4 * self.device.multiprocessors)).next_power_of_two().clamp(32, THREADS as usize);
        Self::launch(Variant::Direct, self.rows().div_ceil(threads), threads as u32)
    }
}
