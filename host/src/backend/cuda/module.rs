//! Loads each entry point's PTX on first use. The driver compiles it, and caches the result on disk.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cust::sys::{self, CUfunction_attribute as Attribute, CUjit_option};
use parking_lot::RwLock;

use super::driver::{Checked, fetch};
use super::{Cuda, specialise};
use crate::backend::{Resources, Task};
use crate::error::{Result, ensure, error};

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: sys::CUfunction,
    /// What its faults are signed with.
    pub number: u64,
    /// The bytes of its static shared memory that the builder has moved to dynamic.
    pub spilled: usize,
    pub resources: Resources,
}

/// An entry's address, the offset and value of each byte that is compiled in, and any limit on registers.
type Key = (usize, Vec<(u16, u8)>, Option<u8>);

/// Beyond this many versions of one kernel, a program's shapes vary too much for more to pay.
const MAX_SPECIALISED: usize = 100;

#[derive(Default)]
pub struct Modules {
    loaded: RwLock<BTreeMap<Key, Function>>,
    /// By [`Function::number`].
    names: RwLock<Vec<&'static str>>,
}

impl Modules {
    pub fn name(&self, number: u64) -> &'static str {
        self.names.read().get(number as usize).unwrap_or(&"an unknown kernel")
    }

    /// The task's kernel. The context must be current.
    #[inline]
    pub fn function(&self, cuda: &Cuda, task: &Task) -> Result<Function> {
        // SAFETY: a task's constants are initialised bytes of its arguments.
        let byte = |offset: usize| (offset as u16, unsafe { task.arguments.add(offset).read() });
        let key = (
            ptr::from_ref(task.entry).addr(),
            task.constants.iter().cloned().flatten().map(byte).collect(),
            task.registers.filter(|_| !task.constants.is_empty()),
        );
        let loaded = self.loaded.read();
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
        let ptx = crate::backend::ptx(task.entry).ok_or_else(|| {
            error!(NoPtx, "`{name}` was not compiled for the GPU: name its file in build.rs, as in `CudaBuilder::new(\"src/kernels.rs\").build()`")
        })?;
        let function = load(cuda, name, &specialise::apply(&ptx, &key.1, key.2))
            .map_err(|error| error.within(format!("cannot load `{name}`")))?;
        Ok(*self.loaded.write().entry(key).or_insert(function))
    }
}

/// The stack of a kernel that calls through pointers, as `println!` does. The driver cannot work that out,
/// and its default of 1 KiB is too little to format a float.
const INDIRECT_STACK: usize = 6 << 10;

pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(NoPtx, "the PTX, or a name in it, holds a zero byte"))
}

/// Has the driver compile PTX. The context must be current.
pub fn compile(ptx: &str) -> Result<sys::CUmodule> {
    // `cust`'s own loader loses the compiler's log.
    let (ptx, mut log) = (c_string(ptx)?, [0u8; 4096]);
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the call writes a module, and at most that much of the log.
    let module = unsafe {
        fetch(|module| {
            sys::cuModuleLoadDataEx(module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        })
    };
    module.map_err(|error| match CStr::from_bytes_until_nul(&log) {
        Ok(log) if !log.is_empty() => error.within(log.to_string_lossy().trim()),
        _ => error,
    })
}

#[cold]
fn load(cuda: &Cuda, name: &'static str, ptx: &str) -> Result<Function> {
    let symbol = ptx.split_once(".entry ").and_then(|(_, rest)| rest.split('(').next()).unwrap_or_default();
    let note = ptx.lines().next().and_then(|line| line.strip_prefix("// spilled shared bytes: "));
    let spilled = note.and_then(|bytes| bytes.parse().ok()).unwrap_or(0);
    let (symbol, stack) = (c_string(symbol)?, sys::CUlimit::CU_LIMIT_STACK_SIZE);
    // SAFETY: a module that is refused has never been launched.
    let module = scopeguard::guard(compile(ptx)?, |module| _ = unsafe { sys::cuModuleUnload(module) });
    // SAFETY: each call writes what it is asked for, from strings and handles that live.
    unsafe {
        let handle = fetch(|function| sys::cuModuleGetFunction(function, *module, symbol.as_ptr()))?;
        if ptx.contains(".callprototype") && fetch(|size| sys::cuCtxGetLimit(size, stack))? < INDIRECT_STACK {
            sys::cuCtxSetLimit(stack, INDIRECT_STACK).checked()?;
        }
        let attribute = |attribute| {
            fetch(|value| sys::cuFuncGetAttribute(value, attribute, handle)).map(|value| value as usize)
        };
        let (own, most) =
            (attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?, cuda.properties.max_shared);
        let static_shared = own + spilled;
        ensure!(
            static_shared <= most,
            Launch,
            "its shared arrays take {static_shared} bytes, and the limit is {most}"
        );
        sys::cuFuncSetAttribute(
            handle,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            (most - own) as i32,
        )
        .checked()?;
        let resources = Resources {
            registers: attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            static_shared,
            local: attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            max_threads: attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        };
        scopeguard::ScopeGuard::into_inner(module);
        let mut names = cuda.modules.names.write();
        names.push(name);
        Ok(Function { handle, number: names.len() as u64 - 1, spilled, resources })
    }
}
