//! Selection by a mask, in two passes: one packs it into bits and counts them, and the other writes something for each.
//!
//! A warp takes a round of the mask, with a word of 32 bits for each lane: in the first pass, a span of them. In blocks
//! of one, as the CPU has them, a thread takes a span alone.

use ndcuda::kernel::*;
use ndcuda::vector::{Vector, Words};
use ndcuda::warp::{ALL_LANES, WARP_SIZE};

/// The values in a span.
pub const SPAN: usize = 4096;

/// The blocks of the second pass for each of the first, unless they are of one thread. Short blocks end evenly.
pub const ROUNDS: usize = SPAN / ROUND;

/// The values in a word.
const WORD: usize = 32;

/// The values in a warp's round.
const ROUND: usize = WORD * WARP_SIZE as usize;

/// The vectors, or pairs of them, that a lane loads at once.
const IN_FLIGHT: usize = 4;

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

/// Up to a round of a matrix's elements, in C order.
#[derive(Clone, Copy)]
struct Stretch<T> {
    first: *const T,
    len: u32,
    /// The bytes from one element to the next, and what the start of a new line adds to that.
    steps: [isize; 2],
    /// Element `k` is `((k + shift) * reciprocal) >> PRECISION` lines on.
    shift: u32,
    reciprocal: u32,
}

impl<T: Element> Stretch<T> {
    const PRECISION: u32 = (2 * ROUND * ROUND).ilog2();

    /// Those from position `start` on.
    #[inline(always)]
    fn new(matrix: View<T, 2>, start: usize) -> Self {
        let ([lines, columns], [down, along]) = (matrix.shape(), matrix.byte_strides());
        let line = if lines == 1 { 0 } else { start / columns.max(1) };
        // A longer line ends within a round only once.
        let (column, len) = (start - line * columns, columns.clamp(2, ROUND));
        Self {
            first: matrix.as_ptr().wrapping_byte_offset(line as isize * down + column as isize * along),
            len: (matrix.len() - start).min(ROUND) as u32,
            steps: [along, down - columns as isize * along],
            shift: len.saturating_sub(columns - column) as u32,
            reciprocal: (1u32 << Self::PRECISION).div_ceil(len as u32),
        }
    }

    /// `count` elements from `first` on, `apart` from each other. The last stands in for any beyond it. There must be one,
    /// and the matrix must have one line or several columns.
    #[inline(always)]
    unsafe fn get(&self, first: u32, apart: u32, count: usize) -> Words {
        let line = |k: u32| ((k + self.shift) * self.reciprocal) >> Self::PRECISION;
        let place = |k: u32| {
            self.first.wrapping_byte_offset(k as isize * self.steps[0] + line(k) as isize * self.steps[1])
        };
        let (mut values, last) = (Vector::UNSET, first + apart * (count as u32 - 1));
        // SAFETY: passed on to the caller, whose count fits a vector.
        unsafe {
            if last < self.len && line(first) == line(last) {
                let (mut next, step) = (place(first), apart as isize * self.steps[0]);
                for k in 0..count {
                    values.set(k, next.read());
                    next = next.wrapping_byte_offset(step);
                }
                return values.into();
            }
            (0..count)
                .for_each(|k| values.set(k, place((first + apart * k as u32).min(self.len - 1)).read()));
        }
        values.into()
    }
}

/// This thread's span of `len` values, and where each of its rounds starts.
#[inline(always)]
fn own_span(len: usize) -> (usize, impl Iterator<Item = usize>) {
    let span = thread::index_1d() / lanes();
    (span, (span * SPAN..len.min((span + 1) * SPAN)).step_by(WORD * lanes()))
}

/// The threads that share a span.
#[inline(always)]
fn lanes() -> usize {
    if is_alone() { 1 } else { WARP_SIZE as usize }
}

#[inline(always)]
fn is_alone() -> bool {
    cfg!(not(target_arch = "nvptx64")) && thread::block_dim_x() == 1
}

