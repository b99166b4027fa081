//! Sends commands to a device: to this thread's current stream, or into its recording.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::queue::Timeline;
use super::recording::{self, Recording};
use crate::backend::{Command, Task};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::memory::Buffer;
use crate::raw::RawArray;
use crate::shadow;

/// What an operation does with an allocation.
#[derive(Clone)]
pub struct Use {
    pub buffer: Arc<Buffer>,
    pub(super) effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Read,
    /// It may read it, and write some of it.
    Update,
    /// It writes all of it that any array can reach, and reads none.
    Replace,
}

impl Effect {
    /// Work that was refused has replaced nothing.
    pub fn if_refused(self) -> Self {
        if self == Self::Replace { Self::Update } else { self }
    }
}

/// Each of these takes a device array.
impl Use {
    #[inline]
    pub fn read(array: &RawArray) -> Self {
        Self { buffer: array.buffer().clone(), effect: Effect::Read }
    }

    #[inline]
    pub fn update(array: &RawArray) -> Self {
        array.buffer().written.store(true, Ordering::Relaxed);
        Self { buffer: array.buffer().clone(), effect: Effect::Update }
    }

    /// Every element is written, and none read.
    #[inline]
    pub fn write(array: &RawArray) -> Self {
        let whole = array.layout.nbytes() == array.buffer().size() || Arc::strong_count(array.buffer()) == 1;
        Self { effect: if whole { Effect::Replace } else { Effect::Update }, ..Self::update(array) }
    }

    pub fn writes(&self) -> bool {
        self.effect != Effect::Read
    }
}

/// Where one operation's commands go.
pub enum Commands<'a> {
    /// Under a ticket, which is 0 for commands that cannot fail.
    Queued(&'static Timeline, u64),
    Recorded(&'a mut Recording),
}

impl Commands<'_> {
    /// # Safety
    /// As for [`Queue::run`](crate::backend::Queue::run). The operation's uses keep its memory valid.
    #[inline]
    pub unsafe fn run(&mut self, command: Command) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::Queued(timeline, ticket) => return timeline.queue.run(&command, *ticket),
                Self::Recorded(recording) => recording.push(&command),
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    pub unsafe fn launch(&mut self, task: Task) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.run(Command::Launch(task)) }
    }
}

thread_local! {
    /// The streams whose `run` this thread is inside, the innermost last.
    static CURRENT: RefCell<Vec<&'static Timeline>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn with_current<R>(timeline: &'static Timeline, work: impl FnOnce() -> R) -> R {
    CURRENT.with_borrow_mut(|current| current.push(timeline));
    let _leave = scopeguard::guard((), |()| CURRENT.with_borrow_mut(|current| _ = current.pop()));
    work()
}

impl Device {
    /// The stream to which this thread's work goes.
    #[inline]
    pub(crate) fn timeline(&self) -> &'static Timeline {
        let innermost = |current: &RefCell<Vec<&'static Timeline>>| {
            current.borrow().iter().rev().find(|timeline| timeline.device == *self).copied()
        };
        CURRENT.try_with(innermost).ok().flatten().unwrap_or_else(|| self.default_timeline())
    }

    /// Has `work` issue the commands of one operation, all of whose device memory `uses` lists. It must not
    /// allocate, free or submit.
    #[inline]
    pub(crate) fn submit(&self, uses: &[Use], work: impl FnOnce(&mut Commands) -> Result<()>) -> Result<()> {
        if self.is_recording() {
            return recording::with_step(uses, |recording| work(&mut Commands::Recorded(recording)));
        }
        let timeline = self.timeline();
        timeline.submit([uses].into_iter(), |ticket| work(&mut Commands::Queued(timeline, ticket)))
    }

    /// [`submit`](Self::submit) for an operation that writes all of `result`, from all of `sources`.
    pub(crate) fn compute(
        &self,
        result: &RawArray,
        sources: &[&RawArray],
        work: impl FnOnce(&mut Commands) -> Result<()>,
    ) -> Result<()> {
        sources.iter().try_for_each(|source| shadow::check(source))?;
        shadow::fill(result);
        let uses = [Use::write(result)].into_iter().chain(sources.iter().map(|source| Use::read(source)));
        self.submit(&uses.collect::<SmallVec<_, 4>>(), work)
    }

    /// Whether work is being kept for a graph. The CPU gains nothing by that, and works at once.
    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        recording::is_replaying(self) && self.properties().is_gpu()
    }

    /// Refuses what a graph cannot hold, on the CPU too.
    pub(crate) fn check_can_wait(&self) -> Result<()> {
        ensure!(
            !recording::is_replaying(self),
            Capture,
            "a graph cannot wait for the device, use events, download, or upload more than 64 KiB at once"
        );
        Ok(())
    }
}
