//! The record layouts of the conformance cases, and kernels on records.

use ndcuda::kernel::*;

macro_rules! records {
    ($(#[$layout:meta] $name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Record)]
        #[$layout]
        pub struct $name { $(pub $field: $type),* }
    )*};
}
records! {
    #[repr(C)] Pair { a: i32, b: f32 }
    #[repr(C)] Mixed { a: f64, b: i32, c: c64, d: Text<5> }
    #[repr(C)] WithVec { g: i32, h: [f32; 2] }
    #[repr(C, packed)] WithMat { i: i32, j: [[f32; 3]; 3] }
    #[repr(C, packed)] Nested { x: i32, y: WithMat }
    #[repr(C, packed)] With3x2 { i: i32, j: [[f32; 2]; 3] }
    #[repr(C)] Padded { flag: Bool, weight: f64, half: f16 }
    #[repr(C, packed)] Odd { tag: u8, value: f64, counts: [u16; 2] }
}

#[kernel]
pub fn swap_pair(pair: ViewMut<Pair, 0>) {
    let Pair { a, b } = pair.read();
    pair.write(Pair { a: b as i32, b: a as f32 });
}

#[kernel]
pub fn update_odd(records: ViewMut<Odd, 1>, extra: Odd) {
    for i in thread::grid_stride(records.len()) {
        records.set_field(i, Odd::value, records.get_field(i, Odd::value) + extra.value);
        records.set_field(i, Odd::counts.at(1), records.get(i).tag.into());
    }
}

#[kernel]
pub fn exchange(left: ViewMut<f64, 1>, right: ViewMut<u16, 1>) {
    for i in thread::grid_stride(left.len()) {
        let old = left.get(i);
        left.set(i, right.get(i).into());
        right.set(i, old as u16);
    }
}

#[kernel]
pub fn double_weights(records: ViewMut<Padded, 1>) {
    let weights = records.field(Padded::weight);
    for i in thread::grid_stride(records.len()) {
        if records.get(i).flag.get() {
            weights.set(i, weights.get(i) * records.get(i).half.to_f64());
        }
    }
}

/// The derives must leave defaults out of their `impl`s.
#[derive(Clone, Copy, Record)]
#[repr(C)]
pub struct Point<T = f32, const D: usize = 3> {
    pub coordinates: [T; D],
}

#[derive(KernelArg)]
pub struct Steps<const N: usize = 2> {
    pub sizes: [u32; N],
}

const _: () = assert!(size_of::<(Point, Steps)>() == 20);
