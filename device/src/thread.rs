//! Which thread this is, and how it waits for others, under the names that rust-cuda's `cuda_std` uses.
//!
//! # Panics
//! On the CPU, every function here panics if no kernel is running.

use crate::arch::{self, Scope};

macro_rules! components {
    ($($register:ident $what:literal: $x:ident $y:ident $z:ident;)*) => {$(
        components!(@ $register $what: $x 0 "x", $y 1 "y", $z 2 "z");
    )*};
    (@ $register:ident $what:literal: $($name:ident $axis:literal $letter:literal),*) => {$(
        #[doc = concat!($what, " along ", $letter, ".")]
        #[inline(always)]
        pub fn $name() -> u32 {
            arch::$register()[$axis]
        }
    )*};
}
components! {
    thread_idx "This thread's index in its block": thread_idx_x thread_idx_y thread_idx_z;
    block_idx "This block's index in the grid": block_idx_x block_idx_y block_idx_z;
    block_dim "The number of threads in a block": block_dim_x block_dim_y block_dim_z;
    grid_dim "The number of blocks in the grid": grid_dim_x grid_dim_y grid_dim_z;
}

/// This thread's index in the grid along x: Numba's `cuda.grid(1)`.
#[inline(always)]
pub fn index_1d() -> usize {
    index_3d()[0]
}

/// This thread's index in the grid along x and y: Numba's `cuda.grid(2)`.
#[inline(always)]
pub fn index_2d() -> [usize; 2] {
    let [x, y, _] = index_3d();
    [x, y]
}

/// This thread's index in the grid along x, y and z: Numba's `cuda.grid(3)`.
#[inline(always)]
pub fn index_3d() -> [usize; 3] {
    let (block, size, thread) = (arch::block_idx(), arch::block_dim(), arch::thread_idx());
    core::array::from_fn(|axis| block[axis] as usize * size[axis] as usize + thread[axis] as usize)
}

/// The number of threads in the grid along x: Numba's `cuda.gridsize(1)`.
#[inline(always)]
pub fn num_threads_1d() -> usize {
    num_threads_3d()[0]
}

/// The number of threads in the grid along x and y.
#[inline(always)]
pub fn num_threads_2d() -> [usize; 2] {
    let [x, y, _] = num_threads_3d();
    [x, y]
}

/// The number of threads in the grid along x, y and z.
#[inline(always)]
pub fn num_threads_3d() -> [usize; 3] {
    let (blocks, size) = (arch::grid_dim(), arch::block_dim());
    core::array::from_fn(|axis| blocks[axis] as usize * size[axis] as usize)
}

/// This thread's share of `0..len`, so that a grid of any size along x covers each index once.
#[inline(always)]
pub fn grid_stride(len: usize) -> impl Iterator<Item = usize> {
    along(0, len)
}

/// This thread's share of the indices `[x, y]` below `extents`.
#[inline(always)]
pub fn grid_stride_2d([width, height]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    along(1, height).flat_map(move |y| along(0, width).map(move |x| [x, y]))
}

/// This thread's share of the indices `[x, y, z]` below `extents`.
#[inline(always)]
pub fn grid_stride_3d([width, height, depth]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    along(2, depth).flat_map(move |z| grid_stride_2d([width, height]).map(move |[x, y]| [x, y, z]))
}

#[inline(always)]
fn along(axis: usize, end: usize) -> impl Iterator<Item = usize> {
    counting(index_3d()[axis], num_threads_3d()[axis], end)
}

/// `(first..end).step_by(step)`, without its division.
#[inline(always)]
pub(crate) fn counting(first: usize, step: usize, end: usize) -> impl Iterator<Item = usize> {
    let mut next = first;
    core::iter::from_fn(move || {
        let index = next;
        next = index.wrapping_add(step);
        (index < end).then_some(index)
    })
}

/// Waits for the other threads of the block, and makes their writes visible. All must make this same call.
#[inline(always)]
#[track_caller]
pub fn sync_threads() {
    // If a thread is missing because it panicked, a loop that waits for its word would go on for ever.
    if arch::barrier_count(true) != arch::block_dim().iter().product() {
        arch::end_if_failed();
    }
}

/// [`sync_threads`], and the number of threads whose `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_count(vote: bool) -> u32 {
    sync_threads();
    arch::barrier_count(vote)
}

/// [`sync_threads`], and whether every thread's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_and(vote: bool) -> bool {
    sync_threads_count(!vote) == 0
}

/// [`sync_threads`], and whether any thread's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn sync_threads_or(vote: bool) -> bool {
    sync_threads_count(vote) != 0
}

/// Keeps this thread's accesses on their sides of the call, as its block sees them.
#[inline(always)]
pub fn block_fence() {
    arch::fence(Scope::Block);
}

/// Keeps this thread's accesses on their sides of the call, as the whole device sees them.
#[inline(always)]
pub fn device_fence() {
    arch::fence(Scope::Device);
}

/// Keeps this thread's accesses on their sides of the call, as the host and other devices see them too.
#[inline(always)]
pub fn system_fence() {
    arch::fence(Scope::System);
}

/// The thread's place in its block, counting along x first.
#[inline(always)]
pub(crate) fn index_in_block() -> u32 {
    let ([x, y, z], [width, height, _]) = (arch::thread_idx(), arch::block_dim());
    x + width * (y + height * z)
}
