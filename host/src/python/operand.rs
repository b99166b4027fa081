//! Python's arrays, used where they are: by the CUDA array interface, NumPy's, or DLPack.

use ndcuda_device::dtype::DType;
use ndcuda_device::number::NumberType;
use npyz::{DType as Descr, TypeChar, TypeStr};
use py_literal::Value;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use smallvec::SmallVec;

use super::array::Array;
use crate::backend;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::interop::{self, Imported, RawStream};
use crate::layout::{Layout, PerAxis};
use crate::memory::Source;
use crate::npy::descr;
use crate::raw::{Item, Memory, RawArray};

/// One array of a call. Its Python object must outlive the call.
pub struct Operand {
    pub raw: RawArray,
    pub dtype: DType,
    read_only: bool,
    /// Where its owner queues work on it.
    stream: Option<RawStream>,
    /// Keeps the memory alive, where the object itself may not: a tensor, or the interface of one of NumPy's scalars.
    _owner: Option<Box<dyn Send + Sync>>,
}

impl Operand {
    pub fn new(object: &Bound<PyAny>) -> PyResult<Self> {
        let py = object.py();
        if let Ok(array) = object.cast::<Array>() {
            let (raw, dtype) = (array.get().0.raw.clone(), array.get().0.dtype());
            return Ok(Self { raw, dtype, read_only: false, stream: None, _owner: None });
        }
        let described = if let Some(interface) =
            object.getattr_opt(intern!(py, "__cuda_array_interface__"))?
        {
            Some(Self::from_interface(interface.cast()?, Some(object)))
        } else if let Some(interface) = object.getattr_opt(intern!(py, "__array_interface__"))? {
            // NumPy's own masked arrays leave the mask out of their interface.
            refuse_mask(object.hasattr(intern!(py, "_mask"))?)?;
            if !interface.get_item(intern!(py, "data")).is_ok_and(|data| data.is_instance_of::<PyTuple>()) {
                // Its memory is behind Python's buffer protocol.
                let array = py.import("numpy")?.call_method1("asarray", (object,))?;
                return Ok(Self { _owner: Some(Box::new(array.clone().unbind())), ..Self::new(&array)? });
            }
            Some(Self::from_interface(interface.cast()?, None))
        } else {
            None
        };
        match described {
            Some(Ok(operand)) => Ok(operand),
            // PyTorch and CuPy can describe `bfloat16` only in the other way.
            Some(Err(error)) if error.is_instance_of::<PyTypeError>(py) => {
                Self::from_dlpack(object).map_err(|_| error)
            }
            Some(Err(error)) => Err(error),
            None if object.hasattr(intern!(py, "__dlpack__"))? => Self::from_dlpack(object),
            None => {
                Err(PyTypeError::new_err(format!("expected an array, not {}", object.get_type().name()?)))
            }
        }
    }

    /// `on_gpu` is the object, if this is its CUDA array interface.
    fn from_interface(interface: &Bound<PyDict>, on_gpu: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let py = interface.py();
        let optional = |key| Ok::<_, PyErr>(interface.get_item(key)?.filter(|value| !value.is_none()));
        let required = |key| interface.as_any().get_item(key);
        refuse_mask(optional(intern!(py, "mask"))?.is_some())?;

        let typestr: TypeStr = required(intern!(py, "typestr"))?
            .extract::<&str>()?
            .parse()
            .map_err(|cause| error!(Type, "{cause}"))?;
        let descr = match optional(intern!(py, "descr"))?.filter(|_| typestr.type_char() == TypeChar::RawData)
        {
            Some(fields) => descr::parse(to_literal(&fields)?)?,
            None => Descr::Plain(typestr),
        };
        let dtype = native(&descr)?;
        let shape: PerAxis<usize> = required(intern!(py, "shape"))?
            .try_iter()?
            .map(|extent| extent?.extract())
            .collect::<PyResult<_>>()?;
        let strides: Option<Vec<isize>> =
            optional(intern!(py, "strides"))?.map(|strides| strides.extract()).transpose()?;
        let (address, read_only): (u64, bool) = required(intern!(py, "data"))?.extract()?;
        let (layout, item) =
            (Layout::foreign(&shape, strides.as_deref(), dtype.size())?, Item::of_dtype(&dtype));

        let Some(object) = on_gpu else {
            // One of NumPy's scalars describes a copy of itself, unless it is a record.
            let copy = interface.contains(intern!(py, "__ref"))? && !matches!(dtype, DType::Record(_));
            let (owner, read_only) = (Box::new(interface.clone().unbind()), read_only || copy);
            let raw = RawArray::on_host(address, layout, item);
            return Ok(Self { raw, dtype, read_only, stream: None, _owner: Some(owner) });
        };
        // An empty array has no address to say where it is, but its owner may know.
        let ordinal = match layout.len() {
            0 if object.hasattr(intern!(py, "__dlpack_device__"))? => {
                object.call_method0("__dlpack_device__")?.extract::<(u32, usize)>()?.1
            }
            0 => 0,
            _ => backend::ordinal_of(address)?,
        };
        let device = Device::cuda(ordinal)?;
        let stream = match optional(intern!(py, "stream"))?.map(|stream| stream.extract()).transpose()? {
            Some(0) => Err(error!(Value, "the CUDA array interface forbids a stream of 0"))?,
            Some(stream) => RawStream(stream),
            None if object.hasattr(intern!(py, "is_cuda"))? => {
                refuse_lazy_tensor(object)?;
                // Some versions call `bfloat16` by the name of `float16`.
                if dtype == DType::Number(NumberType::F16)
                    && object.getattr(intern!(py, "dtype"))?.str()? != "torch.float16"
                {
                    return Self::from_dlpack(object);
                }
                stream_of_torch(object)?
            }
            // Before version 3 nothing says when the array is ready, and JAX's may not be.
            None if required(intern!(py, "version"))?.lt(3)?
                && object.hasattr(intern!(py, "__dlpack__"))? =>
            {
                return Self::from_dlpack(object);
            }
            // Numba leaves its default stream unnamed.
            None => RawStream::LEGACY,
        };
        let raw = interop::wrap(&device, address, layout, item, Source::Lent)?;
        Ok(Self { raw, dtype, read_only, stream: Some(stream), _owner: None })
    }

