//! The small variant's last step: a row's inputs go from shared memory into registers.
//!
//! Registers cannot be indexed, so the body's loops must be unrolled. LLVM unrolls them as far as the
//! bound on the dimensions, with an exit after each step. The host then compiles the real dimensions
//! in, and the driver deletes the steps that are not needed. So one variant serves every small size.

use core::mem::MaybeUninit;

use super::row::Cores;
use super::tuning::MAX_SMALL_INPUTS;
use super::{Body, Role, Row, Visitor};
use crate::element::Element;
use crate::vector::Vector;

/// `row` must have no dimension above the signature's small extent.
#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(row: Row<K>) {
    let mut registers = [[Vector::UNSET; MAX_SMALL_INPUTS / Vector::SIZE]; K];
    let extent = const { if let Some(extent) = B::SIGNATURE.small_extent() { extent } else { 0 } };
    let row = Row { cores: Cores::Bounded(extent), ..row };
    let mut loader =
        Loader::<B, K> { row, extent, registers: registers.as_mut_ptr(), body: core::marker::PhantomData };
    // SAFETY: `small_extent` has checked that each input fits its registers.
    unsafe {
        B::each_operand(&mut loader);
        B::run(&loader.row);
    }
}

/// Visiting an input copies it, and points the row at the copy.
struct Loader<'a, B, const K: usize> {
    row: Row<'a, K>,
    extent: usize,
    registers: *mut [Vector; MAX_SMALL_INPUTS / Vector::SIZE],
    body: core::marker::PhantomData<B>,
}

impl<B: Body<K>, const K: usize> Visitor for Loader<'_, B, K> {
    #[inline(always)]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let [first, second, ..] = self.row.params.operands[k].core_strides;
        let (rows, columns, most_rows, [down, along]) = match *B::SIGNATURE.operands[k].dims {
            [columns] if role == Role::View => (1, self.row.dim(columns), 1, [0, first]),
            [rows, columns] if role == Role::View => {
                (self.row.dim(rows), self.row.dim(columns), self.extent, [first, second])
            }
            _ => return,
        };
        let (from, to) = (
            self.row.starts[k].cast::<MaybeUninit<T>>(),
            self.registers.wrapping_add(k).cast::<MaybeUninit<T>>(),
        );
        for i in 0..most_rows {
            for j in 0..self.extent {
                // Loading the first element again, where there is none, keeps this free of branches.
                let offset = if i < rows && j < columns { i as isize * down + j as isize * along } else { 0 };
                // SAFETY: the core is not empty, and the registers have room for the largest.
                unsafe { to.add(i * self.extent + j).write(from.byte_offset(offset).read()) };
            }
        }
        self.row.starts[k] = to.cast();
    }
}
