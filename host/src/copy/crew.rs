//! Shares numbered pieces of work among threads, without waiting for a thread that gets none.
//!
//! Waking a thread can take as long as uploading several megabytes. A rayon scope waits for every
//! task to start, and then for its own thread to wake again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::error::{Error, Result};

type Work<'a> = dyn Fn(usize) -> Result<()> + Sync + 'a;

struct Job {
    /// Valid only while a piece is claimed and not finished.
    work: *const Work<'static>,
    count: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

// SAFETY: `work` is `Sync`.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

/// Runs `work` for each number below `count`, on this thread and up to `threads - 1` others.
pub fn run(threads: usize, count: usize, work: &Work) -> Result<()> {
    // SAFETY: only the lifetime changes, and `finish` keeps this call from ending too early.
    let work = unsafe { std::mem::transmute::<*const Work, *const Work<'static>>(work) };
    let job = Arc::new(Job { work, count, claimed: 0.into(), finished: 0.into(), failure: None.into() });
    let finish = scopeguard::guard(&job, |job| job.finish());
    for job in std::iter::repeat_n(job.clone(), threads - 1) {
        rayon::spawn(move || job.take_pieces());
    }
    job.take_pieces();
    drop(finish);
    job.failure.lock().take().map_or(Ok(()), Err)
}

impl Job {
    fn take_pieces(&self) {
        let numbers = std::iter::repeat_with(|| self.claimed.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&number| number < self.count) {
            scopeguard::defer! { self.finished.fetch_add(1, Ordering::Release); }
            // SAFETY: this piece is claimed, so `run` has not returned.
            if let Err(error) = unsafe { (*self.work)(number) } {
                *self.failure.lock() = Some(error);
                return;
            }
        }
    }

    /// Stops further claims, and waits for the pieces in hand, even those that panic.
    fn finish(&self) {
        let claimed = self.claimed.fetch_add(self.count, Ordering::Relaxed).min(self.count);
        while self.finished.load(Ordering::Acquire) < claimed {
            std::thread::yield_now();
        }
    }
}
