//! Typed names for the parts of a record.

use core::marker::PhantomData;

use crate::arch;
use crate::fault::OutOfBounds;

/// A field of type `F` inside the record `R`.
///
/// `#[derive(Record)]` makes one for each field, under the field's own name: `Particle::mass`.
pub struct Field<R, F> {
    /// Invariant: an `R` holds an `F` at this offset, though perhaps a misaligned one.
    offset: usize,
    types: PhantomData<fn(R) -> F>,
}

impl<R, F> Clone for Field<R, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, F> Copy for Field<R, F> {}

impl<R, F> Field<R, F> {
    /// # Safety
    /// An `R` must hold an `F` at `offset`.
    #[doc(hidden)]
    pub const unsafe fn new(offset: usize) -> Self {
        Self { offset, types: PhantomData }
    }

    /// The field's distance in bytes from the start of the record.
    pub const fn offset(self) -> usize {
        self.offset
    }

    /// A field of this field: `Outer::inner.then(Inner::x)`.
    pub const fn then<G>(self, inner: Field<F, G>) -> Field<R, G> {
        Field { offset: self.offset + inner.offset, types: PhantomData }
    }

    /// Whether the field is aligned in every aligned record.
    pub(crate) const fn is_aligned(self) -> bool {
        align_of::<R>() >= align_of::<F>() && self.offset.is_multiple_of(align_of::<F>())
    }
}

impl<R, F, const N: usize> Field<R, [F; N]> {
    /// One element of a sub-array field: `Particle::position.at(2)`.
    ///
    /// # Panics
    /// If `index` is not below `N`.
    #[inline]
    #[track_caller]
    pub fn at(self, index: usize) -> Field<R, F> {
        if index >= N {
            arch::out_of_bounds(OutOfBounds { index, len: N });
        }
        Field { offset: self.offset + index * size_of::<F>(), types: PhantomData }
    }
}
