//! Indexing and slicing.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use ndcuda_device::view::{Integer, Slice};

use super::{Layout, from_either_end};
use crate::error::{Result, Tuple, ensure, error};

/// Lists indices and slices, one for each leading axis, with NumPy's meaning.
///
/// `s![1, 2..-1, ..;2, 4..1;-1, NewAxis]` is NumPy's `[1, 2:-1, ::2, 4:1:-1, None]`. Unlike in
/// `ndarray`, a negative step walks from the first bound down to the second, and bounds are clamped.
#[macro_export]
macro_rules! s {
    ($($item:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let items = [$($crate::s!(@item $item $(; $step)?)),*];
        items
    }};
    (@item $item:expr) => { $crate::SliceItem::from($item) };
    (@item $item:expr; $step:expr) => { $crate::SliceItem::from($crate::Slice::from($item).step_by($step)) };
}

/// In [`s!`], inserts an axis of extent 1.
#[derive(Clone, Copy, Debug)]
pub struct NewAxis;

/// One item of [`s!`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SliceItem {
    /// Picks one index, and drops the axis.
    Index(isize),
    /// Picks a range.
    Slice(Slice),
    /// Inserts an axis of extent 1.
    NewAxis,
}

macro_rules! ranges {
    ($($(<$I:ident>)? $range:ident),*) => {$(
        impl$(<$I: Integer>)? From<$range$(<$I>)?> for SliceItem {
            #[inline]
            fn from(range: $range$(<$I>)?) -> Self {
                Self::Slice(range.into())
            }
        }
    )*};
}
ranges!(RangeFull, <I> RangeFrom, <I> RangeTo, <I> Range);

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl From<$type> for SliceItem {
            fn from(index: $type) -> Self {
                Self::Index(index.signed())
            }
        }
    )*};
}
indices!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

impl From<Slice> for SliceItem {
    #[inline]
    fn from(slice: Slice) -> Self {
        Self::Slice(slice)
    }
}

impl From<NewAxis> for SliceItem {
    fn from(_: NewAxis) -> Self {
        Self::NewAxis
    }
}

impl Layout {
    pub fn slice(&mut self, items: &[SliceItem]) -> Result<()> {
        let used = items.iter().filter(|&&item| item != SliceItem::NewAxis).count();
        ensure!(used <= self.ndim(), Index, "{used} indices are too many for shape {}", Tuple(&self.shape));
        // The axis that the next item applies to, now and before any was added or dropped.
        let (mut axis, mut original) = (0, 0);
        for &item in items {
            match item {
                SliceItem::NewAxis => self.insert_axis(axis, 1, 0)?,
                SliceItem::Slice(slice) => {
                    ensure!(slice.step != 0, Index, "the slice of axis {original} has a step of 0");
                    self.slice_axis(axis, slice);
                }
                SliceItem::Index(index) => {
                    let extent = self.shape[axis];
                    let outside = || {
                        error!(Index, "index {index} is out of bounds for axis {original} with size {extent}")
                    };
                    self.narrow(axis, from_either_end(index, extent).ok_or_else(outside)?, 1);
                    self.remove_axis(axis);
                }
            }
            axis += usize::from(!matches!(item, SliceItem::Index(_)));
            original += usize::from(item != SliceItem::NewAxis);
        }
        Ok(())
    }

    /// The step must not be 0.
    pub fn slice_axis(&mut self, axis: usize, slice: Slice) {
        let (start, len) = slice.resolve(self.shape[axis] as isize);
        self.narrow(axis, start as usize, len);
        // A product that overflows belongs to an axis of one element, whose stride is never used.
        self.strides[axis] =
            self.strides[axis].checked_mul(if len == 0 { 1 } else { slice.step }).unwrap_or(0);
    }
}
