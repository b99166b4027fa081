//! The gufunc engine: the kernels that run a body once for each row of its operands.
//!
//! A *row* is one index of the loop axes, and an operand's *core* is its part of that row. The macro
//! wraps the user's function in a [`Body`]; the host's planner picks a [`Variant`] and fills in
//! [`params::Params`]. Everything here is forced inline, so that what a variant fixes, such as a
//! stride, is a constant inside the body.

mod best;
mod direct;
mod elementwise;
mod exchange;
mod lines;
pub mod params;
mod registers;
mod row;
mod runs;
mod scan;
pub(crate) mod sequence;
pub mod serial;
mod signature;
mod staged;
pub mod staging;
mod streamed;
pub(crate) mod team;
mod traverse;
pub mod tuning;
pub mod window;

use core::marker::PhantomData;

pub use row::{Operand, Row};
pub use signature::{Core, Dim, Habit, Role, Signature};

use crate::element::Element;
use crate::entry::{Entry, Instance};
use params::{Params, TiledParams};
use staging::StagedParams;

/// A user's function with `K` operands, as the engine calls it.
///
/// # Safety
/// The three items must agree with each other on each operand's type, role and dimensions.
pub unsafe trait Body<const K: usize> {
    /// The signature.
    const SIGNATURE: &'static Signature;

    /// Calls `visitor` on each operand in turn: a loop that knows their types.
    ///
    /// # Safety
    /// As the visitor requires.
    unsafe fn each_operand(visitor: &mut impl Visitor);

    /// Runs the function on one row.
    ///
    /// # Safety
    /// `row` must describe memory that suits the signature.
    unsafe fn run(row: &Row<K>);
}

/// The inside of [`Body::each_operand`].
pub trait Visitor {
    /// Handles operand `k`, whose elements are `T`s.
    ///
    /// # Safety
    /// The visitor's pointers must be valid for that operand.
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role);
}

/// The ways to run a body, in the order of a gufunc's entry points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// Bodies work on device memory or, for a ufunc on numbers, on vectors in registers.
    Direct,
    /// A block copies a tile of rows to shared memory, and bodies work there.
    Staged,
    /// As `Staged`, for a plain body whose inputs are small enough to copy on into registers.
    Small,
    /// As `Direct`, for a plain body whose long rows pass through windows in shared memory.
    Streamed,
    /// One CPU thread takes many rows. This one has no PTX, and its own argument block.
    Serial,
    /// As `Direct`, for a ufunc with inputs that run across its output. They pass through tiles in shared memory.
    Tiled,
}

/// Runs one thread of a variant. One that does not suit the signature is empty.
///
/// # Safety
/// `params` must be the planner's, for this body and variant, and the launch must match.
#[inline(always)]
pub unsafe fn run<B: Body<K>, const K: usize, const VARIANT: usize>(params: &Params<K>) {
    // SAFETY: passed on to the caller.
    unsafe {
        if const { B::SIGNATURE.vector_rows().is_some() } {
            if const { VARIANT == Variant::Direct as usize } {
                elementwise::run::<B, K>(params);
            }
        } else if const { VARIANT == Variant::Direct as usize } {
            direct::run::<B, K>(params);
        } else if const { VARIANT == Variant::Streamed as usize && B::SIGNATURE.streams() } {
            streamed::run::<B, K>(params);
        }
    }
}

/// [`run`] for [`Variant::Staged`] and [`Variant::Small`], which have a longer argument block.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
pub unsafe fn run_staged<B: Body<K>, const K: usize, const VARIANT: usize>(params: &StagedParams<K>) {
    // SAFETY: passed on to the caller.
    unsafe {
        if const { VARIANT == Variant::Staged as usize && B::SIGNATURE.stages() } {
            staged::run::<B, K, false>(params);
        } else if const { B::SIGNATURE.stages() && B::SIGNATURE.small_extent().is_some() } {
            staged::run::<B, K, true>(params);
        }
    }
}

/// [`run`] for [`Variant::Tiled`], which has one too.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
pub unsafe fn run_tiled<B: Body<K>, const K: usize>(params: &TiledParams<K>) {
    if const { B::SIGNATURE.vector_rows().is_some() } {
        // SAFETY: passed on to the caller.
        unsafe { elementwise::run_tiled::<B, K>(params) }
    }
}

/// A gufunc at one choice of its types.
#[derive(Clone, Copy)]
pub struct Overload {
    /// The signature.
    pub signature: &'static Signature,
    /// The entry points, one for each [`Variant`].
    pub entries: &'static [Entry],
    /// Each operand's element type.
    #[cfg(not(target_arch = "nvptx64"))]
    pub dtypes: fn() -> std::vec::Vec<crate::dtype::DType>,
}

impl Overload {
    /// # Safety
    /// `B`'s entries must be [`run`]'s variants.
    #[doc(hidden)]
    pub unsafe fn of<B: Body<K> + Instance, const K: usize>() -> Self {
        Self {
            signature: B::SIGNATURE,
            entries: B::entries(),
            #[cfg(not(target_arch = "nvptx64"))]
            dtypes: || {
                let mut dtypes = std::vec::Vec::new();
                // SAFETY: this visitor touches no operand.
                unsafe { B::each_operand(&mut dtypes) };
                dtypes
            },
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Visitor for std::vec::Vec<crate::dtype::DType> {
    unsafe fn visit<T: Element>(&mut self, _: usize, _: Role) {
        self.push(T::dtype());
    }
}

/// Lists a gufunc's overloads. Only its first instance implements this, so that asking for the list
/// settles the function's generic parameters.
///
/// # Safety
/// Each overload must come from [`Overload::of`].
pub unsafe trait Overloads {
    /// The overloads, in the order of the attribute.
    const ALL: &'static [fn() -> Overload];
}

/// A gufunc whose inputs and outputs have the element types in the tuples `I` and `O`. `B` is its
/// [`Body`].
pub struct Gufunc<I, O, B> {
    overload: Overload,
    marker: PhantomData<fn(I, B) -> O>,
}

impl<I, O, B> Gufunc<I, O, B> {
    /// # Safety
    /// As for [`Overload::of`], and `I` and `O` must list `B`'s element types.
    #[doc(hidden)]
    pub unsafe fn new<const K: usize>() -> Self
    where
        B: Body<K> + Instance,
    {
        // SAFETY: passed on to the caller.
        Self { overload: unsafe { Overload::of::<B, K>() }, marker: PhantomData }
    }

    /// What the host needs to run it.
    pub fn overload(&self) -> Overload {
        self.overload
    }
}
