//! Loads each entry point's PTX on first use. The driver compiles it, and caches the result on disk.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cust::sys::{self, CUfunction_attribute as Attribute, CUjit_option};
use ndcuda_device::fault::{LINK_SYMBOL, Link};
use parking_lot::RwLock;

use super::driver::{Checked, fetch};
use super::{Cuda, specialise};
use crate::backend::Task;
use crate::error::{Result, error};

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: sys::CUfunction,
    pub max_threads: u32,
    /// The most dynamic shared memory, in bytes.
    pub max_shared: usize,
}

/// An entry's address, and the offset and value of each byte that is compiled in.
type Key = (usize, Vec<(u16, u8)>);

/// Beyond this many versions of one kernel, a program's shapes vary too much for more to pay.
const MAX_SPECIALISED: usize = 100;

#[derive(Default)]
pub struct Modules(RwLock<BTreeMap<Key, Function>>);

impl Modules {
    /// The task's kernel. The context must be current.
    #[inline]
    pub fn function(&self, cuda: &Cuda, task: &Task) -> Result<Function> {
        // SAFETY: a task's constants are initialised bytes of its arguments.
        let byte = |offset: usize| (offset as u16, unsafe { task.arguments.add(offset).read() });
        let key =
            (ptr::from_ref(task.entry).addr(), task.constants.iter().cloned().flatten().map(byte).collect());
        let loaded = self.0.read();
        if let Some(&function) = loaded.get(&key) {
            return Ok(function);
        }
        let crowded =
            !key.1.is_empty() && loaded.keys().filter(|known| known.0 == key.0).count() > MAX_SPECIALISED;
        drop(loaded);
        if crowded {
            return self.function(cuda, &Task { constants: &[], ..task.clone() });
        }
        let name = task.entry.name;
        let ptx = task.entry.ptx.ok_or_else(|| {
            error!(NoPtx, "`{name}` was not compiled for the GPU: name its file in build.rs, as in `CudaBuilder::new(\"src/kernels.rs\").build()`")
        })?;
        let function = load(cuda, name, &specialise::apply(ptx, &key.1))
            .map_err(|error| error.within(format!("cannot load `{name}`")))?;
        Ok(*self.0.write().entry(key).or_insert(function))
    }
}

#[cold]
fn load(cuda: &Cuda, name: &'static str, ptx: &str) -> Result<Function> {
    let c_string = |text: &str| CString::new(text).map_err(|_| error!(NoPtx, "its PTX holds a zero byte"));
    let symbol = ptx.split_once(".entry ").and_then(|(_, rest)| rest.split('(').next()).unwrap_or_default();
    let (symbol, ptx) = (c_string(symbol)?, c_string(ptx)?);

    // `cust`'s own loader loses the compiler's log.
    let mut log = [0u8; 4096];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: each call writes what it is asked for, from strings and handles that live. The link
    // is as large as its variable, and the driver has read it when the copy returns.
    unsafe {
        let module = fetch(|module| {
            sys::cuModuleLoadDataEx(module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        });
        let module = module.map_err(|error| match CStr::from_bytes_until_nul(&log) {
            Ok(log) if !log.is_empty() => error.within(log.to_string_lossy().trim()),
            _ => error,
        })?;
        let handle = fetch(|function| sys::cuModuleGetFunction(function, module, symbol.as_ptr()))?;

        let variable = fetch(|address| {
            sys::cuModuleGetGlobal_v2(address, ptr::null_mut(), module, LINK_SYMBOL.as_ptr())
        })?;
        let link = cuda.faults.link(name);
        sys::cuMemcpyAsync(
            variable,
            (&raw const link).expose_provenance() as u64,
            size_of::<Link>(),
            cuda.queue.stream,
        )
        .checked()?;

        let attribute = |attribute| fetch(|value| sys::cuFuncGetAttribute(value, attribute, handle));
        let max_shared =
            cuda.properties.max_shared - attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize;
        sys::cuFuncSetAttribute(
            handle,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            max_shared as i32,
        )
        .checked()?;
        Ok(Function {
            handle,
            max_threads: attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32,
            max_shared,
        })
    }
}
