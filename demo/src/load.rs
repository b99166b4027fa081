//! Reads a two-dimensional array of real numbers from a `.npy` file.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndcuda::kernel::Number;
use ndcuda::ndarray::{Array2, ShapeBuilder};
use ndcuda::prelude::*;
use npyz::{DType, Deserialize, NpyFile, NpyHeader, TypeChar};

/// The array, converted to `f32`, in the file's order.
pub fn matrix(path: &Path) -> Result<Array2<f32>> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file).context("it is not a .npy file")?;
    let &[rows, columns] = header.shape() else {
        bail!("its array has {} axes, and the demo needs 2", header.shape().len())
    };
    let DType::Plain(dtype) = header.dtype() else {
        bail!("its array holds records, and the demo needs real numbers")
    };

    let held = file.get_ref().metadata()?.len() - file.stream_position()?;
    let size = dtype
        .num_bytes()
        .with_context(|| format!("its array holds `{dtype}`, and the demo needs real numbers"))?;
    let promised = (u128::from(rows) * u128::from(columns)).saturating_mul(size as u128);
    ensure!(
        promised <= held.into(),
        "it is cut short: {rows} x {columns} of `{dtype}` is {promised} bytes, but it holds {held}"
    );

    let shape = (rows as usize, columns as usize).set_f(header.order() == npyz::Order::Fortran);
    let file = NpyFile::with_header(header, file);
    let values = match (dtype.type_char(), size) {
        (TypeChar::Bool, _) => read(file, |value: bool| Bool::from(value).cast()),
        (TypeChar::Int, 1) => read(file, i8::cast),
        (TypeChar::Int, 2) => read(file, i16::cast),
        (TypeChar::Int, 4) => read(file, i32::cast),
        (TypeChar::Int, 8) => read(file, i64::cast),
        (TypeChar::Uint, 1) => read(file, u8::cast),
        (TypeChar::Uint, 2) => read(file, u16::cast),
        (TypeChar::Uint, 4) => read(file, u32::cast),
        (TypeChar::Uint, 8) => read(file, u64::cast),
        (TypeChar::Float, 2) => read(file, f16::cast),
        (TypeChar::Float, 4) => read(file, f32::cast),
        (TypeChar::Float, 8) => read(file, f64::cast),
        _ => bail!("its array holds `{dtype}`, and the demo needs real numbers of up to 64 bits"),
    }?;
    Ok(Array2::from_shape_vec(shape, values)?)
}

fn read<T: Deserialize>(file: NpyFile<BufReader<File>>, convert: fn(T) -> f32) -> Result<Vec<f32>> {
    file.data::<T>()?.map(|value| Ok(convert(value?))).collect()
}
