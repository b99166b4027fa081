//! Gufuncs with scalars: conformance cases GUF-1 to GUF-5, each with a plain and a team body.
//!
//! On typed arrays, GUF-4b must not compile: see `ui/guf_4b.rs`.

use ndcuda::ndarray::{Array1, Array2, ArrayD, arr0, array};
use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::gufuncs::{plain, sixteen, team};
use crate::model::{iota, refused};

cases!(
    guf_1,
    guf_2a,
    guf_2b,
    guf_3a,
    guf_3b,
    guf_3c,
    guf_4a,
    guf_4b,
    guf_5a,
    guf_5b,
    results_stay_on_the_device,
    sixteen_operands
);

/// Runs the statements with `$name` as the plain gufunc, then as the team one.
macro_rules! with_both {
    ($name:ident; $($statements:tt)*) => {{
        { use plain::$name; $($statements)* }
        { use team::$name; $($statements)* }
        Ok(())
    }};
}

fn ints(shape: &[usize]) -> ArrayD<i32> {
    iota(shape, |k| k as i32)
}

fn floats(shape: &[usize]) -> ArrayD<f32> {
    iota(shape, |k| k as f32)
}

fn guf_1(device: &Device) -> Outcome {
    let (x, expected) = (device.to_device(&ints(&[100, 3]))?, Vec::from_iter((0..100).map(|r| 9 * r + 3)));
    with_both! { rowsum;
        let mut supplied = device.empty::<i32>(100)?;
        rowsum.call_into((&x,), (&mut supplied,))?;
        let allocated: DeviceArray<i32> = rowsum.call((&x,))?;
        assert_eq!((allocated.shape(), allocated.device()), (&[100][..], device));
        assert_eq!(supplied.to_vec()?, expected);
        assert_eq!(allocated.to_vec()?, expected);
    }
}

fn guf_2a(device: &Device) -> Outcome {
    with_both! { double; assert_eq!(double.on(device).call((10i64,))?, arr0(20i32).into_dyn()); }
}

fn guf_2b(device: &Device) -> Outcome {
    with_both! { double; assert_eq!(double.on(device).call((&ints(&[10]),))?, iota(&[10], |k| 2 * k as i32)); }
}

fn guf_3a(device: &Device) -> Outcome {
    let (x, expected) =
        (floats(&[5, 2]), array![[0., 3.], [6., 9.], [12., 15.], [18., 21.], [24., 27.]].into_dyn());
    with_both! { axpy; assert_eq!(axpy.on(device).call((2f32, &x, &x))?, expected); }
}

fn guf_3b(device: &Device) -> Outcome {
    let x = floats(&[10]);
    with_both! { axpy; assert_eq!(axpy.on(device).call((2f32, &x, &x))?, iota(&[10], |k| 3.0 * k as f32)); }
}

fn guf_3c(device: &Device) -> Outcome {
    let (x, expected) =
        (floats(&[5, 2]), array![[0., 1.], [4., 6.], [12., 15.], [24., 28.], [40., 45.]].into_dyn());
    with_both! { axpy; assert_eq!(axpy.on(device).call((&floats(&[5]), &x, &x))?, expected); }
}

fn guf_4a(device: &Device) -> Outcome {
    with_both! { scale; assert_eq!(scale.on(device).call((2i64, &ints(&[10])))?, iota(&[10], |k| 2 * k as i32)); }
}

fn guf_4b(device: &Device) -> Outcome {
    let (a, b) = (device.to_device(&2i64)?.into_dyn(), device.to_device(&ints(&[10]))?.into_dyn());
    let message = "`scale` takes (i32, i32), but not (i64, i32), and arrays are never cast silently";
    with_both! { scale; assert_eq!(refused(scale.call_dyn(&[a.view(), b.view()]), message), ndcuda::ErrorKind::Type); }
}

fn guf_5a(device: &Device) -> Outcome {
    with_both! { shift;
        let mut out = Array1::zeros(4);
        shift.on(device).call_into((&[1, 2, 3, 4], &[2]), (&mut out,))?;
        assert_eq!(out, array![3, 4, 5, 6]);
        assert_eq!(shift.on(device).call((&[1, 2, 3, 4], &[2]))?, array![[3, 4, 5, 6]].into_dyn());
    }
}

fn guf_5b(device: &Device) -> Outcome {
    with_both! { shift;
        let mut out = Array2::zeros((2, 4));
        shift.on(device).call_into((&array![[1, 2, 3, 4], [1, 2, 3, 4]], &[2, 10]), (&mut out,))?;
        assert_eq!(out, array![[3, 4, 5, 6], [11, 12, 13, 14]]);
    }
}

fn results_stay_on_the_device(device: &Device) -> Outcome {
    let y = device.to_device(&[2, 10])?;
    with_both! { shift;
        let result: DeviceArray<i32> = shift.call((&[1, 2, 3], &y))?;
        assert_eq!((result.device(), result.to_vec()?), (device, vec![3, 4, 5, 11, 12, 13]));
        assert_eq!(shift.call((&result, -1))?.to_vec()?, [2, 3, 4, 10, 11, 12]);
    }
}

fn sixteen_operands(device: &Device) -> Outcome {
    let x = device.to_device(&[1, 2])?;
    let (a, b, c, d) = sixteen.call((&x, 10, &[100, 200], 0, 0, 0, 0, 0, 0, 0, &x, x.view().flip(0)?))?;
    // The weighted sums are 1 + 20 + 300 + 11 + 24 and 2 + 20 + 600 + 22 + 12.
    assert_eq!(
        [a.to_vec()?, b.to_vec()?, c.to_vec()?, d.to_vec()?],
        [[357, 658], [366, 666], [456, 856], [356, 656]]
    );
    Ok(())
}
