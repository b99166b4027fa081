//! Built-in reductions. Literal results are NumPy's.

use approx::assert_relative_eq;
use fastrand::Rng;
use ndcuda::ndarray::{ArrayD, Axis};
use ndcuda::ops;
use ndcuda::prelude::*;

use crate::Outcome;
use crate::model::{assert_same, iota, refused, sized};

cases!(
    reductions_over_each_axis,
    result_types_and_overflow,
    nan_and_infinity,
    the_first_extreme_wins,
    running_sums_keep_a_negative_zero,
    empty_reductions,
    float_sums_are_accurate_and_repeatable
);

fn reductions_over_each_axis(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(1);
    let whole = ArrayD::from_shape_simple_fn(&[5, sized(device, 40, 900), 71][..], || random.i16(-999..999));
    let (host, x) = (
        whole.slice(ndcuda::ndarray::s![..;-1, 1.., ..;2]).into_dyn(),
        device.to_device(&whole)?.slice(s![..;-1, 1.., ..;2])?,
    );
    let first = |values: &[i16], wanted: Option<&i16>| {
        values.iter().position(|value| Some(value) == wanted).map_or(-1, |at| at as i64)
    };

    for axis in [None, Some(0), Some(1), Some(-1)] {
        let lanes: Vec<Vec<i16>> = match axis {
            None => vec![host.iter().copied().collect()],
            Some(axis) => {
                host.lanes(Axis((axis + 3) as usize % 3)).into_iter().map(|lane| lane.to_vec()).collect()
            }
        };
        let each = |reduce: &dyn Fn(&[i16]) -> i64| lanes.iter().map(|lane| reduce(lane)).collect::<Vec<_>>();
        let sums = each(&|lane| lane.iter().map(|&value| i64::from(value)).sum());
        assert_same(&x.sum(axis)?.to_vec()?, &sums, axis);
        assert_same(
            &x.max(axis)?.cast()?.to_vec()?,
            &each(&|lane| lane.iter().fold(-999, |a, &b| a.max(b.into()))),
            axis,
        );
        assert_same(
            &x.min(axis)?.cast()?.to_vec()?,
            &each(&|lane| lane.iter().fold(999, |a, &b| a.min(b.into()))),
            axis,
        );
        assert_same(&x.argmax(axis)?.to_vec()?, &each(&|lane| first(lane, lane.iter().max())), axis);
        assert_same(&x.argmin(axis)?.to_vec()?, &each(&|lane| first(lane, lane.iter().min())), axis);
        assert_same(
            &ops::greater(&x, 980)?.any(axis)?.cast()?.to_vec()?,
            &each(&|lane| lane.iter().any(|&value| value > 980).into()),
            axis,
        );
        assert_same(
            &ops::less(&x, 980)?.all(axis)?.cast()?.to_vec()?,
            &each(&|lane| lane.iter().all(|&value| value < 980).into()),
            axis,
        );
        for (mean, sum) in x.mean(axis)?.to_vec()?.into_iter().zip(sums) {
            assert_relative_eq!(mean, sum as f64 / lanes[0].len() as f64, epsilon = 1e-10);
        }

        let mut running =
            if axis.is_some() { host.mapv(i64::from) } else { host.flatten().mapv(i64::from).into_dyn() };
        running.accumulate_axis_inplace(
            Axis(axis.map_or(0, |axis| (axis + 3) as usize % 3)),
            |&before, value| *value += before,
        );
        assert!(x.cumsum(axis)?.to_ndarray()? == running, "{axis:?}");
    }
    assert_eq!((x.sum(None)?.ndim(), x.sum(0)?.shape()), (0, &host.shape()[1..]));
    refused(x.sum(3), "axis 3 is out of bounds for an array with 3 axes");
    Ok(())
}

fn result_types_and_overflow(device: &Device) -> Outcome {
    assert_eq!(device.full(300, 255u8)?.sum(None)?.read()?, 76_500u64);
    assert_eq!(device.to_device(&[i64::MAX, 1])?.sum(None)?.read()?, i64::MIN);
    assert_eq!(device.to_device(&[i64::MAX, i64::MAX])?.mean(None)?.read()?, i64::MAX as f64);
    assert_eq!(device.to_device(&[2u8, 0, 1])?.reinterpret::<Bool>()?.sum(None)?.read()?, 2i64);
    assert_eq!(device.full(5000, f16::ONE)?.sum(None)?.read()?, f16::from_f32(5000.0));
    assert_eq!(
        device.to_device(&[c128::new(1.0, 2.0), c128::new(3.0, -8.0)])?.mean(0)?.read()?,
        c128::new(2.0, -3.0)
    );
    let wide = device.to_device(&[5, u64::MAX, 0])?;
    assert_eq!(
        (wide.max(0)?.read()?, wide.min(0)?.read()?, wide.view().reinterpret::<i64>()?.argmin(0)?.read()?),
        (u64::MAX, 0, 1)
    );
    assert_eq!(device.to_device(&7i16)?.sum(None)?.read()?, 7);
    Ok(())
}

