//! The general variant: each team, perhaps of one thread, works on one row in device memory.

use core::cell::Cell;

use super::params::Params;
use super::row::Cores;
use super::team::Team;
use super::tuning::THREADS;
use super::{Body, Row};
use crate::thread;

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let (thread, block) = (thread::thread_idx_x(), thread::block_idx_x());
    let rounds = Cell::new(0);
    let (team, row) = if B::SIGNATURE.team {
        // Neighbouring blocks take neighbouring rows, which in a column-wise team are neighbouring memory.
        let (part, group) = params.team.groups.div_rem(block);
        let row = group * (THREADS >> params.team.lanes.trailing_zeros()) + Team::slot(&params.team, thread);
        (Team::across_blocks(params.team, thread, part, row, &rounds), row)
    } else {
        (Team::solo(false, &rounds), block * thread::block_dim_x() + thread)
    };
    if row < params.rows {
        // SAFETY: the row exists, and is this team's alone.
        unsafe {
            B::run(&Row {
                params,
                starts: params.locate_all::<B>(row, false),
                cores: Cores::Strided,
                literals_placed: false,
                team,
            })
        }
    }
}
