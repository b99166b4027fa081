//! Fills a view, with the whole grid sharing the work.

use super::ViewMut;
use crate::element::Element;
use crate::{arch, thread};

/// The elements that a thread of [`ViewMut::fill_with`] computes before it stores the first.
#[doc(hidden)]
pub const FILL_DEPTH: usize = 8;

/// Larger elements keep the memory busy one at a time, and several might not fit the stack.
const MAX_BATCHED: usize = 64;

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// Sets each element to `value` of its index. Every thread of the launch must call this, and the grid
    /// shares the work: any grid will do, and `LaunchConfig::filling` gives the best.
    ///
    /// A GPU's thread computes several elements before it stores any. That keeps enough loads in flight to
    /// use the whole of the memory's speed, which one element a thread cannot.
    #[inline(always)]
    #[track_caller]
    pub fn fill_with(&self, value: impl Fn([usize; N]) -> T) {
        const { assert!(N > 0, "a view with no axes has one element: use `write`") };
        if self.watch.is_on_cores() {
            return self.fill_run(&value);
        }
        // The simulator's one call of `value` is the CPU's too, so that the compiler inlines it there.
        #[cfg(not(target_arch = "nvptx64"))]
        let value = |index| {
            let mut one = core::mem::MaybeUninit::<T>::uninit();
            // SAFETY: that is room for one element, which is then written.
            unsafe {
                fill_line(&value, index, 1, one.as_mut_ptr(), 0);
                one.assume_init()
            }
        };
        // Threads go along the last axis by x, the one before by y, and any others by z. With one axis,
        // a thread's elements are a whole grid apart.
        let (shape, [x, y, z], threads) = (self.shape(), thread::index_3d(), thread::num_threads_3d());
        let (deep, step) = if N == 1 { (0, threads[0]) } else { (N - 2, 1) };
        let leading = &shape[..N.saturating_sub(2)];
        let (lines, leap) = if N == 1 { (1, FILL_DEPTH) } else { (shape[deep], 1) };
        let batches = const { size_of::<T>() <= MAX_BATCHED };

        for plane in thread::counting(z, threads[2], leading.iter().product()) {
            let mut index: [usize; N] = unravel(plane, leading);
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
                        if batches && whole {
                            let mut values = [value(index); FILL_DEPTH];
                            for (steps, slot) in values.iter_mut().enumerate().skip(1) {
                                *slot = value(further(steps));
                            }
                            for (steps, &value) in values.iter().enumerate() {
                                self.set_unchecked(further(steps), value);
                            }
                        } else {
                            // Small elements come here only at the edge, which is then the one bound to check.
                            let end = if batches {
                                shape[deep]
                            } else {
                                shape[deep].min(further(FILL_DEPTH)[deep])
                            };
                            for index in (0..).map(further).take_while(|index| index[deep] < end) {
                                self.set_unchecked(index, value(index));
                            }
                        }
                    }
                }
            }
        }
    }

    /// The CPU's way: each thread takes one run of the elements, in C order.
    #[inline(always)]
    #[track_caller]
    fn fill_run(&self, value: &impl Fn([usize; N]) -> T) {
        let (shape, [x, y, z], [width, height, depth]) =
            (self.shape(), thread::index_3d(), thread::num_threads_3d());
        let share = self.len().div_ceil(width * height * depth);
        let first = (x + width * (y + height * z)) * share;
        let mut run = first..self.len().min(first + share);
        while !run.is_empty() {
            let index = unravel(run.start, &shape);
            let len = run.len().min(shape[N - 1] - index[N - 1]);
            // SAFETY: those indices are inside the shape, and every access to this view tolerates a race.
            unsafe { fill_line(value, index, len, self.address(index), self.byte_strides[N - 1]) };
            run.start += len;
        }
    }
}

/// Stores the values of `len` indices along the last axis, `stride` bytes apart.
#[inline(never)]
unsafe fn fill_line<T: Element, const N: usize>(
    value: &impl Fn([usize; N]) -> T,
    mut index: [usize; N],
    len: usize,
    to: *mut T,
    stride: isize,
) {
    for step in 0..len as isize {
        // SAFETY: passed on to the caller.
        unsafe { arch::store(to.byte_offset(step * stride), value(index)) };
        index[N - 1] += 1;
    }
}

/// The index that comes at `position` in C order, on as many axes as `extents` has. The rest are 0.
#[inline(always)]
pub(crate) fn unravel<const N: usize>(mut position: usize, extents: &[usize]) -> [usize; N] {
    let mut index = [0; N];
    for (axis, &extent) in extents.iter().enumerate().rev() {
        (index[axis], position) =
            if axis == 0 { (position, 0) } else { (position % extent, position / extent) };
    }
    index
}