fn nan_and_infinity(device: &Device) -> Outcome {
    let mut x = device.arange(0.0f32, 3000.0, 1.0)?;
    assert_eq!((x.max(0)?.read()?, x.min(0)?.read()?), (2999.0, 0.0));
    x.view_mut().slice(s![1234..;1000])?.fill(f32::NAN)?;
    assert!(
        [x.max(0)?, x.min(0)?, x.sum(0)?, x.mean(0)?]
            .iter()
            .all(|result| result.read().is_ok_and(f32::is_nan))
    );
    assert_eq!((x.argmax(0)?.read()?, x.argmin(0)?.read()?), (1234, 1234));
    x.fill(f32::NEG_INFINITY)?;
    assert_eq!((x.max(0)?.read()?, x.argmax(0)?.read()?), (f32::NEG_INFINITY, 0));
    Ok(())
}

/// In rows of few distinct bytes, nearly every vector holds a tie.
fn the_first_extreme_wins(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(4);
    for (n, rare) in [(1, 1), (37, 5), (1000, 40), (5003, 900), (sized(device, 70_001, 3_000_001), 9000)] {
        let byte = || [0, 255].get(random.usize(..2 * rare)).copied().unwrap_or(7u8);
        let mut host = ArrayD::from_shape_simple_fn(&[4, n][..], byte);
        host.index_axis_mut(Axis(0), 0).fill(0);
        host.index_axis_mut(Axis(0), 1).fill(255);
        let first = |key: u8| {
            let in_row = |row: ndcuda::ndarray::ArrayView1<u8>| (0..n).min_by_key(|&i| row[i] ^ key);
            Vec::from_iter(host.rows().into_iter().filter_map(in_row).map(|index| index as i64))
        };
        let rows = device.to_device(&host)?;
        for x in [rows.to_contiguous(Order::F)?, rows] {
            assert_eq!(
                [x.argmin(1)?.to_vec()?, x.argmax(1)?.to_vec()?],
                [first(0), first(255)],
                "rows of {n}"
            );
        }
    }
    Ok(())
}

fn running_sums_keep_a_negative_zero(device: &Device) -> Outcome {
    let sums = device.to_device(&[-0.0f32, -0.0, 0.0, -0.0])?.cumsum(0)?.to_vec()?;
    assert_eq!(Vec::from_iter(sums.into_iter().map(f32::is_sign_negative)), [true, true, false, false]);
    Ok(())
}

fn empty_reductions(device: &Device) -> Outcome {
    let x = device.zeros::<f32>([2, 0])?;
    assert_eq!(
        (x.sum(1)?.to_vec()?, x.sum(None)?.read()?, x.max(0)?.shape(), x.cumsum(None)?.shape()),
        (vec![0.0; 2], 0.0, &[0][..], &[0][..])
    );
    assert!(x.mean(None)?.read()?.is_nan());
    assert!(device.empty::<f32>([1u64 << 50, 0])?.cumsum(1)?.is_empty());
    let none = ops::less(&x, 0)?;
    assert_eq!((none.any(None)?.read()?, none.all(None)?.read()?), (Bool::FALSE, Bool::TRUE));
    refused(x.max(1), "there is no largest or smallest of nothing, in shape (2, 0)");
    refused(x.argmin(None), "there is no largest or smallest of nothing, in shape (2, 0)");
    Ok(())
}

fn float_sums_are_accurate_and_repeatable(device: &Device) -> Outcome {
    // A sequential `f32` sum of ones stops growing at 2^24.
    let len = if device.kind() == ndcuda::DeviceKind::Simulator {
        1 << 20
    } else {
        sized(device, 1 << 25, 1 << 28)
    };
    assert_eq!(device.full(len, 1f32)?.sum(None)?.read()?, len as f32);

    let mut random = Rng::with_seed(2);
    let host = Vec::from_iter((0..sized(device, 600_000, 30_000_000)).map(|_| random.f32()));
    let x = device.to_device(&host)?;
    let sum = x.sum(None)?.read()?;
    assert_relative_eq!(
        f64::from(sum),
        host.iter().map(|&value| f64::from(value)).sum::<f64>(),
        max_relative = 5e-7
    );
    assert_eq!([x.sum(None)?.read()?, x.sum(None)?.read()?], [sum; 2]);

    // Sums of these are exact as integers.
    let whole = Vec::from_iter((0..sized(device, 50_000, 3_000_000)).map(|_| random.u64(..1 << 53)));
    let doubles = device.to_device(&whole)?.cast::<f64>()?;
    let totals = Vec::from_iter(whole.iter().scan(0u128, |total, &value| {
        *total += u128::from(value);
        Some(*total as f64)
    }));
    assert_relative_eq!(doubles.sum(None)?.read()?, totals[totals.len() - 1], max_relative = 1e-15);
    assert_relative_eq!(doubles.cumsum(None)?.to_vec()?[..], totals[..], max_relative = 1e-12);

    // Added one at a time, a million of these come to 1% too much.
    let (tenth, len) = (0.1f32, sized(device, 1 << 20, 1 << 25));
    let running = device.full(len, tenth)?.cumsum(0)?.to_vec()?;
    for (index, &sum) in running.iter().enumerate().step_by(4099).chain([(len - 1, &running[len - 1])]) {
        assert_relative_eq!(f64::from(sum), f64::from(tenth) * (index + 1) as f64, max_relative = 2e-5);
    }

    // The sums of the rows do not fit an `f16`.
    let halves = device
        .to_device(&iota(&[2, 4], |k| f16::from_f32(if k < 4 { 30_000.0 } else { -30_000.0 })))?
        .slice(s![.., ..3])?;
    assert_eq!([halves.sum(None)?.read()?, halves.mean(None)?.read()?], [f16::ZERO; 2]);
    Ok(())
}
