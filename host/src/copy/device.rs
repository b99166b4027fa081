//! Launches the copy that the planner chooses.

use ndcuda_device::entry::Block;
use ndcuda_device::tile;
use ndcuda_kernels::THREADS;
use ndcuda_kernels::direct::{copy_direct, words_per_thread};
use ndcuda_kernels::tiled::copy_tiled;

use crate::backend::{Command, Task};
use crate::device::Device;
use crate::error::Result;
use crate::plan::Nest;
use crate::plan::copy::CopyPlan;
use crate::plan::tuning::SPECIALISE_TILE_FROM;
use crate::stream::Commands;

/// The entry point of a kernel for words of the given size.
macro_rules! by_word {
    ($($kernel:ident)::+, $word:expr) => {
        match $word {
            1 => $($kernel)::+::<1>(Default::default()).entry(),
            2 => $($kernel)::+::<2>(Default::default()).entry(),
            4 => $($kernel)::+::<4>(Default::default()).entry(),
            8 => $($kernel)::+::<8>(Default::default()).entry(),
            _ => $($kernel)::+::<16>(Default::default()).entry(),
        }
    };
}
pub(crate) use by_word;

/// Queues a copy from operand 1 of `nest` to operand 0.
///
/// # Safety
/// Both must be device or pinned memory, and must not overlap. The copy may read the rest of any aligned vector
/// that holds a byte of the source, which is in the same page.
pub unsafe fn copy(device: &Device, commands: &mut Commands, nest: &Nest<2>, item_size: usize) -> Result<()> {
    // SAFETY: each plan covers just the nest's bytes, and each block is its kernel's one argument.
    unsafe {
        match CopyPlan::new(nest, item_size, device.properties()) {
            CopyPlan::Contiguous { origins: [to, from], size } => {
                commands.run(Command::Copy { to, from, size })
            }
            CopyPlan::Direct { word, nest } => nest.lattices().try_for_each(|lattice| {
                let blocks = (lattice.len as usize).div_ceil(THREADS as usize * words_per_thread(word));
                commands.launch(Task::linear(
                    by_word!(copy_direct, word),
                    blocks,
                    THREADS,
                    &Block::new(lattice),
                ))
            }),
            CopyPlan::Tiled { word, origins, tiling } => tiling.plans(origins).try_for_each(|plan| {
                let (blocks, plan) = (plan.lattice.len as usize, Block::new(plan));
                let task = Task::linear(by_word!(copy_tiled, word), blocks, tiling.threads, &plan);
                let large = nest.len() * item_size >= SPECIALISE_TILE_FROM;
                let constants = if large { tile::Plan::tile_shape().collect() } else { Vec::new() };
                commands.launch(Task { constants: &constants, shared: tiling.shared, ..task })
            }),
        }
    }
}
