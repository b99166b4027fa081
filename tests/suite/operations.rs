//! Built-in arithmetic, reductions and selection. Literal results are NumPy's.

use approx::assert_relative_eq;
use fastrand::Rng;
use ndcuda::ndarray::{ArrayD, Axis, array};
use ndcuda::ops::{self, select};
use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::records::Odd;
use crate::model::{assert_same, iota, refused, sized};

cases!(
    arithmetic, comparisons, reductions_over_each_axis, result_types_and_overflow, nan_and_infinity, empty_reductions,
    float_sums_are_accurate_and_repeatable, selecting, taking, masks;
    alone: bad_index_in_take, strided_operands_are_not_copied, broadcast_columns_are_not_copied
);

fn arithmetic(device: &Device) -> Outcome {
    let a = device.to_device(&array![[100i8], [-128]])?;
    assert_eq!((&a + &[1, 100])?.to_vec()?, [101, -56, -127, -28]);
    assert_eq!(ops::subtract(0, &a)?.to_vec()?, [-100, -128]);
    assert_eq!((&a * 3)?.to_vec()?, [44, -128]);

    let x = device.to_device(&[1.0f32, -1.0, 6.0])?;
    assert_eq!((&x / &[0.0, 0.0, 4.0])?.to_vec()?, [f32::INFINITY, f32::NEG_INFINITY, 1.5]);
    assert_eq!((&x.cast::<f16>()? - 0.5)?.cast::<f32>()?.to_vec()?, [0.5, -1.5, 5.5]);

    let z = device.to_device(&[c64::new(1.0, 2.0), c64::new(4e30, 4e30)])?;
    assert_eq!((&z * c64::I)?.get(0)?, c64::new(-2.0, 1.0));
    for (quotient, expected) in (&z / &[c64::new(3.0, 4.0), c64::new(2e30, 0.0)])?
        .to_vec()?
        .into_iter()
        .zip([(0.44, 0.08), (2.0, 2.0)])
    {
        assert_relative_eq!(
            [quotient.re, quotient.im][..],
            [expected.0, expected.1][..],
            max_relative = 1e-6
        );
    }
    Ok(())
}

fn comparisons(device: &Device) -> Outcome {
    let x = device.to_device(&[-1.0, 0.0, 1.0, f64::NAN])?;
    for (result, expected) in [
        (ops::less(&x, 0), [1, 0, 0, 0]),
        (ops::less_equal(&x, 0), [1, 1, 0, 0]),
        (ops::greater(&x, 0), [0, 0, 1, 0]),
        (ops::greater_equal(&x, 0), [0, 1, 1, 0]),
        (ops::equal(&x, -0.0), [0, 1, 0, 0]),
        (ops::not_equal(&x, &x), [0, 0, 0, 1]),
    ] {
        assert_eq!(result?.cast::<u8>()?.to_vec()?, expected);
    }
    let signed = device.to_device(&[-1i16, 1])?;
    assert_eq!(
        (ops::less(&signed, 0)?.to_vec()?, ops::equal(&signed, -1)?.to_vec()?),
        (vec![Bool::TRUE, Bool::FALSE], vec![Bool::TRUE, Bool::FALSE])
    );
    Ok(())
}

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

    // The sums of the rows do not fit an `f16`.
    let halves = device
        .to_device(&iota(&[2, 4], |k| f16::from_f32(if k < 4 { 30_000.0 } else { -30_000.0 })))?
        .slice(s![.., ..3])?;
    assert_eq!([halves.sum(None)?.read()?, halves.mean(None)?.read()?], [f16::ZERO; 2]);
    Ok(())
}

fn record(k: u32) -> Odd {
    Odd { tag: k as u8, value: k.into(), counts: [k as u16, 9] }
}

fn selecting(device: &Device) -> Outcome {
    let x = device.to_device(&array![[1.0, -2.0], [-3.0, 4.0]])?;
    assert_eq!(select(ops::greater(&x, 0)?, x.view().transpose(), 0)?.to_vec()?, [1.0, 0.0, 0.0, 4.0]);
    refused(
        select(&[Bool::FALSE; 3], &x, 0),
        "cannot call `select<u8>` (),(),()->(): loop axis -1 is 3 in `condition` of shape (3,) but 2 in `a` of shape (2, 2)",
    );
    assert_eq!(select(&[Bool::FALSE, Bool::TRUE], x.cast::<c128>()?, c128::I)?.get([1, 0])?, c128::I);

    let (records, condition) = (device.to_device(&iota(&[3], record))?, array![[Bool::TRUE], [Bool::FALSE]]);
    let chosen = select(&condition, &records, &record(7))?;
    assert_eq!((chosen.shape(), chosen.to_vec()?), (&[2, 3][..], [0, 1, 2, 7, 7, 7].map(record).to_vec()));
    Ok(())
}

fn taking(device: &Device) -> Outcome {
    let host = iota(&[4, 500, 6], |k| k);
    let (x, indices) = (device.to_device(&host)?, Vec::from_iter((0..700).map(|k| k * k % 4)));
    for axis in 0..3 {
        let from_the_end: Vec<_> =
            indices.iter().map(|&index| index as i64 - (index % 2 * host.shape()[axis]) as i64).collect();
        assert!(
            x.take(&from_the_end, axis as isize)?.to_ndarray()? == host.select(Axis(axis), &indices),
            "{axis}"
        );
    }
    let records = device.to_device(&iota(&[5], record))?.flip(0)?;
    let taken = records.take(&array![[0, 4], [-2, 0]], 0)?;
    assert_eq!((taken.shape(), taken.to_vec()?), (&[2, 2][..], [4, 0, 1, 4].map(record).to_vec()));
    Ok(())
}

