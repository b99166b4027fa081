//! The size of a launch.

use ndcuda_device::view::FILL_DEPTH;

use crate::device::{DeviceKind, Properties};
use crate::error::{Result, Tuple, ensure};
use crate::layout::{Integers, PerAxis};
use crate::plan::tuning::{BYTES_PER_TASK, TASKS_PER_CORE};

const MAX_THREADS: usize = 1024;
const MAX_BLOCK: [usize; 3] = [1024, 1024, 64];
const MAX_GRID: [usize; 3] = [i32::MAX as usize, 65535, 65535];

/// A launch's grid, block and dynamic shared memory. `[blocks, threads]` and `(grid, block)`
/// convert to one. The limits are a GPU's on every device.
#[derive(Clone, Debug)]
pub struct LaunchConfig {
    grid: PerAxis<isize>,
    /// `None` if `grid` counts threads, and the block is ours to choose.
    block: Option<PerAxis<isize>>,
    pub(crate) shared: usize,
    /// Whether any grid will do.
    elastic: bool,
}

impl LaunchConfig {
    /// `grid` blocks of `block` threads, each with one to three extents, x first.
    #[inline]
    pub fn new(grid: impl Integers, block: impl Integers) -> Self {
        Self { grid: grid.to_signed(), block: Some(block.to_signed()), shared: 0, elastic: false }
    }

    /// At least one thread for each index of one to three extents, x first, in blocks of a good
    /// size. Nothing is launched if an extent is 0.
    pub fn over(extents: impl Integers) -> Self {
        Self { grid: extents.to_signed(), block: None, shared: 0, elastic: false }
    }

    /// The best launch for a kernel that calls [`fill_with`](crate::kernel::ViewMut::fill_with) on an array
    /// of this shape. The grid and the block depend on the device.
    pub fn filling(shape: &[usize]) -> Self {
        let threads = match *shape {
            [] => [1, 1, 1],
            [len] => [len.div_ceil(FILL_DEPTH), 1, 1],
            [ref leading @ .., lines, columns] => [
                columns,
                lines.div_ceil(FILL_DEPTH),
                leading.iter().fold(1, |planes, &extent| extent.saturating_mul(planes)),
            ],
        };
        if threads.contains(&0) {
            return Self::over(0);
        }
        // Each thread has several lines already, so a block is as wide as it can be without wasting many threads.
        let block = block_for(threads, 1 << (threads[0] / 4).clamp(32, 256).ilog2());
        // The kernel loops over whatever a grid cannot reach.
        let grid = [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis]).min(MAX_GRID[axis]));
        Self { elastic: true, ..Self::new(grid, block) }
    }

    /// Gives each block this many bytes of [`shared::dynamic`](crate::kernel::shared::dynamic) memory.
    #[must_use]
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared: bytes, ..self }
    }

    /// The same, or what does as well on `device` in fewer threads.
    #[inline]
    pub(crate) fn fitted(self, device: &Properties) -> Self {
        if !self.elastic || device.kind != DeviceKind::Cpu {
            return self;
        }
        let blocks = self.grid.iter().fold(1, |blocks, &extent| extent.saturating_mul(blocks)) as usize;
        let tasks =
            blocks.div_ceil(BYTES_PER_TASK / (256 * FILL_DEPTH)).min(TASKS_PER_CORE * device.multiprocessors);
        Self { shared: self.shared, ..Self::new(tasks, 1) }
    }

    /// The grid and the block, or `None` if there is nothing to launch.
    #[inline]
    pub(crate) fn resolve(&self) -> Result<Option<[[u32; 3]; 2]>> {
        let Some(block) = &self.block else {
            let threads = extents(&self.grid, "launch", 0, [isize::MAX as usize; 3])?;
            let block = block_for(threads, 64);
            let grid = [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis]));
            return if threads.contains(&0) { Ok(None) } else { Self::new(grid, block).resolve() };
        };
        let sizes = [extents(&self.grid, "grid", 1, MAX_GRID)?, extents(block, "block", 1, MAX_BLOCK)?];
        let threads = sizes[1].iter().product::<usize>();
        ensure!(
            threads <= MAX_THREADS,
            Launch,
            "a block of {} has {threads} threads, and the limit is {MAX_THREADS}",
            Tuple(block)
        );
        Ok(Some(sizes.map(|size| size.map(|extent| extent as u32))))
    }
}

/// 256 threads or fewer, in a shape that reaches as far as any. With several axes, `widest` limits x.
fn block_for(threads: [usize; 3], widest: usize) -> [usize; 3] {
    let up_to = |axis: usize, most: usize| threads[axis].min(most).next_power_of_two();
    let least = |axis: usize| {
        threads[axis].div_ceil(MAX_GRID[axis]).min(MAX_BLOCK[axis].min(256)).next_power_of_two()
    };
    let room = (256 / (least(1) * least(2))).max(1);
    let width = up_to(0, room.min(if threads[1].max(threads[2]) > 1 { widest } else { 256 }));
    let height = up_to(1, 256 / (width * least(2)));
    [width, height, up_to(2, (256 / (width * height)).min(MAX_BLOCK[2]))]
}

#[inline]
fn extents(given: &[isize], what: &str, least: isize, most: [usize; 3]) -> Result<[usize; 3]> {
    ensure!((1..=3).contains(&given.len()), Launch, "a {what} has 1 to 3 extents, not {}", Tuple(given));
    let mut extents = [1; 3];
    for (axis, &extent) in given.iter().enumerate() {
        let (name, most) = (["x", "y", "z"][axis], most[axis]);
        ensure!(
            (least..=most as isize).contains(&extent),
            Launch,
            "a {what} of {} is invalid: {name} must be from {least} to {most}",
            Tuple(given)
        );
        extents[axis] = extent as usize;
    }
    Ok(extents)
}

impl<I: Integers> From<[I; 2]> for LaunchConfig {
    #[inline]
    fn from([grid, block]: [I; 2]) -> Self {
        Self::new(grid, block)
    }
}

impl<G: Integers, B: Integers> From<(G, B)> for LaunchConfig {
    #[inline]
    fn from((grid, block): (G, B)) -> Self {
        Self::new(grid, block)
    }
}
