//! The GPU's back end, and the only place that names `cust`. It uses the device's primary context,
//! as other CUDA libraries do, with streams and a memory pool of its own.

mod driver;
mod event;
mod fault;
mod foreign;
mod graph;
mod module;
mod specialise;
mod stream;

use std::ptr;

use cust::context::Context;
use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUdevice_attribute as Attribute, CUmemPool_attribute as PoolAttribute, CUresult};
use driver::{Checked, fetch};
use module::Modules;
use ndcuda_device::entry::Entry;

use super::{Backend, Fence, ForeignFunction, Queue, RawStream, Task};
use crate::backend::Resources;
use crate::device::{DeviceKind, Properties};
use crate::error::{Result, ensure};

/// Below this many bytes, the time to launch a kernel outweighs how it reaches memory.
const SMALL_JOB: usize = 256 << 10;

pub struct Cuda {
    properties: Properties,
    context: Context,
    pool: sys::CUmemoryPool,
    modules: Modules,
}

// SAFETY: the driver's handles can be used from any thread on which their context is current.
unsafe impl Send for Cuda {}
// SAFETY: as above, and the driver does its own locking.
unsafe impl Sync for Cuda {}

/// Puts back the context that a thread had before.
struct Restore(Option<sys::CUcontext>);

impl Restore {
    /// A thread that had none can keep the first GPU's, which CUDA's runtime would choose for it anyway.
    fn new(previous: sys::CUcontext, kind: DeviceKind) -> Self {
        Self((!previous.is_null() || kind != DeviceKind::Cuda(0)).then_some(previous))
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the context was current a moment ago.
        self.0.map(|previous| unsafe { sys::cuCtxSetCurrent(previous) });
    }
}

fn initialise() -> Result<()> {
    driver::load().and_then(|()| cust::init(cust::CudaFlags::empty()).checked())
}

fn current_context() -> Result<sys::CUcontext> {
    // SAFETY: the call writes a context.
    unsafe { fetch(|context| sys::cuCtxGetCurrent(context)) }
}

impl Cuda {
    pub fn new(ordinal: usize) -> Result<Self> {
        initialise()?;
        let count = Device::num_devices().checked()?;
        ensure!(ordinal < count as usize, NoGpu, "there is no GPU {ordinal}: the driver reports {count}");
        let device = Device::get_device(ordinal as u32).checked()?;
        let raw_attribute = |attribute| {
            // SAFETY: the call writes a number.
            unsafe { fetch(|value| sys::cuDeviceGetAttribute(value, attribute, device.as_raw())) }
                .map(|value| value as usize)
        };
        let has_pools = raw_attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        ensure!(has_pools, NoGpu, "GPU {ordinal} or its driver has no stream-ordered memory pools");
        let _restore = Restore::new(current_context()?, DeviceKind::Cuda(ordinal));
        let context = Context::new(device).checked()?;

        // SAFETY: each call writes the handle or number asked for, and the context is current. All
        // zeros are valid pool properties.
        let pool = unsafe {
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
            pool
        };
        let attribute = |attribute| device.get_attribute(attribute).checked().map(|value| value as usize);
        let (major, minor) = (
            attribute(DeviceAttribute::ComputeCapabilityMajor)?,
            attribute(DeviceAttribute::ComputeCapabilityMinor)?,
        );
        let properties = Properties {
            kind: DeviceKind::Cuda(ordinal),
            name: device.name().checked()?,
            compute_capability: Some((major, minor)),
            memory: device.total_memory().checked()?,
            multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)?,
            threads_per_multiprocessor: attribute(DeviceAttribute::MaxThreadsPerMultiprocessor)?,
            max_shared: raw_attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            small_job: SMALL_JOB,
        };
        Ok(Self { properties, context, pool, modules: Modules::default() })
    }

    /// Makes our context current until the result is dropped.
    #[inline]
    fn enter(&self) -> Result<Restore> {
        let previous = current_context()?;
        if previous == self.context.as_raw() {
            return Ok(Restore(None));
        }
        // SAFETY: the context lives as long as `self`.
        unsafe { sys::cuCtxSetCurrent(self.context.as_raw()) }.checked()?;
        Ok(Restore::new(previous, self.properties.kind))
    }

    /// Makes one driver call in our context.
    #[inline]
    fn call(&self, call: impl FnOnce() -> CUresult) -> Result<()> {
        let _context = self.enter()?;
        call().checked()
    }

    /// The same for a call that asks whether work has finished.
    fn query(&self, call: impl FnOnce() -> CUresult) -> Result<bool> {
        let _context = self.enter()?;
        match call() {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => status.checked().map(|()| true),
        }
    }

    fn pool_size(&self, attribute: PoolAttribute) -> Result<usize> {
        // SAFETY: the pool's sizes are 64-bit numbers.
        unsafe { fetch::<u64>(|size| sys::cuMemPoolGetAttribute(self.pool, attribute, size.cast())) }
            .map(|size| size as usize)
    }
}

