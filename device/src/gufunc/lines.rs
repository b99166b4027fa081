//! Moves windows between device memory and their threads' *lines* of shared memory.
//!
//! If a row does not start on a line of the cache, neither do its windows, and the memory is slow to write parts of
//! lines and sectors. So a warp that goes through its rows in order writes a little behind its windows, from one
//! boundary to the next. The elements between wait in each thread's *carry*. Reading ahead in that way gains nothing.

use core::mem::MaybeUninit;

use crate::arch;
use crate::element::Element;
use crate::warp::{ALL_LANES, WARP_SIZE, exchange};

/// The elements in a window: one for each lane.
pub const LEN: u32 = WARP_SIZE;

/// A carry's length is a power of two from this to a window's.
pub const CARRY_UNIT: u32 = 8;

/// One thread's room for `len` elements in dynamic shared memory. One more follows, which spreads the threads over
/// the banks.
#[derive(Clone, Copy)]
pub struct Line {
    pub offset: u32,
    pub len: u32,
}

impl Line {
    #[inline(always)]
    pub fn place<T>(self, index: u32) -> *mut T {
        let offset = self.offset.wrapping_add(index.wrapping_mul(size_of::<T>() as u32));
        arch::dynamic_shared().0.wrapping_add(offset as usize).cast()
    }

    /// That of the thread so many further on.
    #[inline(always)]
    pub fn further<T>(self, threads: u32) -> Self {
        Self {
            offset: self.offset.wrapping_add(threads.wrapping_mul((self.len + 1) * size_of::<T>() as u32)),
            ..self
        }
    }
}

/// A row in device memory, from some element on.
#[derive(Clone, Copy)]
pub struct Far {
    pub address: u64,
    pub stride: isize,
}

impl Far {
    #[inline(always)]
    pub fn skip(self, elements: i32) -> Self {
        Self { address: self.address.wrapping_add_signed(i64::from(elements) * self.stride as i64), ..self }
    }

    /// The elements back to the last boundary between stretches of `len`, a power of two.
    #[inline(always)]
    fn past_boundary<T>(self, len: u32) -> u32 {
        let position = self.address as u32 / size_of::<T>().max(1) as u32;
        (if self.stride < 0 { !position } else { position }) & (len - 1)
    }
}

/// Fills `line` from a row that has `left` elements, and may `prefetch` the next window's.
///
/// # Safety
/// Here and below, the row must hold `T`s, and no reference may point into a line or carry that is written.
#[inline(never)]
pub unsafe fn load<T: Element>(line: u32, far: Far, left: u32, prefetch: bool) {
    // The lines of the cache that a window fills.
    let parts = size_of::<T>().div_ceil(4) as u32;
    if prefetch && left >= 2 * LEN {
        for part in 0..parts {
            arch::prefetch(arch::global(far.skip((2 * LEN - 1 - part * LEN / parts) as i32).address));
        }
    }
    // SAFETY: the row has each element that is read.
    unsafe { transfer::<T, false>(Line { offset: line, len: LEN }, far, left.min(LEN)) }
}

/// Writes `line` to a row that has `left` elements. `carried` says whether the carry has earlier elements that the
/// row still lacks. The result says the same for the next window, and is true only if that is to `follow`.
#[inline(never)]
pub unsafe fn store<T: Element>(
    line: u32,
    carry: Line,
    far: Far,
    left: u32,
    carried: bool,
    follow: bool,
) -> bool {
    let line = Line { offset: line, len: LEN };
    // SAFETY: the row has each element that is written.
    unsafe {
        if carry.len > 0 && follow {
            let behind = far.past_boundary::<T>(carry.len);
            if let Some(warp) = Warp::together::<T>(line, far.skip(-(behind as i32)), carried.into()) {
                if carried {
                    warp.store_lagging::<T>(line, carry, behind);
                } else {
                    transfer::<T, true>(line, far, LEN);
                }
                copy::<T>(
                    carry,
                    Line { offset: line.offset + (LEN - carry.len) * size_of::<T>() as u32, ..line },
                    carry.len,
                );
                return true;
            }
        }
        if carried {
            flush::<T>(carry, far);
        }
        transfer::<T, true>(line, far, left.min(LEN));
    }
    false
}

/// Writes the carry to the elements before `far`.
#[inline(always)]
pub unsafe fn flush<T: Element>(carry: Line, far: Far) {
    // SAFETY: passed on to the caller.
    unsafe { transfer::<T, true>(carry, far.skip(-(carry.len as i32)), carry.len) }
}

#[inline(always)]
unsafe fn copy<T: Element>(to: Line, from: Line, count: u32) {
    let mut first = 0;
    while first < count.min(LEN) {
        // SAFETY: both lines are this thread's, and that long.
        unsafe {
            let values: [MaybeUninit<T>; CARRY_UNIT as usize] =
                core::array::from_fn(|k| from.place::<MaybeUninit<T>>(first + k as u32).read());
            (first..).zip(values).for_each(|(place, value)| to.place::<MaybeUninit<T>>(place).write(value));
        }
        first += CARRY_UNIT;
    }
}

