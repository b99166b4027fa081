//! The CPU's side of the seam. The host's executor supplies a [`Thread`] for each kernel thread.

use core::alloc::Layout;
use core::any::TypeId;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::panic::Location;
use core::ptr;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, Ordering::Relaxed};

use super::{Access, Scope};
use crate::element::Element;
use crate::fault::OutOfBounds;
use crate::vector::Vector;

/// Where a block stands in its launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    /// The block's index in the grid.
    pub block: [u32; 3],
    /// Threads in a block.
    pub block_dim: [u32; 3],
    /// Blocks in the grid.
    pub grid_dim: [u32; 3],
}

/// What an executor does for the kernel thread that it is running.
///
/// # Safety
/// Shared memory must be initialised, aligned as asked (to 16 bytes if dynamic), and stay
/// allocated for as long as the operating-system thread runs.
pub unsafe trait Thread {
    /// Waits until every thread of the block has arrived at a barrier or ended, and counts the votes.
    fn barrier(&self, vote: bool, site: Site) -> u32;
    /// Waits for the lanes in `mask`, and returns this lane's result.
    fn meet(&self, meeting: Meeting, mask: u32, value: u32, site: Site) -> u32;
    /// Lets the block's other threads run once in every `calls` of these, a power of two up to 1024.
    fn pause(&self, calls: u32);
    /// The simulator's checks, if this launch has them.
    fn watcher(&self) -> Option<&dyn Watcher>;
    /// The block's shared variable called `key`.
    fn static_shared(&self, key: TypeId, layout: Layout) -> *mut u8;
    /// The block's dynamic shared memory, and its size in bytes.
    fn dynamic_shared(&self) -> (*mut u8, usize);
}

/// A place in a kernel's source.
pub type Site = &'static Location<'static>;

/// What the lanes of a warp meet for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meeting {
    /// To get the value of this lane.
    Shuffle(u32),
    /// To learn whose values are not 0.
    Ballot,
    /// To learn whose values equal their own.
    Match,
    /// To see each other's writes.
    Sync,
    /// To learn who else is at the same site. The mask is ignored.
    Roll,
}

/// What the simulator is told of the running thread's use of memory.
pub trait Watcher {
    /// Does `operation`, which is an access to `element`.
    fn access(&self, element: Touched, access: Access, site: Site, operation: &mut dyn FnMut());
    /// A fence.
    fn fence(&self, scope: Scope);
    /// A raw pointer has been taken into the array at `address`, so writes may go unseen.
    fn escape(&self, address: usize);
}

/// One element in memory.
#[derive(Clone, Copy)]
pub struct Touched {
    /// Its address.
    pub address: usize,
    /// Its size in bytes.
    pub size: usize,
    /// Its type's [`Element::zero_padding`].
    pub zero_padding: unsafe fn(*mut u8),
}

std::thread_local! {
    static CURRENT: Cell<Option<*const dyn Thread>> = const { Cell::new(None) };
    // Kernels ask for these so often that a call would cost more than their work.
    static POSITION: Cell<Option<Position>> = const { Cell::new(None) };
    static THREAD: [Cell<u32>; 3] = const { [const { Cell::new(0) }; 3] };
    static WATCHED: Cell<bool> = const { Cell::new(false) };
}

/// Says which executor this operating-system thread now runs kernel threads for, if any.
///
/// # Safety
/// `thread` must stay valid until the next call.
#[inline]
pub unsafe fn set_current(thread: Option<*const dyn Thread>) {
    CURRENT.set(thread);
    POSITION.set(thread.map(|_| Position::default()));
    WATCHED.set(thread.is_some() && current(|thread| thread.watcher().is_some()));
}

/// Says which block is running.
#[inline]
pub fn set_position(position: Position) {
    POSITION.set(Some(position));
}

/// Says which of its threads is.
#[inline]
pub fn set_thread_idx(index: [u32; 3]) {
    THREAD.with(|own| (0..3).for_each(|axis| own[axis].set(index[axis])));
}

/// The running thread's index in its block.
#[inline]
pub fn thread_idx() -> [u32; 3] {
    position().expect(OUTSIDE);
    THREAD.with(|own| own.each_ref().map(Cell::get))
}