/// Gives each value of `mask` a bit, padded with zeros to a whole round. It counts the true ones in each block and,
/// if that has warps, in each of their spans.
///
/// # Safety
/// `mask` must have one line, or several columns, and `bits` must have its [`words`].
#[kernel]
pub unsafe fn pack(
    mask: View<Bool, 2>,
    bits: ViewMut<u32, 1>,
    counts: ViewMut<u32, 1>,
    totals: ViewMut<i64, 1>,
) {
    let ((span, starts), lane, mut own) = (own_span(mask.len()), warp::lane_id() as usize, 0);
    let mut note = |start: usize, word: u32| {
        // SAFETY: the caller vouches for the room. A check would keep the next round from being loaded meanwhile.
        unsafe { bits.set_unchecked(start / WORD + lane, word) };
        own += word.count_ones();
    };
    let dense = mask.shape()[0] == 1
        && mask.byte_strides()[1] == 1
        && mask.as_ptr().addr().is_multiple_of(Vector::SIZE);
    let (step, end) = (WORD * lanes(), (span + 1) * SPAN);
    // SAFETY: each round is inside the mask, whose shape the caller vouches for.
    unsafe {
        if dense && end <= mask.len() {
            for first in starts.step_by(IN_FLIGHT) {
                let own = |round: usize| mask.as_ptr().cast::<u8>().add(first + round * step + WORD * lane);
                let rounds: [_; IN_FLIGHT] = core::array::from_fn(|round| {
                    [0, Vector::SIZE].map(|at| Vector::load(own(round).add(at)).into())
                });
                for (round, word) in rounds.map(|bytes| squeezed(bytes)).into_iter().enumerate() {
                    note(first + round * step, word);
                }
            }
        } else {
            starts.for_each(|start| note(start, gathered(Stretch::new(mask, start))));
        }
    }
    if !is_alone() {
        own = warp::sum(ALL_LANES, own);
        if lane == 0 {
            counts.set(span, own);
        }
        thread::sync_threads();
        let spans = (thread::block_dim_x() / WARP_SIZE) as usize;
        own = warp::sum(ALL_LANES, if lane < spans { counts.get(span / spans * spans + lane) } else { 0 });
    }
    if thread::thread_idx_x() == 0 {
        totals.set(thread::block_idx_x() as usize, own.into());
    }
}

/// A bit for each of these bytes that is not zero.
#[inline(always)]
unsafe fn squeezed(bytes: [Words; 2]) -> u32 {
    // SAFETY: the caller has set them all.
    let quads: [u32; 8] = core::array::from_fn(|k| unsafe { bytes[k / 4].get(k % 4) });
    quads.iter().rev().fold(0, |word, quad| {
        // The top bit of each such byte. The product brings those together.
        let tops = (((quad & 0x7f7f_7f7f) + 0x7f7f_7f7f) | quad) & 0x8080_8080;
        word << 4 | tops.wrapping_mul(0x0020_4081) >> 28
    })
}

/// This lane's word of a round that cannot be loaded in vectors.
#[inline(always)]
unsafe fn gathered(round: Stretch<Bool>) -> u32 {
    const RUNS: u32 = Vector::SIZE as u32;
    let (lane, mut own, mut first) = (warp::lane_id(), 0, 0);
    // SAFETY: passed on to the caller. A vector holds that many values.
    unsafe {
        if is_alone() {
            own = squeezed([0, RUNS].map(|first| round.get(first, 1, Vector::SIZE)));
        }
        // The whole warp reads each lane's values, so that its accesses coalesce.
        while !is_alone() && first * WARP_SIZE < round.len {
            let values = round.get(first * WARP_SIZE + lane, WARP_SIZE, Vector::SIZE);
            for run in 0..RUNS {
                let word = warp::ballot(ALL_LANES, values.get::<Bool>(run as usize).get());
                own = if first + run == lane { word } else { own };
            }
            first += RUNS;
        }
    }
    own & !u32::MAX.unbounded_shl(round.len.saturating_sub(lane * WORD as u32))
}

/// [`pack`]'s bits and counts, and the running sum of its totals.
pub type Packed<'a> = (View<'a, u32, 1>, View<'a, u32, 1>, View<'a, i64, 1>);

/// The positions of the bits that are set.
///
/// # Safety
/// `packed` must come from a launch with blocks of this size: 1, with as many, or `THREADS`, with [`ROUNDS`] for each of
/// those. `out` must be dense, aligned to vectors, and have an element for each bit that is set. Each warp must have its
/// [`room`].
#[kernel]
pub unsafe fn find(packed: Packed, out: ViewMut<i64, 1>) {
    let load = |start: usize| {
        move |first: u32, _| {
            let mut positions = Vector::UNSET;
            // SAFETY: a vector holds two.
            (0..2).for_each(|k| unsafe { positions.set(k, (start + first as usize + k) as i64) });
            positions.into()
        }
    };
    // SAFETY: passed on to the caller.
    unsafe { compact(packed, out, load) }
}

