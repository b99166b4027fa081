//! Selection by data. Literal results are NumPy's.

use fastrand::Rng;
use ndcuda::ndarray::{self, ArrayD, Axis, array};
use ndcuda::ops::{self, select};
use ndcuda::prelude::*;

use crate::Outcome;
use crate::copies::Embedding;
use crate::kernels::records::Odd;
use crate::model::{assert_same, iota, random_shape, refused, sized};

cases!(selecting, taking, masks, taking_from_any_layout, masks_of_any_density, masks_in_any_layout, taking_across_long_rows, joining_any_layouts; alone: bad_index_in_take);

fn record(k: u32) -> Odd {
    Odd { tag: k as u8, value: k.into(), counts: [k as u16, 9] }
}

fn selecting(device: &Device) -> Outcome {
    let x = device.to_device(&array![[1.0, -2.0], [-3.0, 4.0]])?;
    assert_eq!(select(ops::greater(&x, 0)?, x.view().transpose(), 0)?.to_vec()?, [1.0, 0.0, 0.0, 4.0]);
    refused(
        select(&[Bool::FALSE; 3], &x, 0),
        "cannot call `select<u8>` (),(),()->(): loop axis -1 is 3 in `condition` of shape (3,) but 2 in `a` of shape (2, 2)",
    );
    assert_eq!(select(&[Bool::FALSE, Bool::TRUE], x.cast::<c128>()?, c128::I)?.get([1, 0])?, c128::I);

    let (records, condition) = (device.to_device(&iota(&[3], record))?, array![[Bool::TRUE], [Bool::FALSE]]);
    let chosen = select(&condition, &records, &record(7))?;
    assert_eq!((chosen.shape(), chosen.to_vec()?), (&[2, 3][..], [0, 1, 2, 7, 7, 7].map(record).to_vec()));
    Ok(())
}

fn taking(device: &Device) -> Outcome {
    let host = iota(&[4, 500, 6], |k| k);
    let (x, indices) = (device.to_device(&host)?, Vec::from_iter((0..700).map(|k| k * k % 4)));
    for axis in 0..3 {
        let from_the_end: Vec<_> =
            indices.iter().map(|&index| index as i64 - (index % 2 * host.shape()[axis]) as i64).collect();
        assert!(
            x.take(&from_the_end, axis as isize)?.to_ndarray()? == host.select(Axis(axis), &indices),
            "{axis}"
        );
    }
    let bytes = iota(&[6, 70], |k| k as u8);
    let (columns, expected) = (device.to_device(&bytes)?, bytes.t().select(Axis(1), &[5, 0, 0]));
    assert!(columns.view().transpose().take(&[-1, 0, 0], 1)?.to_ndarray()? == expected);
    let records = device.to_device(&iota(&[5], record))?.flip(0)?;
    let taken = records.take(&array![[0, 4], [-2, 0]], 0)?;
    assert_eq!((taken.shape(), taken.to_vec()?), (&[2, 2][..], [4, 0, 1, 4].map(record).to_vec()));
    Ok(())
}

fn bad_index_in_take(device: &Device) -> Outcome {
    for index in [3, -4] {
        let error = device
            .zeros::<f32>(3)?
            .take(&[0, index], 0)
            .and_then(|taken| taken.to_vec())
            .expect_err("it is out of bounds");
        assert!(error.to_string().ends_with(&format!("the len is 3 but the index is {index}")), "{error}");
    }
    Ok(())
}

