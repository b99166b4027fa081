//! NumPy's slices, for the host's arrays and for kernels' views.

use core::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::Integer;

/// Python's `start:stop:step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The first index, or `None` for the end that the step leads away from.
    pub start: Option<isize>,
    /// The index to stop before, or `None` to run to the other end.
    pub stop: Option<isize>,
    /// The distance between the chosen indices.
    pub step: isize,
}

impl Slice {
    /// The same bounds with another step.
    #[inline]
    #[must_use]
    pub fn step_by(self, step: impl Integer) -> Self {
        Self { step: step.signed(), ..self }
    }

    /// The first index, and how many are chosen, on an axis of `extent`.
    #[doc(hidden)]
    #[inline]
    pub fn resolve(self, extent: isize) -> (isize, usize) {
        let (low, high) = if self.step > 0 { (0, extent) } else { (-1, extent - 1) };
        let clamp = |bound: isize| if bound < 0 { bound + extent } else { bound }.max(low).min(high);
        let (start, stop) = if self.step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (self.start.map_or(start, clamp), self.stop.map_or(stop, clamp));
        let distance = ((stop - start) * self.step.signum()).max(0) as usize;
        (start, distance.div_ceil(self.step.unsigned_abs()))
    }
}

macro_rules! ranges {
    ($([$($I:ident)?] $type:ty = |$range:pat_param| $start:expr, $stop:expr;)*) => {$(
        impl$(<$I: Integer>)? From<$type> for Slice {
            #[inline]
            fn from($range: $type) -> Self {
                Self { start: $start, stop: $stop, step: 1 }
            }
        }
    )*};
}
ranges! {
    [] RangeFull = |_| None, None;
    [I] RangeFrom<I> = |range| Some(range.start.signed()), None;
    [I] RangeTo<I> = |range| None, Some(range.end.signed());
    [I] Range<I> = |range| Some(range.start.signed()), Some(range.end.signed());
}
