//! The index space of a built-in kernel.

use crate::arg::by_value;
use crate::divisor::Axes;
use crate::thread;

/// The most axes in one launch. The host loops over any others.
pub const MAX_AXES: usize = 8;

/// Positions along some axes, and `K` quantities, such as addresses, that are linear in them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lattice<const K: usize> {
    /// The number of positions.
    pub len: u32,
    /// The axes, fastest first.
    pub axes: Axes<MAX_AXES>,
    /// The quantities at the first position.
    pub origins: [u64; K],
    /// Their steps along each axis.
    pub strides: [[i64; K]; MAX_AXES],
}
by_value!([const K: usize] Lattice<K>);

impl<const K: usize> Lattice<K> {
    /// The quantities at `position`.
    #[inline(always)]
    pub fn locate(&self, position: u32) -> [u64; K] {
        self.axes.locate(position, self.origins, |which, axis| self.strides[axis][which])
    }

    /// In blocks of one thread, as the CPU has them: this thread's share of the positions, as lines along the first
    /// axis. Each is its first quantities and its length.
    #[inline(always)]
    pub fn lines(&self) -> Option<impl Iterator<Item = ([u64; K], usize)>> {
        (cfg!(not(target_arch = "nvptx64")) && thread::block_dim_x() == 1).then(|| {
            let (share, line) = (self.len.div_ceil(thread::grid_dim_x()), self.axes.extents[0]);
            let mut next = thread::block_idx_x() * share;
            let end = self.len.min(next + share);
            core::iter::from_fn(move || {
                let first = next;
                next = end.min(first + line.get() - line.div_rem(first).1);
                (first < end).then(|| (self.locate(first), (next - first) as usize))
            })
        })
    }
}
