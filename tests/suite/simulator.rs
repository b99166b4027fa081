//! The simulator finds each classic mistake, at its line, and every device runs its corrected twin.

use ndcuda::prelude::*;
use ndcuda::{Cause, DeviceKind, ErrorKind, KernelFault};

use crate::Outcome;
use crate::kernels::bugs::*;
use crate::kernels::gufuncs::plain::double;
use crate::kernels::records::Padded;
use crate::model::{assert_same, fault_of, refused};

cases!(
    mistakes_and_their_twins,
    a_race_names_both_threads,
    unfilled_arrays,
    a_block_that_skips_the_grid_barrier_fails
);

const LEN: usize = BLOCKS * THREADS;

/// The line of a kernel whose comment has `mark`.
fn marked_line(kernel: &str, mark: &str) -> u32 {
    let lines = (1..).zip(include_str!("kernels/bugs.rs").lines());
    let mut body = lines
        .skip_while(|(_, line)| !line.starts_with(&format!("pub fn {kernel}(")))
        .take_while(|(_, line)| *line != "}");
    let marked = body.find(|(_, line)| line.split_once("// ").is_some_and(|(_, marks)| marks.contains(mark)));
    marked.unwrap_or_else(|| panic!("`{kernel}` has no line marked `{mark}`")).0
}

#[track_caller]
fn check_fault(fault: &KernelFault, kernel: &str, message: &str) {
    assert!(fault.message.contains(message) && fault.file.ends_with("kernels/bugs.rs"), "{fault:?}");
    assert_eq!(fault.kernel, kernel);
    let mut lines = vec![fault.line];
    let mut expected = vec![marked_line(kernel, "here")];
    if let Cause::Race { line, .. } = fault.cause {
        // Either access may come first.
        lines.push(line);
        expected.push(marked_line(kernel, "other"));
        lines.sort_unstable();
        expected.sort_unstable();
    }
    assert_eq!(lines, expected, "{fault:?}");
}

fn mistakes_and_their_twins(device: &Device) -> Outcome {
    let x: [i32; LEN] = std::array::from_fn(|i| (i * i % 23) as i32);
    let sum = |range: std::ops::Range<usize>| x[range].iter().sum::<i32>();
    let (start, block) = (|i: usize| i - i % THREADS, |i: usize| i - i % THREADS..i - i % THREADS + THREADS);
    let only = |wanted: bool, value: i32| if wanted { value } else { 0 };
    let (shared_race, global_race, unwritten) = (
        "of shared memory races with",
        "of global memory races with",
        "reads shared memory that nothing has written",
    );

    macro_rules! rows {
        ($($kernel:ident, $message:expr, $expected:expr;)*) => {$({
            let (config, mut out) = (LaunchConfig::new(BLOCKS, THREADS).shared_bytes(4 * THREADS + 4), [0; LEN]);
            if device.kind() == DeviceKind::Simulator {
                let fault = fault_of($kernel.launch(device, config.clone(), (true, &x, &mut out)));
                check_fault(&fault, stringify!($kernel), $message);
            }
            $kernel.launch(device, config, (false, &x, &mut out))?;
            assert_same(&out, &std::array::from_fn::<i32, LEN, _>($expected), stringify!($kernel));
        })*};
    }
    rows! {
        reverse_without_barrier, shared_race, |i| x[start(i) + THREADS - 1 - i % THREADS];
        tile_reused_too_soon, shared_race, |_| x[0] + x[THREADS];
        tree_without_barriers, shared_race, |i| sum(block(i));
        warp_assumed_in_step, shared_race, |i| x[i ^ 1];
        warp_barrier_between_warps, shared_race, |i| x[i ^ 32];
        scan_in_place, shared_race, |i| sum(start(i)..i + 1);
        shared_histogram_without_atomics, shared_race, |i| x[block(i)].iter().filter(|&&x| x as usize % 4 == i % THREADS).count() as i32;
        atomics_before_clearing_ends, shared_race, |i| only(i == start(i), sum(block(i)));
        whole_record_written_for_one_field, shared_race, |i| x[i | 1];
        global_counter_without_atomics, global_race, |i| only(i == 0, sum(0..LEN));
        block_index_forgotten, global_race, |i| x[i];
        stencil_in_place, global_race, |i| x[i.saturating_sub(1)] + x[i];
        block_barrier_between_blocks, global_race, |i| x[start(i)];
        result_read_beside_atomics, global_race, |i| only(i == start(i) || i + 1 == block(i).end, x[block(i)].iter().fold(0, |a, &b| a.max(b)));
        flag_without_fence, global_race, |i| if i == 0 { 1 } else { only(i < 3, x[5]) };
        lock_with_too_narrow_a_fence, global_race, |i| only(i == 1, sum(0..LEN));
        shared_sum_never_cleared, unwritten, |i| sum(block(i));
        halo_never_loaded, unwritten, |i| x[(i + 1) % LEN];
        only_the_first_block_initialises, unwritten, |i| 3 * x[i];
        early_return_before_barrier, "thread (36, 0, 0) ended without reaching this barrier", |i| only(i < 100, x[i]);
        barrier_in_each_branch, "thread (32, 0, 0) waits at another barrier", |i| only(i < THREADS, x[i]);
        barrier_in_an_uneven_loop, "thread (36, 0, 0) ended without reaching this barrier", |i| x[i % THREADS] + only(i % THREADS < 36, x[i % THREADS + THREADS]);
        full_mask_in_a_branch, "thread (36, 0, 0) is in this warp operation's mask, but ended", |i| only(i < 100, sum(i & !31..100.min((i & !31) + 32)));
        mask_without_its_own_lane, "the mask 0x0000ffff leaves out thread (16, 0, 0)", |i| x[i & !15];
        shuffle_against_barrier, "thread (16, 0, 0) is in this warp operation's mask, but waits elsewhere", |i| only(i % 32 < 16, x[i & !31]);
    }
    Ok(())
}

