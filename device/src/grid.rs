//! What all the threads of a launch do together.

use crate::arg::{KernelArg, RawView, Unpack};
use crate::element::Element;
use crate::thread;
use crate::view::ViewMut;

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
        thread::sync_threads();
        if leads_block() {
            let blocks = crate::arch::grid_dim().map(u64::from).iter().product::<u64>();
            thread::device_fence();
            let target = (self.0.atomic(Self::ARRIVALS).fetch_add(1) / blocks + 1) * blocks;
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
        // A warp that is still split takes a slower copy of the barrier, which `compute-sanitizer` reports.
        crate::warp::sync_warp(crate::warp::ALL_LANES);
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

/// The elements that a thread of [`ViewMut::fill_with`] computes before it stores the first.
#[doc(hidden)]
pub const FILL_DEPTH: usize = 8;

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// Sets each element to `value` of its index. Every thread of the launch must call this, and the grid
    /// shares the work: any grid will do, and `LaunchConfig::filling` gives the best.
    ///
    /// Each thread computes several elements before it stores any. That keeps enough loads in flight to
    /// use the whole of the memory's speed, which one element a thread cannot.
    #[inline(always)]
    #[track_caller]
    pub fn fill_with(&self, value: impl Fn([usize; N]) -> T) {
        const { assert!(N > 0, "a view with no axes has one element: use `write`") };
        // Threads go along the last axis by x, the one before by y, and any others by z. With one axis,
        // a thread's elements are a whole grid apart.
        let (shape, [x, y, z], threads) = (self.shape(), thread::index_3d(), thread::num_threads_3d());
        let (deep, step) = if N == 1 { (0, threads[0]) } else { (N - 2, 1) };
        let leading = &shape[..N.saturating_sub(2)];
        let (lines, leap) = if N == 1 { (1, FILL_DEPTH) } else { (shape[deep], 1) };

        for plane in thread::counting(z, threads[2], leading.iter().product()) {
            let (mut index, mut rest) = ([0; N], plane);
            for (axis, &extent) in leading.iter().enumerate().rev() {
                (index[axis], rest) = if axis == 0 { (rest, 0) } else { (rest % extent, rest / extent) };
            }
            for line in thread::counting(y * FILL_DEPTH, threads[1] * FILL_DEPTH, lines) {
                for column in thread::counting(x, threads[0] * leap, shape[N - 1]) {
                    index[deep] = line;
                    index[N - 1] = column;
                    let further = |steps: usize| {
                        let mut index = index;
                        index[deep] += steps * step;
                        index
                    };
                    let whole = further(FILL_DEPTH - 1)[deep] < shape[deep];
                    // SAFETY: each index is inside the shape.
                    unsafe {
                        if whole {
                            let mut values = [value(index); FILL_DEPTH];
                            for (steps, slot) in values.iter_mut().enumerate().skip(1) {
                                *slot = value(further(steps));
                            }
                            for (steps, &value) in values.iter().enumerate() {
                                self.set_unchecked(further(steps), value);
                            }
                        } else {
                            for index in (0..).map(further).take_while(|index| index[deep] < shape[deep]) {
                                self.set_unchecked(index, value(index));
                            }
                        }
                    }
                }
            }
        }
    }
}
