//! Kernels that make numbers: casts and ranges.

use ndcuda::arch::global;
use ndcuda::arg::by_value;
use ndcuda::kernel::*;
use ndcuda::number::NumberType;
use ndcuda::vector::Vector;

use ndcuda::lattice::Lattice;

use crate::THREADS;

/// The runs that a thread of [`cast`] converts.
pub const RUNS: usize = 4;

/// How many elements a run has when both sides are dense: a vector of the wider type.
pub const fn run_len(to: usize, from: usize) -> usize {
    Vector::SIZE / if to > from { to } else { from }
}

/// One launch of [`cast`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cast {
    /// A position for each run. The quantities are its destination and source addresses.
    pub lattice: Lattice<2>,
    /// The source's type.
    pub from: NumberType,
    /// Whether a run is [`run_len`] elements, rather than one. It is one in blocks of one thread.
    pub vectors: bool,
}
by_value!([] Cast);

/// Converts numbers to `T`.
///
/// # Safety
/// The addresses must be valid and aligned to the size of a run, and no destination may be another's.
#[kernel(T = [Bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128])]
pub unsafe fn cast<T: Number>(Constant(&Cast { ref lattice, from, vectors }): Constant<Cast>) {
    if let Some(lines) = lattice.lines() {
        macro_rules! dispatch {
            ($($variant:ident $type:ty, $name:literal;)*) => {
                match from { $(NumberType::$variant => convert_line::<$type, T> as unsafe fn(_, _, _)),* }
            };
        }
        let convert = ndcuda::with_number_types!(dispatch);
        // SAFETY: passed on to the caller.
        return lines.for_each(|(places, len)| unsafe { convert(places, lattice.strides[0], len) });
    }
    let first = thread::block_idx_x() * THREADS * RUNS as u32 + thread::thread_idx_x();
    // A thread past the end converts the last run again, and does not store it.
    let positions: [u32; RUNS] = core::array::from_fn(|run| first + run as u32 * THREADS);
    let places = positions.map(|position| lattice.locate(position.min(lattice.len - 1)));
    let live = positions.map(|position| position < lattice.len);
    macro_rules! dispatch {
        ($($variant:ident $type:ty, $name:literal;)*) => {
            match from {
                $(NumberType::$variant if vectors => convert_vectors::<$type, T>(&places, &live),
                NumberType::$variant => convert_singly::<$type, T>(&places, &live),)*
            }
        };
    }
    // SAFETY: passed on to the caller.
    unsafe { ndcuda::with_number_types!(dispatch) }
}

unsafe fn convert_line<S: Number, T: Number>([to, from]: [u64; 2], steps: [i64; 2], len: usize) {
    let (to, from, dense) =
        (global::<T>(to), global::<S>(from), [size_of::<T>() as i64, size_of::<S>() as i64]);
    let convert = |[to_step, from_step]: [i64; 2], index: usize| {
        let offset = |step: i64| index as isize * step as isize;
        // SAFETY: as for `cast`.
        unsafe { to.byte_offset(offset(to_step)).write(from.byte_offset(offset(from_step)).read().convert()) }
    };
    // Constant steps let the loop vectorise.
    match steps == dense {
        true => (0..len).for_each(|index| convert(dense, index)),
        false => (0..len).for_each(|index| convert(steps, index)),
    }
}

#[inline(always)]
unsafe fn convert_singly<S: Number, T: Number>(places: &[[u64; 2]; RUNS], live: &[bool; RUNS]) {
    // SAFETY: as for `cast`.
    let values = places.map(|[_, from]| unsafe { global::<S>(from).read() });
    for run in 0..RUNS {
        if live[run] {
            // SAFETY: as for `cast`.
            unsafe { global::<T>(places[run][0]).write(values[run].convert()) };
        }
    }
}

#[inline(always)]
unsafe fn convert_vectors<S: Number, T: Number>(places: &[[u64; 2]; RUNS], live: &[bool; RUNS]) {
    let len = const { run_len(size_of::<T>(), size_of::<S>()) };
    // SAFETY: as for `cast`; `len` of either type fit a vector.
    unsafe {
        let sources = places.map(|[_, from]| Vector::load_part(global(from), len * size_of::<S>()));
        for run in 0..RUNS {
            let mut vector = Vector::UNSET;
            for lane in 0..len {
                vector.set::<T>(lane, sources[run].get::<S>(lane).convert());
            }
            if live[run] {
                vector.store_part(global(places[run][0]), len * size_of::<T>());
            }
        }
    }
}

/// Fills `out` with `start`, `start + step`, and so on. Integers wrap, which gives the right value
/// wherever that fits.
#[kernel(T = [i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64])]
pub fn arange<T: Real>(out: ViewMut<T, 1>, start: T, step: T) {
    let integer = T::TYPE.is_integer();
    out.fill_with(|[index]| {
        if integer {
            start.convert::<u64>().wrapping_add(step.convert::<u64>().wrapping_mul(index as u64)).convert()
        } else {
            (start.convert::<f64>() + step.convert::<f64>() * index as f64).convert()
        }
    });
}
