//! Numbers the work on a stream, and orders it after other streams' work on the same memory.
//!
//! Each submission gets the stream's next *ticket*. An allocation remembers, for each stream, the tickets of
//! its last write and its last use. An event is recorded only when another stream's ticket is in the way.

use std::sync::atomic::{AtomicU64, Ordering};

use ndcuda_device::fault::SLOTS;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::submit::{Effect, Use};
use crate::backend::{Fence, Queue, RawStream};
use crate::device::Device;
use crate::error::Result;
use crate::memory::Buffer;
use crate::pool::Pool;

/// After so many tickets, a stream waits for the last such checkpoint. So it never has more unfinished
/// launches than slots for their faults.
const CHECKPOINT: u64 = SLOTS as u64 / 2;

/// What stands behind a stream. It lasts until the process ends.
pub struct Timeline {
    pub device: Device,
    /// Its index among the device's.
    pub number: usize,
    pub queue: Box<dyn Queue>,
    pub pool: Pool,
    /// The last ticket whose work is in the queue.
    submitted: AtomicU64,
    /// The last that is known to have finished.
    finished: AtomicU64,
    turn: Mutex<Turn>,
}

/// What the thread that is submitting has to itself.
struct Turn {
    /// For each other stream, the last ticket that this one has been made to wait for.
    awaited: Vec<u64>,
    crossing: Box<dyn Fence>,
    checkpoint: Box<dyn Fence>,
    before_checkpoint: u64,
}

impl Turn {
    fn cross(&mut self, earlier: RawStream, later: RawStream) -> Result<()> {
        self.crossing.record(earlier)?;
        self.crossing.hold_up(later)
    }
}

/// The uses of a block of memory.
#[derive(Default)]
pub struct History(SmallVec<Visit, 1>);

struct Visit {
    timeline: &'static Timeline,
    written: u64,
    used: u64,
}

impl History {
    /// The history of a block that has just been allocated.
    pub fn starting(timeline: &'static Timeline, ticket: u64) -> Self {
        Self([Visit { timeline, written: ticket, used: ticket }].into())
    }

    fn note(&mut self, timeline: &'static Timeline, ticket: u64, writes: bool) {
        let written = if writes { ticket } else { 0 };
        match self.0.iter_mut().find(|visit| visit.timeline.number == timeline.number) {
            Some(visit) => (visit.written, visit.used) = (visit.written.max(written), ticket),
            None => self.0.push(Visit { timeline, written, used: ticket }),
        }
    }
}

impl Timeline {
    pub fn new(device: &Device, number: usize, queue: Box<dyn Queue>) -> Result<&'static Self> {
        let (crossing, checkpoint) = (device.backend().fence(false)?, device.backend().fence(false)?);
        Ok(Box::leak(Box::new(Self {
            device: device.clone(),
            number,
            queue,
            pool: Pool::default(),
            submitted: 0.into(),
            finished: 0.into(),
            turn: Turn { awaited: Vec::new(), crossing, checkpoint, before_checkpoint: 0 }.into(),
        })))
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Ordering::Acquire)
    }

    pub fn finished(&self) -> u64 {
        self.finished.load(Ordering::Acquire)
    }

    /// Has `work` queue its commands under one ticket. Each step lists the arrays of one operation.
    /// `work` must not allocate, free or submit.
    #[inline]
    pub fn submit<'a, R>(
        &'static self,
        steps: impl Iterator<Item = &'a [Use]> + Clone,
        work: impl FnOnce(u64) -> Result<R>,
    ) -> Result<R> {
        let journal = &self.device.state().journal;
        if !self.device.properties().is_gpu() {
            let result = work(0);
            journal.note_finished(steps, result.as_ref().err());
            return result;
        }
        let mut turn = self.turn.lock();
        let ticket = self.submitted.load(Ordering::Relaxed) + 1;
        if ticket.is_multiple_of(CHECKPOINT) {
            self.checkpoint(&mut turn, ticket - 1)?;
        }
        for Use { buffer, effect } in steps.clone().flatten() {
            let (mut history, writes) = (buffer.history.lock(), *effect != Effect::Read);
            self.order(&mut turn, &history, writes)?;
            history.note(self, ticket, writes);
        }
        journal.note(self, ticket, steps);
        let result = work(ticket).inspect_err(|_| journal.note_refusal(self, ticket));
        self.submitted.store(ticket, Ordering::Release);
        result
    }

    /// Makes later commands wait for other streams' writes to some memory and, if they are to write it, for
    /// their reads too.
    pub fn follow(&self, history: &Mutex<History>, writes: bool) -> Result<()> {
        self.order(&mut self.turn.lock(), &history.lock(), writes)
    }

    #[inline]
    fn order(&self, turn: &mut Turn, history: &History, writes: bool) -> Result<()> {
        for Visit { timeline: other, written, used } in
            history.0.iter().filter(|visit| visit.timeline.number != self.number)
        {
            if turn.awaited.len() <= other.number {
                turn.awaited.resize(other.number + 1, 0);
            }
            if *if writes { used } else { written } > other.finished().max(turn.awaited[other.number]) {
                let submitted = other.submitted();
                turn.cross(other.queue.as_raw(), self.queue.as_raw())?;
                turn.awaited[other.number] = submitted;
            }
        }
        Ok(())
    }

    /// Has the stream `later` wait for all that is in `earlier`. Both must live.
    pub fn cross(&self, earlier: RawStream, later: RawStream) -> Result<()> {
        self.turn.lock().cross(earlier, later)
    }

    #[cold]
    fn checkpoint(&self, turn: &mut Turn, submitted: u64) -> Result<()> {
        turn.checkpoint.wait()?;
        self.finished.fetch_max(turn.before_checkpoint, Ordering::AcqRel);
        turn.checkpoint.record(self.queue.as_raw())?;
        turn.before_checkpoint = submitted;
        // A stream that is left alone would otherwise keep the journal from ever getting shorter.
        for other in self.device.timelines() {
            let submitted = other.submitted();
            if other.finished() < submitted && other.queue.is_idle()? {
                other.finished.fetch_max(submitted, Ordering::AcqRel);
            }
        }
        self.device.state().journal.settle(&self.device);
        Ok(())
    }

    /// Waits for all that has been submitted.
    pub fn drain(&self) -> Result<()> {
        let submitted = self.submitted();
        self.queue.drain()?;
        self.finished.fetch_max(submitted, Ordering::AcqRel);
        self.device.state().journal.settle(&self.device);
        Ok(())
    }

    /// Waits for this stream, which must [`follow`](Self::follow) the buffer, and returns the failure that
    /// marks the buffer, if any does.
    pub fn await_values(&self, buffer: &Buffer) -> Result<()> {
        self.drain()?;
        self.device.state().journal.check(buffer.id)
    }
}
