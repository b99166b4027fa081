//! Kernels that write down the arguments that they were given.

use ndcuda::kernel::*;

/// Rust has no `len` for tuples, so the type supplies it.
trait Tuple {
    const LEN: i64;
}
impl Tuple for () {
    const LEN: i64 = 0;
}
impl<A, B> Tuple for (A, B) {
    const LEN: i64 = 2;
}
impl<A, B, C> Tuple for (A, B, C) {
    const LEN: i64 = 3;
}

fn len<T: Tuple>(_: &T) -> i64 {
    T::LEN
}

fn store<T: Element>(out: ViewMut<T, 1>, values: &[T]) {
    values.iter().enumerate().for_each(|(i, &value)| out.set(i, value));
}

fn element(array: &impl Indexed<f64, 1>, index: usize) -> f64 {
    array.at(index)
}

#[derive(KernelArg)]
pub struct Point {
    pub x: i64,
    pub y: i64,
}

#[derive(KernelArg)]
pub struct Polar {
    pub x: i64,
    pub y: i64,
    pub r: f64,
}

#[derive(KernelArg)]
pub struct Axpy<'a> {
    pub a: f32,
    pub x: View<'a, f32, 1>,
    pub y: ViewMut<'a, f32, 1>,
}

#[derive(Clone, Copy, Record)]
#[repr(C, align(64))]
pub struct Overaligned {
    pub value: u16,
}

#[derive(KernelArg)]
pub struct Ends {
    pub from: *const u16,
    pub to: *mut u16,
}

/// # Safety
/// Each end must have an element.
#[kernel]
pub unsafe fn copy_one(Ends { from, to }: Ends) {
    // SAFETY: passed on to the caller.
    unsafe { to.write(from.read()) }
}

#[kernel]
pub fn through_helper(x: View<f64, 1>, y: ViewMut<f64, 1>) {
    let i = thread::index_1d();
    y.set(i, element(&x, i));
}

#[kernel]
pub fn triple(r: ViewMut<i64, 1>, t: (i64, i64, i64)) {
    store(r, &[t.0, t.1, t.2]);
}

#[kernel]
pub fn mixed(r1: ViewMut<i64, 1>, r2: ViewMut<f64, 1>, t: (i64, i64, i64, f64, f64, f64)) {
    store(r1, &[t.0, t.1, t.2]);
    store(r2, &[t.3, t.4, t.5]);
}

#[kernel]
pub fn named(r: ViewMut<i64, 1>, t: Point) {
    store(r, &[t.x, t.y]);
}

#[kernel]
pub fn named_mixed(r1: ViewMut<i64, 1>, r2: ViewMut<f64, 1>, t: Polar) {
    store(r1, &[t.x, t.y]);
    r2.set(0, t.r);
}

#[kernel]
pub fn empty(r: ViewMut<i64, 1>, t: ()) {
    r.set(0, len(&t));
}

#[kernel]
pub fn empties(r: ViewMut<i64, 1>, t: ((), (), ())) {
    store(r, &[len(&t), len(&t.0)]);
}

#[kernel]
pub fn nested(r: ViewMut<i64, 1>, t: ((), (i64, i64), (i64, i64, i64))) {
    let (first, (a, b), (c, d, e)) = t;
    store(r, &[len(&t), len(&first), len(&t.1), len(&t.2), a, b, c, d, e]);
}

#[kernel]
pub fn lopsided(r: ViewMut<i64, 1>, t: ((i64, i64, i64), i64)) {
    let ((a, b, c), d) = t;
    store(r, &[len(&t), len(&t.0), a, b, c, d]);
}

#[kernel]
pub fn add((out, a, b): (ViewMut<f64, 1>, View<f64, 1>, View<f64, 1>)) {
    let i = thread::index_1d();
    if i < out.len() {
        out.set(i, a.get(i) + b.get(i));
    }
}

#[kernel]
pub fn array_in_tuple(r: ViewMut<i64, 1>, t: (View<i64, 1>, i64, (i64, i64))) {
    store(r, &[t.0[0], t.0[1], t.1, t.2.0, t.2.1]);
}

#[kernel]
pub fn named_arrays(Axpy { a, x, y }: Axpy, others: [View<f32, 1>; 2]) {
    for i in thread::grid_stride(y.len()) {
        y.set(i, a * x[i] + y.get(i) + others[0][i] * others[1][i]);
    }
}

#[kernel]
pub fn alignments(
    out: ViewMut<u64, 1>,
    flag: bool,
    wide: u128,
    byte: u8,
    far: Overaligned,
    half: f16,
    letter: char,
) {
    store(
        out,
        &[
            flag.into(),
            (wide >> 64) as u64,
            wide as u64,
            byte.into(),
            far.value.into(),
            half.to_bits().into(),
            letter.into(),
        ],
    );
}

#[kernel]
#[rustfmt::skip]
pub fn thirty_two(
    out: ViewMut<i64, 1>, a: i8, b: i64, c: i16, d: i32, e: View<i64, 1>, f: i8, g: i64, h: i16, i: i32, j: View<i64, 1>,
    k: i8, l: i64, m: i16, n: i32, o: View<i64, 1>, p: i8, q: i64, r: i16, s: i32, t: View<i64, 1>,
    u: i8, v: i64, w: i16, x: i32, y: View<i64, 1>, z: i8, aa: i64, bb: i16, cc: i32, dd: View<i64, 1>, ee: i8,
) {
    store(out, &[
        a.into(), b, c.into(), d.into(), e[0], f.into(), g, h.into(), i.into(), j[0], k.into(), l, m.into(), n.into(), o[0],
        p.into(), q, r.into(), s.into(), t[0], u.into(), v, w.into(), x.into(), y[0], z.into(), aa, bb.into(), cc.into(), dd[0], ee.into(),
    ]);
}

#[kernel]
pub fn oversized(_table: [u64; 520]) {}
