//! A thread's window on a long row: 32 of its elements, in shared memory.
//!
//! Each thread of a warp has a row of its own, so their accesses to device memory would all be far
//! apart. But they run off the ends of their windows together, and the whole warp then moves each
//! window in turn, with one coalesced access.
//!
//! A window moves only to an index that is a multiple of its length. So a body that jumps about goes
//! straight to device memory, and is hardly slower for having a window.

use core::cell::Cell;
use core::mem::MaybeUninit;

use crate::arch;
use crate::element::Element;
use crate::vector::Vector;
use crate::warp::{ALL_LANES, WARP_SIZE, exchange};

/// The elements in a window: one for each lane.
const LEN: u32 = WARP_SIZE;

/// An index that no row reaches.
const NOWHERE: u32 = 1 << 31;

/// Invariant: `start` and `stride` give `len` elements, fewer than [`Window::MAX_ROW`].
pub struct Window {
    /// The offset of the thread's [`Window::PITCH`] elements in dynamic shared memory.
    line: u32,
    start: u64,
    stride: isize,
    len: u32,
    output: bool,
    /// The index of the line's first element.
    first: Cell<u32>,
    /// Whether the window may move.
    open: Cell<bool>,
    /// The elements from here on hold nothing that is worth loading.
    blank_from: Cell<u32>,
}

impl Window {
    /// The elements that each thread takes in shared memory. The last spreads the threads over the
    /// banks, and holds an input's element from outside the window.
    pub const PITCH: usize = LEN as usize + 1;

    /// The threads in a block.
    pub const THREADS: usize = 64;

    /// The limit on a row's length.
    pub const MAX_ROW: usize = 1 << 30;

    /// Whether elements of this size can have a window.
    pub const fn suits(item_size: usize) -> bool {
        item_size <= Vector::SIZE
    }

    /// `values` says whether the row holds any that the body must find there.
    #[inline(always)]
    pub(super) fn new(line: u32, start: u64, stride: isize, len: usize, output: bool, values: bool) -> Self {
        let (len, first, open) = (len as u32, Cell::new(NOWHERE), Cell::new(true));
        Self {
            line,
            start,
            stride,
            len,
            output,
            first,
            open,
            blank_from: Cell::new(if values { len } else { 0 }),
        }
    }

    #[inline(always)]
    fn in_row<T>(&self, index: u32) -> *mut T {
        arch::global(self.start.wrapping_add_signed(i64::from(index) * self.stride as i64))
    }

    #[inline(always)]
    fn in_line<T>(&self, place: u32) -> *mut T {
        shared(self.line + place * size_of::<T>() as u32)
    }

    /// Whether the window holds element `index`. In an unrolled loop, the compiler sees that this is true for
    /// the 31 elements after a move.
    #[inline(always)]
    fn holds(&self, index: u32) -> bool {
        index / LEN * LEN == self.first.get()
    }

    /// Where to read an element of an output, until it is next written. Here and below, the row must be one
    /// of `T`s, and have that element. On the CPU these three are calls, so that closures that index stay small enough
    /// to inline.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), cold, inline(never))]
    pub(crate) unsafe fn find<T: Element>(&self, index: usize) -> *mut T {
        if self.holds(index as u32) { self.in_line(index as u32 % LEN) } else { self.in_row(index as u32) }
    }

    /// Where to read an element of an input, until the window is next used.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), cold, inline(never))]
    pub(crate) unsafe fn fetch<T: Element>(&self, index: usize) -> *mut T {
        let index = index as u32;
        if !self.holds(index) {
            // SAFETY: the element exists, the line is this thread's, and no reference points into it.
            unsafe {
                if !index.is_multiple_of(LEN) {
                    self.in_line::<T>(LEN).write(self.in_row::<T>(index).read());
                    return self.in_line(LEN);
                }
                self.transfer::<T, false>(index);
            }
        }
        self.first.set(index / LEN * LEN);
        self.in_line(index % LEN)
    }

    /// Where to write an element of an output, no other of which may be borrowed.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), cold, inline(never))]
    pub(crate) unsafe fn lend_mut<T: Element>(&self, index: usize) -> *mut T {
        let index = index as u32;
        if !self.holds(index) {
            if !index.is_multiple_of(LEN) || !self.open.get() {
                self.blank_from.set(self.len);
                return self.in_row(index);
            }
            // SAFETY: passed on to the caller.
            unsafe {
                self.write_back::<T>();
                if index < self.blank_from.get() {
                    self.transfer::<T, false>(index);
                }
            }
            self.blank_from.set(self.blank_from.get().max(index + LEN));
        }
        self.first.set(index / LEN * LEN);
        self.in_line(index % LEN)
    }

