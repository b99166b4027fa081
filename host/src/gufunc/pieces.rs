//! Some of a job's rows, as a job of their own.

use ndcuda_device::gufunc::params::MAX_OPERANDS;

use super::run::Job;
use super::shapes::Shapes;
use crate::plan::Nest;
use crate::raw::RawArray;

impl Job<'_> {
    /// The operands of some of the rows.
    pub fn parts(&self, operands: &[RawArray], piece: &Nest<MAX_OPERANDS>) -> Vec<RawArray> {
        let part = |(k, operand): (usize, &RawArray)| {
            piece.part_of(k, operand, self.shapes.loop_rank(k, &operand.layout))
        };
        operands.iter().enumerate().map(part).collect()
    }

    pub fn shapes_of(&self, piece: &Nest<MAX_OPERANDS>) -> Shapes {
        let mut shapes = self.shapes.clone();
        shapes.loops = piece.axes.iter().rev().map(|axis| axis.extent).collect();
        shapes
    }
}
