//! What a device must do. Back ends know memory and launches, and no rule of NumPy's.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use std::ffi::c_void;
use std::ops::Range;
use std::time::Duration;

pub use cpu::{Cpu, prefer_huge_pages};
use ndcuda_device::entry::Entry;
use ndcuda_kernels::THREADS;

use crate::device::{DeviceKind, Properties};
use crate::error::{KernelFault, Result};
use crate::plan::tuning::TASKS_PER_CORE;

/// The driver's handle of a stream: a `CUstream` or `cudaStream_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawStream(pub(crate) usize);

impl RawStream {
    /// CUDA's legacy default stream.
    pub const LEGACY: Self = Self(1);

    /// Takes another library's handle.
    pub fn new(handle: *mut c_void) -> Self {
        Self(handle.expose_provenance())
    }

    /// The handle, for another library.
    pub fn as_ptr(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// What a kernel uses on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The registers of each thread.
    pub registers: usize,
    /// The bytes of each block's `shared_array!`s.
    pub static_shared: usize,
    /// The bytes of each thread's local memory, which is as slow as global memory.
    pub local: usize,
    /// The most threads that a block can have.
    pub max_threads: usize,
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
    pub constants: &'a [Range<usize>],
    /// With constants, the most registers that a thread should take.
    pub registers: Option<u8>,
    /// How many blocks wait for each other, and so must run at once.
    pub together: usize,
    /// The allocations of a user's kernel, if the simulator is to check it.
    pub watched: Option<&'a [Region]>,
}

/// An allocation that a kernel is given.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: usize,
    pub size: usize,
    pub writable: bool,
}

