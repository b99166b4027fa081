//! The operations that are written as a user's kernels, each with its check in `f64`.

use anyhow::{Result, bail};
use ndcuda::kernel::Number;
use ndcuda::ndarray::{ArrayViewD, ArrayViewMutD};
use ndcuda::prelude::*;

use crate::data::{self, check_rows};
use crate::kernels::{add, plain, stencil, team, wave};
use crate::timing::{Measurement, time};
use crate::workload::{Layout, Workload};

pub const GUFUNCS: &[&str] =
    &["row_sum", "col_sum", "saxpy", "softmax", "cumsum", "matmul", "cross", "median", "ewma", "host_saxpy"];
pub const OTHERS: &[&str] = &["add", "add_row", "add_t", "wave", "stencil"];

/// One workload's inputs and checks, for elements of type `T`.
struct Bench<'a, T> {
    device: &'a Device,
    shape: &'a [usize],
    /// The extent of the last axis, and the number of such rows.
    n: usize,
    rows: usize,
    x: DeviceArray<T>,
    layout: Layout,
    tolerance: f64,
}

impl<'a, T: Number> Bench<'a, T> {
    fn new(device: &'a Device, workload: &'a Workload, tolerance: f64) -> Result<Self> {
        let shape = &workload.shape[..];
        let (&n, leading) = shape.split_last().unwrap_or((&1, &[]));
        Ok(Self {
            device,
            shape,
            n,
            rows: leading.iter().product(),
            x: data::first_operand(device, workload)?,
            layout: workload.layout,
            tolerance,
        })
    }

    fn input(&self, seed: u64, shape: &[usize]) -> Result<DeviceArray<T>> {
        data::on_device(self.device, seed, shape)
    }

    fn at(seed: u64, index: usize) -> f64 {
        data::value::<T>(seed, index).cast()
    }

    fn row(&self, seed: u64, row: usize) -> impl Iterator<Item = f64> + Clone {
        (row * self.n..(row + 1) * self.n).map(move |index| Self::at(seed, index))
    }

    /// Times `call`, which moves `elements` of `T`, and checks its rows of `row_len`.
    fn run(
        &self,
        elements: usize,
        row_len: usize,
        call: impl FnMut() -> ndcuda::Result<DeviceArray<T>>,
        expected: impl Fn(usize) -> Vec<f64> + Sync,
    ) -> Result<Measurement> {
        let (measurement, out) = time(self.device, elements * size_of::<T>(), call)?;
        let work = self.x.len() * row_len / out.len().max(1);
        check_rows(&out.to_vec()?, row_len, work, self.tolerance, expected)
            .map(|()| measurement.with_gaps(self.layout, self.x.nbytes()))
    }

    fn matrix(&self) -> Result<[usize; 2]> {
        let &[rows, columns] = self.shape else { bail!("this operation takes two axes") };
        Ok([rows, columns])
    }
}

/// The operations of one element type. A macro, because a kernel has code only for listed types.
macro_rules! operations {
    ($T:ty, $device:expr, $workload:expr, $tolerance:expr, |$b:ident, $x:ident| { $($op:pat => $measure:expr,)* }) => {{
        type T = $T;
        let $b = Bench::<T>::new($device, $workload, $tolerance)?;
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
            "add" => {
                let y = b.input(1, b.shape)?;
                b.run(3 * x.len(), 1, || add.call((x, &y)), |k| vec![Bench::<T>::at(0, k) + Bench::<T>::at(1, k)])
            },
            "add_row" => {
                let y = b.input(1, &b.shape[1..])?;
                b.run(2 * x.len() + y.len(), 1, || add.call((x, &y)), |k| vec![Bench::<T>::at(0, k) + Bench::<T>::at(1, k % y.len())])
            },
            "add_t" => {
                let [rows, columns] = b.matrix()?;
                let y = b.input(1, &[columns, rows])?;
                let expected = |k| vec![Bench::<T>::at(0, k) + Bench::<T>::at(1, k % columns * rows + k / columns)];
                b.run(3 * x.len(), 1, || add.call((x, y.view().transpose())), expected)
            },
        })
    };
}

macro_rules! float_maps {
    ($T:ty, $device:expr, $workload:expr, $tolerance:expr) => {
        operations!($T, $device, $workload, $tolerance, |b, x| {
            "wave" => b.run(2 * x.len(), 1, || wave.call((x,)), |k| [Bench::<T>::at(0, k)].map(|x| x.sin() * (-0.01 * x).exp()).to_vec()),
            "stencil" => {
                let [rows, columns] = b.matrix()?.map(|extent| extent.saturating_sub(2));
                let call = || {
                    let mut out = b.device.empty([rows, columns])?;
                    stencil.launch(b.device, LaunchConfig::filling(out.shape()), (x, &mut out)).map(|()| out)
                };
                let centre = |k: usize| (k / columns + 1) * b.n + k % columns + 1;
                let neighbours = |k: usize| [k - b.n, k + b.n, k - 1, k + 1].map(|k| Bench::<T>::at(0, k));
                b.run(x.len() + rows * columns, 1, call, |k| vec![neighbours(centre(k)).iter().sum::<f64>() / 4.0])
            },
        })
    };
}

