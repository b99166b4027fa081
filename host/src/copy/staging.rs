//! The pinned chunks that transfers pass through. They are pinned as they are first needed, and kept.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::backend::Fence;
use crate::device::Device;
use crate::error::Result;
use crate::memory::PinnedBuffer;
use crate::plan::tuning::{CHUNK, TRANSFER_THREADS};

/// Two for each thread, so that it can fill one while the other crosses the link.
const MAX_CHUNKS: usize = 2 * TRANSFER_THREADS;

#[derive(Default)]
pub struct Staging {
    chunks: Mutex<Chunks>,
    returned: Condvar,
}

#[derive(Default)]
struct Chunks {
    /// Those that no thread has, the longest unused first. The device may still be reading them.
    idle: VecDeque<Chunk>,
    count: usize,
}

pub struct Chunk {
    pub address: u64,
    /// After the last work that uses the chunk.
    pub fence: Box<dyn Fence>,
    _slab: Arc<PinnedBuffer>,
}

impl Staging {
    /// The pinned bytes.
    pub fn size(&self) -> usize {
        self.chunks.lock().count * CHUNK
    }

    /// Lends `work` a chunk that nothing else uses. It must record the fence after what it queues.
    pub fn with_chunk(&self, device: &Device, work: impl FnOnce(&mut Chunk) -> Result<()>) -> Result<()> {
        let mut chunk = self.take(device)?;
        let result = chunk.fence.wait().and_then(|()| work(&mut chunk));
        self.chunks.lock().idle.push_back(chunk);
        self.returned.notify_one();
        result
    }

    fn take(&self, device: &Device) -> Result<Chunk> {
        let mut chunks = self.chunks.lock();
        loop {
            let usable =
                |oldest: &Chunk| if chunks.count == MAX_CHUNKS { Ok(true) } else { oldest.fence.is_passed() };
            if chunks.idle.front().map_or(Ok(false), usable)?
                && let Some(chunk) = chunks.idle.pop_front()
            {
                return Ok(chunk);
            }
            if chunks.count == MAX_CHUNKS {
                self.returned.wait(&mut chunks)
            } else {
                chunks.double(device)?
            }
        }
    }
}

impl Chunks {
    /// Pinning is slow, so a program that moves little pins little, and one that moves much is soon done.
    fn double(&mut self, device: &Device) -> Result<()> {
        let more = self.count.clamp(1, MAX_CHUNKS - self.count);
        let slab = PinnedBuffer::new(device, more * CHUNK)?;
        for number in 0..more {
            let address = slab.address + (number * CHUNK) as u64;
            self.idle.push_front(Chunk {
                address,
                fence: device.backend().fence(false)?,
                _slab: slab.clone(),
            });
            self.count += 1;
        }
        Ok(())
    }
}
