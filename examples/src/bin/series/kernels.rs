use ndcuda::kernel::*;

#[derive(Clone, Copy, Debug, Record)]
#[repr(C)]
pub struct Summary {
    pub mean: f64,
    pub deviation: f64,
    pub peak: f64,
    pub peak_at: i64,
}

#[gufunc("(n)->()")]
pub fn summarise(team: Team, x: View<f64, 1>) -> Summary {
    let count = x.len() as f64;
    let mean = team.sum(x) / count;
    let variance = team.sum(x.map(|value| (value - mean) * (value - mean))) / count;
    let peak_at = team.argmax(x);
    Summary { mean, deviation: variance.sqrt(), peak: x[peak_at], peak_at: peak_at as i64 }
}
