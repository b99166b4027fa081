//! Downloads an array through a buffer of bounded size.

use std::mem::MaybeUninit;

use super::copy;
use crate::error::Result;
use crate::layout::{Layout, Order};
use crate::plan::Nest;
use crate::raw::RawArray;

/// Shows `visit` the bytes of an array that is not empty, in the given order, at most `most` at a time.
pub fn download_in_pieces(
    array: &RawArray,
    order: Order,
    most: usize,
    mut visit: impl FnMut(&mut [MaybeUninit<u8>]) -> Result<()>,
) -> Result<()> {
    let (size, mut buffer) =
        (array.layout.item_size, vec![MaybeUninit::new(0); most.min(array.layout.nbytes())]);
    let dense = |address, shape: &[usize], order| {
        Layout::dense(shape, size, order).map(|layout| RawArray::on_host(address, layout, array.item))
    };
    let nest = Nest::pair(&dense(0, &array.layout.shape, order)?, array);
    nest.pieces(most / size, usize::MAX).iter().try_for_each(|piece| {
        let from = piece.part_of(1, array, array.layout.ndim());
        copy(&dense(buffer.as_mut_ptr().expose_provenance() as u64, &from.layout.shape, Order::C)?, &from)?;
        visit(&mut buffer[..piece.len() * size])
    })
}
