//! Sequences of launches that reach the GPU as one.

use super::queue::Timeline;
use super::recording::{self, Recording};
use crate::backend::Executable;
use crate::device::Device;
use crate::error::Result;

/// A closure whose launches, gufunc calls and copies go to the GPU together, which is several times as quick
/// as one by one when they are small. It holds the closure, and so whatever that borrows.
///
/// ```
/// # use ndcuda::prelude::*;
/// # fn main() -> ndcuda::Result<()> {
/// let device = Device::simulator();
/// let mut x = device.full(3, 1.0f32)?;
/// let mut grow = device.capture(|(x, rate): (&mut DeviceArray<f32>, f32)| {
///     (0..3).try_for_each(|_| x.assign((&*x * rate)?))
/// });
/// grow.replay((&mut x, 2.0))?;
/// assert_eq!(x.get(0)?, 8.0);
/// grow.replay((&mut x, 0.5))?;
/// assert_eq!(x.get(0)?, 1.0);
/// # Ok(()) }
/// ```
pub struct Graph<F> {
    device: Device,
    work: F,
    /// The commands of the last replay, and room for those of the next.
    last: Recording,
    next: Recording,
    /// What was made of `last`, and for which stream.
    compiled: Option<(&'static Timeline, Box<dyn Executable>)>,
}

impl Device {
    /// Makes a [`Graph`] of `work`, which takes one argument: a scalar, say, or a tuple of scalars and arrays.
    /// Nothing runs until it is replayed.
    pub fn capture<F>(&self, work: F) -> Graph<F> {
        Graph {
            device: self.clone(),
            work,
            last: Recording::default(),
            next: Recording::default(),
            compiled: None,
        }
    }
}

impl<F> Graph<F> {
    /// Has the effect of calling the closure with `argument`, on the current stream.
    ///
    /// The closure does run, but only to list its commands. Those whose scalars, arrays or sizes have changed
    /// are updated in the driver's graph, which is rebuilt only if other kernels are launched. Temporary arrays
    /// keep their memory until the closure returns.
    ///
    /// # Errors
    /// The closure's. Inside it, waiting for the device is an error, and so are events, downloads, and uploads
    /// of more than 64 KiB. If a kernel fails, all that the replay wrote is marked.
    pub fn replay<A, R>(&mut self, argument: A) -> Result<R>
    where
        F: FnMut(A) -> Result<R>,
    {
        if recording::is_replaying_any() {
            return (self.work)(argument);
        }
        let result = recording::record(&self.device, &mut self.next, || (self.work)(argument));
        let launched = if self.next.len() == 0 { Ok(()) } else { self.launch() };
        self.next.release();
        std::mem::swap(&mut self.last, &mut self.next);
        if launched.is_err() || self.last.len() == 0 {
            self.compiled = None;
        }
        launched.and(result)
    }

    fn launch(&mut self) -> Result<()> {
        let (timeline, next) = (self.device.timeline(), &self.next);
        let updated = self.compiled.take().filter(|(bound, _)| bound.number == timeline.number).and_then(
            |(_, mut graph)| {
                // SAFETY: each command replaces one of its kind, and was valid when it was recorded.
                let update = |position| unsafe { graph.update(position, &next.command(position)) }.ok();
                next.changes(&self.last)?.into_iter().try_for_each(update).map(|()| graph)
            },
        );
        let commands = &mut (0..next.len()).map(|position| next.command(position));
        // SAFETY: as above, and the recording holds all the memory that its commands use.
        let graph = updated.map_or_else(|| unsafe { timeline.queue.compile(commands) }, Ok)?;
        let (_, graph) = self.compiled.insert((timeline, graph));
        // SAFETY: as above.
        timeline.submit(next.steps(), |ticket| unsafe { graph.launch(ticket) })
    }
}
