//! A thread's window on a long row: 32 of its elements, in shared memory.
//!
//! Each thread of a warp has a row of its own, so their accesses to device memory would all be far
//! apart. But they run off the ends of their windows together, and the whole warp then moves each
//! window in turn, with one coalesced access.
//!
//! A window moves only to an index that is a multiple of its length. So a body that jumps about goes
//! straight to device memory, and is hardly slower for having a window.

use core::cell::Cell;

use super::lines::{self, Far, LEN, Line};
use crate::arch;
use crate::element::Element;
use crate::vector::Vector;

/// An index that no row reaches.
const NOWHERE: u32 = 1 << 31;

/// Invariant: the row has `len` elements, fewer than [`Window::MAX_ROW`].
pub struct Window {
    /// The offset of the thread's [`Window::PITCH`] elements in dynamic shared memory.
    line: u32,
    /// Room for the elements before an output's window, which may be none.
    carry: Line,
    row: Far,
    len: u32,
    output: bool,
    /// Whether each load asks for the next.
    prefetch: bool,
    /// The index of the line's first element.
    first: Cell<u32>,
    /// Whether the carry holds the elements before that.
    carried: Cell<bool>,
    /// Whether the window may move.
    open: Cell<bool>,
    /// The elements from here on hold nothing that is worth loading.
    blank_from: Cell<u32>,
}

impl Window {
    /// The elements that each thread takes in shared memory. The last spreads the threads over the
    /// banks, and holds an input's element from outside the window.
    pub const PITCH: usize = LEN as usize + 1;

    /// The fewest and the most elements in a carry, whose length is a power of two.
    pub const CARRIES: [usize; 2] = [lines::CARRY_UNIT as usize, LEN as usize];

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
    pub(super) fn new(
        line: u32,
        carry: Line,
        row: Far,
        len: usize,
        output: bool,
        values: bool,
        prefetch: bool,
    ) -> Self {
        let (len, first, open) = (len as u32, Cell::new(NOWHERE), Cell::new(true));
        Self {
            line,
            carry,
            row,
            len,
            output,
            prefetch,
            first,
            carried: Cell::new(false),
            open,
            blank_from: Cell::new(if values { len } else { 0 }),
        }
    }

    #[inline(always)]
    fn from(&self, index: u32) -> Far {
        self.row.skip(index as i32)
    }

    #[inline(always)]
    fn in_row<T>(&self, index: u32) -> *mut T {
        arch::global(self.from(index).address)
    }

    #[inline(always)]
    fn in_line<T>(&self, place: u32) -> *mut T {
        Line { offset: self.line, len: LEN }.place(place)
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
        let (index, carry) = (index as u32, self.carry);
        let in_carry = (index + carry.len).wrapping_sub(self.first.get());
        match self.holds(index) {
            true => self.in_line(index % LEN),
            false if self.carried.get() && in_carry < carry.len => carry.place(in_carry),
            false => self.in_row(index),
        }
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
                self.load::<T>(index);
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
                if self.carried.replace(false) {
                    // SAFETY: passed on to the caller.
                    unsafe { lines::flush::<T>(self.carry, self.from(self.first.get())) };
                }
                self.blank_from.set(self.len);
                return self.in_row(index);
            }
            // SAFETY: passed on to the caller.
            unsafe {
                self.write_back::<T>(self.first.get() + LEN == index);
                if index < self.blank_from.get() {
                    self.load::<T>(index);
                }
            }
            self.blank_from.set(self.blank_from.get().max(index + LEN));
        }
        self.first.set(index / LEN * LEN);
        self.in_line(index % LEN)
    }

    /// Leaves all of an output's elements in its row, from now on. The line and the carry keep their values, so
    /// what has been lent from them can still be read.
    #[inline(always)]
    pub(crate) unsafe fn close<T: Element>(&self) {
        if self.output {
            // SAFETY: passed on to the caller.
            unsafe { self.write_back::<T>(false) };
            self.first.set(NOWHERE);
            self.open.set(false);
        }
    }

    /// `follow` says whether the window is moving on to the next 32 elements.
    #[inline(always)]
    unsafe fn write_back<T: Element>(&self, follow: bool) {
        let (first, carried) = (self.first.get(), self.carried.get());
        if first != NOWHERE {
            // SAFETY: those elements exist, by the invariant.
            let carried = unsafe {
                lines::store::<T>(self.line, self.carry, self.from(first), self.len - first, carried, follow)
            };
            self.carried.set(carried);
        }
    }

    #[inline(always)]
    unsafe fn load<T: Element>(&self, first: u32) {
        // SAFETY: those elements exist, by the invariant.
        unsafe { lines::load::<T>(self.line, self.from(first), self.len - first, self.prefetch) }
    }
}
