//! Thresholds for the CPU. Figures were measured on two cores of an AMD EPYC.

/// The longest core with gaps, in bytes, that passes through a buffer. At 10 KB a box has too few columns to gain.
pub const MAX_PACKED_CORE: usize = 4 << 10;

/// The fewest elements for which that pays. A sum down 42 `f32`s gains twofold, and one down 24 `f64`s loses a quarter.
pub const MIN_PACKED_LEN: usize = 32;

/// The same for a body that reads its row again. Softmax over 12 `f32`s gains a third.
pub const MIN_REREAD_PACKED_LEN: usize = 12;

/// In place of `BOX_BYTES`, where there are such buffers. With twice as many, a scan is a fifth slower.
pub const PACKED_BOX_BYTES: usize = 256 << 10;

/// Columns past `MAX_PACKED_CORE` are transposed into scratch that is this many times smaller than the operands: under
/// 5%, as the pool usually rounds it.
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
