//! Which bytes of the simulator's arrays have been written. For other devices, all this does nothing.
//!
//! Each allocation is followed by a shadow of the same size, in which a byte is 0 once its twin has been
//! written. The simulator keeps that up for a user's kernels, and these functions for all else.

use std::cell::Cell;

use smallvec::SmallVec;

use crate::copy::{host, planes};
use crate::device::DeviceKind;
use crate::error::{Result, Tuple, ensure};
use crate::plan::Nest;
use crate::raw::RawArray;

/// The distance from an array to its shadow, if it has one.
#[inline]
fn distance(array: &RawArray) -> Option<u64> {
    let simulated = array.device()?.kind() == DeviceKind::Simulator && array.layout.len() > 0;
    simulated.then(|| array.buffer().capacity() as u64)
}

/// Calls `visit` with the shadow of each element, or of each run of them unless `singly`, and its size.
fn each(array: &RawArray, distance: u64, singly: bool, visit: impl Fn(*mut u8, usize)) {
    let (mut nest, mut size) = (Nest::pair(array, array), array.layout.item_size);
    nest.origins[0] += distance;
    nest.axes.retain(|axis| axis.strides[0] != 0);
    if !singly {
        size *= nest.take_run([size as i64; 2]);
    }
    planes::walk(&nest, |shadow, _| visit(shadow, size));
}

/// Notes that all of an array has been written.
#[inline]
pub fn fill(array: &RawArray) {
    if let Some(distance) = distance(array) {
        // SAFETY: the bytes are inside the shadow, and belong to whoever may write the array.
        each(array, distance, false, |shadow, size| unsafe { shadow.write_bytes(0, size) });
    }
}

/// Notes a copy between two arrays of one device.
#[inline]
pub fn copy(to: &RawArray, from: &RawArray) {
    if let (Some(to_shadow), Some(from_shadow)) = (distance(to), distance(from)) {
        let mut nest = Nest::pair(to, from);
        nest.origins = [nest.origins[0] + to_shadow, nest.origins[1] + from_shadow];
        // SAFETY: the shadows lie as the arrays do, and those do not overlap.
        unsafe { host::copy(&nest, to.layout.item_size, None) }
    }
}

/// Refuses to read an array that has unwritten elements.
#[inline]
pub fn check(array: &RawArray) -> Result<()> {
    let (Some(distance), found) = (distance(array), Cell::new(false)) else { return Ok(()) };
    each(array, distance, array.item.zero_padding.is_some(), |shadow, size| {
        // SAFETY: the bytes are inside the shadow, and where there is padding they are one element's.
        unsafe {
            let shadow = std::slice::from_raw_parts(shadow, size);
            let fields = array.item.zero_padding.map(|zero_padding| {
                let mut fields = SmallVec::<u8, 64>::from(shadow);
                zero_padding(fields.as_mut_ptr());
                fields
            });
            let mut chunks = fields.as_deref().unwrap_or(shadow).chunks(4096);
            found.set(found.get() || chunks.any(|chunk| *chunk != [0; 4096][..chunk.len()]));
        }
    });
    ensure!(
        !found.get(),
        Unwritten,
        "an array of shape {} has elements that nothing has written",
        Tuple(&array.layout.shape)
    );
    Ok(())
}
