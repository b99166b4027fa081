//! Bodies whose results are exact, for checking every way in which the engine can run one.

use ndcuda::kernel::*;

use super::arguments::Overaligned;
use super::records::{Odd, Padded};

/// The map `x -> scale * x + shift`, in wrapping arithmetic. Composing these is not commutative.
#[derive(Clone, Copy, Debug, PartialEq, Record)]
#[repr(C)]
pub struct Affine {
    pub scale: u32,
    pub shift: u32,
}

impl Affine {
    pub const IDENTITY: Self = Self { scale: 1, shift: 0 };

    pub fn of(value: u32) -> Self {
        Self { scale: value | 1, shift: value }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            scale: self.scale.wrapping_mul(next.scale),
            shift: self.shift.wrapping_mul(next.scale).wrapping_add(next.shift),
        }
    }
}

/// Every collective at once. Rows branch differently, so teams meet at different barriers.
#[gufunc("(n)->(n),(n),(),(),(),()", T = [u8, u32])]
pub fn collectives<T: Real>(
    team: Team,
    x: View<T, 1>,
    centred: TeamOut<T, 1>,
    composed: TeamOut<Affine, 1>,
) -> (u64, T, u64, u32) {
    let extreme =
        if x[0].convert::<u8>() & 1 == 0 { team.max(x) } else { team.reduce(x, team.min(x), T::smaller) };
    team.assign(centred, x.map(|value| value.plus(extreme)));
    team.scan(composed, x.map(|value| Affine::of(value.convert())), Affine::IDENTITY, Affine::then);
    (
        team.sum(x.map(T::convert)),
        extreme,
        (team.argmax(x) * x.len() + team.argmin(x)) as u64,
        team.size() as u32,
    )
}

/// Where the first largest and smallest values are.
#[gufunc("(n)->(),()", T = [i8, i16])]
pub fn signed_extremes<T: Real>(team: Team, x: View<T, 1>) -> (u64, u64) {
    (team.argmax(x) as u64, team.argmin(x) as u64)
}

/// A recurrence that reads its input out of order, and skips the outputs whose input is odd.
#[gufunc("(n),()->(n)", T = [u8, u32])]
pub fn recurrence<T: Real>(x: View<T, 1>, mut level: T, mut out: Out<T, 1>) {
    for i in 0..x.len() {
        level = level.plus(x[i]).plus(x[x.len() - 1 - i]);
        if x[i].convert::<u8>() & 1 == 0 {
            out[i] = level;
        }
    }
}

#[gufunc("(n)->()")]
pub fn median(x: View<u32, 1>, mut out: Out<u32, 0>) {
    for i in 0..x.len() {
        if (0..x.len()).filter(|&j| (x[j], j) < (x[i], i)).count() == x.len() / 2 {
            *out = x[i];
        }
    }
}

#[gufunc("(m,n),(n,p)->(m,p)")]
pub fn product(a: View<u32, 2>, b: View<u32, 2>, mut out: Out<u32, 2>) {
    let ([m, n], [_, p]) = (a.shape(), b.shape());
    for i in 0..m {
        for k in 0..p {
            out[(i, k)] = (0..n).fold(0u32, |total, j| total.wrapping_add(a[(i, j)].wrapping_mul(b[(j, k)])));
        }
    }
}

#[ufunc(T = [u8, u32, f16, bf16, c128])]
pub fn mix<T: Number>(a: T, b: T, doubled: Bool) -> T {
    if doubled.get() { a.plus(b).plus(b) } else { a.plus(b) }
}

#[ufunc]
pub fn repack(record: Odd) -> Padded {
    Padded { flag: (record.tag > 4).into(), weight: record.value, half: record.counts[1].convert() }
}

