use ndcuda::kernel::*;

#[derive(Clone, Copy, Record)]
struct NoLayout {
    a: u8,
}

#[derive(Clone, Copy, Record)]
#[repr(C)]
struct NotAnyBits {
    flag: bool,
}

#[derive(Clone, Copy, Record)]
#[repr(C)]
struct Unnamed(u8);

fn main() {}
