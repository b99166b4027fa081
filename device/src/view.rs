//! Arrays as a kernel sees them. Every index is checked; a bad one fails the launch.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Index, IndexMut, Range};

use crate::arch;
use crate::element::Element;
use crate::fault::OutOfBounds;
use crate::field::Field;

/// An `N`-dimensional array that nothing writes while the kernel runs.
pub type View<'a, T, const N: usize> = ViewBase<'a, T, N, ReadOnly>;

/// An array that all of a kernel's threads may `get` and `set`. A race gives unspecified values.
pub type ViewMut<'a, T, const N: usize> = ViewBase<'a, T, N, Shared>;

/// The output of a plain gufunc body, which owns it: `out[i] = value`, or `*out = value` at rank 0.
pub type Out<'a, T, const N: usize> = ViewBase<'a, T, N, Exclusive>;

/// The output of a team gufunc body, written through [`Team`](crate::kernel::Team)'s methods.
pub type TeamOut<'a, T, const N: usize> = ViewBase<'a, T, N, Collective>;

/// What [`View`], [`ViewMut`], [`Out`] and [`TeamOut`] are made of; `A` says who may write.
///
/// Invariants:
/// 1. For every index inside `shape`, `start` plus the strides is an aligned `T` that lives for `'a`.
/// 2. Those elements are accessed only as `A` allows.
/// 3. Unless `A` is [`ReadOnly`], distinct indices give distinct elements.
#[derive(Clone, Copy)]
pub struct ViewBase<'a, T, const N: usize, A> {
    start: *mut u8,
    shape: [usize; N],
    byte_strides: [isize; N],
    marker: PhantomData<(&'a (), *mut T, A)>,
}

// SAFETY: nothing writes the elements.
unsafe impl<T: Sync, const N: usize> Sync for View<'_, T, N> {}

/// The access of a [`View`].
#[derive(Clone, Copy)]
pub struct ReadOnly;
/// The access of a [`ViewMut`].
#[derive(Clone, Copy)]
pub struct Shared;
/// The access of an [`Out`].
pub struct Exclusive;
/// The access of a [`TeamOut`].
pub struct Collective;

/// An access that allows reading.
pub trait Readable: sealed::Sealed {}
/// An access under which no other thread writes, so that references are sound.
pub trait Unshared: Readable {}

impl Readable for ReadOnly {}
impl Readable for Shared {}
impl Readable for Exclusive {}
impl Unshared for ReadOnly {}
impl Unshared for Exclusive {}

mod sealed {
    pub trait Sealed {
        /// Whether another thread may write while this one reads.
        const RACY: bool = false;
    }
    impl Sealed for super::ReadOnly {}
    impl Sealed for super::Exclusive {}
    impl Sealed for super::Shared {
        const RACY: bool = true;
    }
}

/// An index into `N` axes: `i`, `(i, j)`, `(i, j, k)`, `[i, j, …]`, or `()` at rank 0.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index into {N} axes",
    note = "indices are `usize`"
)]
pub trait NdIndex<const N: usize>: Copy {
    /// The index along each axis.
    fn to_array(self) -> [usize; N];
}

macro_rules! nd_indices {
    ($([$($N:ident)?] $rank:tt for $type:ty = $convert:expr;)*) => {$(
        impl$(<const $N: usize>)? NdIndex<$rank> for $type {
            #[inline(always)]
            fn to_array(self) -> [usize; $rank] {
                $convert(self)
            }
        }
    )*};
}
nd_indices! {
    [N] N for [usize; N] = Into::into;
    [] 0 for () = |()| [];
    [] 1 for usize = |index| [index];
    [] 2 for (usize, usize) = Into::into;
    [] 3 for (usize, usize, usize) = Into::into;
}

#[inline(always)]
#[track_caller]
fn check(index: usize, len: usize) {
    if index >= len {
        arch::out_of_bounds(OutOfBounds { index, len });
    }
}

/// Checks an index that was read from data, and that counts from the end if it is negative.
///
/// # Panics
/// Unless it is from `-len` to `len - 1`.
#[inline(always)]
#[track_caller]
pub fn from_either_end(index: isize, len: usize) -> usize {
    let resolved = if index < 0 { len.wrapping_add_signed(index) } else { index as usize };
    if resolved >= len {
        arch::out_of_bounds(OutOfBounds { index: index as usize, len });
    }
    resolved
}

