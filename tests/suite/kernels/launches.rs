//! Kernels that use threads, shared memory and maths, and kernels that fail.

use ndcuda::kernel::*;

#[kernel]
pub fn number_cells(out: ViewMut<u32, 3>) {
    let ([x, y, z], [depth, height, width]) = (thread::index_3d(), out.shape());
    if x < width && y < height && z < depth {
        out.set((z, y, x), out.get((z, y, x)) + (x + 100 * y + 10_000 * z) as u32);
    }
}

/// Reverses each block's values through static shared memory, then rotates them through dynamic.
#[kernel(T = [u8, f64], N = [64, 1024])]
pub fn reverse_and_rotate<T: Element, const N: usize>(values: ViewMut<T, 1>) {
    let (first, unused, second) = (shared_array![T; N], shared_array![T; N], shared::dynamic::<T>());
    let (lane, i) = (thread::thread_idx_x() as usize, thread::index_1d());
    first.set(lane, values.get(i));
    unused.set(lane, values.get(i - lane));
    thread::sync_threads();
    second.set(second.len() - N + lane, first.get(N - 1 - lane));
    thread::sync_threads();
    values.set(i, second.get(second.len() - N + (lane + 1) % N));
}

#[kernel]
pub fn warp_sums(values: ViewMut<f64, 1>) {
    let mut total = values.get(thread::index_1d());
    for distance in [1, 2, 4, 8, 16] {
        total += warp::shuffle(u32::MAX, total, warp::lane_id() ^ distance);
    }
    values.set(thread::index_1d(), total);
}

#[kernel(T = [f16, f32, f64])]
pub fn maths<T: Float>(x: T, out: ViewMut<T, 1>) {
    let two = T::of(2.0);
    #[rustfmt::skip]
    let values = [
        (-x).abs(), x.max(two), x.min(two), x.copysign(-two), x.mul_add(x, two),
        (-x).floor(), (x + two).ceil(), (-x - two).trunc(), T::of(2.5).round(), T::of(2.5).round_ties_even(),
        x.sqrt(), x.cbrt(), x.hypot(two), x.powf(two), x.exp(), x.exp2(), x.exp_m1(), x.ln(), x.ln_1p(), x.log2(), x.log10(),
        x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(two),
        x.sinh(), x.cosh(), x.tanh(), (x + two).asinh(), (x + two).acosh(), x.atanh(),
        x.erf(), x.erfc(), x.gamma(), (x + two + two).lgamma(),
    ];
    values.iter().enumerate().for_each(|(i, &value)| out.set(i, value));
}

#[kernel]
pub fn low_bits(x: f64, bytes: ViewMut<u8, 1>, pairs: ViewMut<u16, 1>, words: ViewMut<u32, 1>) {
    let (double, single) = (x * x, x as f32 * x as f32);
    bytes.set(0, double.to_bits() as u8);
    bytes.set(1, single.to_bits() as u8);
    bytes.set(2, f16::from_f32(single).to_bits() as u8);
    pairs.set(0, double.to_bits() as u16);
    pairs.set(1, single.to_bits() as u16);
    words.set(0, double.to_bits() as u32);
}

#[kernel]
pub fn high_halves(out: ViewMut<u32, 1>, first: i32) {
    for i in i64::from(first)..out.len() as i64 {
        out.set(i as usize, (((u64::from(i as u32) * 32_786_010) >> 32) as u32).wrapping_mul(20_042));
    }
}

pub const BAD_INDEX_LINE: u32 = line!() + 5;

#[kernel]
pub fn gather(out: ViewMut<i32, 1>, values: View<i32, 1>, indices: &[u32]) {
    let i = thread::index_1d();
    let value = values.get(indices[i] as usize);
    // Threads that have not failed must not wait here for the one that has.
    thread::sync_threads();
    out.set(i, value);
}

#[kernel]
pub fn insist(on: i32) {
    assert!(on > 0, "expected a positive number");
}

#[kernel]
pub fn increment(value: ViewMut<u8, 0>) {
    value.write(value.read() + 1);
}

pub mod namesake {
    use ndcuda::kernel::*;

    #[kernel]
    pub fn increment(value: ViewMut<u8, 0>, increment: u8) {
        value.write(value.read() + increment);
    }
}

/// Namesakes from one place in the source, with types that a macro passes on.
macro_rules! made {
    ($($module:ident: $by:literal, $pair:ty;)*) => {$(
        pub mod $module {
            use ndcuda::kernel::*;

            #[ufunc]
            pub fn divide(x: u8) -> $pair {
                (x / $by, x % $by)
            }
        }
    )*};
}
made! {
    thirds: 3, (u8, u8);
    fifths: 5, (u8, u8);
}

#[kernel]
pub fn nothing(_a: View<f32, 1>, _b: View<f32, 1>, _c: ViewMut<f32, 1>) {}

/// Counts the places where an array is not its index modulo 251, after undoing a transpose.
#[gufunc("(n),(),()->()")]
pub fn count_mismatches(team: Team, row: View<u8, 1>, first: u64, step: u64) -> u64 {
    team.sum(row.enumerate().map(|(i, value)| u64::from((first + i as u64 * step) % 251 != u64::from(value))))
}

#[kernel]
pub fn fill_modulo(out: ViewMut<u8, 1>) {
    for i in thread::grid_stride(out.len()) {
        out.set(i, (i % 251) as u8);
    }
}
