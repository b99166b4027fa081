//! Lazy one-dimensional expressions, which a [`Team`](super::team::Team) evaluates in parallel.

use core::mem::MaybeUninit;

use crate::element::Element;
use crate::vector::{Vector, Words};
use crate::view::{View, ViewBase};

/// A row of values that are computed on demand: a view, [`indices`], or a `map` or `zip` of those.
pub trait Sequence: Source {
    /// Applies `function` to each value.
    #[inline(always)]
    fn map<U, F: Fn(Self::Item) -> U + Copy + Sync>(self, function: F) -> Map<Self, F> {
        Map(self, function)
    }

    /// Pairs each value with that of `other`.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    #[track_caller]
    fn zip<S: Sequence>(self, other: S) -> Zip<Self, S> {
        assert!(self.count() == other.count(), "`zip` needs two sequences of the same length");
        Zip(self, other)
    }

    /// Pairs each value with its index, which comes first.
    #[inline(always)]
    fn enumerate(self) -> Zip<Indices, Self> {
        Zip(indices(self.count()), self)
    }
}

impl<S: Source> Sequence for S {}

/// How the memory under a row of values lies in vectors. The defaults are for a row with no memory.
pub trait Vectors {
    /// The most values in a vector: a power of two.
    const WIDTH: usize = Vector::SIZE;

    /// How many values come before the first that starts a vector of `width`; `None` if any will do.
    #[inline(always)]
    fn lead(&self, _width: usize) -> Option<usize> {
        None
    }

    /// Whether the values from `index` on lie in aligned vectors of `width`.
    #[inline(always)]
    fn is_aligned(&self, _index: usize, _width: usize) -> bool {
        true
    }
}

/// The items of [`Vectors`] for a type whose memory is that of one field.
macro_rules! vectors_of {
    ($field:tt: $type:ty) => {
        const WIDTH: usize = <$type>::WIDTH;

        #[inline(always)]
        fn lead(&self, width: usize) -> Option<usize> {
            self.$field.lead(width)
        }

        #[inline(always)]
        fn is_aligned(&self, index: usize, width: usize) -> bool {
            self.$field.is_aligned(index, width)
        }
    };
}
pub(super) use vectors_of;

impl<T: Element, A> ViewBase<'_, T, 1, A> {
    #[inline(always)]
    pub(super) fn has_gaps(&self) -> bool {
        self.byte_strides() != [size_of::<T>() as isize]
    }
}

/// A view with gaps is gathered or scattered, and so has a vector anywhere.
impl<T: Element, A> Vectors for ViewBase<'_, T, 1, A> {
    const WIDTH: usize = Vector::lanes::<T>();

    #[inline(always)]
    fn lead(&self, width: usize) -> Option<usize> {
        (!self.has_gaps()).then(|| self.address([0]).addr().wrapping_neg() / size_of::<T>() % width)
    }

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.has_gaps()
            || (self.address([0]).addr() + index * size_of::<T>()).is_multiple_of(width * size_of::<T>())
    }
}

/// How a team reads a sequence. Loading is apart from computing, so that many loads can be in
/// flight, and takes `width` neighbours at once, so that they can be one vector access.
pub trait Source: Vectors + Copy {
    /// The type of the values.
    type Item;
    /// What `load` leaves in registers.
    type Loaded: Copy;

    /// The number of values.
    fn count(&self) -> usize;

    /// The values from `index` on. Nothing may be loaded from those unless there are some.
    fn rest(self, index: usize) -> Self;

    /// Asks for the first value, which must exist, to be brought into the cache.
    fn prefetch(&self);

    /// # Safety
    /// The first `width` values must exist, and be aligned unless `width` is 1.
    unsafe fn load(&self, width: usize) -> Self::Loaded;

    /// # Safety
    /// `lane` must be below the `width` with which `loaded` was loaded.
    unsafe fn pick(&self, loaded: &Self::Loaded, lane: usize, width: usize) -> Self::Item;
}

/// One element, or a vector of them.
#[derive(Clone, Copy)]
pub struct Elements<T: Copy> {
    one: MaybeUninit<T>,
    words: Words,
}

