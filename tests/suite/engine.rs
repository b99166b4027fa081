//! Every variant and team size of the gufunc engine, against sequential loops on the host.

use std::collections::BTreeSet;

use fastrand::Rng;
use ndcuda::kernel::{Number, Real};
use ndcuda::ndarray::{Array2, Array3, ArrayD};
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, ErrorKind};

use crate::Outcome;
use crate::copies::Embedding;
use crate::kernels::arguments::Overaligned;
use crate::kernels::engine::*;
use crate::kernels::records::{Odd, Padded};
use crate::model::{assert_same, iota, random_shape, refused, sized};

cases!(
    long_columns_in_and_out, teams_of_every_size, inputs_in_f_order, teams_on_any_layout, plain_bodies_on_any_layout, small_vectors, small_matrices, ufuncs_on_any_layout,
    ufuncs_on_transposes, plain_bodies_on_crossed_operands, ufuncs_on_records, windows_follow_any_access, more_loop_axes_than_a_launch_takes,
    heavy_bodies, host_arrays_in_all_pairs, scans_of_large_values, cores_of_three_axes, elements_of_odd_size_and_alignment,
    transposes_of_other_widths, ufuncs_on_large_broadcasts, short_rows_on_many_axes, extremes_of_small_signed_integers;
    alone: host_arrays_stay_within_a_budget, a_panic_does_not_hang_a_large_team
);

/// Random values in a buffer on the device, where `embedding` says, and the same values in C order.
struct Operand<T> {
    embedding: Embedding,
    buffer: DeviceArray<u8>,
    values: Vec<T>,
}

impl<T: Real + bytemuck::Pod> Operand<T> {
    fn new(device: &Device, random: &mut Rng, embedding: Embedding) -> ndcuda::Result<Self> {
        let bytes = embedding.buffer(random, size_of::<T>());
        let values = embedding
            .offsets(size_of::<T>())
            .into_iter()
            .map(|at| bytemuck::pod_read_unaligned(&bytes[at..at + size_of::<T>()]));
        Ok(Self { values: values.collect(), buffer: device.to_device(&bytes)?, embedding })
    }

    fn dense(device: &Device, random: &mut Rng, shape: &[usize]) -> ndcuda::Result<Self> {
        Self::new(device, random, Embedding::dense(shape, 0..shape.len()))
    }

    fn random(
        device: &Device,
        random: &mut Rng,
        shape: &[usize],
        may_broadcast: bool,
    ) -> ndcuda::Result<Self> {
        let embedding = Embedding::random(random, shape, may_broadcast);
        if random.usize(..3) == 0 {
            Self::dense(device, random, shape)
        } else {
            Self::new(device, random, embedding)
        }
    }

    fn view(&self) -> ndcuda::Result<DeviceView<'_, T>> {
        self.embedding.view(self.buffer.view())?.broadcast_to(&self.embedding.shape)
    }

    /// Has `write` change the elements, and checks them and every byte around them.
    fn check(
        mut self,
        expected: &[T],
        write: impl FnOnce(DeviceViewMut<T>) -> ndcuda::Result<()>,
    ) -> Outcome {
        let mut bytes = self.buffer.to_vec()?;
        for (at, value) in self.embedding.offsets(size_of::<T>()).into_iter().zip(expected) {
            bytes[at..at + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
        }
        write(self.embedding.view(self.buffer.view_mut())?)?;
        assert_same(&self.buffer.to_vec()?, &bytes, &self.embedding);
        Ok(())
    }
}

