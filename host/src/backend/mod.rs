//! What a device must do. Back ends know memory and launches, and no rule of NumPy's.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use std::ops::Range;

pub use cpu::Cpu;
use ndcuda_device::entry::Entry;

use crate::device::DeviceKind;
use crate::error::Result;

pub struct Properties {
    pub kind: DeviceKind,
    pub name: String,
    pub multiprocessors: usize,
    /// The most shared memory that a block can have, in bytes.
    pub max_shared: usize,
    /// Below this many bytes, a job's time is that of its launch, and the simplest kernel is best.
    pub small_job: usize,
    /// Whether freed memory is worth keeping.
    pub pooled: bool,
}

/// One launch, already checked against the limits that all devices share.
#[derive(Clone)]
pub struct Task<'a> {
    pub entry: &'static Entry,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory, in bytes.
    pub shared: usize,
    /// The argument block.
    pub arguments: *const u8,
    /// Parts of the block that are worth compiling into the kernel, which costs a compilation for
    /// each new set of values. They must have no padding. They never change the result.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "the CPU compiles nothing"))]
    pub constants: &'a [Range<usize>],
    /// Whether blocks wait for each other, and so must all run at once.
    pub cooperative: bool,
}

impl Task<'_> {
    /// A launch along one axis.
    pub fn linear<A>(entry: &'static Entry, blocks: usize, threads: u32, arguments: &A) -> Self {
        let (grid, block, arguments) =
            ([blocks as u32, 1, 1], [threads, 1, 1], std::ptr::from_ref(arguments).cast());
        Self { entry, grid, block, shared: 0, arguments, constants: &[], cooperative: false }
    }
}

/// Addresses are numbers. Unless a method says that it waits, it may only queue its work.
pub trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;

    /// `size` is a non-zero multiple of the alignment, 256.
    fn allocate(&self, size: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64, size: usize);

    /// Host memory that kernels and copies can use at the same address.
    fn allocate_pinned(&self, size: usize) -> Result<u64>;
    unsafe fn free_pinned(&self, address: u64, size: usize);

    /// The freed bytes that the back end still holds.
    fn cached(&self) -> Result<usize> {
        Ok(0)
    }

    fn release_cached(&self) -> Result<()> {
        Ok(())
    }

    /// Copies between device or pinned memory, or from pageable memory, which it has finished with
    /// when it returns.
    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()>;
    unsafe fn zero(&self, address: u64, size: usize) -> Result<()>;

    /// The task's arguments must be what its entry takes.
    unsafe fn launch(&self, task: &Task) -> Result<()>;

    /// How many of the task's blocks can run at once.
    fn resident_blocks(&self, task: &Task) -> Result<usize>;

    fn fence(&self) -> Result<Box<dyn Fence>>;

    /// Waits for all queued work, and returns a kernel's panic if one has not been returned yet.
    fn synchronize(&self) -> Result<()>;
}

/// A movable mark in a device's queue.
pub trait Fence: Send {
    /// Moves the mark to the end of the queue.
    fn record(&mut self) -> Result<()>;
    /// Whether the work before the mark has finished.
    fn is_passed(&self) -> Result<bool>;
    /// Waits until it has.
    fn wait(&self) -> Result<()>;
}

#[cfg(feature = "cuda")]
pub fn cuda(ordinal: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(cuda::Cuda::new(ordinal)?))
}

#[cfg(not(feature = "cuda"))]
pub fn cuda(ordinal: usize) -> Result<Box<dyn Backend>> {
    Err(crate::error::error!(NoGpu, "cannot use GPU {ordinal}: ndcuda was built without its `cuda` feature"))
}
