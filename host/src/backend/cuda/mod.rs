//! The GPU's back end, and the only place that names `cust`. It uses the device's primary context,
//! as other CUDA libraries do, with a stream and a memory pool of its own.

mod driver;
mod fault;
mod module;
mod specialise;

use std::ptr;

use cust::context::Context;
use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUmemPool_attribute as PoolAttribute, CUresult};
use driver::{Checked, fetch};
use fault::Faults;
use module::Modules;

use super::{Backend, Fence, Properties, Task};
use crate::device::DeviceKind;
use crate::error::{Result, ensure};

pub struct Cuda {
    properties: Properties,
    total_memory: usize,
    queue: Queue,
    pool: sys::CUmemoryPool,
    faults: Faults,
    modules: Modules,
    _context: Context,
}

// SAFETY: the driver's handles can be used from any thread on which their context is current.
unsafe impl Send for Cuda {}
// SAFETY: as above, and the driver does its own locking.
unsafe impl Sync for Cuda {}

/// A stream and its context.
#[derive(Clone, Copy)]
struct Queue {
    context: sys::CUcontext,
    stream: sys::CUstream,
}

/// Puts back the context that a thread had before, if it had one.
struct Restore(sys::CUcontext);

impl Drop for Restore {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the context was current a moment ago.
            unsafe { sys::cuCtxSetCurrent(self.0) };
        }
    }
}

fn current_context() -> Result<sys::CUcontext> {
    // SAFETY: the call writes a context.
    unsafe { fetch(|context| sys::cuCtxGetCurrent(context)) }
}

impl Queue {
    /// Makes our context current until the result is dropped.
    #[inline]
    fn enter(&self) -> Result<Restore> {
        let previous = current_context()?;
        if previous == self.context {
            return Ok(Restore(ptr::null_mut()));
        }
        // SAFETY: a device is never closed, so its context lives.
        unsafe { sys::cuCtxSetCurrent(self.context) }.checked()?;
        Ok(Restore(previous))
    }

    /// Makes one driver call in our context.
    #[inline]
    fn call(&self, call: impl FnOnce(sys::CUstream) -> CUresult) -> Result<()> {
        let _context = self.enter()?;
        call(self.stream).checked()
    }

    fn drain(&self) -> Result<()> {
        // SAFETY: the stream lives.
        self.call(|stream| unsafe { sys::cuStreamSynchronize(stream) })
    }
}

impl Cuda {
    pub fn new(ordinal: usize) -> Result<Self> {
        driver::load()?;
        cust::init(cust::CudaFlags::empty()).checked()?;
        let count = Device::num_devices().checked()?;
        ensure!(ordinal < count as usize, NoGpu, "there is no GPU {ordinal}: the driver reports {count}");
        let device = Device::get_device(ordinal as u32).checked()?;
        let _restore = Restore(current_context()?);
        let context = Context::new(device).checked()?;

        // SAFETY: each call writes the handle or number asked for, and the context is current. All
        // zeros are valid pool properties.
        let (queue, pool, max_shared) = unsafe {
            // `cust` drops this flag, without which other libraries' default stream would block ours.
            let stream = fetch(|stream| {
                sys::cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)
            })?;
            let location = sys::CUmemLocation {
                type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: ordinal as i32,
            };
            let pinned = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let properties = sys::CUmemPoolProps { allocType: pinned, location, ..std::mem::zeroed() };
            let pool = fetch(|pool| sys::cuMemPoolCreate(pool, &properties))?;
            let mut keep = u64::MAX;
            sys::cuMemPoolSetAttribute(
                pool,
                PoolAttribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut keep).cast(),
            )
            .checked()?;
            let optional = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
            let max_shared = fetch(|value| sys::cuDeviceGetAttribute(value, optional, device.as_raw()))?;
            (Queue { context: context.as_raw(), stream }, pool, max_shared as usize)
        };
        let properties = Properties {
            kind: DeviceKind::Cuda(ordinal),
            name: device.name().checked()?,
            multiprocessors: device.get_attribute(DeviceAttribute::MultiprocessorCount).checked()? as usize,
            max_shared,
            small_job: 256 << 10,
            pooled: true,
        };
        let (total_memory, faults) = (device.total_memory().checked()?, Faults::new(queue)?);
        Ok(Self {
            properties,
            total_memory,
            queue,
            pool,
            faults,
            modules: Modules::default(),
            _context: context,
        })
    }

    fn pool_size(&self, attribute: PoolAttribute) -> Result<usize> {
        // SAFETY: the pool's sizes are 64-bit numbers.
        unsafe { fetch::<u64>(|size| sys::cuMemPoolGetAttribute(self.pool, attribute, size.cast())) }
            .map(|size| size as usize)
    }
}

fn allocate_pinned(queue: Queue, size: usize) -> Result<u64> {
    let mut address = ptr::null_mut();
    // SAFETY: the call writes an address. With unified addressing, every GPU can use that one.
    queue.call(|_| unsafe {
        sys::cuMemHostAlloc(
            &mut address,
            size,
            sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP,
        )
    })?;
    Ok(address.expose_provenance() as u64)
}

impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, size: usize) -> Result<u64> {
        // The driver would map all the memory there is before giving up.
        ensure!(size <= self.total_memory, OutOfMemory, "the GPU has {} bytes", self.total_memory);
        let mut address = 0;
        // SAFETY: the call writes an address.
        let call = |stream| unsafe { sys::cuMemAllocFromPoolAsync(&mut address, size, self.pool, stream) };
        self.queue.call(call)?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64, _: usize) {
        // SAFETY: passed on to the caller. A failure means a dead context, which holds no memory.
        _ = self.queue.call(|stream| unsafe { sys::cuMemFreeAsync(address, stream) });
    }

    fn allocate_pinned(&self, size: usize) -> Result<u64> {
        allocate_pinned(self.queue, size)
    }

    unsafe fn free_pinned(&self, address: u64, _: usize) {
        // SAFETY: as for `free`.
        _ = self
            .queue
            .call(|_| unsafe { sys::cuMemFreeHost(ptr::with_exposed_provenance_mut(address as usize)) });
    }

    fn cached(&self) -> Result<usize> {
        let _context = self.queue.enter()?;
        let reserved = self.pool_size(PoolAttribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok(reserved.saturating_sub(self.pool_size(PoolAttribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
    }

    fn release_cached(&self) -> Result<()> {
        // The pool can release only what the stream has finished with.
        self.queue.drain()?;
        // SAFETY: the pool lives.
        self.queue.call(|_| unsafe { sys::cuMemPoolTrimTo(self.pool, 0) })
    }

    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        self.queue.call(|stream| unsafe { sys::cuMemcpyAsync(to, from, size, stream) })
    }

    unsafe fn zero(&self, address: u64, size: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        self.queue.call(|stream| unsafe { sys::cuMemsetD8Async(address, 0, size, stream) })
    }

    unsafe fn launch(&self, task: &Task) -> Result<()> {
        let _context = self.queue.enter()?;
        let function = self.modules.function(self, task)?;
        let (threads, name) = (task.block.iter().product::<u32>(), task.entry.name);
        let (most_threads, most_shared) = (function.max_threads, function.max_shared);
        ensure!(
            threads <= most_threads,
            Launch,
            "`{name}` uses too many registers for {threads} threads a block: it allows {most_threads}"
        );
        ensure!(
            task.shared <= most_shared,
            Launch,
            "`{name}` has room for {most_shared} bytes of dynamic shared memory, not {}",
            task.shared
        );

        let ([gx, gy, gz], [bx, by, bz], shared, stream) =
            (task.grid, task.block, task.shared as u32, self.queue.stream);
        // The second is the origin of read-only pointers; see the device crate's `arch::gpu::read_only`.
        let parameters =
            &mut [task.arguments, ptr::from_ref(&0u64).cast()].map(|parameter| parameter.cast_mut().cast());
        let parameters = parameters.as_mut_ptr();
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let status = unsafe {
            if task.cooperative {
                sys::cuLaunchCooperativeKernel(
                    function.handle,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    parameters,
                )
            } else {
                sys::cuLaunchKernel(
                    function.handle,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared,
                    stream,
                    parameters,
                    ptr::null_mut(),
                )
            }
        };
        status.checked().map_err(|error| error.within(format!("cannot launch `{name}`")))
    }

    fn resident_blocks(&self, task: &Task) -> Result<usize> {
        let _context = self.queue.enter()?;
        let (function, threads) =
            (self.modules.function(self, task)?.handle, task.block.iter().product::<u32>() as i32);
        // SAFETY: the call writes a number.
        let each = unsafe {
            fetch(|blocks| {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, task.shared)
            })
        }?;
        Ok(each as usize * self.properties.multiprocessors)
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        let mut event = ptr::null_mut();
        // SAFETY: the call writes an event.
        self.queue.call(|_| unsafe {
            sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32)
        })?;
        Ok(Box::new(Event { queue: self.queue, event }))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.drain()?;
        self.faults.take(self.queue)
    }
}

struct Event {
    queue: Queue,
    event: sys::CUevent,
}

// SAFETY: as for `Cuda`.
unsafe impl Send for Event {}

impl Fence for Event {
    fn record(&mut self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        self.queue.call(|stream| unsafe { sys::cuEventRecord(self.event, stream) })
    }

    fn is_passed(&self) -> Result<bool> {
        let _context = self.queue.enter()?;
        // SAFETY: the event lives as long as `self`.
        match unsafe { sys::cuEventQuery(self.event) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => status.checked().map(|()| true),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        self.queue.call(|_| unsafe { sys::cuEventSynchronize(self.event) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else has the event.
        _ = self.queue.call(|_| unsafe { sys::cuEventDestroy_v2(self.event) });
    }
}
