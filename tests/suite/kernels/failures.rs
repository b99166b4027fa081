//! Kernels that fail while other threads wait for them.

use ndcuda::kernel::warp::ALL_LANES;
use ndcuda::kernel::*;

/// Adds 1 to each element, and panics if `fail`.
#[kernel]
pub fn add_one(x: ViewMut<u32, 1>, fail: bool) {
    for i in thread::grid_stride(x.len()) {
        assert!(!fail, "asked to fail");
        x.set(i, x.get(i).wrapping_add(1));
    }
}

/// The same for one element, after a chain of `spins` multiplications that takes a GPU a while.
#[kernel]
pub fn add_one_slowly(from: View<u32, 1>, to: ViewMut<u32, 1>, spins: u32) {
    let noise = (0..spins).fold(1u32, |noise, _| noise.wrapping_mul(noise) | 1 | spins);
    to.fill_with(|[i]| from[i] + (noise & 1));
}

#[inline(never)]
fn descend(x: View<u32, 1>, depth: usize) -> u32 {
    if depth == 0 { x[x.len()] } else { descend(x, depth - 1).wrapping_mul(descend(x, depth - 1)) }
}

#[kernel]
pub fn fail_deep_down(x: View<u32, 1>, out: ViewMut<u32, 0>) {
    out.write(descend(x, x.len()));
}

/// Thread 0 of the last block is to tell the others when to stop, and panics instead. They wait for it in a
/// loop of the operation that `how` names.
#[kernel]
pub fn abandon(grid: Grid, how: u32, done: ViewMut<u32, 0>) {
    let (me, flag) = (thread::thread_idx_x(), shared_array![u32; 1]);
    let leads = me == 0 && thread::block_idx_x() + 1 == thread::grid_dim_x();
    if me == 0 {
        flag.set(0, (!leads).into());
    }
    thread::sync_threads();
    let waits = flag.get(0) == 0;
    assert!(!leads || how > 100, "the leader gives up");
    loop {
        let stop = match how {
            0 => {
                thread::sync_threads();
                flag.get(0) == 1
            }
            1 => thread::sync_threads_or(leads || !waits),
            2 => warp::any(ALL_LANES, leads || !waits || me >= 32),
            3 => warp::shuffle(ALL_LANES, if leads || !waits || me >= 32 { 12_345 } else { 0 }, 0) == 12_345,
            4 => done.atomic(()).load() == 1,
            5 => done.atomic(()).compare_exchange(1, 1).is_ok(),
            6 => done.atomic(()).fetch_or(0) == 1,
            7 => done.atomic(()).fetch_max(0) == 1,
            8 => done.atomic(()).fetch_add(2) % 2 == 1,
            _ => {
                grid.sync();
                done.read() == 1
            }
        };
        if stop {
            return;
        }
    }
}

/// The first thread waits for the last, by updates alone.
#[kernel(T = [u32, f32])]
pub fn await_last<T: Real>(flag: ViewMut<T, 0>) {
    if thread::index_1d() + 1 == thread::num_threads_1d() {
        flag.atomic(()).store(T::ONE);
    }
    while thread::index_1d() == 0 && flag.atomic(()).fetch_add(T::ZERO) == T::ZERO {}
}

/// Goes on until the row's sum is 0, which it never is.
#[gufunc("(n)->()")]
pub fn never_settles(team: Team, x: View<u8, 1>) -> u32 {
    let checked = x.map(|value| if value == 255 { panic!("found the marker") } else { u32::from(value) });
    let mut rounds = 0u32;
    while team.max(checked) != 0 {
        rounds = rounds.wrapping_add(1);
    }
    rounds
}
