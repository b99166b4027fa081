//! The barrier for all the threads of a launch.

use crate::arg::{KernelArg, RawView, Unpack};
use crate::thread;
use crate::view::ViewMut;
use crate::warp::WARP_SIZE;

/// A parameter that lets a kernel wait for its whole grid. The host passes `Cooperative` for it, and the
/// launch is refused unless all its blocks can run at once.
pub struct Grid<'a>(ViewMut<'a, u64, 1>);

impl Grid<'_> {
    /// The words that the host zeroes for it.
    #[doc(hidden)]
    pub const WORDS: usize = 2;
    const ARRIVALS: usize = 0;
    const ENDED: usize = 1;

    /// Waits for every thread of the grid, and makes their writes visible: Numba's `grid.sync()`.
    ///
    /// # Panics
    /// If a block ends without arriving.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&self) {
        // A whole warp watches for the other blocks. One thread that waited alone could stay split from its warp, which
        // would then take a slower copy of the last barrier, and `compute-sanitizer` reports that.
        let watches = thread::index_in_block() < WARP_SIZE;
        let earlier = if watches { self.0.atomic(Self::ARRIVALS).load() } else { 0 };
        thread::sync_threads();
        if leads_block() {
            thread::device_fence();
            self.0.atomic(Self::ARRIVALS).fetch_add(1);
        }
        if watches {
            let blocks = crate::arch::grid_dim().map(u64::from).iter().product::<u64>();
            let target = (earlier / blocks + 1) * blocks;
            loop {
                let ended = self.0.atomic(Self::ENDED).load();
                thread::device_fence();
                if self.0.atomic(Self::ARRIVALS).load() >= target {
                    break;
                }
                assert!(ended == 0, "a block ended without reaching this grid barrier");
            }
            thread::device_fence();
        }
        thread::sync_threads();
    }
}

impl Drop for Grid<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !crate::arch::is_unwinding() && leads_block() {
            thread::device_fence();
            self.0.atomic(Self::ENDED).store(1);
        }
    }
}

#[inline(always)]
fn leads_block() -> bool {
    crate::arch::thread_idx() == [0; 3]
}

impl KernelArg for Grid<'_> {
    type Raw = RawView<1>;
}

impl<'a> Unpack<'a> for Grid<'a> {
    #[inline(always)]
    unsafe fn unpack(raw: &'a RawView<1>) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { ViewMut::unpack(raw) })
    }
}
