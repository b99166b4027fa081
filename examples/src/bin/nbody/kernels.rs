use ndcuda::kernel::*;

#[derive(Clone, Copy, Debug, Record)]
#[repr(C)]
pub struct Body {
    pub position: [f32; 3],
    pub mass: f32,
    pub velocity: [f32; 3],
}

pub const SOFTENING: f32 = 0.01;

/// Moves one body under the pull of all.
#[gufunc("(),(n),()->()")]
pub fn step(mut body: Body, all: View<Body, 1>, dt: f32) -> Body {
    for other in all.iter() {
        let gap = [0, 1, 2].map(|k| other.position[k] - body.position[k]);
        let square = gap.iter().fold(SOFTENING, |sum, gap| sum + gap * gap);
        let pull = dt * other.mass / (square * square.sqrt());
        body.velocity = [0, 1, 2].map(|k| body.velocity[k] + pull * gap[k]);
    }
    body.position = [0, 1, 2].map(|k| body.position[k] + dt * body.velocity[k]);
    body
}
