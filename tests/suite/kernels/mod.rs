//! The suite's kernels, compiled once for the CPU and once for the GPU.

pub mod arguments;
pub mod bugs;
pub mod engine;
pub mod failures;
pub mod gufuncs;
pub mod launches;
pub mod library;
pub mod records;
pub mod signatures;
