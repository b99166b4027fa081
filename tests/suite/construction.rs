//! Making arrays: fills, ranges, casts and joins. The expected values are NumPy's.

use ndcuda::kernel::Number;
use ndcuda::ndarray::array;
use ndcuda::prelude::*;
use ndcuda::{concatenate, stack};

use crate::Outcome;
use crate::model::{assert_same, f_copy, iota, sized};

cases!(
    fills,
    assign_broadcasts,
    ranges,
    casts_follow_numpy,
    casts_between_all_types,
    casts_of_any_view,
    joins
);

fn fills(device: &Device) -> Outcome {
    let len = sized(device, 10_007, 1_000_003);
    assert_same(&device.zeros::<u8>(len)?.to_vec()?, &vec![0; len], "zeros");
    assert_same(&device.full(len, 7u8)?.to_vec()?, &vec![7; len], "bytes");
    assert_same(&device.full(len, [1u8, 2, 3])?.to_vec()?, &vec![[1, 2, 3]; len], "triples");
    assert!(device.zeros::<f32>([2, 0])?.is_empty());

    let model = f_copy(&iota(&[2, 3], f64::from));
    let (zeros, halves) = (device.zeros_like(&model)?, device.full_like(&model, 0.5)?);
    assert_eq!((zeros.byte_strides(), zeros.to_vec()?), (&[8, 16][..], vec![0.0; 6]));
    assert_eq!((halves.byte_strides(), halves.to_vec()?), (&[8, 16][..], vec![0.5; 6]));
    Ok(())
}

fn assign_broadcasts(device: &Device) -> Outcome {
    let mut array = device.empty::<i16>([2, 3])?;
    array.assign(5)?;
    assert_eq!(array.to_vec()?, [5; 6]);
    array.assign(&array![[1], [2]])?;
    assert_eq!(array.to_vec()?, [1, 1, 1, 2, 2, 2]);
    array.assign(device.to_device(&array![[[7, 8, 9]]])?)?;
    assert_eq!(array.to_vec()?, [7, 8, 9, 7, 8, 9]);
    Ok(())
}

fn ranges(device: &Device) -> Outcome {
    assert_eq!(device.arange(2, 11, 3)?.to_vec()?, [2, 5, 8]);
    assert_eq!(device.arange(100i8, -101, -100)?.to_vec()?, [100, 0, -100]);
    assert_eq!(device.arange(u64::MAX - 2, u64::MAX, 1)?.to_vec()?, [u64::MAX - 2, u64::MAX - 1]);
    assert_eq!(device.arange(1.0f32, 0.0, -0.25)?.to_vec()?, [1.0, 0.75, 0.5, 0.25]);
    assert_eq!(device.arange(0.0, 0.35, 0.1)?.to_vec()?, [0.0, 0.1, 0.2, 0.300_000_000_000_000_04]);
    assert_eq!(device.arange(5, 2, 1)?.shape(), [0]);
    for (stop, step, len) in
        [(1.0f32, 0.01, 100), (0.3, 0.1, 3), (10.0, 0.01, 1000), (1e-30, 1e30, 1), (-1.0, 0.1, 0)]
    {
        assert_eq!(device.arange(0.0, stop, step)?.len(), len, "to {stop} by {step}");
    }
    assert_eq!(device.arange(f16::ZERO, f16::ONE, f16::from_f32(0.1))?.len(), 10);
    for (bounds, len, last) in
        [([-2000, 2000, 3], 1334, 1999), ([-2000, 2048, 3], 1350, 2047), ([4096, 0, -3], 1366, 1)]
    {
        let [start, stop, step] = bounds.map(|bound: i32| bound.convert::<f16>());
        let thirds = device.arange(start, stop, step)?;
        assert_eq!((thirds.len(), thirds.get(-1)?.convert::<i32>()), (len, last));
    }
    assert_eq!(device.arange(0f32, 3e10, 1e10)?.to_vec()?, [0.0, 1e10, 2e10]);
    assert_eq!(device.arange(3e10f32, 0.0, -1e10)?.len(), 3);
    assert_eq!(device.arange(1e308, 1.7e308, 5e307)?.to_vec()?, [1e308, 1.5e308]);
    assert!(device.empty::<u8>([usize::MAX, 0]).is_err());
    assert_same(&device.arange(0, 70_001, 1)?.to_vec()?, &Vec::from_iter(0..70_001), "long");
    Ok(())
}