fn masks(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(3);
    let mask =
        ArrayD::from_shape_simple_fn(&[sized(device, 40, 4000), 333][..], || Bool::from(random.u8(..) < 70));
    let places: Vec<_> = (0..).zip(&mask).filter(|(_, value)| value.get()).map(|(at, _)| at).collect();
    let on_device = device.to_device(&mask)?;
    assert_same(&on_device.flat_nonzero()?.to_vec()?, &places, "flat");
    let coordinates = on_device.nonzero()?;
    assert_same(&coordinates[0].to_vec()?, &places.iter().map(|at| at / 333).collect::<Vec<_>>(), "rows");
    assert_same(&coordinates[1].to_vec()?, &places.iter().map(|at| at % 333).collect::<Vec<_>>(), "columns");
    let records = device.to_device(&iota(mask.shape(), record))?;
    assert_same(
        &records.masked(&on_device)?.to_vec()?,
        &places.iter().map(|&at| record(at as u32)).collect::<Vec<_>>(),
        "records",
    );

    // The padding of a record that fills one word is never written.
    #[derive(Clone, Copy, Debug, PartialEq, ndcuda::kernel::Record)]
    #[repr(C)]
    struct Tagged {
        tag: u8,
        value: u32,
    }
    let tagged = device.zip((Tagged::tag, Tagged::value), (&[1, 2], &[3, 4]))?;
    assert_eq!(tagged.masked(&[Bool::FALSE, Bool::TRUE])?.to_vec()?, [Tagged { tag: 2, value: 4 }]);

    // Any byte but 0 is true, wherever it lies.
    let bytes = Vec::from_iter((0..9001).map(|_| random.u8(..) * random.u8(..2)));
    let (flags, values) = (device.to_device(&bytes)?.reinterpret::<Bool>()?, device.arange(0u32, 9001, 1)?);
    for (start, step) in [(0, 1), (3, 1), (1, 2)] {
        let (flags, values) = (flags.view().slice(s![start..;step])?, values.view().slice(s![start..;step])?);
        let kept =
            Vec::from_iter((start as u32..9001).step_by(step as usize).filter(|&at| bytes[at as usize] != 0));
        assert_same(&values.masked(&flags)?.to_vec()?, &kept, start);
        assert_same(
            &values.cast::<u8>()?.masked(&flags)?.to_vec()?,
            &Vec::from_iter(kept.iter().map(|&at| at as u8)),
            start,
        );
    }

    let x = device.to_device(&array![[1, 2], [3, 4], [5, 6]])?;
    assert_eq!(
        x.masked(&[true, false, true].map(Bool::from))?.to_ndarray()?,
        array![[1, 2], [5, 6]].into_dyn()
    );
    let [line] = &device.to_device(&[false, true, true].map(Bool::from))?.nonzero()?[..] else {
        panic!("one axis")
    };
    assert_eq!(line.to_vec()?, [1, 2]);
    assert_eq!(x.masked(&[Bool::FALSE; 3])?.shape(), [0, 2]);
    refused(
        device.to_device(&Bool::TRUE)?.nonzero(),
        "an array with no axes has no indices: use `flat_nonzero`",
    );
    refused(x.masked(&[Bool::TRUE; 2]), "a mask of shape (2,) does not fit shape (3, 2)");
    Ok(())
}

/// Runs a check with elements of each size of word, and of an odd size.
macro_rules! for_each_size {
    ($check:ident($device:expr, $seed:expr)) => {{
        let random = &mut Rng::with_seed($seed);
        [$check::<1>, $check::<2>, $check::<4>, $check::<8>, $check::<16>, $check::<3>]
            .iter()
            .try_for_each(|check| check($device, random))
    }};
}

fn in_c_order<T: Copy>(array: &ArrayD<T>) -> Vec<T> {
    array.iter().copied().collect()
}

fn taking_from_any_layout(device: &Device) -> Outcome {
    fn check<const SIZE: usize>(device: &Device, random: &mut Rng) -> Outcome {
        for ndim in [1, 1, 2, 2, 2, 3, 3, 4] {
            let len = [12_000, 6000, 40][random.usize(..3)];
            let shape = random_shape(random, ndim, len);
            let (embedding, axis) = (Embedding::random(random, &shape, false), random.usize(..ndim));
            let (buffer, host) = embedding.filled::<SIZE>(device, random)?;
            let indices =
                Vec::from_iter((0..random.usize(1..=2 * shape[axis])).map(|_| random.usize(..shape[axis])));
            let signed = Vec::from_iter(indices.iter().map(|&index| index as i64));
            let taken = embedding.view::<[u8; SIZE], _>(buffer.view())?.take(&signed, axis as isize)?;
            assert_same(&taken.to_vec()?, &in_c_order(&host.select(Axis(axis), &indices)), (embedding, axis));
        }
        Ok(())
    }
    for_each_size!(check(device, 4))
}

