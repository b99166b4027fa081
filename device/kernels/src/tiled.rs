//! The copy for any other layouts: through a tile in shared memory.

use ndcuda::arch::{barrier, global};
use ndcuda::kernel::*;
use ndcuda::tile::{Block, Plan};
use ndcuda::vector::Vector;

/// Copies one tile for each block, in words of `WORD` bytes.
///
/// # Safety
/// As for [`Block::load`].
#[kernel(WORD = [1, 2, 4, 8, 16])]
pub unsafe fn copy_tiled<const WORD: usize>(Constant(plan): Constant<Plan>) {
    let Some(block) = Block::new(plan, WORD) else { return };
    let (threads, words) = (thread::block_dim_x(), Vector::SIZE / WORD);
    // SAFETY: passed on to the caller. The whole block reaches the barrier, and each span is one thread's.
    unsafe {
        block.load();
        barrier();
        let mut number = thread::thread_idx_x();
        while number < block.vectors() {
            if let Some(span) = block.vector(number) {
                block.gather(&span, words, words).store(global(span.address()));
            }
            number += threads;
        }
        number = thread::thread_idx_x();
        while number < block.ends() {
            let mut span = block.end(number);
            while span.size() > 0 {
                block.gather(&span, 1, 1).store_part(global(span.address()), WORD);
                span.skip(WORD);
            }
            number += threads;
        }
    }
}
