//! The driver's events.

use std::ptr;
use std::time::Duration;

use cust::sys::{self, CUevent_flags as Flags};

use super::Cuda;
use crate::backend::{Fence, RawStream, same_kind};
use crate::error::Result;

pub struct Event {
    cuda: &'static Cuda,
    /// Lives as long as `self`.
    handle: sys::CUevent,
}

// SAFETY: as for `Cuda`.
unsafe impl Send for Event {}
// SAFETY: as for `Cuda`.
unsafe impl Sync for Event {}

impl Event {
    pub fn new(cuda: &'static Cuda, timed: bool) -> Result<Self> {
        let (mut handle, flags) =
            (ptr::null_mut(), if timed { Flags::CU_EVENT_DEFAULT } else { Flags::CU_EVENT_DISABLE_TIMING });
        // SAFETY: the call writes an event.
        cuda.call(|| unsafe { sys::cuEventCreate(&mut handle, flags as u32) })?;
        Ok(Self { cuda, handle })
    }
}

impl Fence for Event {
    fn record(&mut self, stream: RawStream) -> Result<()> {
        // SAFETY: both handles live.
        self.cuda.call(|| unsafe { sys::cuEventRecord(self.handle, stream.as_ptr().cast()) })
    }

    fn is_passed(&self) -> Result<bool> {
        // SAFETY: the handle lives.
        self.cuda.query(|| unsafe { sys::cuEventQuery(self.handle) })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the handle lives.
        self.cuda.call(|| unsafe { sys::cuEventSynchronize(self.handle) })
    }

    fn hold_up(&self, stream: RawStream) -> Result<()> {
        // SAFETY: both handles live.
        self.cuda.call(|| unsafe { sys::cuStreamWaitEvent(stream.as_ptr().cast(), self.handle, 0) })
    }

    fn since(&self, start: &dyn Fence) -> Result<Duration> {
        let (start, mut milliseconds) = (same_kind::<Self>(start).handle, 0.0);
        // SAFETY: both handles live, and the call writes a number.
        self.cuda.call(|| unsafe { sys::cuEventElapsedTime(&mut milliseconds, start, self.handle) })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle.
        _ = self.cuda.call(|| unsafe { sys::cuEventDestroy_v2(self.handle) });
    }
}
