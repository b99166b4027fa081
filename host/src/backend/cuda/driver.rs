//! Loads the CUDA driver when it is first called, so that a program starts where there is none.
//!
//! `cust` links against `libcuda`. Defining here every symbol that we reach leaves the linker no
//! reason to keep that dependency. The symbols are hidden, so other libraries in the process still
//! get the driver's own.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use cust::sys::CUresult;
use libloading::Library;

use crate::error::{Error, ErrorKind, Result};

// SAFETY: the driver's initialisers are safe to run at any time.
static LIBRARY: LazyLock<Result<Library, libloading::Error>> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") });

thread_local! {
    /// The last failed call and its status. `CUresult` is a closed enum that newer drivers step
    /// outside, so the real number is kept here and `cust` is shown one that it knows.
    static LAST_FAILURE: Cell<DriverError> = const { Cell::new(DriverError { call: "", status: 0 }) };
}

const OUT_OF_MEMORY: c_uint = 2;
const STUB_LIBRARY: c_uint = 34;
const NO_DEVICE: c_uint = 100;
const NOT_FOUND: c_uint = 500;

type Pointer = *mut c_void;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> CUresult {
            static REAL: OnceLock<Option<unsafe extern "C" fn($($type),*) -> c_uint>> = OnceLock::new();
            // SAFETY: this is the function's signature in `cuda.h`, and the library stays loaded.
            let status = unsafe {
                match REAL.get_or_init(|| Some(*LIBRARY.as_ref().ok()?.get(stringify!($name)).ok()?)) {
                    Some(real) => real($($argument),*),
                    None => if LIBRARY.is_ok() { NOT_FOUND } else { NO_DEVICE },
                }
            };
            translate(stringify!($name), status)
        }
    )*};
}

