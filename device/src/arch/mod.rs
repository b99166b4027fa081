//! The seam between kernel code and the machine that runs it.
//!
//! `gpu` and `cpu` offer the same functions. Thread identity, barriers, shared memory and every
//! access that may race pass through them, and nothing else in this crate names a target's
//! instructions.

#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;
#[cfg(target_arch = "nvptx64")]
mod print;

#[cfg(not(target_arch = "nvptx64"))]
use cpu as machine;
#[cfg(target_arch = "nvptx64")]
use gpu as machine;
pub(crate) use machine::*;
#[cfg(target_arch = "nvptx64")]
pub use print::print;

/// Turns the address of device memory, as a launch passes it, into a pointer.
#[inline(always)]
pub fn global<T>(address: u64) -> *mut T {
    global_pointer(address).cast()
}

/// Which threads a fence concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of the block.
    Block,
    /// Those of the device.
    Device,
    /// Those, the host's and other devices'.
    System,
}

/// What a thread does to memory, as the simulator is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A plain read.
    Read,
    /// A plain write.
    Write,
    /// An atomic read.
    AtomicRead,
    /// An atomic write.
    AtomicWrite,
    /// An atomic read and write.
    AtomicUpdate,
}

impl core::fmt::Display for Access {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::AtomicRead => "atomic read",
            Self::AtomicWrite => "atomic write",
            Self::AtomicUpdate => "atomic update",
        })
    }
}

/// The bare barrier, for the built-in kernels. Threads that have ended are not waited for.
#[inline(always)]
pub fn barrier() {
    machine::barrier();
}
