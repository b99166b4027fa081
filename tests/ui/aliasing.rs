use ndcuda::kernel::*;
use ndcuda::prelude::*;

#[kernel]
fn copy(_to: ViewMut<f32, 1>, _from: View<f32, 1>) {}

#[kernel]
fn keep(_forever: View<'static, f32, 1>) {}

fn main() -> ndcuda::Result<()> {
    let device = Device::cpu();
    let mut array = device.zeros::<f32>(4)?;
    copy.launch(&device, [1, 1], (&mut array, &array))
}
