//! The benchmark's kernels, written as a user would: safe, checked, and with no knowledge of shapes.

use ndcuda::kernel::*;

pub mod team {
    use super::*;

    #[gufunc("(n)->()", T = [f32, f64])]
    pub fn sum<T: Float>(team: Team, x: View<T, 1>) -> T {
        team.sum(x)
    }

    #[gufunc("(),(t),(t)->(t)", T = [f32, f64])]
    pub fn saxpy<T: Float>(team: Team, a: T, x: View<T, 1>, y: View<T, 1>, out: TeamOut<T, 1>) {
        team.assign(out, x.zip(y).map(|(x, y)| a * x + y));
    }

    #[gufunc("(n)->(n)", T = [f32, f64])]
    pub fn softmax<T: Float>(team: Team, x: View<T, 1>, out: TeamOut<T, 1>) {
        let top = team.max(x);
        let powers = x.map(|value| (value - top).exp());
        let scale = T::ONE / team.sum(powers);
        team.assign(out, powers.map(|power| power * scale));
    }

    #[gufunc("(n)->(n)", T = [f32, f64])]
    pub fn cumsum<T: Float>(team: Team, x: View<T, 1>, out: TeamOut<T, 1>) {
        team.scan(out, x, T::ZERO, |a, b| a + b);
    }
}

/// The bodies that `bodies.py` gives Numba, line by line.
pub mod plain {
    use super::*;

    #[gufunc("(n)->()", T = [f32, f64])]
    pub fn sum<T: Float>(x: View<T, 1>, mut out: Out<T, 0>) {
        let mut total = T::ZERO;
        for i in 0..x.len() {
            total += x[i];
        }
        *out = total;
    }

    #[gufunc("(),(t),(t)->(t)", T = [f32, f64])]
    pub fn saxpy<T: Float>(a: T, x: View<T, 1>, y: View<T, 1>, mut out: Out<T, 1>) {
        for i in 0..out.len() {
            out[i] = a * x[i] + y[i];
        }
    }

    #[gufunc("(n)->(n)", T = [f32, f64])]
    pub fn softmax<T: Float>(x: View<T, 1>, mut out: Out<T, 1>) {
        let (mut top, mut total) = (x[0], T::ZERO);
        for i in 0..x.len() {
            top = top.max(x[i]);
        }
        for i in 0..x.len() {
            total += (x[i] - top).exp();
        }
        for i in 0..x.len() {
            out[i] = (x[i] - top).exp() / total;
        }
    }

    #[gufunc("(n)->(n)", T = [f32, f64])]
    pub fn cumsum<T: Float>(x: View<T, 1>, mut out: Out<T, 1>) {
        let mut total = T::ZERO;
        for i in 0..x.len() {
            total += x[i];
            out[i] = total;
        }
    }

    #[gufunc("(m,n),(n,p)->(m,p)", T = [f32, f64])]
    pub fn matmul<T: Float>(a: View<T, 2>, b: View<T, 2>, mut out: Out<T, 2>) {
        for i in 0..a.shape()[0] {
            for k in 0..b.shape()[1] {
                let mut total = T::ZERO;
                for j in 0..a.shape()[1] {
                    total += a[(i, j)] * b[(j, k)];
                }
                out[(i, k)] = total;
            }
        }
    }

    #[gufunc("(3),(3)->(3)", T = [f32, f64])]
    pub fn cross<T: Float>(a: View<T, 1>, b: View<T, 1>, mut out: Out<T, 1>) {
        out[0] = a[1] * b[2] - a[2] * b[1];
        out[1] = a[2] * b[0] - a[0] * b[2];
        out[2] = a[0] * b[1] - a[1] * b[0];
    }

    #[gufunc("(n)->()", T = [f32, f64])]
    pub fn median<T: Float>(x: View<T, 1>, mut out: Out<T, 0>) {
        for i in 0..x.len() {
            let mut below = 0;
            for j in 0..x.len() {
                if x[j] < x[i] || (x[j] == x[i] && j < i) {
                    below += 1;
                }
            }
            if below == x.len() / 2 {
                *out = x[i];
            }
        }
    }

    #[gufunc("(n)->(n)", T = [f32, f64])]
    pub fn ewma<T: Float>(x: View<T, 1>, mut out: Out<T, 1>) {
        let mut level = x[0];
        for i in 0..x.len() {
            level += T::of(0.1) * (x[i] - level).max(T::of(-5.0)).min(T::of(5.0));
            out[i] = level;
        }
    }
}

#[ufunc(T = [u8, f16, f32, f64, c128])]
pub fn add<T: Number + core::ops::Add<Output = T>>(a: T, b: T) -> T {
    a + b
}

#[ufunc(T = [f16, f32, f64])]
pub fn wave<T: Float>(x: T) -> T {
    x.sin() * (T::of(-0.01) * x).exp()
}

#[kernel(T = [f16, f32, f64])]
pub fn stencil<T: Float>(x: View<T, 2>, out: ViewMut<T, 2>) {
    out.fill_with(|[i, j]| {
        T::of(0.25) * (x[(i, j + 1)] + x[(i + 2, j + 1)] + x[(i + 1, j)] + x[(i + 1, j + 2)])
    });
}

#[kernel]
pub fn nudge(x: ViewMut<u8, 1>, by: u8) {
    for i in thread::grid_stride(x.len()) {
        x.set(i, x.get(i).wrapping_add(by));
    }
}

#[kernel]
pub fn nothing(_a: View<u8, 1>, _b: View<u8, 1>, _c: View<u8, 1>) {}
