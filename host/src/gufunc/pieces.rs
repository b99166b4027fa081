//! Runs a job on some of its rows at a time.

use ndcuda_device::gufunc::params::MAX_OPERANDS;

use super::run::Job;
use crate::copy;
use crate::device::DeviceKind;
use crate::error::Result;
use crate::layout::Order;
use crate::plan::Nest;
use crate::plan::tuning::{CROSSED_PIECES, MAX_STAGED_TEAM_CORE};
use crate::raw::RawArray;

impl Job<'_> {
    /// A large input whose long cores run down columns, where no thread can follow it well: on the CPU, or in a
    /// team whose output runs along rows. It is transposed a piece at a time.
    pub fn crossed_input(&self, operands: &[RawArray]) -> Option<usize> {
        let (signature, on_cpu) = (self.overload.signature, self.device.kind() == DeviceKind::Cpu);
        let rows = self.shapes.rows();
        let moves = |(k, operand)| self.needs_stand_in(k, operand);
        if !on_cpu || rows < 16 * CROSSED_PIECES || operands.iter().enumerate().any(moves)
        {
            return None;
        }
        let down_columns = |k: usize| {
            let layout = &operands[k].layout;
            let long = layout.nbytes() >= 128 * self.device.properties().small_job
                && layout.nbytes() / rows > MAX_STAGED_TEAM_CORE;
            let axes = layout.axes().enumerate().filter(|(_, (extent, _))| *extent > 1);
            let (fastest, (_, stride)) = axes.min_by_key(|(_, (_, stride))| stride.unsigned_abs())?;
            (long && stride != 0).then(|| fastest < self.shapes.loop_rank(k, layout))
        };
        let find = |output: bool| {
            (0..operands.len()).find(|&k| {
                signature.operands[k].role.is_output() == output && down_columns(k) == Some(!output)
            })
        };
        find(false).filter(|_| on_cpu || find(true).is_some())
    }

    pub fn run_crossed(&self, operands: &[RawArray], k: usize) -> Result<()> {
        let nest = self.nest(operands).simplified(k);
        let all: usize =
            operands.iter().map(|operand| operand.layout.nbytes()).fold(0, usize::saturating_add);
        let count = CROSSED_PIECES * if all / 2 < operands[k].layout.nbytes() { 2 } else { 1 };
        let pieces = nest.pieces(nest.len() / count, usize::MAX);
        pieces.iter().try_for_each(|piece| self.run_piece(operands, &piece, Some(k)))
    }

    /// Runs some of the rows, on a C-order copy of their part of operand `transposed`.
    pub fn run_piece(
        &self,
        operands: &[RawArray],
        piece: &Nest<MAX_OPERANDS>,
        transposed: Option<usize>,
    ) -> Result<()> {
        let mut shapes = self.shapes.clone();
        shapes.loops = piece.axes.iter().rev().map(|axis| axis.extent).collect();
        let part = |(k, operand): (usize, &RawArray)| {
            let part = piece.part_of(k, operand, self.shapes.loop_rank(k, &operand.layout));
            if transposed == Some(k) { copy::contiguous(self.device, &part, Order::C) } else { Ok(part) }
        };
        let mut parts = operands.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
        Job { shapes: &shapes, ..*self }.run_whole(&mut parts)
    }
}
