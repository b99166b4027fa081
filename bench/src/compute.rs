//! The operations that are written as a user's kernels, each with its check in `f64`.

use anyhow::{Result, bail};
use ndcuda::ndarray::{ArrayViewD, ArrayViewMutD};
use ndcuda::prelude::*;

use crate::case::{Case, call, running};
use crate::data;
use crate::kernels::{add, plain, stencil, team, wave};
use crate::timing::{Measurement, time};
use crate::workload::Workload;

pub const GUFUNCS: &[&str] =
    &["row_sum", "col_sum", "saxpy", "softmax", "cumsum", "matmul", "cross", "median", "ewma", "host_saxpy"];
pub const OTHERS: &[&str] = &["add", "add_row", "add_t", "wave", "stencil"];

/// The operations of one element type. A macro, because a kernel has code only for listed types.
macro_rules! operations {
    ($T:ty, $device:expr, $workload:expr, $tolerance:expr, |$b:ident, $x:ident| { $($op:pat => $measure:expr,)* }) => {{
        let $b = Case::<$T>::new($device, $workload, $tolerance)?;
        let $x = &$b.x;
        match $workload.op.as_str() {
            $($op => $measure,)*
            op => bail!("`{op}` is not timed for {}", $workload.dtype),
        }
    }};
}

macro_rules! additions {
    ($T:ty, $device:expr, $workload:expr, $tolerance:expr) => {
        operations!($T, $device, $workload, $tolerance, |b, x| {
            "add" | "add_row" => {
                let other = b.input(1, &b.shape[usize::from(b.workload.op == "add_row")..])?;
                b.check(call!(b, add, x = x.view(), y = other.view()), 1, |k| vec![b.at(0, k) + b.at(1, k % other.len())])
            },
            "add_t" => {
                let [rows, columns] = b.matrix()?;
                let other = b.input(1, &[columns, rows])?;
                let expected = |k| vec![b.at(0, k) + b.at(1, k % columns * rows + k / columns)];
                b.check(call!(b, add, x = x.view(), y = other.view().transpose()), 1, expected)
            },
        })
    };
}

macro_rules! float_maps {
    ($T:ty, $device:expr, $workload:expr, $tolerance:expr) => {
        operations!($T, $device, $workload, $tolerance, |b, x| {
            "wave" => b.check(call!(b, wave, x = x.view()), 1, |k| [b.at(0, k)].map(|x| x.sin() * (-0.01 * x).exp()).to_vec()),
            "stencil" => {
                let [rows, columns] = b.matrix()?.map(|extent| extent.saturating_sub(2));
                let call = || {
                    let mut out = b.device.empty::<$T>([rows, columns])?;
                    stencil.launch(b.device, LaunchConfig::filling(out.shape()), (x, &mut out)).map(|()| out)
                };
                let centre = |k: usize| (k / columns + 1) * b.n + k % columns + 1;
                let neighbours = |k: usize| [k - b.n, k + b.n, k - 1, k + 1].map(|k| b.at(0, k));
                b.check(b.time(x.nbytes(), call), 1, |k| vec![neighbours(centre(k)).iter().sum::<f64>() / 4.0])
            },
        })
    };
}

