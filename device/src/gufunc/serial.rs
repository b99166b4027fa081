//! The CPU's variant: each thread takes many rows, or part of a long row. The host hands them over.

use core::cell::Cell;

use super::params::{Geometry, MAX_OPERANDS, Params};
use super::row::Cores;
use super::team::Team;
use super::{Body, Row};
use crate::{arch, thread};

/// This variant's argument block.
#[repr(C)]
pub struct Fed<'a, const K: usize> {
    /// Where the rows are.
    pub feed: &'a dyn Feed,
    /// The rest. Of the operands, only the core strides count.
    pub params: &'a Params<K>,
}

/// Finds the rows of a launch.
///
/// # Safety
/// It must hand each row to one thread, or team, as memory that suits the signature.
pub unsafe trait Feed: Sync {
    /// Calls `body` on all the rows of the thread, or team, with this number.
    ///
    /// # Safety
    /// The launch must be running, and make this call once in each thread.
    unsafe fn feed(&self, thread: usize, body: &dyn Fn(&Plane));
}

/// Lines of evenly spaced rows. Those of a signature that `takes_lines` have no gaps along a line.
pub struct Plane<'a> {
    /// Each operand's first address.
    pub origins: &'a [u64; MAX_OPERANDS],
    /// The rows in a line, and the lines.
    pub extents: [usize; 2],
    /// Each operand's byte strides along those.
    pub strides: [&'a [i64; MAX_OPERANDS]; 2],
    /// Whether every core is in C order, with no gaps.
    pub dense: bool,
}

/// Runs one thread.
///
/// # Safety
/// As for [`super::run`].
#[inline(always)]
pub unsafe fn run<B: Body<K>, const K: usize>(&Fed { feed, params }: &Fed<K>) {
    let (block, blocks) = (thread::block_idx_x(), params.team.blocks);
    let place = [block / blocks * thread::block_dim_x() + thread::thread_idx_x(), block % blocks];
    // SAFETY: the feed vouches for the rows.
    unsafe {
        feed.feed(place[0] as usize, &|plane| {
            if const { B::SIGNATURE.dims.is_empty() } || plane.dense {
                dense_rows::<B, K>(params, plane, place);
            } else {
                rows::<B, K>(params, plane, place, Cores::Strided);
            }
        });
    }
}

// Only an optimised build has a use for it.
#[cfg(all(target_arch = "x86_64", debug_assertions))]
use multiversion as _;

/// Here the loops vectorise, so an optimised build has a second copy for wider vectors.
#[cfg_attr(
    all(target_arch = "x86_64", not(debug_assertions)),
    multiversion::multiversion(targets("x86_64+avx2+fma+f16c"))
)]
unsafe fn dense_rows<B: Body<K>, const K: usize>(params: &Params<K>, plane: &Plane, place: [u32; 2]) {
    // SAFETY: passed on to the caller.
    unsafe { rows::<B, K>(params, plane, place, Cores::Dense) }
}

#[inline(always)]
unsafe fn rows<B: Body<K>, const K: usize>(
    params: &Params<K>,
    plane: &Plane,
    [number, part]: [u32; 2],
    cores: Cores,
) {
    // A copy, which the compiler can see that no output overwrites.
    let (params, rounds) = (&{ *params }, Cell::new(0));
    let geometry = Geometry { turn: if cores == Cores::Dense { 0 } else { params.team.turn }, ..params.team };
    let team = Team::serial(geometry, part, number, &rounds);
    let steps: [isize; K] = core::array::from_fn(|k| match const { B::SIGNATURE.takes_lines() } {
        true => B::SIGNATURE.operands[k].item_size as isize,
        false => plane.strides[0][k] as isize,
    });
    for line in 0..plane.extents[1] as i64 {
        let origins: [*mut u8; K] = core::array::from_fn(|k| {
            arch::global(plane.origins[k].wrapping_add_signed(line * plane.strides[1][k]))
        });
        for step in 0..plane.extents[0] as isize {
            let starts = core::array::from_fn(|k| origins[k].wrapping_offset(step * steps[k]));
            // SAFETY: passed on to the caller.
            unsafe { B::run(&Row { literals_placed: true, ..Row::new(params, starts, cores, team) }) }
        }
    }
}
