//! Thresholds for the CPU. Figures were measured on two cores of an AMD EPYC.

/// The longest core, in bytes, that the CPU reads down a column, while its cache holds the lines for the next: a guess.
pub const MAX_CACHED_COLUMN: usize = 2 << 10;

/// The same in elements. Down 1500 bytes, a sum is three times as fast after a transpose.
pub const MAX_COLUMN_LEN: usize = 512;

/// The same for a body that reads its row again. Softmax over 20 `f32`s gains two thirds by a transpose.
pub const MAX_REREAD_COLUMN_LEN: usize = 16;

/// The same if the elements collide in the cache. A scan of 64 `f32`s gains severalfold, and a sum of 24 `f64`s loses half.
pub const MAX_COLLIDING_COLUMN_LEN: usize = 63;

/// Addresses a multiple of this apart compete for a few lines of the cache.
pub const CACHE_PERIOD: isize = 4096;

/// Longer columns are transposed into scratch that is this many times smaller than the operands: under 5%, as the pool
/// usually rounds it.
pub const SCRATCH_DIVISOR: usize = 22;

/// The most such columns that take turns on one core.
pub const COLUMNS_IN_TURNS: usize = 64;

/// The fewest values that each takes in its turn. With half as many, a sum is a quarter slower.
pub const MIN_TURN: usize = 256;

/// The most tasks that each of the CPU's cores is given, so that those that finish early can help the rest: a guess.
pub const TASKS_PER_CORE: usize = 8;

/// The least of a gufunc that is worth a task of its own on the CPU: a guess.
pub const BYTES_PER_TASK: usize = 64 << 10;

/// The bytes of all operands in a box that one of the CPU's cores works through, and so its cache should hold. A
/// transpose of `f32`s gains until its runs are about 1 KiB long.
pub const BOX_BYTES: usize = 512 << 10;

/// The CPU copies a ufunc's operand to a buffer unless it has this many rows side by side: a guess.
pub const MIN_LINE: usize = 32;

/// The most parts of a copy that each core is given: a guess.
pub const COPIES_PER_CORE: usize = 4;

/// A team gets a core for each so many bytes of its row: a guess.
pub const BYTES_PER_CORE: usize = 1 << 20;
