//! The variant for a plain body whose rows are too long to stage: each thread streams its own, through
//! a [`Window`] on each operand.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::lines::{Far, Line};
use super::params::Params;
use super::row::Cores;
use super::team::Team;
use super::window::Window;
use super::{Body, Role, Row, Visitor};
use crate::element::Element;
use crate::thread;

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let rounds = Cell::new(0);
    let row = thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x();
    if row >= params.rows {
        return;
    }
    let (starts, team) = (params.locate_all::<B>(row), Team::solo(&rounds));
    let mut storage = MaybeUninit::<[Window; K]>::uninit();
    let row = Row::new(params, starts, Cores::Strided, team);
    let mut windows =
        Windows::<B, K> { row, storage: storage.as_mut_ptr().cast(), closing: false, body: PhantomData };
    // SAFETY: the row exists and is this thread's, and the planner sized shared memory for the windows.
    unsafe {
        B::each_operand(&mut windows);
        B::run(&windows.row);
        windows.closing = true;
        B::each_operand(&mut windows);
    }
}

/// Visiting an operand opens or closes its window, if it has one.
struct Windows<'a, B, const K: usize> {
    row: Row<'a, K>,
    /// Room for `K`.
    storage: *mut Window,
    closing: bool,
    body: PhantomData<B>,
}

impl<B: Body<K>, const K: usize> Visitor for Windows<'_, B, K> {
    #[inline(always)]
    unsafe fn visit<T: Element>(&mut self, k: usize, role: Role) {
        let (core, params) = (&B::SIGNATURE.operands[k], self.row.params);
        if !core.has_window() {
            return;
        }
        let (operand, window, output) = (&params.operands[k], self.storage.wrapping_add(k), role.is_output());
        let line = const { B::SIGNATURE.window_offsets() }[k] as u32
            + thread::thread_idx_x() * (Window::PITCH * size_of::<T>()) as u32;
        let carry =
            Line { offset: operand.tile_offset, len: operand.carry_len }.further::<T>(thread::thread_idx_x());
        let row = Far { address: self.row.starts[k].addr() as u64, stride: operand.core_strides[0] };
        let len = params.dims[core.dims[0]];
        // SAFETY: there is room for the window, which is opened before it is closed.
        unsafe {
            if self.closing {
                (*window).close::<T>();
            } else {
                let values = !output || operand.preload;
                window.write(Window::new(
                    line,
                    carry,
                    row,
                    len,
                    output,
                    values,
                    params.team.prefetch.is_on(),
                ));
                self.row.windows[k] = window;
            }
        }
    }
}
