use ndcuda::kernel::*;

#[kernel]
fn unchecked(x: View<u32, 1>, out: ViewMut<u32, 1>) {
    out.set_unchecked(0, x.get_unchecked(0));
}

fn main() {}
