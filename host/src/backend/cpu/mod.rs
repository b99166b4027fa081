//! The back end of the CPU and the simulator. Its queues do their work at once.

mod block;
mod clock;
mod memory;
mod panic;
mod scheduler;
mod shared;
mod stacks;
mod waits;
mod watch;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ndcuda_device::arch::global;
use ndcuda_device::entry::Entry;

pub use self::memory::prefer_huge_pages;
use super::{Backend, Command, Fence, Queue, RawStream, Resources, Task, same_kind};
use crate::device::{DeviceKind, Properties};
use crate::error::{Result, error};
use crate::plan::tuning::TASKS_PER_CORE;
use crate::workers;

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
            compute_capability: None,
            memory: memory::installed(),
            multiprocessors,
            threads_per_multiprocessor: 2048,
            max_shared: MAX_SHARED,
            small_job: 0,
        })
    }

    fn simulates(&self) -> bool {
        self.0.kind == DeviceKind::Simulator
    }

    unsafe fn launch(&self, task: &Task) -> Result<()> {
        let (launch, blocks) = (&block::Launch::new(task, self.simulates()), task.blocks());
        let run = |blocks| {
            // SAFETY: passed on to the caller.
            unsafe { launch.run(blocks) }.inspect_err(|_| launch.failed.store(true, Ordering::Relaxed))
        };
        if task.together > 1 {
            // Blocks that wait for each other cannot take turns on a pool, nor compete for stacks with
            // another such launch.
            static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
            let _turn = ONE_AT_A_TIME.lock();
            return workers::share(&vec![(); task.together], blocks, |(), block| run(block..block + 1));
        }
        // In order, the simulator finds the same mistake every time.
        if blocks == 1 || task.watched.is_some() {
            return run(0..blocks);
        }
        let share = blocks.div_ceil(TASKS_PER_CORE * rayon::current_num_threads());
        workers::pooled(blocks.div_ceil(share), |part| run(part * share..blocks.min((part + 1) * share)))
    }
}

impl Backend for Cpu {
    fn properties(&self) -> &Properties {
        &self.0
    }

    fn allocate_pinned(&self, size: usize) -> Result<u64> {
        memory::allocate(size)
    }

    unsafe fn free_pinned(&self, address: u64, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe { memory::free(address, size) }
    }

    fn resident_blocks(&self, task: &Task) -> Result<usize> {
        Ok(self.0.multiprocessors.min(stacks::MAX_STACKS / task.threads() as usize))
    }

    fn resources(&self, entry: &'static Entry) -> Result<Resources> {
        Err(error!(NoGpu, "only a GPU can report the resources of `{}`", entry.name))
    }

    fn queue(&'static self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(self))
    }

    fn fence(&self, _: bool) -> Result<Box<dyn Fence>> {
        Ok(Box::new(Instant::now()))
    }
}

impl Queue for &Cpu {
    /// The simulator's allocations are followed by their shadows; see [`crate::shadow`].
    fn allocate(&self, size: usize) -> Result<u64> {
        let address = memory::allocate(size << usize::from(self.simulates()))?;
        if self.simulates() {
            // SAFETY: that is the allocation.
            unsafe { global::<u8>(address).write_bytes(GARBAGE, 2 * size) };
        }
        Ok(address)
    }

    unsafe fn free(&self, address: u64, size: usize) {
        // SAFETY: passed on to the caller.
        unsafe { memory::free(address, size << usize::from(self.simulates())) }
    }

    unsafe fn run(&self, command: &Command, _: u64) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match *command {
                Command::Launch(ref task) => self.launch(task)?,
                Command::Copy { to, from, size } => {
                    global::<u8>(to).copy_from_nonoverlapping(global(from), size)
                }
                Command::Zero { address, size } => global::<u8>(address).write_bytes(0, size),
            }
        }
        Ok(())
    }
}

impl Fence for Instant {
    fn record(&mut self, _: RawStream) -> Result<()> {
        *self = Self::now();
        Ok(())
    }

    fn is_passed(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn hold_up(&self, _: RawStream) -> Result<()> {
        Ok(())
    }

    fn since(&self, start: &dyn Fence) -> Result<Duration> {
        Ok(self.duration_since(*same_kind(start)))
    }
}
