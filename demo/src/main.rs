//! Takes an array through a kernel, a record update, a transpose and a gufunc, checks each result
//! on the host, and prints each step's speed.

mod kernels;
mod load;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use kernels::{Cell, mean, rescale, visit};
use ndcuda::DeviceKind;
use ndcuda::ndarray::Array2;
use ndcuda::prelude::*;

/// Runs a kernel, a record update, a transpose and a gufunc on a two-dimensional array.
#[derive(Parser)]
struct Options {
    /// An array saved by `numpy.save`. Without one, the demo makes its own.
    file: Option<PathBuf>,
}

fn main() -> Result<()> {
    let file = Options::parse().file;
    let loaded = file.as_deref().map(load::matrix).transpose()?;
    let device = &Device::auto()?;
    match Device::fallback_reason() {
        Some(reason) => println!("Device: {device}, because {reason}"),
        None => println!("Device: {device}"),
    }
    let host = loaded.unwrap_or_else(|| {
        let (mut random, side) =
            (fastrand::Rng::with_seed(0), if device.kind() == DeviceKind::Cpu { 2048 } else { 8192 });
        Array2::from_shape_simple_fn((side, side), || random.f32() * 100.0)
    });
    let ((rows, columns), size) = (host.dim(), host.len() * size_of::<f32>());
    ensure!(!host.is_empty(), "the array is {rows} x {columns}, so there is nothing to compute");
    println!("Array: {rows} x {columns}, as f32");

    let x = step(device, "upload", size, || device.to_device(&host))?;
    let mut scaled = device.empty([rows, columns])?;
    let config = || LaunchConfig::new([columns.div_ceil(256), rows.div_ceil(8).min(65535)], 256);
    step(device, "kernel with tuples", 2 * size, || {
        rescale.launch(device, config(), ((&mut scaled, &x), (0.5, 1.0)))
    })?;
    let cells = device.full([rows, columns], Cell { value: 0.0, visits: 6 })?;
    let cells = step(device, "record update", 5 * size, || visit.call((&cells, &scaled)))?;
    let transposed =
        step(device, "transpose", 2 * size, || scaled.view().transpose().to_contiguous(Order::C))?;
    let means = step(device, "gufunc (n)->()", size, || mean.call((&transposed,)))?;
    let result = step(device, "download", size, || transposed.to_vec())?;

    let expected = host.mapv(|value| value * 0.5 + 1.0);
    let same = |a: &f32, b: &f32| a == b || (a.is_nan() && b.is_nan());
    ensure!(result.iter().zip(expected.t()).all(|(a, b)| same(a, b)), "the kernel or the transpose is wrong");
    ensure!(
        cells
            .to_vec()?
            .iter()
            .zip(&expected)
            .all(|(cell, value)| cell.visits == 7 && same(&cell.value, value)),
        "the records are wrong"
    );
    let means = means.to_vec()?;
    for (column, &mean) in expected.columns().into_iter().zip(&means) {
        let average =
            |of: fn(f64) -> f64| column.iter().map(|&value| of(value.into())).sum::<f64>() / rows as f64;
        let exact = average(|value| value);
        ensure!(
            same(&(mean as f32), &(exact as f32)) || (mean - exact).abs() <= 1e-9 * average(f64::abs),
            "a mean is {mean}, not {exact}"
        );
    }
    println!(
        "All results agree with the host's. The mean of x / 2 + 1 down the first column is {:.4}.",
        means[0]
    );
    Ok(())
}

/// Runs `work` once to warm up and once more against the clock.
fn step<R>(
    device: &Device,
    name: &str,
    bytes: usize,
    mut work: impl FnMut() -> ndcuda::Result<R>,
) -> Result<R> {
    work()?;
    device.synchronize()?;
    let start = Instant::now();
    let result = work()?;
    device.synchronize()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("  {name:<20} {:>9.3} ms {:>9.1} GB/s", seconds * 1e3, bytes as f64 / seconds / 1e9);
    Ok(result)
}
