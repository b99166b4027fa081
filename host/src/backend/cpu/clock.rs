//! Which accesses happen before which: vector clocks, with one entry for a whole block where its
//! barriers allow.

use std::sync::Arc;

use ndcuda_device::arch::Scope;
use rpds::RedBlackTreeMapSync;

/// When a thread made an access.
#[derive(Clone, Copy)]
pub struct Moment {
    pub block: usize,
    pub thread: usize,
    /// The barriers that its block had passed.
    barriers: u32,
    /// The times that the thread had passed on what it knew.
    signals: u32,
}

/// What is known to be over. A block's entry covers the moments with fewer barriers, and a thread's those
/// with fewer signals. Most kernels never put anything here. In others every thread has a copy that differs a
/// little, so copies share their parts.
#[derive(Clone, Default)]
pub struct Past(Option<Arc<RedBlackTreeMapSync<Who, u32>>>);

/// A block, and perhaps one of its threads.
type Who = (usize, Option<usize>);

impl Past {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (None, _) => *self = other.clone(),
            (Some(ours), Some(theirs)) if !Arc::ptr_eq(ours, theirs) => {
                let [fewer, more] =
                    if ours.size() < theirs.size() { [ours, theirs] } else { [theirs, ours] }.map(Arc::clone);
                self.0 = Some(more);
                fewer.iter().for_each(|(&who, &count)| self.raise(who, count));
            }
            _ => {}
        }
    }

    fn get(&self, who: Who) -> u32 {
        self.0.as_ref().and_then(|counts| counts.get(&who).copied()).unwrap_or(0)
    }

    fn raise(&mut self, who: Who, count: u32) {
        if count > self.get(who) {
            Arc::make_mut(self.0.get_or_insert_default()).insert_mut(who, count);
        }
    }
}

/// The clocks of one block's threads.
pub struct Clocks {
    block: usize,
    barriers: u32,
    threads: Vec<Clock>,
}

/// The arrays have an entry for the block's scope, and one for the device's.
#[derive(Clone, Default)]
struct Clock {
    signals: u32,
    known: Past,
    /// What was over at the last fence. An atomic write passes it on.
    released: [Past; 2],
    /// What atomic reads have been passed. It is known after the next fence.
    offered: [Past; 2],
}

impl Clocks {
    pub fn new(block: usize, threads: usize) -> Self {
        Self { block, barriers: 0, threads: vec![Clock::default(); threads] }
    }

    pub fn now(&self, thread: usize) -> Moment {
        Moment { block: self.block, thread, barriers: self.barriers, signals: self.threads[thread].signals }
    }

    /// Whether `moment` is over, as far as `thread` can rely on.
    pub fn follows(&self, thread: usize, moment: &Moment) -> bool {
        let known = &self.threads[thread].known;
        (moment.block == self.block && (moment.thread == thread || moment.barriers < self.barriers))
            || moment.barriers < known.get((moment.block, None))
            || moment.signals < known.get((moment.block, Some(moment.thread)))
    }

    pub fn barrier(&mut self) {
        self.barriers += 1;
        let (mut all, mut last) = (Past::default(), None);
        for clock in &self.threads {
            // Neighbours usually know the very same.
            let identity = clock.known.0.as_ref().map(Arc::as_ptr);
            if last.replace(identity) != Some(identity) {
                all.join(&clock.known);
            }
        }
        // The barrier covers this block's own entries.
        if let Some(counts) = &mut all.0 {
            let own =
                Vec::from_iter(counts.range((self.block, None)..(self.block + 1, None)).map(|(&who, _)| who));
            own.iter().for_each(|who| _ = Arc::make_mut(counts).remove_mut(who));
        }
        self.threads.iter_mut().for_each(|clock| clock.known = all.clone());
    }

    pub fn sync_warp(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        let mut all = Past::default();
        threads.clone().for_each(|thread| all.join(&self.signal(thread)));
        threads.for_each(|thread| self.threads[thread].known = all.clone());
    }

    pub fn fence(&mut self, thread: usize, scope: Scope) {
        let (scopes, clock) = (if scope == Scope::Block { 1 } else { 2 }, &mut self.threads[thread]);
        for offered in &mut clock.offered[..scopes] {
            clock.known.join(&std::mem::take(offered));
        }
        let past = self.signal(thread);
        self.threads[thread].released[..scopes].fill(past);
    }

    /// What an atomic write by `thread` passes on: to its own block, and to any.
    pub fn released(&self, thread: usize) -> &[Past; 2] {
        &self.threads[thread].released
    }

    pub fn offer(&mut self, thread: usize, scope: usize, past: &Past) {
        self.threads[thread].offered[scope].join(past);
    }

    /// All that `thread` knows to be over, its own accesses so far included.
    fn signal(&mut self, thread: usize) -> Past {
        let clock = &mut self.threads[thread];
        clock.signals += 1;
        let mut past = clock.known.clone();
        past.raise((self.block, None), self.barriers);
        past.raise((self.block, Some(thread)), clock.signals);
        past
    }
}
