//! Cuts a nest into boxes.

use std::cmp::Reverse;
use std::iter::repeat_n;

use super::Nest;
use super::tuning::UNCUT_ROWS;
use crate::layout::PerAxis;

impl<const K: usize> Nest<K> {
    /// Cuts the loops into boxes of at most `max_len` positions and `max_axes` axes, in order.
    pub fn pieces(&self, max_len: usize, max_axes: usize) -> Pieces<'_, K> {
        self.cut(self.grown(PerAxis::from_iter(repeat_n(1, self.axes.len())), max_len, max_axes))
    }

    /// The same in any order, and without cutting an operand's runs short; see [`Nest::box_sides`].
    pub fn launches(
        &self,
        max_len: usize,
        max_axes: usize,
        weights: impl Fn(usize) -> usize,
    ) -> Pieces<'_, K> {
        if self.len() <= max_len || self.axes.len() > max_axes {
            return self.pieces(max_len, max_axes);
        }
        let least = self.box_sides(UNCUT_ROWS.min(max_len), std::array::from_fn(weights));
        self.cut(self.grown(least, max_len, max_axes))
    }

    /// Lengthens a box's sides, the fastest first, until one cannot be whole.
    fn grown(&self, mut sides: PerAxis<usize>, max_len: usize, max_axes: usize) -> PerAxis<usize> {
        for (position, axis) in self.axes.iter().enumerate().take(max_axes) {
            let most = (max_len / (sides.iter().product::<usize>() / sides[position])).max(1);
            if most < axis.extent {
                // A round side keeps the pieces of a dense array aligned, at the cost of at most an eighth of their length.
                sides[position] = most & !((most / 16).next_power_of_two().min(256) - 1);
                break;
            }
            sides[position] = axis.extent;
        }
        sides
    }

    /// The sides of a box of at most `max_len` positions, in which all operands have long runs. An operand's weight is
    /// the bytes that it moves at each position.
    pub fn box_sides(&self, max_len: usize, weights: [usize; K]) -> PerAxis<usize> {
        if self.len() <= max_len {
            return self.axes.iter().map(|axis| axis.extent).collect();
        }
        let mut sides = PerAxis::from_iter(repeat_n(1, self.axes.len()));
        // The axis that would lengthen an operand's runs, and how many runs it has for each position.
        let need = |sides: &[usize], k: usize| {
            let stride = |axis: usize| self.axes[axis].strides[k].unsigned_abs() as usize;
            let open =
                (0..sides.len()).filter(|&axis| sides[axis] < self.axes[axis].extent && stride(axis) > 0);
            let axis = open.min_by_key(|&axis| stride(axis)).filter(|_| weights[k] > 0)?;
            Some((weights[k].saturating_mul(1 << 20) / (sides[axis] * stride(axis)), Reverse(axis)))
        };
        while let Some((_, Reverse(axis))) = (0..K).filter_map(|k| need(&sides, k)).max() {
            let longer = self.axes[axis].extent.min(2 * sides[axis]);
            if sides.iter().product::<usize>() / sides[axis] * longer > max_len {
                break;
            }
            sides[axis] = longer;
        }
        sides
    }

    /// Cuts each loop after so many steps.
    pub fn cut(&self, sides: PerAxis<usize>) -> Pieces<'_, K> {
        let count = self.axes.iter().zip(&sides).map(|(axis, &side)| axis.extent.div_ceil(side)).product();
        Pieces { nest: self, sides, count }
    }
}

/// The boxes of a nest. Each lacks the axes on which it has extent 1.
pub struct Pieces<'a, const K: usize> {
    nest: &'a Nest<K>,
    sides: PerAxis<usize>,
    pub count: usize,
}

impl<'a, const K: usize> Pieces<'a, K> {
    pub fn get(&self, mut number: usize) -> Nest<K> {
        let mut piece = self.nest.clone();
        for (axis, &side) in
            piece.axes.iter_mut().zip(&self.sides).filter(|(axis, side)| axis.extent > **side)
        {
            let count = axis.extent.div_ceil(side);
            let start = number % count * side;
            axis.advance(&mut piece.origins, start);
            (axis.extent, number) = (side.min(axis.extent - start), number / count);
        }
        piece.axes.retain(|axis| axis.extent > 1);
        piece
    }

    pub fn iter(self) -> impl Iterator<Item = Nest<K>> + 'a {
        (0..self.count).map(move |number| self.get(number))
    }
}
