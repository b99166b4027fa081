//! Threads that share out numbered tasks, and may wait: which those of rayon's pool must not.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;

/// Gives each of `workers` a thread, and runs `task` on the numbers below `count` in order, until one fails.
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
