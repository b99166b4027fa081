//! DLPack tensors, in and out.

use std::ptr::{self, NonNull};

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode as Code, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned,
    DLPackVersion, DLTensor,
};
use ndcuda_device::dtype::DType;
use ndcuda_device::number::NumberType;

use super::pointers::wrap;
use crate::array::{ArrayBase, DeviceArray, DynArray, DynView, ElementType};
use crate::device::{Device, DeviceKind};
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::{Integers, Layout, MAX_NDIM, PerAxis};
use crate::memory::Source;
use crate::raw::{Item, RawArray};

/// Each number type's code. Its size gives the bits.
const CODES: [(Code, &[NumberType]); 6] = {
    use NumberType::*;
    [
        (Code::BOOL, &[Bool]),
        (Code::INT, &[I8, I16, I32, I64]),
        (Code::UINT, &[U8, U16, U32, U64]),
        (Code::FLOAT, &[F16, F32, F64]),
        (Code::BFLOAT, &[BF16]),
        (Code::COMPLEX, &[C64, C128]),
    ]
};

/// A tensor with its deleter, of DLPack 1 or of the versions before.
pub(crate) trait Managed: Sized + 'static {
    fn new(tensor: DLTensor, flags: DlpackFlags, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    /// The tensor, and whether it is read-only. So is a copy, since its producer would not see the writes.
    fn tensor(&self) -> Result<(&DLTensor, bool)>;
}

impl Managed for DLManagedTensorVersioned {
    fn new(dl_tensor: DLTensor, flags: DlpackFlags, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        let version = DLPackVersion { major: 1, minor: 0 };
        Self { version, manager_ctx: ptr::null_mut(), deleter: Some(deleter), flags, dl_tensor }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn tensor(&self) -> Result<(&DLTensor, bool)> {
        ensure!(
            self.version.major == 1,
            Value,
            "the tensor is of DLPack {}, and only 1 is known",
            self.version.major
        );
        Ok((&self.dl_tensor, self.flags.intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED)))
    }
}

impl Managed for DLManagedTensor {
    fn new(dl_tensor: DLTensor, _: DlpackFlags, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { dl_tensor, manager_ctx: ptr::null_mut(), deleter: Some(deleter) }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    /// Such a tensor cannot say whether it may be written.
    fn tensor(&self) -> Result<(&DLTensor, bool)> {
        Ok((&self.dl_tensor, true))
    }
}

/// What an exported tensor points into.
#[repr(C)]
struct Export<M> {
    managed: M,
    _extents_and_strides: Vec<i64>,
    _array: RawArray,
}

/// Calls a tensor's deleter when dropped.
struct Owner<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets any thread call a deleter.
unsafe impl<M: Managed> Send for Owner<M> {}
// SAFETY: nothing is done through a shared reference.
unsafe impl<M: Managed> Sync for Owner<M> {}

impl<M: Managed> Drop for Owner<M> {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and this is its last use.
        unsafe { self.0.as_ref().deleter().map(|deleter| deleter(self.0.as_ptr())) };
    }
}

pub(crate) fn device_of(device: &Device) -> DLDevice {
    match device.kind() {
        DeviceKind::Cuda(ordinal) => DLDevice { device_type: DLDeviceType::CUDA, device_id: ordinal as i32 },
        _ => DLDevice { device_type: DLDeviceType::CPU, device_id: 0 },
    }
}

/// Waits for the array, and describes it.
pub(crate) fn export<M: Managed>(array: &RawArray, dtype: &DType, flags: DlpackFlags) -> Result<NonNull<M>> {
    unsafe extern "C" fn delete<M>(managed: *mut M) {
        // SAFETY: it is the start of the box below, and a deleter is called once.
        drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
    }

    let code =
        CODES.iter().find(|(_, types)| matches!(dtype, DType::Number(number) if types.contains(number)));
    let (code, _) = code
        .ok_or_else(|| error!(Type, "DLPack has no type for {dtype}: `unzip` records into fields first"))?;
    let Layout { shape, strides, item_size, .. } = &array.layout;
    let whole = array.layout.axes().all(|(extent, stride)| extent <= 1 || stride % *item_size as isize == 0);
    ensure!(
        whole,
        Shape,
        "DLPack counts strides in elements, and {} bytes are not whole ones of {dtype}",
        Tuple(strides)
    );
    array.hand_over()?;

    let strides = strides.iter().map(|&stride| stride as i64 / *item_size as i64);
    let mut numbers: Vec<_> = shape.iter().map(|&extent| extent as i64).chain(strides).collect();
    let first = numbers.as_mut_ptr();
    let tensor = DLTensor {
        data: ptr::with_exposed_provenance_mut(if array.layout.len() == 0 {
            0
        } else {
            array.address() as usize
        }),
        device: device_of(array.buffer().device()),
        ndim: shape.len() as i32,
        dtype: DLDataType { code: *code, bits: (8 * item_size) as u8, lanes: 1 },
        shape: first,
        strides: first.wrapping_add(shape.len()),
        byte_offset: 0,
    };
    let export = Export {
        managed: M::new(tensor, flags, delete),
        _extents_and_strides: numbers,
        _array: array.clone(),
    };
    Ok(NonNull::from(Box::leak(Box::new(export))).cast())
}

