//! Our arrays, as Python sees them.

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use npyz::DType as Descr;
use pyo3::exceptions::{PyAttributeError, PyBufferError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple};

use super::capsule;
use crate::array::DynArray;
use crate::copy;
use crate::device::Device;
use crate::error::Result;
use crate::interop;
use crate::layout::{Layout, Order};
use crate::npy::descr;
use crate::raw::{Item, RawArray};

/// A device array for Python, such as a gufunc's result on a GPU. `cupy.asarray`, `torch.from_dlpack` and their
/// like use it in place, once it is ready.
#[pyclass(frozen, module = "ndcuda")]
pub struct Array(pub DynArray);

impl Array {
    /// A new array in host memory, and the same as a host operand.
    pub(super) fn on_host(shape: &[usize], dtype: &crate::DType) -> Result<(Self, RawArray)> {
        let raw = RawArray::allocate(
            &Device::cpu(),
            Layout::dense(shape, dtype.size(), Order::C)?,
            Item::of_dtype(dtype),
        )?;
        let host = RawArray::on_host(raw.address(), raw.layout.clone(), raw.item);
        Ok((Self(DynArray::with_dtype(raw, dtype.clone())), host))
    }

    /// An array in host memory, as NumPy's.
    pub(super) fn into_numpy(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let asarray = py.import("numpy")?.getattr("asarray")?;
        let descr @ Descr::Record(_) = descr::from_dtype(self.0.dtype().item())? else {
            return asarray.call1((self,));
        };
        // NumPy takes a record's padding for fields, with names that may clash, unless it is read as a file's would be.
        let (interface, bytes) =
            (self.interface(py, false)?, py.import("types")?.call_method0("SimpleNamespace")?);
        interface.del_item("descr")?;
        bytes.setattr("__array_interface__", interface)?;
        bytes.setattr("owner", self)?;
        let dtype = py.import("numpy.lib.format")?.call_method1("descr_to_dtype", (literal(py, &descr)?,))?;
        asarray.call1((bytes,))?.call_method1("view", (dtype,))
    }

    fn download(&self, py: Python) -> Result<Self> {
        let (array, host) = Self::on_host(self.0.shape(), &self.0.dtype())?;
        py.detach(|| self.0.raw.await_consumers().and_then(|()| copy::copy(&host, &self.0.raw)))
            .map(|()| array)
    }

    fn interface<'py>(&self, py: Python<'py>, on_gpu: bool) -> PyResult<Bound<'py, PyDict>> {
        if self.0.device().properties().is_gpu() != on_gpu {
            return Err(PyAttributeError::new_err(format!("the array is on {}", self.0.device())));
        }
        let (dtype, interface, mut layout) = (self.0.dtype(), PyDict::new(py), self.0.raw.layout.clone());
        layout.field(0, &dtype.sub_shape(), dtype.item().size())?;
        match descr::from_dtype(dtype.item())? {
            Descr::Plain(plain) => interface.set_item("typestr", plain.to_string())?,
            record => {
                interface.set_item("typestr", format!("|V{}", layout.item_size))?;
                interface.set_item("descr", literal(py, &record)?)?;
            }
        }
        py.detach(|| self.0.raw.hand_over())?;
        interface.set_item("shape", PyTuple::new(py, &layout.shape)?)?;
        interface.set_item(
            "strides",
            (!layout.is_contiguous(Order::C)).then(|| PyTuple::new(py, &layout.strides)).transpose()?,
        )?;
        interface
            .set_item("data", (if on_gpu && self.0.is_empty() { 0 } else { self.0.address() }, false))?;
        interface.set_item("stream", py.None())?;
        interface.set_item("version", 3).map(|()| interface)
    }
}

fn literal<'py>(py: Python<'py>, descr: &Descr) -> PyResult<Bound<'py, PyAny>> {
    py.import("ast")?.call_method1("literal_eval", (descr::literal(descr),))
}

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// A copy on the host.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.download(py)?.into_numpy(py)
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(py.detach(|| self.0.raw.await_consumers().map(|()| format!("{:?}", self.0)))?)
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.interface(py, true)
    }

    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.interface(py, false)
    }

    /// Without this, `numpy.asarray` would quietly make an array of one object.
    #[pyo3(signature = (*_arguments, **_options))]
    fn __array__(&self, _arguments: &Bound<PyTuple>, _options: Option<&Bound<PyDict>>) -> PyResult<()> {
        Err(pyo3::exceptions::PyTypeError::new_err("the array is on a GPU: copy it with `numpy()`"))
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        let device = interop::device_of(self.0.device());
        (device.device_type.0, device.device_id)
    }

    /// The array is ready for any stream when this returns.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables, reason = "the export waits")] stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let copied = match dl_device.filter(|&wanted| wanted != self.__dlpack_device__()) {
            Some((kind, _)) if kind == DLDeviceType::CPU.0 && copy != Some(false) => {
                Some(self.download(py)?.0)
            }
            Some(_) => return Err(PyBufferError::new_err(format!("the array is on {}", self.0.device()))),
            None if copy == Some(true) => Some(
                py.detach(|| self.0.raw.await_consumers().and_then(|()| self.0.to_contiguous(Order::C)))?,
            ),
            None => None,
        };
        let (array, flags) =
            copied.as_ref().map_or((&self.0, DlpackFlags::empty()), |copy| (copy, DlpackFlags::IS_COPIED));
        match max_version {
            Some((1.., _)) => capsule::export::<DLManagedTensorVersioned>(py, array, flags),
            _ => capsule::export::<DLManagedTensor>(py, array, flags),
        }
    }
}
