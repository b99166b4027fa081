//! What ndcuda kernels are written with: views, records, threads, teams and maths.
//!
//! Kernel code is compiled twice, to PTX and for the CPU, and imports [`kernel`] both times. A
//! kernel crate depends on this crate under the name `ndcuda`, so that the same source works there
//! and in an application.
#![no_std]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod arch;
pub mod arg;
mod boolean;
pub mod divisor;
#[cfg(not(target_arch = "nvptx64"))]
pub mod dtype;
mod element;
pub mod entry;
pub mod fault;
mod field;
mod float;
pub mod gufunc;
pub mod number;
pub mod shared;
mod text;
pub mod thread;
pub mod vector;
pub mod view;
pub mod warp;

/// Everything that kernel code needs: `use ndcuda::kernel::*`.
pub mod kernel {
    pub use half::{bf16, f16};
    pub use ndcuda_macros::{KernelArg, Record, gufunc, kernel, ufunc};
    pub use num_complex::{Complex, Complex32 as c64, Complex64 as c128};

    pub use crate::arg::KernelArg;
    pub use crate::boolean::Bool;
    pub use crate::element::Element;
    pub use crate::field::Field;
    pub use crate::float::{Float, Float as GpuFloat};
    pub use crate::gufunc::sequence::{Sequence, indices};
    pub use crate::gufunc::team::Team;
    pub use crate::number::{Number, Real};
    pub use crate::text::{Text, TextTooLong};
    pub use crate::view::{Indexed, Out, TeamOut, View, ViewMut};
    pub use crate::{shared, shared_array, thread, warp};

    /// The path by which generated code reaches this crate, whichever crate `ndcuda` names.
    #[doc(hidden)]
    pub mod __device {
        #[cfg(not(target_arch = "nvptx64"))]
        pub use crate::dtype;
        pub use crate::{arg, entry, gufunc};
    }
}
