//! Steps a cloud of bodies, stored as records, under gravity.

mod kernels;

use std::f32::consts::TAU;

use kernels::{Body, SOFTENING, step};
use ndcuda::prelude::*;

fn main() -> ndcuda::Result<()> {
    let (device, count, dt) = (Device::auto()?, 1000, 0.01);
    let on_ring = |k: usize| {
        let (sin, cos) = (TAU * k as f32 / count as f32).sin_cos();
        Body { position: [cos, sin, 0.0], mass: 1.0 / count as f32, velocity: [0.0, 0.0, 1.0] }
    };
    let bodies = device.to_device(&(0..count).map(on_ring).collect::<Vec<_>>())?;

    // The first operand gives each row one body, and the second is broadcast whole to every row.
    let moved = step.call((&bodies, &bodies, dt))?;

    // On a ring, each body is pulled straight to the centre, by a sum over the chords.
    let chords = (0..count).map(|k| 2.0 - 2.0 * (TAU * k as f32 / count as f32).cos());
    let pull = chords.map(|square| square / 2.0 / (square + SOFTENING).powf(1.5)).sum::<f32>() / count as f32;
    for Body { position, velocity: [x, y, z], .. } in moved.to_vec()? {
        let inwards = -(x * position[0] + y * position[1]);
        assert!((inwards / (pull * dt) - 1.0).abs() < 1e-3 && z == 1.0 && position[2] == dt);
    }
    println!("Moved {count} bodies on {device}. The first is {:?}", moved.get(0)?);
    Ok(())
}
