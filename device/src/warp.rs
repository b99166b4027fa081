//! Exchanges between the 32 threads of a warp.

use core::mem::MaybeUninit;

use crate::arch;
use crate::element::{Element, zero_padding};

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// This thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    let ([x, y, z], [width, height, _]) = (arch::thread_idx(), arch::block_dim());
    (x + width * (y + height * z)) % WARP_SIZE
}

/// Returns the `value` that the thread `lane` passed.
///
/// `mask` has a bit for each lane that takes part, and all of those must make the same call. The
/// result is unspecified if `lane` is not among them.
#[inline(always)]
pub fn shuffle<T: Element>(mask: u32, value: T, lane: u32) -> T {
    let mut bytes = MaybeUninit::new(value);
    zero_padding(&mut bytes);
    for word in 0..size_of::<T>().div_ceil(4) {
        let len = (size_of::<T>() - 4 * word).min(4);
        let mut bits = 0u32;
        // SAFETY: `len` bytes remain from this word on, and all of `bytes` is initialised.
        unsafe {
            let part = bytes.as_mut_ptr().cast::<u8>().add(4 * word);
            part.copy_to_nonoverlapping((&raw mut bits).cast(), len);
            bits = arch::shuffle(mask, bits, lane % WARP_SIZE);
            part.copy_from_nonoverlapping((&raw const bits).cast(), len);
        }
    }
    // SAFETY: any bits are an element.
    unsafe { bytes.assume_init() }
}
