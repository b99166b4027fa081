use ndcuda::kernel::*;

#[kernel]
fn write_to_an_input(x: View<u32, 1>) {
    x.set(0, 1);
    x.atomic(0).fetch_add(1);
}

#[kernel]
fn share_a_reference(x: ViewMut<u32, 1>) {
    x[0] = 1;
}

#[kernel]
fn wrong_atomics(floats: ViewMut<f32, 1>, complex: ViewMut<c64, 1>) {
    floats.atomic(0).fetch_or(1.0);
    complex.atomic(0);
}

#[kernel]
fn wrong_indices(x: View<f32, 2>) {
    x.get(0);
    x.get((0, 1.5));
}

#[kernel]
fn invalid_bits() {
    shared_array![bool; 32];
}

fn main() {}
