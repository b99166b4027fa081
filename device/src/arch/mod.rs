//! The seam between kernel code and the machine that runs it.
//!
//! `gpu` and `cpu` offer the same functions. Thread identity, barriers, shared memory and every
//! access that may race pass through them, and nothing else in this crate names a target's
//! instructions.

#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use cpu::*;
#[cfg(target_arch = "nvptx64")]
pub(crate) use gpu::*;

/// Turns the address of device memory, as a launch passes it, into a pointer.
#[inline(always)]
pub fn global<T>(address: u64) -> *mut T {
    global_pointer(address).cast()
}
