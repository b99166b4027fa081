//! Classic mistakes. Each kernel makes its own if `bug`, and is otherwise correct. A comment marks the line
//! that the simulator should blame with `here`, and the other side of a race with `other`.

use ndcuda::kernel::warp::ALL_LANES;
use ndcuda::kernel::*;

/// Each is launched as `BLOCKS` blocks of `THREADS`, on `x` and `out` of a value for each thread.
pub const BLOCKS: usize = 2;
pub const THREADS: usize = 64;

fn places() -> (usize, usize) {
    (thread::thread_idx_x() as usize, thread::index_1d())
}

fn sync_unless(bug: bool) {
    if !bug {
        thread::sync_threads();
    }
}

#[kernel]
pub fn reverse_without_barrier(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared_array![i32; THREADS]);
    tile.set(me, 0);
    thread::sync_threads();
    tile.set(me, x[i]); // here
    sync_unless(bug);
    out.set(i, tile.get(THREADS - 1 - me)); // other
}

#[kernel]
pub fn tile_reused_too_soon(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile, mut total) = (places(), shared_array![i32; THREADS], 0);
    for block in 0..BLOCKS {
        tile.set(me, x[block * THREADS + me]); // other
        thread::sync_threads();
        total += tile.get(0); // here
        sync_unless(bug);
    }
    out.set(i, total);
}

#[kernel]
pub fn tree_without_barriers(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared_array![i32; THREADS]);
    tile.set(me, x[i]);
    thread::sync_threads();
    for half in [32, 16, 8, 4, 2, 1] {
        if me < half {
            let partner = tile.get(me + half); // other
            tile.set(me, tile.get(me) + partner); // here
        }
        sync_unless(bug);
    }
    thread::sync_threads();
    out.set(i, tile.get(0));
}

#[kernel]
pub fn warp_assumed_in_step(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared_array![i32; THREADS]);
    tile.set(me, 0);
    thread::sync_threads();
    tile.set(me, x[i]); // here
    if !bug {
        warp::sync_warp(ALL_LANES);
    }
    out.set(i, tile.get(me ^ 1)); // other
}

#[kernel]
pub fn warp_barrier_between_warps(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared_array![i32; THREADS]);
    tile.set(me, x[i]); // other
    warp::sync_warp(ALL_LANES);
    sync_unless(bug);
    out.set(i, tile.get(me ^ 32)); // here
}

#[kernel]
pub fn scan_in_place(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared_array![i32; THREADS]);
    tile.set(me, x[i]);
    for distance in [1, 2, 4, 8, 16, 32] {
        thread::sync_threads();
        let earlier = if me >= distance { tile.get(me - distance) } else { 0 }; // here
        sync_unless(bug);
        tile.set(me, tile.get(me) + earlier); // other
    }
    out.set(i, tile.get(me));
}

#[kernel]
pub fn shared_histogram_without_atomics(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), bins) = (places(), shared_array![i32; THREADS]);
    bins.set(me, 0);
    thread::sync_threads();
    if bug {
        bins.set(x[i] % 4, bins.get(x[i] % 4) + 1); // here, other
    } else {
        bins.atomic(x[i] % 4).fetch_add(1);
    }
    thread::sync_threads();
    out.set(i, bins.get(me));
}

#[kernel]
pub fn atomics_before_clearing_ends(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), bins) = (places(), shared_array![i32; THREADS]);
    bins.set(me, 0); // other
    sync_unless(bug);
    bins.atomic(0).fetch_add(x[i]); // here
    thread::sync_threads();
    out.set(i, bins.get(me));
}

#[kernel]
pub fn global_counter_without_atomics(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let value = x[thread::index_1d()];
    if bug {
        out.set(0, out.get(0) + value); // here, other
    } else {
        out.atomic(0).fetch_add(value);
    }
}

#[kernel]
pub fn block_index_forgotten(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (me, i) = places();
    out.set(if bug { me } else { i }, x[i]); // here, other
}

#[kernel]
pub fn stencil_in_place(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (i, left) = (thread::index_1d(), thread::index_1d().saturating_sub(1));
    let neighbour = if bug { out.get(left) } else { x[left] }; // here
    out.set(i, neighbour + x[i]); // other
}

#[kernel]
pub fn block_barrier_between_blocks(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (me, i) = places();
    out.set(i, x[i]); // other
    thread::sync_threads();
    let first = out.get(if bug { 0 } else { i - me }); // here
    thread::sync_threads();
    if me > 0 {
        out.set(i, first);
    }
}

#[kernel]
pub fn result_read_beside_atomics(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (me, i) = places();
    out.atomic(i - me).fetch_max(x[i]); // other
    sync_unless(bug);
    if me == THREADS - 1 {
        out.set(i, out.get(i - me)); // here
    }
}

