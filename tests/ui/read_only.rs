use ndcuda::kernel::*;
use ndcuda::prelude::*;

#[gufunc("(n)->(n)")]
fn race(_team: Team, x: View<f32, 1>, mut out: TeamOut<f32, 1>) {
    out[0] = x[0];
}

fn main() -> ndcuda::Result<()> {
    Device::cpu().zeros::<f32>(1)?.view().broadcast_to(4)?.fill(1.0)
}
