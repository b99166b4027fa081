//! Collects the reports that panicking GPU threads leave.

use std::sync::atomic::{AtomicU32, Ordering};

use cust::sys;
use ndcuda_device::arch::global;
use ndcuda_device::fault::{Excerpt, Link, Report};
use parking_lot::Mutex;

use super::Queue;
use crate::error::{KernelFault, Result};

pub struct Faults {
    /// The device address of the report.
    report: u64,
    /// The pinned word that a kernel sets, so that a healthy device costs no copy to check.
    alarm: u64,
    /// The kernels' names, by the number in their links.
    kernels: Mutex<Vec<&'static str>>,
}

impl Faults {
    pub fn new(queue: Queue) -> Result<Self> {
        let mut report = 0;
        // SAFETY: the call writes an address.
        queue.call(|_| unsafe { sys::cuMemAlloc_v2(&mut report, size_of::<Report>()) })?;
        let faults = Self {
            report,
            alarm: super::allocate_pinned(queue, size_of::<u32>())?,
            kernels: Mutex::default(),
        };
        faults.reset(queue)?;
        Ok(faults)
    }

    /// What a new module for `kernel` must be told.
    pub fn link(&self, kernel: &'static str) -> Link {
        let mut kernels = self.kernels.lock();
        kernels.push(kernel);
        Link { report: self.report, kernel: kernels.len() as u64 - 1 }
    }

    /// Returns the fault that has been reported, if any, and makes room for the next.
    pub fn take(&self, queue: Queue) -> Result<()> {
        if self.alarm().load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        let kernels = self.kernels.lock();
        if self.alarm().load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        let mut report = Report::default();
        // SAFETY: both sides are a report, and the stream is drained before ours is read.
        queue.call(|stream| unsafe {
            sys::cuMemcpyAsync(
                (&raw mut report).expose_provenance() as u64,
                self.report,
                size_of::<Report>(),
                stream,
            )
        })?;
        queue.drain()?;
        self.reset(queue)?;

        let text = |excerpt: &Excerpt| String::from_utf8_lossy(excerpt.as_bytes()).into_owned();
        let Report { line, block, thread, .. } = report;
        let message =
            if report.out_of_bounds != 0 { report.bounds.to_string() } else { text(&report.message) };
        Err(KernelFault {
            kernel: kernels[report.kernel as usize].to_owned(),
            file: text(&report.file),
            line,
            block,
            thread,
            message,
        }
        .into())
    }

    fn alarm(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and never freed.
        unsafe { AtomicU32::from_ptr(global(self.alarm)) }
    }

    fn reset(&self, queue: Queue) -> Result<()> {
        self.alarm().store(0, Ordering::Release);
        let blank = Report { alarm: self.alarm, ..Report::default() };
        // SAFETY: both sides are a report, and the driver has read pageable memory when it returns.
        queue.call(|stream| unsafe {
            sys::cuMemcpyAsync(
                self.report,
                (&raw const blank).expose_provenance() as u64,
                size_of::<Report>(),
                stream,
            )
        })
    }
}
