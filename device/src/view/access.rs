//! Reading and writing a view's elements.

use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::panic::Location;

use super::{NdIndex, Out, Readable, Unshared, ViewBase, ViewMut};
use crate::arch::{self, Access};
use crate::atomic::Atomic;
use crate::element::Element;
use crate::field::Field;
use crate::number::Real;

impl<T: Element, const N: usize, A: Readable> ViewBase<'_, T, N, A> {
    /// Reads an element.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: impl NdIndex<N>) -> T {
        // SAFETY: the index is checked.
        unsafe { self.load(self.source(index.places::<true>(self.shape))) }
    }

    /// Reads an element without checking the index.
    ///
    /// # Safety
    /// `index` must be inside the shape.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get_unchecked(&self, index: impl NdIndex<N>) -> T {
        // SAFETY: passed on to the caller.
        unsafe { self.load(self.source(index.places::<false>(self.shape))) }
    }

    /// Reads one field of a record, packed or not.
    #[inline(always)]
    #[track_caller]
    pub fn get_field<F: Element>(&self, index: impl NdIndex<N>, field: Field<T, F>) -> F {
        // SAFETY: the index is checked, and the record holds the field.
        unsafe {
            let from = self.source(index.places::<true>(self.shape)).byte_add(field.offset());
            if field.is_aligned() { self.load(from.cast()) } else { self.load::<Packed<F>>(from.cast()).0 }
        }
    }

    /// Where to read an element that exists, until the view is next used.
    #[inline(always)]
    unsafe fn source(&self, index: [usize; N]) -> *mut T {
        let Some(window) = self.window() else { return self.address(index) };
        // SAFETY: the window is over these `T`s.
        unsafe { if A::OWNED { window.find(index[0]) } else { window.fetch(index[0]) } }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn load<U: Element>(&self, from: *const U) -> U {
        // SAFETY: passed on to the caller.
        unsafe { self.load_for(Location::caller(), from) }
    }

    #[inline(always)]
    unsafe fn load_for<U: Element>(&self, site: &'static Location<'static>, from: *const U) -> U {
        self.watch.access(from, Access::Read, site);
        // SAFETY: the caller passes an address inside an element, and invariant 2 says who writes it.
        unsafe { if A::RACY { arch::load(from) } else { from.read() } }
    }
}

impl<T: Element, A: Readable> ViewBase<'_, T, 0, A> {
    /// Reads the only element.
    #[inline(always)]
    #[track_caller]
    pub fn read(&self) -> T {
        self.get(())
    }
}

impl<T: Element, A: Readable> ViewBase<'_, T, 1, A> {
    /// Reads each element in turn.
    #[inline(always)]
    #[track_caller]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        let site = Location::caller();
        // SAFETY: each index is below the length.
        (0..self.len()).map(move |index| unsafe { self.load_for(site, self.source([index])) })
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// Writes an element.
    #[inline(always)]
    #[track_caller]
    pub fn set(&self, index: impl NdIndex<N>, value: T) {
        // SAFETY: the index is checked.
        unsafe { self.store(self.address(index.places::<true>(self.shape)), value) }
    }

    /// Writes an element without checking the index.
    ///
    /// # Safety
    /// `index` must be inside the shape.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn set_unchecked(&self, index: impl NdIndex<N>, value: T) {
        // SAFETY: passed on to the caller.
        unsafe { self.store(self.address(index.places::<false>(self.shape)), value) }
    }

    /// Writes one field of a record, packed or not, and leaves the others alone.
    #[inline(always)]
    #[track_caller]
    pub fn set_field<F: Element>(&self, index: impl NdIndex<N>, field: Field<T, F>, value: F) {
        let to = self.address(index.places::<true>(self.shape)).wrapping_byte_add(field.offset());
        // SAFETY: the index is checked, and the record holds the field.
        unsafe {
            if field.is_aligned() {
                self.store(to.cast(), value)
            } else {
                self.store(to.cast(), Packed(value))
            }
        }
    }

    /// An element, for updates that no other thread can come between: `counts.atomic(bin).fetch_add(1)`.
    #[inline(always)]
    #[track_caller]
    pub fn atomic(&self, index: impl NdIndex<N>) -> Atomic<'_, T>
    where
        T: Real,
    {
        // SAFETY: the index is checked, and by invariant 2 every access to the element tolerates a race.
        unsafe { Atomic::new(self.address(index.places::<true>(self.shape)), self.watch) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn store<U: Element>(&self, to: *mut U, value: U) {
        self.watch.access(to, Access::Write, Location::caller());
        // SAFETY: the caller passes an address inside an element, every access to which tolerates a race.
        unsafe { arch::store(to, value) }
    }
}

impl<T: Element> ViewMut<'_, T, 0> {
    /// Writes the only element.
    #[inline(always)]
    #[track_caller]
    pub fn write(&self, value: T) {
        self.set((), value);
    }
}

impl<T: Element, const N: usize, A: Unshared, I: NdIndex<N>> Index<I> for ViewBase<'_, T, N, A> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &T {
        let index = index.places::<true>(self.shape);
        self.watch.access(self.address(index), Access::Read, Location::caller());
        // SAFETY: the index is checked, and only `self` could write the element. An output's window moves only
        // under a mutable borrow; an input's may move while the reference lives, so that is to the row.
        unsafe {
            let source = self.source(index);
            &*if A::OWNED || self.window().is_none() {
                source
            } else {
                arch::either(self.address(index), source)
            }
        }
    }
}

impl<T: Element, const N: usize, I: NdIndex<N>> IndexMut<I> for Out<'_, T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        let index = index.places::<true>(self.shape);
        // SAFETY: the index is checked, and nothing else reaches the element or borrows the window.
        unsafe {
            &mut *if let Some(window) = self.window() {
                window.lend_mut(index[0])
            } else {
                self.address(index)
            }
        }
    }
}

impl<T: Element, A: Unshared> Deref for ViewBase<'_, T, 0, A> {
    type Target = T;

    #[inline(always)]
    #[track_caller]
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
        self[index.places::<true>([LEN])[0]]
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
