//! A place to keep arrays and run kernels.

use std::fmt;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::backend::{self, Backend, Properties};
use crate::copy::Staging;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::Pool;
use crate::plan::tuning::LANES;

/// A GPU, the CPU or the simulator. All three run the same kernel source through the same API.
///
/// Handles are cheap to clone, and asking for the same device twice gives the same device. Work on a
/// GPU is queued, and runs in the order in which it was asked for.
#[derive(Clone)]
pub struct Device(&'static State);

pub(crate) struct State {
    pub backend: Box<dyn Backend>,
    pub pool: Pool,
    pub staging: Staging,
    /// See [`Device::lanes`].
    lanes: Mutex<Vec<Device>>,
    /// The device of which this is a lane.
    parent: Option<Device>,
}

/// Which kind of [`Device`] one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The GPU with this number.
    Cuda(usize),
    /// The CPU.
    Cpu,
    /// The CPU, running the GPU's plans.
    Simulator,
}

/// What a device's memory pool holds, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// In live arrays.
    pub used: usize,
    /// Freed, but kept for the next allocation.
    pub cached: usize,
    /// Pinned host memory that transfers pass through.
    pub staging: usize,
}

static AUTO: LazyLock<(Result<Device>, Option<Error>)> = LazyLock::new(|| match Device::cuda(0) {
    Err(reason) if *reason.kind() == ErrorKind::NoGpu => (Ok(Device::cpu()), Some(reason)),
    gpu => (gpu, None),
});

impl Device {
    /// The first GPU if there is one, and otherwise the CPU; [`Device::fallback_reason`] says why.
    ///
    /// # Errors
    /// If there is a GPU but its driver fails.
    pub fn auto() -> Result<Self> {
        AUTO.0.clone()
    }

    /// Why [`Device::auto`] gives the CPU, if it does.
    pub fn fallback_reason() -> Option<&'static Error> {
        AUTO.1.as_ref()
    }

    /// The GPU with the given number, counting from 0.
    ///
    /// # Errors
    /// [`ErrorKind::NoGpu`] if there is no such GPU, no driver or no `cuda` feature.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::open(DeviceKind::Cuda(ordinal), || backend::cuda(ordinal))
    }

    /// The CPU, which spreads blocks over all its cores.
    pub fn cpu() -> Self {
        Self::on_cpu(DeviceKind::Cpu)
    }

    /// The CPU, running the same tiled, staged and team code as a GPU would. It fills new memory
    /// with a garbage pattern and checks the alignment of vector accesses. It is for tests.
    pub fn simulator() -> Self {
        Self::on_cpu(DeviceKind::Simulator)
    }

    fn on_cpu(kind: DeviceKind) -> Self {
        let Ok(device) =
            Self::open::<std::convert::Infallible>(kind, || Ok(Box::new(backend::Cpu::new(kind))));
        device
    }

    /// A device stays open until the process ends.
    fn open<E>(kind: DeviceKind, backend: impl FnOnce() -> Result<Box<dyn Backend>, E>) -> Result<Self, E> {
        static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| device.kind() == kind) {
            return Ok(device.clone());
        }
        let device = Self::with_backend(backend()?, None);
        open.push(device.clone());
        Ok(device)
    }

    fn with_backend(backend: Box<dyn Backend>, parent: Option<Self>) -> Self {
        Self(Box::leak(Box::new(State {
            backend,
            pool: Pool::default(),
            staging: Staging::default(),
            lanes: Mutex::default(),
            parent,
        })))
    }

    /// The same hardware several times over, each with a queue of its own, so that their transfers
    /// and kernels overlap. Nothing orders their work with this device's but waiting.
    pub(crate) fn lanes(&self) -> Result<Vec<Self>> {
        let mut lanes = self.0.lanes.lock();
        while lanes.len() < LANES {
            let backend = match self.kind() {
                DeviceKind::Cuda(ordinal) => backend::cuda(ordinal)?,
                kind => Box::new(backend::Cpu::new(kind)),
            };
            lanes.push(Self::with_backend(backend, Some(self.clone())));
        }
        Ok(lanes.clone())
    }

    fn with_open_lanes(&self) -> impl Iterator<Item = Self> {
        let device = self.0.parent.as_ref().unwrap_or(self);
        [device.clone()].into_iter().chain(device.0.lanes.lock().clone())
    }

    /// Which kind of device this is.
    pub fn kind(&self) -> DeviceKind {
        self.properties().kind
    }

    /// The hardware's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.properties().name
    }

    /// Waits for all queued work.
    ///
    /// # Errors
    /// If a kernel has panicked since the last wait.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize()
    }

    /// What the memory pool holds.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        self.with_open_lanes().try_fold(MemoryUsage { used: 0, cached: 0, staging: 0 }, |total, device| {
            let (used, cached) = device.0.pool.usage(device.backend())?;
            Ok(MemoryUsage {
                used: total.used + used,
                cached: total.cached + cached,
                staging: total.staging + device.0.staging.size(),
            })
        })
    }

    /// Hands cached memory back to the driver, for other libraries and processes to use.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn release_cached_memory(&self) -> Result<()> {
        self.with_open_lanes().try_for_each(|device| device.0.pool.release(device.backend()))
    }

    pub(crate) fn state(&self) -> &'static State {
        self.0
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn properties(&self) -> &'static Properties {
        self.backend().properties()
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            DeviceKind::Cuda(ordinal) => write!(f, "GPU {ordinal} ({})", self.name()),
            DeviceKind::Cpu => write!(f, "the CPU"),
            DeviceKind::Simulator => write!(f, "the simulator"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.kind().fmt(f)
    }
}
