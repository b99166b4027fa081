//! Arrays as a kernel sees them. Every index is checked; a bad one fails the launch.

mod access;
mod fill;
mod index;
mod parts;
mod slice;

use core::marker::PhantomData;

pub use access::Indexed;
pub use fill::FILL_DEPTH;
pub(crate) use fill::unravel;
pub use index::{Integer, NdIndex};
pub use slice::Slice;

use crate::arch::Watch;
use crate::element::Element;
use crate::gufunc::window::Window;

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
    /// Part of the elements in shared memory, if the streamed variant made the view; otherwise null.
    window: *const Window,
    watch: Watch,
    marker: PhantomData<(&'a (), *mut T, A)>,
}

// SAFETY: nothing writes the elements, and only a GPU thread or its simulation has a window.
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
        /// Whether this thread may write, and no other.
        const OWNED: bool = false;
    }
    impl Sealed for super::ReadOnly {}
    impl Sealed for super::Exclusive {
        const OWNED: bool = true;
    }
    impl Sealed for super::Shared {
        const RACY: bool = true;
    }
}

impl<T: Element, const N: usize, A> ViewBase<'_, T, N, A> {
    /// # Safety
    /// The arguments must meet the type's invariants.
    #[inline(always)]
    pub(crate) unsafe fn new(start: *mut u8, shape: [usize; N], byte_strides: [isize; N]) -> Self {
        Self { start, shape, byte_strides, window: core::ptr::null(), watch: Watch::OFF, marker: PhantomData }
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
        self.close_window();
        self.watch.escape(self.start);
        self.start.cast()
    }

    /// Has the simulator check each access.
    #[inline(always)]
    pub(crate) fn watched(self) -> Self {
        Self { watch: Watch::current(), ..self }
    }

    /// # Safety
    /// `window` must be null, or be over just these elements and outlive the view.
    #[inline(always)]
    pub(crate) unsafe fn through(self, window: *const Window) -> Self {
        Self { window, ..self }
    }

    #[inline(always)]
    fn window(&self) -> Option<&Window> {
        // SAFETY: `through`'s caller keeps it alive.
        if const { N == 1 && Window::suits(size_of::<T>()) } { unsafe { self.window.as_ref() } } else { None }
    }

    /// Comes before anything that reaches the elements without the window.
    #[inline(always)]
    fn close_window(&self) {
        if let Some(window) = self.window() {
            // SAFETY: the window is over these `T`s.
            unsafe { window.close::<T>() }
        }
    }

    /// The address of an element, which is valid if `index` is inside the shape.
    #[inline(always)]
    pub(crate) fn address(&self, index: [usize; N]) -> *mut T {
        let steps = (0..N).map(|axis| (index[axis] as isize).wrapping_mul(self.byte_strides[axis]));
        self.start.wrapping_offset(steps.fold(0, isize::wrapping_add)).cast()
    }
}