impl<T: Element> Source for View<'_, T, 1> {
    type Item = T;
    type Loaded = Elements<T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn rest(self, index: usize) -> Self {
        // SAFETY: those are some of the view's elements.
        unsafe {
            Self::new(self.address([index]).cast(), [self.len().saturating_sub(index)], self.byte_strides())
        }
    }

    #[inline(always)]
    fn prefetch(&self) {
        crate::arch::prefetch(self.address([0]).cast());
    }

    #[inline(always)]
    unsafe fn load(&self, width: usize) -> Elements<T> {
        let mut loaded = Elements { one: MaybeUninit::uninit(), words: Words::UNSET };
        let mut next = *self;
        // SAFETY: passed on to the caller.
        unsafe {
            if width == 1 {
                loaded.one.write(next.get_unchecked(0));
            } else if self.has_gaps() {
                let mut vector = Vector::UNSET;
                for lane in 0..width {
                    vector.set(lane, next.get_unchecked(0));
                    next = next.rest(1);
                }
                loaded.words = vector.into();
            } else {
                loaded.words = Vector::load_part(next.address([0]).cast(), width * size_of::<T>()).into();
            }
        }
        loaded
    }

    #[inline(always)]
    unsafe fn pick(&self, loaded: &Elements<T>, lane: usize, width: usize) -> T {
        // SAFETY: `load` chose the field by the same `width`.
        unsafe { if width == 1 { loaded.one.assume_init() } else { loaded.words.get(lane) } }
    }
}

/// The sequence `0, 1, …, len - 1`.
#[inline(always)]
pub fn indices(len: usize) -> Indices {
    Indices { first: 0, len }
}

/// See [`indices`].
#[derive(Clone, Copy)]
pub struct Indices {
    first: usize,
    len: usize,
}

impl Vectors for Indices {}

impl Source for Indices {
    type Item = usize;
    type Loaded = usize;

    #[inline(always)]
    fn count(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn rest(self, index: usize) -> Self {
        Self { first: self.first.wrapping_add(index), len: self.len.saturating_sub(index) }
    }

    #[inline(always)]
    fn prefetch(&self) {}

    #[inline(always)]
    unsafe fn load(&self, _: usize) -> Self::Loaded {
        self.first
    }

    #[inline(always)]
    unsafe fn pick(&self, first: &Self::Loaded, lane: usize, _: usize) -> usize {
        first + lane
    }
}

/// See [`Sequence::map`].
#[derive(Clone, Copy)]
pub struct Map<S, F>(S, F);

impl<S: Vectors, F> Vectors for Map<S, F> {
    vectors_of!(0: S);
}

impl<S: Source, U, F: Fn(S::Item) -> U + Copy> Source for Map<S, F> {
    type Item = U;
    type Loaded = S::Loaded;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    fn rest(self, index: usize) -> Self {
        Self(self.0.rest(index), self.1)
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.0.prefetch();
    }

    #[inline(always)]
    unsafe fn load(&self, width: usize) -> S::Loaded {
        // SAFETY: passed on to the caller.
        unsafe { self.0.load(width) }
    }

    #[inline(always)]
    unsafe fn pick(&self, loaded: &S::Loaded, lane: usize, width: usize) -> U {
        // SAFETY: passed on to the caller.
        self.1(unsafe { self.0.pick(loaded, lane, width) })
    }
}

/// See [`Sequence::zip`]. Invariant: both sides have the same length.
#[derive(Clone, Copy)]
pub struct Zip<A, B>(A, B);

impl<A: Vectors, B: Vectors> Vectors for Zip<A, B> {
    const WIDTH: usize = if A::WIDTH < B::WIDTH { A::WIDTH } else { B::WIDTH };

    #[inline(always)]
    fn lead(&self, width: usize) -> Option<usize> {
        self.0.lead(width).or(self.1.lead(width))
    }

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        self.0.is_aligned(index, width) && self.1.is_aligned(index, width)
    }
}

impl<A: Source, B: Source> Source for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Loaded = (A::Loaded, B::Loaded);

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    fn rest(self, index: usize) -> Self {
        Self(self.0.rest(index), self.1.rest(index))
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.0.prefetch();
        self.1.prefetch();
    }

    #[inline(always)]
    unsafe fn load(&self, width: usize) -> Self::Loaded {
        // SAFETY: passed on to the caller, for both sides by the invariant.
        unsafe { (self.0.load(width), self.1.load(width)) }
    }

    #[inline(always)]
    unsafe fn pick(&self, loaded: &Self::Loaded, lane: usize, width: usize) -> Self::Item {
        // SAFETY: passed on to the caller.
        unsafe { (self.0.pick(&loaded.0, lane, width), self.1.pick(&loaded.1, lane, width)) }
    }
}