/// The position of the running block, or `None` outside a kernel.
#[inline]
pub fn position() -> Option<Position> {
    POSITION.get()
}

const OUTSIDE: &str = "this function can only be called from a running kernel";

#[inline]
fn current<R>(call: impl FnOnce(&dyn Thread) -> R) -> R {
    let thread = CURRENT.get().expect(OUTSIDE);
    // SAFETY: `set_current`'s caller keeps the thread valid.
    call(unsafe { &*thread })
}

macro_rules! registers {
    ($($name:ident = $field:ident),*) => {$(
        #[inline]
        pub(crate) fn $name() -> [u32; 3] {
            position().expect(OUTSIDE).$field
        }
    )*};
}
registers!(block_idx = block, block_dim = block_dim, grid_dim = grid_dim);

#[inline(always)]
pub(crate) fn prefetch(_: *const u8) {}

#[inline(always)]
pub(crate) fn high_product(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

pub(super) fn barrier() {
    barrier_count(true);
}

#[track_caller]
pub(crate) fn barrier_count(vote: bool) -> u32 {
    let site = Location::caller();
    current(|thread| thread.barrier(vote, site))
}

#[track_caller]
fn meet(meeting: Meeting, mask: u32, value: u32) -> u32 {
    let site = Location::caller();
    current(|thread| thread.meet(meeting, mask, value, site))
}

#[track_caller]
pub(crate) fn shuffle(mask: u32, value: u32, lane: u32) -> u32 {
    meet(Meeting::Shuffle(lane), mask, value)
}

#[track_caller]
pub(crate) fn ballot(mask: u32, vote: bool) -> u32 {
    meet(Meeting::Ballot, mask, vote.into())
}

#[track_caller]
pub(crate) fn match_any(mask: u32, value: u32) -> u32 {
    meet(Meeting::Match, mask, value)
}

#[track_caller]
pub(crate) fn sync_warp(mask: u32) {
    meet(Meeting::Sync, mask, 0);
}

#[track_caller]
pub(crate) fn active_mask() -> u32 {
    meet(Meeting::Roll, 0, 0)
}

pub(crate) fn pause() {
    current(|thread| thread.pause(16));
}

#[inline]
pub(crate) fn pause_rarely() {
    current(|thread| thread.pause(1024));
}

#[cold]
pub(crate) fn give_way() {
    current(|thread| thread.pause(1));
}

/// The executor itself stops a block whose launch has failed.
#[inline(always)]
pub(crate) fn end_if_failed() {}

pub(crate) use std::thread::panicking as is_unwinding;

pub(crate) fn fence(scope: Scope) {
    core::sync::atomic::fence(Ordering::SeqCst);
    with_watcher(|watcher| watcher.fence(scope));
}

fn with_watcher(call: impl FnOnce(&dyn Watcher)) {
    current(|thread| thread.watcher().map(call));
}

/// Whether the simulator checks the accesses through a view. Where it is a constant, they cost nothing.
#[derive(Clone, Copy)]
pub(crate) struct Watch(bool);

impl Watch {
    pub const OFF: Self = Self(false);

    #[inline]
    pub fn current() -> Self {
        Self(WATCHED.get())
    }

    /// Whether the code runs on the CPU's cores, with nothing to find out about a GPU.
    #[inline(always)]
    pub fn is_on_cores(self) -> bool {
        !self.0
    }

    /// Comes just before the access.
    #[inline(always)]
    pub fn access<T: Element>(self, address: *const T, access: Access, site: Site) {
        if self.0 {
            report(address, access, site, &mut || {});
        }
    }

    /// Does `operation` in one step with telling the simulator, which must see the order of atomics.
    #[inline(always)]
    #[track_caller]
    pub fn atomically<T: Element>(self, address: *const T, access: Access, operation: impl Fn() -> T) -> T {
        let mut result = None;
        if self.0 {
            report(address, access, Location::caller(), &mut || result = Some(operation()));
        }
        result.unwrap_or_else(operation)
    }

    #[inline(always)]
    pub fn escape(self, address: *const u8) {
        if self.0 {
            with_watcher(|watcher| watcher.escape(address.addr()));
        }
    }
}

#[cold]
#[inline(never)]
fn report<T: Element>(address: *const T, access: Access, site: Site, operation: &mut dyn FnMut()) {
    let element = Touched { address: address.addr(), size: size_of::<T>(), zero_padding: T::zero_padding };
    with_watcher(|watcher| watcher.access(element, access, site, operation));
}

#[inline(always)]
pub(crate) unsafe fn add_float<T>(_: *mut T, _: T) -> Option<T> {
    None
}

/// A GPU may read either, so the simulator checks that it would not matter.
pub(crate) unsafe fn either<T: Element>(lasting: *mut T, fleeting: *mut T) -> *mut T {
    // SAFETY: the caller vouches for both pointers, and an element without padding has no unset bytes.
    let bytes = |at: *mut T| unsafe { core::slice::from_raw_parts(at.cast::<u8>(), size_of::<T>()) };
    assert!(T::PADDED || bytes(lasting) == bytes(fleeting), "a window is out of date");
    lasting
}

pub(crate) fn dynamic_shared() -> (*mut u8, usize) {
    current(|thread| thread.dynamic_shared())
}

pub(crate) fn static_shared<Site: 'static, T: 'static>() -> *mut u8 {
    current(|thread| thread.static_shared(TypeId::of::<(Site, T)>(), Layout::new::<T>()))
}

#[inline(always)]
pub(crate) fn global_pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

pub(crate) use global_pointer as read_only;

/// Runs `$body` for each word of a `$T`, with `$Atomic` the widest type that its alignment allows.
macro_rules! for_each_word {
    ($T:ty, |$Atomic:ident, $word:ident| $body:expr) => {
        for_each_word!(@ $T, $Atomic, $word, $body, 1 => AtomicU8, 2 => AtomicU16, 4 => AtomicU32, _ => AtomicU64)
    };
    (@ $T:ty, $Atomic:ident, $word:ident, $body:expr, $($align:pat => $type:ty),*) => {
        match align_of::<$T>() {
            $($align => {
                type $Atomic = $type;
                for $word in 0..size_of::<$T>() / size_of::<$Atomic>() {
                    $body
                }
            })*
        }
    };
}

/// Reads with relaxed atomics, so that a race gives unspecified values and nothing worse.
#[inline(always)]
pub(crate) unsafe fn load<T: Element>(from: *const T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the caller vouches for `from`. The words tile both `T`s, and any bits are an element.
    unsafe {
        for_each_word!(T, |Atomic, word| {
            let bits = (*from.cast::<Atomic>().add(word)).load(Relaxed);
            value.as_mut_ptr().cast::<Atomic>().add(word).write(Atomic::new(bits));
        });
        value.assume_init()
    }
}

/// Writes with relaxed atomics; see [`load`].
#[inline(always)]
pub(crate) unsafe fn store<T: Element>(to: *mut T, value: T) {
    let mut value = MaybeUninit::new(value);
    crate::element::zero_padding(&mut value);
    // SAFETY: the caller vouches for `to`. The words tile both `T`s, and `value` has no unset bytes.
    unsafe {
        for_each_word!(T, |Atomic, word| {
            let bits = value.as_ptr().cast::<Atomic>().add(word).read().into_inner();
            (*to.cast::<Atomic>().add(word)).store(bits, Relaxed);
        });
    }
}

#[inline(always)]
pub(crate) unsafe fn move_vector(to: *mut Vector, from: *const Vector) {
    // A GPU would fault here, so the simulator must too.
    assert!(to.is_aligned() && from.is_aligned(), "misaligned vector access");
    // SAFETY: the caller vouches for both pointers.
    unsafe { ptr::copy_nonoverlapping(from, to, 1) }
}

pub(crate) use load as load_fresh;
pub(crate) use move_vector as move_vector_past_cache;
pub(crate) use store as publish;

#[cold]
#[track_caller]
pub(crate) fn out_of_bounds(fault: OutOfBounds) -> ! {
    panic!("{fault}")
}