/// Runs `collectives` on an operand, checks its results, and gives the team's size.
macro_rules! check_collectives {
    ($x:expr) => {{
        let (x, n) = (&$x, $x.embedding.shape[$x.embedding.shape.len() - 1]);
        let (centred, composed, sums, extremes, places, sizes) = collectives.call((x.view()?,))?;
        let (centred, composed, sums, extremes, places) =
            (centred.to_vec()?, composed.to_vec()?, sums.to_vec()?, extremes.to_vec()?, places.to_vec()?);
        for (r, row) in x.values.chunks(n).enumerate() {
            let (high, low) =
                (row.iter().fold(row[0], |a, &b| a.max(b)), row.iter().fold(row[0], |a, &b| a.min(b)));
            let (extreme, case) = (if row[0] % 2 == 0 { high } else { low }, (&x.embedding, r));
            let first = |wanted| row.iter().take_while(|&&value| value != wanted).count();
            let place = (first(high) * n + first(low)) as u64;
            assert_eq!(
                (sums[r], extremes[r], places[r]),
                (row.iter().map(|&value| u64::from(value)).sum(), extreme, place),
                "{case:?}"
            );
            let mut so_far = Affine::IDENTITY;
            for (i, &value) in row.iter().enumerate() {
                so_far = so_far.then(Affine::of(value.into()));
                assert_eq!(
                    (centred[r * n + i], composed[r * n + i]),
                    (value.wrapping_add(extreme), so_far),
                    "{case:?}, element {i}"
                );
            }
        }
        sizes.to_vec()?[0]
    }};
}

fn teams_of_every_size(device: &Device) -> Outcome {
    let (mut random, mut sizes) = (Rng::with_seed(1), BTreeSet::new());
    for n in [
        1,
        3,
        7,
        12,
        16,
        31,
        50,
        64,
        128,
        129,
        256,
        500,
        1024,
        1025,
        600,
        2000,
        4096,
        20_001,
        sized(device, 50_003, 3_000_001),
    ] {
        for rows in [1, 5, sized(device, 5_000, 1_200_000) / n + 1] {
            for order in [[0, 1], [1, 0]] {
                let x = Operand::<u32>::new(device, &mut random, Embedding::dense(&[rows, n], order))?;
                sizes.insert(check_collectives!(x));
            }
        }
    }
    // More long rows than there is room for at once, so that teams take turns. The largest core, of
    // 104 KB, calls for three blocks.
    let x = Operand::<u32>::dense(device, &mut random, &[sized(device, 7, 600), 13_001])?;
    assert_eq!(check_collectives!(x), if device.kind() == DeviceKind::Cpu { 1 } else { 3 * 256 });
    if device.kind() == DeviceKind::Cpu {
        // A core for each MiB of the largest operand.
        let x = Operand::<u32>::dense(device, &mut random, &[270_001])?;
        assert_eq!(check_collectives!(x) as usize, device.properties().multiprocessors.min(2));
    } else {
        assert!((0..=8).all(|power| sizes.contains(&(1 << power))) && sizes.last() > Some(&256), "{sizes:?}");
    }
    Ok(())
}

fn random_rows(device: &Device, random: &mut Rng) -> Vec<usize> {
    let (ndim, len) = (random.usize(1..=3), sized(device, 4000, 3_000_000) >> random.usize(..3).pow(3));
    random_shape(random, ndim, len)
}

fn inputs_in_f_order(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(11);
    let (long, many) = (sized(device, 200, 16_000), sized(device, 5, 50));
    for shape in [
        &[long, 601][..],
        &[3, long / 3, 1101],
        &[9, 1500],
        // The CPU transposes the first of these in pieces, and its cores share the columns of the second.
        &[400, 1101],
        &[3, if device.kind() == DeviceKind::Simulator { 2001 } else { 270_001 }],
        &[many, 7, 11, 13, 5],
        &[40, many, 70, 3],
        &[500, many, 3, 9],
    ] {
        let x = Operand::<u32>::new(device, &mut random, Embedding::dense(shape, (0..shape.len()).rev()))?;
        check_collectives!(x);
    }
    Ok(())
}

fn long_columns_in_and_out(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(14);
    // The CPU takes the first through buffers, in several boxes.
    for (long, columns) in [(45, 3001), (1101, 3), (1101, 70), (1101, sized(device, 400, 4000))] {
        let mut operand =
            || Operand::<u32>::new(device, &mut random, Embedding::dense(&[columns, long], [1, 0]));
        let (x, out, host) = (operand()?, operand()?, iota(&[long, columns], |k| k));
        let expected = recurrence_on_host(&x.values, out.values.clone(), long);
        out.check(&expected, |out| recurrence.call_into((x.view()?, 7), (out,)))?;

        let mut expected = host.mapv(u64::from);
        expected.accumulate_axis_inplace(ndcuda::ndarray::Axis(0), |&before, value| *value += before);
        assert!(device.to_device(&host)?.cumsum(0)?.to_ndarray()? == expected, "{columns} columns");
    }
    Ok(())
}

