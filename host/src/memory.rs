//! Allocations, which are freed when their last array is dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::device::Device;
use crate::error::Result;
use crate::pool::{ALIGNMENT, Block, block};
use crate::stream::{History, Timeline};

/// One allocation in device memory.
pub struct Buffer {
    /// The stream whose pool it came from.
    home: &'static Timeline,
    address: u64,
    size: usize,
    /// No other buffer ever has this.
    pub id: u64,
    pub history: Mutex<History>,
    /// Whether any operation has written it, so that it may be marked.
    pub written: AtomicBool,
    /// Whether another library has been given it, and so may have work queued on it.
    pub exported: AtomicBool,
    source: Source,
}

/// Whose memory a buffer is.
pub enum Source {
    Pool,
    /// Another library's, which this keeps alive. Dropping the buffer waits for our work on it.
    Foreign(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Send + Sync>),
    /// Another library's, for one call, after which that library's stream waits for ours.
    #[cfg(feature = "python")]
    Lent,
}

impl Buffer {
    pub fn new(device: &Device, size: usize) -> Result<Arc<Self>> {
        let home = device.timeline();
        Ok(Self::of(home, home.pool.allocate(home, size)?, size, Source::Pool))
    }

    /// Memory that is ready for the current stream.
    pub fn foreign(device: &Device, address: u64, size: usize, source: Source) -> Result<Arc<Self>> {
        let home = device.timeline();
        let history = match source {
            Source::Foreign(_) => {
                home.submit(std::iter::empty(), |ticket| Ok(History::starting(home, ticket)))?
            }
            _ => History::default(),
        };
        Ok(Self::of(home, Block { address, history: history.into() }, size, source))
    }

    #[inline]
    fn of(
        home: &'static Timeline,
        Block { address, history }: Block,
        size: usize,
        source: Source,
    ) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            home,
            address,
            size,
            id,
            history,
            written: false.into(),
            exported: false.into(),
            source,
        })
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.home.device
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The bytes that were asked for.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The bytes that were allocated.
    pub fn capacity(&self) -> usize {
        block(self.size).0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if *self.written.get_mut() {
            self.device().state().journal.clear(self.id);
        }
        // A failure here means a dead context, which runs nothing more.
        if *self.exported.get_mut() {
            _ = self.device().backend().drain_everything();
        }
        match self.source {
            Source::Pool => {
                let block = Block { address: self.address, history: std::mem::take(&mut self.history) };
                self.home.pool.free(self.home, block, self.size);
            }
            Source::Foreign(_) => _ = self.home.follow(&self.history, true).and_then(|()| self.home.drain()),
            #[cfg(feature = "python")]
            Source::Lent => {}
        }
    }
}

/// One allocation in pinned host memory.
pub struct PinnedBuffer {
    pub device: Device,
    pub address: u64,
    size: usize,
}

impl PinnedBuffer {
    pub fn new(device: &Device, size: usize) -> Result<Arc<Self>> {
        let size = size.max(1).next_multiple_of(ALIGNMENT);
        let address = device.backend().allocate_pinned(size);
        let address = address.map_err(|error| error.within(format!("cannot pin {size} bytes")))?;
        Ok(Arc::new(Self { device: device.clone(), address, size }))
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // SAFETY: the buffer owns the memory, and no call returns while queued work uses any that can be dropped.
        unsafe { self.device.backend().free_pinned(self.address, self.size) }
    }
}
