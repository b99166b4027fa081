//! Twins of the NumPy gufuncs in the corpus.

use ndcuda::kernel::*;

#[gufunc("(n?,k),(k,m?)->(n?,m?)")]
pub fn matmul(team: Team, a: View<i64, 2>, b: View<i64, 2>, out: TeamOut<i64, 2>) {
    team.for_each(out, |[i, j], value| *value = (0..b.shape()[0]).map(|k| a[(i, k)] * b[(k, j)]).sum());
}

#[gufunc("(m,n),(n)->(m)")]
pub fn matvec(a: View<i64, 2>, x: View<i64, 1>, mut out: Out<i64, 1>) {
    for (i, row) in a.rows().enumerate() {
        out[i] = row.iter().zip(x.iter()).map(|(a, x)| a * x).sum();
    }
}

#[gufunc("(n),(n)->()")]
pub fn vecdot(team: Team, a: View<i64, 1>, b: View<i64, 1>) -> i64 {
    team.sum(a.zip(b).map(|(a, b)| a * b))
}

#[gufunc("(3),(3)->(3)")]
pub fn cross(a: View<i64, 1>, b: View<i64, 1>, mut out: Out<i64, 1>) {
    for (i, j, k) in [(0, 1, 2), (1, 2, 0), (2, 0, 1)] {
        out[i] = a[j] * b[k] - a[k] * b[j];
    }
}

#[gufunc("(n)->(n)")]
pub fn cumsum(team: Team, x: View<i64, 1>, out: TeamOut<i64, 1>) {
    team.scan(out, x, 0, |a, b| a + b);
}

#[ufunc]
pub fn divmod(a: i64, b: i64) -> (i64, i64) {
    (a / b, a % b)
}

/// Only the output says how many bins there are.
#[gufunc("(n)->(bins)")]
pub fn add_counts(x: View<i64, 1>, mut counts: Out<i64, 1>) {
    x.iter().for_each(|value| counts[value as usize] += 1);
}
