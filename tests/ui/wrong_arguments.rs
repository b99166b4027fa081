use ndcuda::kernel::*;
use ndcuda::prelude::*;

#[kernel]
fn scale(_out: ViewMut<f32, 1>, _by: (f32, i32)) {}

#[kernel]
unsafe fn raw(_out: *mut f32) {}

fn main() -> ndcuda::Result<()> {
    let device = Device::cpu();
    let (mut singles, mut doubles) = (device.zeros::<f32>(1)?, device.zeros::<f64>(1)?);
    scale.launch(&device, [1, 1], (&mut doubles, (1.0, 1)))?;
    scale.launch(&device, [1, 1], (&singles, (1.0, 1)))?;
    scale.launch(&device, [1, 1], (&mut singles, (1.0f64, 1)))?;
    raw.launch(&device, [1, 1], (&mut singles,))
}