/// Takes over a valid tensor, even if that fails.
pub(crate) unsafe fn import<M: Managed>(managed: NonNull<M>) -> Result<Imported> {
    let owner = Owner(managed);
    // SAFETY: passed on to the caller.
    let (tensor, read_only) = unsafe { managed.as_ref() }.tensor()?;
    let device = match tensor.device {
        DLDevice { device_type: DLDeviceType::CPU | DLDeviceType::CUDAHOST, .. } => Device::cpu(),
        DLDevice { device_type: DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, device_id } => {
            Device::cuda(device_id as usize)?
        }
        other => {
            return Err(error!(
                DeviceMismatch,
                "the tensor is on a device of DLPack's type {}", other.device_type.0
            ));
        }
    };
    let DLDataType { code, bits, lanes } = tensor.dtype;
    let mut types = CODES.iter().filter(|known| known.0 == code && lanes == 1).flat_map(|known| known.1);
    let number = types.find(|number| 8 * number.size() == usize::from(bits));
    let &number = number
        .ok_or_else(|| error!(Type, "no element is {lanes} of DLPack's type {} in {bits} bits", code.0))?;

    let ndim = tensor.ndim;
    ensure!(
        (0..=MAX_NDIM as i32).contains(&ndim),
        Shape,
        "an array cannot have {ndim} axes: the limit is {MAX_NDIM}"
    );
    ensure!(ndim == 0 || !tensor.shape.is_null(), Shape, "the tensor has {ndim} axes, but no shape");
    let list = |first: *mut i64| {
        // SAFETY: each list that the tensor has is that long.
        (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, ndim as usize) })
    };
    let in_bytes = |stride: &i64| (*stride as isize).saturating_mul(number.size() as isize);
    let strides: Option<PerAxis<_>> =
        list(tensor.strides).map(|strides| strides.iter().map(in_bytes).collect());
    let layout = Layout::foreign(
        &list(tensor.shape).unwrap_or_default().to_shape()?,
        strides.as_deref(),
        number.size(),
    )?;

    let (address, dtype) =
        (tensor.data.expose_provenance() as u64 + tensor.byte_offset, DType::Number(number));
    let writable = !read_only && layout.has_distinct_elements();
    let raw = wrap(&device, address, layout, Item::of_dtype(&dtype), Source::Foreign(Box::new(owner)))?;
    Ok(if writable {
        Imported::Writable(ArrayBase::with_dtype(raw, dtype))
    } else {
        Imported::ReadOnly(ArrayBase::with_dtype(raw, dtype))
    })
}

/// Another library's tensor, used where it is. Dropping it waits for our work on it, and calls its deleter.
#[derive(Debug)]
pub enum Imported {
    /// One that may be written.
    Writable(DynArray),
    /// One that is flagged read-only or copied, or whose elements may overlap.
    ReadOnly(DynView<'static>),
}

impl Imported {
    /// Takes over a tensor on the CPU or a GPU. Its deleter is called even if this fails.
    ///
    /// # Errors
    /// If its version, device or element type is unknown.
    ///
    /// # Safety
    /// It must be valid and not otherwise written meanwhile, and be ready for the current stream of its device:
    /// see [`Device::between`].
    pub unsafe fn from_dlpack(tensor: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        // SAFETY: passed on to the caller.
        unsafe { import(tensor) }
    }

    /// Passes the tensor on, flagged if it is read-only.
    ///
    /// # Errors
    /// If a failure marks the array.
    pub fn into_dlpack(self) -> Result<NonNull<DLManagedTensorVersioned>> {
        match self {
            Self::Writable(array) => array.into_dlpack(),
            Self::ReadOnly(array) => export(&array.raw, &array.dtype(), DlpackFlags::READ_ONLY),
        }
    }

    /// Lends the array for reading.
    pub fn view(&self) -> DynView<'_> {
        match self {
            Self::Writable(array) => array.view(),
            Self::ReadOnly(array) => array.view(),
        }
    }
}

impl<T: ElementType> DeviceArray<T> {
    /// Gives the array away as a DLPack tensor, whose deleter frees it. This waits for the work on the array, so
    /// the tensor is ready for any stream.
    ///
    /// # Errors
    /// If the elements are not numbers, a stride is not a whole number of them, or a failure marks the array.
    pub fn into_dlpack(self) -> Result<NonNull<DLManagedTensorVersioned>> {
        export(&self.raw, &self.dtype(), DlpackFlags::empty())
    }
}
