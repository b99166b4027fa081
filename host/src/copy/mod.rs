//! Moves elements between any two arrays of one shape, wherever they are.

mod cast;
mod crew;
mod device;
pub mod host;
mod join;
#[cfg(feature = "npy")]
mod pieces;
pub mod planes;
mod squares;
mod staging;
mod transfer;

pub use cast::cast;
pub(crate) use device::by_word;
pub use join::join;
#[cfg(feature = "npy")]
pub use pieces::download_in_pieces;
pub use staging::Staging;

use crate::device::{Device, DeviceKind};
use crate::error::{ErrorKind, Result};
use crate::layout::Order;
use crate::plan::Nest;
use crate::plan::tuning::MAX_RECORDED_UPLOAD;
use crate::raw::RawArray;
use crate::shadow;
use crate::stream::Use;

/// Copies `from`, which must have `to`'s shape and type and must not overlap it. Any host memory has
/// been finished with when this returns.
pub fn copy(to: &RawArray, from: &RawArray) -> Result<()> {
    if let Some(device) = to.device() {
        from.check_device(device)?;
    }
    if to.layout.len() == 0 {
        return Ok(());
    }
    // SAFETY: the arrays have one shape and type, and at least one element.
    unsafe {
        match (to.device(), from.device()) {
            (Some(device), Some(_)) => within(device, to, from),
            (Some(device), None) => to_device(device, to, from),
            (None, Some(device)) => to_host(device, to, from),
            (None, None) => on_host(to, from, None),
        }
    }
}

/// Here and below, the arrays must have one shape and type, and at least one element.
unsafe fn on_host(to: &RawArray, from: &RawArray, zero_padding: Option<unsafe fn(*mut u8)>) -> Result<()> {
    // SAFETY: the nest lies inside the two arrays, by their invariant.
    unsafe { host::copy_parallel(&Nest::pair(to, from), to.layout.item_size, zero_padding) }
}

unsafe fn within(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    shadow::copy(to, from);
    // SAFETY: passed on to the caller.
    device.submit(&[Use::write(to), Use::read(from)], |commands| unsafe {
        match device.kind() {
            DeviceKind::Cpu => on_host(to, from, None),
            _ => device::copy(device, commands, &Nest::pair(to, from), to.layout.item_size),
        }
    })
}

unsafe fn to_device(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    if to.layout.nbytes() > MAX_RECORDED_UPLOAD {
        device.check_can_wait()?;
    }
    shadow::fill(to);
    // SAFETY: passed on to the caller.
    unsafe {
        match device.kind() {
            DeviceKind::Cpu => device.submit(&[Use::write(to)], |_| on_host(to, from, to.item.zero_padding)),
            _ => transfer::upload(device, to, from),
        }
    }
}

unsafe fn to_host(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    device.check_can_wait()?;
    let timeline = device.timeline();
    timeline.follow(&from.buffer().history, false)?;
    if !device.properties().is_gpu() {
        timeline.await_values(from.buffer())?;
        shadow::check(from)?;
    }
    // SAFETY: passed on to the caller.
    unsafe {
        match device.kind() {
            DeviceKind::Cpu => on_host(to, from, None),
            _ => transfer::download(timeline, to, from),
        }
    }
}

/// Copies `from` to `to`, broadcasting it. As in NumPy, it may have extra leading axes of extent 1.
pub fn assign(to: &RawArray, mut from: RawArray) -> Result<()> {
    while from.layout.ndim() > to.layout.ndim() && from.layout.shape[0] == 1 {
        from.layout.remove_axis(0);
    }
    let mut stretched = from.layout.clone();
    stretched.broadcast_to(&to.layout.shape)?;
    match to.device() {
        // Only the distinct values cross the link.
        Some(device) if from.device().is_none() && from.layout.len() < to.layout.len() => {
            assign(to, upload(device, &from)?)
        }
        _ => copy(to, &from.with_layout(stretched)),
    }
}

/// A copy of `from` on `device`, with its axes ranked alike.
pub fn upload(device: &Device, from: &RawArray) -> Result<RawArray> {
    let to = from.allocate_like(device)?;
    copy(&to, from)?;
    Ok(to)
}

/// A copy of a device array, without gaps.
pub fn contiguous(device: &Device, from: &RawArray, order: Order) -> Result<RawArray> {
    let to = from.allocate_in(device, order)?;
    copy(&to, from)?;
    Ok(to)
}

/// A copy of an input on `device`, which holds a broadcast value once.
pub fn stand_in(device: &Device, from: &RawArray) -> Result<RawArray> {
    let mut distinct = from.clone();
    distinct.layout.unbroadcast();
    let mut copy = upload(device, &distinct)?;
    copy.layout.broadcast_to(&from.layout.shape)?;
    Ok(copy)
}

/// Copies stand-ins back to their originals after the work on them. If a kernel failed, those on a device take its mark,
/// and those on the host stay as they were.
#[inline]
pub fn write_back<'a>(
    work: Result<()>,
    pairs: impl Iterator<Item = (&'a RawArray, &'a RawArray)> + Clone,
) -> Result<()> {
    let copy_all = |on_device: bool| {
        let mut chosen = pairs.clone().filter(|(original, _)| original.device().is_some() == on_device);
        chosen.try_for_each(|(original, stand_in)| copy(original, stand_in))
    };
    match &work {
        Ok(()) => copy_all(true).and_then(|()| copy_all(false)),
        Err(error) if matches!(error.kind(), ErrorKind::Kernel(_)) => copy_all(true).and(work),
        Err(_) => work,
    }
}
