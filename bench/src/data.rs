//! Random inputs that can be recomputed one element at a time, and the checks that rely on that.

use anyhow::{Result, ensure};
use ndcuda::kernel::Number;
use ndcuda::ndarray::{ArrayD, Axis, IxDyn, ShapeBuilder};
use ndcuda::prelude::*;
use rayon::prelude::*;

use crate::workload::{Layout, Workload};

/// Element `index`, in C order, of the input numbered `seed`: uniform in 0..100.
pub fn value<T: Number>(seed: u64, index: usize) -> T {
    (fastrand::Rng::with_seed(seed << 56 | index as u64).f32() * 100.0).convert()
}

pub fn on_host<T: Number>(seed: u64, len: usize) -> Vec<T> {
    (0..len).into_par_iter().map(|index| value(seed, index)).collect()
}

pub fn on_device<T: Number>(device: &Device, seed: u64, shape: &[usize]) -> Result<DeviceArray<T>> {
    Ok(device.to_device(&on_host(seed, shape.iter().product()))?.reshape(shape)?)
}

/// Input 0, in the workload's layout.
pub fn first_operand<T: Number>(device: &Device, workload: &Workload) -> Result<DeviceArray<T>> {
    laid_out(on_device(device, 0, &workload.shape)?, workload.layout)
}

pub fn laid_out<T: Number>(values: DeviceArray<T>, layout: Layout) -> Result<DeviceArray<T>> {
    let device = values.device();
    let mut operand = match layout {
        Layout::C => return Ok(values),
        Layout::Fortran => device.empty_in(values.shape(), Order::F)?,
        Layout::Reversed => device.empty(values.shape())?.flip(-1)?,
        Layout::Stepped => device.zeros([values.len(), 2])?.slice(s![.., 0])?.reshape(values.shape())?,
    };
    operand.assign(&values)?;
    Ok(operand)
}

/// All of `0..len` if it is short, and otherwise both its ends and `count` places between.
pub fn sample(len: usize, count: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(0);
    let edge = count.div_ceil(8);
    if len <= count {
        (0..len).collect()
    } else {
        (0..edge).chain(len - edge..len).chain((0..count).map(|_| random.usize(..len))).collect()
    }
}

/// Checks a sample of `actual`, which is made of rows of `row_len`, against `expected(row)`.
/// `work` is the cost of one row, in elements read.
pub fn check_rows<T: Number>(
    actual: &[T],
    row_len: usize,
    work: usize,
    tolerance: f64,
    expected: impl Fn(usize) -> Vec<f64> + Sync,
) -> Result<()> {
    let rows = actual.len().checked_div(row_len).unwrap_or(0);
    sample(rows, ((1 << 24) / work.max(1)).clamp(2, 20_000)).into_par_iter().try_for_each(|row| {
        let expected = expected(row);
        ensure!(
            expected.len() == row_len,
            "the check has a row of {} elements, not {row_len}",
            expected.len()
        );
        let scale = expected.iter().fold(0.0f64, |most, value| most.max(value.abs()));
        for (column, expected) in expected.into_iter().enumerate() {
            let actual: f64 = actual[row * row_len + column].convert();
            ensure!(
                (actual - expected).abs() <= tolerance * scale.max(1.0),
                "wrong result at row {row}, element {column}: {actual}, not {expected}"
            );
        }
        Ok(())
    })
}

/// Checks that a sample of `actual` is input 0 at the places that `source` gives.
pub fn check_moved<T: Number>(
    actual: &[T],
    len: usize,
    source: impl Fn(usize) -> usize + Sync,
) -> Result<()> {
    ensure!(actual.len() == len, "the result has {} elements, not {len}", actual.len());
    check_rows(actual, 1, 1, 0.0, |index| vec![value::<T>(0, source(index)).convert()])
}

/// A copy on the host, with the same strides.
pub fn like_on_host<T: Number>(array: &DeviceView<T>) -> Result<ArrayD<T>> {
    let steps =
        Vec::from_iter(array.byte_strides().iter().map(|stride| stride.unsigned_abs() / size_of::<T>()));
    let span = 1 + array
        .shape()
        .iter()
        .zip(&steps)
        .map(|(extent, step)| extent.saturating_sub(1) * step)
        .sum::<usize>();
    let mut host = ArrayD::from_shape_vec(IxDyn(array.shape()).strides(IxDyn(&steps)), vec![T::ZERO; span])?;
    (0..array.ndim())
        .filter(|&axis| array.byte_strides()[axis] < 0)
        .for_each(|axis| host.invert_axis(Axis(axis)));
    array.copy_to_host(&mut host)?;
    Ok(host)
}