    /// Leaves all of an output's elements in its row, from now on. The line keeps its values, so what
    /// has been lent from it can still be read.
    #[inline(always)]
    pub(crate) unsafe fn close<T: Element>(&self) {
        if self.output {
            // SAFETY: passed on to the caller.
            unsafe { self.write_back::<T>() };
            self.first.set(NOWHERE);
            self.open.set(false);
        }
    }

    #[inline(always)]
    unsafe fn write_back<T: Element>(&self) {
        if self.first.get() != NOWHERE {
            // SAFETY: passed on to the caller.
            unsafe { self.transfer::<T, true>(self.first.get()) }
        }
    }

    #[inline(always)]
    unsafe fn transfer<T: Element, const STORING: bool>(&self, first: u32) {
        let address = self.in_row::<T>(first).addr() as u64;
        // SAFETY: those elements exist, by the invariant.
        unsafe { transfer::<T, STORING>(self.line, address, self.stride, (self.len - first).min(LEN)) }
    }
}

#[inline(always)]
fn shared<T>(offset: u32) -> *mut T {
    arch::dynamic_shared().0.wrapping_add(offset as usize).cast()
}

/// Moves `count` elements between a line and device memory: with the rest of the warp if it is here
/// for the same operand, and otherwise alone.
#[inline(never)]
unsafe fn transfer<T: Element, const STORING: bool>(line: u32, address: u64, stride: isize, count: u32) {
    let (item, lane) = (size_of::<T>() as u32, arch::thread_idx()[0] % WARP_SIZE);
    let pitch = Window::PITCH as u32 * item;
    let ends = |line: u32, address: u64, place: u32| {
        let near = shared::<MaybeUninit<T>>(line + place * item);
        let far = arch::global(address.wrapping_add_signed(i64::from(place) * stride as i64));
        if STORING { (far, near) } else { (near, far) }
    };

    if arch::active_mask() == ALL_LANES {
        let job = [line - lane * pitch, count];
        let (lead, origin) = (exchange(ALL_LANES, job, 0), exchange(ALL_LANES, address, 0));
        let distance = address.wrapping_sub(origin) as i64;
        // Rows that lie side by side coalesce as they are.
        let apart = lane != 1 || distance.unsigned_abs() >= stride.unsigned_abs() as u64 || distance == 0;
        if arch::ballot(ALL_LANES, job == lead && apart && i32::try_from(distance).is_ok()) == ALL_LANES {
            // Spare lanes repeat the last element, which keeps this free of branches.
            let place = lane.min(count - 1);
            arch::sync_warp(ALL_LANES);
            // SAFETY: each lane's caller vouches for its line and its elements, and waits here while
            // other lanes use them.
            unsafe {
                move_all::<T, STORING>(|owner| {
                    let row = origin.wrapping_add_signed(exchange(ALL_LANES, distance as i32, owner).into());
                    ends(job[0] + owner * pitch, row, place)
                });
            }
            return arch::sync_warp(ALL_LANES);
        }
    }
    // SAFETY: the caller vouches for the line and the elements.
    unsafe { move_all::<T, STORING>(|place| ends(line, address, place.min(count - 1))) }
}

/// Makes a window's worth of moves, each from the second of `ends` to the first. Loads from device memory
/// are all made before the first is waited for.
#[inline(always)]
unsafe fn move_all<T: Copy, const STORING: bool>(
    ends: impl Fn(u32) -> (*mut MaybeUninit<T>, *mut MaybeUninit<T>),
) {
    let mut moves = [(core::ptr::null_mut(), MaybeUninit::uninit()); LEN as usize];
    // SAFETY: the caller vouches for both ends of each.
    unsafe {
        for (number, slot) in moves.iter_mut().enumerate() {
            let (to, from) = ends(number as u32);
            if STORING { to.write(from.read()) } else { *slot = (to, from.read()) }
        }
        for &(to, value) in &moves[..if STORING { 0 } else { LEN as usize }] {
            to.write(value);
        }
    }
}