fn masks_of_any_density(device: &Device) -> Outcome {
    fn check<const SIZE: usize>(device: &Device, random: &mut Rng) -> Outcome {
        for (number, share) in [1.0, 0.5, 0.01, 0.9, 0.3].into_iter().enumerate() {
            let len = sized(device, 5000, 300_000) + random.usize(..4096);
            let embedding = if number < 3 {
                Embedding::dense(&[len], [0])
            } else {
                Embedding::random(random, &[len], false)
            };
            let (buffer, host) = embedding.filled::<SIZE>(device, random)?;
            let mask = Vec::from_iter((0..len).map(|_| Bool::from(random.f64() < share)));
            let kept = Vec::from_iter(
                host.iter().zip(&mask).filter(|(_, keep)| keep.get()).map(|(&value, _)| value),
            );
            let masked = embedding.view::<[u8; SIZE], _>(buffer.view())?.masked(&mask)?;
            assert_same(&masked.to_vec()?, &kept, (embedding, share));
        }
        Ok(())
    }
    for_each_size!(check(device, 5))
}

fn masks_in_any_layout(device: &Device) -> Outcome {
    fn check<const SIZE: usize>(device: &Device, random: &mut Rng) -> Outcome {
        for columns in [2, 16, 17, 1023, 1024, 1025] {
            let shape = [sized(device, 5000, 100_000) / columns + 1, columns];
            let mut layout = || match random.usize(..4) {
                0 => Embedding::dense(&shape, [1, 0]),
                1 => Embedding::dense(&shape, [0, 1]).flipped(true),
                _ => Embedding::random(random, &shape, true),
            };
            let (values, mask) = (layout(), layout());
            let (buffer, host) = values.filled::<SIZE>(device, random)?;
            let truths = Vec::from_iter(mask.buffer(random, 1).into_iter().map(|byte| byte & 1));
            let offsets = mask.offsets(1);
            let positions = Vec::from_iter((0..offsets.len()).filter(|&k| truths[offsets[k]] == 1));

            let (truths, host) = (device.to_device(&truths)?, in_c_order(&host));
            let view = mask.view::<Bool, _>(truths.view())?.broadcast_to(shape)?;
            let found = view.flat_nonzero()?.to_vec()?;
            assert_same(&found, &Vec::from_iter(positions.iter().map(|&k| k as i64)), &mask);
            let kept = values.view::<[u8; SIZE], _>(buffer.view())?.broadcast_to(shape)?.masked(&view)?;
            assert_same(&kept.to_vec()?, &Vec::from_iter(positions.iter().map(|&k| host[k])), (values, mask));
        }
        Ok(())
    }
    for_each_size!(check(device, 7))
}

/// The source is transposed first.
fn taking_across_long_rows(device: &Device) -> Outcome {
    let host = iota(&[131_073, 9], |k| k as u64);
    let taken = device.to_device(&host)?.transpose().take(&[8, 0, 3], 0)?;
    assert_same(&taken.to_vec()?, &in_c_order(&host.t().select(Axis(0), &[8, 0, 3])), "rows");
    Ok(())
}

fn joining_any_layouts(device: &Device) -> Outcome {
    fn check<const SIZE: usize>(device: &Device, random: &mut Rng) -> Outcome {
        for (count, ndim, dense) in
            [(2, 2, true), (3, 2, false), (19, 2, true), (2, 3, false), (4, 3, true), (3, 1, false)]
        {
            let (mut shape, axis) = (random_shape(random, ndim, 3000), ndim - 1 - random.usize(..ndim) / 2);
            let mut parts = Vec::new();
            for _ in 0..count {
                shape[axis] = random.usize(1..6);
                let embedding = if dense {
                    Embedding::dense(&shape, 0..ndim)
                } else {
                    Embedding::random(random, &shape, false)
                };
                parts.push((embedding.filled::<SIZE>(device, random)?, embedding));
            }
            let views =
                parts.iter().map(|((buffer, _), embedding)| embedding.view::<[u8; SIZE], _>(buffer.view()));
            let joined = ndcuda::concatenate(&views.collect::<ndcuda::Result<Vec<_>>>()?, axis as isize)?;
            let expected = ndarray::concatenate(
                Axis(axis),
                &Vec::from_iter(parts.iter().map(|((_, host), _)| host.view())),
            )?;
            assert_same(&joined.to_vec()?, &in_c_order(&expected), (SIZE, expected.shape(), axis));
        }
        Ok(())
    }
    for_each_size!(check(device, 6))
}
