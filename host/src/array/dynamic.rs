//! Arrays whose element type is known only at run time.

use std::marker::PhantomData;
use std::sync::Arc;

use ndcuda_device::dtype::DType;
use ndcuda_device::kernel::Element;

use super::{ArrayBase, DeviceArray, DeviceView, DeviceViewMut, Storage, sealed};
use crate::error::{Result, ensure};
use crate::raw::RawArray;

/// Stands for an element type that is known only at run time.
pub enum Dyn {}

/// An array that carries its [`DType`]. It has every view that a typed array has, and gufuncs take
/// it: see [`Call::call_dyn`](crate::Call::call_dyn).
pub type DynArray = DeviceArray<Dyn>;

/// A shared borrow of a [`DynArray`].
pub type DynView<'a> = DeviceView<'a, Dyn>;

/// A mutable borrow of a [`DynArray`].
pub type DynViewMut<'a> = DeviceViewMut<'a, Dyn>;

impl sealed::Described for Dyn {
    fn describe(stored: Option<&DType>) -> DType {
        stored.expect("a dynamic array has a type").clone()
    }
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The same array, with its element type as a run-time value.
    pub fn into_dyn(self) -> ArrayBase<Dyn, S> {
        ArrayBase::with_dtype(self.raw, T::dtype())
    }
}

impl<S: Storage> ArrayBase<Dyn, S> {
    /// `raw` must meet the invariants, for elements of `dtype`.
    pub(crate) fn with_dtype(raw: RawArray, dtype: DType) -> Self {
        Self { raw, dtype: Some(Arc::new(dtype)), marker: PhantomData }
    }

    /// The same array, with a static element type.
    ///
    /// # Errors
    /// If the elements are not `T`s.
    pub fn typed<T: Element>(self) -> Result<ArrayBase<T, S>> {
        check_dtype(&self.dtype(), &T::dtype())?;
        Ok(ArrayBase::new(RawArray { item: crate::raw::Item::of::<T>(), ..self.raw }))
    }
}

pub(crate) fn check_dtype(held: &DType, wanted: &DType) -> Result<()> {
    ensure!(
        held.has_layout_of(wanted),
        Type,
        "an array of {held} is not an array of {wanted}, and arrays are never cast silently"
    );
    Ok(())
}
