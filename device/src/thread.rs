//! Which thread this is, under the names that rust-cuda's `cuda_std` uses.
//!
//! # Panics
//! On the CPU, every function here panics if no kernel is running.

use crate::arch;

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
    grid_dim_x() as usize * block_dim_x() as usize
}

/// This thread's share of `0..len`, so that a grid of any size along x covers each index once.
#[inline(always)]
pub fn grid_stride(len: usize) -> impl Iterator<Item = usize> {
    let step = num_threads_1d();
    core::iter::successors(Some(index_1d()), move |index| Some(index + step))
        .take_while(move |&index| index < len)
}

/// Waits for the other threads of the block, and makes their writes visible.
#[inline(always)]
pub fn sync_threads() {
    arch::barrier();
}
