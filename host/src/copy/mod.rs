//! Moves elements between any two arrays of one shape, wherever they are.

mod crew;
mod device;
mod host;
mod staging;
mod transfer;

pub(crate) use device::by_word;
pub use host::prefer_huge_pages;
pub use staging::Staging;

use crate::device::{Device, DeviceKind};
use crate::error::Result;
use crate::layout::Order;
use crate::plan::Nest;
use crate::raw::RawArray;

/// Copies `from`, which must have `to`'s shape and type and must not overlap it. Any host memory has
/// been finished with when this returns.
pub fn copy(to: &RawArray, from: &RawArray) -> Result<()> {
    if let Some(device) = to.device() {
        from.check_device(device)?;
    }
    if to.layout.len() == 0 {
        return Ok(());
    }
    let (nest, size) = (|| Nest::pair(to, from), to.layout.item_size);
    // SAFETY: the nest lies inside the two arrays, by their invariant.
    unsafe {
        match (to.device(), from.device()) {
            (Some(device), None) if device.kind() == DeviceKind::Cpu => {
                host::copy_parallel(&nest(), size, to.item.zero_padding)
            }
            (Some(device), None) => return transfer::upload(device, to, from),
            (None, Some(device)) if device.kind() != DeviceKind::Cpu => {
                return transfer::download(device, to, from);
            }
            (Some(device), Some(_)) if device.kind() != DeviceKind::Cpu => {
                return device::copy(device, &nest(), size);
            }
            _ => host::copy_parallel(&nest(), size, None),
        }
    }
    Ok(())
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
