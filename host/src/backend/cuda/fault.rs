//! Collects the reports that panicking GPU threads leave.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

use cust::sys;
use ndcuda_device::arch::global;
use ndcuda_device::fault::{Board, Claims, Excerpt, Report, SLOTS};

use super::Cuda;
use super::driver::{Checked, fetch};
use super::module::Modules;
use crate::backend::Backend;
use crate::error::{Cause, KernelFault, Result};

/// The addresses of one stream's [`Claims`] and [`Board`].
pub struct Faults {
    pub claims: u64,
    board: u64,
}

impl Faults {
    /// Here and in `announce_replay`, the context must be current.
    pub fn new(cuda: &Cuda, stream: sys::CUstream) -> Result<Self> {
        let board = cuda.allocate_pinned(size_of::<Board>())?;
        // SAFETY: each call stays inside the memory just allocated.
        let faults = unsafe {
            global::<Board>(board).write_bytes(0, 1);
            let claims = fetch(|claims| sys::cuMemAlloc_v2(claims, size_of::<Claims>()))?;
            sys::cuMemsetD8Async(claims, 0, size_of::<Claims>(), stream).checked()?;
            Self { claims, board }
        };
        faults.write(offset_of!(Claims, board), board, stream).map(|()| faults)
    }

    /// Gives the ticket under which the next graph on the stream reports.
    pub fn announce_replay(&self, ticket: u64, stream: sys::CUstream) -> Result<()> {
        self.write(offset_of!(Claims, replay), ticket, stream)
    }

    fn write(&self, field: usize, value: u64, stream: sys::CUstream) -> Result<()> {
        // A copy might read the value after we return, so it travels in the commands.
        [(0, value as u32), (4, (value >> 32) as u32)].into_iter().try_for_each(|(offset, half)| {
            // SAFETY: the field is a word of the claims.
            unsafe { sys::cuMemsetD32Async(self.claims + field as u64 + offset, half, 1, stream) }.checked()
        })
    }

    /// Empties the board. Only one thread at a time may call this.
    pub fn take(&self, modules: &Modules) -> Vec<(u64, KernelFault)> {
        let board = global::<Board>(self.board);
        // SAFETY: the board is never freed. A report is complete once it has a ticket, and its slot is not
        // used again until the host has looked.
        unsafe {
            let alarm = AtomicU64::from_ptr(&raw mut (*board).alarm);
            if alarm.load(Ordering::Relaxed) == 0 {
                return Vec::new();
            }
            alarm.swap(0, Ordering::SeqCst);
            let take = |slot: usize| {
                let report = &raw mut (*board).reports[slot];
                let mark = AtomicU64::from_ptr(&raw mut (*report).ticket);
                (mark.load(Ordering::Acquire) != 0)
                    .then(|| (mark.swap(0, Ordering::Relaxed), describe(&*report, modules)))
            };
            let mut faults: Vec<_> = (0..SLOTS).filter_map(take).collect();
            faults.sort_by_key(|fault| fault.0);
            faults
        }
    }
}

fn describe(report: &Report, modules: &Modules) -> KernelFault {
    let text = |excerpt: &Excerpt| String::from_utf8_lossy(excerpt.as_bytes()).into_owned();
    let Report { line, block, thread, .. } = *report;
    let message = if report.out_of_bounds != 0 { report.bounds.to_string() } else { text(&report.message) };
    let (kernel, file) = (modules.name(report.kernel).to_owned(), text(&report.file));
    KernelFault { kernel, file, line, block, thread, message, cause: Cause::Panic }
}
