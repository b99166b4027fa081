//! Shapes staged tiles for operands that run along different loop axes.

use ndcuda_device::divisor::Divisor;
use ndcuda_device::gufunc::params::{MAX_OPERANDS, Patch};

use super::Planner;
use crate::plan::Nest;
use crate::plan::tuning::{MAX_PATCH_STEP, PATCH_BAND};

/// The rows as so many lines of each column. One operand runs down the columns.
pub(super) struct Crossing {
    pub nest: Nest<MAX_OPERANDS>,
    /// The operands that run along the lines.
    pub crosswise: Vec<usize>,
    lines: usize,
    /// The bytes from one row to the next: down a column in the one operand, and along a line in the others' largest.
    steps: [usize; 2],
}

impl Planner<'_> {
    /// Splits the loop axes between two large operands that run along different ones, in short steps.
    pub(super) fn crossing(&self, nest: &Nest<MAX_OPERANDS>) -> Option<Crossing> {
        let least = self.own_size(self.main_operand()) / 10;
        let step = |k: usize| nest.fastest_axis(k).map(|axis| nest.axes[axis].strides[k]);
        let large = || self.operands().filter(|&k| self.own_size(k) > least && nest.moves_throughout(k));
        let down = large().min_by_key(|&k| {
            (!step(k).is_some_and(|step| self.is_nearer_than_core(k, step)), step(k).map(i64::abs))
        })?;
        let crosswise: Vec<_> =
            large().filter(|&k| nest.fastest_axis(k) != nest.fastest_axis(down)).collect();
        let &across = crosswise.iter().max_by_key(|&&k| self.own_size(k))?;
        let steps = [step(down)?, step(across)?].map(|step| step.unsigned_abs() as usize);
        if steps[0] > MAX_PATCH_STEP {
            return None;
        }

        // Each in turn takes its fastest axis, whichever has the shorter runs so far.
        let (mut left, mut groups, mut runs) = (nest.clone(), [Vec::new(), Vec::new()], steps);
        while !left.axes.is_empty() {
            let side = usize::from(!groups[0].is_empty() && (groups[1].is_empty() || runs[1] < runs[0]));
            let axis = left.axes.remove(left.fastest_axis([down, across][side])?);
            runs[side] *= axis.extent;
            groups[side].push(axis);
        }
        left.axes.extend(groups.concat());
        Some(Crossing { nest: left, lines: runs[0] / steps[0], crosswise, steps })
    }
}

impl Crossing {
    /// A patch of `rows`, a power of two, and the blocks that it takes.
    pub fn patch(&self, rows: usize) -> (Patch, usize) {
        let (lines, columns) = (self.lines, self.nest.len() / self.lines);
        // Runs of about the same size both ways.
        let even = (rows * self.steps[1] / self.steps[0]).isqrt().next_power_of_two();
        let height = even.max(rows / columns.next_power_of_two()).min(rows).min(lines.next_power_of_two());
        let (across, down) = (columns.div_ceil(rows / height), lines.div_ceil(height));
        let bands = across.div_ceil(PATCH_BAND);
        let across = across.div_ceil(bands);
        let blocks = bands * across * down;
        let [across, down] = [across, down].map(|tiles| Divisor::new(tiles as u32));
        (Patch { height: height as u32, lines: lines as u32, columns: columns as u32, across, down }, blocks)
    }
}
