//! The pool that a stream's allocations come from.
//!
//! Memory that is freed is handed out again at once. It keeps its history, so whatever will use it is
//! ordered after whatever still does.

use std::sync::LazyLock;

use ndcuda_device::vector::Vector;
use parking_lot::Mutex;

use crate::backend::Command;
use crate::device::DeviceKind;
use crate::error::{ErrorKind, Result, error};
use crate::stream::{History, Timeline};

/// Allocations are aligned to this, and end with a whole vector. Copies rely on that when
/// they read a whole vector of which an array holds only part.
pub const ALIGNMENT: usize = 256;

/// Blocks up to this size are kept in our own lists, which are several times as quick as the
/// driver's pool, and spare the CPU its page faults. For a larger array, the difference is small beside the time that it takes to fill it.
const MAX_LISTED_BLOCK: usize = 64 << 20;

/// The most that those lists hold.
const MAX_LISTED: usize = 256 << 20;

/// Listed blocks come in this many sizes for each doubling, which wastes at most an eighth.
const STEPS: usize = 8;

/// Whether allocations should suit `compute-sanitizer`. Each is then new to it, and ends with its last vector, whose
/// spare bytes are zeroed: copies and small atomics read whole vectors and words, and discard those bytes.
static SANITIZED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("NDCUDA_SANITIZED").is_some_and(|value| value == "1"));

/// One stream's lists of free blocks by size, in front of the back end's allocator.
#[derive(Default)]
pub struct Pool(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    /// Each class's block size and free blocks.
    classes: Vec<(usize, Vec<Block>)>,
    listed: usize,
    used: usize,
}

impl Lists {
    /// If the lists are too long, takes out the largest block, sparing the class that is in use while there are others.
    fn evict(&mut self, in_use: usize) -> Option<(Block, usize)> {
        if self.listed <= MAX_LISTED {
            return None;
        }
        let other =
            (0..self.classes.len()).rfind(|&class| class != in_use && !self.classes[class].1.is_empty());
        let (capacity, blocks) = &mut self.classes[other.unwrap_or(in_use)];
        self.listed -= *capacity;
        Some((blocks.pop()?, *capacity))
    }
}

/// Memory that no array has.
pub struct Block {
    pub address: u64,
    pub history: Mutex<History>,
}

impl Block {
    fn allocate(home: &'static Timeline, size: usize, capacity: usize) -> Result<Self> {
        home.submit(std::iter::empty(), |ticket| {
            let address = home.queue.allocate(capacity)?;
            if *SANITIZED && size < capacity {
                // SAFETY: those bytes are inside the allocation.
                unsafe {
                    home.queue
                        .run(&Command::Zero { address: address + size as u64, size: capacity - size }, ticket)
                }?;
            }
            Ok(Self { address, history: History::starting(home, ticket).into() })
        })
    }

    fn free(self, home: &Timeline, size: usize) {
        // A failure means a dead context, which holds no memory.
        if home.follow(&self.history, true).is_ok() {
            // SAFETY: no array has the block, and the stream is behind all the work that uses it.
            unsafe { home.queue.free(self.address, size) }
        }
    }
}

/// The size of the block that holds `size` bytes, and its class if such blocks are listed.
pub fn block(size: usize) -> (usize, Option<usize>) {
    if *SANITIZED {
        return (size.max(1).next_multiple_of(Vector::SIZE), None);
    }
    let units = size.max(1).div_ceil(ALIGNMENT);
    if size > MAX_LISTED_BLOCK {
        return (units * ALIGNMENT, None);
    }
    let doublings = (units / STEPS).max(1).ilog2() as usize;
    let steps = units.div_ceil(1 << doublings);
    ((steps << doublings) * ALIGNMENT, Some(doublings * STEPS + steps))
}

impl Pool {
    pub fn allocate(&self, home: &'static Timeline, size: usize) -> Result<Block> {
        let (device, (capacity, class)) = (&home.device, block(size));
        let mut lists = self.0.lock();
        if let Some(block) = class.and_then(|class| lists.classes.get_mut(class)?.1.pop()) {
            (lists.listed, lists.used) = (lists.listed - capacity, lists.used + capacity);
            // SAFETY: this does nothing. But it might have written the block, so on the CPU what was padding is
            // now as good as any other bytes, which an array from `empty` needs.
            unsafe { std::arch::asm!("/* {} */", in(reg) block.address, options(nostack, preserves_flags)) };
            return Ok(block);
        }
        drop(lists);
        // Asked for more than there is, the driver would map it all before giving up.
        for attempt in (0..2).filter(|_| capacity <= device.properties().memory) {
            if attempt > 0 {
                device.release_cached_memory()?;
            }
            match Block::allocate(home, size, capacity) {
                Err(error) if *error.kind() == ErrorKind::OutOfMemory => {}
                result => return result.inspect(|_| self.0.lock().used += capacity),
            }
        }
        let used = device.memory_usage()?.used;
        Err(error!(OutOfMemory, "{device} has no room for {size} bytes beside the {used} in its arrays"))
    }

    pub fn free(&self, home: &Timeline, freed: Block, size: usize) {
        let (capacity, class) = block(size);
        let mut lists = self.0.lock();
        lists.used -= capacity;
        let Some(class) = class.filter(|_| home.device.kind() != DeviceKind::Simulator) else {
            drop(lists);
            return freed.free(home, capacity);
        };
        if lists.classes.len() <= class {
            lists.classes.resize_with(class + 1, Default::default);
        }
        lists.classes[class].0 = capacity;
        lists.classes[class].1.push(freed);
        lists.listed += capacity;
        let evicted = Vec::from_iter(std::iter::from_fn(|| lists.evict(class)));
        drop(lists);
        evicted.into_iter().for_each(|(block, capacity)| block.free(home, capacity));
    }

    /// The bytes in use, and those in the lists.
    pub fn usage(&self) -> (usize, usize) {
        let lists = self.0.lock();
        (lists.used, lists.listed)
    }

    pub fn release(&self, home: &Timeline) {
        let mut lists = self.0.lock();
        let classes = std::mem::take(&mut lists.classes);
        lists.listed = 0;
        drop(lists);
        for (capacity, blocks) in classes {
            blocks.into_iter().for_each(|block| block.free(home, capacity));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_size_that_wastes_little() {
        let mut sizes = std::collections::HashMap::new();
        for size in (0..MAX_LISTED_BLOCK).step_by(997).chain([MAX_LISTED_BLOCK]) {
            let (block, class) = block(size);
            assert!(block >= size && block <= size + size / STEPS + ALIGNMENT, "{size} gets {block}");
            assert_eq!(*sizes.entry(class.unwrap()).or_insert(block), block);
        }
    }
}
