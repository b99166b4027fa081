//! A place to keep arrays and run kernels.

use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::{self, Backend};
use crate::copy::Staging;
use crate::error::{Error, ErrorKind, Result, error};
use crate::raw::RawArray;
use crate::stream::{Journal, Timeline};

/// A GPU, the CPU or the simulator. All three run the same kernel source through the same API.
///
/// Handles are cheap to clone and can be used from any thread, and asking for the same device twice gives
/// the same device. Work on a GPU is queued on a [`Stream`](crate::Stream), and has the effect that it would
/// have in the order in which it was asked for.
#[derive(Clone)]
pub struct Device(&'static State);

pub(crate) struct State {
    backend: &'static dyn Backend,
    properties: &'static Properties,
    pub staging: Staging,
    pub journal: Journal,
    default: OnceLock<&'static Timeline>,
    timelines: Mutex<Timelines>,
}

#[derive(Default)]
struct Timelines {
    /// By number. The first is the default.
    all: SmallVec<&'static Timeline, 8>,
    /// Those that no [`Stream`](crate::Stream) has.
    spare: Vec<&'static Timeline>,
}

/// What a [`Device`] is and has. The CPU and the simulator keep to an H100's limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    /// Which kind of device it is.
    pub kind: DeviceKind,
    /// The hardware's name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// A GPU's generation, such as `(9, 0)`.
    pub compute_capability: Option<(usize, usize)>,
    /// Its memory, in bytes.
    pub memory: usize,
    /// Its multiprocessors, or the CPU's worker threads.
    pub multiprocessors: usize,
    /// The threads that one multiprocessor can hold.
    pub threads_per_multiprocessor: usize,
    /// The most shared memory that a block can have, in bytes.
    pub max_shared: usize,
    /// Below this many bytes, a job's time is that of its launch, and the simplest kernel is best.
    pub(crate) small_job: usize,
}

impl Properties {
    #[inline]
    pub(crate) fn is_gpu(&self) -> bool {
        matches!(self.kind, DeviceKind::Cuda(_))
    }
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

    /// The device of a call: its arrays' or, if they are all on the host, the default.
    pub(crate) fn of<'a>(arrays: impl IntoIterator<Item = &'a RawArray>) -> Result<Self> {
        arrays.into_iter().find_map(RawArray::device).cloned().map_or_else(Self::auto, Ok)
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

    /// The CPU, running the same tiled, staged and team code as a GPU would. It looks for races, reads of
    /// unwritten memory, and barriers and warp operations that not all threads reach. It is for tests.
    pub fn simulator() -> Self {
        Self::on_cpu(DeviceKind::Simulator)
    }

    /// Every GPU, then the CPU and the simulator.
    ///
    /// # Errors
    /// If there is a GPU but its driver fails.
    pub fn all() -> Result<Vec<Self>> {
        let exists =
            |gpu: &Result<Self>| gpu.as_ref().err().is_none_or(|error| *error.kind() != ErrorKind::NoGpu);
        (0..).map(Self::cuda).take_while(exists).chain([Ok(Self::cpu()), Ok(Self::simulator())]).collect()
    }

    fn on_cpu(kind: DeviceKind) -> Self {
        Self::open(kind, || Ok(Box::new(backend::Cpu::new(kind)))).expect("the CPU has nothing that can fail")
    }

    /// A device stays open until the process ends.
    fn open(kind: DeviceKind, backend: impl FnOnce() -> Result<Box<dyn Backend>>) -> Result<Self> {
        static OPEN: Mutex<Vec<Device>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        if let Some(device) = open.iter().find(|device| device.kind() == kind) {
            return Ok(device.clone());
        }
        let backend: &dyn Backend = Box::leak(backend()?);
        let device = Self(Box::leak(Box::new(State {
            backend,
            properties: backend.properties(),
            staging: Staging::default(),
            journal: Journal::default(),
            default: OnceLock::new(),
            timelines: Mutex::default(),
        })));
        _ = device.0.default.set(device.spare_timeline()?);
        open.push(device.clone());
        Ok(device)
    }

    pub(crate) fn spare_timeline(&self) -> Result<&'static Timeline> {
        let mut timelines = self.0.timelines.lock();
        if let Some(spare) = timelines.spare.pop() {
            return Ok(spare);
        }
        let new = Timeline::new(self, timelines.all.len(), self.backend().queue()?)?;
        timelines.all.push(new);
        Ok(new)
    }

    pub(crate) fn give_back(&self, timeline: &'static Timeline) {
        self.0.timelines.lock().spare.extend((timeline.number != 0).then_some(timeline));
    }

    #[inline]
    pub(crate) fn default_timeline(&self) -> &'static Timeline {
        self.0.default.wait()
    }

    pub(crate) fn timelines(&self) -> SmallVec<&'static Timeline, 8> {
        self.0.timelines.lock().all.clone()
    }

    /// Which kind of device this is.
    pub fn kind(&self) -> DeviceKind {
        self.properties().kind
    }

    /// The hardware's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(&self) -> &str {
        &self.properties().name
    }

    /// What the device is and has.
    #[inline]
    pub fn properties(&self) -> &'static Properties {
        self.0.properties
    }

    /// Waits for the work queued on all the device's streams.
    ///
    /// # Errors
    /// If a kernel that this thread launched has failed, unless the thread has been given that error already.
    /// The kernels of a thread that has ended count as any thread's.
    pub fn synchronize(&self) -> Result<()> {
        self.check_can_wait()?;
        self.timelines().iter().try_for_each(|timeline| timeline.drain())?;
        self.0.journal.take_failure(None)
    }

    /// What the memory pool holds.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        let start = MemoryUsage { used: 0, cached: self.backend().cached()?, staging: self.0.staging.size() };
        Ok(self.timelines().iter().map(|timeline| timeline.pool.usage()).fold(
            start,
            |total, (used, listed)| MemoryUsage {
                used: total.used + used,
                cached: total.cached + listed,
                ..total
            },
        ))
    }

    /// Hands cached memory back to the driver, for other libraries and processes to use.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn release_cached_memory(&self) -> Result<()> {
        for timeline in self.timelines() {
            timeline.pool.release(timeline);
            timeline.drain()?;
        }
        self.backend().release_cached()
    }

    #[inline]
    pub(crate) fn state(&self) -> &'static State {
        self.0
    }

    #[inline]
    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.0.backend
    }
}

/// Opens a device by name: `auto`, `cuda` for the first GPU, `cuda:N`, `cpu` or `simulator`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok())) {
            (_, Some(ordinal)) => Self::cuda(ordinal),
            ("cuda", _) => Self::cuda(0),
            ("auto", _) => Self::auto(),
            ("cpu", _) => Ok(Self::cpu()),
            ("simulator", _) => Ok(Self::simulator()),
            _ => Err(error!(Value, "there is no device {name:?}: use auto, cuda, cuda:N, cpu or simulator")),
        }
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
