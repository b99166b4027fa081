//! Thresholds for a GPU's kernels. Figures were measured on an H100 80 GB.

/// A copy goes straight through if both sides run the same way for this many bytes.
pub const DIRECT_RUN: usize = 512;

/// Device memory is read 64 bytes at a time, so a tile may as well load across gaps that small.
pub const MAX_GAP: usize = 64;

/// The bytes in a line of the cache.
pub const CACHE_LINE: usize = 128;

/// Arrays whose rows have up to this many words are joined by one kernel. On rows of 251 bytes that doubles the speed of
/// a copy for each, and on 1791 it loses a fifth.
pub const MAX_JOINED_WORDS: usize = 1024;

/// A tile's rows stop growing when it would take more shared memory than this.
pub const TILE_BYTES: usize = 38_000;

/// The same for a large matrix of single bytes, whose rows would otherwise be short. It lifts one with
/// round sides from 93% of a copy to 96%, but slows most other shapes.
pub const BYTE_TILE_BYTES: usize = 100_000;

/// From this size on, a kernel is compiled for its shape of tile, however rare that is. It takes about 30 ms
/// once, and makes copies of single bytes up to a quarter faster.
pub const SPECIALISE_TILE_FROM: usize = 64 << 20;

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

/// From this size on, the blocks of a ufunc that read the same part of a broadcast input run together.
pub const MIN_SHARED_INPUT: usize = 4 << 20;

/// `take` transposes its source first if so many elements of the result come between two that share a sector of it.
pub const MAX_TAKE_REUSE: usize = 1 << 17;

/// Threads in a block of the staged variant; see also `MIN_SHARED_ROW`.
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

/// The registers that the small variant is allowed, since the compiler would otherwise save them at the cost of what it
/// unrolls for: the first, unless its inputs need more. The second lifts 6 × 6 `f64`s from 83% of a copy to 92%, but would slow
/// 8 × 8 `f32`s from 94% to 76%.
pub const SMALL_REGISTERS: [u8; 2] = [128, 255];

/// Rows further apart than this fill their sectors in any order: a guess.
pub const MAX_CROSSING_STEP: usize = 256;

/// An operand so many times smaller than the largest has no say in a tile's shape.
pub const SLIGHT_OPERAND: usize = 64;

/// From so many bytes on, rows that run down columns get twice the threads. That lifts a sum of 99 bytes from 72% of a copy
/// to 89%, but would slow a maximum of three from 87% to 77%.
pub const MIN_SHARED_ROW: usize = 16;

/// The longest column of bytes that is staged. A sum of 40 runs at 86% of a copy that way, and at 66% without; an `argmax`
/// of 450 at 46% and 62%.
pub const MAX_STAGED_BYTE_COLUMN: usize = 256;

/// A staged input is loaded across gaps of up to so many bytes, which cannot hold a whole sector.
pub const MAX_STAGED_GAP: i64 = 31;

/// A shorter run does not move in vectors, whose slack would take as much shared memory again: a guess.
pub const MIN_VECTOR_RUN: i64 = 32;

/// A row of fewer bytes than this is staged even if it runs down columns. Without that, a sum of three `f32`s runs at
/// 56% of a copy, and one of twelve at 84%.
pub const MIN_DIRECT_ROW: usize = 64;

/// The longest vector that is staged if it runs down a column. A scan of 200 `f32`s runs at 60% of a copy that way,
/// and at 85% without.
pub const MAX_STAGED_COLUMN: usize = 500;

/// The same for a team whose other operands run along rows. Softmax over 200 `f32`s runs at 82% of a copy that way, and at 49%
/// without; a scan of 492 at 55% and 64%.
pub const MAX_STAGED_CROSSED_COLUMN: usize = 1800;

/// The longest row, all operands together, that a plain body gets through shared memory.
pub const MAX_STAGED_ROW: usize = 12 << 10;

/// The same for one that could be streamed. On rows of 256 `f32`s in and out, both reach 89% of a copy.
pub const MAX_STAGED_LINE: usize = 2200;

/// The same if its short windows would straddle lines of the cache. On rows of 333 `f32`s, staging reaches 73% and
/// streaming 60%; on 501, 53% and 61%.
pub const MAX_STAGED_RAGGED_LINE: usize = 3400;

/// With up to this many rows for each multiprocessor, windows prefetch. That lifts `ewma` on 13,000 rows from 33% of a
/// copy to 51%, but slows it on 65,000 from 82% to 74%.
pub const FEW_STREAMED_ROWS: usize = 190;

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

/// The registers that leave room for three blocks of a scan on a multiprocessor. That lifts many rows of 5717 `f32`s from 69%
/// of a copy to 85%, but slows a few huge ones.
pub const SCAN_REGISTERS: u8 = 80;

/// The most of a row that a block should read again.
pub const REREAD_PER_BLOCK: usize = 48 << 10;

/// The same for a multiprocessor's blocks together. Softmax over 8192 `f32`s runs at 96% of a copy with four
/// rows on each, and at 91% with five.
pub const REREAD_PER_MULTIPROCESSOR: usize = 130 << 10;

/// The bytes of a row that a team's thread should have: about one batch of vectors. With two,
/// softmax over 1024 `f32`s ran at 78% of a copy, and with one at 100%.
pub const BYTES_PER_LANE: usize = 96;

/// Beyond two blocks for each multiprocessor, a team gets one for each so many bytes. That lifts a reduction of
/// 128 MiB from 79% of a copy to 84%.
pub const BYTES_PER_MEETING: usize = 1 << 20;

/// The most blocks in a team, when there are more teams than can run at once.
pub const MAX_BLOCKS_IN_TURNS: usize = 32;

/// From this many times the size of a small job on, a kernel is compiled for its class of shapes.
pub const SPECIALISE_FROM: usize = 32;

/// When a job is cut into launches, each has at least a box of this many rows in which every operand has long runs. For
/// two crossed operands, that is 64 rows each way: a guess. More would often cut an output's rows, and misalign them.
pub const UNCUT_ROWS: usize = 1 << 12;

/// A mask, or what it selects from, is read where it is if it runs down at most so many columns: a guess.
pub const MAX_MASKED_COLUMNS: usize = 16;
