//! Array and tuple kernel arguments: conformance cases ARG-1 to ARG-11, and the limits.

use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::arguments::*;

cases!(
    arg_1,
    arg_2,
    arg_3,
    arg_4,
    arg_5,
    arg_6,
    arg_7,
    arg_8,
    arg_9,
    arg_10,
    arg_11,
    named_tuples_hold_arrays,
    named_tuples_hold_pointers,
    any_alignment_arrives_intact,
    thirty_two_arguments
);

const ONE: [usize; 2] = [1, 1];

fn arg_1(device: &Device) -> Outcome {
    let (x, mut y) = (Vec::from_iter((0..10).map(f64::from)), vec![0.0; 10]);
    through_helper.launch(device, [10, 1], (&x, &mut y))?;
    assert_eq!(y, x);
    Ok(())
}

fn arg_2(device: &Device) -> Outcome {
    let mut r = [0; 3];
    triple.launch(device, ONE, (&mut r, (1, 2, 3)))?;
    assert_eq!(r, [1, 2, 3]);
    Ok(())
}

fn arg_3(device: &Device) -> Outcome {
    let (mut r1, mut r2) = ([0; 3], [0.0; 3]);
    mixed.launch(device, ONE, (&mut r1, &mut r2, (1, 2, 3, 4.5, 5.5, 6.5)))?;
    assert_eq!((r1, r2), ([1, 2, 3], [4.5, 5.5, 6.5]));
    Ok(())
}

fn arg_4(device: &Device) -> Outcome {
    let mut r = [0; 2];
    named.launch(device, ONE, (&mut r, Point { x: 1, y: 2 }))?;
    assert_eq!(r, [1, 2]);
    Ok(())
}

fn arg_5(device: &Device) -> Outcome {
    let (mut r1, mut r2) = ([0; 2], [0.0]);
    named_mixed.launch(device, ONE, (&mut r1, &mut r2, Polar { x: 1, y: 2, r: 2.236 }))?;
    assert_eq!((r1, r2), ([1, 2], [2.236]));
    Ok(())
}

fn arg_6(device: &Device) -> Outcome {
    let mut r = [1];
    empty.launch(device, ONE, (&mut r, ()))?;
    assert_eq!(r, [0]);
    Ok(())
}

fn arg_7(device: &Device) -> Outcome {
    let mut r = [1, 1];
    empties.launch(device, ONE, (&mut r, ((), (), ())))?;
    assert_eq!(r, [3, 0]);
    Ok(())
}

fn arg_8(device: &Device) -> Outcome {
    let mut r = [1; 9];
    nested.launch(device, ONE, (&mut r, ((), (5, 6), (8, 9, 10))))?;
    assert_eq!(r, [3, 0, 2, 3, 5, 6, 8, 9, 10]);
    Ok(())
}

fn arg_9(device: &Device) -> Outcome {
    let mut r = [1; 9];
    lopsided.launch(device, ONE, (&mut r, ((6, 5, 4), 7)))?;
    assert_eq!(r, [2, 3, 6, 5, 4, 7, 1, 1, 1]);
    Ok(())
}

fn arg_10(device: &Device) -> Outcome {
    let mut sum = [0.0; 10];
    add.launch(device, [1, 10], ((&mut sum, &[1.0; 10], &[3.0; 10]),))?;
    assert_eq!(sum, [4.0; 10]);
    Ok(())
}

fn arg_11(device: &Device) -> Outcome {
    let mut r = [0; 5];
    array_in_tuple.launch(device, ONE, (&mut r, (&[0, 2], 10, (4, 3))))?;
    assert_eq!(r, [0, 2, 10, 4, 3]);
    Ok(())
}

fn named_tuples_hold_arrays(device: &Device) -> Outcome {
    let (x, mut y) =
        (device.to_device(&[1.0, 2.0, 3.0])?, ndcuda::ndarray::array![10.0, 0.0, 20.0, 0.0, 30.0]);
    let arguments = AxpyArgs { a: 2.0, x: x.view().flip(0)?, y: y.slice_mut(ndcuda::ndarray::s![..;2]) };
    named_arrays.launch(device, [1, 32], (arguments, [&x, &x]))?;
    assert_eq!(y.to_vec(), [17.0, 0.0, 28.0, 0.0, 41.0]);
    Ok(())
}

fn named_tuples_hold_pointers(device: &Device) -> Outcome {
    let mut to = [0];
    // SAFETY: each array has an element.
    unsafe { copy_one.launch_unchecked(device, [1, 1], (EndsArgs { from: &[7], to: &mut to },))? };
    assert_eq!(to, [7]);
    Ok(())
}

fn any_alignment_arrives_intact(device: &Device) -> Outcome {
    let mut out = [0; 7];
    alignments.launch(
        device,
        ONE,
        (&mut out, true, 5 << 64 | 6, 7, Overaligned { value: 8 }, f16::ONE, '€'),
    )?;
    assert_eq!(out, [1, 5, 6, 7, 8, 0x3c00, 0x20ac]);
    Ok(())
}

#[rustfmt::skip]
fn thirty_two_arguments(device: &Device) -> Outcome {
    let mut out = vec![0; 31];
    thirty_two.launch(device, ONE, (
        &mut out, 1, 2, 3, 4, &[5], 6, 7, 8, 9, &[10], 11, 12, 13, 14, &[15],
        16, 17, 18, 19, &[20], 21, 22, 23, 24, &[25], 26, 27, 28, 29, &[30], 31,
    ))?;
    assert_eq!(out, Vec::from_iter(1..=31));
    Ok(())
}
