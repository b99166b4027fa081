//! The device library, against sequential code on the host and published values.

use std::process::Command;

use approx::assert_relative_eq;
use ndcuda::kernel::{Float, Number, Slice};
use ndcuda::ndarray::{ArrayD, s as nd};
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, ErrorKind};

use crate::Outcome;
use crate::kernels::launches::{nothing, reverse_and_rotate, warp_sums};
use crate::kernels::library::*;
use crate::kernels::records::Odd;
use crate::model::{assert_same, fault_of, iota, refused, sized};

cases!(
    grid_strides_visit_each_index_once, any_grid_fills_an_array, large_elements_fill_an_array, a_tall_shape_gets_a_tall_block,
    shared_memory_and_barriers, shuffles, shared_memory_above_48_kib, counting_barriers, grid_barrier,
    warps_and_grids_in_three_dimensions,
    fences_pass_results_between_blocks, warps, atomics_of_every_type, atomic_bit_operations, atomic_extremes_ignore_nan,
    atomics_hand_out_distinct_values, large_blocks_share_a_lock, constant_tables, printing, philox_known_answers,
    random_numbers_are_right_and_the_same_everywhere, slices_follow_numpy, signed_indices, packed_fields;
    gpu_only: indices_beyond_32_bits
);

fn indices_beyond_32_bits(device: &Device) -> Outcome {
    let mut last = [0];
    last_thread.launch(device, [5_000_000, 1000], (&mut last,))?;
    assert_eq!(last, [4_999_999_999]);
    Ok(())
}

fn grid_strides_visit_each_index_once(device: &Device) -> Outcome {
    let (mut flat, mut deep) = (device.zeros::<u32>([13, 29])?, device.zeros::<u32>([5, 11, 17])?);
    count_visits.launch(device, ([2, 1, 2], [4, 3, 1]), (&mut flat, &mut deep))?;
    assert_eq!((flat.to_vec()?, deep.to_vec()?), (vec![1; 13 * 29], vec![1; 5 * 11 * 17]));
    Ok(())
}

fn any_grid_fills_an_array(device: &Device) -> Outcome {
    for shape in [&[0][..], &[1], &[5003], &[7, 3], &[41, 70], &[3, 0], &[2, 3, 17, 5]] {
        for config in
            [LaunchConfig::filling(shape), LaunchConfig::new(1, 1), LaunchConfig::new([2, 2, 2], [3, 2, 2])]
        {
            let mut out = device.empty::<u64>(shape)?;
            match shape.len() {
                1 => number::<1>.launch(device, config, (&mut out,)),
                2 => number::<2>.launch(device, config, (&mut out,)),
                _ => number::<4>.launch(device, config, (&mut out,)),
            }?;
            assert_eq!(out.to_ndarray()?, iota(shape, u64::from));
        }
    }
    Ok(())
}

fn large_elements_fill_an_array(device: &Device) -> Outcome {
    let mut out = device.empty::<[u32; 20]>([19, 5])?;
    repeat_places.launch(device, LaunchConfig::filling(&[19, 5]), (&mut out,))?;
    assert_eq!(out.to_ndarray()?, iota(&[19, 5], |k| [k; 20]));
    Ok(())
}

fn a_tall_shape_gets_a_tall_block(device: &Device) -> Outcome {
    // Blocks of the usual height, 4, would be more than a grid can have.
    let (x, mut y) = (device.zeros::<f32>(1)?, device.zeros::<f32>(1)?);
    nothing.launch(device, LaunchConfig::over([sized(device, 2, 1000), 300_000]), (&x, &x, &mut y))?;
    if device.kind() != DeviceKind::Simulator {
        nothing.launch(device, LaunchConfig::over([3, 4_200_000]), (&x, &x, &mut y))?;
    }
    let error = nothing
        .launch(device, LaunchConfig::over([1, 1 << 30]), (&x, &x, &mut y))
        .expect_err("no grid is that tall");
    assert_eq!(*error.kind(), ErrorKind::Launch);
    Ok(device.synchronize()?)
}

