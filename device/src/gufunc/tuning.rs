//! Sizes that the gufunc kernels and the host's planner must agree on.

/// Threads in a block of the direct variant. At 256, any body fits the register file.
pub const THREADS: u32 = 256;

/// Vectors that a thread asks for before it uses the first, so that their latencies overlap.
pub const VECTORS_IN_FLIGHT: usize = 4;

/// The same for single elements.
pub const ELEMENTS_IN_FLIGHT: usize = 8;

/// Vectors of each operand that a ufunc's thread handles.
pub const UFUNC_VECTORS: usize = 2;

/// The largest value, in bytes, that a team can reduce or scan.
pub const MAX_PARTIAL: usize = 64;

/// The longest vector that the small variant takes. A body with two nested loops is unrolled to the
/// square of this, which is what limits it.
pub const SMALL_VECTOR: usize = 24;

/// The most rows and columns of a matrix that the small variant takes.
pub const SMALL_MATRIX: usize = 8;

/// The most bytes that a row's inputs can take in that variant, at those sizes.
pub const MAX_SMALL_INPUTS: usize = 1024;
