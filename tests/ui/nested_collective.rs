use ndcuda::kernel::*;

#[gufunc("(m,n)->(m)")]
fn row_sums(team: Team, a: View<f32, 2>, out: TeamOut<f32, 1>) {
    team.for_each(out, |[i], sum| *sum = team.sum(a.row(i)));
}

fn main() {}
