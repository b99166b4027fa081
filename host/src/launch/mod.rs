//! Launching kernels.

mod bind;
mod config;

use bind::Binder;
pub use config::LaunchConfig;
use ndcuda_device::arg::{KernelArg, Pack};
use ndcuda_device::entry::{Block, Describe, Kernel, Safe};

use crate::backend::Task;
use crate::device::Device;
use crate::error::{Error, Result, ensure};

/// The most bytes that a launch's arguments can take: the driver's 4096, less our own parameter.
const MAX_ARGUMENTS: usize = 4080;

/// A tuple of parameters that accepts the tuple of host values `A`.
///
/// | Parameter | Host value |
/// |---|---|
/// | A scalar or a record | The same type |
/// | `View`, `&[T]`, `*const T` | An [`ArrayLike`](crate::ArrayLike) |
/// | `ViewMut`, `*mut T` | An [`ArrayLikeMut`](crate::ArrayLikeMut) |
/// | A tuple, fixed array or `KernelArg` struct | The same shape, of host values |
pub trait Arguments<A>: Pack<Binder, A> {}

impl<A, P: Pack<Binder, A>> Arguments<A> for P {}

/// The methods of a `#[kernel]` function whose parameters are the tuple `P`.
pub trait Launch<P: KernelArg, Safety>: FnOnce(Describe<'static>) -> Kernel<P, Safety> + Sized {
    /// Runs the kernel on a grid of threads: Numba's `kernel[grid, block](arguments)`.
    ///
    /// On a GPU this only queues the work, unless a host array is passed as `&mut`: then it waits,
    /// and copies that array back.
    ///
    /// # Errors
    /// If the launch is too large, or an array has the wrong rank or is on another device. A panic in
    /// the kernel is returned by the first call that waits for it.
    #[inline]
    fn launch<A>(self, device: &Device, config: impl Into<LaunchConfig>, arguments: A) -> Result<()>
    where
        P: Arguments<A>,
        Safety: IsSafe,
    {
        // SAFETY: the kernel is a safe function.
        unsafe { self.launch_unchecked(device, config, arguments) }
    }

    /// [`launch`](Self::launch) for a kernel that is an `unsafe fn`.
    ///
    /// # Errors
    /// As for `launch`.
    ///
    /// # Safety
    /// Whatever the kernel requires.
    #[inline]
    unsafe fn launch_unchecked<A>(
        self,
        device: &Device,
        config: impl Into<LaunchConfig>,
        arguments: A,
    ) -> Result<()>
    where
        P: Arguments<A>,
    {
        let (entry, config) = (self(Describe::default()).entry(), config.into());
        let refuse = |error: Error| error.within(format!("cannot launch `{}`", entry.name));
        let sizes = config.resolve().map_err(refuse)?;
        check_limits(device, size_of::<Block<P::Raw>>(), config.shared).map_err(refuse)?;

        let mut binder = Binder::new(device);
        let arguments = Block::new(P::pack(&mut binder, arguments).map_err(refuse)?);
        let Some([grid, block]) = sizes else { return Ok(()) };
        // SAFETY: the block was packed for this kernel's parameters, and the caller covers the rest.
        unsafe {
            device.backend().launch(&Task {
                grid,
                block,
                shared: config.shared,
                ..Task::linear(entry, 0, 0, &arguments)
            })
        }?;
        binder.finish()
    }
}

impl<P: KernelArg, Safety, F: FnOnce(Describe<'static>) -> Kernel<P, Safety>> Launch<P, Safety> for F {}

#[diagnostic::on_unimplemented(
    message = "this kernel is an `unsafe fn`",
    note = "launch it with `launch_unchecked`"
)]
pub trait IsSafe {}

impl IsSafe for Safe {}

#[inline]
fn check_limits(device: &Device, arguments: usize, shared: usize) -> Result<()> {
    ensure!(
        arguments <= MAX_ARGUMENTS,
        Launch,
        "its arguments take {arguments} bytes, and the limit is {MAX_ARGUMENTS}"
    );
    let most = device.properties().max_shared;
    ensure!(
        shared <= most,
        Launch,
        "{shared} bytes of shared memory is more than the {most} that {device} has"
    );
    Ok(())
}
