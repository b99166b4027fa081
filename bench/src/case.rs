//! One workload's inputs, and the check of its result.

use anyhow::{Result, bail};
use ndcuda::kernel::Number;
use ndcuda::prelude::*;

use crate::data::{self, check_rows};
use crate::timing::{Measurement, time};
use crate::workload::Workload;

pub struct Case<'a, T> {
    pub device: &'a Device,
    pub workload: &'a Workload,
    pub shape: &'a [usize],
    /// The extent of the last axis.
    pub n: usize,
    pub x: DeviceArray<T>,
    pub tolerance: f64,
}

/// A measurement, and the result in C order.
pub type Timed<T> = Result<(Measurement, Vec<T>)>;

impl<'a, T: Number> Case<'a, T> {
    pub fn new(device: &'a Device, workload: &'a Workload, tolerance: f64) -> Result<Self> {
        let (shape, x) = (&workload.shape[..], data::first_operand(device, workload)?);
        Ok(Self { device, workload, shape, n: shape.last().copied().unwrap_or(1), x, tolerance })
    }

    pub fn input(&self, seed: u64, shape: &[usize]) -> Result<DeviceArray<T>> {
        data::on_device(self.device, seed, shape)
    }

    pub fn at(&self, seed: u64, index: usize) -> f64 {
        data::value::<T>(seed, index).convert()
    }

    pub fn row(&self, seed: u64, row: usize) -> impl Iterator<Item = f64> + Clone {
        (row * self.n..(row + 1) * self.n).map(move |index| self.at(seed, index))
    }

    pub fn matrix(&self) -> Result<[usize; 2]> {
        let &[rows, columns] = self.shape else { bail!("this operation takes two axes") };
        Ok([rows, columns])
    }

    /// Times `call`, which reads `read` bytes and writes its result.
    pub fn time<U: Number>(
        &self,
        read: usize,
        call: impl FnMut() -> ndcuda::Result<DeviceArray<U>>,
    ) -> Timed<U> {
        let (measurement, out) = time(self.device, read, call)?;
        Ok((measurement, out.to_vec()?))
    }

    /// Checks the result's rows of `row_len`, and counts its bytes.
    pub fn check<U: Number>(
        &self,
        timed: Timed<U>,
        row_len: usize,
        expected: impl Fn(usize) -> Vec<f64> + Sync,
    ) -> Result<Measurement> {
        Ok(self
            .check_without_gaps(timed, row_len, expected)?
            .with_gaps(self.workload.layout, self.x.nbytes()))
    }

    /// The same for a call that does not read the first operand.
    pub fn check_without_gaps<U: Number>(
        &self,
        timed: Timed<U>,
        row_len: usize,
        expected: impl Fn(usize) -> Vec<f64> + Sync,
    ) -> Result<Measurement> {
        let (mut measurement, out) = timed?;
        check_rows(&out, row_len, self.x.len() * row_len / out.len().max(1), self.tolerance, expected)?;
        measurement.bytes += size_of_val(&out[..]);
        Ok(measurement)
    }
}

/// Times a gufunc on views of the case's device, or on their like, through the workload's interface.
macro_rules! call {
    ($case:ident, $function:expr, $($name:ident = $view:expr),+) => {(|| -> $crate::case::Timed<_> {
        use $crate::timing::time;
        use $crate::workload::Interface;
        $(let $name = $view;)+
        let (device, read) = ($case.device, 0 $(+ $name.nbytes())+);
        match $case.workload.interface {
            Interface::Typed => $case.time(read, || $function.call(($(&$name,)+))),
            Interface::Dyn => {
                let inputs = [$($name.into_dyn()),+];
                $case.time(read, || $function.call_dyn(&inputs)?.remove(0).typed())
            }
            interface => {
                $(let $name = $crate::data::like_on_host(&$name)?;)+
                let (function, inputs) = ($function.on(device), ($(&$name,)+));
                let mut out = function.call(inputs)?;
                let measurement = match interface {
                    Interface::Host => time(device, read, || function.call_into(inputs, (&mut out,)))?.0,
                    _ => time(device, read, || function.call(inputs).map(|new| out = new))?.0,
                };
                Ok((measurement, out.into_raw_vec_and_offset().0))
            }
        }
    })()};
}
pub(crate) use call;

pub fn running(row: impl Iterator<Item = f64>, step: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    row.scan(None, |state, x| Some(*state.insert(state.map_or(x, |state| step(state, x))))).collect()
}
