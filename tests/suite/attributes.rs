//! Contiguity, ravel and reshape: conformance cases ATTR-1 to ATTR-11.

use ndcuda::ndarray::{ArrayD, array};
use ndcuda::prelude::*;

use crate::Outcome;
use crate::model::{f_copy, iota};

cases!(
    attr_1,
    attr_2,
    attr_3,
    attr_4,
    attr_5,
    attr_6,
    attr_7,
    attr_8,
    attr_9,
    attr_10,
    attr_11,
    flags_at_the_edges
);

fn q() -> ArrayD<i64> {
    iota(&[2, 5, 2, 3], i64::from)
}

fn flags(device: &Device, shape: &[usize], c_strides: &[isize], f_strides: &[isize]) -> Outcome {
    let host = iota(shape, i64::from);
    let (c, f) = (device.to_device(&host)?, device.to_device(&f_copy(&host))?);
    assert_eq!((c.byte_strides(), c.is_c_contiguous(), c.is_f_contiguous()), (c_strides, true, false));
    assert_eq!((f.byte_strides(), f.is_c_contiguous(), f.is_f_contiguous()), (f_strides, false, true));
    Ok(())
}

fn attr_1(device: &Device) -> Outcome {
    flags(device, &[2, 5], &[40, 8], &[8, 16])
}

fn attr_2(device: &Device) -> Outcome {
    flags(device, &[2, 5, 2], &[80, 16, 8], &[8, 16, 80])
}

fn attr_3(device: &Device) -> Outcome {
    flags(device, &[2, 5, 2, 3], &[240, 48, 24, 8], &[8, 16, 80, 160])
}

/// Each ravel must be a view with the expected values. `None` gives no order.
fn ravels(array: &DeviceArray<i64>, orders: &[Option<Order>], expected: &[i64]) -> Outcome {
    for order in orders {
        let flat = order.map_or_else(|| array.view().ravel(), |order| array.view().ravel_in(order))?;
        assert_eq!((flat.shape(), flat.address()), (&[60][..], array.address()));
        assert_eq!(flat.to_vec()?, expected);
    }
    Ok(())
}

fn attr_4(device: &Device) -> Outcome {
    let values: Vec<i64> = (0..60).collect();
    ravels(&device.to_device(&values)?, &[Order::C, Order::F, Order::A].map(Some), &values)
}

fn attr_5(device: &Device) -> Outcome {
    let array = device.to_device(&iota(&[60], i64::from))?;
    let view = array.view().slice(s![..;2])?;
    assert_eq!((view.shape(), view.byte_strides(), view.address()), (&[30][..], &[16][..], array.address()));
    let flat = view.ravel()?;
    assert_eq!((flat.byte_strides(), flat.to_vec()?), (&[8][..], (0..60).step_by(2).collect()));
    Ok(())
}

fn attr_6(device: &Device) -> Outcome {
    ravels(&device.to_device(&q())?, &[None, Some(Order::C), Some(Order::A)], &Vec::from_iter(0..60))
}

fn stepped(array: &DeviceArray<i64>, strides: &[isize]) -> Outcome {
    let view = array.view().slice(s![..;2, ..;2, ..;2, ..;2])?;
    assert_eq!(
        (view.shape(), view.byte_strides(), view.address()),
        (&[1, 3, 1, 2][..], strides, array.address())
    );
    assert_eq!(view.ravel()?.to_vec()?, [0, 2, 12, 14, 24, 26]);
    Ok(())
}

fn attr_7(device: &Device) -> Outcome {
    stepped(&device.to_device(&q())?, &[480, 96, 48, 16])
}

fn attr_8(device: &Device) -> Outcome {
    let expected: Vec<i64> =
        (0..60).map(|at| 30 * (at % 2) + 6 * (at / 2 % 5) + 3 * (at / 10 % 2) + at / 20).collect();
    assert_eq!(expected[..12], [0, 30, 6, 36, 12, 42, 18, 48, 24, 54, 3, 33]);
    ravels(&device.to_device(&f_copy(&q()))?, &[Order::F, Order::A].map(Some), &expected)
}

fn attr_9(device: &Device) -> Outcome {
    stepped(&device.to_device(&f_copy(&q()))?, &[16, 32, 160, 320])
}

fn attr_10(device: &Device) -> Outcome {
    let array = device.to_device(&iota(&[10], i64::from))?.reshape([2, 5])?;
    assert_eq!(array.byte_strides(), [40, 8]);
    assert_eq!(array.to_ndarray()?, array![[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]].into_dyn());
    Ok(())
}

fn attr_11(device: &Device) -> Outcome {
    let array = device.to_device(&iota(&[10], i64::from))?.reshape_in([2, 5], Order::F)?;
    assert_eq!(array.byte_strides(), [8, 16]);
    assert_eq!(array.to_ndarray()?, array![[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]].into_dyn());
    Ok(())
}

fn flags_at_the_edges(device: &Device) -> Outcome {
    let array = device.zeros::<f32>([4, 6])?;
    for (view, c, f) in [
        (array.view().index([1, 2])?, true, true),
        (array.view().slice(s![2..2, ..;2])?, true, true),
        (array.view().slice(s![1..2, NewAxis])?, true, true),
        (array.view().slice(s![.., 1..2])?, false, false),
        (array.view().index(0)?.broadcast_to([1, 6])?, true, true),
        (array.view().index(0)?.broadcast_to([2, 6])?, false, false),
        (array.view().flip(0)?, false, false),
    ] {
        assert_eq!((view.is_c_contiguous(), view.is_f_contiguous()), (c, f), "{view:?}");
    }
    Ok(())
}