impl<'a, T: Element, const N: usize, A> ViewBase<'a, T, N, A> {
    /// # Safety
    /// The arguments must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *mut u8, shape: [usize; N], byte_strides: [isize; N]) -> Self {
        Self { start, shape, byte_strides, marker: PhantomData }
    }

    /// A view in C order.
    ///
    /// # Safety
    /// As for `new`.
    #[inline(always)]
    pub(crate) unsafe fn dense(start: *mut u8, shape: [usize; N]) -> Self {
        let stride = |axis: usize| (size_of::<T>() * shape[axis + 1..].iter().product::<usize>()) as isize;
        // SAFETY: passed on to the caller.
        unsafe { Self::new(start, shape, core::array::from_fn(stride)) }
    }

    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// The distance in bytes between neighbours along each axis.
    #[inline(always)]
    pub fn byte_strides(&self) -> [isize; N] {
        self.byte_strides
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of the first element.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.start.cast()
    }

    /// The same elements with the axes reversed.
    #[inline(always)]
    pub fn transpose(mut self) -> Self {
        self.shape.reverse();
        self.byte_strides.reverse();
        self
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
        unsafe { ViewBase::new(self.start.wrapping_add(field.offset()), self.shape, self.byte_strides) }
    }

    /// The address of an element, which is valid if `index` is inside the shape.
    #[inline(always)]
    pub(crate) fn address(&self, index: [usize; N]) -> *mut T {
        let steps = (0..N).map(|axis| (index[axis] as isize).wrapping_mul(self.byte_strides[axis]));
        self.start.wrapping_offset(steps.fold(0, isize::wrapping_add)).cast()
    }

    /// The address of an element, valid by invariant 1.
    #[inline(always)]
    #[track_caller]
    fn checked_address(&self, index: impl NdIndex<N>) -> *mut T {
        let index = index.to_array();
        for (axis, &index) in index.iter().enumerate() {
            check(index, self.shape[axis]);
        }
        self.address(index)
    }
}

impl<T: Element, A> ViewBase<'_, T, 1, A> {
    /// The elements in `range`. As in NumPy, a bound past the end is clamped.
    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        let end = range.end.min(self.shape[0]);
        let start = range.start.min(end);
        // SAFETY: the range lies inside the view, and `self` is given up.
        unsafe { Self::new(self.address([start]).cast(), [end - start], self.byte_strides) }
    }

    /// How many elements come before the first that starts a vector of `width`.
    #[inline(always)]
    pub(crate) fn vector_lead(&self, width: usize) -> usize {
        self.start.addr().wrapping_neg() / size_of::<T>() % width
    }

    /// Whether the elements from `index` on lie in aligned vectors of `width`.
    #[inline(always)]
    pub(crate) fn is_vector_aligned(&self, index: usize, width: usize) -> bool {
        let address = self.start.addr() + index * size_of::<T>();
        self.byte_strides[0] == size_of::<T>() as isize && address.is_multiple_of(width * size_of::<T>())
    }
}

impl<'a, T: Element, A> ViewBase<'a, T, 2, A> {
    /// One row.
    #[inline(always)]
    #[track_caller]
    pub fn row(self, row: usize) -> ViewBase<'a, T, 1, A> {
        check(row, self.shape[0]);
        // SAFETY: the row exists, and `self` is given up.
        unsafe { self.row_unchecked(row) }
    }

    /// One column.
    #[inline(always)]
    #[track_caller]
    pub fn column(self, column: usize) -> ViewBase<'a, T, 1, A> {
        self.transpose().row(column)
    }

    /// Each row in turn.
    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = ViewBase<'a, T, 1, A>> {
        // SAFETY: each row exists and is handed out once, and `self` is given up.
        (0..self.shape[0]).map(move |row| unsafe { self.row_unchecked(row) })
    }

    #[inline(always)]
    unsafe fn row_unchecked(&self, row: usize) -> ViewBase<'a, T, 1, A> {
        // SAFETY: the caller checks the row, and keeps its access unique where it must be.
        unsafe { ViewBase::new(self.address([row, 0]).cast(), [self.shape[1]], [self.byte_strides[1]]) }
    }
}

impl<T: Element, const N: usize, A: Readable> ViewBase<'_, T, N, A> {
    /// Reads an element.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: impl NdIndex<N>) -> T {
        // SAFETY: the address is checked.
        unsafe { Self::load(self.checked_address(index)) }
    }

    /// Reads an element without checking the index.
    ///
    /// # Safety
    /// `index` must be inside the shape.
    #[inline(always)]
    pub unsafe fn get_unchecked(&self, index: impl NdIndex<N>) -> T {
        // SAFETY: invariant 1, given the caller's promise.
        unsafe { Self::load(self.address(index.to_array())) }
    }

    /// Reads one field of a record, packed or not.
    #[inline(always)]
    #[track_caller]
    pub fn get_field<F: Element>(&self, index: impl NdIndex<N>, field: Field<T, F>) -> F {
        let from = self.checked_address(index).wrapping_byte_add(field.offset());
        // SAFETY: the record's address is checked, and the record holds the field.
        unsafe {
            if field.is_aligned() { Self::load(from.cast()) } else { Self::load::<Packed<F>>(from.cast()).0 }
        }
    }

    #[inline(always)]
    unsafe fn load<U: Element>(from: *const U) -> U {
        // SAFETY: the caller passes an address inside an element, and invariant 2 says who writes it.
        unsafe { if A::RACY { arch::load(from) } else { from.read() } }
    }
}