#[kernel]
pub fn flag_without_fence(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    if thread::index_1d() == 0 {
        out.set(1, x[5]); // other
        if !bug {
            thread::device_fence();
        }
        out.atomic(0).store(1);
    } else if thread::index_1d() == 40 {
        while out.atomic(0).load() == 0 {}
        thread::device_fence();
        out.set(2, out.get(1)); // here
    }
}

#[kernel]
pub fn lock_with_too_narrow_a_fence(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let fence = || if bug { thread::block_fence() } else { thread::device_fence() };
    while out.atomic(0).compare_exchange(0, 1).is_err() {}
    fence();
    out.set(1, out.get(1) + x[thread::index_1d()]); // here, other
    fence();
    out.atomic(0).store(0);
}

#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Pair {
    pub halves: [i16; 2],
}

#[kernel]
pub fn whole_record_written_for_one_field(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), pairs) = (places(), shared_array![Pair; THREADS]);
    if bug {
        pairs.set(me / 2, Pair { halves: [x[i] as i16; 2] }); // here, other
    } else {
        pairs.set_field(me / 2, Pair::halves.at(me % 2), x[i] as i16);
    }
    thread::sync_threads();
    out.set(i, pairs.get(me / 2).halves[1].into());
}

#[kernel]
pub fn shared_sum_never_cleared(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), sum) = (places(), shared_array![i32; 1]);
    if me == 0 && !bug {
        sum.set(0, 0);
    }
    thread::sync_threads();
    sum.atomic(0).fetch_add(x[i]); // here
    thread::sync_threads();
    out.set(i, sum.get(0));
}

#[kernel]
pub fn halo_never_loaded(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), tile) = (places(), shared::dynamic::<i32>());
    tile.set(me, x[i]);
    if me == 0 && !bug {
        tile.set(THREADS, x[(i + THREADS) % x.len()]);
    }
    thread::sync_threads();
    out.set(i, tile.get(me + 1)); // here
}

#[kernel]
pub fn only_the_first_block_initialises(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), scale) = (places(), shared_array![i32; 1]);
    if (if bug { i } else { me }) == 0 {
        scale.set(0, 3);
    }
    thread::sync_threads();
    out.set(i, x[i] * scale.get(0)); // here
}

#[kernel]
pub fn early_return_before_barrier(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let i = thread::index_1d();
    if bug && i >= 100 {
        return;
    }
    thread::sync_threads(); // here
    if i < 100 {
        out.set(i, x[i]);
    }
}

#[kernel]
pub fn barrier_in_each_branch(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (me, i) = places();
    if (if bug { me } else { i - me }) < 32 {
        thread::sync_threads(); // here
        out.set(i, x[i]);
    } else {
        thread::sync_threads();
    }
}

#[kernel]
pub fn barrier_in_an_uneven_loop(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let ((me, i), mut total) = (places(), 0);
    for start in (0..100).step_by(THREADS).take_while(|start| !bug || start + me < 100) {
        total += if start + me < 100 { x[start + me] } else { 0 };
        thread::sync_threads(); // here
    }
    out.set(i, total);
}

#[kernel]
pub fn full_mask_in_a_branch(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let i = thread::index_1d();
    let inside = warp::ballot(ALL_LANES, i < 100);
    if i < 100 {
        out.set(i, warp::sum(if bug { ALL_LANES } else { inside }, x[i])); // here
    }
}

#[kernel]
pub fn mask_without_its_own_lane(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (i, lane) = (thread::index_1d(), warp::lane_id());
    let half = if bug || lane < 16 { 0xFFFF } else { 0xFFFF_0000 };
    out.set(i, warp::shuffle(half, x[i], lane & 16)); // here
}

#[kernel]
pub fn shuffle_against_barrier(bug: bool, x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let (i, lane) = (thread::index_1d(), warp::lane_id());
    if lane < 16 {
        out.set(i, warp::shuffle(if bug { ALL_LANES } else { 0xFFFF }, x[i], 0)); // here
    }
    thread::sync_threads();
}

#[kernel]
pub fn accumulate(x: View<i32, 1>, out: ViewMut<i32, 1>) {
    let i = thread::index_1d();
    out.set(i, out.get(i) + x[i]); // here
}

#[kernel]
pub fn add_up(x: View<i32, 1>, out: ViewMut<i32, 0>) {
    out.write(x.iter().sum()); // here
}

#[kernel]
pub fn leave_before_grid_barrier(grid: Grid) {
    if thread::block_idx_x() > 0 {
        grid.sync(); // here
    }
}
