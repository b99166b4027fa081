//! The CPU's side of the seam. The host's executor supplies a [`Thread`] for each kernel thread.

use core::alloc::Layout;
use core::any::TypeId;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering, Ordering::Relaxed};

use crate::element::Element;
use crate::fault::OutOfBounds;
use crate::vector::Vector;

/// Where a kernel thread stands in its launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    /// The thread's index in its block.
    pub thread: [u32; 3],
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
    /// The thread's place in the launch.
    fn position(&self) -> Position;
    /// Waits until every thread of the block has arrived at a barrier or ended.
    fn barrier(&self);
    /// Waits for the lanes in `mask`, and returns the value that `lane` offered.
    fn shuffle(&self, mask: u32, value: u32, lane: u32) -> u32;
    /// Lets the other blocks of a cooperative launch run.
    fn pause(&self);
    /// The block's shared variable called `key`.
    fn static_shared(&self, key: TypeId, layout: Layout) -> *mut u8;
    /// The block's dynamic shared memory, and its size in bytes.
    fn dynamic_shared(&self) -> (*mut u8, usize);
}

std::thread_local! {
    static CURRENT: Cell<Option<*const dyn Thread>> = const { Cell::new(None) };
}

/// Says which kernel thread this operating-system thread now runs, if any.
///
/// # Safety
/// `thread` must stay valid until the next call.
#[inline]
pub unsafe fn set_current(thread: Option<*const dyn Thread>) {
    CURRENT.set(thread);
}

/// The position of the running kernel thread, or `None` outside a kernel.
#[inline]
pub fn position() -> Option<Position> {
    CURRENT.get().map(|_| current(|thread| thread.position()))
}

#[inline]
fn current<R>(call: impl FnOnce(&dyn Thread) -> R) -> R {
    let thread = CURRENT.get().expect("this function can only be called from a running kernel");
    // SAFETY: `set_current`'s caller keeps the thread valid.
    call(unsafe { &*thread })
}

macro_rules! registers {
    ($($name:ident = $field:ident),*) => {$(
        #[inline]
        pub(crate) fn $name() -> [u32; 3] {
            current(|thread| thread.position().$field)
        }
    )*};
}
registers!(thread_idx = thread, block_idx = block, block_dim = block_dim, grid_dim = grid_dim);

#[inline(always)]
pub(crate) fn prefetch(_: *const u8) {}

#[inline(always)]
pub(crate) fn high_product(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

pub(crate) fn barrier() {
    current(|thread| thread.barrier());
}

pub(crate) fn shuffle(mask: u32, value: u32, lane: u32) -> u32 {
    current(|thread| thread.shuffle(mask, value, lane))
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

pub(crate) unsafe fn arrive(counter: *mut u32) {
    // SAFETY: the caller vouches for the pointer.
    unsafe { AtomicU32::from_ptr(counter) }.fetch_add(1, Ordering::Release);
}

pub(crate) unsafe fn wait_for(counter: *const u32, target: u32) {
    // SAFETY: the caller vouches for the pointer.
    while unsafe { AtomicU32::from_ptr(counter.cast_mut()) }.load(Ordering::Acquire) < target {
        current(|thread| thread.pause());
    }
}

pub(crate) use load as load_fresh;

#[cold]
#[track_caller]
pub(crate) fn out_of_bounds(fault: OutOfBounds) -> ! {
    panic!("{fault}")
}
