//! Exchanges between the 32 threads of a warp.
//!
//! A `mask` has a bit for each lane that takes part, and all of those must make the same call with the
//! same mask. Lanes that the block does not have are ignored, so [`ALL_LANES`] suits any whole block.

use core::mem::MaybeUninit;

use crate::arch;
use crate::element::{Element, zero_padding};
use crate::number::{Number, Real};

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The mask of a whole warp.
pub const ALL_LANES: u32 = u32::MAX;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    crate::thread::index_in_block() % WARP_SIZE
}

/// The mask of the lanes below this one.
#[inline(always)]
pub fn lanes_below() -> u32 {
    (1 << lane_id()) - 1
}

/// The lanes that happen to be running this call together. Others on the same path may be left out.
#[inline(always)]
#[track_caller]
pub fn active_mask() -> u32 {
    arch::active_mask()
}

/// Waits for the lanes in `mask`, and makes their writes visible to each other.
#[inline(always)]
#[track_caller]
pub fn sync_warp(mask: u32) {
    arch::sync_warp(mask);
    present(mask);
}

/// The lanes in `mask` that have not ended. If one has panicked, this thread ends too, or a loop that
/// waits for that lane's word would go on for ever.
#[inline(always)]
#[track_caller]
fn present(mask: u32) -> u32 {
    let present = arch::ballot(mask, true);
    if present != mask {
        arch::end_if_failed();
    }
    present
}

/// The mask of the lanes whose `vote` is true.
#[inline(always)]
#[track_caller]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    present(mask);
    arch::ballot(mask, vote)
}

/// Whether any lane's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn any(mask: u32, vote: bool) -> bool {
    ballot(mask, vote) != 0
}

/// Whether every lane's `vote` is true.
#[inline(always)]
#[track_caller]
pub fn all(mask: u32, vote: bool) -> bool {
    !any(mask, !vote)
}

/// The mask of the lanes whose `value` has the same bits as this lane's.
#[inline(always)]
#[track_caller]
pub fn match_any<T: Element>(mask: u32, value: T) -> u32 {
    let (mut words, mut same) = (Words::of(value), present(mask));
    for word in 0..Words::<T>::COUNT {
        same &= arch::match_any(mask, words.get(word));
    }
    same
}

/// Whether every lane's `value` has the same bits.
#[inline(always)]
#[track_caller]
pub fn match_all<T: Element>(mask: u32, value: T) -> bool {
    match_any(mask, value) == present(mask)
}

/// The `value` of the thread `lane`, modulo 32. It is unspecified if that lane does not take part.
#[inline(always)]
#[track_caller]
pub fn shuffle<T: Element>(mask: u32, value: T, lane: u32) -> T {
    present(mask);
    exchange(mask, value, lane)
}

/// The `value` of the lane `distance` below this one, or this lane's own if there is none.
#[inline(always)]
#[track_caller]
pub fn shuffle_up<T: Element>(mask: u32, value: T, distance: u32) -> T {
    shuffle(mask, value, lane_id().checked_sub(distance).unwrap_or(lane_id()))
}

/// The `value` of the lane `distance` above this one, or this lane's own if that is past 31.
#[inline(always)]
#[track_caller]
pub fn shuffle_down<T: Element>(mask: u32, value: T, distance: u32) -> T {
    shuffle(mask, value, lane_id() + if distance < WARP_SIZE - lane_id() { distance } else { 0 })
}

/// The `value` of the lane whose index differs from this one's in `bits`.
#[inline(always)]
#[track_caller]
pub fn shuffle_xor<T: Element>(mask: u32, value: T, bits: u32) -> T {
    shuffle(mask, value, lane_id() ^ bits)
}

/// Combines the lanes' values in order with `op`, which must be associative, and gives each the result.
#[inline(always)]
#[track_caller]
pub fn reduce<T: Element>(mask: u32, value: T, op: impl Fn(T, T) -> T) -> T {
    let (mut lanes, mut total) = (present(mask), value);
    if lanes == ALL_LANES {
        for distance in [1, 2, 4, 8, 16] {
            let other = exchange(mask, total, lane_id() ^ distance);
            total = if lane_id() & distance == 0 { op(total, other) } else { op(other, total) };
        }
        return total;
    }
    total = exchange(mask, value, lanes.trailing_zeros());
    while lanes.count_ones() > 1 {
        lanes &= lanes - 1;
        total = op(total, exchange(mask, value, lanes.trailing_zeros()));
    }
    total
}

/// The sum of the lanes' values. Integers wrap.
#[inline(always)]
#[track_caller]
pub fn sum<T: Number>(mask: u32, value: T) -> T {
    reduce(mask, value, T::plus)
}

/// The largest of the lanes' values, or NaN if there is one.
#[inline(always)]
#[track_caller]
pub fn max<T: Real>(mask: u32, value: T) -> T {
    reduce(mask, value, T::larger)
}

/// The smallest of the lanes' values, or NaN if there is one.
#[inline(always)]
#[track_caller]
pub fn min<T: Real>(mask: u32, value: T) -> T {
    reduce(mask, value, T::smaller)
}

/// [`shuffle`] for code that ends whatever the other lanes do.
#[inline(always)]
#[track_caller]
pub(crate) fn exchange<T: Element>(mask: u32, value: T, lane: u32) -> T {
    let mut words = Words::of(value);
    for word in 0..Words::<T>::COUNT {
        let bits = arch::shuffle(mask, words.get(word), lane % WARP_SIZE);
        words.set(word, bits);
    }
    // SAFETY: any bits are an element.
    unsafe { words.0.assume_init() }
}

/// A value as 32-bit words, the last perhaps short.
struct Words<T>(MaybeUninit<T>);

impl<T: Element> Words<T> {
    const COUNT: usize = size_of::<T>().div_ceil(4);

    #[inline(always)]
    fn of(value: T) -> Self {
        Self(MaybeUninit::new(value))
    }

    #[inline(always)]
    fn bytes(&mut self, word: usize) -> &mut [u8] {
        zero_padding(&mut self.0);
        // SAFETY: every byte is now initialised, and any bits are an element.
        let all = unsafe { core::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), size_of::<T>()) };
        &mut all[4 * word..size_of::<T>().min(4 * word + 4)]
    }

    #[inline(always)]
    fn get(&mut self, word: usize) -> u32 {
        let (mut bits, bytes) = ([0; 4], self.bytes(word));
        bits[..bytes.len()].copy_from_slice(bytes);
        u32::from_ne_bytes(bits)
    }

    #[inline(always)]
    fn set(&mut self, word: usize, bits: u32) {
        let bytes = self.bytes(word);
        bytes.copy_from_slice(&bits.to_ne_bytes()[..bytes.len()]);
    }
}
