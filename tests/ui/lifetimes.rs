use ndcuda::kernel::*;
use ndcuda::prelude::*;

#[kernel]
pub fn keep<T: Element>(_forever: View<'static, T, 1>) {}

instantiate!(keep_floats = keep<f32>);

fn use_what_a_graph_borrows(device: &Device, mut x: DeviceArray<f32>) -> ndcuda::Result<()> {
    let mut graph = device.capture(|value: f32| x.fill(value));
    drop(x);
    graph.replay(1.0)
}

fn write_while_another_thread_reads(mut x: DeviceArray<f32>, spawn: impl Fn(&(dyn Fn() + Sync))) {
    let read = || drop(x.sum(None));
    _ = x.fill(1.0);
    spawn(&read);
}

fn main() {}
