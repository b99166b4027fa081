//! Division by a number that is fixed for a launch. A GPU has no divide instruction.

/// The most that a launch counts to. The host cuts larger jobs into several launches, which keeps
/// index arithmetic in 32 bits while offsets stay in 64.
pub const MAX_COUNT: usize = 1 << 30;

/// A divisor with its precomputed reciprocal (Granlund and Montgomery's round-up method).
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// Divides by one.
    pub const ONE: Self = Self::new(1);

    /// Prepares division by `value`, which must be at most 2^31. Dividing by 0 gives nonsense.
    pub const fn new(value: u32) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        let multiplier =
            if value == 0 { 0 } else { (((1u64 << shift) - value as u64) << 32) / value as u64 + 1 };
        Self { value, multiplier: multiplier as u32, shift }
    }

    /// The divisor itself.
    #[inline(always)]
    pub const fn get(self) -> u32 {
        self.value
    }

    /// The quotient and remainder of `number`, which must be below 2^31.
    #[inline(always)]
    pub fn div_rem(self, number: u32) -> (u32, u32) {
        let quotient = (crate::arch::high_product(number, self.multiplier) + number) >> self.shift;
        (quotient, number - quotient * self.value)
    }
}

/// Up to `N` axes, fastest first, over which a launch counts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axes<const N: usize> {
    /// The number of axes: at least one.
    pub rank: u32,
    /// Their extents; 1 beyond `rank`.
    pub extents: [Divisor; N],
}

impl<const N: usize> Axes<N> {
    /// Prepares up to `N` extents.
    pub fn new(extents: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut axes = Self { rank: extents.len().max(1) as u32, extents: [Divisor::ONE; N] };
        extents.enumerate().for_each(|(axis, extent)| axes.extents[axis] = Divisor::new(extent as u32));
        axes
    }

    /// Adds to each of `origins` the index of `position` along each axis, times `stride(which, axis)`.
    #[inline(always)]
    pub fn locate<const K: usize>(
        &self,
        position: u32,
        origins: [u64; K],
        stride: impl Fn(usize, usize) -> i64,
    ) -> [u64; K] {
        let mut places = origins;
        let mut rest = position;
        // A loop of constant length, so that it unrolls and every operand is a constant's address.
        for axis in 0..N {
            let (last, mut index) = (axis + 1 >= self.rank as usize, rest);
            if !last {
                (rest, index) = self.extents[axis].div_rem(rest);
            }
            for (which, place) in places.iter_mut().enumerate() {
                *place = place.wrapping_add_signed(i64::from(index).wrapping_mul(stride(which, axis)));
            }
            if last {
                break;
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn agrees_with_division_at_the_edges() {
        const TOP: u32 = (1 << 31) - 1;
        for value in (1..2000).chain([65535, 65536, 65537, 1 << 30, (1 << 30) + 1, TOP, 1 << 31]) {
            let last_multiple = TOP / value * value;
            for number in
                [0, 1, value - 1, value.min(TOP), last_multiple.saturating_sub(1), last_multiple, TOP]
            {
                assert_eq!(Divisor::new(value).div_rem(number), (number / value, number % value));
            }
        }
    }
}
