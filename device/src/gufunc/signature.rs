//! A gufunc's signature, and which variants suit it.

use super::params::MAX_OPERANDS;
use super::staging::MAX_STAGED;
use super::tuning;
use super::window::Window;
use crate::vector::Vector;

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
    /// How it seems to use that team.
    pub habit: Habit,
}

/// What the text of a team body suggests. This only guides the planner's choice of team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Habit {
    /// It goes through its row once.
    OnePass,
    /// It scans its row, and so its threads wait for each other all the way.
    Scan,
    /// It names its team several times, and so probably reads its row again.
    Passes,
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
    /// Its type, if it is a number.
    pub number: Option<crate::number::NumberType>,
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

impl Core {
    /// Whether the streamed variant gives it a window.
    pub const fn has_window(&self) -> bool {
        self.dims.len() == 1 && Window::suits(self.item_size)
    }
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

    /// Whether the CPU's loop over the rows can vectorise, and so must be given operands without gaps.
    pub const fn takes_lines(&self) -> bool {
        matches!(self.vector_rows(), Some(2..))
    }

    /// The size of the widest input's elements: those that the tiled variant can gather.
    pub const fn widest_input(&self) -> usize {
        let (mut k, mut widest) = (0, 1);
        while k < self.operands.len() && !self.operands[k].role.is_output() {
            widest = if self.operands[k].item_size > widest { self.operands[k].item_size } else { widest };
            k += 1;
        }
        widest
    }

    /// Whether this gufunc has a staged variant.
    pub const fn stages(&self) -> bool {
        self.vector_rows().is_none() && self.operands.len() <= MAX_STAGED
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

    /// Where each operand's windows start in that variant's shared memory, and then where the last end.
    pub const fn window_offsets(&self) -> [usize; MAX_OPERANDS + 1] {
        let (mut k, mut offsets) = (0, [0; MAX_OPERANDS + 1]);
        while k < self.operands.len() {
            let item_size = if self.operands[k].has_window() { self.operands[k].item_size } else { 0 };
            offsets[k + 1] = offsets[k] + Window::THREADS * Window::PITCH * item_size;
            k += 1;
        }
        offsets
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
