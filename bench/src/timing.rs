//! The timing method, which `method.py` shares.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use ndcuda::Device;

use crate::workload::Layout;

pub struct Measurement {
    pub name: &'static str,
    /// For one call.
    pub seconds: f64,
    pub bytes: usize,
}

impl Measurement {
    /// Counts the gaps of a stepped operand of `size` bytes, which share their sectors with its elements.
    pub fn with_gaps(self, layout: Layout, size: usize) -> Self {
        Self { bytes: self.bytes + if layout == Layout::Stepped { size } else { 0 }, ..self }
    }
}

/// Times `call` on `device`, and returns its last result to be checked.
pub fn time<R>(
    device: &Device,
    bytes: usize,
    mut call: impl FnMut() -> ndcuda::Result<R>,
) -> Result<(Measurement, R)> {
    let seconds =
        seconds(|| Ok(call().map(|result| drop(black_box(result)))?), || Ok(device.synchronize()?))?;
    Ok((Measurement { name: "ndcuda", seconds, bytes }, call()?))
}

/// Two warm-up calls, then the median of five batches of about 10 ms, each ending in `wait`.
pub fn seconds(mut call: impl FnMut() -> Result<()>, wait: impl Fn() -> Result<()>) -> Result<f64> {
    let mut batch = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        wait()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(calls))
    };
    batch(1)?;
    batch(1)?;
    let calls = ((0.01 / batch(1)?) as u32).clamp(1, 2000);
    let mut times = (0..5).map(|_| batch(calls)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}
