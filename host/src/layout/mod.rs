//! Where an array's elements are. Every view is a pure function from one layout to another, and
//! NumPy's behaviour is the rule.

mod integers;
mod reshape;
mod slice;

pub use integers::Integers;
pub use ndcuda_device::view::Slice;
pub use slice::{NewAxis, SliceItem};
use std::iter::repeat_n;

use smallvec::SmallVec;

use crate::error::{Result, Tuple, ensure, error};

/// The most axes that an array can have.
pub const MAX_NDIM: usize = 32;

/// One value for each axis. Usual ranks need no allocation.
pub(crate) type PerAxis<T> = SmallVec<T, 6>;

/// The order in which elements are stored or counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Row-major: the last index moves fastest.
    #[default]
    C,
    /// Column-major: the first index moves fastest.
    F,
    /// `F` for an array that is F-contiguous but not C-contiguous, otherwise `C`.
    A,
}

/// Invariants:
/// 1. There are at most [`MAX_NDIM`] axes.
/// 2. The item size times the non-zero extents fits an `isize`, and so does every element's offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub shape: PerAxis<usize>,
    /// In bytes.
    pub strides: PerAxis<isize>,
    /// The first element's distance in bytes from the start of the memory.
    pub offset: isize,
    pub item_size: usize,
}

impl Layout {
    /// A layout without gaps; `Order::A` counts as C.
    pub fn dense(shape: &[usize], item_size: usize, order: Order) -> Result<Self> {
        let last = shape.len().saturating_sub(1);
        Self::ranked(shape, item_size, (0..shape.len()).map(|k| if order == Order::F { k } else { last - k }))
    }

