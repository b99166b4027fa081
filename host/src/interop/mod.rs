//! Sharing memory, streams and kernels with other CUDA code, without copies.

mod dlpack;
mod pointers;
mod ptx;

pub use dlpack::Imported;
#[cfg(feature = "python")]
pub(crate) use dlpack::{Managed, device_of, export, import};
pub use dlpark::DlpackFlags;
pub use dlpark::ffi::DLManagedTensorVersioned;
#[cfg(feature = "python")]
pub(crate) use pointers::{check_writable, wrap};
pub use ptx::{Argument, PtxKernel};

pub use crate::backend::RawStream;
