use ndcuda::kernel::*;

#[gufunc("(n,)->()")]
fn malformed(_x: View<f32, 1>) -> f32 {
    0.0
}

#[gufunc("(n),(n)->()")]
fn too_few(_x: View<f32, 1>) -> f32 {
    0.0
}

#[gufunc("(m,n)->()")]
fn wrong_rank(_x: View<f32, 1>) -> f32 {
    0.0
}

#[gufunc("(n)->(n)")]
fn returns_a_row(_x: View<f32, 1>) -> f32 {
    0.0
}

#[gufunc("(n)->(n)")]
fn plain_output_in_a_team(_team: Team, _x: View<f32, 1>, _out: Out<f32, 1>) {}

#[ufunc]
fn unlisted<T: Float>(x: T) -> T {
    x
}

#[kernel]
fn returns() -> f32 {
    0.0
}

fn main() {}
