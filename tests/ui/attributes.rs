use ndcuda::kernel::*;

#[kernel]
async fn waits() {}

#[kernel]
fn names_a_lifetime<'a>(_x: View<'a, f32, 1>) {}

#[kernel]
fn method(&self) {}

#[kernel(U = [f32])]
fn lists_a_stranger<T>() {}

#[kernel(T = [f32])]
fn lists_too_few<T, U>() {}

#[gufunc]
fn no_signature() {}

#[ufunc]
fn returns_nothing(_x: f32) {}

#[ufunc]
unsafe fn not_safe(x: f32) -> f32 {
    x
}

#[kernel]
fn too_many(
    _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8,
    _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8,
    _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8, _: u8,
) {
}

fn main() {}
