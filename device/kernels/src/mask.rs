//! Selection by a mask, in two passes: one packs it into bits and counts them, and the other writes something for each.
//!
//! A warp takes a span of the mask in rounds, with a word of 32 bits for each lane. In blocks of one, as the CPU has
//! them, a thread takes the span alone.

use ndcuda::kernel::*;
use ndcuda::vector::Vector;
use ndcuda::warp::{ALL_LANES, WARP_SIZE};

/// The values in a span.
pub const SPAN: usize = 4096;

/// The values in a word.
const WORD: usize = 32;

/// The values in a warp's round.
const ROUND: usize = WORD * WARP_SIZE as usize;

/// The vectors that a lane loads at once.
const IN_FLIGHT: usize = 4;

/// The words whose values a warp loads at once, where it cannot load vectors.
const RUNS: usize = 8;

const SECTOR: usize = 32;

/// The words that `len` values take, in blocks of so many threads.
pub const fn words(len: usize, threads: u32) -> usize {
    len.div_ceil(WORD).next_multiple_of(if threads == 1 { 1 } else { WARP_SIZE as usize })
}

/// The shared memory that each warp of the second pass needs for elements of `size` bytes.
pub const fn room(size: usize) -> usize {
    piece(size) * size + SECTOR
}

/// The values that a warp of the second pass takes at once.
const fn piece(size: usize) -> usize {
    let most = IN_FLIGHT * WARP_SIZE as usize * Vector::SIZE / size;
    if most < ROUND { most } else { ROUND }
}

/// This thread's span of `len` values, and where each of its rounds starts.
#[inline(always)]
fn own_span(len: usize) -> (usize, impl Iterator<Item = usize>) {
    let lanes = if is_alone() { 1 } else { WARP_SIZE as usize };
    let span = thread::index_1d() / lanes;
    (span, (span * SPAN..len.min((span + 1) * SPAN)).step_by(WORD * lanes))
}

#[inline(always)]
fn is_alone() -> bool {
    cfg!(not(target_arch = "nvptx64")) && thread::block_dim_x() == 1
}

/// Gives each value of `mask` a bit, padded with zeros to a whole round. It counts the true ones in each block and,
/// if that has warps, in each of their spans.
#[kernel]
pub fn pack(mask: View<Bool, 1>, bits: ViewMut<u32, 1>, counts: ViewMut<u32, 1>, totals: ViewMut<i64, 1>) {
    let ((span, starts), lane, mut own) = (own_span(mask.len()), warp::lane_id() as usize, 0);
    for start in starts {
        let word = own_word(mask, start);
        bits.set(start / WORD + lane, word);
        own += word.count_ones();
    }
    if !is_alone() {
        own = warp::sum(ALL_LANES, own);
        if lane == 0 {
            counts.set(span, own);
        }
        thread::sync_threads();
        own = in_block(thread::block_dim_x() / WARP_SIZE, |span| counts.get(span));
    }
    if thread::thread_idx_x() == 0 {
        totals.set(thread::block_idx_x() as usize, own.into());
    }
}

/// Has the warp add up the counts of its block's first few spans.
#[inline(always)]
fn in_block(spans: u32, count: impl Fn(usize) -> u32) -> u32 {
    let (first, lane) = (thread::block_idx_x() * (thread::block_dim_x() / WARP_SIZE), warp::lane_id());
    warp::sum(ALL_LANES, if lane < spans { count((first + lane) as usize) } else { 0 })
}

