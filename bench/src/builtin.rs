//! The built-in reductions, selections and conversions, each with its check in `f64`.

use anyhow::{Result, bail, ensure};
use ndcuda::kernel::{Number, Real};
use ndcuda::ops::{self, Summand};
use ndcuda::prelude::*;

use crate::case::{Case, Timed, running};
use crate::data;
use crate::timing::Measurement;
use crate::workload::Workload;

pub const OPS: &[&str] = &[
    "sum",
    "max",
    "argmax",
    "running_sum",
    "cast",
    "less",
    "where",
    "take",
    "nonzero",
    "masked",
    "concatenate",
    "full",
];

pub fn measure(device: &Device, workload: &Workload) -> Result<Measurement> {
    match workload.dtype.as_str() {
        "u8" => measure_for::<u8>(device, workload, 0.0),
        "f32" => measure_for::<f32>(device, workload, 1e-4),
        "f64" => measure_for::<f64>(device, workload, 1e-9),
        dtype => bail!("`{}` is not timed for {dtype}", workload.op),
    }
}

fn measure_for<T: Real + Summand>(
    device: &Device,
    workload: &Workload,
    tolerance: f64,
) -> Result<Measurement> {
    let b = Case::<T>::new(device, workload, tolerance)?;
    let (x, size) = (&b.x, b.x.nbytes());
    // The elements as `outer` planes, each of `extent` lines along the axis by `inner`.
    let axis = workload.axes.first().copied().unwrap_or(0);
    let Some(&extent) = b.shape.get(axis) else { bail!("there is no axis {axis}") };
    let (inner, axis) = (b.shape[axis + 1..].iter().product::<usize>(), axis as isize);
    let element =
        |outer: usize, index: usize, k: usize| b.at(0, (outer * extent + index) * inner + k % inner);
    let line = |k: usize| (0..extent).map(move |index| element(k / inner, index, k));
    let positions = || Vec::from_iter((0..x.len()).filter(|&k| b.at(0, k) < 50.0));
    match workload.op.as_str() {
        "sum" => b.check(b.time(size, || x.sum(axis)), 1, |k| vec![line(k).sum()]),
        "max" => b.check(b.time(size, || x.max(axis)), 1, |k| vec![line(k).fold(0.0, f64::max)]),
        "argmax" => b.check(b.time(size, || x.argmax(axis)), 1, |k| {
            let top = line(k).fold(0.0, f64::max);
            vec![line(k).take_while(|&value| value < top).count() as f64]
        }),
        "running_sum" => {
            // The check takes the result's lines as rows.
            let order = Vec::from_iter((0..x.ndim() as isize).filter(|&other| other != axis).chain([axis]));
            let timed = b.time(size, || x.cumsum(axis)?.permute(&order));
            b.check(timed, extent, |k| running(line(k), |total, x| total + x))
        }
        "cast" => b.check(b.time(size, || x.cast::<i32>()), 1, |k| vec![b.at(0, k).trunc()]),
        "less" => b.check(b.time(size, || ops::less(x, 50)), 1, |k| vec![(b.at(0, k) < 50.0).into()]),
        "where" => {
            let (other, mask) = (b.input(1, b.shape)?, ops::less(x, 50)?);
            let timed = b.time(2 * size + mask.len(), || ops::select(&mask, x, &other));
            b.check(timed, 1, |k| vec![if b.at(0, k) < 50.0 { b.at(0, k) } else { b.at(1, k) }])
        }
        "take" => {
            let backwards = device.arange(extent as i64 - 1, -1, -1)?;
            let timed = b.time(size + backwards.nbytes(), || x.take(&backwards, axis));
            b.check(timed, 1, |k| vec![element(k / inner / extent, extent - 1 - k / inner % extent, k)])
        }
        "nonzero" => {
            let (mask, positions) = (data::laid_out(ops::less(x, 50)?, workload.layout)?, positions());
            let timed = counted(b.time(mask.len(), || mask.flat_nonzero()), positions.len());
            // The gaps are the mask's.
            let measurement = b.check_without_gaps(timed, 1, |k| vec![positions[k] as f64])?;
            Ok(measurement.with_gaps(workload.layout, mask.len()))
        }
        "masked" => {
            let (mask, positions) = (ops::less(x, 50)?, positions());
            let timed = counted(b.time(size + mask.len(), || x.masked(&mask)), positions.len());
            b.check(timed, 1, |k| vec![b.at(0, positions[k])])
        }
        "concatenate" => {
            // A second view of the same memory would come from the cache.
            let twin = b.input(0, b.shape)?;
            let timed = b.time(2 * size, || ndcuda::concatenate(&[x.view(), twin.view()], axis));
            b.check(timed, 1, |k| vec![element(k / inner / extent / 2, k / inner % extent, k)])
        }
        _ => b.check(b.time(0, || device.full(b.shape, 50u8.convert::<T>())), 1, |_| vec![50.0]),
    }
}

fn counted<T>(timed: Timed<T>, len: usize) -> Timed<T> {
    let (measurement, out) = timed?;
    ensure!(out.len() == len, "the result has {} elements, not {len}", out.len());
    Ok((measurement, out))
}
