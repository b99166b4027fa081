//! Other layouts of the same memory.

use ndcuda_device::kernel::Element;

use super::{ArrayBase, DeviceView, ElementType, Storage};
use crate::copy;
use crate::error::{Result, Tuple, ensure};
use crate::layout::{Integers, Layout, Order, PerAxis, Slice, SliceItem, resolve_axis};
use crate::raw::Item;

/// Views: these move no data. A negative axis or index counts from the end.
impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    #[inline]
    fn relaid(mut self, change: impl FnOnce(&mut Layout) -> Result<()>) -> Result<Self> {
        change(&mut self.raw.layout)?;
        Ok(self)
    }

    /// Indexes the leading axes, and drops them: `index(2)`, `index([0, -1])`.
    ///
    /// # Errors
    /// If an index is out of bounds, or there are too many.
    pub fn index(self, index: impl Integers) -> Result<Self> {
        self.slice(index.to_signed().into_iter().map(SliceItem::Index).collect::<PerAxis<_>>())
    }

    /// Indexes and slices the leading axes as NumPy does: `slice(s![1, ..;2])`. See [`s!`](crate::s).
    ///
    /// # Errors
    /// As for [`index`](Self::index), or if a step is 0.
    #[inline]
    pub fn slice(self, items: impl AsRef<[SliceItem]>) -> Result<Self> {
        self.relaid(|layout| layout.slice(items.as_ref()))
    }

    /// Reverses the axes. To move the data as well, follow it with
    /// [`to_contiguous`](Self::to_contiguous): together they are Numba's `transpose`.
    #[must_use]
    pub fn transpose(mut self) -> Self {
        self.raw.layout.transpose();
        self
    }

    /// Reorders the axes, so that axis `k` is the old `axes[k]`.
    ///
    /// # Errors
    /// Unless `axes` names each axis once.
    pub fn permute(self, axes: impl Integers) -> Result<Self> {
        self.relaid(|layout| layout.permute(&axes.to_signed()))
    }

    /// Reverses the order of the elements along an axis.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn flip(self, axis: isize) -> Result<Self> {
        self.relaid(|layout| {
            layout.axis(axis).map(|axis| layout.slice_axis(axis, Slice::from(..).step_by(-1)))
        })
    }

    /// Inserts an axis of extent 1, at this position in the result.
    ///
    /// # Errors
    /// If the result has no such axis.
    pub fn expand_dims(self, axis: isize) -> Result<Self> {
        self.relaid(|layout| {
            layout.insert_axis(resolve_axis(axis, layout.ndim() + 1)?, 1, layout.item_size as isize)
        })
    }

    /// Drops every axis of extent 1.
    #[must_use]
    pub fn squeeze(mut self) -> Self {
        let layout = &mut self.raw.layout;
        (layout.shape, layout.strides) = layout.axes().filter(|&(extent, _)| extent != 1).unzip();
        self
    }

    /// Drops one axis of extent 1.
    ///
    /// # Errors
    /// If there is no such axis, or its extent is not 1.
    pub fn squeeze_axis(self, axis: isize) -> Result<Self> {
        self.relaid(|layout| layout.squeeze(axis))
    }

    /// [`reshape_in`](Self::reshape_in) with C order.
    ///
    /// # Errors
    /// As there.
    pub fn reshape(self, shape: impl Integers) -> Result<Self> {
        self.reshape_in(shape, Order::C)
    }

    /// The same elements, counted in `order`, under another shape, of which one extent may be -1.
    /// As in NumPy, this is a view if strides can describe it, and otherwise a copy.
    ///
    /// # Errors
    /// If the number of elements would change, or if a mutable view would have to be copied, which
    /// would lose what is written to it.
    pub fn reshape_in(self, shape: impl Integers, order: Order) -> Result<Self> {
        let (shape, order) =
            (self.raw.layout.complete_shape(&shape.to_signed())?, self.raw.layout.resolve(order));
        match self.raw.layout.reshaped(&shape, order)? {
            Some(layout) => Ok(self.sibling(self.raw.with_layout(layout))),
            None => self.copied(order)?.reshape_in(&shape[..], order),
        }
    }

    /// [`ravel_in`](Self::ravel_in) with C order.
    ///
    /// # Errors
    /// As there.
    pub fn ravel(self) -> Result<Self> {
        self.ravel_in(Order::C)
    }

    /// The elements, counted in `order`, along one contiguous axis. As in NumPy, this is a view if
    /// the array is contiguous in that order, and otherwise a copy.
    ///
    /// # Errors
    /// If a mutable view would have to be copied.
    pub fn ravel_in(self, order: Order) -> Result<Self> {
        let (order, len) = (self.raw.layout.resolve(order), self.len());
        if self.raw.layout.is_contiguous(order) { self } else { self.copied(order)? }.reshape_in(len, order)
    }

    fn copied(self, order: Order) -> Result<Self> {
        let (shape, strides) = (Tuple(self.shape()), Tuple(self.byte_strides()));
        ensure!(
            !S::WRITES_THROUGH,
            Shape,
            "a mutable view of shape {shape} and strides {strides} cannot take that shape without a copy"
        );
        copy::contiguous(self.device(), &self.raw, order).map(|raw| self.sibling(raw))
    }

    /// Cuts an axis before `index`. The parts are disjoint, so mutable ones can be used together.
    ///
    /// # Errors
    /// If there is no such axis, or it is shorter than `index`.
    pub fn split_at(self, axis: isize, index: usize) -> Result<(Self, Self)> {
        let axis = self.raw.layout.axis(axis)?;
        let extent = self.shape()[axis];
        ensure!(index <= extent, Index, "cannot split axis {axis} of size {extent} at {index}");
        Ok((self.part(axis, 0, index), self.part(axis, index, extent - index)))
    }

    /// Cuts an axis into equal, disjoint parts.
    ///
    /// # Errors
    /// If there is no such axis, or `parts` does not divide its extent.
    pub fn split(self, axis: isize, parts: usize) -> Result<Vec<Self>> {
        let axis = self.raw.layout.axis(axis)?;
        let extent = self.shape()[axis];
        ensure!(
            parts > 0 && extent.is_multiple_of(parts),
            Shape,
            "cannot split axis {axis} of size {extent} into {parts} equal parts"
        );
        let mut all = Vec::new();
        ensure!(all.try_reserve_exact(parts).is_ok(), OutOfMemory, "the host has no room for {parts} parts");
        all.extend((0..parts).map(|part| self.part(axis, part * (extent / parts), extent / parts)));
        Ok(all)
    }

    /// The caller must keep mutable parts disjoint.
    pub(super) fn part(&self, axis: usize, start: usize, len: usize) -> Self {
        let mut raw = self.raw.clone();
        raw.layout.narrow(axis, start, len);
        self.sibling(raw)
    }
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The same bytes as elements of another type: NumPy's `view(dtype)`. If the sizes differ, the
    /// last axis grows or shrinks. A type with padding cannot be reinterpreted, and a mutable view cannot
    /// become one.
    ///
    /// # Errors
    /// If the sizes differ, and the last axis is not contiguous or not a whole number of `U`s.
    pub fn reinterpret<U: Element>(mut self) -> Result<ArrayBase<U, S>> {
        const {
            assert!(
                !(T::PADDED || (U::PADDED && S::WRITES_THROUGH)),
                "the padding of a record has no value to reinterpret"
            )
        };
        self.raw.item = Item::of::<U>();
        self.raw.layout.reinterpret(size_of::<U>())?;
        Ok(ArrayBase::new(self.raw))
    }
}

impl<T: ElementType> DeviceView<'_, T> {
    /// Repeats the elements along new leading axes, and along those of extent 1. Only a shared view
    /// can, because the result has the same element at many indices.
    ///
    /// # Errors
    /// If the shapes do not broadcast.
    pub fn broadcast_to(self, shape: impl Integers) -> Result<Self> {
        self.relaid(|layout| layout.broadcast_to(&shape.to_shape()?))
    }
}