#[cfg(feature = "python")]
pub fn ordinal_of(address: u64) -> Result<usize> {
    initialise()?;
    let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    // SAFETY: the call writes a number, and does not follow the address.
    unsafe { fetch::<i32>(|ordinal| sys::cuPointerGetAttribute(ordinal.cast(), attribute, address)) }
        .map(|ordinal| ordinal as usize)
}

impl Backend for Cuda {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate_pinned(&self, size: usize) -> Result<u64> {
        let (mut address, flags) =
            (ptr::null_mut(), sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP);
        // SAFETY: the call writes an address. With unified addressing, every GPU can use that one.
        self.call(|| unsafe { sys::cuMemHostAlloc(&mut address, size, flags) })?;
        Ok(address.expose_provenance() as u64)
    }

    unsafe fn free_pinned(&self, address: u64, _: usize) {
        // SAFETY: passed on to the caller. A failure means a dead context, which holds no memory.
        _ = self.call(|| unsafe { sys::cuMemFreeHost(ptr::with_exposed_provenance_mut(address as usize)) });
    }

    fn cached(&self) -> Result<usize> {
        let _context = self.enter()?;
        let reserved = self.pool_size(PoolAttribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok(reserved.saturating_sub(self.pool_size(PoolAttribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?))
    }

    fn release_cached(&self) -> Result<()> {
        // SAFETY: the pool lives.
        self.call(|| unsafe { sys::cuMemPoolTrimTo(self.pool, 0) })
    }

    fn resident_blocks(&self, task: &Task) -> Result<usize> {
        let _context = self.enter()?;
        let (function, threads) = (self.modules.function(self, task)?, task.threads() as i32);
        let shared = task.shared + function.spilled;
        // SAFETY: the call writes a number.
        let each = unsafe {
            fetch(|blocks| {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function.handle, threads, shared)
            })
        }?;
        Ok(each as usize * self.properties.multiprocessors)
    }

    fn resources(&self, entry: &'static Entry) -> Result<Resources> {
        let _context = self.enter()?;
        Ok(self.modules.function(self, &Task::linear(entry, 1, 1, &()))?.resources)
    }

    fn is_capturing(&self, stream: RawStream) -> Result<bool> {
        let _context = self.enter()?;
        // SAFETY: the call writes a status, which is 0 for a stream that is not being captured.
        Ok(unsafe { fetch::<u32>(|status| sys::cuStreamIsCapturing(stream.as_ptr().cast(), status.cast())) }?
            != 0)
    }

    fn drain_everything(&self) -> Result<()> {
        // SAFETY: the call takes nothing.
        self.call(|| unsafe { sys::cuCtxSynchronize() })
    }

    fn load_foreign(&'static self, ptx: &str, name: &str) -> Result<Box<dyn ForeignFunction>> {
        Ok(Box::new(foreign::Function::load(self, ptx, name)?))
    }

    fn queue(&'static self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(stream::Stream::new(self)?))
    }

    fn fence(&'static self, timed: bool) -> Result<Box<dyn Fence>> {
        Ok(Box::new(event::Event::new(self, timed)?))
    }
}