fn shared_memory_and_barriers(device: &Device) -> Outcome {
    let moved = |i: usize, n: usize| i - i % n + (n - 1 - (i + 1) % n);

    let mut bytes = Vec::from_iter(0..192u8);
    reverse_and_rotate::<u8, 64>.launch(device, LaunchConfig::new(3, 64).shared_bytes(64), (&mut bytes,))?;
    assert_same(&bytes, &Vec::from_iter((0..192).map(|i| moved(i, 64) as u8)), "u8");

    let mut floats = Vec::from_iter((0..40 * 1024).map(f64::from));
    reverse_and_rotate::<f64, 1024>.launch(
        device,
        LaunchConfig::new(40, 1024).shared_bytes(50_000),
        (&mut floats,),
    )?;
    assert_same(&floats, &Vec::from_iter((0..40 * 1024).map(|i| moved(i, 1024) as f64)), "f64");
    Ok(())
}

fn shuffles(device: &Device) -> Outcome {
    let mut values = Vec::from_iter((0..128).map(f64::from));
    warp_sums.launch(device, [2, 64], (&mut values,))?;
    assert_eq!(values, [496.0, 1520.0, 2544.0, 3568.0].map(|sum| [sum; 32]).concat());
    Ok(())
}

fn shared_memory_above_48_kib(device: &Device) -> Outcome {
    let (mut values, mut room) = (Vec::from_iter(0..10_000), 0);
    large_shared.launch(device, LaunchConfig::new(1, 256).shared_bytes(50_000), (&mut values, &mut room))?;
    assert_same(&values, &Vec::from_iter((0..10_000).map(|i| 9_999 - i + 2 * i + 7)), "values");
    assert_eq!(room, 12_500);

    // That much would fit alone.
    let config = LaunchConfig::new(1, 256).shared_bytes(device.properties().max_shared - 150_000);
    let error = large_shared.launch(device, config, (&mut values, &mut room)).expect_err("it is too much");
    assert!(*error.kind() == ErrorKind::Launch && error.to_string().contains("shared memory"), "{error}");
    Ok(())
}

fn counting_barriers(device: &Device) -> Outcome {
    let mut out = device.empty::<u32>([70, 5])?;
    count_votes.launch(device, [1, 70], (&mut out,))?;
    assert_eq!(out.to_vec()?, [[24, 1, 0, 1, 0]; 70].concat());
    Ok(())
}

fn grid_barrier(device: &Device) -> Outcome {
    let (blocks, steps) = (rotate.resident_blocks(device, 64, 0)?, sized(device, 3, 300));
    let mut values = Vec::from_iter(0..64 * blocks as u32);
    let mut expected = values.clone();
    expected.rotate_right(steps);
    rotate.launch(device, [blocks, 64], (Cooperative, &mut values, steps as u32))?;
    assert_same(&values, &expected, "values");

    let message = format!(
        "cannot launch `rotate`: its {} blocks must all run at once, and {device} has room for {blocks}",
        blocks + 1
    );
    assert_eq!(
        refused(rotate.launch(device, [blocks + 1, 64], (Cooperative, &mut values, 1)), &message),
        ErrorKind::Launch
    );
    Ok(())
}

fn warps_and_grids_in_three_dimensions(device: &Device) -> Outcome {
    if trade_sites.resident_blocks(device, 64, 0)? > 1 {
        let site = |k: u32| Site { spin: k as u16 / 4, tag: [0, 1, 2, 3, k as u8] };
        let (mut sites, mut alike) = (iota(&[2, 64], site), iota(&[2, 64], |_| 0));
        trade_sites.launch(
            device,
            LaunchConfig::new([1, 2], [4, 2, 8]),
            (Cooperative, &mut sites, &mut alike),
        )?;
        assert_eq!((sites, alike), (iota(&[2, 64], |k| site(k ^ 65)), iota(&[2, 64], |_| 4)));
    }
    Ok(())
}