/// What `recurrence` makes of rows of `n`, from a level of 7.
fn recurrence_on_host<T: Real>(x: &[T], mut out: Vec<T>, n: usize) -> Vec<T> {
    for (row, out) in x.chunks(n).zip(out.chunks_mut(n)) {
        let mut level = 7u64;
        for i in 0..n {
            level += row[i].convert::<u64>() + row[n - 1 - i].convert::<u64>();
            out[i] = if row[i].convert::<u64>() % 2 == 0 { level.convert() } else { out[i] };
        }
    }
    out
}

fn teams_on_any_layout(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(2);
    for _ in 0..20 {
        let shape = random_rows(device, &mut random);
        let (bytes, words) = (
            Operand::<u8>::random(device, &mut random, &shape, true)?,
            Operand::<u32>::random(device, &mut random, &shape, true)?,
        );
        let _ = (check_collectives!(bytes), check_collectives!(words));
    }
    Ok(())
}

fn plain_bodies_on_any_layout(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(3);
    macro_rules! check {
        ($T:ty, $shape:expr, $x:expr, $out:expr) => {{
            let (x, out, n): (Operand<$T>, Operand<$T>, _) = ($x?, $out?, $shape[$shape.len() - 1]);
            let expected = recurrence_on_host(&x.values, out.values.clone(), n);
            out.check(&expected, |out| recurrence.call_into((x.view()?, 7), (out,)))?;
        }};
    }
    for _ in 0..40 {
        let shape = random_rows(device, &mut random);
        check!(
            u8,
            shape,
            Operand::random(device, &mut random, &shape, true),
            Operand::random(device, &mut random, &shape, false)
        );
        check!(
            u32,
            shape,
            Operand::random(device, &mut random, &shape, true),
            Operand::random(device, &mut random, &shape, false)
        );
    }
    // Whole warps of long rows that start anywhere in a sector, and run either way.
    for (n, steps) in [(2101, [1, 1]), (2113, [-1, 1]), (2143, [1, -1])] {
        let shape = [sized(device, 35, 1000), n];
        let [x, out] = steps.map(|step| move || Embedding::dense(&shape, 0..2).flipped(step < 0));
        check!(u8, shape, Operand::new(device, &mut random, x()), Operand::new(device, &mut random, out()));
        check!(u32, shape, Operand::new(device, &mut random, x()), Operand::new(device, &mut random, out()));
    }
    // Into registers, staged with and without padding, and streamed.
    for n in [5, 24, 25, 64, 4004, 4005] {
        let shape = [sized(device, 9000, 2_000_000) / n + 1, n];
        check!(
            u32,
            shape,
            Operand::dense(device, &mut random, &shape),
            Operand::dense(device, &mut random, &shape)
        );
    }
    Ok(())
}

fn short_rows_on_many_axes(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(15);
    for _ in 0..25 {
        let (ndim, n) = (random.usize(2..=5), [1, 2, 3, 8, 13, 32][random.usize(..6)]);
        let shape = [random_shape(&mut random, ndim, sized(device, 5000, 1_500_000) / n), vec![n]].concat();
        let x = Operand::<u8>::random(device, &mut random, &shape, true)?;
        check_collectives!(x);
        let out = Operand::<u8>::random(device, &mut random, &shape, false)?;
        let expected = recurrence_on_host(&x.values, out.values.clone(), n);
        out.check(&expected, |out| recurrence.call_into((x.view()?, 7), (out,)))?;
    }
    Ok(())
}

