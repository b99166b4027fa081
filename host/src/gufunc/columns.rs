//! On the CPU, transposes operands whose cores run down long columns, since each element would cost a line of the cache.

use super::run::Job;
use crate::copy;
use crate::device::DeviceKind;
use crate::error::Result;
use crate::layout::{Layout, Order};
use crate::plan::tuning::{MAX_PACKED_CORE, SCRATCH_DIVISOR};
use crate::raw::RawArray;

impl Job<'_> {
    /// Those operands, and how many of their rows the job's scratch has room for. `None` if that is too few to
    /// fill the lines of the cache.
    pub(super) fn long_columns(&self, operands: &[RawArray]) -> Option<(Vec<usize>, usize)> {
        if self.device.kind() != DeviceKind::Cpu {
            return None;
        }
        let size = |k: usize| self.shapes.core_size(k, &operands[k].layout);
        let is_long = |&k: &usize| {
            let layout = &operands[k].layout;
            let steps = layout.axes().enumerate().filter(|(_, (extent, _))| *extent > 1);
            let fastest = steps.min_by_key(|(_, (_, stride))| stride.unsigned_abs());
            size(k) > MAX_PACKED_CORE.max(layout.item_size)
                && fastest
                    .is_some_and(|(axis, (_, stride))| stride != 0 && axis < self.shapes.loop_rank(k, layout))
        };
        let long = Vec::from_iter((0..operands.len()).filter(is_long));
        if long.is_empty() {
            return None;
        }
        let distinct = |operand: &RawArray| {
            let mut layout = operand.layout.clone();
            layout.unbroadcast();
            layout.nbytes()
        };
        let all = operands.iter().map(distinct).fold(0, usize::saturating_add);
        let piece = all / SCRATCH_DIVISOR / long.iter().map(|&k| size(k)).sum::<usize>();
        // A team's columns can take turns instead, which beats copies of less than a line of the cache.
        (piece >= if self.overload.signature.team { 16 } else { 4 }).then_some((long, piece))
    }

    /// Transposes those operands, so many rows at a time.
    pub(super) fn run_transposed(&self, operands: &[RawArray], long: &[usize], rows: usize) -> Result<()> {
        let nest = self.nest(operands).simplified(long[0]);
        let pieces = nest.pieces(rows, usize::MAX);
        let largest = self.parts(operands, &pieces.get(0));
        let rooms = long
            .iter()
            .map(|&k| largest[k].allocate_in(self.device, Order::C))
            .collect::<Result<Vec<_>>>()?;
        pieces.iter().try_for_each(|piece| {
            let parts = self.parts(operands, &piece);
            let mut copies = parts.clone();
            for (&k, room) in long.iter().zip(&rooms) {
                copies[k] =
                    room.with_layout(Layout::dense(&parts[k].layout.shape, room.layout.item_size, Order::C)?);
                if !self.is_blank(k) {
                    copy::copy(&copies[k], &parts[k])?;
                }
            }
            let result = Job { shapes: &self.shapes_of(&piece), ..*self }.launch_all(&copies);
            let outputs = long.iter().filter(|&&k| self.overload.signature.operands[k].role.is_output());
            copy::write_back(result, outputs.map(|&k| (&parts[k], &copies[k])))
        })
    }
}
