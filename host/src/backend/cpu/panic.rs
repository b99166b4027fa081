//! Turns a kernel's panic into a value.
//!
//! A panic's payload has no location, so a hook notes it. The hook keeps quiet about panics in
//! kernels, which are returned as errors, and passes all others to the hook before it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use ndcuda_device::arch::cpu;

use crate::error::{Cause, KernelFault};

thread_local! {
    static SITE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

/// Runs `kernel`, which must leave the current thread set if it panics.
pub fn catch<R>(name: &str, kernel: impl FnOnce() -> R) -> Result<R, Box<KernelFault>> {
    static HOOK: Once = Once::new();
    // Without unwinding, the process is about to end, and the usual message is all that it can leave.
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| match (cpu::position(), info.location()) {
                (Some(_), Some(site)) => SITE.set(Some((site.file().to_owned(), site.line()))),
                _ => previous(info),
            }));
        });
    }
    panic::catch_unwind(AssertUnwindSafe(kernel)).map_err(|payload| {
        let literal = payload.downcast_ref::<&str>().map(|&message| message.to_owned());
        let message = literal.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default();
        let (file, line) = SITE.take().unwrap_or_else(|| ("an unknown file".to_owned(), 0));
        let (block, thread) = (cpu::position().unwrap_or_default().block, cpu::thread_idx());
        KernelFault { kernel: name.to_owned(), file, line, block, thread, message, cause: Cause::Panic }
            .into()
    })
}