impl Task<'_> {
    /// A launch along one axis.
    pub fn linear<A>(entry: &'static Entry, blocks: usize, threads: u32, arguments: &A) -> Self {
        let (grid, block, arguments) =
            ([blocks as u32, 1, 1], [threads, 1, 1], std::ptr::from_ref(arguments).cast());
        Self {
            entry,
            grid,
            block,
            shared: 0,
            arguments,
            constants: &[],
            registers: None,
            together: 1,
            watched: None,
        }
    }

    /// The launch of a built-in kernel over `len` positions, of which a GPU's thread takes `each`. The CPU gets a few
    /// blocks of one thread for each core.
    pub fn over<A>(entry: &'static Entry, device: &Properties, len: u32, each: usize, arguments: &A) -> Self {
        let blocks = (len as usize).div_ceil(THREADS as usize * each);
        match device.kind {
            DeviceKind::Cpu => Self::linear(
                entry,
                blocks.div_ceil(16).min(TASKS_PER_CORE * device.multiprocessors),
                1,
                arguments,
            ),
            _ => Self::linear(entry, blocks, THREADS, arguments),
        }
    }

    pub fn blocks(&self) -> usize {
        self.grid.iter().map(|&extent| extent as usize).product()
    }

    /// Whether all its blocks must run at once.
    pub fn is_cooperative(&self) -> bool {
        self.together > 1 && self.together == self.blocks()
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

/// One piece of work. Addresses are numbers.
#[derive(Clone)]
pub enum Command<'a> {
    Launch(Task<'a>),
    /// Between device or pinned memory.
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    Zero {
        address: u64,
        size: usize,
    },
}

pub trait Backend: Send + Sync {
    fn properties(&self) -> &Properties;

    /// Host memory that kernels and copies can use at the same address.
    fn allocate_pinned(&self, size: usize) -> Result<u64>;
    unsafe fn free_pinned(&self, address: u64, size: usize);

    /// The freed bytes that the back end still holds.
    fn cached(&self) -> Result<usize> {
        Ok(0)
    }

    /// Gives up those that the queues have finished with.
    fn release_cached(&self) -> Result<()> {
        Ok(())
    }

    /// How many of the task's blocks can run at once. Only its constants are read of its arguments.
    fn resident_blocks(&self, task: &Task) -> Result<usize>;

    fn resources(&self, entry: &'static Entry) -> Result<Resources>;

    /// Whether another library is recording the work on its stream into a graph.
    fn is_capturing(&self, _: RawStream) -> Result<bool> {
        Ok(false)
    }

    /// Waits for all the device's work, other libraries' too.
    fn drain_everything(&self) -> Result<()> {
        Ok(())
    }

    /// Compiles PTX that something else built, and finds a kernel in it.
    fn load_foreign(&'static self, _ptx: &str, name: &str) -> Result<Box<dyn ForeignFunction>> {
        Err(crate::error::error!(NoGpu, "only a GPU can run the PTX of `{name}`"))
    }

    fn queue(&'static self) -> Result<Box<dyn Queue>>;

    fn fence(&'static self, timed: bool) -> Result<Box<dyn Fence>>;
}

/// Runs work in order. The defaults are for a queue that does its work at once.
pub trait Queue: Send + Sync {
    /// The driver's handle.
    fn as_raw(&self) -> RawStream {
        RawStream::LEGACY
    }

    /// `size` is a non-zero multiple of 16. The address is aligned to 256.
    fn allocate(&self, size: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64, size: usize);

    /// The command's addresses must be valid until it has run, and a task's arguments be what its entry
    /// takes. A kernel's fault is either returned, or reported later under `ticket`.
    unsafe fn run(&self, command: &Command, ticket: u64) -> Result<()>;

    /// Prepares commands to be run on this queue, many times over. They must not use host memory.
    unsafe fn compile(&'static self, _: &mut dyn Iterator<Item = Command>) -> Result<Box<dyn Executable>> {
        unreachable!("nothing is recorded for a queue that works at once")
    }

    /// Waits for all queued work.
    fn drain(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }

    /// The faults that have been reported since the last call, with their tickets.
    fn take_faults(&self) -> Vec<(u64, KernelFault)> {
        Vec::new()
    }
}

/// The result of [`Queue::compile`].
pub trait Executable: Send + Sync {
    /// Replaces a command with one of its kind, for later launches.
    unsafe fn update(&mut self, position: usize, command: &Command) -> Result<()>;
    unsafe fn launch(&self, ticket: u64) -> Result<()>;
}

/// The result of [`Backend::load_foreign`].
pub trait ForeignFunction: Send + Sync {
    /// `sizes` are the grid and the block, and `parameters` the address of each one's value.
    unsafe fn launch(
        &self,
        stream: RawStream,
        sizes: [[u32; 3]; 2],
        shared: usize,
        parameters: &[*const u8],
    ) -> Result<()>;
}

/// A movable mark in the work of a device's queues.
pub trait Fence: Send + Sync + std::any::Any {
    /// Moves the mark to the end of `stream`, which must live.
    fn record(&mut self, stream: RawStream) -> Result<()>;
    /// Whether the work before the mark has finished.
    fn is_passed(&self) -> Result<bool>;
    /// Waits until it has.
    fn wait(&self) -> Result<()>;
    /// Has `stream` wait until it has.
    fn hold_up(&self, stream: RawStream) -> Result<()>;
    /// The time since `start`, or zero if that came later. Both are timed and passed, and of one device.
    fn since(&self, start: &dyn Fence) -> Result<Duration>;
}

/// An entry's PTX, if the builder made any.
pub fn ptx(entry: &Entry) -> Option<String> {
    String::from_utf8(miniz_oxide::inflate::decompress_to_vec(entry.ptx?).ok()?).ok()
}

/// The same device's fence, as what it is.
fn same_kind<F: Fence>(fence: &dyn Fence) -> &F {
    (fence as &dyn std::any::Any).downcast_ref().expect("a device has one kind of fence")
}

#[cfg(feature = "cuda")]
pub fn cuda(ordinal: usize) -> Result<Box<dyn Backend>> {
    Ok(Box::new(cuda::Cuda::new(ordinal)?))
}

#[cfg(not(feature = "cuda"))]
pub fn cuda(ordinal: usize) -> Result<Box<dyn Backend>> {
    Err(crate::error::error!(NoGpu, "cannot use GPU {ordinal}: ndcuda was built without its `cuda` feature"))
}

/// The number of the GPU whose memory holds `address`.
#[cfg(all(feature = "python", feature = "cuda"))]
pub use cuda::ordinal_of;

#[cfg(all(feature = "python", not(feature = "cuda")))]
pub fn ordinal_of(_: u64) -> Result<usize> {
    cuda(0).map(|_| 0)
}