/// The words at those positions.
///
/// # Safety
/// As for [`find`], and there must be as many words as the mask had values, in one line or several columns.
#[kernel(W = [u8, u16, u32, u64, [u64; 2]])]
pub unsafe fn keep<W: Element>(packed: Packed, words: View<W, 2>, out: ViewMut<W, 1>) {
    let load = |start: usize| {
        let round = Stretch::new(words, start);
        // SAFETY: each round has a word.
        move |first: u32, count: usize| unsafe { round.get(first, 1, count) }
    };
    // SAFETY: passed on to the caller.
    unsafe { compact(packed, out, load) }
}

/// The same in vectors. As a branch of that kernel, this would have its registers, and too few warps.
///
/// # Safety
/// As for [`keep`], in blocks of `THREADS`. The words must be one dense line that starts on a vector, and the rest of the
/// last vector is read too.
#[kernel(W = [u8, u16, u32, u64, [u64; 2]])]
pub unsafe fn keep_dense<W: Element>(packed: Packed, words: View<W, 2>, out: ViewMut<W, 1>) {
    // SAFETY: a vector is loaded only if it has a word, and the caller vouches for the rest.
    unsafe {
        compact(packed, out, |start| {
            move |first, _| Vector::load(words.as_ptr().add(start + first as usize).cast()).into()
        })
    }
}

/// Writes a value for each position that has a bit. Given where a round starts, `load` gives a function from a place in
/// it, and a count, to a vector that starts with those values.
#[inline(always)]
unsafe fn compact<T: Element, L: Fn(u32, usize) -> Words>(
    (bits, counts, ends): Packed,
    out: ViewMut<T, 1>,
    load: impl Fn(usize) -> L,
) {
    let before = |block: usize| if block == 0 { 0 } else { ends[block - 1] as usize };
    if is_alone() {
        let (span, starts) = own_span(bits.len() * WORD);
        let mut found = before(span);
        for start in starts {
            let (mut word, load) = (bits[start / WORD], load(start));
            while word != 0 {
                // SAFETY: the vector starts with a value.
                out.set(found, unsafe { load(word.trailing_zeros(), 1).get(0) });
                (found, word) = (found + 1, word & (word - 1));
            }
        }
        return;
    }
    let (round, lane) = (thread::index_1d() / WARP_SIZE as usize, warp::lane_id() as usize);
    if round * WARP_SIZE as usize >= bits.len() {
        return;
    }
    // Before the round come whole blocks of the first pass, then spans, then rounds.
    let (span, spans) = (round / ROUNDS, (crate::THREADS / WARP_SIZE) as usize);
    let word = |round: usize| bits[round * WARP_SIZE as usize + lane];
    let words: [u32; ROUNDS] = core::array::from_fn(|back| word(round - back.min(round % ROUNDS)));
    let (blocks, mut earlier) = (before(span / spans), counts[span - lane.min(span % spans)]);
    earlier = if (1..=span % spans).contains(&lane) { earlier } else { 0 };
    for (back, word) in words.into_iter().enumerate().skip(1) {
        earlier += if back <= round % ROUNDS { word.count_ones() } else { 0 };
    }
    let found = blocks + warp::sum(ALL_LANES, earlier) as usize;
    // SAFETY: the output has room for the round's values, and the whole warp is here.
    unsafe { compact_round(words[0], out.as_ptr().add(found), load(round * ROUND)) }
}

/// Writes the values of a round that have bits. They gather in shared memory, a piece at a time, so
/// that both the loads and the stores are vectors.
#[inline(always)]
unsafe fn compact_round<T: Element>(word: u32, out: *mut T, load: impl Fn(u32, usize) -> Words) {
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
        let mut loads = [(0, 0, Words::UNSET); IN_FLIGHT];
        let loads = &mut loads[..(piece / width / WARP_SIZE) as usize];
        for (number, (kept, place, values)) in (0..).zip(loads.iter_mut()) {
            let at = first + (number * WARP_SIZE + lane) * width;
            let [word, before] = warp::shuffle(ALL_LANES, [word, through - own], at / WORD as u32);
            let bit = at % WORD as u32;
            *kept = word >> bit & ((1 << width) - 1);
            *place = before + (word & ((1 << bit) - 1)).count_ones() - done;
            if *kept != 0 {
                *values = load(at, width as usize);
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
                        let mut value = Vector::UNSET;
                        value.set(0, values.get::<T>(k));
                        value.store_part(next.cast(), size);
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
