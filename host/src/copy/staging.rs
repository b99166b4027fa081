//! The pinned chunks that transfers pass through. They are pinned as they are first needed, and kept.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::backend::Fence;
use crate::device::Device;
use crate::error::Result;
use crate::memory::Buffer;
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
    buffer: Arc<Buffer>,
    /// After the last work that uses the chunk.
    pub fence: Box<dyn Fence>,
}

impl Chunk {
    pub fn address(&self) -> u64 {
        self.buffer.address()
    }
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
        self.returned.wait_while(&mut chunks, |chunks| chunks.idle.is_empty() && chunks.count == MAX_CHUNKS);
        if let Some(oldest) = chunks.idle.front()
            && (chunks.count == MAX_CHUNKS || oldest.fence.is_passed()?)
            && let Some(chunk) = chunks.idle.pop_front()
        {
            return Ok(chunk);
        }
        let chunk = Chunk { buffer: Buffer::pinned(device, CHUNK)?, fence: device.backend().fence()? };
        chunks.count += 1;
        Ok(chunk)
    }
}
