//! Chooses how to copy between two layouts on a device. Operand 0 is the destination.

use std::rc::Rc;

use ndcuda_device::vector::Vector;

use super::tile::{self, Tiling};
use super::tuning::DIRECT_RUN;
use super::{Axis, Nest};
use crate::device::Properties;

pub enum CopyPlan {
    /// One run of bytes.
    Contiguous { origins: [u64; 2], size: usize },
    /// A thread moves single words.
    Direct { word: usize, nest: Nest<2> },
    /// A block moves a tile.
    Tiled { word: usize, origins: [u64; 2], tiling: Rc<Tiling> },
}

impl CopyPlan {
    /// Plans the copy of `nest`'s elements.
    pub fn new(nest: &Nest<2>, item_size: usize, device: &Properties) -> Self {
        let size = nest.len() * item_size;
        let (word, nest) = in_words(nest, item_size, 0);
        if nest.is_dense(0, word) && nest.is_dense(1, word) {
            return Self::Contiguous { origins: nest.origins, size };
        }
        // Single bytes and pairs are too slow even in the right order.
        let direct = size < device.small_job || (word >= 4 && runs_alike(&nest, word));
        match (!direct).then(|| tile::plan(&nest, word, device.max_shared)).flatten() {
            Some(tiling) => Self::Tiled { word, origins: nest.origins, tiling },
            None => Self::Direct { word, nest },
        }
    }
}

/// Forgets the elements of operands 0 and 1: returns the widest word that alignment allows, and the loops over such
/// words. `steps` has the bits of anything else that is added to their addresses.
pub fn in_words<const K: usize>(nest: &Nest<K>, item_size: usize, steps: u64) -> (usize, Nest<K>) {
    let (mut nest, along) =
        (nest.clone(), |size: usize| std::array::from_fn(|k| if k < 2 { size as i64 } else { 0 }));
    nest.axes.insert(0, Axis { extent: item_size, strides: along(1) });
    let mut nest = nest.simplified(0);
    let run = nest.take_run(along(1));

    let strides = nest.axes.iter().flat_map(|axis| &axis.strides[..2]).map(|&stride| stride as u64);
    let bits = strides
        .chain([nest.origins[0], nest.origins[1], steps])
        .fold((run | Vector::SIZE) as u64, |bits, more| bits | more);
    let word = 1 << bits.trailing_zeros();
    if run > word {
        nest.axes.insert(0, Axis { extent: run / word, strides: along(word) });
    }
    (word, nest)
}

/// Whether the destination's fastest axes are the source's too.
pub fn runs_alike(nest: &Nest<2>, word: usize) -> bool {
    let mut run = word;
    for (position, axis) in nest.axes.iter().enumerate() {
        let overtakes =
            |slower: &Axis<2>| slower.strides[1] != 0 && slower.strides[1].abs() < axis.strides[1].abs();
        if run < DIRECT_RUN && nest.axes[position + 1..].iter().any(overtakes) {
            return false;
        }
        run *= axis.extent;
    }
    true
}