/// This lane's word of the round that begins at `start`.
#[inline(always)]
fn own_word(mask: View<Bool, 1>, start: usize) -> u32 {
    let (first, lane) = (mask.as_ptr().cast::<u8>(), warp::lane_id() as usize);
    if mask.byte_strides() == [1] && start + ROUND <= mask.len() && first.addr().is_multiple_of(Vector::SIZE)
    {
        // SAFETY: those are two aligned vectors of the mask.
        let quads: [u32; 8] = unsafe {
            let own = first.add(start + WORD * lane);
            core::mem::transmute([Vector::load(own), Vector::load(own.add(Vector::SIZE))])
        };
        return quads.iter().rev().fold(0, |word, quad| {
            // The top bit of each byte that is not zero. The product brings those together.
            let tops = (((quad & 0x7f7f_7f7f) + 0x7f7f_7f7f) | quad) & 0x8080_8080;
            word << 4 | tops.wrapping_mul(0x0020_4081) >> 28
        });
    }
    let is_true = |index: usize| index < mask.len() && mask[index].get();
    if is_alone() {
        return (start..start + WORD).rev().fold(0, |word, index| word << 1 | u32::from(is_true(index)));
    }
    // The whole warp reads each lane's values, so that its accesses coalesce.
    let (mut own, mut first) = (0, start);
    while first < mask.len().min(start + ROUND) {
        let indices: [usize; RUNS] = core::array::from_fn(|run| first + WORD * run + lane);
        for (index, value) in indices.into_iter().zip(indices.map(|index| mask[index.min(mask.len() - 1)])) {
            let word = warp::ballot(ALL_LANES, value.get() && index < mask.len());
            own = if (index - start) / WORD == lane { word } else { own };
        }
        first += WORD * RUNS;
    }
    own
}

/// [`pack`]'s bits and counts, and the running sum of its totals.
pub type Packed<'a> = (View<'a, u32, 1>, View<'a, u32, 1>, View<'a, i64, 1>);

/// The positions of the bits that are set.
///
/// # Safety
/// `packed` must come from a launch of this shape. `out` must be dense, aligned to vectors, and have an element for each
/// bit that is set. Each warp must have its [`room`].
#[kernel]
pub unsafe fn find(packed: Packed, out: ViewMut<i64, 1>) {
    // SAFETY: passed on to the caller.
    unsafe { compact(packed, out, |index| index as i64, |_| None) }
}

/// The words at those positions.
///
/// # Safety
/// As for [`find`], and there must be as many words as the mask had values.
#[kernel(W = [u8, u16, u32, u64, [u64; 2]])]
pub unsafe fn keep<W: Element>(packed: Packed, words: View<W, 1>, out: ViewMut<W, 1>) {
    let (start, len) = (words.as_ptr(), words.len());
    let dense =
        words.byte_strides() == [size_of::<W>() as isize] && start.addr().is_multiple_of(Vector::SIZE);
    // SAFETY: a position with a bit is inside `words`, and so is each vector. The caller vouches for the rest.
    unsafe {
        let vector = |first: usize| {
            (dense && first + Vector::lanes::<W>() <= len).then(|| Vector::load(start.add(first).cast()))
        };
        compact(packed, out, |index| words.get_unchecked(index.min(len - 1)), vector)
    }
}

/// Writes the `value` of each position that has a bit. Where it can, `vector` gives those from a position on at once.
#[inline(always)]
unsafe fn compact<T: Element>(
    (bits, counts, ends): Packed,
    out: ViewMut<T, 1>,
    value: impl Fn(usize) -> T,
    vector: impl Fn(usize) -> Option<Vector>,
) {
    let ((_, starts), lane, block) =
        (own_span(bits.len() * WORD), warp::lane_id(), thread::block_idx_x() as usize);
    let mut found = if block == 0 { 0 } else { ends[block - 1] as usize };
    if !is_alone() {
        found += in_block(thread::thread_idx_x() / WARP_SIZE, |span| counts[span]) as usize;
    }
    for start in starts {
        let mut word = bits[start / WORD + lane as usize];
        if is_alone() {
            while word != 0 {
                out.set(found, value(start + word.trailing_zeros() as usize));
                (found, word) = (found + 1, word & (word - 1));
            }
            continue;
        }
        let load = |first: u32| {
            vector(start + first as usize).unwrap_or_else(|| {
                let mut values = Vector::UNSET;
                for k in 0..Vector::lanes::<T>() {
                    // SAFETY: the lane is inside the vector.
                    unsafe { values.set(k, value(start + first as usize + k)) };
                }
                values
            })
        };
        // SAFETY: the output has room for the round's values, and the whole warp is here.
        found += unsafe { compact_round(word, out.as_ptr().add(found), load) } as usize;
    }
}