    fn from_dlpack(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.hasattr(intern!(object.py(), "is_cuda"))? {
            refuse_lazy_tensor(object)?;
        }
        // SAFETY: a call checks that its operands do not overlap.
        let tensor = unsafe { Imported::from_python(object) }?;
        let (mut raw, dtype) = (tensor.view().raw, tensor.view().dtype());
        if raw.device().is_some_and(|device| !device.properties().is_gpu()) {
            raw.memory = Memory::Host { address: raw.buffer().address() };
        }
        let read_only = matches!(tensor, Imported::ReadOnly(_));
        Ok(Self { raw, dtype, read_only, stream: None, _owner: Some(Box::new(tensor)) })
    }

    pub fn check_writable(&self) -> Result<()> {
        ensure!(!self.read_only, Value, "the array is read-only");
        interop::check_writable(&self.raw.layout)
    }

    /// Whether the two arrays' ranges of memory meet.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let range = |raw: &RawArray| {
            let (base, span) = (raw.address() as isize - raw.layout.offset, raw.layout.span());
            base + span.start..base + span.end
        };
        let (ours, theirs) = (range(&self.raw), range(&other.raw));
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }
}

/// A description of fields. Its `repr` would not do: a name may be one of NumPy's strings.
fn to_literal(object: &Bound<PyAny>) -> PyResult<Value> {
    let items = || object.try_iter()?.map(|item| to_literal(&item?)).collect::<PyResult<_>>();
    Ok(if object.is_instance_of::<PyString>() {
        Value::String(object.extract()?)
    } else if object.is_instance_of::<PyList>() {
        Value::List(items()?)
    } else if object.is_instance_of::<PyTuple>() {
        Value::Tuple(items()?)
    } else {
        // A field's title can be anything.
        object.extract::<u64>().map_or(Value::None, |extent| Value::Integer(extent.into()))
    })
}

/// PyTorch's interface never names its stream.
fn stream_of_torch(object: &Bound<PyAny>) -> PyResult<RawStream> {
    let py = object.py();
    let stream = py
        .import(intern!(py, "torch.cuda"))?
        .call_method1(intern!(py, "current_stream"), (object.getattr(intern!(py, "device"))?,))?;
    Ok(RawStream(stream.getattr(intern!(py, "cuda_stream"))?.extract::<usize>()?.max(RawStream::LEGACY.0)))
}

/// PyTorch may only note that a tensor is conjugated or negated, and describe the memory without that.
fn refuse_lazy_tensor(object: &Bound<PyAny>) -> PyResult<()> {
    for (question, remedy) in
        [(intern!(object.py(), "is_conj"), "resolve_conj"), (intern!(object.py(), "is_neg"), "resolve_neg")]
    {
        if object.call_method0(question)?.is_truthy()? {
            Err(error!(Value, "the tensor's memory does not hold its values: call its `{remedy}()` first"))?;
        }
    }
    Ok(())
}

fn refuse_mask(masked: bool) -> Result<()> {
    ensure!(!masked, Value, "an array with a mask cannot be used");
    Ok(())
}

fn native(descr: &Descr) -> Result<DType> {
    fn is_swapped(descr: &Descr) -> bool {
        match descr {
            Descr::Plain(plain) => descr::is_swapped(plain),
            Descr::Array(_, item) => is_swapped(item),
            Descr::Record(fields) => fields.iter().any(|field| is_swapped(&field.dtype)),
        }
    }
    ensure!(
        !is_swapped(descr),
        Type,
        "{} is not in this machine's byte order: convert it with `astype`",
        descr.descr()
    );
    descr::to_dtype(descr)
}

/// The device that a call has named, or else that of its operands.
pub fn device<'a>(name: Option<&str>, operands: impl Iterator<Item = &'a Operand>) -> Result<Device> {
    name.map_or_else(|| Device::of(operands.map(|operand| &operand.raw)), str::parse)
}

/// Runs `work` without Python's lock, in order with the streams of the operands' owners.
pub fn run<'a, R: Send>(
    py: Python,
    device: &Device,
    operands: impl Iterator<Item = &'a Operand>,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let (mut streams, mut shared) = (SmallVec::<RawStream, 2>::new(), None);
    for operand in operands {
        operand.raw.check_device(device)?;
        streams.extend(operand.stream.filter(|stream| !streams.contains(stream)));
        shared = shared.or(operand.raw.device().map(|_| &operand.raw).filter(|raw| raw.is_exported()));
    }
    let settle = || shared.map_or(Ok(()), RawArray::await_consumers);
    py.detach(|| {
        settle()?;
        // SAFETY: the interface has an array's stream live as long as the array, which is on this device.
        let result = unsafe { device.between(&streams, work) };
        settle().and(result)
    })
}

/// Waits for what a call has written. Another library's array cannot carry a failure's mark, so that is raised now.
pub fn await_writes(written: &[RawArray]) -> Result<()> {
    let mut on_device = written.iter().filter(|array| array.device().is_some()).map(RawArray::buffer);
    on_device.try_for_each(|buffer| buffer.device().timeline().await_values(buffer))
}
