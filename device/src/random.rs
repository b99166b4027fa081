//! Counter-based random numbers: Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random
//! numbers: as easy as 1, 2, 3" (2011).

use crate::float::Float;
use crate::number::{Number, NumberType};

/// One of a seed's 2^64 independent streams of random numbers. It is not for secrets.
///
/// The bits of every number depend only on the seed, the stream and what was drawn before. So number the
/// streams by the data, as in `Rng::new(seed, row)`, and neither the device nor the launch matters.
#[derive(Clone, Debug)]
pub struct Rng {
    key: [u32; 2],
    stream: u64,
    /// The number of the next block of four words.
    block: u64,
    words: [u32; 4],
    unused: u32,
}

impl Rng {
    /// The start of a stream.
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Self {
        Self::at(seed, stream, 0)
    }

    /// A stream after `4 * block` of its 32-bit words.
    #[inline]
    pub fn at(seed: u64, stream: u64, block: u64) -> Self {
        Self { key: halves(seed), stream, block, words: [0; 4], unused: 0 }
    }

    /// 32 random bits.
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        if self.unused == 0 {
            let ([a, b], [c, d]) = (halves(self.block), halves(self.stream));
            (self.words, self.unused) = (philox([a, b, c, d], self.key), 4);
            self.block = self.block.wrapping_add(1);
        }
        // Shifting, where an index would put the words in local memory.
        let [word, b, c, d] = self.words;
        (self.words, self.unused) = ([b, c, d, 0], self.unused - 1);
        word
    }

    /// 64 random bits: two words, the lower half first.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | u64::from(self.next_u32()) << 32
    }

    /// A number from 0 up to but without 1: the top bits of a word, or of two for `f64`, as a fraction.
    #[inline]
    pub fn uniform<T: Float>(&mut self) -> T {
        let digits = match T::TYPE {
            NumberType::F64 => return ((self.next_u64() >> 11) as f64 / (1u64 << 53) as f64).convert(),
            NumberType::F32 => f32::MANTISSA_DIGITS,
            NumberType::F16 => half::f16::MANTISSA_DIGITS,
            _ => half::bf16::MANTISSA_DIGITS,
        };
        ((self.next_u32() >> (32 - digits)) as f32 / (1u32 << digits) as f32).convert()
    }

    /// A number from the standard normal distribution: the first of [`normal_pair`](Self::normal_pair).
    #[inline]
    pub fn normal<T: Float>(&mut self) -> T {
        self.normal_pair()[0]
    }

    /// Two independent normal numbers, by Box and Muller's transform of two uniform ones: the radius
    /// `sqrt(-2 ln(1 - u))`, times the cosine and the sine of `2π v`.
    #[inline]
    pub fn normal_pair<T: Float>(&mut self) -> [T; 2] {
        if T::TYPE == NumberType::F64 {
            box_muller::<f64, 11>(self.uniform(), self.uniform()).map(Number::convert)
        } else {
            box_muller::<f32, 5>(self.uniform(), self.uniform()).map(Number::convert)
        }
    }
}

#[inline(always)]
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[inline]
fn philox(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [low_a, high_a] = halves(0xD251_1F53 * u64::from(words[0]));
        let [low_b, high_b] = halves(0xCD9E_8D57 * u64::from(words[2]));
        words = [high_b ^ words[1] ^ key[0], low_b, high_a ^ words[3] ^ key[1], low_a];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// Each device's own logarithm and sine round differently, so these are series of `TERMS` terms, in
/// operations that IEEE 754 fixes.
#[inline(always)]
fn box_muller<T: Float, const TERMS: usize>(u: T, v: T) -> [T; 2] {
    use core::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};
    let series = |x: T, coefficient: fn(usize) -> f64| {
        (0..TERMS).rev().fold(T::ZERO, |sum, k| sum * x + T::of(coefficient(k)))
    };

    // 1 - u = m · 2^exponent with m from √½ to √2, and ln m = 2 atanh((m - 1) / (m + 1)).
    let x = T::ONE - u;
    let exponent = (x.convert::<f64>().to_bits() as i64 - FRAC_1_SQRT_2.to_bits() as i64) >> 52;
    let m = x * (1u64 << -exponent).convert();
    let s = (m - T::ONE) / (m + T::ONE);
    let ln = exponent.convert::<T>() * T::of(LN_2) + s * series(s * s, |k| 2.0 / (2 * k + 1) as f64);
    let radius = (T::of(-2.0) * ln).abs().sqrt();

    // The angle is a whole number of quarter turns, and at most an eighth of a turn more or less.
    let quarters = (v * T::of(4.0)).round_ties_even();
    let a = (v * T::of(4.0) - quarters) * T::of(FRAC_PI_2);
    let cos = series(-a * a, |k| inverse_factorial(2 * k));
    let sin = a * series(-a * a, |k| inverse_factorial(2 * k + 1));
    let [cos, sin] = match quarters.convert::<u32>() % 4 {
        0 => [cos, sin],
        1 => [-sin, cos],
        2 => [-cos, -sin],
        _ => [sin, -cos],
    };
    [radius * cos, radius * sin]
}

#[inline(always)]
fn inverse_factorial(n: usize) -> f64 {
    1.0 / (1..n + 1).fold(1.0, |product, k| product * k as f64)
}
