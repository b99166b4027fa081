//! The gufuncs of the conformance cases, with plain bodies and with team bodies.

use ndcuda::kernel::*;

pub mod plain {
    use super::*;

    #[gufunc("(n)->()")]
    pub fn rowsum(x: View<i32, 1>, mut out: Out<i32, 0>) {
        *out = x.iter().map(f64::from).sum::<f64>() as i32;
    }

    #[gufunc("()->()")]
    pub fn double(x: i32, mut out: Out<i32, 0>) {
        *out = 2 * x;
    }

    #[gufunc("(),(t),(t)->(t)")]
    pub fn axpy(a: f32, x: View<f32, 1>, y: View<f32, 1>, mut out: Out<f32, 1>) {
        for k in 0..out.len() {
            out[k] = a * x[k] + y[k];
        }
    }

    #[gufunc("(),(t)->(t)")]
    pub fn scale(a: i32, b: View<i32, 1>, mut out: Out<i32, 1>) {
        for k in 0..out.len() {
            out[k] = a * b[k];
        }
    }

    #[gufunc("(n),()->(n)")]
    pub fn shift(x: View<i32, 1>, y: View<i32, 0>, mut out: Out<i32, 1>) {
        for k in 0..out.len() {
            out[k] = x[k] + *y;
        }
    }
}

pub mod team {
    use super::*;

    #[gufunc("(n)->()")]
    pub fn rowsum(team: Team, x: View<i32, 1>) -> i32 {
        team.sum(x.map(f64::from)) as i32
    }

    #[gufunc("()->()")]
    pub fn double(team: Team, x: i32, out: TeamOut<i32, 0>) {
        team.for_each(out, |[], value| *value = 2 * x);
    }

    #[gufunc("(),(t),(t)->(t)")]
    pub fn axpy(team: Team, a: f32, x: View<f32, 1>, y: View<f32, 1>, out: TeamOut<f32, 1>) {
        team.assign(out, x.zip(y).map(|(x, y)| a * x + y));
    }

    #[gufunc("(),(t)->(t)")]
    pub fn scale(team: Team, a: i32, b: View<i32, 1>, out: TeamOut<i32, 1>) {
        team.assign(out, b.map(|b| a * b));
    }

    #[gufunc("(n),()->(n)")]
    pub fn shift(team: Team, x: View<i32, 1>, y: View<i32, 0>, out: TeamOut<i32, 1>) {
        team.for_each(out, |[k], value| *value = x[k] + *y);
    }
}

/// Output `k` of the first four is the `k`th input plus a weighted sum of all twelve.
#[ufunc]
#[rustfmt::skip]
pub fn sixteen(
    a: i32, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, h: i32, i: i32, j: i32, k: i32, l: i32,
) -> (i32, i32, i32, i32) {
    let total = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l;
    (total + a, total + b, total + c, total + d)
}