fn extremes_of_small_signed_integers(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(16);
    macro_rules! check {
        ($T:ty, $shape:expr) => {{
            let x = Operand::<$T>::random(device, &mut random, $shape, true)?;
            let (largest, smallest) = signed_extremes.call((x.view()?,))?;
            let first = |sign: i32| {
                let in_row = |row: &[$T]| (0..row.len()).min_by_key(|&i| sign * i32::from(row[i]));
                Vec::from_iter(x.values.chunks($shape[1]).filter_map(in_row).map(|index| index as u64))
            };
            assert_eq!([largest.to_vec()?, smallest.to_vec()?], [first(-1), first(1)], "{:?}", x.embedding);
        }};
    }
    for n in [1, 2, 50, 300, 3001, 40_003] {
        for _ in 0..3 {
            let shape = &[sized(device, 6000, 600_000) / n + 1, n];
            check!(i8, shape);
            check!(i16, shape);
        }
    }
    Ok(())
}

fn windows_follow_any_access(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(7);
    for (rows, n) in [(sized(device, 70, 3000), 333), (32, 1024), (sized(device, 40, 3000), 601)] {
        let x = Operand::<u32>::dense(device, &mut random, &[rows, n])?;
        let mut expected = Vec::new();
        for x in x.values.chunks(n) {
            let mut out = vec![1u32; n];
            (1..n).for_each(|i| out[i] = out[i - 1].wrapping_add(x[i]));
            for i in 7..n {
                out[i] ^= out[i - 7];
                out[i - 2] = out[i - 2].wrapping_add(x[i]);
            }
            (0..n).step_by(1 + x[1] as usize % 5).for_each(|i| out[x[i] as usize % n] ^= x[n - 1 - i]);
            out.iter_mut().for_each(|value| *value = value.wrapping_mul(3));
            out[..70].iter_mut().for_each(|value| *value = !*value);
            out[35] = out[1] ^ out[63];
            expected.extend(out.iter().map(|value| value.wrapping_add(x[1])));
        }
        let marked = |x: &[u32]| {
            let mut out = Vec::from_iter(0..n as u32);
            (out[0], out[32 + 32 * (x[0] as usize % 2)]) = (1, 2);
            out
        };
        assert_same(
            &out_of_step.call((x.view()?,))?.to_vec()?,
            &Vec::from_iter(x.values.chunks(n).flat_map(marked)),
            n,
        );
        assert_same(&restless.call((x.view()?,))?.to_vec()?, &expected, n);
        Operand::random(device, &mut random, &[rows, n], false)?
            .check(&expected, |out| restless.call_into((x.view()?,), (out,)))?;
    }
    Ok(())
}

fn small_vectors(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(4);
    for n in [1, 2, 3, 8, 9, 16, 23, 24, 25] {
        // Only a large job gets the small variant, so one keeps its size under the sanitizer.
        let len = if n == 9 && matches!(device.kind(), DeviceKind::Cuda(_)) {
            2_200_000
        } else {
            sized(device, 3000, 2_200_000)
        };
        let x = Operand::<u32>::dense(device, &mut random, &[len / n, n])?;
        let middle = |row: &[u32]| *row.to_vec().select_nth_unstable(n / 2).1;
        assert_same(
            &median.call((x.view()?,))?.to_vec()?,
            &x.values.chunks(n).map(middle).collect::<Vec<_>>(),
            n,
        );
    }
    Ok(())
}

fn small_matrices(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(5);
    for [m, n, p] in [[1, 1, 1], [3, 3, 3], [4, 4, 4], [8, 8, 8], [2, 7, 5], [8, 1, 3], [9, 2, 4]] {
        let count = sized(device, 3000, 2_200_000) / (m * n + m * p);
        let (a, b) = (
            Operand::<u32>::dense(device, &mut random, &[count, m, n])?,
            Operand::<u32>::random(device, &mut random, &[count, n, p], true)?,
        );
        let term = |r: usize, i: usize, j: usize, k: usize| {
            a.values[(r * m + i) * n + j].wrapping_mul(b.values[(r * n + j) * p + k])
        };
        let expected = Array3::from_shape_fn((count, m, p), |(r, i, k)| {
            (0..n).fold(0u32, |total, j| total.wrapping_add(term(r, i, j, k)))
        });
        assert_same(
            &product.call((a.view()?, b.view()?))?.to_vec()?,
            &expected.into_raw_vec_and_offset().0,
            [m, n, p],
        );
    }
    Ok(())
}

