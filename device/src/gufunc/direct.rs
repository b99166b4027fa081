//! The general variant: each team, perhaps of one thread, works on one row in device memory.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering};

use super::params::{Geometry, Params};
use super::row::Cores;
use super::team::Team;
use super::tuning::THREADS;
use super::{Body, Row};
use crate::{arch, thread};

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let (thread, block) = (thread::thread_idx_x(), thread::block_idx_x());
    let rounds = Cell::new(0);
    if !B::SIGNATURE.team {
        let row = block * thread::block_dim_x() + thread;
        if row < params.rows {
            // SAFETY: the row exists, and is this thread's alone.
            unsafe { run_row::<B, K>(params, row, Team::solo(&rounds)) };
        }
        return;
    }
    let geometry =
        Geometry { blocks: if params.team.several.is_on() { params.team.blocks } else { 1 }, ..params.team };
    let Geometry { lanes, blocks, groups, arrivals, several, .. } = geometry;
    let (part, group) = if !several.is_on() {
        (0, block)
    } else if arrivals != 0 {
        // SAFETY: the planner zeroed the counter, and every thread of the block is here.
        let arrival = unsafe { arrive(arrivals) };
        (arrival % blocks, arrival / blocks)
    } else {
        // Neighbouring blocks take neighbouring rows, which in a column-wise team are neighbouring memory.
        groups.div_rem(block)
    };
    let row = group * (THREADS >> lanes.trailing_zeros()) + Team::slot(&params.team, thread);
    if row < params.rows {
        // SAFETY: the row exists, and is this team's alone.
        unsafe { run_row::<B, K>(params, row, Team::across_blocks(geometry, thread, part, row, &rounds)) };
    }
}

/// Numbers the blocks in the order in which they start. So a block waits only for those that are running,
/// or that are next to run.
#[inline(always)]
unsafe fn arrive(counter: u64) -> u32 {
    let number = arch::static_shared::<Geometry, u32>().cast::<u32>();
    // SAFETY: the caller vouches for the counter, and the barrier comes between the write and the reads.
    unsafe {
        if thread::thread_idx_x() == 0 {
            arch::store(number, AtomicU32::from_ptr(arch::global(counter)).fetch_add(1, Ordering::Relaxed));
        }
        arch::barrier();
        arch::load(number)
    }
}

#[inline(always)]
unsafe fn run_row<B: Body<K>, const K: usize>(params: &Params<K>, row: u32, team: Team) {
    // SAFETY: passed on to the caller.
    unsafe { B::run(&Row::new(params, params.locate_all::<B>(row), Cores::Strided, team)) }
}
