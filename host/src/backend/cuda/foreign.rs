//! A kernel in PTX that something else built.

use std::ptr;

use cust::sys::{self, CUfunction_attribute as Attribute};

use super::driver::fetch;
use super::{Cuda, module};
use crate::backend::{Backend, ForeignFunction, RawStream};
use crate::error::Result;

pub struct Function {
    cuda: &'static Cuda,
    module: sys::CUmodule,
    handle: sys::CUfunction,
}

// SAFETY: as for `Cuda`.
unsafe impl Send for Function {}
// SAFETY: as for `Cuda`.
unsafe impl Sync for Function {}

impl Function {
    pub fn load(cuda: &'static Cuda, ptx: &str, name: &str) -> Result<Self> {
        let (_context, name) = (cuda.enter()?, module::c_string(name)?);
        let mut function = Self { cuda, module: module::compile(ptx)?, handle: ptr::null_mut() };
        // SAFETY: each call writes what it is asked for, from strings and handles that live.
        unsafe {
            let handle = fetch(|handle| sys::cuModuleGetFunction(handle, function.module, name.as_ptr()))?;
            let own = fetch(|size| {
                sys::cuFuncGetAttribute(size, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
            })?;
            let (dynamic, room) = (
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                cuda.properties.max_shared as i32 - own,
            );
            cuda.call(|| sys::cuFuncSetAttribute(handle, dynamic, room))?;
            function.handle = handle;
        }
        Ok(function)
    }
}

impl ForeignFunction for Function {
    unsafe fn launch(
        &self,
        stream: RawStream,
        sizes: [[u32; 3]; 2],
        shared: usize,
        parameters: &[*const u8],
    ) -> Result<()> {
        let ([[gx, gy, gz], [bx, by, bz]], stream, all) =
            (sizes, stream.as_ptr().cast(), parameters.as_ptr().cast_mut().cast());
        // SAFETY: the caller vouches for the parameters, which the driver only reads.
        self.cuda.call(|| unsafe {
            sys::cuLaunchKernel(
                self.handle,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared as u32,
                stream,
                all,
                ptr::null_mut(),
            )
        })
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: nothing else has the module, and none of its launches is still running.
        _ = self
            .cuda
            .drain_everything()
            .and_then(|()| self.cuda.call(|| unsafe { sys::cuModuleUnload(self.module) }));
    }
}
