//! The variant for a plain body whose rows are too long to stage: each thread streams its own.
//!
//! That is slow unless a thread moves whole sectors at once. So the compiler is told that the cores
//! are contiguous and aligned, and the builder has it unroll this variant's loops.
//! It can then gather a body's accesses into vectors.

use core::cell::Cell;

use super::params::Params;
use super::row::Cores;
use super::team::Team;
use super::{Body, Row};
use crate::thread;

#[inline(always)]
pub(super) unsafe fn run<B: Body<K>, const K: usize>(params: &Params<K>) {
    let (row, rounds) =
        (thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x(), Cell::new(0));
    if row < params.rows {
        let (starts, team) = (params.locate_all::<B>(row, true), Team::solo(false, &rounds));
        // SAFETY: the row exists and is this thread's, and the planner found its cores dense and aligned.
        unsafe { B::run(&Row { params, starts, cores: Cores::Dense, literals_placed: false, team }) }
    }
}