fn casts_follow_numpy(device: &Device) -> Outcome {
    assert_eq!(device.to_device(&[-1i32, 256, 300])?.cast::<u8>()?.to_vec()?, [255, 0, 44]);
    assert_eq!(device.to_device(&[-1.9f64, 2.5, 0.0])?.cast::<i16>()?.to_vec()?, [-1, 2, 0]);
    assert_eq!(
        device.to_device(&[0.0f32, -0.0, 0.1, f32::NAN])?.cast::<Bool>()?.to_vec()?,
        [false, false, true, true]
    );
    assert_eq!(device.to_device(&[c64::new(1.5, 2.0), c64::I])?.cast::<f64>()?.to_vec()?, [1.5, 0.0]);
    assert_eq!(device.to_device(&[c64::I])?.cast::<Bool>()?.to_vec()?, [true]);
    assert_eq!(device.to_device(&[u64::MAX])?.cast::<f32>()?.to_vec()?, [1.844_674_4e19]);
    assert_eq!(device.to_device(&[2u8, 0])?.reinterpret::<Bool>()?.cast::<i32>()?.to_vec()?, [1, 0]);
    // The first is just above a tie, which rounding through `f32` would lose.
    let halves = device.to_device(&[1.0 + 0.5f64.powi(11) + 1e-12, 65520.0, 1e-7, -1e300])?.cast::<f16>()?;
    assert_eq!(halves.reinterpret::<u16>()?.to_vec()?, [0x3c01, 0x7c00, 0x0002, 0xfc00]);
    Ok(())
}

fn casts_between_all_types(device: &Device) -> Outcome {
    let values = Vec::from_iter((0..1037u32).map(|k| (k % 101) as u8));
    let start = device.to_device(&values)?;
    macro_rules! pairs {
        ($($type:ty),*) => { pairs!(@from [$($type),*] $($type),*) };
        (@from $all:tt $($from:ty),*) => { $(pairs!(@to $from $all);)* };
        (@to $from:ty [$($to:ty),*]) => {$(
            assert_same(&start.cast::<$from>()?.cast::<$to>()?.cast::<u8>()?.to_vec()?, &values, stringify!($from $to));
        )*};
    }
    // Just above a tie, which a first rounding to `f64` would make exact.
    let (above, nearest) = ((1i64 << 60) + (1 << 52) + 1, 2f32.powi(60) + 2f32.powi(53));
    assert_eq!(
        device.to_device(&[above, -above])?.cast::<bf16>()?.cast::<f32>()?.to_vec()?,
        [nearest, -nearest]
    );
    assert_eq!(device.to_device(&[above as u64])?.cast::<bf16>()?.to_vec()?, [bf16::from_f32(nearest)]);
    pairs!(i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128);
    Ok(())
}

fn casts_of_any_view(device: &Device) -> Outcome {
    let host = iota(&[9, 40], |k| k as i32);
    let array = device.to_device(&host)?;
    let rows = host.slice(ndcuda::ndarray::s![.., ..37]).mapv(f64::from).into_dyn();
    assert_eq!(array.view().slice(s![.., ..37])?.cast::<f64>()?.to_ndarray()?, rows);
    let stepped = host.slice(ndcuda::ndarray::s![..;-1, 1..;3]).t().mapv(|value| value as f32).into_dyn();
    assert_eq!(array.view().slice(s![..;-1, 1..;3])?.transpose().cast::<f32>()?.to_ndarray()?, stepped);

    let misaligned = device.to_device(&[0u8, 1, 0, 2, 1])?.slice(s![1..])?.reinterpret::<u16>()?;
    assert_eq!(misaligned.cast::<f32>()?.to_vec()?, [1.0, 258.0]);
    Ok(())
}

fn joins(device: &Device) -> Outcome {
    let (a, b) = (device.to_device(&array![[1, 2], [3, 4]])?, device.to_device(&array![[5, 6]])?);
    assert_eq!(
        concatenate(&[a.view(), b.view()], 0)?.to_ndarray()?,
        array![[1, 2], [3, 4], [5, 6]].into_dyn()
    );
    let beside = concatenate(&[b.view().transpose(), a.view().slice(s![.., ..0])?, a.view()], -1)?;
    assert_eq!(beside.to_ndarray()?, array![[5, 1, 2], [6, 3, 4]].into_dyn());
    let stacked = stack(&[a.view(), a.view().transpose()], -1)?;
    assert_eq!(stacked.to_ndarray()?, array![[[1, 1], [2, 3]], [[3, 2], [4, 4]]].into_dyn());
    Ok(())
}
