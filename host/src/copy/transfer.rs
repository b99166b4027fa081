//! Copies between the host and a device.
//!
//! One thread cannot copy memory as fast as the link can, so several each move pieces through pinned
//! chunks. Pieces follow the host's memory order: the CPU copies runs, and any reordering is done by
//! a kernel that reads or writes the chunk directly.

use std::mem::MaybeUninit;

use ndcuda_device::entry::Block;
use ndcuda_kernels::THREADS;
use ndcuda_kernels::direct::{Put, put};

use super::{crew, device, host};
use crate::backend::Task;
use crate::device::Device;
use crate::error::Result;
use crate::plan::Nest;
use crate::plan::tuning::{BYTES_PER_THREAD, CHUNK, LONG_TRANSFER, MIN_CHUNK, TRANSFER_THREADS};
use crate::raw::{Memory, RawArray};
use crate::stream::{Commands, Timeline, Use};

/// The operands of the nests here.
const HOST: usize = 0;
const DEVICE: usize = 1;

/// # Safety
/// The arrays must have one shape and type, and at least one element.
pub unsafe fn upload(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    let (size, padding) = (to.layout.item_size, to.item.zero_padding);
    if to.layout.nbytes() <= Put::MOST || device.is_recording() {
        // SAFETY: passed on to the caller.
        return unsafe { upload_inline(device, to, from) };
    }
    let (nest, timeline) = (Nest::pair(from, to), device.timeline());
    let one_run = padding.is_none() && nest.is_dense(HOST, size);
    let uncached = one_run && to.layout.nbytes() < LONG_TRANSFER;
    timeline.follow(&to.buffer().history, true)?;
    // SAFETY: each piece lies inside both arrays and fits a chunk. A chunk is not reused before its
    // fence, and the host array is not used after we return.
    let result = unsafe {
        if one_run && is_pinned_for(device, from) {
            queue_copy(timeline, &nest.swapped(), size).and(timeline.drain())
        } else {
            for_each_piece(&nest, size, |piece| {
                device.state().staging.with_chunk(device, |chunk| {
                    if uncached {
                        host::copy_uncached(chunk.address, piece.origins[HOST], piece.len() * size);
                    } else {
                        host::copy(&piece.with_dense(DEVICE, chunk.address, size).swapped(), size, padding);
                    }
                    queue_copy(timeline, &piece.with_dense(HOST, chunk.address, size).swapped(), size)?;
                    chunk.fence.record(timeline.queue.as_raw())
                })
            })
        }
    };
    // The ticket comes last, so that other threads need not wait for their turn on the stream meanwhile.
    device.submit(&[Use::write(to)], |_| result)
}

/// A small upload travels in kernels' arguments, and so waits for nothing and can be part of a graph.
unsafe fn upload_inline(device: &Device, to: &RawArray, from: &RawArray) -> Result<()> {
    let (nest, size, len) = (Nest::pair(to, from), to.layout.item_size, to.layout.nbytes());
    if !nest.is_dense(0, size) {
        return super::copy(to, &super::upload(device, from)?);
    }
    let mut bytes = vec![MaybeUninit::<u8>::uninit(); len];
    let (address, start) = (bytes.as_mut_ptr().expose_provenance() as u64, nest.origins[0]);
    // SAFETY: the bytes are as many as the array's, which lie from `start` on.
    unsafe {
        host::copy(&nest.with_dense(0, address, size), size, to.item.zero_padding);
        device.submit(&[Use::write(to)], |commands| {
            (start..).step_by(Put::MOST).zip(bytes.chunks(Put::MOST)).try_for_each(|(to, part)| {
                commands.launch(Task::linear(
                    put(Default::default()).entry(),
                    1,
                    THREADS,
                    &Block::new(Put::new(to, part)),
                ))
            })
        })
    }
}

/// Leaves `to` as it was if a failure marks `from`, whose writers the stream must follow.
///
/// # Safety
/// As for [`upload`].
pub unsafe fn download(timeline: &'static Timeline, to: &RawArray, from: &RawArray) -> Result<()> {
    let (device, nest, size) = (&timeline.device, Nest::pair(to, from), to.layout.item_size);
    // A download of one piece learns of a failure from the wait that it needs anyway.
    let single = to.layout.nbytes() <= MIN_CHUNK && !is_pinned_for(device, to);
    if !single {
        timeline.await_values(from.buffer())?;
    }
    // SAFETY: as in `upload`; a chunk is read only after the copy into it has been waited for.
    unsafe {
        if is_pinned_for(device, to) {
            return queue_copy(timeline, &nest, size).and(timeline.drain());
        }
        for_each_piece(&nest, size, |piece| {
            device.state().staging.with_chunk(device, |chunk| {
                queue_copy(timeline, &piece.with_dense(HOST, chunk.address, size), size)?;
                if single {
                    timeline.await_values(from.buffer())
                } else {
                    chunk.fence.record(timeline.queue.as_raw()).and_then(|()| chunk.fence.wait())
                }?;
                host::copy(&piece.with_dense(DEVICE, chunk.address, size), size, None);
                Ok(())
            })
        })
    }
}

unsafe fn queue_copy(timeline: &'static Timeline, nest: &Nest<2>, item_size: usize) -> Result<()> {
    // SAFETY: passed on to the caller.
    unsafe { device::copy(&timeline.device, &mut Commands::Queued(timeline, 0), nest, item_size) }
}

fn is_pinned_for(device: &Device, array: &RawArray) -> bool {
    matches!(&array.memory, Memory::Pinned(buffer) if buffer.device == *device)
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