impl<T: Element, A: Readable> ViewBase<'_, T, 0, A> {
    /// Reads the only element.
    #[inline(always)]
    pub fn read(&self) -> T {
        self.get(())
    }
}

impl<T: Element, A: Readable> ViewBase<'_, T, 1, A> {
    /// Reads each element in turn.
    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        // SAFETY: each index is below the length.
        (0..self.len()).map(|index| unsafe { self.get_unchecked(index) })
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// Writes an element.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, index: impl NdIndex<N>, value: T) {
        // SAFETY: the address is checked, and every access to the element tolerates a race.
        unsafe { arch::store(self.checked_address(index), value) }
    }

    /// Writes an element without checking the index.
    ///
    /// # Safety
    /// `index` must be inside the shape.
    #[inline(always)]
    pub unsafe fn set_unchecked(&self, index: impl NdIndex<N>, value: T) {
        // SAFETY: as for `set`, given the caller's promise.
        unsafe { arch::store(self.address(index.to_array()), value) }
    }

    /// Writes one field of a record, packed or not, and leaves the others alone.
    #[inline(always)]
    #[track_caller]
    pub fn set_field<F: Element>(&self, index: impl NdIndex<N>, field: Field<T, F>, value: F) {
        let to = self.checked_address(index).wrapping_byte_add(field.offset());
        // SAFETY: as for `set`; the record holds the field.
        unsafe {
            if field.is_aligned() {
                arch::store(to.cast(), value)
            } else {
                arch::store(to.cast(), Packed(value))
            }
        }
    }
}

impl<T: Element> ViewMut<'_, T, 0> {
    /// Writes the only element.
    #[inline(always)]
    pub fn write(&self, value: T) {
        self.set((), value);
    }
}

impl<T: Element, const N: usize> Out<'_, T, N> {
    /// Lends the output, say to take one row of it and keep the rest.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Out<'_, T, N> {
        // SAFETY: `self` cannot be used until the loan ends.
        unsafe { ViewBase::new(self.start, self.shape, self.byte_strides) }
    }
}

impl<T: Element, const N: usize, A: Unshared, I: NdIndex<N>> Index<I> for ViewBase<'_, T, N, A> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        // SAFETY: the address is checked, and only `self` could write the element.
        unsafe { &*self.checked_address(index) }
    }
}

impl<T: Element, const N: usize, I: NdIndex<N>> IndexMut<I> for Out<'_, T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: the address is checked, and nothing else reaches the element.
        unsafe { &mut *self.checked_address(index) }
    }
}

impl<T: Element, A: Unshared> Deref for ViewBase<'_, T, 0, A> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self[()]
    }
}

impl<T: Element> DerefMut for Out<'_, T, 0> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self[()]
    }
}

/// Anything with `N` axes of `T` that can be read: any view, a shared array or a local one.
pub trait Indexed<T, const N: usize> {
    /// The extent of each axis.
    fn extents(&self) -> [usize; N];
    /// Reads an element.
    fn at(&self, index: impl NdIndex<N>) -> T;
}

impl<T: Element, const N: usize, A: Readable> Indexed<T, N> for ViewBase<'_, T, N, A> {
    #[inline(always)]
    fn extents(&self) -> [usize; N] {
        self.shape
    }

    #[inline(always)]
    #[track_caller]
    fn at(&self, index: impl NdIndex<N>) -> T {
        self.get(index)
    }
}

impl<T: Copy, const LEN: usize> Indexed<T, 1> for [T; LEN] {
    #[inline(always)]
    fn extents(&self) -> [usize; 1] {
        [LEN]
    }

    #[inline(always)]
    #[track_caller]
    fn at(&self, index: impl NdIndex<1>) -> T {
        self[index.to_array()[0]]
    }
}

/// A `T` at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed<T>(T);

// SAFETY: it has the bytes of a `T`.
unsafe impl<T: Element> Element for Packed<T> {
    type Item = Self;

    const PADDED: bool = T::PADDED;

    #[inline(always)]
    unsafe fn zero_padding(element: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { T::zero_padding(element) }
    }

    #[cfg(not(target_arch = "nvptx64"))]
    fn dtype() -> crate::dtype::DType {
        T::dtype()
    }
}
