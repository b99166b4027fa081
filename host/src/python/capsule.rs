//! DLPack tensors in Python's capsules.

use std::ffi::CStr;
use std::ptr::NonNull;

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule};

use crate::array::DynArray;
use crate::device::Device;
use crate::error::ErrorKind;
use crate::interop::{self, Imported, Managed};

/// The names of a capsule that holds a tensor, before and after a consumer takes it.
pub trait Capsule: Managed {
    const NAME: &'static CStr;
    const USED: &'static CStr;
}

impl Capsule for DLManagedTensor {
    const NAME: &'static CStr = c"dltensor";
    const USED: &'static CStr = c"used_dltensor";
}

impl Capsule for DLManagedTensorVersioned {
    const NAME: &'static CStr = c"dltensor_versioned";
    const USED: &'static CStr = c"used_dltensor_versioned";
}

pub fn export<'py, M: Capsule>(
    py: Python<'py>,
    array: &DynArray,
    flags: DlpackFlags,
) -> PyResult<Bound<'py, PyCapsule>> {
    unsafe extern "C" fn drop_unused<M: Capsule>(capsule: *mut ffi::PyObject) {
        // SAFETY: while the capsule has its first name, it owns the tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
                let tensor = ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>();
                (*tensor).deleter().inspect(|deleter| deleter(tensor));
            }
        }
    }
    // The export waits for the array. A pointer cannot leave `detach`, but its address can.
    let address =
        py.detach(|| interop::export::<M>(&array.raw, &array.dtype(), flags).map(NonNull::expose_provenance));
    let tensor = address.map(NonNull::with_exposed_provenance).map_err(|error| match error.kind() {
        ErrorKind::Type | ErrorKind::Shape => PyBufferError::new_err(error.to_string()),
        _ => error.into(),
    })?;
    // SAFETY: the name says what the pointer is, and the destructor frees it unless a consumer has taken it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, tensor, M::NAME, Some(drop_unused::<M>)) }
}

impl Imported {
    /// Uses in place any Python array that has `__dlpack__`, which makes it ready for the current stream.
    ///
    /// # Errors
    /// If it has not, or its device or element type is unknown.
    ///
    /// # Safety
    /// Nothing else may write the array meanwhile, or read it while the result is written.
    pub unsafe fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        let (py, (kind, ordinal)): (_, (u32, usize)) =
            (object.py(), object.call_method0("__dlpack_device__")?.extract()?);
        let on_gpu = [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&DLDeviceType(kind));
        let stream =
            on_gpu.then(|| Device::cuda(ordinal)).transpose()?.map(|gpu| gpu.timeline().queue.as_raw().0);
        let options = [("stream", stream)].into_py_dict(py)?;
        let newer = options.copy()?;
        newer.set_item("max_version", (1, 0))?;
        // The protocol's own way to meet a producer from before version 1.
        let capsule = match object.call_method("__dlpack__", (), Some(&newer)) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                object.call_method("__dlpack__", (), Some(&options))
            }
            capsule => capsule,
        }?;
        let capsule = capsule.cast::<PyCapsule>()?;
        if capsule.is_valid_checked(Some(DLManagedTensor::NAME)) {
            consume::<DLManagedTensor>(capsule)
        } else {
            consume::<DLManagedTensorVersioned>(capsule)
        }
    }
}

fn consume<M: Capsule>(capsule: &Bound<PyCapsule>) -> PyResult<Imported> {
    let (tensor, used): (_, &'static CStr) = (capsule.pointer_checked(Some(M::NAME))?, M::USED);
    // SAFETY: a capsule of that name holds such a tensor, which renaming it makes ours. Its producer was told
    // our stream.
    unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr());
        Ok(interop::import::<M>(tensor.cast())?)
    }
}
