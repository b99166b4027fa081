//! Kernels that use each part of the device library.

use ndcuda::kernel::warp::ALL_LANES;
use ndcuda::kernel::*;
use ndcuda_test_kernels::{Potential, energies};

use super::records::Odd;

#[kernel]
pub fn last_thread(out: ViewMut<u64, 1>) {
    if thread::index_1d() + 1 == thread::num_threads_1d() {
        out.set(0, thread::index_1d() as u64);
    }
}

#[kernel]
pub fn count_visits(flat: ViewMut<u32, 2>, deep: ViewMut<u32, 3>) {
    let ([height, width], [c, b, a]) = (flat.shape(), deep.shape());
    if thread::index_3d()[2] == 0 {
        for [x, y] in thread::grid_stride_2d([width, height]) {
            flat.set((y, x), flat.get((y, x)) + 1);
        }
    }
    for [x, y, z] in thread::grid_stride_3d([a, b, c]) {
        deep.set((z, y, x), deep.get((z, y, x)) + 1);
    }
}

#[kernel(N = [1, 2, 4])]
pub fn number<const N: usize>(out: ViewMut<u64, N>) {
    out.fill_with(|index| {
        index.iter().zip(out.shape()).fold(0, |flat, (&at, extent)| flat * extent + at) as u64
    });
}

#[kernel]
pub fn repeat_places(out: ViewMut<[u32; 20], 2>) {
    out.fill_with(|[row, column]| [(row * out.shape()[1] + column) as u32; 20]);
}

/// Each block's first thread takes the lock in the first counter, and adds to the second.
#[kernel]
pub fn count_under_a_lock(counters: ViewMut<u32, 1>, times: u32) {
    if thread::thread_idx_x() == 0 {
        while counters.atomic(0).compare_exchange(0, 1).is_err() {}
        (0..times).for_each(|_| _ = counters.atomic(1).fetch_add(1));
        counters.atomic(0).store(0);
    }
}

/// Named like the key of a shared variable, with padding and an odd tail.
#[derive(Clone, Copy, Debug, PartialEq, Record)]
#[repr(C)]
pub struct Site {
    pub spin: u16,
    pub tag: [u8; 5],
}

/// In a grid of 1 × 2 blocks of 4 × 2 × 8 threads, each thread gets the site of its twin in the other block, then that of
/// its neighbour in the warp. It also counts the lanes whose spin is the same.
#[kernel]
pub fn trade_sites(grid: Grid, sites: ViewMut<Site, 2>, alike: ViewMut<u32, 2>) {
    let (block, row) = (thread::block_idx_y() as usize, thread::thread_idx_z() as usize);
    let column = (thread::thread_idx_y() * thread::block_dim_x() + thread::thread_idx_x()) as usize;
    let (tile, place) = (shared_array![Site; 8, 8], row * 8 + column);
    tile.set((row, column), sites.get((1 - block, place)));
    grid.sync();
    let site = warp::shuffle_xor(ALL_LANES, tile.get((row, column)), 1);
    sites.set((block, place), site);
    alike.set((block, place), warp::match_any(ALL_LANES, Site { tag: [0; 5], ..site }).count_ones());
}

/// Passes values through 160 KB of static shared memory, and some dynamic.
#[kernel]
pub fn large_shared(values: ViewMut<u32, 1>, room: ViewMut<u64, 0>) {
    let (first, second, third) =
        (shared_array![u32; 20_001], shared_array![u64; 10_000], shared::dynamic::<u32>());
    let (me, threads) = (thread::thread_idx_x() as usize, thread::block_dim_x() as usize);
    for i in (me..10_000).step_by(threads) {
        first.set(2 * i + 2, values.get(i));
        second.set(i, u64::from(values.get(i)) << 32);
        third.set(i, 7);
    }
    thread::sync_threads();
    for i in (me..10_000).step_by(threads) {
        values.set(i, first.get(20_000 - 2 * i) + (second.get(i) >> 31) as u32 + third.get(9_999 - i));
    }
    if me == 0 {
        room.write(third.len() as u64);
    }
}

#[kernel]
pub fn count_votes(out: ViewMut<u32, 2>) {
    let me = thread::thread_idx_x();
    let results = [
        thread::sync_threads_count(me.is_multiple_of(3)),
        thread::sync_threads_and(me < 70).into(),
        thread::sync_threads_and(me < 69).into(),
        thread::sync_threads_or(me == 69).into(),
        thread::sync_threads_or(me == 70).into(),
    ];
    results.iter().enumerate().for_each(|(k, &result)| out.set((me, k), result));
}

