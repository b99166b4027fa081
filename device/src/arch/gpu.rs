//! The GPU's side of the seam. The `ndcuda_*` functions are defined in `shim.ll`.

use core::panic::{Location, PanicInfo};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Access, Scope};
use crate::element::Element;
use crate::fault::{Board, Claims, OutOfBounds, SLOTS, Tag};
use crate::number::{Number, NumberType, Real};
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
    /// The builder replaces each call with the address of the kernel's third parameter.
    safe fn ndcuda_tag() -> &'static Tag;
    safe fn ndcuda_exit() -> !;
    safe fn ndcuda_clock() -> u32;
    fn ndcuda_move16(to: *mut Vector, from: *const Vector);
    fn ndcuda_add_f32(address: *mut f32, value: f32) -> f32;
    fn ndcuda_add_f64(address: *mut f64, value: f64) -> f64;
    safe fn ndcuda_block_fence();
    safe fn ndcuda_device_fence();
    safe fn ndcuda_system_fence();
    safe fn ndcuda_barrier_count(vote: u32) -> u32;
    safe fn ndcuda_ballot(mask: u32, vote: u32) -> u32;
    /// The builder replaces each call with its first argument or, in a load that follows at once, its second.
    fn ndcuda_either(lasting: *mut u8, fleeting: *mut u8) -> *mut u8;

    #[link_name = "ndcuda_global"]
    pub(crate) safe fn global_pointer(address: u64) -> *mut u8;
    /// `to` must be in device memory.
    #[link_name = "ndcuda_move16_past_cache"]
    pub(crate) fn move_vector_past_cache(to: *mut Vector, from: *const Vector);
    #[link_name = "ndcuda_prefetch"]
    pub(crate) safe fn prefetch(address: *const u8);

    #[link_name = "ndcuda_high_product"]
    pub(crate) safe fn high_product(a: u32, b: u32) -> u32;
    #[link_name = "ndcuda_barrier"]
    pub(super) safe fn barrier();
    #[link_name = "ndcuda_shuffle"]
    pub(crate) safe fn shuffle(mask: u32, value: u32, lane: u32) -> u32;
    #[link_name = "ndcuda_match_any"]
    pub(crate) safe fn match_any(mask: u32, value: u32) -> u32;
    #[link_name = "ndcuda_sync_warp"]
    pub(crate) safe fn sync_warp(mask: u32);
    #[link_name = "ndcuda_active_mask"]
    pub(crate) safe fn active_mask() -> u32;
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

#[inline(always)]
pub(crate) fn barrier_count(vote: bool) -> u32 {
    ndcuda_barrier_count(vote.into())
}

#[inline(always)]
pub(crate) fn ballot(mask: u32, vote: bool) -> u32 {
    ndcuda_ballot(mask, vote.into())
}

#[inline(always)]
pub(crate) fn fence(scope: Scope) {
    match scope {
        Scope::Block => ndcuda_block_fence(),
        Scope::Device => ndcuda_device_fence(),
        Scope::System => ndcuda_system_fence(),
    }
}

/// Adds atomically and returns the old value, if the machine has an instruction for `T`.
#[inline(always)]
pub(crate) unsafe fn add_float<T: Real>(address: *mut T, value: T) -> Option<T> {
    // SAFETY: the caller vouches for the pointer, whose type is the one matched.
    unsafe {
        match T::TYPE {
            NumberType::F32 => Some(ndcuda_add_f32(address.cast(), value.convert()).convert()),
            NumberType::F64 => Some(ndcuda_add_f64(address.cast(), value.convert()).convert()),
            _ => None,
        }
    }
}

/// `lasting`, given that `fleeting` holds the same value for now and is quicker to read.
#[inline(always)]
pub(crate) unsafe fn either<T: Element>(lasting: *mut T, fleeting: *mut T) -> *mut T {
    // SAFETY: the caller vouches for both pointers.
    unsafe { ndcuda_either(lasting.cast(), fleeting.cast()).cast() }
}

/// Only the simulator watches memory.
#[derive(Clone, Copy)]
pub(crate) struct Watch;

impl Watch {
    pub const OFF: Self = Self;

    #[inline(always)]
    pub fn current() -> Self {
        Self
    }

