//! Works out which arrays a failed launch has spoiled, and whom to tell.
//!
//! The host learns of a failure long after it has queued the work that depends on it. So each operation is
//! noted, with the allocations that it uses, until it is known to have finished. A failure marks what its
//! step wrote, and going through the later steps carries the mark on.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::queue::Timeline;
use super::submit::{Effect, Use};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};

/// The most failures that wait for a `synchronize`. Later ones still mark their arrays.
const MAX_UNREPORTED: usize = 4096;

thread_local! {
    /// Stands for this thread, and ends with it.
    static THREAD: Arc<()> = Arc::new(());
}

#[derive(Default)]
pub struct Journal(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    /// In the order of submission, which every dependency follows.
    steps: VecDeque<Step>,
    /// The steps' allocations, by id, one step after another.
    uses: VecDeque<(u64, Effect)>,
    /// How many of the steps have failed.
    failures: usize,
    /// The marks as they were before the first step.
    marks: Marks,
    unreported: Vec<Unreported>,
}

type Marks = HashMap<u64, Error>;

struct Step {
    stream: usize,
    ticket: u64,
    uses: usize,
    author: Weak<()>,
    failure: Option<Error>,
}

struct Unreported {
    stream: usize,
    ticket: u64,
    author: Weak<()>,
    failure: Error,
}

fn this_thread() -> Weak<()> {
    THREAD.try_with(Arc::downgrade).unwrap_or_default()
}

impl Journal {
    /// Notes work that is about to be queued.
    #[inline]
    pub fn note<'a>(&self, timeline: &Timeline, ticket: u64, steps: impl Iterator<Item = &'a [Use]>) {
        let mut pages = self.0.lock();
        for (position, uses) in steps.enumerate() {
            // A fault goes to the author of the first step with its ticket.
            let author = if position == 0 { this_thread() } else { Weak::new() };
            pages.uses.extend(uses.iter().map(|used| (used.buffer.id, used.effect)));
            pages.steps.push_back(Step {
                stream: timeline.number,
                ticket,
                uses: uses.len(),
                author,
                failure: None,
            });
        }
    }

    /// Notes work that was done at once, and whose error its caller has.
    pub fn note_finished<'a>(&self, steps: impl Iterator<Item = &'a [Use]>, error: Option<&Error>) {
        let (marks, failure) =
            (&mut self.0.lock().marks, error.filter(|error| matches!(error.kind(), ErrorKind::Kernel(_))));
        let effect = |used: &Use| if error.is_some() { used.effect.if_refused() } else { used.effect };
        steps.for_each(|uses| apply(marks, uses.iter().map(|used| (used.buffer.id, effect(used))), failure));
    }

    /// Notes that some of a ticket's work may not have been queued.
    #[cold]
    pub fn note_refusal(&self, timeline: &Timeline, ticket: u64) {
        let (pages, mut start) = (&mut *self.0.lock(), 0);
        for step in &pages.steps {
            if (step.stream, step.ticket) == (timeline.number, ticket) {
                pages.uses.range_mut(start..start + step.uses).for_each(|used| used.1 = used.1.if_refused());
            }
            start += step.uses;
        }
    }

    /// Takes the mark off an allocation.
    pub fn clear(&self, id: u64) {
        let mut pages = self.0.lock();
        if pages.steps.is_empty() {
            pages.marks.remove(&id);
        } else {
            pages.uses.push_back((id, Effect::Replace));
            pages.steps.push_back(Step { stream: 0, ticket: 0, uses: 1, author: Weak::new(), failure: None });
        }
    }

    /// Collects the faults that have been reported, and retires the steps that have finished.
    pub fn settle(&self, device: &Device) {
        let (timelines, pages) = (device.timelines(), &mut *self.0.lock());
        // These come first: a launch that has finished has made its report.
        let finished: SmallVec<u64, 8> = timelines.iter().map(|timeline| timeline.finished()).collect();
        for timeline in timelines {
            for (ticket, fault) in timeline.queue.take_faults() {
                pages.fail(timeline.number, ticket, Box::new(fault).into());
            }
        }
        let is_over = |step: &mut Step| finished.get(step.stream).is_some_and(|&last| step.ticket <= last);
        while let Some(step) = pages.steps.pop_front_if(is_over) {
            apply(&mut pages.marks, pages.uses.range(..step.uses).copied(), step.failure.as_ref());
            pages.uses.drain(..step.uses);
            pages.failures -= usize::from(step.failure.is_some());
        }
    }

    /// Returns the failure that marks an allocation, whose writers must have finished and been settled.
    pub fn check(&self, id: u64) -> Result<()> {
        let pages = &mut *self.0.lock();
        if pages.failures == 0 && pages.marks.is_empty() {
            return Ok(());
        }
        let (mut marks, mut start) = (std::borrow::Cow::Borrowed(&pages.marks), 0);
        for step in &pages.steps {
            apply(marks.to_mut(), pages.uses.range(start..start + step.uses).copied(), step.failure.as_ref());
            start += step.uses;
        }
        let Some(failure) = marks.get(&id).cloned() else { return Ok(()) };
        let me = this_thread();
        pages.unreported.retain(|waiting| !(waiting.failure.is(&failure) && waiting.is_for(&me)));
        Err(failure)
    }

    /// Returns the first failure, on one stream after a ticket or on any, that this thread is still to be told of.
    /// It is then not told of the others.
    pub fn take_failure(&self, only: Option<(&Timeline, u64)>) -> Result<()> {
        let (mut pages, me) = (self.0.lock(), this_thread());
        let is_due = |waiting: &mut Unreported| {
            waiting.is_for(&me)
                && only.is_none_or(|(only, after)| only.number == waiting.stream && waiting.ticket > after)
        };
        let due: Vec<_> = pages.unreported.extract_if(.., is_due).collect();
        due.into_iter().next().map_or(Ok(()), |first| Err(first.failure))
    }
}

impl Unreported {
    /// A failure is its author's to hear of or, once that thread has ended, anyone's.
    fn is_for(&self, thread: &Weak<()>) -> bool {
        self.author.ptr_eq(thread) || self.author.strong_count() == 0
    }
}

impl Pages {
    fn fail(&mut self, stream: usize, ticket: u64, failure: Error) {
        let failed = self.steps.iter_mut().filter(|step| (step.stream, step.ticket) == (stream, ticket));
        for (position, step) in failed.enumerate() {
            self.failures += usize::from(step.failure.replace(failure.clone()).is_none());
            if position == 0 && self.unreported.len() < MAX_UNREPORTED {
                self.unreported.push(Unreported {
                    stream,
                    ticket,
                    author: step.author.clone(),
                    failure: failure.clone(),
                });
            }
        }
    }
}

/// Carries marks through one step. A failure that it inherits is the cause of any of its own.
fn apply(marks: &mut Marks, uses: impl Iterator<Item = (u64, Effect)> + Clone, failure: Option<&Error>) {
    if marks.is_empty() && failure.is_none() {
        return;
    }
    let mut sources = uses.clone().filter(|&(_, effect)| effect != Effect::Replace);
    let mark = sources.find_map(|(id, _)| marks.get(&id)).or(failure).cloned();
    for (id, _) in uses.filter(|&(_, effect)| effect != Effect::Read) {
        match &mark {
            Some(mark) => marks.insert(id, mark.clone()),
            None => marks.remove(&id),
        };
    }
}