forward! {
    cuInit(flags: c_uint);
    cuGetErrorName(status: c_uint, text: Pointer);
    cuGetErrorString(status: c_uint, text: Pointer);
    cuDeviceGet(device: Pointer, ordinal: c_int);
    cuDeviceGetCount(count: Pointer);
    cuDeviceGetName(name: Pointer, len: c_int, device: c_int);
    cuDeviceGetAttribute(value: Pointer, attribute: c_uint, device: c_int);
    cuDeviceTotalMem_v2(bytes: Pointer, device: c_int);
    cuDevicePrimaryCtxRetain(context: Pointer, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuCtxGetCurrent(context: Pointer);
    cuCtxSetCurrent(context: Pointer);
    cuCtxGetLimit(value: Pointer, limit: c_uint);
    cuCtxSetLimit(limit: c_uint, value: usize);
    cuCtxSynchronize();
    cuPointerGetAttribute(value: Pointer, attribute: c_uint, address: u64);
    cuStreamCreate(stream: Pointer, flags: c_uint);
    cuStreamSynchronize(stream: Pointer);
    cuStreamQuery(stream: Pointer);
    cuStreamIsCapturing(stream: Pointer, status: Pointer);
    cuStreamWaitEvent(stream: Pointer, event: Pointer, flags: c_uint);
    cuEventElapsedTime(milliseconds: Pointer, start: Pointer, end: Pointer);
    cuEventCreate(event: Pointer, flags: c_uint);
    cuEventDestroy_v2(event: Pointer);
    cuEventRecord(event: Pointer, stream: Pointer);
    cuEventQuery(event: Pointer);
    cuEventSynchronize(event: Pointer);
    cuMemPoolCreate(pool: Pointer, properties: Pointer);
    cuMemPoolSetAttribute(pool: Pointer, attribute: c_uint, value: Pointer);
    cuMemPoolGetAttribute(pool: Pointer, attribute: c_uint, value: Pointer);
    cuMemPoolTrimTo(pool: Pointer, keep: usize);
    cuMemAllocFromPoolAsync(address: Pointer, size: usize, pool: Pointer, stream: Pointer);
    cuMemFreeAsync(address: u64, stream: Pointer);
    cuMemAlloc_v2(address: Pointer, size: usize);
    cuMemHostAlloc(address: Pointer, size: usize, flags: c_uint);
    cuMemFreeHost(address: Pointer);
    cuMemcpyAsync(to: u64, from: u64, size: usize, stream: Pointer);
    cuMemsetD8Async(address: u64, value: u8, size: usize, stream: Pointer);
    cuMemsetD32Async(address: u64, value: u32, count: usize, stream: Pointer);
    cuModuleLoadDataEx(module: Pointer, image: Pointer, count: c_uint, options: Pointer, values: Pointer);
    cuModuleGetFunction(function: Pointer, module: Pointer, name: Pointer);
    cuModuleUnload(module: Pointer);
    cuFuncGetAttribute(value: Pointer, attribute: c_uint, function: Pointer);
    cuFuncSetAttribute(function: Pointer, attribute: c_uint, value: c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Pointer, function: Pointer, threads: c_int, shared: usize);
    cuGraphCreate(graph: Pointer, flags: c_uint);
    cuGraphDestroy(graph: Pointer);
    cuGraphAddKernelNode(node: Pointer, graph: Pointer, after: Pointer, count: usize, call: Pointer);
    cuGraphAddMemcpyNode(node: Pointer, graph: Pointer, after: Pointer, count: usize, copy: Pointer, context: Pointer);
    cuGraphAddMemsetNode(node: Pointer, graph: Pointer, after: Pointer, count: usize, fill: Pointer, context: Pointer);
    cuGraphKernelNodeSetAttribute(node: Pointer, attribute: c_uint, value: Pointer);
    cuGraphInstantiate_v2(executable: Pointer, graph: Pointer, culprit: Pointer, log: Pointer, len: usize);
    cuGraphExecKernelNodeSetParams(executable: Pointer, node: Pointer, call: Pointer);
    cuGraphExecMemcpyNodeSetParams(executable: Pointer, node: Pointer, copy: Pointer, context: Pointer);
    cuGraphExecMemsetNodeSetParams(executable: Pointer, node: Pointer, fill: Pointer, context: Pointer);
    cuGraphExecDestroy(executable: Pointer);
    cuGraphLaunch(executable: Pointer, stream: Pointer);
    cuLaunchKernel(
        function: Pointer, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        shared: c_uint, stream: Pointer, parameters: Pointer, extra: Pointer
    );
    cuLaunchCooperativeKernel(
        function: Pointer, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        shared: c_uint, stream: Pointer, parameters: Pointer
    );
}

/// The failures that `cust` is shown as they are. An application's own calls through it come here too.
const KNOWN: [CUresult; 21] = {
    use CUresult::*;
    [
        CUDA_ERROR_INVALID_VALUE,
        CUDA_ERROR_OUT_OF_MEMORY,
        CUDA_ERROR_NOT_INITIALIZED,
        CUDA_ERROR_DEINITIALIZED,
        CUDA_ERROR_NO_DEVICE,
        CUDA_ERROR_INVALID_DEVICE,
        CUDA_ERROR_INVALID_IMAGE,
        CUDA_ERROR_INVALID_CONTEXT,
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUDA_ERROR_INVALID_PTX,
        CUDA_ERROR_INVALID_HANDLE,
        CUDA_ERROR_NOT_FOUND,
        CUDA_ERROR_NOT_READY,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_NOT_SUPPORTED,
    ]
};

#[inline]
fn translate(call: &'static str, status: c_uint) -> CUresult {
    if status == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    LAST_FAILURE.set(DriverError { call, status });
    KNOWN.into_iter().find(|&known| known as c_uint == status).unwrap_or(CUresult::CUDA_ERROR_UNKNOWN)
}

/// # Errors
/// `NoGpu` if the driver cannot be loaded.
pub fn load() -> Result<()> {
    LIBRARY.as_ref().map(|_| ()).map_err(|cause| {
        let cause = std::error::Error::source(cause).map_or_else(|| cause.to_string(), ToString::to_string);
        crate::error::error!(NoGpu, "there is no NVIDIA driver: {cause}")
    })
}

/// The outcome of a driver call that this thread has just made.
pub trait Checked<T> {
    fn checked(self) -> Result<T>;
}

impl Checked<()> for CUresult {
    #[inline]
    fn checked(self) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(last_failure()) }
    }
}

impl<T> Checked<T> for cust::error::CudaResult<T> {
    fn checked(self) -> Result<T> {
        self.map_err(|_| last_failure())
    }
}

/// Calls a driver function that writes its result through a pointer.
///
/// # Safety
/// `call` must write a `T` there whenever it succeeds.
#[inline]
pub unsafe fn fetch<T>(call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = std::mem::MaybeUninit::uninit();
    call(value.as_mut_ptr()).checked()?;
    // SAFETY: passed on to the caller.
    Ok(unsafe { value.assume_init() })
}

#[cold]
fn last_failure() -> Error {
    let failure = LAST_FAILURE.get();
    let kind = match failure.status {
        OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        NO_DEVICE | STUB_LIBRARY => ErrorKind::NoGpu,
        _ => ErrorKind::Driver,
    };
    Error::caused_by(kind, &format!("the CUDA driver failed in {}", failure.call), failure)
}

#[derive(Clone, Copy, Debug)]
struct DriverError {
    call: &'static str,
    status: c_uint,
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = |describe: unsafe extern "C" fn(c_uint, Pointer) -> CUresult| {
            let mut text: *const c_char = c"?".as_ptr();
            // SAFETY: the driver stores a pointer to a static string, or null if it has none.
            unsafe {
                describe(self.status, (&raw mut text).cast());
                if text.is_null() { "?".into() } else { CStr::from_ptr(text).to_string_lossy() }
            }
        };
        write!(f, "{} ({}, {})", text(cuGetErrorString), text(cuGetErrorName), self.status)
    }
}

impl std::error::Error for DriverError {}
