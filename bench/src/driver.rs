//! The floor for `launch`: the same empty kernel through the driver alone.

use std::ffi::{CString, c_char, c_uint, c_void};
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};
use libloading::Library;

use crate::kernels::nothing;
use crate::timing::{self, Measurement};

type Handle = *mut c_void;
type Launch = unsafe extern "C" fn(
    Handle,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    c_uint,
    Handle,
    *mut Handle,
    Handle,
) -> c_uint;

fn check(status: c_uint) -> Result<()> {
    ensure!(status == 0, "the driver returned {status}");
    Ok(())
}

/// The calling thread must have used the GPU, which leaves its context current.
pub fn bare_launch() -> Result<Measurement> {
    let ptx = ndcuda::Launch::ptx(nothing).context("the kernel has no PTX")?;
    let name = ptx
        .split(".entry ")
        .nth(1)
        .and_then(|rest| rest.split('(').next())
        .context("the PTX has no kernel")?;
    let (ptx, name) = (CString::new(&*ptx)?, CString::new(name)?);
    let (mut module, mut function, mut stream, mut arguments) =
        (null_mut(), null_mut(), null_mut(), [0u64; 16]);
    // SAFETY: these are the signatures in `cuda.h`, and the kernel does not look at its arguments.
    let seconds = unsafe {
        let driver = Library::new("libcuda.so.1")?;
        let load =
            driver.get::<unsafe extern "C" fn(*mut Handle, *const c_char) -> c_uint>("cuModuleLoadData")?;
        let find = driver.get::<unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> c_uint>(
            "cuModuleGetFunction",
        )?;
        let create = driver.get::<unsafe extern "C" fn(*mut Handle, c_uint) -> c_uint>("cuStreamCreate")?;
        let wait = driver.get::<unsafe extern "C" fn(Handle) -> c_uint>("cuStreamSynchronize")?;
        let launch = driver.get::<Launch>("cuLaunchKernel")?;
        check(load(&mut module, ptx.as_ptr()))?;
        check(find(&mut function, module, name.as_ptr()))?;
        check(create(&mut stream, 1))?;
        let mut parameters = [arguments.as_mut_ptr().cast(); 3];
        timing::seconds(
            || check(launch(function, 1, 1, 1, 32, 1, 1, 0, stream, parameters.as_mut_ptr(), null_mut())),
            || check(wait(stream)),
        )?
    };
    Ok(Measurement { name: "driver", seconds, bytes: 0 })
}
