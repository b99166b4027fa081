use ndcuda::kernel::*;

#[gufunc("(n)->()", T = [f32, f64])]
pub fn total<T: Float>(team: Team, x: View<T, 1>) -> T {
    team.sum(x)
}

#[gufunc("(n),()->(n)", T = [f32, f64])]
pub fn smooth<T: Float>(x: View<T, 1>, rate: T, mut out: Out<T, 1>) {
    let mut level = x[0];
    for i in 0..x.len() {
        level += rate * (x[i] - level);
        out[i] = level;
    }
}

#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Extreme {
    pub value: f32,
    pub at: i64,
}

#[gufunc("(n)->(),()")]
pub fn extremes(team: Team, x: View<f32, 1>) -> (Extreme, Extreme) {
    let extreme = |at: usize| Extreme { value: x[at], at: at as i64 };
    (extreme(team.argmin(x)), extreme(team.argmax(x)))
}

#[ufunc(T = [bf16, f32])]
pub fn halve<T: Float>(x: T) -> T {
    x * T::of(0.5)
}

/// Adds `step` to one element for each thread.
#[kernel]
pub fn push(x: ViewMut<f32, 1>, step: f32) {
    x.set(thread::index_1d(), x.get(thread::index_1d()) + step);
}

/// Has every thread add to one element, without an atomic. The simulator reports that.
#[kernel]
pub fn race(x: ViewMut<f32, 1>) {
    x.set(0, x.get(0) + 1.0);
}

/// NumPy's `dtype("i1, i8", align=True)`.
#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Signed {
    pub f0: i8,
    pub f1: i64,
}

#[ufunc]
pub fn signed(x: i64) -> Signed {
    Signed { f0: x.signum() as i8, f1: x }
}

#[ufunc]
pub fn sign_of(x: Signed) -> i8 {
    x.f0
}
