//! The demo's kernels, compiled once for the GPU and once for the CPU.

use ndcuda::kernel::*;

/// What is known about one cell of the array.
#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Cell {
    pub value: f32,
    pub visits: u32,
}

#[kernel]
pub fn rescale((out, x): (ViewMut<f32, 2>, View<f32, 2>), (scale, offset): (f32, f32)) {
    let [rows, columns] = out.shape();
    let [column, first] = thread::index_2d();
    for row in (first..rows).step_by(thread::grid_dim_y() as usize).filter(|_| column < columns) {
        out.set((row, column), x[(row, column)] * scale + offset);
    }
}

#[ufunc]
pub fn visit(cell: Cell, value: f32) -> Cell {
    Cell { value, visits: cell.visits + 1 }
}

#[gufunc("(n)->()")]
pub fn mean(team: Team, row: View<f32, 1>) -> f64 {
    team.sum(row.map(f64::from)) / row.len() as f64
}