fn fences_pass_results_between_blocks(device: &Device) -> Outcome {
    let (blocks, mut total) = (sized(device, 20, 2000), 0);
    last_block_sums.launch(device, [blocks, 32], (&mut device.empty(blocks)?, &mut 0, &mut total))?;
    assert_eq!(total, (0..blocks as u32).map(|block| block * block).sum::<u32>());
    Ok(())
}

fn warps(device: &Device) -> Outcome {
    // The second warp is short.
    let mut out = device.empty::<u64>([48, 17])?;
    warp_operations.launch(device, [1, 48], (&mut out,))?;
    for (me, row) in (0u64..).zip(out.to_vec()?.chunks(17)) {
        let (first, lane, value) = (me & !31, me % 32, |thread: u64| thread * 0x1_0000_0001);
        let warp = first..48.min(first + 32);
        let mask = |test: &dyn Fn(u64) -> bool| {
            warp.clone().filter(|&other| test(other)).map(|other| 1 << (other % 32)).sum()
        };
        let expected = [
            value(first + 5),
            value(if lane < 3 { me } else { me - 3 }),
            value(me ^ 6),
            mask(&|other| other % 2 == 1),
            u64::from(first == 32),
            u64::from(first == 0),
            mask(&|other| other % 32 % 3 == lane % 3),
            1,
            0,
            warp.clone().map(value).sum(),
            12,
            first + 2,
            if lane % 2 == 1 { warp.clone().filter(|other| other % 2 == 1).sum() } else { 0 },
            first,
            1,
            (1 << lane) - 1,
            if me < 32 { value(if lane < 29 { me + 3 } else { me }) } else { 0 },
        ];
        assert_eq!(row, expected, "thread {me}");
    }
    Ok(())
}

fn atomics_of_every_type(device: &Device) -> Outcome {
    macro_rules! check {
        ($($T:ty),*) => {$(
            // The 35 threads offer 105 in all, and every partial result is exact in every type.
            for (in_shared, config) in [(true, [1, 35]), (false, [5, 7])] {
                let mut cells = [1, 110, 3, 3, 2, 0, 9].map(i32::convert::<$T>);
                combine::<$T>.launch(device, config, (&mut cells, in_shared))?;
                assert_eq!(cells.map(<$T>::convert::<i32>), [106, 5, 0, 6, 37, 1, 10], stringify!($T));
            }
        )*};
    }
    check!(i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64);

    let (mut signed, mut unsigned) =
        ([i32::MAX, i32::MIN, -4, -4, 0, 1, 0], [0, 0, u64::MAX, u64::MAX, 0, 1, 0]);
    combine::<i32>.launch(device, [1, 3], (&mut signed, false))?;
    combine::<u64>.launch(device, [1, 3], (&mut unsigned, false))?;
    assert_eq!(signed[..4], [i32::MIN + 2, i32::MAX - 2, -4, 2]);
    assert_eq!(unsigned[..4], [3, u64::MAX - 2, 0, u64::MAX]);
    Ok(())
}

fn atomic_bit_operations(device: &Device) -> Outcome {
    macro_rules! check {
        ($($T:ty),*) => {$(
            // Bits 0 and 1 are offered twice, and 2 to 4 once.
            let mut cells: [$T; 3] = [0x7F, 0x40, 0x45];
            combine_bits::<$T>.launch(device, [1, 7], (&mut cells,))?;
            assert_eq!(cells, [0x60, 0x5F, 0x59]);
        )*};
    }
    check!(u8, i32, u64);
    Ok(())
}

fn atomic_extremes_ignore_nan(device: &Device) -> Outcome {
    let mut cells = [f32::NAN, 0.0];
    float_extremes.launch(device, [1, 4], (&mut cells, &[2.5, f32::NAN, -1.5, 0.25]))?;
    assert_eq!(cells, [-1.5, 2.5]);
    Ok(())
}

