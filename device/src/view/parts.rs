//! Views of views, by NumPy's rules.

use super::{Integer, Out, Slice, ViewBase};
use crate::element::Element;
use crate::field::Field;

impl<'a, T: Element, const N: usize, A> ViewBase<'a, T, N, A> {
    /// The same elements with the axes reversed.
    #[inline(always)]
    pub fn transpose(mut self) -> Self {
        self.shape.reverse();
        self.byte_strides.reverse();
        self
    }

    /// The same elements with axis `axes[k]` as axis `k`.
    ///
    /// # Panics
    /// Unless `axes` names each axis once.
    #[inline(always)]
    #[track_caller]
    pub fn permute(self, axes: [usize; N]) -> Self {
        assert!((0..N).all(|axis| axes.contains(&axis)), "`permute` needs each axis once");
        let (shape, byte_strides) = (axes.map(|k| self.shape[k]), axes.map(|k| self.byte_strides[k]));
        Self { shape, byte_strides, ..self }
    }

    /// Part of the first axis: `x.slice(1..-1)`, or `x.slice(Slice::from(..).step_by(-1))`. Negative
    /// bounds count from the end, and bounds past either end are clamped.
    ///
    /// # Panics
    /// If the step is 0.
    #[inline(always)]
    #[track_caller]
    pub fn slice(self, slice: impl Into<Slice>) -> Self {
        self.slice_axis(0, slice)
    }

    /// [`slice`](Self::slice) along any axis.
    ///
    /// # Panics
    /// If there is no such axis, or the step is 0.
    #[inline(always)]
    #[track_caller]
    pub fn slice_axis(self, axis: impl Integer, slice: impl Into<Slice>) -> Self {
        let (axis, slice) = (axis.checked_place(N), slice.into());
        assert!(slice.step != 0, "a slice cannot have a step of 0");
        let (mut shape, mut strides) = (self.shape, self.byte_strides);
        let (start, len) = slice.resolve(shape[axis] as isize);
        let offset = start.wrapping_mul(strides[axis]);
        (shape[axis], strides[axis]) = (len, strides[axis].wrapping_mul(slice.step));
        // SAFETY: the chosen indices are distinct and inside the axis, and `self` is given up.
        unsafe { self.part(offset, shape, strides) }
    }

    /// One field of every record.
    ///
    /// # Panics
    /// If packing leaves the field misaligned; `get_field` and `set_field` reach those.
    #[inline(always)]
    #[track_caller]
    pub fn field<F: Element>(self, field: Field<T, F>) -> ViewBase<'a, F, N, A> {
        assert!(field.is_aligned(), "a packed field has no view: use `get_field` or `set_field`");
        // SAFETY: each record holds the field, aligned, and `self` is given up.
        unsafe { self.part(field.offset() as isize, self.shape, self.byte_strides) }
    }

    /// A view that starts `offset` bytes on. It must meet the invariants, beside whatever use is still
    /// made of `self`.
    #[inline(always)]
    unsafe fn part<U: Element, const M: usize>(
        &self,
        offset: isize,
        shape: [usize; M],
        byte_strides: [isize; M],
    ) -> ViewBase<'a, U, M, A> {
        self.close_window();
        // SAFETY: passed on to the caller.
        let part = unsafe { ViewBase::new(self.start.wrapping_offset(offset), shape, byte_strides) };
        ViewBase { watch: self.watch, ..part }
    }
}

macro_rules! rows {
    ($($rank:literal)*) => {$(
        impl<'a, T: Element, A> ViewBase<'a, T, $rank, A> {
            /// One index of the first axis: NumPy's `x[row]`.
            #[inline(always)]
            #[track_caller]
            pub fn row(self, row: impl Integer) -> ViewBase<'a, T, { $rank - 1 }, A> {
                // SAFETY: the row exists, and `self` is given up.
                unsafe { self.row_unchecked(row.checked_place(self.shape[0])) }
            }

            /// Each row in turn.
            #[inline(always)]
            pub fn rows(self) -> impl Iterator<Item = ViewBase<'a, T, { $rank - 1 }, A>> {
                // SAFETY: each row exists and is handed out once, and `self` is given up.
                (0..self.shape[0]).map(move |row| unsafe { self.row_unchecked(row) })
            }

            #[inline(always)]
            unsafe fn row_unchecked(&self, row: usize) -> ViewBase<'a, T, { $rank - 1 }, A> {
                let ([_, shape @ ..], [stride, strides @ ..]) = (self.shape, self.byte_strides);
                // SAFETY: the caller checks the row, and keeps its access unique where it must be.
                unsafe { self.part((row as isize).wrapping_mul(stride), shape, strides) }
            }
        }
    )*};
}
rows!(1 2 3 4 5 6 7 8);

impl<'a, T: Element, A> ViewBase<'a, T, 2, A> {
    /// One column.
    #[inline(always)]
    #[track_caller]
    pub fn column(self, column: impl Integer) -> ViewBase<'a, T, 1, A> {
        self.transpose().row(column)
    }
}

impl<T: Element, const N: usize> Out<'_, T, N> {
    /// Lends the output, say to take one row of it and keep the rest.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Out<'_, T, N> {
        ViewBase { ..*self }
    }
}
