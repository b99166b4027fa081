//! ndcuda's built-in kernels. Each module also defines the plan that the host fills in for it.
//!
//! The copies ignore types: an element is so many words of 1, 2, 4, 8 or 16 bytes.
#![no_std]

pub mod arithmetic;
pub mod convert;
pub mod direct;
pub mod gather;
pub mod mask;
pub mod reduce;
pub mod select;
pub mod tiled;

/// Threads in a block, for the kernels here that go through a lattice.
pub const THREADS: u32 = 256;