macro_rules! gufuncs {
    ($T:ty, $bodies:ident, $device:expr, $workload:expr, $tolerance:expr) => {
        operations!($T, $device, $workload, $tolerance, |b, x| {
            "row_sum" => b.check(call!(b, $bodies::sum, x = x.view()), 1, |row| vec![b.row(0, row).sum()]),
            "col_sum" => {
                let [rows, columns] = b.matrix()?;
                let expected = |column| vec![(0..rows).map(|row| b.at(0, row * columns + column)).sum()];
                b.check(call!(b, $bodies::sum, x = x.view().transpose()), 1, expected)
            },
            "saxpy" => {
                let (factors, other) = (b.input(2, &b.shape[..b.shape.len() - 1])?, b.input(1, b.shape)?);
                let expected = |k| vec![b.at(2, k / b.n) * b.at(0, k) + b.at(1, k)];
                b.check(call!(b, $bodies::saxpy, a = factors.view(), x = x.view(), y = other.view()), 1, expected)
            },
            "host_saxpy" => {
                let [x, y, mut out] = [0, 1, 2].map(|seed| data::on_host::<$T>(seed, x.len()));
                let (x, y) = (ArrayViewD::from_shape(b.shape, &x)?, ArrayViewD::from_shape(b.shape, &y)?);
                let mut view = ArrayViewMutD::from_shape(b.shape, &mut out)?;
                let (measurement, ()) = time(b.device, 2 * b.x.nbytes(), || $bodies::saxpy.on(b.device).call_into((2, &x, &y), (&mut view,)))?;
                b.check(Ok((measurement, out)), 1, |k| vec![2.0 * b.at(0, k) + b.at(1, k)])
            },
            "softmax" => b.check(call!(b, $bodies::softmax, x = x.view()), b.n, |row| softmax(b.row(0, row))),
            "cumsum" => b.check(call!(b, $bodies::cumsum, x = x.view()), b.n, |row| running(b.row(0, row), |total, x| total + x)),
            "ewma" => b.check(call!(b, plain::ewma, x = x.view()), b.n, |row| running(b.row(0, row), |level, x| level + 0.1 * (x - level).clamp(-5.0, 5.0))),
            "median" => b.check(call!(b, plain::median, x = x.view()), 1, |row| median(b.row(0, row).collect())),
            "cross" => {
                let other = b.input(1, b.shape)?;
                b.check(call!(b, plain::cross, x = x.view(), y = other.view()), 3, |row| cross(b.row(0, row).collect(), b.row(1, row).collect()))
            },
            "matmul" => {
                let (other, n) = (b.input(1, b.shape)?, b.n);
                let entry = |row: usize, k: usize| b.row(0, row).enumerate().map(|(j, a)| a * b.at(1, (row / n * n + j) * n + k)).sum();
                b.check(call!(b, plain::matmul, x = x.view(), y = other.view()), n, |row| (0..n).map(|k| entry(row, k)).collect())
            },
        })
    };
}

pub fn measure(device: &Device, workload: &Workload, plain: bool) -> Result<Measurement> {
    let (gufunc, addition) = (GUFUNCS.contains(&workload.op.as_str()), workload.op.starts_with("add"));
    // A sequential sum of millions of `f32`s drifts by whole percents, in any language.
    let single = 1e-4f64.max(if plain { 1e-8 * longest(workload) } else { 0.0 });
    match workload.dtype.as_str() {
        "f32" if gufunc && plain => gufuncs!(f32, plain, device, workload, single),
        "f64" if gufunc && plain => gufuncs!(f64, plain, device, workload, 1e-9),
        "f32" if gufunc => gufuncs!(f32, team, device, workload, single),
        "f64" if gufunc => gufuncs!(f64, team, device, workload, 1e-9),
        "u8" if addition => additions!(u8, device, workload, 0.0),
        "f16" if addition => additions!(f16, device, workload, 1e-3),
        "f32" if addition => additions!(f32, device, workload, 1e-7),
        "f64" if addition => additions!(f64, device, workload, 0.0),
        "c128" if addition => additions!(c128, device, workload, 0.0),
        "f16" => float_maps!(f16, device, workload, 3e-3),
        "f32" => float_maps!(f32, device, workload, 1e-6),
        "f64" => float_maps!(f64, device, workload, 1e-14),
        dtype => bail!("`{}` is not timed for {dtype}", workload.op),
    }
}

/// The length of the rows that a workload's body sums.
fn longest(workload: &Workload) -> f64 {
    (if workload.op == "col_sum" { workload.shape.first() } else { workload.shape.last() })
        .map_or(0.0, |&n| n as f64)
}

fn softmax(row: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let total: f64 = row.clone().map(f64::exp).sum();
    row.map(|x| x.exp() / total).collect()
}

fn median(mut row: Vec<f64>) -> Vec<f64> {
    row.sort_by(f64::total_cmp);
    vec![row[row.len() / 2]]
}

fn cross(a: Vec<f64>, b: Vec<f64>) -> Vec<f64> {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).to_vec()
}
