//! Thresholds for transfers between the host and a device. Figures were measured on an H100 80 GB with 16 CPU cores.

/// The most that one pinned chunk of a transfer holds.
pub const CHUNK: usize = 2 << 20;

/// The least that is worth waking a thread for.
pub const MIN_CHUNK: usize = 256 << 10;

/// A transfer gets a thread for each so many bytes.
pub const BYTES_PER_THREAD: usize = 1 << 20;

/// A transfer below this size gets half the threads, half-size pieces, and stores that bypass the
/// cache. That lifts an upload of 16 MiB from 25 GB/s to 38, but would slow one of 1 GiB from 48 to 42.
pub const LONG_TRANSFER: usize = 128 << 20;

/// The most threads that one transfer uses.
pub const TRANSFER_THREADS: usize = 16;

/// The largest upload that a graph can hold, as the arguments of its launches.
pub const MAX_RECORDED_UPLOAD: usize = 64 << 10;

/// The queues of a call on host arrays: one each for an upload, a kernel and a download.
pub const LANES: usize = 3;

/// The device memory that such a call uses, unless it is given a budget.
pub const HOST_CALL_BUDGET: usize = LANES * (128 << 20);
