//! The driver's streams. They are never destroyed.

use std::ffi::c_void;
use std::ptr;

use cust::sys::{self, CUDA_KERNEL_NODE_PARAMS as KernelCall};
use ndcuda_device::fault::Tag;

use super::Cuda;
use super::driver::{Checked, fetch};
use super::fault::Faults;
use super::graph::Graph;
use crate::backend::{Command, Executable, Queue, RawStream, Task};
use crate::error::{KernelFault, Result, ensure};

pub struct Stream {
    pub cuda: &'static Cuda,
    pub handle: sys::CUstream,
    pub faults: Faults,
}

// SAFETY: as for `Cuda`.
unsafe impl Send for Stream {}
// SAFETY: as for `Cuda`.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(cuda: &'static Cuda) -> Result<Self> {
        let _context = cuda.enter()?;
        // `cust` drops this flag, without which other libraries' default stream would block ours.
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes a stream.
        let handle = unsafe { fetch(|stream| sys::cuStreamCreate(stream, flags)) }?;
        Ok(Self { cuda, handle, faults: Faults::new(cuda, handle)? })
    }

    /// Checks a task against its kernel's own limits, and lends `call` the driver's description of it.
    /// The context must be current.
    #[inline]
    pub fn describe(
        &self,
        task: &Task,
        ticket: u64,
        call: impl FnOnce(&KernelCall) -> Result<()>,
    ) -> Result<()> {
        let (function, threads, name) =
            (self.cuda.modules.function(self.cuda, task)?, task.threads(), task.entry.name);
        let (most_threads, most_shared) = (
            function.resources.max_threads,
            self.cuda.properties.max_shared - function.resources.static_shared,
        );
        ensure!(
            threads as usize <= most_threads,
            Launch,
            "`{name}` uses too many registers for {threads} threads a block: it allows {most_threads}"
        );
        ensure!(
            task.shared <= most_shared,
            Launch,
            "`{name}` has room for {most_shared} bytes of dynamic shared memory, not {}",
            task.shared
        );

        let tag = Tag { claims: self.faults.claims, ticket, kernel: function.number };
        // The second is the origin of read-only pointers; see the device crate's `arch::gpu::read_only`.
        let mut parameters = [task.arguments, ptr::from_ref(&0u64).cast(), ptr::from_ref(&tag).cast()]
            .map(|parameter| parameter.cast_mut().cast::<c_void>());
        let description = KernelCall {
            func: function.handle,
            gridDimX: task.grid[0],
            gridDimY: task.grid[1],
            gridDimZ: task.grid[2],
            blockDimX: task.block[0],
            blockDimY: task.block[1],
            blockDimZ: task.block[2],
            sharedMemBytes: (task.shared + function.spilled) as u32,
            kernelParams: parameters.as_mut_ptr(),
            extra: ptr::null_mut(),
        };
        call(&description).map_err(|error| error.within(format!("cannot launch `{name}`")))
    }

    unsafe fn launch(&self, task: &Task, ticket: u64) -> Result<()> {
        self.describe(
            task,
            ticket,
            |&KernelCall { func, sharedMemBytes: shared, kernelParams: all, extra, .. }| {
                let ([gx, gy, gz], [bx, by, bz], stream) = (task.grid, task.block, self.handle);
                // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
                unsafe {
                    if task.is_cooperative() {
                        sys::cuLaunchCooperativeKernel(func, gx, gy, gz, bx, by, bz, shared, stream, all)
                            .checked()
                    } else {
                        sys::cuLaunchKernel(func, gx, gy, gz, bx, by, bz, shared, stream, all, extra)
                            .checked()
                    }
                }
            },
        )
    }
}

impl Queue for Stream {
    fn as_raw(&self) -> RawStream {
        RawStream::new(self.handle.cast())
    }

    fn allocate(&self, size: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the call writes an address.
        self.cuda.call(|| unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, size, self.cuda.pool, self.handle)
        })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: passed on to the caller. A failure means a dead context, which holds no memory.
        _ = self.cuda.call(|| unsafe { sys::cuMemFreeAsync(address, self.handle) });
    }

    unsafe fn run(&self, command: &Command, ticket: u64) -> Result<()> {
        let _context = self.cuda.enter()?;
        // SAFETY: passed on to the caller.
        unsafe {
            match *command {
                Command::Launch(ref task) => self.launch(task, ticket),
                Command::Copy { to, from, size } => sys::cuMemcpyAsync(to, from, size, self.handle).checked(),
                Command::Zero { address, size } => {
                    sys::cuMemsetD8Async(address, 0, size, self.handle).checked()
                }
            }
        }
    }

    unsafe fn compile(
        &'static self,
        commands: &mut dyn Iterator<Item = Command>,
    ) -> Result<Box<dyn Executable>> {
        // SAFETY: passed on to the caller.
        Ok(Box::new(unsafe { Graph::new(self, commands) }?))
    }

    fn drain(&self) -> Result<()> {
        // SAFETY: the stream lives.
        self.cuda.call(|| unsafe { sys::cuStreamSynchronize(self.handle) })
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream lives.
        self.cuda.query(|| unsafe { sys::cuStreamQuery(self.handle) })
    }

    fn take_faults(&self) -> Vec<(u64, KernelFault)> {
        self.faults.take(&self.cuda.modules)
    }
}
