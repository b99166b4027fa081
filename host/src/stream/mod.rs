//! Streams, events and graphs, and the order of the work on them.

mod graph;
mod journal;
mod queue;
mod recording;
mod submit;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use graph::Graph;
pub(crate) use journal::Journal;
pub(crate) use queue::{History, Timeline};
pub(crate) use recording::outside_replay;
pub(crate) use submit::{Commands, Use};

use crate::backend::{Fence, RawStream};
use crate::device::Device;
use crate::error::{Result, ensure};

/// A queue of a device's work, which can overlap that of its other streams.
///
/// Work goes to the device's default stream, except inside [`run`](Self::run). Arrays belong to no stream:
/// work that uses one waits for what other streams have queued on it, and its memory outlasts them all.
/// The CPU and the simulator do their work at once, whatever the stream.
///
/// ```
/// # use ndcuda::prelude::*;
/// # fn main() -> ndcuda::Result<()> {
/// let device = Device::simulator();
/// let x = device.stream()?.run(|| device.full(3, 2.0f32))?;
/// let total = device.stream()?.run(|| x.sum(None))?;
/// assert_eq!(total.read()?, 6.0);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Stream(Arc<Lease>);

/// Leaves a stream for reuse when its last handle is dropped. The work up to this ticket was earlier users'.
struct Lease(&'static Timeline, u64);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.device.give_back(self.0);
    }
}

impl Device {
    /// A stream that no other handle has.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn stream(&self) -> Result<Stream> {
        self.spare_timeline().map(|timeline| Stream(Lease(timeline, timeline.submitted()).into()))
    }

    /// The stream that work goes to unless another is chosen. All threads share it.
    pub fn default_stream(&self) -> Stream {
        Stream(Lease(self.default_timeline(), 0).into())
    }
}

impl Stream {
    /// The device.
    pub fn device(&self) -> &Device {
        &self.0.0.device
    }

    /// The driver's handle, for another library. It stays valid for as long as the process runs. Use arrays on it
    /// only inside their [`with_raw`](crate::ArrayBase::with_raw), which keeps their work in order.
    pub fn as_raw(&self) -> RawStream {
        self.0.0.queue.as_raw()
    }

    /// Calls `work`, and sends here all that it asks of this stream's device on this thread.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        submit::with_current(self.0.0, work)
    }

    /// Waits for the work queued so far.
    ///
    /// # Errors
    /// As for [`Device::synchronize`], for the kernels on this stream.
    pub fn synchronize(&self) -> Result<()> {
        self.device().check_can_wait()?;
        self.0.0.drain()?;
        self.device().state().journal.take_failure(Some((self.0.0, self.0.1)))
    }

    /// Whether all the work queued so far has finished.
    ///
    /// # Errors
    /// If the driver fails, or a graph is being replayed.
    pub fn is_idle(&self) -> Result<bool> {
        self.device().check_can_wait()?;
        self.0.0.queue.is_idle()
    }

    /// Marks the end of the work queued so far.
    ///
    /// # Errors
    /// If the driver fails, or a graph is being replayed.
    pub fn record(&self) -> Result<Event> {
        self.device().check_can_wait()?;
        let mut fence = self.device().backend().fence(true)?;
        fence.record(self.0.0.queue.as_raw())?;
        Ok(Event { device: self.device().clone(), fence })
    }

    /// Holds back later work until `event` has passed. Arrays need no such help.
    ///
    /// # Errors
    /// If the event is another device's, or a graph is being replayed.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        event.check_device(self.device())?;
        self.device().check_can_wait()?;
        event.fence.hold_up(self.0.0.queue.as_raw())
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "stream {} of {}", self.0.0.number, self.device())
    }
}

/// A point in a stream's work, from [`Stream::record`]. Its methods fail if the driver does, or a
/// graph is being replayed.
pub struct Event {
    device: Device,
    fence: Box<dyn Fence>,
}

impl Event {
    /// Whether the work before it has finished.
    pub fn has_passed(&self) -> Result<bool> {
        self.device.check_can_wait()?;
        self.fence.is_passed()
    }

    /// Waits until it has. A kernel's failure is left for its stream or its arrays to return.
    pub fn synchronize(&self) -> Result<()> {
        self.device.check_can_wait()?;
        self.fence.wait()
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero if `start` came
    /// later. Events of two devices are an error.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        start.check_device(&self.device)?;
        start.synchronize()?;
        self.synchronize()?;
        self.fence.since(&*start.fence)
    }

    fn check_device(&self, device: &Device) -> Result<()> {
        ensure!(
            self.device == *device,
            DeviceMismatch,
            "an event of {} cannot be used on {device}",
            self.device
        );
        Ok(())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an event of {}", self.device)
    }
}
