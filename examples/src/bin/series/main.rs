//! Summarises each row of `float64` time series. Usage: `series [IN.npy [OUT.npy]]`.

mod kernels;

use kernels::summarise;
use ndcuda::ndarray::Array2;
use ndcuda::npy;
use ndcuda::prelude::*;

fn main() -> ndcuda::Result<()> {
    let mut paths = std::env::args().skip(1);
    let series = match paths.next() {
        Some(path) => npy::load::<f64>(path)?,
        None => {
            Array2::from_shape_fn((8, 5000), |(row, t)| row as f64 + (t as f64 / 1000.0).sin()).into_dyn()
        }
    };

    // Host arrays go through the device in pieces, so they can be larger than its memory.
    let summaries = summarise.call((&series,))?;

    for (row, summary) in series.rows().into_iter().zip(&summaries).filter(|(row, _)| row.sum().is_finite()) {
        let scale = row.fold(0.0, |most, value| value.abs().max(most));
        let near = |a: f64, b: f64| (a - b).abs() <= 1e-9 * scale;
        assert!(near(summary.mean, row.sum() / row.len() as f64) && near(summary.deviation, row.std(0.0)));
        assert!(
            row[summary.peak_at as usize] == summary.peak && row.iter().all(|&value| value <= summary.peak)
        );
    }
    println!("Summarised {} rows. The first is {:?}", summaries.len(), summaries.first());
    paths.next().map_or(Ok(()), |path| npy::save(path, &summaries))
}