/// Each step moves every value one place on, across all blocks.
#[kernel]
pub fn rotate(grid: Grid, values: ViewMut<u32, 1>, steps: u32) {
    let me = thread::index_1d();
    for _ in 0..steps {
        let value = values.get(me);
        grid.sync();
        values.set((me + 1) % values.len(), value);
        grid.sync();
    }
}

/// The last block to finish adds up what all have left.
#[kernel]
pub fn last_block_sums(partials: ViewMut<u32, 1>, finished: ViewMut<u32, 0>, total: ViewMut<u32, 0>) {
    let (block, mut last) = (thread::block_idx_x(), false);
    if thread::thread_idx_x() == 0 {
        partials.set(block, block * block);
        thread::device_fence();
        last = finished.atomic(()).fetch_add(1) + 1 == thread::grid_dim_x();
        thread::system_fence();
    }
    if thread::sync_threads_or(last) {
        for i in (thread::thread_idx_x() as usize..partials.len()).step_by(thread::block_dim_x() as usize) {
            total.atomic(()).fetch_add(partials.get(i));
        }
    }
}

#[kernel]
pub fn warp_operations(out: ViewMut<u64, 2>) {
    let (me, lane) = (thread::thread_idx_x(), warp::lane_id());
    let (value, odd) = (u64::from(me) * 0x1_0000_0001, warp::ballot(ALL_LANES, lane % 2 == 1));
    let results = [
        warp::shuffle(ALL_LANES, value, 5),
        warp::shuffle_up(ALL_LANES, value, 3),
        warp::shuffle_xor(ALL_LANES, value, 6),
        odd.into(),
        warp::any(ALL_LANES, me == 40).into(),
        warp::all(ALL_LANES, me != 40).into(),
        warp::match_any(ALL_LANES, u64::from(lane % 3) << 40).into(),
        warp::match_all(ALL_LANES, me / 32).into(),
        warp::match_all(ALL_LANES, me / 4).into(),
        warp::sum(ALL_LANES, value),
        warp::max(ALL_LANES, me % 13).into(),
        warp::min(ALL_LANES, me + 2).into(),
        if lane % 2 == 1 { warp::sum(odd, me).into() } else { 0 },
        warp::reduce(ALL_LANES, me, |first, _| first).into(),
        (warp::active_mask() >> lane & 1).into(),
        warp::lanes_below().into(),
        if me < 32 { warp::shuffle_down(ALL_LANES, value, 3) } else { 0 },
    ];
    results.iter().enumerate().for_each(|(k, &result)| out.set((me, k), result));
}

/// Each thread offers its index modulo 7, to cells in shared memory or global.
#[kernel(T = [i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64])]
pub fn combine<T: Real>(cells: ViewMut<T, 1>, in_shared: bool) {
    let (me, near) = (thread::index_1d(), shared_array![T; 7]);
    if me < 7 && in_shared {
        near.set(me, cells.get(me));
    }
    thread::sync_threads();
    let (target, value) = (if in_shared { near } else { cells }, (me as u32 % 7).convert::<T>());
    target.atomic(0).fetch_add(value);
    target.atomic(1).fetch_sub(value);
    target.atomic(2).fetch_min(value);
    target.atomic(3).fetch_max(value);
    target.atomic(4).fetch_update(|old| old.plus(cells.atomic(5).load() * T::ZERO).plus(T::ONE));
    if target.atomic(5).compare_exchange(T::ZERO, T::ONE).is_ok() {
        target.atomic(6).store(target.atomic(6).swap(T::ZERO).plus(target.atomic(5).load()));
    }
    thread::sync_threads();
    if me < 7 && in_shared {
        cells.set(me, near.get(me));
    }
}

#[kernel(T = [u8, i32, u64])]
pub fn combine_bits<T: Real + core::ops::BitAnd>(cells: ViewMut<T, 1>) {
    let bit = 1u64 << (thread::index_1d() % 5);
    cells.atomic(0).fetch_and((!bit).convert());
    cells.atomic(1).fetch_or(bit.convert());
    cells.atomic(2).fetch_xor(bit.convert());
}

