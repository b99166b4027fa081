//! The planner's thresholds. Those that cite a figure were measured on an H100 80 GB.

/// A copy goes straight through if both sides run the same way for this many bytes.
pub const DIRECT_RUN: usize = 512;

/// Device memory is read 64 bytes at a time, so a tile may as well load across gaps that small.
pub const MAX_GAP: usize = 64;

/// A tile's rows stop growing when it would take more shared memory than this.
pub const TILE_BYTES: usize = 38_000;

/// The same for a large matrix of single bytes, whose rows would otherwise be short. It lifts one with
/// round sides from 93% of a copy to 96%, but slows most other shapes.
pub const BYTE_TILE_BYTES: usize = 100_000;

/// From this size on, a tiled copy's kernel is compiled for its shape of tile. That takes about 30 ms
/// once, and makes copies of single bytes up to a quarter faster.
pub const SPECIALISE_COPY_FROM: usize = 64 << 20;

/// A destination row up to this long is never cut, because each piece would have two ragged ends.
pub const WHOLE_ROW: usize = 700;

/// The most threads that move a tile.
pub const MAX_THREADS: usize = 768;

/// A long walk turns back after this many tiles, while the source's shared sectors are still cached.
pub const BAND: usize = 256;

/// Tiles are walked along the destination's rows, unless the source's are only this many tiles long.
pub const SHORT_AXIS: usize = 32;

/// The room that a ufunc's tiles are offered, smallest first. With the first, `add_t` runs at 97 to 100% of a copy.
pub const UFUNC_TILE_ROOM: [usize; 3] = [22 << 10, 32 << 10, 50 << 10];

/// Threads in a block of the staged variant. A plain body has twice as many if they move single elements.
pub const STAGED_THREADS: usize = 128;

/// The shared memory that a staged block aims for.
pub const STAGED_BYTES: usize = 26 << 10;

/// The same if an operand runs down columns, whose runs are only as long as the tile has rows.
pub const COLUMNAR_BYTES: usize = 32 << 10;

/// The most that it takes to give a warp a matrix for each thread. That lifts 7 × 7 `f64`s from 42% of a copy to 90%.
pub const MATRIX_BYTES: usize = 40 << 10;

/// The most of a row that the small variant copies into registers. Two 6 × 6 matrices of `f64` gain by it, and two of
/// 7 × 7 lose.
pub const MAX_REGISTER_INPUTS: usize = 600;

/// Rows further apart than this fill their sectors without a patch: a guess.
pub const MAX_PATCH_STEP: usize = 256;

/// A walk along the lines turns back after this many patches, while their shared sectors are still cached.
pub const PATCH_BAND: usize = 64;

/// A row of fewer bytes than this is staged even if it runs down columns. That lifts a sum of three `f32`s from
/// 56% of a copy to 92%, and one of twelve from 84% to 86%.
pub const MIN_DIRECT_ROW: usize = 64;

/// The longest vector that is staged if it runs down a column. A scan of 200 `f32`s runs at 60% of a copy that way,
/// and at 85% without.
pub const MAX_STAGED_COLUMN: usize = 500;

/// The longest row, all operands together, that a plain body gets through shared memory.
pub const MAX_STAGED_ROW: usize = 12 << 10;

/// The same for one that could be streamed. On rows of 256 `f32`s in and out, both reach 89% of a copy.
pub const MAX_STAGED_LINE: usize = 2200;

/// The same if its short windows would straddle lines of the cache. On rows of 333 `f32`s, staging reaches 70% and
/// streaming 39%; on 500, 52% and 47%.
pub const MAX_STAGED_RAGGED_LINE: usize = 4200;

/// The longest core, in bytes, that a team gets through shared memory. Softmax over 151 `f32`s runs at
/// 96% of a copy that way, and at 57% without.
pub const MAX_STAGED_TEAM_CORE: usize = 2100;

/// From this many elements on, a row's reduction is small enough beside it that rows beat longer columns: a guess.
pub const LONG_ROW: usize = 512;

/// The longest core that one warp scans, with no barriers.
pub const MAX_WARP_SCAN: usize = 8 << 10;

/// The bytes that each warp of a scan takes between two meetings of its blocks. One huge row runs at 75% of a copy;
/// with half as many at 60%, and with twice as many, which the cache does not hold, at 64%.
pub const SCAN_PER_WARP: usize = 8 << 10;

/// The most of a row that a block should read again.
pub const REREAD_PER_BLOCK: usize = 48 << 10;

/// The same for a multiprocessor's blocks together. Softmax over 8192 `f32`s runs at 96% of a copy with four
/// rows on each, and at 91% with five.
pub const REREAD_PER_MULTIPROCESSOR: usize = 130 << 10;

/// The bytes of a row that a team's thread should have: about one batch of vectors. With two,
/// softmax over 1024 `f32`s ran at 78% of a copy, and with one at 100%.
pub const BYTES_PER_LANE: usize = 96;

/// The longest core, in bytes, that the CPU reads down a column, while its cache holds the lines for the next: a guess.
pub const MAX_CACHED_COLUMN: usize = 2 << 10;

/// Longer ones are transposed into scratch that is this many times smaller than the operands: under 5%, as the pool
/// usually rounds it.
pub const SCRATCH_DIVISOR: usize = 22;

/// The most such columns that take turns on one core.
pub const COLUMNS_IN_TURNS: usize = 64;

/// The fewest values that each takes in its turn. With half as many, a sum is a quarter slower.
pub const MIN_TURN: usize = 256;

/// Beyond two blocks for each multiprocessor, a team gets one for each so many bytes. That lifts a reduction of
/// 128 MiB from 79% of a copy to 84%.
pub const BYTES_PER_MEETING: usize = 1 << 20;

/// The most blocks in a team, when there are more teams than can run at once.
pub const MAX_BLOCKS_IN_TURNS: usize = 32;

/// From this many times the size of a small job on, a kernel is compiled for its class of shapes.
pub const SPECIALISE_FROM: usize = 32;

/// The most that one pinned chunk of a transfer holds.
pub const CHUNK: usize = 2 << 20;

/// The least that is worth waking a thread for.
pub const MIN_CHUNK: usize = 256 << 10;

/// The most tasks that each of the CPU's cores is given, so that those that finish early can help the rest: a guess.
pub const TASKS_PER_CORE: usize = 8;

/// The least of a gufunc that is worth a task of its own on the CPU: a guess.
pub const BYTES_PER_TASK: usize = 64 << 10;

/// The bytes of all operands in a box that one of the CPU's cores works through, and so its cache should hold. A
/// transpose of `f32`s gains until its runs are about 1 KiB long.
pub const BOX_BYTES: usize = 512 << 10;

/// The CPU copies a ufunc's operand to a buffer unless it has this many rows side by side: a guess.
pub const MIN_LINE: usize = 32;

/// A transfer, or a team on the CPU, gets a thread for each so many bytes.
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
