//! Runs a job on some of its rows at a time.

use ndcuda_device::gufunc::params::MAX_OPERANDS;

use super::run::Job;
use crate::copy;
use crate::device::DeviceKind;
use crate::error::Result;
use crate::layout::Order;
use crate::plan::Nest;
use crate::plan::tuning::{CROSSED_PIECES, MAX_CACHED_COLUMN};
use crate::raw::RawArray;

impl Job<'_> {
    /// On the CPU, an input whose long cores run down columns, so that each element would cost a line of the cache.
    /// It is transposed a piece at a time.
    pub fn crossed_input(&self, operands: &[RawArray]) -> Option<usize> {
        let (rows, moves) = (self.shapes.rows(), |(k, operand)| self.needs_stand_in(k, operand));
        if self.device.kind() != DeviceKind::Cpu
            || rows < 16 * CROSSED_PIECES
            || operands.iter().enumerate().any(moves)
        {
            return None;
        }
        (0..operands.len()).find(|&k| {
            let layout = &operands[k].layout;
            let fastest = layout
                .axes()
                .enumerate()
                .filter(|(_, (extent, _))| *extent > 1)
                .min_by_key(|(_, (_, stride))| stride.unsigned_abs());
            !self.overload.signature.operands[k].role.is_output()
                && layout.nbytes() / rows > MAX_CACHED_COLUMN
                && fastest
                    .is_some_and(|(axis, (_, stride))| stride != 0 && axis < self.shapes.loop_rank(k, layout))
        })
    }

    pub fn run_crossed(&self, operands: &[RawArray], k: usize) -> Result<()> {
        let nest = self.nest(operands).simplified(k);
        let all: usize =
            operands.iter().map(|operand| operand.layout.nbytes()).fold(0, usize::saturating_add);
        let count = CROSSED_PIECES * if all / 2 < operands[k].layout.nbytes() { 2 } else { 1 };
        let pieces = nest.pieces(nest.len() / count, usize::MAX);
        pieces.iter().try_for_each(|piece| {
            let mut parts = self.parts(operands, &piece);
            parts[k] = copy::contiguous(self.device, &parts[k], Order::C)?;
            self.run_piece(&piece, parts)
        })
    }

    /// The operands of some of the rows.
    pub fn parts(&self, operands: &[RawArray], piece: &Nest<MAX_OPERANDS>) -> Vec<RawArray> {
        let part = |(k, operand): (usize, &RawArray)| {
            piece.part_of(k, operand, self.shapes.loop_rank(k, &operand.layout))
        };
        operands.iter().enumerate().map(part).collect()
    }

    pub fn run_piece(&self, piece: &Nest<MAX_OPERANDS>, mut parts: Vec<RawArray>) -> Result<()> {
        let mut shapes = self.shapes.clone();
        shapes.loops = piece.axes.iter().rev().map(|axis| axis.extent).collect();
        Job { shapes: &shapes, ..*self }.run_whole(&mut parts)
    }
}