/// Twelve operands, broadcast matrices and 16 KiB of scratch.
#[gufunc("(n),(n),(n,n),(n,n),(),(),(),(),()->(n),(n),()")]
pub fn heavy(
    x: View<i64, 1>,
    y: View<i64, 1>,
    p: View<i64, 2>,
    q: View<i64, 2>,
    a: i64,
    b: i32,
    c: i16,
    d: i8,
    e: u8,
    mut left: Out<i64, 1>,
    mut right: Out<i64, 1>,
) -> i64 {
    let (n, mut scratch) = (x.len(), [0i64; 2048]);
    for (at, slot) in scratch[..n * n].iter_mut().enumerate() {
        *slot = (0..n).map(|k| p[(at / n, k)] * q[(k, at % n)]).sum();
    }
    for i in 0..n {
        left[i] = a * (0..n).map(|j| scratch[i * n + j] * x[j]).sum::<i64>() + i64::from(b);
        right[i] = i64::from(c) * (0..n).map(|j| scratch[j * n + i] * y[j]).sum::<i64>() + i64::from(d);
    }
    left.iter().sum::<i64>() + i64::from(e)
}

#[gufunc("(n)->()")]
pub fn checked_sum(team: Team, x: View<u8, 1>) -> u64 {
    team.sum(x.map(|value| {
        assert!(value < 255, "found the marker");
        u64::from(value)
    }))
}

/// The largest value that a team can combine.
#[gufunc("(n)->(n)")]
pub fn running_powers(team: Team, x: View<u8, 1>, out: TeamOut<[u64; 8], 1>) {
    let powers = indices(x.len()).map(|i| core::array::from_fn(|k| u64::from(x[i]) << k));
    team.scan(out, powers, [0; 8], |a, b| core::array::from_fn(|k| a[k] + b[k]));
}

/// Uses its output in every way that its window must keep up with, and holds on to a reference to its input.
#[gufunc("(n)->(n)")]
pub fn restless(x: View<u32, 1>, mut out: Out<u32, 1>) {
    let (n, first) = (x.len(), &x[1]);
    out[0] = 1;
    for i in 1..n {
        out[i] = out[i - 1].wrapping_add(x[i]);
    }
    for i in 7..n {
        out[i] ^= out[i - 7];
        out[i - 2] = out[i - 2].wrapping_add(x[i]);
    }
    // Threads part ways here.
    for i in (0..n).step_by(1 + *first as usize % 5) {
        out[x[i] as usize % n] ^= x.get(n - 1 - i);
    }
    for i in (0..n).rev() {
        out[i] = out[i].wrapping_mul(3);
    }
    for i in 0..70 {
        out[i] = !out[i];
    }
    let behind = &out[63];
    if x[0].is_multiple_of(2) {
        _ = out.as_ptr();
    }
    let kept = out[1] ^ *behind;
    out.reborrow().slice(30..)[5] = kept;
    for i in 0..n {
        out[i] = out[i].wrapping_add(*first);
    }
}

/// Leaves some of a warp's threads storing their windows while others load theirs.
#[gufunc("(n)->(n)")]
pub fn out_of_step(x: View<u32, 1>, mut out: Out<u32, 1>) {
    for i in 0..x.len() {
        out[i] = i as u32;
    }
    out[0] = 1;
    out[32 + 32 * (x[0] % 2)] = 2;
}

#[gufunc("(a,b,c)->(a,b,c)")]
pub fn mirror(x: View<u32, 3>, mut out: Out<u32, 3>) {
    let [a, b, c] = x.shape();
    for place in 0..a * b * c {
        let (i, j, k) = (place / c / b, place / c % b, place % c);
        out[(i, b - 1 - j, k)] = x[(i, j, k)];
    }
}

/// Elements that fill no vector.
#[gufunc("(n)->(n)")]
pub fn running_triples(x: View<[u32; 3], 1>, mut out: Out<[u32; 3], 1>) {
    let mut sums = [0; 3];
    for i in 0..x.len() {
        sums = core::array::from_fn(|k| sums[k] + x[i][k]);
        out[i] = sums;
    }
}

/// The largest value, plus the sum of each value times its index, in a type that is aligned beyond a vector.
#[gufunc("(n)->()")]
pub fn weigh(team: Team, x: View<Overaligned, 1>) -> Overaligned {
    let top = team.reduce(x, Overaligned { value: 0 }, |a, b| if a.value > b.value { a } else { b });
    let weighted = team.sum(x.enumerate().map(|(i, x)| x.value.wrapping_mul(i as u16)));
    Overaligned { value: top.value.wrapping_add(weighted) }
}
