//! The GPU's side of the seam. The `ndcuda_*` functions are defined in `shim.ll`.

use core::panic::{Location, PanicInfo};

use crate::element::Element;
use crate::fault::{Link, OutOfBounds, Report};
use crate::vector::Vector;

unsafe extern "C" {
    safe fn ndcuda_thread_idx(out: &mut [u32; 3]);
    safe fn ndcuda_block_idx(out: &mut [u32; 3]);
    safe fn ndcuda_block_dim(out: &mut [u32; 3]);
    safe fn ndcuda_grid_dim(out: &mut [u32; 3]);
    safe fn ndcuda_dynamic_shared() -> *mut u8;
    safe fn ndcuda_dynamic_shared_size() -> u32;
    /// The builder replaces each call with the address of a shared variable of its own.
    safe fn ndcuda_static_shared(size: usize, align: usize) -> *mut u8;
    /// The builder replaces each call with the kernel's second parameter.
    safe fn ndcuda_origin() -> *mut u8;
    safe fn ndcuda_link() -> &'static Link;
    safe fn ndcuda_exit() -> !;
    fn ndcuda_move16(to: *mut Vector, from: *const Vector);
    fn ndcuda_swap(word: *mut u32, value: u32) -> u32;
    safe fn ndcuda_fence();

    #[link_name = "ndcuda_arrive"]
    pub(crate) fn arrive(counter: *mut u32);
    #[link_name = "ndcuda_global"]
    pub(crate) safe fn global_pointer(address: u64) -> *mut u8;
    #[link_name = "ndcuda_prefetch"]
    pub(crate) safe fn prefetch(address: *const u8);

    #[link_name = "ndcuda_high_product"]
    pub(crate) safe fn high_product(a: u32, b: u32) -> u32;
    #[link_name = "ndcuda_barrier"]
    pub(crate) safe fn barrier();
    #[link_name = "ndcuda_shuffle"]
    pub(crate) safe fn shuffle(mask: u32, value: u32, lane: u32) -> u32;
}

macro_rules! registers {
    ($($name:ident = $read:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $name() -> [u32; 3] {
            let mut value = [0; 3];
            $read(&mut value);
            value
        }
    )*};
}
registers!(
    thread_idx = ndcuda_thread_idx,
    block_idx = ndcuda_block_idx,
    block_dim = ndcuda_block_dim,
    grid_dim = ndcuda_grid_dim
);

/// A pointer to device memory that nothing writes during the launch.
///
/// Every kernel has a parameter that is 0, and that LLVM is told is read-only and has no alias.
/// Loads reached from it use the read-only cache, and can be moved ahead of stores.
#[inline(always)]
pub(crate) fn read_only(address: u64) -> *mut u8 {
    ndcuda_origin().wrapping_add(address as usize)
}

#[inline(always)]
pub(crate) fn dynamic_shared() -> (*mut u8, usize) {
    (ndcuda_dynamic_shared(), ndcuda_dynamic_shared_size() as usize)
}

/// Kept out of line so that each `Site` and `T` leaves exactly one call for the builder to replace.
#[inline(never)]
#[expect(clippy::extra_unused_type_parameters, reason = "`Site` makes the instances distinct")]
pub(crate) fn static_shared<Site: 'static, T: 'static>() -> *mut u8 {
    ndcuda_static_shared(const { size_of::<T>() }, const { align_of::<T>() })
}

#[inline(always)]
pub(crate) unsafe fn load<T: Element>(from: *const T) -> T {
    // SAFETY: the caller vouches for the pointer.
    unsafe { from.read() }
}

#[inline(always)]
pub(crate) unsafe fn store<T: Element>(to: *mut T, value: T) {
    // SAFETY: the caller vouches for the pointer.
    unsafe { to.write(value) }
}

#[inline(always)]
pub(crate) unsafe fn move_vector(to: *mut Vector, from: *const Vector) {
    // SAFETY: the caller vouches for both pointers.
    unsafe { ndcuda_move16(to, from) }
}

/// Waits until `counter` reaches `target`, or ends the thread if another has failed.
#[inline(always)]
pub(crate) unsafe fn wait_for(counter: *const u32, target: u32) {
    let report = super::global::<Report>(ndcuda_link().report);
    // SAFETY: the caller vouches for `counter`, and the report outlives every launch.
    unsafe {
        while counter.read_volatile() < target {
            if (&raw const (*report).claimed).read_volatile() != 0 {
                ndcuda_exit();
            }
        }
    }
    ndcuda_fence();
}

/// Reads what another block wrote, past this multiprocessor's cache.
#[inline(always)]
pub(crate) unsafe fn load_fresh<T: Element>(from: *const T) -> T {
    // SAFETY: the caller vouches for the pointer.
    unsafe { from.read_volatile() }
}

#[inline(always)]
#[track_caller]
pub(crate) fn out_of_bounds(fault: OutOfBounds) -> ! {
    report(Location::caller(), core::ptr::null(), fault.index, fault.len);
    ndcuda_exit()
}

/// The builder sends `core`'s slice checks here, which would otherwise lose their two numbers.
#[unsafe(no_mangle)]
fn ndcuda_bounds_check(index: usize, len: usize, location: &Location) -> ! {
    report(location, core::ptr::null(), index, len);
    ndcuda_exit()
}

/// Only a literal message is kept: `core::fmt` would cost every kernel registers and load time.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let message = info.message().as_str().unwrap_or("explicit panic");
    report(info.location().unwrap_or(Location::caller()), message.as_ptr(), 0, message.len());
    ndcuda_exit()
}

/// Records the device's first fault: `len` bytes of `message`, or a bad index if that is null.
#[cold]
#[inline(never)]
fn report(location: &Location, message: *const u8, index: usize, len: usize) {
    let link = ndcuda_link();
    let report = super::global::<Report>(link.report);
    // SAFETY: the host links every module to a live report before launching it. The swap admits
    // one thread, and the host reads the report only after the stream has drained.
    unsafe {
        if ndcuda_swap(&raw mut (*report).claimed, 1) != 0 {
            return;
        }
        let report = &mut *report;
        report.kernel = link.kernel;
        report.line = location.line();
        report.block = block_idx();
        report.thread = thread_idx();
        report.file.keep_end(location.file().as_bytes());
        report.out_of_bounds = u32::from(message.is_null());
        report.bounds = OutOfBounds { index, len };
        if !message.is_null() {
            report.message.keep_end(core::slice::from_raw_parts(message, len));
        }
        super::global::<u32>(report.alarm).write_volatile(1);
    }
}
