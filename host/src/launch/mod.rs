//! Launching kernels.

mod bind;
mod config;

pub(crate) use bind::Binder;
pub use bind::Cooperative;
pub use config::LaunchConfig;
use ndcuda_device::arg::{KernelArg, Pack};
use ndcuda_device::entry::{Block, Describe, Entry, Kernel, Safe};

use crate::backend::{Region, Resources, Task};
use crate::device::{Device, DeviceKind};
use crate::error::{Error, Result, ensure};
use crate::layout::Integers;
use crate::stream::Use;

/// The most bytes that a launch's arguments can take: the driver's 4096, less our own parameters.
const MAX_ARGUMENTS: usize = 4064;

/// A tuple of parameters that accepts the tuple of host values `A`.
///
/// | Parameter | Host value |
/// |---|---|
/// | A scalar or a record | The same type |
/// | `View`, `&[T]`, `*const T` | An [`ArrayLike`](crate::ArrayLike) |
/// | `ViewMut`, `*mut T` | An [`ArrayLikeMut`](crate::ArrayLikeMut) |
/// | `Grid` | [`Cooperative`] |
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
    /// the kernel marks the arrays that it could write. The CPU returns it here; a GPU, when one of
    /// those is read or this thread synchronizes.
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
        let (entry, config) = (self(Describe::default()).entry(), config.into().fitted(device.properties()));
        let refuse = |error: Error| error.within(format!("cannot launch `{}`", entry.name));
        let sizes = config.resolve().map_err(refuse)?;
        check_limits(device, size_of::<Block<P::Raw>>(), config.shared).map_err(refuse)?;

        let mut binder = Binder::new(device);
        let arguments = Block::new(P::pack(&mut binder, arguments).map_err(refuse)?);
        let Some([grid, block]) = sizes else { return Ok(()) };
        let task = Task { grid, block, shared: config.shared, ..Task::linear(entry, 0, 0, &arguments) };
        // SAFETY: the block was packed for this kernel's parameters, and the caller covers the rest.
        binder.finish(unsafe { submit(device, task, &binder) })
    }

    /// The kernel's PTX, if it was compiled for the GPU.
    fn ptx(self) -> Option<String> {
        crate::backend::ptx(self(Describe::default()).entry())
    }

    /// What the kernel uses on a GPU.
    ///
    /// # Errors
    /// If `device` is not a GPU, or cannot load the kernel.
    fn resources(self, device: &Device) -> Result<Resources> {
        device.backend().resources(self(Describe::default()).entry())
    }

    /// How many blocks of the given extents, each with `shared` bytes of dynamic shared memory, can run at
    /// once: the limit of a launch with a [`Grid`](crate::kernel::Grid).
    ///
    /// # Errors
    /// If no block can be that large, or the device cannot load the kernel.
    fn resident_blocks(self, device: &Device, block: impl Integers, shared: usize) -> Result<usize> {
        device.backend().resident_blocks(&probe(device, self(Describe::default()).entry(), block, shared)?)
    }

    /// The share of the device's threads, from 0 to 1, that so many blocks fill.
    ///
    /// # Errors
    /// As for [`resident_blocks`](Self::resident_blocks).
    fn occupancy(self, device: &Device, block: impl Integers, shared: usize) -> Result<f64> {
        let (task, properties) =
            (probe(device, self(Describe::default()).entry(), block, shared)?, device.properties());
        let threads = device.backend().resident_blocks(&task)? * task.threads().next_multiple_of(32) as usize;
        Ok(threads as f64 / (properties.multiprocessors * properties.threads_per_multiprocessor) as f64)
    }
}

/// A task to ask about, with no arguments.
fn probe(
    device: &Device,
    entry: &'static Entry,
    block: impl Integers,
    shared: usize,
) -> Result<Task<'static>> {
    check_limits(device, 0, shared)?;
    let [_, block] = LaunchConfig::new(1, block).resolve()?.unwrap_or_default();
    Ok(Task { block, shared, ..Task::linear(entry, 1, 0, &()) })
}

/// The task's arguments must have been packed by `binder`, and be what its entry takes.
unsafe fn submit(device: &Device, task: Task, binder: &Binder) -> Result<()> {
    if binder.cooperative {
        let (name, blocks, most) = (task.entry.name, task.blocks(), device.backend().resident_blocks(&task)?);
        ensure!(
            blocks <= most,
            Launch,
            "cannot launch `{name}`: its {blocks} blocks must all run at once, and {device} has room for {most}"
        );
    }
    let region = |used: &Use| Region {
        start: used.buffer.address() as usize,
        size: used.buffer.capacity(),
        writable: used.writes(),
    };
    let regions: Option<Vec<_>> =
        (device.kind() == DeviceKind::Simulator).then(|| binder.uses.iter().map(region).collect());
    let task = Task {
        together: if binder.cooperative { task.blocks() } else { 1 },
        watched: regions.as_deref(),
        ..task
    };
    // SAFETY: passed on to the caller.
    device.submit(&binder.uses, |commands| unsafe { commands.launch(task) })
}

impl<P: KernelArg, Safety, F: FnOnce(Describe<'static>) -> Kernel<P, Safety>> Launch<P, Safety> for F {}

#[diagnostic::on_unimplemented(
    message = "this kernel is an `unsafe fn`",
    note = "launch it with `launch_unchecked`"
)]
pub trait IsSafe {}

impl IsSafe for Safe {}

#[inline]
pub(crate) fn check_limits(device: &Device, arguments: usize, shared: usize) -> Result<()> {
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
