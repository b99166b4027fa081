//! The memory pool, and what calls allocate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndcuda::ErrorKind;
use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::launches::nothing;
use crate::model::sized;

cases!(
    too_large_is_an_error;
    alone: usage_follows_the_arrays, old_blocks_make_way, copies_need_no_temporary, strided_operands_are_not_copied,
    broadcast_columns_are_not_copied;
    gpu_only: cached_memory_is_released_before_giving_up, launches_do_not_allocate
);

fn too_large_is_an_error(device: &Device) -> Outcome {
    let kept = device.to_device(&[1, 2, 3])?;
    let error = device.empty::<u8>(1u64 << 60).expect_err("no device has an exbibyte");
    assert_eq!(*error.kind(), ErrorKind::OutOfMemory);
    assert!(
        error.to_string().starts_with(&format!("{device} has no room for 1152921504606846976 bytes")),
        "{error}"
    );
    assert_eq!(kept.to_contiguous(Order::C)?.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn usage_follows_the_arrays(device: &Device) -> Outcome {
    let before = device.memory_usage()?.used;
    let element = device.zeros::<u8>(1 << 20)?.index(5)?;
    assert_eq!(device.memory_usage()?.used, before + (1 << 20));
    drop(element);
    assert_eq!(device.memory_usage()?.used, before);
    device.release_cached_memory()?;
    assert_eq!(device.memory_usage()?.cached, 0);
    Ok(())
}

fn old_blocks_make_way(device: &Device) -> Outcome {
    if device.kind() == ndcuda::DeviceKind::Cpu {
        device.release_cached_memory()?;
        drop((0..4).map(|_| device.empty::<u8>(64 << 20)).collect::<Result<Vec<_>, _>>()?);
        drop(device.empty::<u8>(1 << 20)?);
        assert_eq!(device.memory_usage()?.cached, (3 * 64 + 1) << 20);
    }
    Ok(device.release_cached_memory()?)
}

/// A temporary would be left in the pool's cache.
fn copies_need_no_temporary(device: &Device) -> Outcome {
    let (source, mut destination) = (device.zeros::<f32>([512, 256])?, device.empty::<f32>([256, 512])?);
    device.release_cached_memory()?;
    let before = device.memory_usage()?;
    destination.assign(source.view().transpose())?;
    destination.view_mut().transpose().copy_from_host(&source.to_vec()?)?;
    let after = device.memory_usage()?;
    assert_eq!((after.used, after.cached), (before.used, before.cached));
    Ok(())
}

/// A copy would be left in the pool's cache.
fn strided_operands_are_not_copied(device: &Device) -> Outcome {
    let side = sized(device, 1100, 8000);
    let (x, row) = (device.full([side, 2 * side], 1f32)?.slice(s![.., 1..;2])?, device.full(side, 2f32)?);
    let mut out = device.empty::<f32>([side, side])?;
    device.release_cached_memory()?;
    let before = device.memory_usage()?.cached;
    crate::kernels::gufuncs::team::axpy.call_into((3, x.view().transpose(), &row), (&mut out,))?;
    assert_eq!(
        (out.view().slice(s![.., 1..])?.max(None)?.read()?, x.sum(None)?.read()?),
        (5.0, (side * side) as f32)
    );
    assert_little_scratch(device, before, x.nbytes() + out.nbytes())
}

fn broadcast_columns_are_not_copied(device: &Device) -> Outcome {
    let (columns, rows) = (device.full([6000, 1, 8], 2i64)?.transpose(), device.full([20, 6000], 3i64)?);
    let mut out = device.empty::<i64>([8, 20])?;
    device.release_cached_memory()?;
    let before = device.memory_usage()?.cached;
    crate::kernels::signatures::vecdot.call_into((&columns, &rows), (&mut out,))?;
    assert_eq!(out.to_vec()?, [36_000; 160]);
    assert_little_scratch(device, before, columns.nbytes() + rows.nbytes())
}

#[track_caller]
fn assert_little_scratch(device: &Device, cached_before: usize, operands: usize) -> Outcome {
    // The driver's pool grows in steps of 32 MiB.
    let allowed = if matches!(device.kind(), ndcuda::DeviceKind::Cuda(_)) { 32 << 20 } else { operands / 20 };
    let grown = device.memory_usage()?.cached - cached_before;
    assert!(grown <= allowed, "the pool has grown by {grown} bytes");
    Ok(())
}

fn cached_memory_is_released_before_giving_up(device: &Device) -> Outcome {
    let fill = |size: usize| std::iter::from_fn(|| device.empty::<u8>(size).ok()).collect::<Vec<_>>().len();
    let gibibytes = fill(1 << 30);
    assert!(gibibytes > 0 && device.memory_usage()?.cached >= gibibytes << 30);
    assert!(fill(64 << 20) >= 16 * gibibytes);
    drop(device.empty::<u8>(gibibytes << 30)?);
    device.release_cached_memory()?;
    assert_eq!(device.memory_usage()?.cached, 0);
    Ok(())
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

static HEAP: AtomicUsize = AtomicUsize::new(0);

/// The bytes that the whole process has allocated and not freed.
pub fn heap_in_use() -> usize {
    HEAP.load(Ordering::Relaxed)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HEAP.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn launches_do_not_allocate(device: &Device) -> Outcome {
    let (input, mut output) = (device.zeros::<f32>(32)?, device.zeros::<f32>(32)?);
    let mut launch = || nothing.launch(device, [1, 32], (&input, input.view().slice(s![..;2])?, &mut output));
    launch()?;
    device.synchronize()?;
    let before = ALLOCATIONS.get();
    launch()?;
    // One of our own, to show that they are counted.
    drop(std::hint::black_box(Box::new(0)));
    assert_eq!(ALLOCATIONS.get(), before + 1);
    Ok(())
}
