//! Aligned, zeroed host memory.

use std::alloc::{self, Layout};

use ndcuda_device::arch::global;

use crate::error::{Result, error};
use crate::pool::ALIGNMENT;

/// The machine's memory, in bytes.
pub fn installed() -> usize {
    // SAFETY: these calls only return numbers.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize * libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn allocate(size: usize) -> Result<u64> {
    // With a small alignment the allocator can hand out untouched pages as zeroed memory, so the
    // block is aligned here, and the byte before it says by how much.
    // SAFETY: the size is not zero.
    let start =
        padded(size).map(|layout| unsafe { alloc::alloc_zeroed(layout) }).filter(|start| !start.is_null());
    let start = start.ok_or_else(|| error!(OutOfMemory, "the host is out of memory"))?;
    let shift = ALIGNMENT - start.addr() % ALIGNMENT;
    // SAFETY: the allocation has `ALIGNMENT` bytes to spare.
    unsafe {
        start.add(shift - 1).write((shift - 1) as u8);
        prefer_huge_pages(start.add(shift), size);
        Ok(start.add(shift).expose_provenance() as u64)
    }
}

pub unsafe fn free(address: u64, size: usize) {
    // SAFETY: this undoes `allocate`, which accepted the same size.
    unsafe {
        let note = global::<u8>(address - 1);
        alloc::dealloc(note.sub(note.read().into()), padded(size).unwrap_unchecked());
    }
}

fn padded(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(ALIGNMENT)?, 1).ok()
}

/// Asks for huge pages behind a large new allocation, which makes first touching it several times
/// faster.
///
/// # Safety
/// The memory must be the caller's.
pub unsafe fn prefer_huge_pages(start: *mut u8, size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.align_offset(HUGE_PAGE);
    if size >= 2 * HUGE_PAGE {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is inside the allocation, and the advice does not change its contents.
        unsafe {
            libc::madvise(start.add(skipped).cast(), (size - skipped) & !(HUGE_PAGE - 1), libc::MADV_HUGEPAGE)
        };
    }
}
