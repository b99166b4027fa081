//! Which rows a staged tile holds, and where they are in device memory.

use super::params::{Params, Patch, Spread};
use crate::{arch, thread};

/// One block's places for rows.
pub(super) struct Places<'a, const K: usize> {
    params: &'a Params<K>,
    /// The first row.
    pub first: u32,
    /// The number of places. In a patch, some may be empty.
    pub count: u32,
    /// The lines and columns that a patch has from its first row on.
    left: [u32; 2],
}

impl<'a, const K: usize> Places<'a, K> {
    #[inline(always)]
    pub fn new(params: &'a Params<K>) -> Self {
        let (block, Patch { height, lines, columns, across, down, .. }) =
            (thread::block_idx_x(), params.patch);
        if height == 0 {
            let first = block * params.tile_rows;
            let count = params.tile_rows.min(params.rows - first);
            return Self { params, first, count, left: [0; 2] };
        }
        let (rest, x) = across.div_rem(block);
        let (band, y) = down.div_rem(rest);
        let (line, column) =
            (y * height, (band * across.get() + x) * (params.tile_rows >> height.trailing_zeros()));
        let (first, left) =
            (column.wrapping_mul(lines).wrapping_add(line), [lines - line, columns.saturating_sub(column)]);
        Self { params, first, count: params.tile_rows, left }
    }

    /// The row in one of the tile's places. A patch has its columns one after another, each turned a step further
    /// than the last, so that a line is spread over the banks.
    #[inline(always)]
    pub fn row_in(&self, place: u32) -> Option<u32> {
        let Patch { height, lines, .. } = self.params.patch;
        if height == 0 {
            return Some(self.first + place);
        }
        let x = place >> height.trailing_zeros();
        let y = place.wrapping_sub(x) & (height - 1);
        (y < self.left[0] && x < self.left[1]).then(|| self.first + x * lines + y)
    }

    /// The place of a patch's row, counting line by line.
    #[inline(always)]
    pub fn across(&self, number: u32) -> u32 {
        let height = self.params.patch.height;
        let width = self.params.tile_rows >> height.trailing_zeros();
        let (y, x) = (number >> width.trailing_zeros(), number & (width - 1));
        x * height + ((y + x) & (height - 1))
    }

    /// Where the address of operand `k`'s core for a place is kept, or 0 if that is empty.
    #[inline(always)]
    fn entry(&self, k: usize, place: u32) -> *mut u64 {
        let offset = self.params.tile_addresses + (k as u32 * self.params.tile_rows + place) * 8;
        arch::dynamic_shared().0.wrapping_add(offset as usize).cast()
    }

    /// With several loop axes, locates each row once, rather than for each element. Every thread must call this.
    #[inline(always)]
    pub unsafe fn note_addresses(&self) {
        if self.params.loops.rank == 1 {
            return;
        }
        let mut place = thread::thread_idx_x();
        while place < self.count {
            let addresses = self.row_in(place).map_or([0; K], |row| self.params.addresses(row));
            for (k, &address) in addresses.iter().enumerate() {
                // SAFETY: the planner made room, and the place is this thread's.
                unsafe { self.entry(k, place).write(address) };
            }
            place += thread::block_dim_x();
        }
        arch::barrier();
    }

    /// The address of operand `k`'s core for a place, and whether that holds a row. Neither means anything beyond
    /// the last place. The addresses must have been noted.
    #[inline(always)]
    pub fn core(&self, k: usize, place: u32) -> (u64, bool) {
        let operand = &self.params.operands[k];
        if self.params.loops.rank == 1 || operand.spread == Spread::Repeated {
            let offset = i64::from(self.first.wrapping_add(place)).wrapping_mul(operand.loop_strides[0]);
            return (operand.address.wrapping_add_signed(offset), true);
        }
        // SAFETY: the entry is inside the table.
        let address = unsafe { self.entry(k, place.min(self.count - 1)).read() };
        (address, address != 0)
    }
}