fn ufuncs_on_any_layout(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(6);
    macro_rules! check {
        ($T:ty, $shape:expr) => {{
            let (a, b) = (
                Operand::<$T>::random(device, &mut random, $shape, true)?,
                Operand::<$T>::random(device, &mut random, $shape, true)?,
            );
            let expected: Vec<_> =
                a.values.iter().zip(&b.values).map(|(a, b)| a.wrapping_add(b.wrapping_mul(2))).collect();
            Operand::random(device, &mut random, $shape, false)?
                .check(&expected, |out| mix.call_into((a.view()?, b.view()?, true), (out,)))?;
        }};
    }
    for _ in 0..60 {
        let (ndim, len) = (random.usize(0..=4), sized(device, 20_000, 2_000_000) >> random.usize(..3).pow(3));
        let shape = random_shape(&mut random, ndim, len);
        check!(u8, &shape);
        check!(u32, &shape);
    }
    let halves = device.to_device(&[0.5, 1024.0].map(f16::from_f32))?;
    assert_eq!(
        mix.call((&halves, 0.25, &[Bool::TRUE, Bool::FALSE]))?.cast::<f32>()?.to_vec()?,
        [1.0, 1024.0]
    );
    Ok(())
}

/// One or both inputs run across the output, beside operands that are dense, strided or broadcast.
fn ufuncs_on_transposes(device: &Device) -> Outcome {
    let (mut random, long) = (Rng::with_seed(12), sized(device, 131, 3001));
    macro_rules! check {
        ($T:ty, $shape:expr) => {{
            let mut reversed =
                || Operand::<$T>::new(device, &mut random, Embedding::dense($shape, (0..$shape.len()).rev()));
            let (a, alike) = (reversed()?, reversed()?);
            for b in [
                alike,
                Operand::dense(device, &mut random, $shape)?,
                Operand::random(device, &mut random, $shape, true)?,
            ] {
                let expected =
                    Vec::from_iter(a.values.iter().zip(&b.values).map(|(a, b)| a.wrapping_add(*b)));
                Operand::random(device, &mut random, $shape, false)?
                    .check(&expected, |out| mix.call_into((a.view()?, b.view()?, false), (out,)))?;
            }
        }};
    }
    for shape in [&[long, 203][..], &[256, 384], &[3, 9 * long], &[9 * long, 3], &[3, long, 7, 2, 5]] {
        check!(u8, shape);
        check!(u32, shape);
    }
    Ok(())
}

/// The loop axes of the two inputs are in different orders, so that tiles are cut both ways.
fn plain_bodies_on_crossed_operands(device: &Device) -> Outcome {
    let (mut random, long) = (Rng::with_seed(13), sized(device, 37, 9001));
    for (order, loops) in
        [([4, 3, 2, 1, 0], [long, 3, 11]), ([2, 1, 0, 3, 4], [2, long, 19]), ([1, 0, 2, 4, 3], [17, 2, long])]
    {
        let shape = [&loops[..], &[2, 2]].concat();
        let a = Operand::<u32>::new(device, &mut random, Embedding::dense(&shape, order))?;
        let b = Operand::<u32>::dense(device, &mut random, &shape)?;
        let term = |at: usize, j: usize| {
            a.values[at / 2 * 2 + j].wrapping_mul(b.values[at / 4 * 4 + 2 * j + at % 2])
        };
        let expected = Vec::from_iter((0..a.values.len()).map(|at| term(at, 0).wrapping_add(term(at, 1))));
        Operand::random(device, &mut random, &shape, false)?
            .check(&expected, |out| product.call_into((a.view()?, b.view()?), (out,)))?;
    }
    Ok(())
}

fn transposes_of_other_widths(device: &Device) -> Outcome {
    let host = iota(&[sized(device, 131, 3001), 203], |k| (k % 997) as f32);
    let x = device.to_device(&host)?;
    let (halves, pairs) = (x.cast::<f16>()?.transpose(), x.cast::<c128>()?.transpose());
    let expected = Vec::from_iter(host.t().iter().map(|x| x + 3.0));
    assert_same(&mix.call((&halves, 3, false))?.cast::<f32>()?.to_vec()?, &expected, "f16");
    assert_same(&mix.call((&pairs, 3, false))?.cast::<f32>()?.to_vec()?, &expected, "c128");
    let expected = Vec::from_iter(host.t().iter().map(|&x| Bool::from(x < 400.0)));
    assert_same(&ndcuda::ops::less(x.transpose(), 400)?.to_vec()?, &expected, "a narrower output");
    Ok(())
}

