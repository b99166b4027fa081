//! Shares out numbered tasks among threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::error::Result;
use crate::stream::outside_replay;

/// Runs `task`, which must not wait for another, on the numbers below `count`, until one fails.
pub fn pooled(count: usize, task: impl Fn(usize) -> Result<()> + Sync + Send) -> Result<()> {
    // If this thread is one of the pool's, it takes on the program's other jobs while it waits.
    if count == 1 { task(0) } else { outside_replay(|| (0..count).into_par_iter().try_for_each(task)) }
}

/// The same for tasks that may wait: each of `workers` gets a thread, and they take the numbers in order.
pub fn share<W: Sync>(
    workers: &[W],
    count: usize,
    task: impl Fn(&W, usize) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = |worker| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let result = numbers.take_while(|&number| number < count).try_for_each(|number| task(worker, number));
        result.inspect_err(|_| next.store(count, Ordering::Relaxed))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = workers.iter().map(|worker| scope.spawn(move || work(worker))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
