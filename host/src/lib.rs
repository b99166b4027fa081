//! Numba-style GPU programming in Rust: N-dimensional device arrays and records, kernels, transpose
//! and gufuncs. Kernels are plain Rust, and also run on the CPU.
//!
//! ```
//! use ndcuda::kernel::*;
//! use ndcuda::prelude::*;
//!
//! #[gufunc("(n)->()")]
//! fn row_sum(team: Team, x: View<f32, 1>) -> f32 {
//!     team.sum(x)
//! }
//!
//! # fn main() -> ndcuda::Result<()> {
//! let device = Device::simulator();
//! let x = device.to_device(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?.reshape([2, 3])?;
//! assert_eq!(row_sum.call((&x,))?.to_vec()?, [6.0, 15.0]);
//! assert_eq!(row_sum.call((x.view().transpose(),))?.to_vec()?, [5.0, 7.0, 9.0]);
//! # Ok(()) }
//! ```
//!
//! Host code imports [`prelude`], and kernel code imports [`kernel`].

mod array;
mod backend;
mod copy;
mod device;
mod error;
mod gufunc;
pub mod interop;
mod launch;
mod layout;
mod literal;
mod memory;
#[cfg(feature = "npy")]
pub mod npy;
mod operand;
pub mod ops;
mod pinned;
mod plan;
mod pool;
#[cfg(feature = "python")]
pub mod python;
mod raw;
mod shadow;
mod stream;
mod workers;

pub use array::{
    ArrayBase, Borrowed, BorrowedMut, DeviceArray, DeviceView, DeviceViewMut, Dyn, DynArray, DynView,
    DynViewMut, ElementType, Fields, Owned, Storage, StorageMut, Zip, concatenate, stack,
};
pub use backend::Resources;
pub use device::{Device, DeviceKind, MemoryUsage, Properties};
pub use error::{Cause, Error, ErrorKind, KernelFault, Result};
pub use gufunc::{Call, Caller, Inputs, Outputs};
pub use launch::{Arguments, Cooperative, Launch, LaunchConfig};
pub use layout::{Integers, MAX_NDIM, NewAxis, Order, Slice, SliceItem};
pub use ndarray;
pub use ndcuda_device::dtype::{DType, FieldType, RecordType};
pub use ndcuda_device::kernel;
pub use ndcuda_device::number::NumberType;
pub use operand::{ArrayLike, ArrayLikeMut, Input};
pub use pinned::PinnedArray;
pub use stream::{Event, Graph, Stream};

/// Everything that host code usually needs: `use ndcuda::prelude::*`.
pub mod prelude {
    pub use crate::kernel::{Bool, Text, bf16, c64, c128, f16};
    pub use crate::{
        Call, Cooperative, Device, DeviceArray, DeviceView, DeviceViewMut, Launch, LaunchConfig, NewAxis,
        Order, s,
    };
}

/// The manual's examples, compiled and run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/getting-started.md")]
    struct GettingStarted;
    #[doc = include_str!("../../docs/debugging.md")]
    struct Debugging;
    #[doc = include_str!("../../docs/streams.md")]
    struct Streams;
    #[doc = include_str!("../../docs/interop.md")]
    struct Interop;
    #[doc = include_str!("../../docs/from-numba.md")]
    struct FromNumba;
    #[doc = include_str!("../../docs/from-rust-cuda.md")]
    struct FromRustCuda;
    #[doc = include_str!("../../docs/arrays.md")]
    struct Arrays;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/gufuncs.md")]
    struct Gufuncs;
}