    #[inline(always)]
    pub fn is_on_cores(self) -> bool {
        false
    }

    #[inline(always)]
    pub fn access<T>(self, _: *const T, _: Access, _: &'static Location) {}

    #[inline(always)]
    pub fn atomically<T>(self, _: *const T, _: Access, operation: impl FnOnce() -> T) -> T {
        operation()
    }

    #[inline(always)]
    pub fn escape(self, _: *const u8) {}
}

#[inline(always)]
pub(crate) fn is_unwinding() -> bool {
    false
}

/// Ends the thread if another of its launch has failed.
#[inline(always)]
pub(crate) fn end_if_failed() {
    if has_failed(ndcuda_tag()) {
        ndcuda_exit();
    }
}

#[cold]
#[inline(never)]
fn has_failed(tag: &Tag) -> bool {
    let (ticket, claim) = claim(tag);
    claim.load(Relaxed) == ticket
}

/// The launch's ticket, and the word that holds it once the launch has failed.
#[inline(always)]
fn claim(tag: &Tag) -> (u64, &AtomicU64) {
    let claims = super::global::<Claims>(tag.claims);
    // SAFETY: a stream's claims are never freed, and the host writes them only in stream order.
    unsafe {
        let ticket = if tag.ticket == 0 { (*claims).replay } else { tag.ticket };
        (ticket, AtomicU64::from_ptr(&raw mut (*claims).failed[ticket as usize % SLOTS]))
    }
}

/// Goes in each turn of a loop that waits for another thread.
pub(crate) use end_if_failed as pause;
pub(crate) use end_if_failed as give_way;

/// The same where that is unlikely. It looks for a failure for a 256th of the time, which is long enough for any such
/// loop to come by. Going by an atomic's result instead would make its thread wait for it.
#[inline(always)]
pub(crate) fn pause_rarely() {
    if ndcuda_clock() % (1 << 20) < 1 << 12 {
        end_if_failed();
    }
}

/// Writes a word for other blocks to read.
#[inline(always)]
pub(crate) unsafe fn publish(to: *mut u64, value: u64) {
    // SAFETY: the caller vouches for the pointer.
    unsafe { to.write_volatile(value) }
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
    report(ndcuda_tag(), Location::caller(), core::ptr::null(), fault.index, fault.len);
    ndcuda_exit()
}

/// The builder sends `core`'s slice checks here, which would otherwise lose their two numbers.
#[unsafe(no_mangle)]
fn ndcuda_bounds_check(index: usize, len: usize, location: &Location) -> ! {
    report(ndcuda_tag(), location, core::ptr::null(), index, len);
    ndcuda_exit()
}

/// Only a literal message is kept: `core::fmt` would cost every kernel registers and load time.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let message =
        info.message().as_str().unwrap_or("a message that needs formatting, which the CPU would show");
    report(ndcuda_tag(), info.location().unwrap_or(Location::caller()), message.as_ptr(), 0, message.len());
    ndcuda_exit()
}

/// Records the launch's first fault: `len` bytes of `message`, or a bad index if that is null.
#[cold]
#[inline(never)]
fn report(tag: &Tag, location: &Location, message: *const u8, index: usize, len: usize) {
    let (ticket, claim) = claim(tag);
    if claim.swap(ticket, Relaxed) == ticket {
        return;
    }
    // SAFETY: the board is never freed. The swap admits one thread to the slot, which the host has
    // emptied, and does not read until it holds a ticket.
    unsafe {
        let board = super::global::<Board>((*super::global::<Claims>(tag.claims)).board);
        let report = &raw mut (*board).reports[ticket as usize % SLOTS];
        (*report).kernel = tag.kernel;
        (*report).line = location.line();
        (*report).block = block_idx();
        (*report).thread = thread_idx();
        (*report).file.keep_end(location.file().as_bytes());
        (*report).out_of_bounds = u32::from(message.is_null());
        (*report).bounds = OutOfBounds { index, len };
        if !message.is_null() {
            (*report).message.keep_end(core::slice::from_raw_parts(message, len));
        }
        for word in [&raw mut (*report).ticket, &raw mut (*board).alarm] {
            fence(Scope::System);
            word.write_volatile(ticket);
        }
    }
}
