//! The built-in copies and transfers, and the costs of a call.

use std::convert::identity;

use anyhow::{Result, bail, ensure};
use ndcuda::kernel::Number;
use ndcuda::prelude::*;

use crate::data::{self, check_moved};
use crate::kernels::{nothing, nudge};
use crate::timing::{Measurement, time};
use crate::workload::Workload;

pub const OPS: &[&str] = &[
    "copy",
    "transpose",
    "permute",
    "field",
    "upload",
    "download",
    "download_new",
    "launch",
    "launches",
    "graph",
    "graph_update",
    "slice",
    "alloc",
];

pub fn measure(device: &Device, workload: &Workload) -> Result<Measurement> {
    match workload.dtype.as_str() {
        "u8" => measure_for::<u8>(device, workload),
        "f16" => measure_for::<f16>(device, workload),
        "f32" => measure_for::<f32>(device, workload),
        "f64" => measure_for::<f64>(device, workload),
        "c128" => measure_for::<c128>(device, workload),
        _ => measure_for::<u8>(device, &workload.with_record_axis()?),
    }
}

fn measure_for<T: Number>(device: &Device, workload: &Workload) -> Result<Measurement> {
    let (shape, len) = (&workload.shape[..], workload.len());
    let x = data::first_operand::<T>(device, workload)?;
    let size = x.nbytes();
    let (measurement, checked) = match workload.op.as_str() {
        "copy" => {
            let mut out = device.empty_like(&x)?;
            (time(device, 2 * size, || out.assign(&x))?.0, check_moved(&out.to_vec()?, len, identity))
        }
        "transpose" | "permute" => {
            let axes = if workload.op == "transpose" { &[1, 0] } else { &workload.axes[..] };
            (permute(&x, axes)?.with_gaps(workload.layout, size), Ok(()))
        }
        "field" => {
            let (&[records, record], 1) = (shape, size_of::<T>()) else {
                bail!("`field` takes one axis of records")
            };
            ensure!(record >= 4, "the records have no 4-byte field");
            let (measurement, out) =
                time(device, size + 4 * records, || x.view().slice(s![.., ..4])?.to_contiguous(Order::C))?;
            (measurement, check_moved(&out.to_vec()?, 4 * records, |byte| byte / 4 * record + byte % 4))
        }
        "upload" => {
            let (host, mut out) = (data::on_host::<T>(0, len), device.empty_like(&x)?);
            (time(device, size, || out.copy_from_host(&host))?.0, check_moved(&out.to_vec()?, len, identity))
        }
        "download" => {
            let mut host = data::on_host::<T>(1, len);
            (time(device, size, || x.copy_to_host(&mut host))?.0, check_moved(&host, len, identity))
        }
        "download_new" => {
            let (measurement, host) = time(device, size, || x.to_vec())?;
            (measurement, check_moved(&host, len, identity))
        }
        "launch" => {
            let x = x.ravel()?.reinterpret::<u8>()?;
            (time(device, 0, || nothing.launch(device, [1, 32], (&x, &x, &x)))?.0, Ok(()))
        }
        op @ ("launches" | "graph" | "graph_update") => return hundred_launches(device, size, op),
        "slice" => {
            let (measurement, view) = time(device, 0, || std::hint::black_box(&x).view().slice(s![..;2]))?;
            let row = len / shape[0].max(1);
            (
                measurement,
                check_moved(&view.to_vec()?, shape[0].div_ceil(2) * row, |index| {
                    index / row * 2 * row + index % row
                }),
            )
        }
        _ => (time(device, 0, || device.empty::<T>(shape))?.0, Ok(())),
    };
    checked.map(|()| measurement)
}

/// One by one, as a graph, or as a graph with a new scalar for every launch.
fn hundred_launches(device: &Device, size: usize, op: &str) -> Result<Measurement> {
    let launches = |(x, by): (&mut DeviceArray<u8>, u8)| {
        (0..100).try_for_each(|_| nudge.launch(device, LaunchConfig::over(size), (&mut *x, by)))
    };
    let (mut graph, mut x, mut by, mut total) = (device.capture(launches), device.zeros(size)?, 1u8, 0u8);
    let (measurement, ()) = time(device, 0, || {
        by = by.wrapping_add(u8::from(op == "graph_update"));
        total = total.wrapping_add(by.wrapping_mul(100));
        if op == "launches" { launches((&mut x, by)) } else { graph.replay((&mut x, by)) }
    })?;
    ensure!(x.to_vec()?.iter().all(|&value| value == total), "the launches gave a wrong result");
    Ok(measurement)
}

/// Axes that `leading` leaves out stay where they are.
fn permute<T: Number>(x: &DeviceArray<T>, leading: &[usize]) -> Result<Measurement> {
    let (shape, axes) = (x.shape(), Vec::from_iter(leading.iter().copied().chain(leading.len()..x.ndim())));
    let (measurement, out) =
        time(x.device(), 2 * x.nbytes(), || x.view().permute(&axes)?.to_contiguous(Order::C))?;
    let source = |index: usize| {
        let step = |(rest, source): (usize, usize), &axis: &usize| {
            (rest / shape[axis], source + rest % shape[axis] * shape[axis + 1..].iter().product::<usize>())
        };
        axes.iter().rev().fold((index, 0), step).1
    };
    check_moved(&out.to_vec()?, x.len(), source).map(|()| measurement)
}
