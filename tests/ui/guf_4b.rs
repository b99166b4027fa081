use ndcuda::kernel::*;
use ndcuda::prelude::*;

#[gufunc("(),(t)->(t)")]
fn scale(a: i32, b: View<i32, 1>, mut out: Out<i32, 1>) {
    for k in 0..out.len() {
        out[k] = a * b[k];
    }
}

fn main() -> ndcuda::Result<()> {
    let a: DeviceArray<i64> = Device::cpu().to_device(&2i64)?;
    scale.call((&a, &[0, 1, 2]))?;
    Ok(())
}
