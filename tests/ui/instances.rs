use ndcuda::kernel::*;

#[kernel]
pub fn halve<T: Float>(x: ViewMut<T, 1>) {
    x.fill_with(|i| x.get(i) * T::of(0.5));
}

instantiate!(halve_integers = halve<i32>);

fn main() {}