fn atomics_hand_out_distinct_values(device: &Device) -> Outcome {
    let blocks = sized(device, 40, 4000);
    let mut tickets = vec![0; blocks * 64];
    take_tickets.launch(device, [blocks, 64], (&mut 0, &mut tickets))?;
    tickets.sort_unstable();
    assert_same(&tickets, &Vec::from_iter(0..blocks as u32 * 64), "tickets");
    Ok(())
}

/// On a CPU with many cores, the blocks that wait for the lock take all the stacks, and its holder must do without.
fn large_blocks_share_a_lock(device: &Device) -> Outcome {
    let mut counters = [0; 2];
    count_under_a_lock.launch(device, [24, 1024], (&mut counters, 3000))?;
    assert_eq!(counters, [0, 24 * 3000]);
    Ok(())
}

fn constant_tables(device: &Device) -> Outcome {
    let (keys, mut out) = ([0u8, 255, 7, 7, 100, 1, 2, 3, 4], [0; 9]);
    for offset in [1, 1000] {
        look_up.launch(device, [1, 4], (&keys, std::array::from_fn(|k| k as u32 + offset), &mut out))?;
        let primes = [2, 3, 5, 7, 11, 13, 17, 19, 2];
        assert_eq!(out, std::array::from_fn(|i| primes[i] * (u32::from(keys[i]) + offset)));
    }
    Ok(())
}

/// Runs itself in a child process, to read what that prints.
fn printing(device: &Device) -> Outcome {
    if std::env::var_os("NDCUDA_TEST_CHILD").is_some() {
        greet.launch(device, [1, 2], (2.0 / 3.0, &Odd { tag: 0, value: 0.0, counts: [4, 5] }))?;
        return Ok(device.synchronize()?);
    }
    let label = match device.kind() {
        DeviceKind::Cpu => "cpu",
        DeviceKind::Simulator => "simulator",
        _ => "gpu",
    };
    let mut child = Command::new(std::env::current_exe()?);
    child.args(["--exact", &format!("library::printing::{label}")]).env("NDCUDA_TEST_CHILD", "1");
    let text = String::from_utf8(child.output()?.stdout)?;
    for line in [
        "thread 00 has 0.67, [4, 5] and 100%s\n",
        "thread 01 has 0.67, [4, 5] and 100%s\n",
        &("-".repeat(300) + "\n"),
    ] {
        assert!(text.contains(line), "{text}");
    }
    Ok(())
}

/// The known answers for Philox4x32-10 that its authors publish with Random123: counter, key, result.
const PHILOX: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
    (
        [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344],
        [0xa409_3822, 0x299f_31d0],
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    ),
];

fn philox_known_answers(device: &Device) -> Outcome {
    let join = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    for ([a, b, c, d], [low, high], expected) in PHILOX {
        // From the block before, so that the counter is seen to advance.
        let mut words = [0; 8];
        random_words.launch(
            device,
            [1, 1],
            (join(low, high), join(c, d), join(a, b).wrapping_sub(1), &mut words),
        )?;
        assert_eq!(words[4..], expected);
    }
    Ok(())
}

fn random_numbers_are_right_and_the_same_everywhere(device: &Device) -> Outcome {
    macro_rules! rows {
        ($T:ty, $device:expr, $config:expr) => {{
            let mut out = ArrayD::from_elem(&[4000, 4][..], <$T>::ZERO);
            random_rows::<$T>.launch($device, $config, (0, &mut out))?;
            out.mapv(<$T>::convert::<f64>)
        }};
    }
    let all = [rows!(f16, device, [3, 50]), rows!(f32, device, [3, 50]), rows!(f64, device, [3, 50])];
    let cpu = &Device::cpu();
    assert!(all == [rows!(f16, cpu, [1, 1]), rows!(f32, cpu, [63, 64]), rows!(f64, cpu, [7, 3])]);

    let [first, second, ..] = PHILOX[0].2.map(u64::from);
    let fractions = [(first >> 21, 11), (first >> 8, 24), ((second << 32 | first) >> 11, 53)];
    for (rows, (bits, digits)) in all.iter().zip(fractions) {
        assert_eq!(rows[[0, 0]], bits as f64 / 2f64.powi(digits));
        assert!(rows.slice(nd![.., ..2]).iter().all(|value| (0.0..1.0).contains(value)));
        // Five standard errors.
        let (uniform, normal) = (rows.slice(nd![.., ..2]), rows.slice(nd![.., 2..]));
        assert_relative_eq!(uniform.sum() / 8000.0, 0.5, epsilon = 0.016);
        assert_relative_eq!(normal.sum() / 8000.0, 0.0, epsilon = 0.056);
        assert_relative_eq!(normal.var(0.0), 1.0, epsilon = 0.08);
    }
    for (rows, tolerance) in [(&all[1], 2e-6), (&all[2], 1e-14)] {
        for row in rows.rows() {
            let (radius, angle) = (Float::sqrt(-2.0 * (1.0 - row[0]).ln()), std::f64::consts::TAU * row[1]);
            assert_relative_eq!(
                [row[2], row[3]][..],
                [radius * angle.cos(), radius * angle.sin()][..],
                epsilon = tolerance
            );
        }
    }
    Ok(())
}

