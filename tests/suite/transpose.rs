//! Transpose: conformance cases TR-1 to TR-4.

use std::fmt::Debug;

use ndcuda::kernel::Element;
use ndcuda::ndarray::Array2;
use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::records::With3x2;
use crate::model::{assert_same, iota};

cases!(tr_1, tr_2, tr_3, tr_4);

const SHAPES: [(usize, usize); 7] = [(2, 3), (16, 16), (16, 17), (17, 16), (14, 15), (15, 14), (14, 14)];

fn tr_1(device: &Device) -> Outcome {
    fn check<T: Element + PartialEq + Debug>(
        device: &Device,
        m: usize,
        n: usize,
        value: fn(u32) -> T,
    ) -> Outcome {
        let (source, mut transposed) = (device.to_device(&iota(&[m, n], value))?, device.empty::<T>([n, m])?);
        transposed.assign(source.transpose())?;
        let expected: Vec<_> = (0..n).flat_map(|p| (0..m).map(move |q| value((q * n + p) as u32))).collect();
        assert_same(&transposed.to_vec()?, &expected, (m, n));
        Ok(())
    }
    check(device, 6, 5, f64::from)?;
    check(device, 128, 128, |k| c128::from(f64::from(k)))?;
    check(device, 512, 1025, f64::from)
}

fn into_f_order<T: Element + PartialEq + Debug>(
    device: &Device,
    mut value: impl FnMut((usize, usize)) -> T,
) -> Outcome {
    for (m, n) in SHAPES {
        let host = Array2::from_shape_fn((m, n), &mut value);
        let mut transposed = device.empty_like(host.t())?;
        assert_eq!(transposed.byte_strides(), [size_of::<T>() as isize, (size_of::<T>() * n) as isize]);
        transposed.assign(device.to_device(&host)?.transpose())?;
        assert_eq!(transposed.to_ndarray()?, host.t().into_dyn());
        // Into C order as well, where the elements really move.
        assert_eq!(transposed.to_contiguous(Order::C)?.to_ndarray()?, host.t().into_dyn());
    }
    Ok(())
}

fn tr_2(device: &Device) -> Outcome {
    into_f_order(device, |(r, c)| With3x2 {
        i: (r * r + c) as i32,
        j: std::array::from_fn(|u| std::array::from_fn(|v| ((2 * u + v) * r + c) as f32)),
    })
}

fn tr_3(device: &Device) -> Outcome {
    let mut random = fastrand::Rng::with_seed(3);
    into_f_order(device, |_| Bool::from(random.bool()))
}

fn tr_4(device: &Device) -> Outcome {
    let source = device.to_device(&iota(&[10, 12], i64::from))?.slice(s![..;2, ..;2])?;
    assert_eq!((source.shape(), source.byte_strides()), (&[5, 6][..], &[192, 16][..]));
    let view = source.transpose();
    let copy = view.to_contiguous(Order::C)?;
    assert_eq!(
        (view.byte_strides(), copy.shape(), copy.byte_strides()),
        (&[16, 192][..], &[6, 5][..], &[40, 8][..])
    );

    let expected = Array2::from_shape_fn((6, 5), |(p, q)| (24 * q + 2 * p) as i64).into_dyn();
    assert_eq!(copy.to_ndarray()?, expected);
    assert_eq!(view.to_ndarray()?, expected);
    Ok(())
}
