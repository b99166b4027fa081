//! Reshaping without moving data.

use super::{Layout, Order, PerAxis};
use crate::error::{Result, Tuple, ensure, error};

impl Layout {
    /// Checks a new shape, and works out its one extent of -1 if it has one.
    pub fn complete_shape(&self, wanted: &[isize]) -> Result<PerAxis<usize>> {
        let refuse =
            |why| error!(Shape, "cannot reshape {} into {}: {why}", Tuple(&self.shape), Tuple(wanted));
        let unknown = wanted.iter().filter(|&&extent| extent == -1).count();
        if unknown > 1 || wanted.iter().any(|&extent| extent < -1) {
            return Err(refuse("one extent may be -1, and no other may be negative".to_owned()));
        }
        let known =
            wanted.iter().fold(1usize, |product, extent| product.saturating_mul(extent.unsigned_abs()));
        let fits =
            if unknown == 1 { known != 0 && self.len().is_multiple_of(known) } else { known == self.len() };
        if !fits {
            return Err(refuse(format!("the array has {} elements", self.len())));
        }
        Ok(wanted
            .iter()
            .map(|&extent| if extent == -1 { self.len() / known } else { extent as usize })
            .collect())
    }

    /// The same elements under `shape`, counted in `order`, if strides can say that. The shape must
    /// have as many elements as this one, and the order must not be `A`.
    pub fn reshaped(&self, shape: &[usize], order: Order) -> Result<Option<Self>> {
        let mut new = Self { offset: self.offset, ..Self::dense(shape, self.item_size, order)? };
        if self.is_contiguous(order) {
            return Ok(Some(new));
        }
        let mut old = self.clone();
        if order == Order::C {
            old.transpose();
            new.transpose();
        }
        // Fastest first, each new axis takes a factor of an evenly spaced run of old axes.
        let mut old = old.axes().filter(|&(extent, _)| extent != 1);
        let (mut run, mut stride) = (1, self.item_size as isize);
        for (&extent, new_stride) in new.shape.iter().zip(&mut new.strides) {
            while run % extent != 0 {
                match old.next() {
                    Some(axis) if run == 1 => (run, stride) = axis,
                    Some((next, spacing)) if spacing == stride * run as isize => run *= next,
                    _ => return Ok(None),
                }
            }
            *new_stride = stride;
            (run, stride) = (run / extent, stride * extent as isize);
        }
        if order == Order::C {
            new.transpose();
        }
        Ok(Some(new))
    }

    /// Drops one axis, which must have extent 1.
    pub fn squeeze(&mut self, axis: isize) -> Result<()> {
        let resolved = self.axis(axis)?;
        ensure!(
            self.shape[resolved] == 1,
            Axis,
            "cannot squeeze axis {axis} of shape {}: its extent is not 1",
            Tuple(&self.shape)
        );
        self.remove_axis(resolved);
        Ok(())
    }
}
