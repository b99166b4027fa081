//! Copies between the host and a device.
//!
//! One thread cannot copy memory as fast as the link can, so several each move pieces through pinned
//! chunks. Pieces follow the host's memory order: the CPU copies runs, and any reordering is done by
//! a kernel that reads or writes the chunk directly.

use super::{crew, device, host};
use crate::device::Device;
use crate::error::Result;
use crate::plan::Nest;
use crate::plan::tuning::{
    BYTES_PER_THREAD, CHUNK, INLINE_UPLOAD, LONG_TRANSFER, MIN_CHUNK, TRANSFER_THREADS,
};
use crate::raw::{Memory, RawArray};

/// The operands of the nests here.
const HOST: usize = 0;
const DEVICE: usize = 1;

/// # Safety
/// The arrays must have one shape and type, and at least one element.
pub unsafe fn upload(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    let (size, padding) = (to.layout.item_size, to.item.zero_padding);
    let nest = Nest::pair(from, to);
    let one_run = padding.is_none() && nest.is_dense(HOST, size);
    let uncached = one_run && to.layout.nbytes() < LONG_TRANSFER;
    // SAFETY: each piece lies inside both arrays and fits a chunk. A chunk is not reused before its
    // fence, and the host array is not used after we return.
    unsafe {
        if one_run && is_pinned_for(device, from) {
            device::copy(device, &nest.swapped(), size)?;
            let mut fence = device.backend().fence()?;
            return fence.record().and_then(|()| fence.wait());
        }
        let in_device_order = Nest::pair(to, from);
        if to.layout.nbytes() <= INLINE_UPLOAD && in_device_order.is_dense(0, size) {
            // The driver would read the caller's memory after we return, if that happened to be pinned.
            let mut pageable = Vec::<u8>::with_capacity(to.layout.nbytes());
            let address = pageable.as_mut_ptr().expose_provenance() as u64;
            host::copy(&in_device_order.with_dense(0, address, size), size, padding);
            return device.backend().copy(in_device_order.origins[0], address, to.layout.nbytes());
        }
        for_each_piece(&nest, size, |piece| {
            device.state().staging.with_chunk(device, |chunk| {
                if uncached {
                    host::copy_uncached(chunk.address, piece.origins[HOST], piece.len() * size);
                } else {
                    host::copy(&piece.with_dense(DEVICE, chunk.address, size).swapped(), size, padding);
                }
                device::copy(device, &piece.with_dense(HOST, chunk.address, size).swapped(), size)?;
                chunk.fence.record()
            })
        })
    }
}

/// Leaves `to` as it was if a queued kernel has failed.
///
/// # Safety
/// As for [`upload`].
pub unsafe fn download(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    let (nest, size) = (Nest::pair(to, from), to.layout.item_size);
    // A download of one piece learns of a failure from the wait that it needs anyway.
    let single = to.layout.nbytes() <= MIN_CHUNK && !is_pinned_for(device, to);
    if !single {
        device.synchronize()?;
    }
    // SAFETY: as in `upload`; a chunk is read only after the copy into it has been waited for.
    unsafe {
        if is_pinned_for(device, to) {
            let queued = device::copy(device, &nest, size);
            return device.synchronize().and(queued);
        }
        for_each_piece(&nest, size, |piece| {
            device.state().staging.with_chunk(device, |chunk| {
                device::copy(device, &piece.with_dense(HOST, chunk.address, size), size)?;
                if single {
                    device.synchronize()
                } else {
                    chunk.fence.record().and_then(|()| chunk.fence.wait())
                }?;
                host::copy(&piece.with_dense(DEVICE, chunk.address, size), size, None);
                Ok(())
            })
        })
    }
}

fn is_pinned_for(device: &Device, array: &RawArray) -> bool {
    matches!(&array.memory, Memory::Pinned(buffer) if buffer.device().kind() == device.kind())
}

fn for_each_piece(
    nest: &Nest<2>,
    item_size: usize,
    work: impl Fn(Nest<2>) -> Result<()> + Sync,
) -> Result<()> {
    let size = nest.len() * item_size;
    if size <= MIN_CHUNK {
        return work(nest.clone());
    }
    let halved = usize::from(size < LONG_TRANSFER);
    let threads =
        size.div_ceil(BYTES_PER_THREAD).min(TRANSFER_THREADS >> halved).min(rayon::current_num_threads());
    let piece_size = (size / threads).clamp(MIN_CHUNK, CHUNK >> halved);
    let pieces = nest.pieces((piece_size / item_size).max(1), usize::MAX);
    crew::run(threads, pieces.count, &|number| work(pieces.get(number)))
}
