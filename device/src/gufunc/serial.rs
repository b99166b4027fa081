//! The CPU's variant: each block is one thread, which takes a long run of rows, or part of a long row.

use core::cell::Cell;

use super::params::{Params, Spread};
use super::row::Cores;
use super::team::Team;
use super::{Body, Row};
use crate::thread;

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let (group, part) =
        (thread::block_idx_x() / params.team.blocks, thread::block_idx_x() % params.team.blocks);
    let mut row = group * params.tile_rows;
    let end = params.rows.min(row + params.tile_rows);
    let dense =
        params.operands.iter().all(|operand| matches!(operand.spread, Spread::Dense | Spread::Literal));
    while row < end {
        let len = (params.loops.extents[0].get() - params.loops.extents[0].div_rem(row).1).min(end - row);
        // SAFETY: these rows exist, and are this thread's alone.
        unsafe {
            if dense {
                line::<B, K>(params, row, len, part, true)
            } else {
                line::<B, K>(params, row, len, part, false)
            }
        }
        row += len;
    }
}

/// Runs `len` rows along the fastest loop axis. With `dense` constant, the loops can vectorise.
#[inline(always)]
unsafe fn line<B: Body<K>, const K: usize>(params: &Params<K>, first: u32, len: u32, part: u32, dense: bool) {
    let rounds = Cell::new(0);
    let origins = params.locate_all::<B>(first);
    let cores = if dense { Cores::Dense } else { Cores::Strided };
    let strides: [isize; K] = core::array::from_fn(|k| match &B::SIGNATURE.operands[k] {
        core if dense && core.dims.is_empty() => core.item_size as isize,
        _ => params.operands[k].loop_strides[0] as isize,
    });
    for step in 0..len as isize {
        let starts = core::array::from_fn(|k| origins[k].wrapping_offset(step * strides[k]));
        // SAFETY: passed on to the caller.
        unsafe { B::run(&Row::new(params, starts, cores, Team::serial(params.team, part, first, &rounds))) }
    }
}
