//! What ndcuda kernels are written with: views, records, threads, teams and maths.
//!
//! Kernel code is compiled twice, to PTX and for the CPU, and imports [`kernel`] both times. A
//! kernel crate depends on this crate under the name `ndcuda`, so that the same source works there
//! and in an application.
#![no_std]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[doc(hidden)]
pub mod arch;
#[doc(hidden)]
pub mod arg;
mod atomic;
mod boolean;
mod complex;
#[doc(hidden)]
pub mod divisor;
#[cfg(not(target_arch = "nvptx64"))]
pub mod dtype;
mod element;
#[doc(hidden)]
pub mod entry;
#[doc(hidden)]
pub mod fault;
mod field;
mod float;
mod grid;
#[doc(hidden)]
pub mod gufunc;
#[doc(hidden)]
pub mod lattice;
pub mod number;
mod random;
pub mod shared;
mod text;
pub mod thread;
#[doc(hidden)]
pub mod tile;
#[doc(hidden)]
pub mod vector;
pub mod view;
pub mod warp;

/// Everything that kernel code needs: `use ndcuda::kernel::*`.
pub mod kernel {
    #[cfg(not(target_arch = "nvptx64"))]
    pub use std::{print, println};

    #[cfg(target_arch = "nvptx64")]
    pub use crate::{print, println};
    pub use half::{bf16, f16};
    pub use ndcuda_macros::{KernelArg, Record, gufunc, instantiate, kernel, ufunc};
    pub use num_complex::{Complex, Complex32 as c64, Complex64 as c128};

    #[doc(inline)]
    pub use crate::arg::{Constant, KernelArg};
    pub use crate::atomic::Atomic;
    pub use crate::boolean::Bool;
    pub use crate::complex::ComplexFloat;
    pub use crate::element::Element;
    pub use crate::field::Field;
    pub use crate::float::{Float, Float as GpuFloat};
    pub use crate::grid::Grid;
    #[doc(inline)]
    pub use crate::gufunc::sequence::{Sequence, indices};
    #[doc(inline)]
    pub use crate::gufunc::team::Team;
    pub use crate::number::{Number, Real};
    pub use crate::random::Rng;
    pub use crate::text::{Text, TextTooLong};
    pub use crate::view::{Indexed, Integer, Out, Slice, TeamOut, View, ViewMut};
    pub use crate::{shared, shared_array, thread, warp};

    /// The path by which generated code reaches this crate, whichever crate `ndcuda` names.
    #[doc(hidden)]
    pub mod __device {
        #[cfg(not(target_arch = "nvptx64"))]
        pub use crate::dtype;
        pub use crate::{arg, entry, gufunc};
    }
}
