//! The fields of an array of records.

use std::ops::Range;

use ndcuda_device::kernel::{Element, Field};

use super::{ArrayBase, DeviceArray, Storage};
use crate::copy;
use crate::device::Device;
use crate::error::{Result, Tuple, ensure};
use crate::layout::Order;
use crate::operand::ArrayLike;
use crate::raw::{Item, RawArray};

impl<R: Element, S: Storage> ArrayBase<R, S> {
    /// A view of one field of every record: `particles.field(Particle::mass)`. A sub-array field adds
    /// its axes after the array's own.
    ///
    /// # Errors
    /// If that would make too many axes.
    pub fn field<F: Element>(self, field: Field<R, F>) -> Result<ArrayBase<F::Item, S>> {
        select(&self.raw, field).map(ArrayBase::new)
    }

    /// Views of a tuple of fields at once. They are disjoint, so mutable ones can be used together.
    ///
    /// # Errors
    /// If two of the fields overlap.
    pub fn fields<F: Fields<R>>(self, fields: F) -> Result<F::Views<S>> {
        fields.views(self)
    }

    /// Copies a tuple of fields into one C-order array each.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn unzip<F: Fields<R>>(&self, fields: F) -> Result<F::Arrays> {
        fields.unzip(self)
    }
}

impl Device {
    /// Makes records from one array a field: `device.zip((P::id, P::mass), (&ids, &masses))`. Fields
    /// that are left out are zero.
    ///
    /// # Errors
    /// If the arrays differ in shape, apart from the axes of sub-array fields.
    pub fn zip<R: Element, A, F: Zip<R, A>>(&self, fields: F, arrays: A) -> Result<DeviceArray<R>> {
        fields.zip(self, arrays)
    }
}

fn select<R, F: Element>(records: &RawArray, field: Field<R, F>) -> Result<RawArray> {
    let mut raw = RawArray { item: Item::of::<F::Item>(), ..records.clone() };
    raw.layout.field(field.offset(), &F::dtype().sub_shape(), size_of::<F::Item>())?;
    Ok(raw)
}

fn bytes<R, F>(field: Field<R, F>) -> Range<usize> {
    field.offset()..field.offset() + size_of::<F>()
}

fn check_disjoint(fields: &[Range<usize>]) -> Result<()> {
    for (k, field) in fields.iter().enumerate() {
        let overlapping =
            fields[..k].iter().position(|earlier| earlier.start < field.end && field.start < earlier.end);
        ensure!(
            overlapping.is_none(),
            Index,
            "fields {} and {k} of the tuple overlap",
            overlapping.unwrap_or(0)
        );
    }
    Ok(())
}

/// A tuple of up to 12 [`Field`]s of the record `R`.
pub trait Fields<R: Element> {
    /// A view of each.
    type Views<S: Storage>;
    /// A new array for each.
    type Arrays;

    #[doc(hidden)]
    fn views<S: Storage>(self, records: ArrayBase<R, S>) -> Result<Self::Views<S>>;

    #[doc(hidden)]
    fn unzip<S: Storage>(self, records: &ArrayBase<R, S>) -> Result<Self::Arrays>;
}

/// [`Fields`] for which `A` is a tuple of arrays.
pub trait Zip<R: Element, A> {
    #[doc(hidden)]
    fn zip(self, device: &Device, arrays: A) -> Result<DeviceArray<R>>;
}

macro_rules! tuples {
    () => {};
    ($F0:ident $A0:ident $f0:ident $a0:ident $(, $Fs:ident $As:ident $fs:ident $rest:ident)*) => {
        tuples!(@each $F0 $a0; $F0 $A0 $f0 $a0 $(, $Fs $As $fs $rest)*);
        tuples!($($Fs $As $fs $rest),*);
    };
    (@each $First:ident $first:ident; $($F:ident $A:ident $f:ident $a:ident),*) => {
        impl<R: Element, $($F: Element),*> Fields<R> for ($(Field<R, $F>,)*) {
            type Views<S: Storage> = ($(ArrayBase<$F::Item, S>,)*);
            type Arrays = ($(DeviceArray<$F::Item>,)*);

            fn views<S: Storage>(self, records: ArrayBase<R, S>) -> Result<Self::Views<S>> {
                let ($($f,)*) = self;
                check_disjoint(&[$(bytes($f)),*])?;
                Ok(($(ArrayBase::new(select(&records.raw, $f)?),)*))
            }

            fn unzip<S: Storage>(self, records: &ArrayBase<R, S>) -> Result<Self::Arrays> {
                let ($($f,)*) = self;
                Ok(($(records.view().field($f)?.to_contiguous(Order::C)?,)*))
            }
        }

        impl<R: Element, $($F: Element, $A: ArrayLike<$F::Item>),*> Zip<R, ($($A,)*)> for ($(Field<R, $F>,)*) {
            fn zip(self, device: &Device, ($($a,)*): ($($A,)*)) -> Result<DeviceArray<R>> {
                let ($($f,)*) = self;
                check_disjoint(&[$(bytes($f)),*])?;
                $(let $a = $a.into_raw()?;)*
                let shape = &$first.layout.shape;
                let shape = &shape[..shape.len().saturating_sub($First::dtype().sub_shape().len())];
                let covered = 0 $(+ size_of::<$F>())* == size_of::<R>();
                let records = if covered { device.empty(shape) } else { device.zeros(shape) }?;
                $(fill_field(&select(&records.raw, $f)?, &$a)?;)*
                Ok(records)
            }
        }
    };
}
tuples!(
    F0 A0 f0 a0, F1 A1 f1 a1, F2 A2 f2 a2, F3 A3 f3 a3, F4 A4 f4 a4, F5 A5 f5 a5,
    F6 A6 f6 a6, F7 A7 f7 a7, F8 A8 f8 a8, F9 A9 f9 a9, F10 A10 f10 a10, F11 A11 f11 a11
);

fn fill_field(field: &RawArray, source: &RawArray) -> Result<()> {
    let (wanted, given) = (&field.layout.shape, &source.layout.shape);
    ensure!(
        wanted == given,
        Shape,
        "cannot fill a field of shape {} from an array of shape {}",
        Tuple(wanted),
        Tuple(given)
    );
    copy::copy(field, source)
}
