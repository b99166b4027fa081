//! Allocations, and the pool that they come from.
//!
//! A device has one stream, so memory that is freed can be handed out again at once: whatever still
//! uses it is queued ahead of whatever will.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::Backend;
use crate::device::Device;
use crate::error::{ErrorKind, Result, error};

/// Allocations are aligned to this, and their sizes are multiples of it. Copies rely on that when
/// they read a whole vector of which an array holds only part.
pub const ALIGNMENT: usize = 256;

/// Blocks up to this size are kept in our own lists, which are several times as quick as the
/// driver's pool. For a larger array, the difference is small beside the time that it takes to fill it.
const MAX_LISTED_BLOCK: usize = 64 << 20;

/// The most that those lists hold.
const MAX_LISTED: usize = 256 << 20;

/// Listed blocks come in this many sizes for each doubling, which wastes at most an eighth.
const STEPS: usize = 8;

/// One allocation, in device memory or pinned on the host.
pub struct Buffer {
    device: Device,
    address: u64,
    size: usize,
    pinned: bool,
}

impl Buffer {
    pub fn on_device(device: &Device, size: usize) -> Result<Arc<Self>> {
        let address = device.state().pool.allocate(device, size)?;
        Ok(Arc::new(Self { device: device.clone(), address, size, pinned: false }))
    }

    pub fn pinned(device: &Device, size: usize) -> Result<Arc<Self>> {
        let size = size.max(1).next_multiple_of(ALIGNMENT);
        let address = device
            .backend()
            .allocate_pinned(size)
            .map_err(|error| error.within(format!("cannot pin {size} bytes")))?;
        Ok(Arc::new(Self { device: device.clone(), address, size, pinned: true }))
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let backend = self.device.backend();
        // SAFETY: the buffer owns the memory. No call returns while queued work uses pinned memory
        // that can be dropped, and device memory is freed in stream order.
        unsafe {
            if self.pinned {
                backend.free_pinned(self.address, self.size)
            } else {
                self.device.state().pool.free(backend, self.address, self.size)
            }
        }
    }
}

/// Lists of free blocks by size, in front of the back end's allocator.
#[derive(Default)]
pub struct Pool(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    /// Each class's block size and free addresses.
    classes: Vec<(usize, Vec<u64>)>,
    listed: usize,
    used: usize,
}

/// The size of the block that holds `size` bytes, and its class if such blocks are listed.
fn block(size: usize) -> (usize, Option<usize>) {
    let units = size.max(1).div_ceil(ALIGNMENT);
    if size > MAX_LISTED_BLOCK {
        return (units * ALIGNMENT, None);
    }
    let doublings = (units / STEPS).max(1).ilog2() as usize;
    let steps = units.div_ceil(1 << doublings);
    ((steps << doublings) * ALIGNMENT, Some(doublings * STEPS + steps))
}

impl Pool {
    fn allocate(&self, device: &Device, size: usize) -> Result<u64> {
        let (backend, (block, class)) = (device.backend(), block(size));
        let mut lists = self.0.lock();
        if let Some(address) = class.and_then(|class| lists.classes.get_mut(class)?.1.pop()) {
            (lists.listed, lists.used) = (lists.listed - block, lists.used + block);
            return Ok(address);
        }
        drop(lists);
        let exhausted = |result: &Result<u64>| {
            result.as_ref().is_err_and(|error| *error.kind() == ErrorKind::OutOfMemory)
        };
        let mut result = backend.allocate(block);
        if exhausted(&result) {
            device.release_cached_memory()?;
            result = backend.allocate(block);
        }
        let mut lists = self.0.lock();
        if exhausted(&result) {
            return Err(error!(
                OutOfMemory,
                "{device} has no room for {size} bytes beside the {} in its arrays", lists.used
            ));
        }
        result.inspect(|_| lists.used += block)
    }

    unsafe fn free(&self, backend: &dyn Backend, address: u64, size: usize) {
        let (block, class) = block(size);
        let mut lists = self.0.lock();
        lists.used -= block;
        match class.filter(|_| backend.properties().pooled && lists.listed + block <= MAX_LISTED) {
            Some(class) => {
                if lists.classes.len() <= class {
                    lists.classes.resize_with(class + 1, Default::default);
                }
                lists.classes[class].0 = block;
                lists.classes[class].1.push(address);
                lists.listed += block;
            }
            None => {
                drop(lists);
                // SAFETY: passed on to the caller.
                unsafe { backend.free(address, block) }
            }
        }
    }

    /// The bytes in use, and those cached here or in the back end.
    pub fn usage(&self, backend: &dyn Backend) -> Result<(usize, usize)> {
        let lists = self.0.lock();
        Ok((lists.used, lists.listed + backend.cached()?))
    }

    pub fn release(&self, backend: &dyn Backend) -> Result<()> {
        let mut lists = self.0.lock();
        lists.listed = 0;
        for (block, addresses) in lists.classes.drain(..) {
            // SAFETY: no array has a listed block.
            addresses.into_iter().for_each(|address| unsafe { backend.free(address, block) });
        }
        drop(lists);
        backend.release_cached()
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
