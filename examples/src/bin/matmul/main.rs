//! A tiled matrix product, which the simulator also checks for races.

mod kernels;

use kernels::{TILE, multiply};
use ndcuda::ndarray::Array2;
use ndcuda::prelude::*;

fn main() -> ndcuda::Result<()> {
    let (rows, inner, columns) = (70, 50, 90);
    // Small whole numbers, so that every sum is exact.
    let a = Array2::from_shape_fn((rows, inner), |(i, k)| ((i + 3 * k) % 7) as f32);
    let b = Array2::from_shape_fn((inner, columns), |(k, j)| ((2 * k + j) % 5) as f32);

    for device in [Device::simulator(), Device::auto()?] {
        let mut c = Array2::zeros((rows, columns));
        let config = LaunchConfig::new([columns.div_ceil(TILE), rows.div_ceil(TILE)], [TILE, TILE]);
        multiply.launch(&device, config, (&a, &b, &mut c))?;
        assert_eq!(c, a.dot(&b));
        println!("Multiplied {rows} x {inner} by {inner} x {columns} on {device}");
    }
    Ok(())
}
