//! Takes turns among the threads of a block that wait.

use corosensei::{Coroutine, CoroutineResult};

use super::block::Block;
use super::stacks::Stacks;
use super::waits::Wait;
use crate::error::Result;

/// A coroutine runs threads one after another, and stays with the first that waits. It is resumed with the result.
type Fiber = Coroutine<u32, Wait, ()>;

#[derive(Default)]
pub struct Scheduler {
    /// The waiting threads by number, and what they wait for. Both are empty until one waits. The first to wait has
    /// no fiber.
    fibers: Vec<Option<Fiber>>,
    waits: Vec<Option<Wait>>,
    stacks: Stacks,
}

impl Scheduler {
    /// Runs the others while the thread without a fiber waits, and gives its result, unless the launch fails.
    pub unsafe fn wait(&mut self, block: &Block, wait: Wait) -> Result<Option<u32>> {
        if self.waits.is_empty() {
            // A thread that only pauses may hold a lock for which those with the stacks are waiting.
            if !self.stacks.reserve(block.threads(), !matches!(wait, Wait::Pause)) {
                std::thread::yield_now();
                return Ok((!block.has_failed()).then_some(0));
            }
            self.fibers.resize_with(block.threads(), || None);
            self.waits.resize(block.threads(), None);
        }
        self.waits[block.running()] = Some(wait);
        while block.has_more_threads() {
            // SAFETY: the block outlives the scheduler's fibers, and our caller vouches for the arguments.
            let fiber = unsafe {
                Fiber::with_stack_unchecked(self.stacks.take()?, |yielder, _| block.run_threads(yielder))
            };
            self.resume(block, fiber, 0);
        }
        self.serve(block)
    }

    /// Resumes threads until all have ended, the launch fails, or the one without a fiber has its result.
    pub fn serve(&mut self, block: &Block) -> Result<Option<u32>> {
        let mut own = None;
        while own.is_none() && self.waits.iter().any(Option::is_some) && !block.has_failed() {
            if self.waits.iter().any(|wait| matches!(wait, Some(Wait::Pause))) {
                std::thread::yield_now();
            }
            for release in block.resolve(&self.waits)? {
                block.note_release(&release);
                for (thread, value) in release.results {
                    self.waits[thread] = None;
                    match self.fibers[thread].take() {
                        Some(fiber) => self.resume(block, fiber, value),
                        None => own = Some(value),
                    }
                }
            }
        }
        Ok(own)
    }

    fn resume(&mut self, block: &Block, mut fiber: Fiber, value: u32) {
        match fiber.resume(value) {
            CoroutineResult::Return(()) => self.stacks.give_back(fiber.into_stack()),
            CoroutineResult::Yield(wait) => {
                (self.fibers[block.running()], self.waits[block.running()]) = (Some(fiber), Some(wait))
            }
        }
    }
}
