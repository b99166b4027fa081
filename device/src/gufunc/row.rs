//! One row's operands, from which generated code builds a body's arguments.

use super::params::{Params, Spread};
use super::team::Team;
use super::window::Window;
use crate::element::Element;
use crate::view::{Out, TeamOut, View, ViewBase};

/// A view that a body can take as an operand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a view",
    note = "an input with core dimensions is a `View`, and an output is an `Out` or, with a team, a `TeamOut`"
)]
pub trait Operand {
    /// The element type.
    type Item;
}

impl<T, const N: usize, A> Operand for ViewBase<'_, T, N, A> {
    type Item = T;
}

/// How the cores of a [`Row`] are laid out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cores {
    /// As the argument block says.
    Strided,
    /// In C order, with no gaps.
    Dense,
    /// With no dimension above this. Inputs are in C order, with the rows of matrices this long, and outputs are strided.
    Bounded(usize),
}

/// One row. Each method's caller must name an operand with that role, type and core shape.
pub struct Row<'a, const K: usize> {
    pub(super) params: &'a Params<K>,
    /// Where each core starts.
    pub(super) starts: [*mut u8; K],
    pub(super) cores: Cores,
    /// Whether `starts` already points at the values of literal operands.
    pub(super) literals_placed: bool,
    /// Each operand's window, or null.
    pub(super) windows: [*const Window; K],
    pub(super) team: Team<'a>,
}

impl<'a, const K: usize> Row<'a, K> {
    #[inline(always)]
    pub(super) fn new(params: &'a Params<K>, starts: [*mut u8; K], cores: Cores, team: Team<'a>) -> Self {
        Self { params, starts, cores, literals_placed: false, windows: [core::ptr::null(); K], team }
    }
}

impl<const K: usize> Row<'_, K> {
    /// The team that shares this row.
    #[inline(always)]
    pub fn team(&self) -> Team<'_> {
        self.team
    }

    /// The extent of a core dimension. Operands that share it share this one value, which lets the
    /// compiler drop their bounds checks.
    #[inline(always)]
    pub fn dim(&self, dim: usize) -> usize {
        if let Cores::Bounded(most) = self.cores {
            self.params.dims[dim].min(most)
        } else {
            self.params.dims[dim]
        }
    }

    /// A scalar input.
    #[inline(always)]
    pub unsafe fn value<T: Element>(&self, k: usize) -> T {
        let operand = &self.params.operands[k];
        let literal = size_of::<T>() <= size_of_val(&operand.literal) && operand.spread == Spread::Literal;
        // SAFETY: the operand's element is in one place or the other.
        unsafe {
            if literal && !self.literals_placed {
                operand.literal.get(0)
            } else {
                self.starts[k].cast::<T>().read()
            }
        }
    }

    /// An input.
    #[inline(always)]
    pub unsafe fn view<T: Element, const N: usize>(&self, k: usize, shape: [usize; N]) -> View<'_, T, N> {
        // SAFETY: nothing writes an input, and `Cores` says how it lies.
        unsafe {
            let Cores::Bounded(pitch) = self.cores else { return self.core(k, shape) };
            ViewBase::new(
                self.starts[k],
                shape,
                View::<T, N>::dense(self.starts[k], [pitch; N]).byte_strides(),
            )
        }
    }

    /// An output of a plain body.
    #[inline(always)]
    pub unsafe fn out<T: Element, const N: usize>(&self, k: usize, shape: [usize; N]) -> Out<'_, T, N> {
        // SAFETY: outputs are not broadcast, so the core belongs to this row, and so to this thread.
        unsafe { self.core(k, shape) }
    }

    /// An output of a team body.
    #[inline(always)]
    pub unsafe fn team_out<T: Element, const N: usize>(
        &self,
        k: usize,
        shape: [usize; N],
    ) -> TeamOut<'_, T, N> {
        // SAFETY: outputs are not broadcast, so the core belongs to this row, and so to this team.
        unsafe { self.core(k, shape) }
    }

    /// Stores a scalar that the body returned.
    #[inline(always)]
    pub unsafe fn put<T: Element>(&self, k: usize, value: T) {
        if self.team.is_leader() {
            // SAFETY: the element belongs to this row, and one thread writes it.
            unsafe { self.starts[k].cast::<T>().write(value) }
        }
    }

    #[inline(always)]
    unsafe fn core<T: Element, const N: usize, A>(
        &self,
        k: usize,
        shape: [usize; N],
    ) -> ViewBase<'_, T, N, A> {
        let strides = core::array::from_fn(|axis| self.params.operands[k].core_strides[axis]);
        // SAFETY: the planner checked the operand's shape and alignment.
        unsafe {
            if self.cores == Cores::Dense {
                ViewBase::dense(self.starts[k], shape)
            } else {
                ViewBase::new(self.starts[k], shape, strides).through(self.windows[k])
            }
        }
    }
}