fn slices_follow_numpy(device: &Device) -> Outcome {
    // With x = arange(24).reshape(2, 6, 2), the kernel slices x[-1].T[0] = [12, 14, 16, 18, 20, 22].
    let x = device.to_device(&iota(&[2, 6, 2], |k| k as i32))?;
    let cases: [(Slice, &[i32]); 8] = [
        (Slice { start: Some(1), stop: Some(-1), step: 1 }, &[14, 16, 18, 20]),
        (Slice::from(..).step_by(-1), &[22, 20, 18, 16, 14, 12]),
        (Slice { start: Some(4), stop: Some(1), step: -1 }, &[20, 18, 16]),
        (Slice::from(-100..100).step_by(4), &[12, 20]),
        (Slice { start: Some(100), stop: Some(-100), step: -5 }, &[22, 12]),
        ((-2..).into(), &[20, 22]),
        (Slice { start: Some(4), stop: Some(2), step: 1 }, &[]),
        (Slice::from(..).step_by(isize::MIN), &[22]),
    ];
    let launch = |Slice { start, stop, step }, out: &mut [i32]| {
        let bound = |bound: Option<isize>| (bound.is_some(), bound.unwrap_or(0));
        slices.launch(device, [1, 1], (&x, bound(start), bound(stop), step, out))
    };
    for (slice, expected) in cases {
        let mut out = [0; 7];
        launch(slice, &mut out)?;
        assert_eq!(out[1..=out[0] as usize], *expected, "{slice:?}");
    }
    assert_eq!(
        fault_of(launch(Slice::from(..).step_by(0), &mut [0])).message,
        "a slice cannot have a step of 0"
    );
    Ok(())
}

fn signed_indices(device: &Device) -> Outcome {
    let (values, mut out) = ([10, 20, 30], [0; 3]);
    pick::<i8>.launch(device, [1, 1], (&values, &[-1, 0, -3], &mut out))?;
    assert_eq!(out, [30, 10, 10]);
    for index in [-4, 3, i64::MIN] {
        let fault = fault_of(pick::<i64>.launch(device, [1, 1], (&values, &[0, index, 0], &mut out)));
        assert_eq!(fault.message, format!("index out of bounds: the len is 3 but the index is {index}"));
    }
    // An unsigned index never counts from the end.
    assert_eq!(
        fault_of(pick::<u64>.launch(device, [1, 1], (&values, &[u64::MAX; 3], &mut out))).kernel,
        "pick<u64>"
    );
    Ok(())
}

fn packed_fields(device: &Device) -> Outcome {
    let record = |k: u8, extra: f64| Odd { tag: k, value: f64::from(k) + extra, counts: [1, k.into()] };
    let mut records = Vec::from_iter((0..9).map(|k| record(k, 0.0)));
    bump_packed.launch(device, [1, 9], (&mut records,))?;
    assert!(records == Vec::from_iter((0..9).map(|k| record(k, 0.5))));
    Ok(())
}