#[kernel]
pub fn float_extremes(cells: ViewMut<f32, 1>, values: View<f32, 1>) {
    cells.atomic(0).fetch_min(values[thread::index_1d()]);
    cells.atomic(1).fetch_max(values[thread::index_1d()]);
}

#[kernel]
pub fn take_tickets(counter: ViewMut<u32, 0>, tickets: ViewMut<u32, 1>) {
    tickets.set(thread::index_1d(), counter.atomic(()).fetch_add(1));
}

#[kernel(T = [f32, f64])]
pub fn roots<T: Float>(x: View<T, 1>, out: ViewMut<T, 1>) {
    out.fill_with(|[i]| x[i].sqrt());
}

#[kernel]
pub fn other_numbers(z: c64, half: bf16, out: ViewMut<c64, 1>) {
    // By their paths, because `num-complex`'s own methods come first on the CPU.
    let [exp, ln, root] = [ComplexFloat::exp(z), ComplexFloat::ln(z), ComplexFloat::sqrt(z)];
    let values = [
        z * z,
        z / z.conj(),
        c64::new(z.abs(), ComplexFloat::arg(z)),
        exp,
        ln,
        root,
        (half * half).convert(),
    ];
    values.iter().enumerate().for_each(|(i, &value)| out.set(i, value));
}

static PRIMES: [u32; 8] = [2, 3, 5, 7, 11, 13, 17, 19];

#[kernel]
pub fn look_up(keys: View<u8, 1>, table: Constant<[u32; 256]>, out: ViewMut<u32, 1>) {
    out.fill_with(|[i]| PRIMES[i % 8] * table[usize::from(keys[i])]);
}

#[kernel]
pub fn greet(x: f32, record: View<Odd, 0>) {
    println!("thread {:02} has {x:.2}, {:?} and 100%s", thread::index_1d(), { record.counts });
    if thread::index_1d() == 0 {
        println!("{:-<300}", "");
    }
}

/// A potential that the library has never heard of.
#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Spring {
    pub stiffness: f32,
}

impl Potential for Spring {
    fn energy(&self, distance: f32) -> f32 {
        0.5 * self.stiffness * distance * distance
    }
}

/// Namesakes from one place in the source.
macro_rules! springs {
    ($($module:ident: $axes:literal),*) => {$(
        pub mod $module {
            use super::*;

            instantiate!(pub spring_energies = energies<Spring, $axes>);
        }
    )*};
}
springs!(on_a_line: 1, in_a_plane: 2);

#[kernel]
pub fn random_words(seed: u64, stream: u64, block: u64, out: ViewMut<u32, 1>) {
    let mut random = Rng::at(seed, stream, block);
    (0..out.len()).for_each(|i| out.set(i, random.next_u32()));
}

/// Each row is two uniform numbers, then the normal pair that the same words give.
#[kernel(T = [f16, f32, f64])]
pub fn random_rows<T: Float>(seed: u64, out: ViewMut<T, 2>) {
    for row in thread::grid_stride(out.shape()[0]) {
        let mut random = Rng::new(seed, row as u64);
        let [first, second] = random.clone().normal_pair();
        let values = [random.uniform(), random.uniform(), first, second];
        values.iter().enumerate().for_each(|(k, &value)| out.set((row, k), value));
    }
}

/// Writes the length of a slice of the last axis of `x[-1].T`, then its first row.
#[kernel]
pub fn slices(
    x: View<i32, 3>,
    (has_start, start): (bool, isize),
    (has_stop, stop): (bool, isize),
    step: isize,
    out: ViewMut<i32, 1>,
) {
    let slice = Slice { start: has_start.then_some(start), stop: has_stop.then_some(stop), step };
    let part = x.permute([0, 2, 1]).row(-1).slice_axis(-1, slice).transpose().column(0);
    out.set(0, part.len() as i32);
    part.iter().enumerate().for_each(|(i, value)| out.slice(1..).set(i, value));
}

#[kernel(I = [i8, i64, u64])]
pub fn pick<I: Element + Integer>(values: View<i32, 1>, indices: View<I, 1>, out: ViewMut<i32, 1>) {
    out.fill_with(|[i]| values[indices[i]]);
}

#[kernel]
pub fn bump_packed(records: ViewMut<Odd, 1>) {
    let i = thread::index_1d();
    records.set_field(i, Odd::value, records.get_field(i, Odd::value) + 0.5);
}
