use ndcuda::kernel::*;

pub const BINS: usize = 256;

#[kernel]
pub fn sample(seed: u64, out: ViewMut<u8, 1>) {
    out.fill_with(|[i]| (128.0 + 30.0 * Rng::new(seed, i as u64).normal::<f32>()) as u8);
}

/// Each block, of a thread a bin, counts in shared memory and then adds its counts to everyone's.
#[kernel]
pub fn count(values: View<u8, 1>, totals: ViewMut<u32, 1>) {
    let (counts, bin) = (shared_array![u32; BINS], thread::thread_idx_x());
    counts.set(bin, 0);
    thread::sync_threads();
    for i in thread::grid_stride(values.len()) {
        counts.atomic(values[i]).fetch_add(1);
    }
    thread::sync_threads();
    totals.atomic(bin).fetch_add(counts.get(bin));
}