/// The blocks that read one part of the row take turns.
fn ufuncs_on_large_broadcasts(device: &Device) -> Outcome {
    let (mut random, len) = (Rng::with_seed(17), 1_048_577);
    let (rows, row) = (
        Operand::<u32>::dense(device, &mut random, &[3, len])?,
        Operand::<u32>::dense(device, &mut random, &[len])?,
    );
    let expected =
        Vec::from_iter(rows.values.iter().zip(row.values.iter().cycle()).map(|(a, b)| a.wrapping_add(*b)));
    assert_same(&mix.call((rows.view()?, row.view()?, false))?.to_vec()?, &expected, len);
    Ok(())
}

fn cores_of_three_axes(device: &Device) -> Outcome {
    let (mut random, shape) = (Rng::with_seed(13), [sized(device, 200, 20_000), 2, 3, 4]);
    for _ in 0..8 {
        let x = Operand::<u32>::random(device, &mut random, &shape, true)?;
        let expected =
            x.values.chunks(12).flat_map(|plane| plane.chunks(4).rev()).collect::<Vec<_>>().concat();
        Operand::random(device, &mut random, &shape, false)?
            .check(&expected, |out| mirror.call_into((x.view()?,), (out,)))?;
    }
    Ok(())
}

fn elements_of_odd_size_and_alignment(device: &Device) -> Outcome {
    let triples = device.to_device(&iota(&[sized(device, 70, 700), 333], |k| [1, k % 333, k / 333]))?;
    let sums = |k: u32| [k % 333 + 1, k % 333 * (k % 333 + 1) / 2, (k % 333 + 1) * (k / 333)];
    assert!(running_triples.call((&triples,))?.to_ndarray()? == iota(triples.shape(), sums));

    for [rows, n] in [[sized(device, 500, 50_000), 3], [1, 40_000]] {
        let host = iota(&[rows, n], |k| Overaligned { value: (k * 7919) as u16 });
        let expected = host.rows().into_iter().map(|row| {
            let weighted: usize = row.iter().enumerate().map(|(i, x)| i * usize::from(x.value)).sum();
            row.iter().fold(0, |top, x| x.value.max(top)).wrapping_add(weighted as u16)
        });
        let found = weigh.call((&device.to_device(&host)?,))?.field(Overaligned::value)?.to_vec()?;
        assert_same(&found, &Vec::from_iter(expected), n);
    }
    Ok(())
}

fn ufuncs_on_records(device: &Device) -> Outcome {
    let records = iota(&[sized(device, 700, 300_000), 3], |k| Odd {
        tag: k as u8,
        value: k.into(),
        counts: [0, (k % 2000) as u16],
    });
    let expected = records.mapv(|odd| Padded {
        flag: (odd.tag > 4).into(),
        weight: odd.value,
        half: f16::from_f32(odd.counts[1].into()),
    });
    let records = device.to_device(&records)?;
    assert!(repack.call((&records,))?.to_ndarray()? == expected);
    assert!(repack.call((records.transpose(),))?.to_ndarray()? == expected.t());
    Ok(())
}

fn more_loop_axes_than_a_launch_takes(device: &Device) -> Outcome {
    let host = iota(&[2; 12], |k| k);
    let x = device.to_device(&host)?;
    assert_eq!(mix.call((&x, x.view().transpose(), false))?.to_ndarray()?, &host + &host.t());
    Ok(())
}