macro_rules! gufuncs {
    ($T:ty, $bodies:ident, $device:expr, $workload:expr, $tolerance:expr) => {
        operations!($T, $device, $workload, $tolerance, |b, x| {
            "row_sum" => b.run(x.len() + b.rows, 1, || $bodies::sum.call((x,)), |row| vec![b.row(0, row).sum()]),
            "col_sum" => {
                let [rows, columns] = b.matrix()?;
                let expected = |column| vec![(0..rows).map(|row| Bench::<T>::at(0, row * columns + column)).sum()];
                b.run(x.len() + columns, 1, || $bodies::sum.call((x.view().transpose(),)), expected)
            },
            "saxpy" => {
                let (a, y) = (b.input(2, &b.shape[..b.shape.len() - 1])?, b.input(1, b.shape)?);
                let expected = |k| vec![Bench::<T>::at(2, k / b.n) * Bench::<T>::at(0, k) + Bench::<T>::at(1, k)];
                b.run(3 * x.len() + a.len(), 1, || $bodies::saxpy.call((&a, x, &y)), expected)
            },
            "host_saxpy" => {
                let [x, y, mut out] = [0, 1, 2].map(|seed| data::on_host::<T>(seed, x.len()));
                let (x, y) = (ArrayViewD::from_shape(b.shape, &x)?, ArrayViewD::from_shape(b.shape, &y)?);
                let mut view = ArrayViewMutD::from_shape(b.shape, &mut out)?;
                let (measurement, ()) = time(b.device, 3 * b.x.nbytes(), || $bodies::saxpy.on(b.device).call_into((2, &x, &y), (&mut view,)))?;
                check_rows(&out, 1, 1, b.tolerance, |k| vec![2.0 * Bench::<T>::at(0, k) + Bench::<T>::at(1, k)]).map(|()| measurement)
            },
            "softmax" => b.run(2 * x.len(), b.n, || $bodies::softmax.call((x,)), |row| softmax(b.row(0, row))),
            "cumsum" => b.run(2 * x.len(), b.n, || $bodies::cumsum.call((x,)), |row| running(b.row(0, row), |total, x| total + x)),
            "ewma" => b.run(2 * x.len(), b.n, || plain::ewma.call((x,)), |row| running(b.row(0, row), |level, x| level + 0.1 * (x - level).clamp(-5.0, 5.0))),
            "median" => b.run(x.len() + b.rows, 1, || plain::median.call((x,)), |row| median(b.row(0, row).collect())),
            "cross" => {
                let y = b.input(1, b.shape)?;
                b.run(3 * x.len(), 3, || plain::cross.call((x, &y)), |row| cross(b.row(0, row).collect(), b.row(1, row).collect()))
            },
            "matmul" => {
                let (y, n) = (b.input(1, b.shape)?, b.n);
                let entry = |row: usize, k: usize| b.row(0, row).enumerate().map(|(j, a)| a * Bench::<T>::at(1, (row / n * n + j) * n + k)).sum();
                b.run(3 * x.len(), n, || plain::matmul.call((x, &y)), |row| (0..n).map(|k| entry(row, k)).collect())
            },
        })
    };
}

pub fn measure(device: &Device, workload: &Workload, plain: bool) -> Result<Measurement> {
    let (gufunc, addition) = (GUFUNCS.contains(&workload.op.as_str()), workload.op.starts_with("add"));
    // A sequential sum of millions of `f32`s drifts by whole percents, in any language. The CPU's scans are such sums.
    let sequential = plain || (workload.op == "cumsum" && device.kind() == ndcuda::DeviceKind::Cpu);
    let single = 1e-4f64.max(if sequential { 1e-8 * longest(workload) } else { 0.0 });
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

fn running(row: impl Iterator<Item = f64>, step: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    row.scan(None, |state, x| Some(*state.insert(state.map_or(x, |state| step(state, x))))).collect()
}

fn median(mut row: Vec<f64>) -> Vec<f64> {
    row.sort_by(f64::total_cmp);
    vec![row[row.len() / 2]]
}

fn cross(a: Vec<f64>, b: Vec<f64>) -> Vec<f64> {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).to_vec()
}
