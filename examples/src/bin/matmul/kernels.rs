use ndcuda::kernel::*;

pub const TILE: usize = 16;

/// `c = a · b`. Each block makes one tile of `c`, from tiles of `a` and `b` that it holds in shared memory.
#[kernel]
pub fn multiply(a: View<f32, 2>, b: View<f32, 2>, c: ViewMut<f32, 2>) {
    let (tile_a, tile_b) = (shared_array![f32; TILE, TILE], shared_array![f32; TILE, TILE]);
    let ([rows, inner], [_, columns]) = (a.shape(), b.shape());
    let ([column, row], mut total) = (thread::index_2d(), 0.0);
    let (y, x) = (row % TILE, column % TILE);
    for first in (0..inner).step_by(TILE) {
        tile_a.set((y, x), if row < rows && first + x < inner { a[(row, first + x)] } else { 0.0 });
        tile_b.set((y, x), if first + y < inner && column < columns { b[(first + y, column)] } else { 0.0 });
        thread::sync_threads();
        total = (0..TILE).fold(total, |total, k| tile_a.get((y, k)).mul_add(tile_b.get((k, x)), total));
        thread::sync_threads();
    }
    if row < rows && column < columns {
        c.set((row, column), total);
    }
}
