//! The planner's thresholds.

mod cpu;
mod gpu;
mod transfer;

pub use cpu::*;
pub use gpu::*;
pub use transfer::*;