fn a_race_names_both_threads(_: &Device) -> Outcome {
    let launch = block_index_forgotten.launch(&Device::simulator(), [2, 3], (true, &[0; 6], &mut [0; 6]));
    let (file, line) = (fault_of(launch.clone()).file, marked_line("block_index_forgotten", "here"));
    let message = format!(
        "`block_index_forgotten` failed at {file}:{line} in block (1, 0, 0), thread (0, 0, 0): \
         its write of global memory races with the write at {file}:{line} in block (0, 0, 0), thread (0, 0, 0)"
    );
    refused(launch, &message);
    Ok(())
}

fn unfilled_arrays(_: &Device) -> Outcome {
    let device = &Device::simulator();
    let mut half = device.empty::<i32>(8)?;
    half.view_mut().slice(s![..;2])?.fill(3)?;
    // A copy carries along what is unwritten.
    let mut copy = half.view().flip(0)?.to_contiguous(Order::C)?;
    let (message, written) =
        ("an array of shape (8,) has elements that nothing has written", copy.view().slice(s![1..;2])?);
    assert_eq!((written.to_vec()?, double.call((written,))?.to_vec()?), (vec![3; 4], vec![6; 4]));
    assert_eq!(refused(copy.to_vec(), message), ErrorKind::Unwritten);
    assert_eq!(refused(copy.cast::<f32>(), message), ErrorKind::Unwritten);
    let pairs = ndcuda::stack(&[copy.view(), copy.view()], 1)?;
    assert_eq!(pairs.view().slice(s![1..;2])?.to_vec()?, [3; 8]);
    assert_eq!(refused(pairs.view().slice(s![.., 1])?.to_vec(), message), ErrorKind::Unwritten);
    assert_eq!(
        refused(double.call((&copy,)), &format!("`double` reads `x`: {message}")),
        ErrorKind::Unwritten
    );

    for launch in [
        accumulate.launch(device, [1, 8], (&half, &mut [0; 8])),
        accumulate.launch(device, [1, 8], (&[0; 8], &mut copy)),
    ] {
        let fault = fault_of(launch);
        check_fault(&fault, "accumulate", "it reads global memory that nothing has written");
        assert_eq!(fault.cause, Cause::Unwritten);
    }
    check_fault(&fault_of(add_up.launch(device, [1, 1], (&half, &mut 0))), "add_up", "nothing has written");

    // Padding needs no writing.
    let mut record = device.record::<Padded>()?;
    record.view_mut().field(Padded::flag)?.write(Bool::TRUE)?;
    record.view_mut().field(Padded::weight)?.write(1.5)?;
    assert!(record.read().is_err() && ndcuda::ops::select(true, &record, &record).is_err());
    record.view_mut().field(Padded::half)?.write(f16::ONE)?;
    assert_eq!(record.read()?.weight, 1.5);
    assert_eq!(ndcuda::ops::select(true, &record, &record)?.read()?.weight, 1.5);
    Ok(())
}

fn a_block_that_skips_the_grid_barrier_fails(device: &Device) -> Outcome {
    if leave_before_grid_barrier.resident_blocks(device, 32, 0)? > 1 {
        let launch = leave_before_grid_barrier.launch(device, [2, 32], (Cooperative,));
        let fault = fault_of(launch.and_then(|()| device.synchronize()));
        check_fault(&fault, "leave_before_grid_barrier", "a block ended without reaching this grid barrier");
    }
    Ok(())
}
