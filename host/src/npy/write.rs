//! Writes one array.

use std::io::Write;

use ndcuda_device::dtype::DType;
use npyz::DType as Descr;

use super::convert::Conversion;
use super::header::Header;
use super::{descr, failed};
use crate::copy;
use crate::error::Result;
use crate::layout::Order;
use crate::raw::RawArray;

/// The most that is on its way to the file at once.
const PIECE: usize = 32 << 20;

pub fn array(file: &mut impl Write, array: &RawArray, dtype: &DType) -> Result<()> {
    let sub_shape = dtype.sub_shape();
    let order = if sub_shape.is_empty() { array.layout.resolve(Order::A) } else { Order::C };
    let shape = [&array.layout.shape[..], &sub_shape].concat();
    file.write_all(&Header { descr: descr::from_dtype(dtype.item())?, order, shape }.to_bytes())
        .map_err(failed)?;
    if array.layout.len() == 0 {
        return Ok(());
    }

    let (size, descr): (_, Descr) = (dtype.size(), descr::from_dtype(dtype)?);
    let conversion = Conversion::new(&descr, dtype)?;
    let mut clean = vec![0; PIECE.min(array.layout.nbytes())];
    copy::download_in_pieces(array, order, PIECE, |buffer| {
        let len = buffer.len();
        // SAFETY: only a host record's padding can be unset, and its type zeroes that.
        let bytes = unsafe {
            if let Some(zero_padding) = array.item.zero_padding {
                buffer.chunks_exact_mut(size).for_each(|element| zero_padding(element.as_mut_ptr().cast()));
            }
            buffer.assume_init_ref()
        };
        conversion.apply(bytes, &mut clean[..len]);
        file.write_all(&clean[..len]).map_err(failed)
    })
}
