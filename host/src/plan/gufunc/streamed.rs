//! Plans for plain bodies on long rows, which pass through windows.

use ndcuda_device::gufunc::Variant;
use ndcuda_device::gufunc::params::Switch;
use ndcuda_device::gufunc::window::Window;

use super::{GufuncPlan, Planner};
use crate::plan::tuning::{CACHE_LINE, FEW_STREAMED_ROWS};

impl Planner<'_> {
    /// Whether windows suit the rows.
    pub(super) fn streams(&self) -> bool {
        let main = self.main_operand();
        let long = self.core(main).all(|(extent, _)| extent >= 2 * Window::PITCH)
            && self.params.dims.iter().all(|&extent| extent < Window::MAX_ROW);
        let needed = |k: usize| {
            self.signature.operands[k].has_window()
                && !self.runs_down_columns(k)
                && self.own_size(k) >= self.own_size(main) / 8
        };
        self.signature.streams()
            && self.signature.operands[main].has_window()
            && self.operands().any(needed)
            && long
            && self.signature.window_offsets()[self.operands().end] <= self.device.max_shared / 4
    }

    pub(super) fn streamed(&mut self) -> GufuncPlan {
        let mut shared = self.signature.window_offsets()[self.operands().end].next_multiple_of(16);
        for k in self.operands() {
            let (size, item) = (self.carry_size(k), self.signature.operands[k].item_size);
            (self.params.operands[k].tile_offset, self.params.operands[k].carry_len) =
                (shared as u32, (size / item.max(1)) as u32);
            shared += if size > 0 { Window::THREADS * (size + item) } else { 0 };
        }
        self.params.team.prefetch =
            Switch::new(self.rows() <= FEW_STREAMED_ROWS * self.device.multiprocessors);
        let blocks = self.rows().div_ceil(Window::THREADS);
        GufuncPlan { shared, ..Self::launch(Variant::Streamed, blocks, Window::THREADS as u32) }
    }

    /// The bytes between the boundaries to which an output's stores should keep, or 0 if they do anyway or cannot.
    fn carry_size(&self, k: usize) -> usize {
        let (core, operand) = (&self.signature.operands[k], &self.params.operands[k]);
        let (item, stride) = (core.item_size, operand.core_strides[0]);
        let size = CACHE_LINE.clamp(Window::CARRIES[0] * item, Window::CARRIES[1] * item);
        let start = operand.address + if stride < 0 { item as u64 } else { 0 };
        let bits = operand.loop_strides.iter().fold(start, |bits, &stride| bits | stride as u64);
        let suits = core.role.is_output()
            && core.has_window()
            && item.is_power_of_two()
            && stride.unsigned_abs() == item;
        if suits && !bits.is_multiple_of(size as u64) { size } else { 0 }
    }
}