fn heavy_bodies(device: &Device) -> Outcome {
    for (rows, n) in [(sized(device, 70, 5000), 6), (3, 45)] {
        let matrix = |rows: usize, seed: usize| {
            Array2::from_shape_fn((rows, n), |(i, j)| ((i * seed + j * j) % 7) as i64 - 3)
        };
        let (x, y, p, q) = (matrix(rows, 1), matrix(rows, 2), matrix(n, 3), matrix(n, 4));
        let (left, right, total) = heavy.on(device).call((&x, &y, &p, &q, 2, 3, 4, 5, 6))?;
        let expected = x.dot(&p.dot(&q).t()) * 2 + 3;
        assert_eq!(total, (expected.sum_axis(ndcuda::ndarray::Axis(1)) + 6).into_dyn());
        assert_eq!((left, right), (expected.into_dyn(), (y.dot(&p.dot(&q)) * 4 + 5).into_dyn()));
    }
    Ok(())
}

fn scans_of_large_values(device: &Device) -> Outcome {
    let len = sized(device, 3000, 300_000);
    let expected = Vec::from_iter((1..=len as u64).map(|count| std::array::from_fn(|k| (3 * count) << k)));
    assert_same(&running_powers.call((device.full(len, 3)?,))?.to_vec()?, &expected, len);
    Ok(())
}

fn host_arrays_stay_within_a_budget(device: &Device) -> Outcome {
    let (shape, budget) = ([sized(device, 7, 70), 90, 333], sized(device, 100_000, 3_000_000));
    let (a, row) = (iota(&shape, |k| k), iota(&[333], |k| k * k));
    let flags = device.to_device(&iota(&shape[..1], |k| Bool::from(k % 2 == 0)))?.reshape([-1, 1, 1])?;
    let expected = ArrayD::from_shape_fn(&shape[..], |at| a[&at] + row[at[2]] * (2 - at[0] as u32 % 2));
    let (mut out, before) =
        (ArrayD::zeros(&[333, 90, shape[0]][..]).reversed_axes(), device.memory_usage()?.used);

    let peak = std::thread::scope(|scope| {
        let call = scope.spawn(|| mix.memory_budget(budget).call_into((&a, &row, &flags), (&mut out,)));
        let usage = std::iter::from_fn(|| {
            (!call.is_finished()).then(|| device.memory_usage().map(|usage| usage.used))
        });
        let peak = usage.into_iter().try_fold(before, |peak, used| used.map(|used| used.max(peak)))?;
        call.join().expect("the call does not panic").map(|()| peak)
    })?;
    // The pool rounds each allocation up by at most an eighth.
    assert!(peak - before <= budget * 9 / 8 + 4096, "{} bytes were in use", peak - before);
    assert!(out == expected);

    let sums = checked_sum.on(device).memory_budget(1000);
    assert_eq!(sums.call((&iota(&[50, 100], |k| (k / 100) as u8),))?, iota(&[50], |k| u64::from(k) * 100));
    let too_long = sums.call((&iota(&[50, 400], |_| 1),));
    if device.kind() == DeviceKind::Cpu {
        // It reads them where they are.
        assert_eq!(too_long?, iota(&[50], |_| 400));
        return Ok(());
    }
    let kind = refused(too_long, "these host operands need 1224 bytes on the device, and the budget is 1000");
    assert_eq!(kind, ErrorKind::OutOfMemory);
    Ok(())
}

/// The larger budget keeps both inputs on the device, and the smaller neither.
fn host_arrays_in_all_pairs(device: &Device) -> Outcome {
    let (a, b) = (iota(&[70, 1, 5], i64::from), iota(&[90, 5], |k| 7 - i64::from(k)));
    let expected = (&a * &b).sum_axis(ndcuda::ndarray::Axis(2));
    for budget in [9_000, 30_000] {
        let products = crate::kernels::signatures::vecdot.on(device).memory_budget(budget).call((&a, &b))?;
        assert_eq!(products, expected, "a budget of {budget}");
    }
    Ok(())
}

fn a_panic_does_not_hang_a_large_team(device: &Device) -> Outcome {
    let len = sized(device, 1_000_000, 100_000_000);
    let mut x = device.full(len, 1u8)?;
    x.set(len / 3, 255)?;
    let error = checked_sum.call((&x,)).and_then(|sum| sum.read()).expect_err("the marker is there");
    assert!(error.to_string().ends_with("found the marker"), "{error}");
    x.set(len / 3, 2)?;
    assert_eq!(checked_sum.call((&x,))?.read()?, len as u64 + 1);
    Ok(())
}