/// Moves `count` elements between a line and device memory: with the rest of the warp if it is here
/// for the same operand, and otherwise alone.
#[inline(never)]
unsafe fn transfer<T: Element, const STORING: bool>(line: Line, far: Far, count: u32) {
    // SAFETY: each lane's caller vouches for its line and its elements.
    unsafe {
        // The simulator takes all that ask who is there for one group, so loads, stores and the callers' jobs differ.
        if let Some(warp) = Warp::together::<T>(line, far, 2 * count + u32::from(STORING)) {
            // Spare lanes repeat the last element, which keeps this free of branches.
            let (place, lines) = (lane().min(count - 1), line.further::<T>(lane().wrapping_neg()));
            return warp.move_all::<T, STORING>(place, |owner| lines.further::<T>(owner).place(place));
        }
        let place = |number: u32| number.min(count - 1);
        move_all::<T, STORING>(
            |number| far.skip(place(number) as i32).address,
            |number| line.place(place(number)),
            || {},
        );
    }
}

#[inline(always)]
fn lane() -> u32 {
    arch::thread_idx()[0] % WARP_SIZE
}

/// A whole warp's rows of one operand.
struct Warp {
    /// The first lane's.
    first: Far,
    /// From there to this lane's.
    distance: i32,
}

impl Warp {
    /// `None` unless all the lanes are here, for the same `job` on neighbouring lines, and would gain by sharing it.
    #[inline(always)]
    fn together<T>(line: Line, far: Far, job: u32) -> Option<Self> {
        if arch::active_mask() != ALL_LANES {
            return None;
        }
        let job = [line.further::<T>(lane().wrapping_neg()).offset, job];
        let (lead, address) = (exchange(ALL_LANES, job, 0), exchange(ALL_LANES, far.address, 0));
        let distance = far.address.wrapping_sub(address) as i64;
        // Rows that lie side by side coalesce as they are.
        let apart =
            lane() != 1 || distance.unsigned_abs() >= far.stride.unsigned_abs() as u64 || distance == 0;
        (arch::ballot(ALL_LANES, job == lead && apart && i32::try_from(distance).is_ok()) == ALL_LANES)
            .then_some(Self { first: Far { address, ..far }, distance: distance as i32 })
    }

    /// Moves the element at `place` of each lane's row, whose place in shared memory `near` gives.
    #[inline(always)]
    unsafe fn move_all<T: Element, const STORING: bool>(
        &self,
        place: u32,
        near: impl Fn(u32) -> *mut MaybeUninit<T>,
    ) {
        let first = self.first.skip(place as i32).address;
        let far = |owner: u32| first.wrapping_add_signed(exchange(ALL_LANES, self.distance, owner).into());
        if !STORING {
            // A lane may have just written to its row alone.
            arch::sync_warp(ALL_LANES);
        }
        // SAFETY: the caller vouches for the elements, and each lane waits here while others use its own.
        unsafe { move_all::<T, STORING>(far, near, || arch::sync_warp(ALL_LANES)) };
        arch::sync_warp(ALL_LANES);
    }

    /// Stores a window's worth of each row, which starts so many elements `behind` its line, in its carry.
    #[inline(always)]
    unsafe fn store_lagging<T: Element>(&self, line: Line, carry: Line, behind: u32) {
        let [lines, carries] = [line, carry].map(|line| line.further::<T>(lane().wrapping_neg()));
        let near = |owner: u32| {
            let place = lane().wrapping_sub(exchange(ALL_LANES, behind, owner));
            let (lines, place) =
                if place < LEN { (lines, place) } else { (carries, place.wrapping_add(carry.len)) };
            lines.further::<T>(owner).place(place)
        };
        // SAFETY: passed on to the caller.
        unsafe { self.move_all::<T, true>(lane(), near) }
    }
}

/// Makes a window's worth of moves between device and shared memory, which it uses only after `meet`. That also keeps
/// the compiler from saving registers by waiting for some loads before it makes the rest.
#[inline(always)]
unsafe fn move_all<T: Copy, const STORING: bool>(
    far: impl Fn(u32) -> u64,
    near: impl Fn(u32) -> *mut MaybeUninit<T>,
    meet: impl Fn(),
) {
    let far = |number: u32| arch::global::<MaybeUninit<T>>(far(number));
    let mut values = [MaybeUninit::uninit(); LEN as usize];
    // SAFETY: the caller vouches for both ends of each.
    unsafe {
        for (number, value) in (0..).zip(&mut values[..if STORING { 0 } else { LEN as usize }]) {
            *value = far(number).read();
        }
        meet();
        for (number, &value) in (0..).zip(&values) {
            if STORING { far(number).write(near(number).read()) } else { near(number).write(value) }
        }
    }
}
