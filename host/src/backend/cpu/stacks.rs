//! Stacks for kernel threads that wait. Each takes two of the 65,530 mappings that Linux allows a
//! process, so all workers draw on one bounded pool.

use corosensei::stack::DefaultStack;
use parking_lot::{Condvar, Mutex};

use crate::error::{Error, ErrorKind, Result};

/// A GPU thread can have 512 KiB of local memory, and unoptimised code wants more. Only the pages
/// that are touched cost anything.
const STACK_SIZE: usize = 2 << 20;

pub const MAX_STACKS: usize = 16 << 10;

struct Pool {
    free: Vec<DefaultStack>,
    reserved: usize,
}

// SAFETY: a stack that no coroutine uses is plain memory.
unsafe impl Send for Pool {}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), reserved: 0 });
static RETURNED: Condvar = Condvar::new();

/// A worker's stacks. It may always have one, and reserves the rest all at once, so that no two
/// workers each hold part of what the other needs.
#[derive(Default)]
pub struct Stacks {
    spare: Vec<DefaultStack>,
    reserved: usize,
}

impl Stacks {
    /// Gets this worker the right to `count` stacks. Unless `patient`, it gives up if others have too many.
    pub fn reserve(&mut self, count: usize, patient: bool) -> bool {
        let (mut pool, is_full) = (POOL.lock(), |pool: &mut Pool| pool.reserved + count > MAX_STACKS);
        if !patient && is_full(&mut pool) {
            return false;
        }
        RETURNED.wait_while(&mut pool, is_full);
        (pool.reserved, self.reserved) = (pool.reserved + count, count);
        let keep = pool.free.len().saturating_sub(count);
        self.spare.extend(pool.free.drain(keep..));
        true
    }

    pub fn take(&mut self) -> Result<DefaultStack> {
        let stack = self
            .spare
            .pop()
            .or_else(|| POOL.lock().free.pop())
            .map_or_else(|| DefaultStack::new(STACK_SIZE), Ok);
        stack.map_err(|cause| {
            Error::caused_by(ErrorKind::OutOfMemory, "cannot map a stack for a kernel thread", cause)
        })
    }

    pub fn give_back(&mut self, stack: DefaultStack) {
        self.spare.push(stack);
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        let mut pool = POOL.lock();
        pool.free.append(&mut self.spare);
        pool.reserved -= self.reserved;
        RETURNED.notify_all();
    }
}
