//! The planner's thresholds. Those that cite a figure were measured on an H100 80 GB.

/// A copy goes straight through if both sides run the same way for this many bytes.
pub const DIRECT_RUN: usize = 512;

/// Device memory is read 64 bytes at a time, so a tile may as well load across gaps that small.
pub const MAX_GAP: usize = 64;

/// A tile's rows stop growing when it would take more shared memory than this.
pub const TILE_BYTES: usize = 26 << 10;

/// Tiles are walked in bands this wide, so that those in flight share pages on both sides.
pub const BAND: usize = 8;

/// Threads in a block of the staged variant.
pub const STAGED_THREADS: u32 = 128;

/// The shared memory that a staged block aims for.
pub const STAGED_BYTES: usize = 26 << 10;

/// The longest row, all operands together, that a plain body gets through shared memory.
pub const MAX_STAGED_ROW: usize = 12 << 10;

/// The longest core, in bytes, that a team gets through shared memory.
pub const MAX_STAGED_TEAM_CORE: usize = 512;

/// The bytes of a row that a team's thread should have: one batch of vectors.
pub const BYTES_PER_LANE: usize = 64;

/// The threads that one multiprocessor can hold.
pub const THREADS_PER_MULTIPROCESSOR: usize = 2048;

/// From this many bytes on, a job's kernel is compiled for its class of shapes.
pub const SPECIALISE_FROM: usize = 8 << 20;

/// The most that one pinned chunk of a transfer holds.
pub const CHUNK: usize = 2 << 20;

/// The least that is worth waking a thread for.
pub const MIN_CHUNK: usize = 256 << 10;

/// The most threads that one transfer uses.
pub const TRANSFER_THREADS: usize = 16;

/// The driver takes uploads up to this size from pageable memory without waiting for the GPU.
pub const INLINE_UPLOAD: usize = 64 << 10;
