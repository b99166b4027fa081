//! The back end of the CPU and the simulator. It does its work at once, so there is no queue.

mod block;
mod panic;
mod stacks;

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicBool, Ordering};

use ndcuda_device::arch::global;
use rayon::prelude::*;

use super::{Backend, Fence, Properties, Task};
use crate::device::DeviceKind;
use crate::error::{Result, error};
use crate::memory::ALIGNMENT;

/// An H100's limit, so that a launch that works on one works here.
const MAX_SHARED: usize = 227 << 10;

/// What the simulator fills new memory with: as any number type, an unlikely value.
const GARBAGE: u8 = 0xDB;

/// The simulator plans for this many multiprocessors, with one block on each. So few keep quick the
/// tests that need many blocks for each row.
const SIMULATED_MULTIPROCESSORS: usize = 6;

pub struct Cpu(Properties);

impl Cpu {
    pub fn new(kind: DeviceKind) -> Self {
        let (name, multiprocessors) = match kind {
            DeviceKind::Simulator => ("simulator", SIMULATED_MULTIPROCESSORS),
            _ => ("CPU", rayon::current_num_threads()),
        };
        // No job is small, so that small tests reach the kernels that large jobs use.
        Self(Properties {
            kind,
            name: name.to_owned(),
            multiprocessors,
            max_shared: MAX_SHARED,
            small_job: 0,
            pooled: false,
        })
    }
}

impl Backend for Cpu {
    fn properties(&self) -> &Properties {
        &self.0
    }

    fn allocate(&self, size: usize) -> Result<u64> {
        // With a small alignment the allocator can hand out untouched pages as zeroed memory, so the
        // block is aligned here, and the byte before it says by how much.
        // SAFETY: the size is not zero.
        let start = padded(size)
            .map(|layout| unsafe { alloc::alloc_zeroed(layout) })
            .filter(|start| !start.is_null());
        let start = start.ok_or_else(|| error!(OutOfMemory, "the host is out of memory"))?;
        let shift = ALIGNMENT - start.addr() % ALIGNMENT;
        // SAFETY: the allocation has `ALIGNMENT` bytes to spare.
        unsafe {
            start.add(shift - 1).write((shift - 1) as u8);
            crate::copy::prefer_huge_pages(start.add(shift), size);
            if self.0.kind == DeviceKind::Simulator {
                start.add(shift).write_bytes(GARBAGE, size);
            }
            Ok(start.add(shift).expose_provenance() as u64)
        }
    }

    unsafe fn free(&self, address: u64, size: usize) {
        // SAFETY: this undoes `allocate`, which accepted the same size.
        unsafe {
            let note = global::<u8>(address - 1);
            alloc::dealloc(note.sub(note.read().into()), padded(size).unwrap_unchecked());
        }
    }

    fn allocate_pinned(&self, size: usize) -> Result<u64> {
        self.allocate(size)
    }

    unsafe fn free_pinned(&self, address: u64, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(address, size) }
    }

    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { global::<u8>(to).copy_from_nonoverlapping(global(from), size) };
        Ok(())
    }

    unsafe fn zero(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { global::<u8>(address).write_bytes(0, size) };
        Ok(())
    }

    unsafe fn launch(&self, task: &Task) -> Result<()> {
        let failed = AtomicBool::new(false);
        let garbage = (self.0.kind == DeviceKind::Simulator).then_some(GARBAGE);
        let launch = block::Launch::new(task, &failed, garbage);
        let blocks = task.grid.iter().map(|&extent| extent as usize).product::<usize>();
        let run = |blocks| {
            // SAFETY: passed on to the caller.
            unsafe { launch.run(blocks) }.inspect_err(|_| failed.store(true, Ordering::Relaxed))
        };
        if task.cooperative {
            // Blocks that wait for each other cannot take turns on a pool, nor compete for stacks with
            // another such launch.
            static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
            let _turn = ONE_AT_A_TIME.lock();
            return std::thread::scope(|scope| {
                let threads: Vec<_> =
                    (0..blocks).map(|block| scope.spawn(move || run(block..block + 1))).collect();
                threads.into_iter().try_for_each(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            });
        }
        if blocks == 1 {
            return run(0..1);
        }
        let share = blocks.div_ceil(8 * rayon::current_num_threads());
        (0..blocks.div_ceil(share))
            .into_par_iter()
            .try_for_each(|part| run(part * share..blocks.min((part + 1) * share)))
    }

    fn resident_blocks(&self, _: &Task) -> Result<usize> {
        Ok(self.0.multiprocessors)
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        Ok(Box::new(Passed))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

fn padded(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(ALIGNMENT)?, 1).ok()
}

struct Passed;

impl Fence for Passed {
    fn record(&mut self) -> Result<()> {
        Ok(())
    }

    fn is_passed(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
