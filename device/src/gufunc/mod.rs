//! The gufunc engine: the kernels that run a body once for each row of its operands.
//!
//! A *row* is one index of the loop axes, and an operand's *core* is its part of that row. The macro
//! wraps the user's function in a [`Body`]; the host's planner picks a [`Variant`] and fills in
//! [`params::Params`]. Everything here is forced inline, so that what a variant fixes, such as a
//! stride, is a constant inside the body.

mod direct;
mod elementwise;
mod exchange;
pub mod params;
mod registers;
mod row;
pub(crate) mod sequence;
mod serial;
mod staged;
mod streamed;
pub(crate) mod team;
mod traverse;
pub mod tuning;

use core::marker::PhantomData;

pub use row::{Operand, Row};

use crate::element::Element;
use crate::entry::{Entry, Instance};
use crate::vector::Vector;
use params::Params;

/// A parsed signature such as `(m,n),(n,p)->(m,p)`, with what the function adds to it.
pub struct Signature {
    /// The signature as written, without white space.
    pub text: &'static str,
    /// The distinct core dimensions.
    pub dims: &'static [Dim],
    /// The inputs, then the outputs.
    pub operands: &'static [Core],
    /// Whether the body takes a [`Team`](crate::kernel::Team).
    pub team: bool,
}

/// A core dimension.
pub struct Dim {
    /// Its name, or its digits.
    pub name: &'static str,
    /// Its extent, if the signature fixes it.
    pub fixed: Option<usize>,
    /// Whether it is marked `?`.
    pub optional: bool,
}

/// One operand of a [`Signature`].
pub struct Core {
    /// The function's name for it.
    pub name: &'static str,
    /// Its core dimensions, as indices into [`Signature::dims`].
    pub dims: &'static [usize],
    /// How the body gets at it.
    pub role: Role,
    /// The size of an element in bytes.
    pub item_size: usize,
    /// Its alignment.
    pub item_align: usize,
}

/// How a body gets at an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A scalar input, by value.
    Value,
    /// An input, as a view.
    View,
    /// An output, as a view. The body may read it, or skip elements.
    Out,
    /// A scalar output that the body returns.
    Returned,
}

impl Role {
    /// Whether the body writes the operand.
    pub const fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::Returned)
    }
}

impl Signature {
    /// How many rows fill a vector of the widest operand, if this is a ufunc on elements that fit
    /// vectors.
    pub const fn vector_rows(&self) -> Option<usize> {
        let (mut k, mut widest) = (0, 1);
        while k < self.operands.len() {
            let operand = &self.operands[k];
            if self.team || !operand.dims.is_empty() || !Vector::holds(operand.item_size) {
                return None;
            }
            widest = if operand.item_size > widest { operand.item_size } else { widest };
            k += 1;
        }
        Some(Vector::SIZE / widest)
    }

    /// The largest core dimension of the small variant, if this gufunc has one.
    pub const fn small_extent(&self) -> Option<usize> {
        let (extent, rank) = match self.widest_rank() {
            _ if self.team => return None,
            1 => (tuning::SMALL_VECTOR, 1),
            2 => (tuning::SMALL_MATRIX, 2),
            _ => return None,
        };
        let (mut k, mut size) = (0, 0);
        while k < self.operands.len() {
            let operand = &self.operands[k];
            if matches!(operand.role, Role::View) && !operand.dims.is_empty() {
                size += operand.item_size
                    * if operand.dims.len() == rank { extent.pow(rank as u32) } else { extent };
            }
            k += 1;
        }
        if size <= tuning::MAX_SMALL_INPUTS && !self.is_fixed() { Some(extent) } else { None }
    }

    /// Whether this gufunc has a streamed variant.
    pub const fn streams(&self) -> bool {
        !self.team && self.widest_rank() == 1 && !self.is_fixed()
    }

    const fn widest_rank(&self) -> usize {
        let (mut k, mut rank) = (0, 0);
        while k < self.operands.len() {
            rank = if self.operands[k].dims.len() > rank { self.operands[k].dims.len() } else { rank };
            k += 1;
        }
        rank
    }

    /// Whether any core dimension has a fixed extent, which the compiler already makes use of.
    const fn is_fixed(&self) -> bool {
        let mut dim = 0;
        while dim < self.dims.len() && self.dims[dim].fixed.is_none() {
            dim += 1;
        }
        dim < self.dims.len()
    }
}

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
    /// Bodies work on device memory.
    Direct,
    /// A block copies a tile of rows to shared memory, and bodies work there.
    Staged,
    /// As `Staged`, for a plain body whose inputs are small enough to copy on into registers.
    Small,
    /// As `Direct`, for a plain body with long, aligned, contiguous cores.
    Streamed,
    /// One CPU thread takes a long run of rows. This one has no PTX.
    Serial,
}

/// Runs one thread of a variant. One that does not suit the signature is empty.
///
/// # Safety
/// `params` must be the planner's, for this body and variant, and the launch must match.
#[inline(always)]
pub unsafe fn run<B: Body<K>, const K: usize, const VARIANT: usize>(params: &Params<K>) {
    // SAFETY: passed on to the caller.
    unsafe {
        if const { VARIANT == Variant::Serial as usize } {
            serial::run::<B, K>(params);
        } else if const { B::SIGNATURE.vector_rows().is_some() } {
            if const { VARIANT == Variant::Direct as usize } {
                elementwise::run::<B, K>(params);
            }
        } else if const { VARIANT == Variant::Direct as usize } {
            direct::run::<B, K>(params);
        } else if const { VARIANT == Variant::Staged as usize } {
            staged::run::<B, K, false>(params);
        } else if const { VARIANT == Variant::Small as usize && B::SIGNATURE.small_extent().is_some() } {
            staged::run::<B, K, true>(params);
        } else if const { VARIANT == Variant::Streamed as usize && B::SIGNATURE.streams() } {
            streamed::run::<B, K>(params);
        }
    }
}

/// A gufunc whose inputs and outputs have the element types in the tuples `I` and `O`.
pub struct Gufunc<I, O> {
    signature: &'static Signature,
    entries: &'static [Entry],
    marker: PhantomData<fn(I) -> O>,
}

impl<I, O> Gufunc<I, O> {
    /// # Safety
    /// `I` and `O` must list `B`'s element types, and its entries must be [`run`]'s variants.
    #[doc(hidden)]
    pub unsafe fn new<B: Body<K> + Instance, const K: usize>() -> Self {
        Self { signature: B::SIGNATURE, entries: B::entries(), marker: PhantomData }
    }

    /// The signature.
    pub fn signature(&self) -> &'static Signature {
        self.signature
    }

    /// The entry points, one for each [`Variant`].
    pub fn entries(&self) -> &'static [Entry] {
        self.entries
    }
}
