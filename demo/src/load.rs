//! Reads a two-dimensional array of real numbers from a `.npy` file.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use ndcuda::kernel::Element;
use ndcuda::ndarray::Array2;
use ndcuda::npy;
use ndcuda::prelude::*;

/// The array, converted to `f32`.
pub fn matrix(path: &Path) -> Result<Array2<f32>> {
    let array = npy::load_dyn(path, &Device::cpu())?;
    let (axes, dtype) = (array.shape().len(), array.dtype());
    ensure!(axes == 2, "the array has {axes} axes, and the demo needs 2");
    macro_rules! cast_from {
        ($($type:ty),*) => {
            $(if dtype == <$type>::dtype() { array.typed::<$type>()?.cast()? } else)* {
                bail!("the array holds {dtype}, and the demo needs real numbers")
            }
        };
    }
    Ok(cast_from!(Bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64)
        .to_ndarray()?
        .into_dimensionality()?)
}
