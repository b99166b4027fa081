//! Kernels in a crate of their own.
#![no_std]

use ndcuda::kernel::*;

/// A kernel in rust-cuda's style, with `cuda_std::prelude::*` swapped for the import above.
///
/// # Safety
/// `total` must have room for as many elements as `left` has.
#[kernel]
#[allow(improper_ctypes_definitions, clippy::unnecessary_cast)]
pub unsafe fn vector_sum(left: &[f32], right: &[f32], total: *mut f32) {
    let index = thread::index_1d() as usize;
    if index < left.len() {
        // SAFETY: the index is in bounds, and is this thread's alone.
        let slot = unsafe { &mut *total.add(index) };
        *slot = left[index] + GpuFloat::sqrt(right[index]);
    }
}

/// Depends on one of the crate's features, and on one of its dependencies.
#[ufunc]
pub fn scaled_norm(value: c64) -> f32 {
    num_complex::Complex::norm_sqr(&value) * if cfg!(feature = "triple") { factors::FACTOR } else { 1.0 }
}

/// The energy of a pair of particles.
pub trait Potential: Element {
    /// Its value at a distance.
    fn energy(&self, distance: f32) -> f32;
}

/// Each particle's energy with all the others, for whichever potential another crate supplies.
#[kernel]
pub fn energies<P: Potential, const D: usize>(
    potential: P,
    positions: View<[f32; D], 1>,
    out: ViewMut<f32, 1>,
) {
    out.fill_with(|[i]| {
        let squared = |other: [f32; D]| (0..D).map(|k| (other[k] - positions[i][k]).powf(2.0)).sum::<f32>();
        positions.iter().map(|other| potential.energy(squared(other).sqrt())).sum()
    });
}