    /// A layout without gaps, whose axes run from fastest to slowest as `axes` lists them.
    fn ranked(shape: &[usize], item_size: usize, axes: impl Iterator<Item = usize>) -> Result<Self> {
        check_size(shape, item_size)?;
        let (mut strides, mut stride) = (PerAxis::from_iter(repeat_n(0, shape.len())), item_size as isize);
        for axis in axes {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Ok(Self { shape: PerAxis::from(shape), strides, offset: 0, item_size })
    }

    /// A layout without gaps whose axes are ranked as this one's are.
    pub fn like(&self, item_size: usize) -> Result<Self> {
        if self.is_contiguous(Order::A) {
            return Self::dense(&self.shape, item_size, self.resolve(Order::A));
        }
        let mut axes: PerAxis<usize> = (0..self.ndim()).collect();
        axes.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis].unsigned_abs()));
        Self::ranked(&self.shape, item_size, axes.into_iter().rev())
    }

    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn nbytes(&self) -> usize {
        self.len() * self.item_size
    }

    /// Each axis's extent and stride.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// `Order::A` asks for either order.
    pub fn is_contiguous(&self, order: Order) -> bool {
        let fits = |expected: isize, (extent, stride): (usize, isize)| {
            (extent == 1 || stride == expected).then(|| expected * extent as isize)
        };
        let (item, mut axes) = (self.item_size as isize, self.axes());
        self.len() == 0
            || (order != Order::F && axes.clone().rev().try_fold(item, fits).is_some())
            || (order != Order::C && axes.try_fold(item, fits).is_some())
    }

    /// Turns `Order::A` into one of the others.
    pub fn resolve(&self, order: Order) -> Order {
        match order {
            Order::A if self.is_contiguous(Order::F) && !self.is_contiguous(Order::C) => Order::F,
            Order::A => Order::C,
            order => order,
        }
    }

    /// Checks an axis, which counts from the end if it is negative.
    pub fn axis(&self, axis: isize) -> Result<usize> {
        resolve_axis(axis, self.ndim())
    }

    /// Another library's layout, with its first element at offset 0. Without `strides` it is in C order.
    pub fn foreign(shape: &[usize], strides: Option<&[isize]>, item_size: usize) -> Result<Self> {
        let mut layout = Self::dense(shape, item_size, Order::C)?;
        if let Some(strides) = strides.filter(|_| layout.len() > 0) {
            let reach =
                |(&extent, &stride): (&usize, &isize)| (extent as u128 - 1) * stride.unsigned_abs() as u128;
            let span = shape.iter().zip(strides).map(reach).fold(item_size as u128, u128::saturating_add);
            let valid = strides.len() == shape.len() && span <= isize::MAX as u128;
            ensure!(valid, Shape, "strides {} do not suit shape {}", Tuple(strides), Tuple(shape));
            layout.strides = PerAxis::from(strides);
        }
        Ok(layout)
    }

    /// The offsets of the bytes from the lowest element's first to the highest's last.
    pub fn span(&self) -> std::ops::Range<isize> {
        let reach = |sign: isize| {
            let steps = self.axes().filter(|&(_, stride)| stride.signum() == sign);
            self.offset + steps.map(|(extent, stride)| (extent as isize - 1) * stride).sum::<isize>()
        };
        if self.len() == 0 { self.offset..self.offset } else { reach(-1)..reach(1) + self.item_size as isize }
    }

    /// Whether each axis steps clear over all the faster ones, so that no two elements can overlap.
    pub fn has_distinct_elements(&self) -> bool {
        let mut axes: PerAxis<_> = self
            .axes()
            .filter(|&(extent, _)| extent > 1)
            .map(|(extent, stride)| (stride.unsigned_abs(), extent))
            .collect();
        axes.sort_unstable();
        let clears = |span: usize, &(stride, extent): &(usize, usize)| {
            (stride >= span).then(|| span + (extent - 1) * stride)
        };
        self.len() == 0 || axes.iter().try_fold(self.item_size, clears).is_some()
    }

    pub fn transpose(&mut self) {
        self.shape.reverse();
        self.strides.reverse();
    }

    pub fn permute(&mut self, axes: &[isize]) -> Result<()> {
        let resolved = axes.iter().map(|&axis| self.axis(axis)).collect::<Result<PerAxis<_>>>()?;
        let complete = resolved.len() == self.ndim() && (0..self.ndim()).all(|axis| resolved.contains(&axis));
        ensure!(
            complete,
            Axis,
            "{} is not a permutation of the axes of shape {}",
            Tuple(axes),
            Tuple(&self.shape)
        );
        self.shape = resolved.iter().map(|&axis| self.shape[axis]).collect();
        self.strides = resolved.iter().map(|&axis| self.strides[axis]).collect();
        Ok(())
    }

    pub fn insert_axis(&mut self, axis: usize, extent: usize, stride: isize) -> Result<()> {
        check_ndim(self.ndim() + 1)?;
        self.shape.insert(axis, extent);
        self.strides.insert(axis, stride);
        Ok(())
    }

    pub fn remove_axis(&mut self, axis: usize) {
        self.shape.remove(axis);
        self.strides.remove(axis);
    }

    /// Keeps `len` indices of `axis` from `start` on, all of which must exist.
    pub fn narrow(&mut self, axis: usize, start: usize, len: usize) {
        if len > 0 {
            self.offset += start as isize * self.strides[axis];
        }
        self.shape[axis] = len;
    }

    /// Stretches missing axes, and those of extent 1, to `shape`.
    pub fn broadcast_to(&mut self, shape: &[usize]) -> Result<()> {
        check_size(shape, self.item_size)?;
        let failed =
            |why| error!(Shape, "cannot broadcast shape {} to {}: {why}", Tuple(&self.shape), Tuple(shape));
        let added =
            shape.len().checked_sub(self.ndim()).ok_or_else(|| failed("it has more axes".to_owned()))?;
        let mut strides = PerAxis::from_iter(repeat_n(0, added));
        for (axis, (extent, stride)) in self.axes().enumerate() {
            match shape[added + axis] {
                wanted if wanted == extent => strides.push(stride),
                _ if extent == 1 => strides.push(0),
                wanted => {
                    return Err(failed(format!("axis -{} has {extent} and {wanted}", self.ndim() - axis)));
                }
            }
        }
        (self.shape, self.strides) = (PerAxis::from(shape), strides);
        Ok(())
    }

    /// Undoes broadcasting: every axis of stride 0 shrinks to at most one element.
    pub fn unbroadcast(&mut self) {
        for (extent, _) in self.shape.iter_mut().zip(&self.strides).filter(|(_, stride)| **stride == 0) {
            *extent = 1.min(*extent);
        }
    }

    /// Selects, in each element, the C-order array of `item_size`-byte items at `offset`.
    pub fn field(&mut self, offset: usize, shape: &[usize], item_size: usize) -> Result<()> {
        for (extent, stride) in Self::dense(shape, item_size, Order::C)?.axes() {
            self.insert_axis(self.ndim(), extent, stride)?;
        }
        self.offset += offset as isize;
        self.item_size = item_size;
        Ok(())
    }

    /// Reads the same bytes as items of another size, which changes the last axis.
    pub fn reinterpret(&mut self, item_size: usize) -> Result<()> {
        if item_size == self.item_size {
            return Ok(());
        }
        let what = format!(
            "cannot reinterpret {}-byte elements of shape {} as {item_size}-byte ones",
            self.item_size,
            Tuple(&self.shape)
        );
        let (extent, stride) =
            self.axes().last().ok_or_else(|| error!(Shape, "{what}: there is no last axis to resize"))?;
        let contiguous = extent == 1 || self.len() == 0 || stride == self.item_size as isize;
        ensure!(contiguous, Shape, "{what}: the last axis has stride {stride}, so it is not contiguous");
        let bytes = extent * self.item_size;
        ensure!(bytes.is_multiple_of(item_size), Shape, "{what}: the last axis holds {bytes} bytes");
        let last = self.ndim() - 1;
        (self.shape[last], self.strides[last], self.item_size) =
            (bytes / item_size, item_size as isize, item_size);
        Ok(())
    }
}

/// Checks an axis of an array with `ndim` of them.
pub(crate) fn resolve_axis(axis: isize, ndim: usize) -> Result<usize> {
    from_either_end(axis, ndim)
        .ok_or_else(|| error!(Axis, "axis {axis} is out of bounds for an array with {ndim} axes"))
}

fn from_either_end(index: isize, len: usize) -> Option<usize> {
    if index < 0 { len.checked_add_signed(index) } else { Some(index as usize).filter(|&index| index < len) }
}

fn check_ndim(ndim: usize) -> Result<()> {
    ensure!(ndim <= MAX_NDIM, Shape, "an array cannot have {ndim} axes: the limit is {MAX_NDIM}");
    Ok(())
}

fn check_size(shape: &[usize], item_size: usize) -> Result<()> {
    check_ndim(shape.len())?;
    let bytes = shape.iter().try_fold(item_size, |bytes, &extent| bytes.checked_mul(extent.max(1)));
    let fits = bytes.is_some_and(|bytes| bytes <= isize::MAX as usize);
    ensure!(fits, Shape, "shape {} of {item_size}-byte elements is too large to address", Tuple(shape));
    Ok(())
}