/// Writes the values of a round that have bits, and counts them. They gather in shared memory, a piece at a time, so
/// that both the loads and the stores are vectors.
#[inline(always)]
unsafe fn compact_round<T: Element>(word: u32, out: *mut T, load: impl Fn(u32) -> Vector) -> u32 {
    let (lane, width, size) = (warp::lane_id(), Vector::lanes::<T>() as u32, size_of::<T>());
    let (piece, own) = (const { piece(size_of::<T>()) as u32 }, word.count_ones());
    // The bits of this lane and those before it.
    let through = [1, 2, 4, 8, 16].into_iter().fold(own, |sum, distance| {
        let earlier = warp::shuffle_up(ALL_LANES, sum, distance);
        sum + if lane >= distance { earlier } else { 0 }
    });
    let warp = (thread::thread_idx_x() / WARP_SIZE) as usize;
    let buffer = shared::dynamic::<u8>().as_ptr().wrapping_add(warp * room(size));

    let (mut first, mut done, total) = (0, 0, warp::shuffle(ALL_LANES, through, WARP_SIZE - 1));
    while done < total {
        let mut loads = [(0, 0, Vector::UNSET); IN_FLIGHT];
        let loads = &mut loads[..(piece / width / WARP_SIZE) as usize];
        for (number, (kept, place, values)) in (0..).zip(loads.iter_mut()) {
            let at = first + (number * WARP_SIZE + lane) * width;
            let [word, before] = warp::shuffle(ALL_LANES, [word, through - own], at / WORD as u32);
            let bit = at % WORD as u32;
            *kept = word >> bit & ((1 << width) - 1);
            *place = before + (word & ((1 << bit) - 1)).count_ones() - done;
            if *kept != 0 {
                *values = load(at);
            }
        }
        first += piece;
        let end = warp::shuffle(ALL_LANES, through, first / WORD as u32 - 1);
        // SAFETY: the buffer has room for a piece after the skew, and each place in it is one lane's.
        unsafe {
            let to = out.add(done as usize).cast::<u8>();
            let skew = to.addr() % SECTOR;
            for (kept, place, values) in loads {
                let mut next = buffer.add(skew).cast::<T>().add(*place as usize);
                for k in 0..width as usize {
                    if *kept >> k & 1 == 1 {
                        values.part(k * size, size).store_part(next.cast(), size);
                        next = next.add(1);
                    }
                }
            }
            warp::sync_warp(ALL_LANES);
            flush(to.wrapping_sub(skew), buffer, skew as u32..skew as u32 + (end - done) * size as u32, size);
            warp::sync_warp(ALL_LANES);
        }
        done = end;
    }
    done
}

/// Has the warp copy some elements of `size` bytes. Both pointers are aligned to vectors.
#[inline(always)]
unsafe fn flush(to: *mut u8, from: *const u8, bytes: core::ops::Range<u32>, size: usize) {
    const VECTOR: u32 = Vector::SIZE as u32;
    // SAFETY: the caller vouches for the bytes, and each is one lane's.
    let copy = |at: u32, size: usize| unsafe {
        Vector::load_part(from.add(at as usize), size).store_part(to.wrapping_add(at as usize), size)
    };
    let (lane, head) = (warp::lane_id(), bytes.start.next_multiple_of(VECTOR).min(bytes.end));
    let tail = head + (bytes.end - head) / VECTOR * VECTOR;
    let mut at = lane * VECTOR;
    while at < tail {
        if at >= head {
            copy(at, Vector::SIZE);
        }
        at += WARP_SIZE * VECTOR;
    }
    let ragged = bytes.start + lane * size as u32;
    let ragged = if ragged < head { ragged } else { ragged + (tail - head) };
    if ragged < bytes.end {
        copy(ragged, size);
    }
}

/// One coordinate of a flat index, along an axis that `step` elements separate.
#[ufunc]
pub fn coordinate(flat: u64, step: u64, extent: u64) -> u64 {
    flat / step % extent
}