fn bad_index_in_take(device: &Device) -> Outcome {
    for index in [3, -4] {
        let error = device
            .zeros::<f32>(3)?
            .take(&[0, index], 0)
            .and_then(|taken| taken.to_vec())
            .expect_err("it is out of bounds");
        assert!(error.to_string().ends_with(&format!("the len is 3 but the index is {index}")), "{error}");
    }
    Ok(())
}

fn masks(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(3);
    let mask =
        ArrayD::from_shape_simple_fn(&[sized(device, 40, 4000), 333][..], || Bool::from(random.u8(..) < 70));
    let places: Vec<_> = (0..).zip(&mask).filter(|(_, value)| value.get()).map(|(at, _)| at).collect();
    let on_device = device.to_device(&mask)?;
    assert_same(&on_device.flat_nonzero()?.to_vec()?, &places, "flat");
    let coordinates = on_device.nonzero()?;
    assert_same(&coordinates[0].to_vec()?, &places.iter().map(|at| at / 333).collect::<Vec<_>>(), "rows");
    assert_same(&coordinates[1].to_vec()?, &places.iter().map(|at| at % 333).collect::<Vec<_>>(), "columns");
    let records = device.to_device(&iota(mask.shape(), record))?;
    assert_same(
        &records.masked(&on_device)?.to_vec()?,
        &places.iter().map(|&at| record(at as u32)).collect::<Vec<_>>(),
        "records",
    );

    // The padding of a record that fills one word is never written.
    #[derive(Clone, Copy, Debug, PartialEq, ndcuda::kernel::Record)]
    #[repr(C)]
    struct Tagged {
        tag: u8,
        value: u32,
    }
    let tagged = device.zip((Tagged::tag, Tagged::value), (&[1, 2], &[3, 4]))?;
    assert_eq!(tagged.masked(&[Bool::FALSE, Bool::TRUE])?.to_vec()?, [Tagged { tag: 2, value: 4 }]);

    // Any byte but 0 is true, wherever it lies.
    let bytes = Vec::from_iter((0..9001).map(|_| random.u8(..) * random.u8(..2)));
    let (flags, values) = (device.to_device(&bytes)?.reinterpret::<Bool>()?, device.arange(0u32, 9001, 1)?);
    for (start, step) in [(0, 1), (3, 1), (1, 2)] {
        let (flags, values) = (flags.view().slice(s![start..;step])?, values.view().slice(s![start..;step])?);
        let kept =
            Vec::from_iter((start as u32..9001).step_by(step as usize).filter(|&at| bytes[at as usize] != 0));
        assert_same(&values.masked(&flags)?.to_vec()?, &kept, start);
        assert_same(
            &values.cast::<u8>()?.masked(&flags)?.to_vec()?,
            &Vec::from_iter(kept.iter().map(|&at| at as u8)),
            start,
        );
    }

    let x = device.to_device(&array![[1, 2], [3, 4], [5, 6]])?;
    assert_eq!(
        x.masked(&[true, false, true].map(Bool::from))?.to_ndarray()?,
        array![[1, 2], [5, 6]].into_dyn()
    );
    assert_eq!(x.masked(&[Bool::FALSE; 3])?.shape(), [0, 2]);
    refused(
        device.to_device(&Bool::TRUE)?.nonzero(),
        "an array with no axes has no indices: use `flat_nonzero`",
    );
    refused(x.masked(&[Bool::TRUE; 2]), "a mask of shape (2,) does not fit shape (3, 2)");
    Ok(())
}

/// A copy would be left in the pool's cache.
fn strided_operands_are_not_copied(device: &Device) -> Outcome {
    let side = sized(device, 600, 8000);
    let (x, row) = (device.full([side, 2 * side], 1f32)?.slice(s![.., 1..;2])?, device.full(side, 2f32)?);
    let mut out = device.empty::<f32>([side, side])?;
    device.release_cached_memory()?;
    let before = device.memory_usage()?.cached;
    crate::kernels::gufuncs::team::axpy.call_into((3, x.view().transpose(), &row), (&mut out,))?;
    assert_eq!(
        (out.view().slice(s![.., 1..])?.max(None)?.read()?, x.sum(None)?.read()?),
        (5.0, (side * side) as f32)
    );
    assert_little_scratch(device, before, x.nbytes() + out.nbytes())
}

fn broadcast_columns_are_not_copied(device: &Device) -> Outcome {
    let (columns, rows) = (device.full([6000, 1, 8], 2i64)?.transpose(), device.full([20, 6000], 3i64)?);
    let mut out = device.empty::<i64>([8, 20])?;
    device.release_cached_memory()?;
    let before = device.memory_usage()?.cached;
    crate::kernels::signatures::vecdot.call_into((&columns, &rows), (&mut out,))?;
    assert_eq!(out.to_vec()?, [36_000; 160]);
    assert_little_scratch(device, before, columns.nbytes() + rows.nbytes())
}

#[track_caller]
fn assert_little_scratch(device: &Device, cached_before: usize, operands: usize) -> Outcome {
    // The driver's pool grows in steps of 32 MiB.
    let allowed = if matches!(device.kind(), ndcuda::DeviceKind::Cuda(_)) { 32 << 20 } else { operands / 20 };
    let grown = device.memory_usage()?.cached - cached_before;
    assert!(grown <= allowed, "the pool has grown by {grown} bytes");
    Ok(())
}
