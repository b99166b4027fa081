//! Random chains of views, against the shapes, strides and values that NumPy gives for them.
//! `numpy/views.py` makes the corpus.

use ndcuda::prelude::*;
use ndcuda::{Slice, SliceItem};
use serde_json::{Value, from_value};

use crate::Outcome;
use crate::model::{iota, refused};

cases!(chains_agree_with_numpy, writes_reach_the_parent, parts_are_disjoint, reinterpreting);

fn apply<'a>(view: DeviceView<'a, i32>, step: &Value) -> ndcuda::Result<DeviceView<'a, i32>> {
    let integer = |value: &Value| value.as_i64().map(|number| number as isize);
    let integers = || step[1].as_array().into_iter().flatten().filter_map(integer).collect::<Vec<_>>();
    let axis = integer(&step[1]).unwrap_or_default();
    let order = |value: &Value| {
        [("F", Order::F), ("A", Order::A)]
            .into_iter()
            .find(|(name, _)| value == name)
            .map_or(Order::C, |found| found.1)
    };
    let item = |item: &Value| match item {
        Value::Null => SliceItem::NewAxis,
        Value::Array(parts) => Slice {
            start: integer(&parts[0]),
            stop: integer(&parts[1]),
            step: integer(&parts[2]).unwrap_or(1),
        }
        .into(),
        index => SliceItem::Index(integer(index).unwrap_or_default()),
    };
    match step[0].as_str().unwrap_or_default() {
        "slice" => view.slice(step[1].as_array().into_iter().flatten().map(item).collect::<Vec<_>>()),
        "permute" => view.permute(integers()),
        "reshape" => view.reshape_in(integers(), order(&step[2])),
        "ravel" => view.ravel_in(order(&step[1])),
        "broadcast_to" => view.broadcast_to(integers()),
        "flip" => view.flip(axis),
        "expand_dims" => view.expand_dims(axis),
        "squeeze_axis" => view.squeeze_axis(axis),
        "squeeze" => Ok(view.squeeze()),
        "transpose" => Ok(view.transpose()),
        other => panic!("unknown step {other}"),
    }
}

fn chains_agree_with_numpy(device: &Device) -> Outcome {
    let lines = include_str!("../numpy/views.jsonl").lines();
    assert!(lines.clone().count() >= 1000);
    for line in lines {
        let case: Value = serde_json::from_str(line)?;
        let array =
            device.to_device(&iota(&from_value::<Vec<usize>>(case["start"].clone())?, |k| k as i32))?;
        let result = case["steps"].as_array().ok_or("no steps")?.iter().try_fold(array.view(), apply);
        assert_eq!(result.is_err(), case["shape"].is_null(), "{line}: {result:?}");
        let Ok(view) = result else { continue };

        // NumPy leaves open the strides of an empty array, and of an axis with one element.
        let strides: Vec<_> = view
            .shape()
            .iter()
            .zip(view.byte_strides())
            .filter(|(extent, _)| **extent > 1 && !view.is_empty())
            .map(|axis| axis.1)
            .collect();
        let checksum =
            |values: Vec<i32>| (1..).zip(values).map(|(k, value)| k * k * i64::from(value + 1)).sum::<i64>();
        let shares = (array.address()..array.address() + array.nbytes() as u64).contains(&view.address())
            && !view.is_empty();
        let actual = serde_json::json!([
            view.shape(),
            strides,
            view.is_c_contiguous(),
            view.is_f_contiguous(),
            shares,
            checksum(view.to_vec()?)
        ]);
        let expected =
            Value::from(["shape", "strides", "c", "f", "shares", "checksum"].map(|key| case[key].clone()));
        assert_eq!(actual, expected, "{line}");
        assert_eq!(checksum(view.to_contiguous(Order::F)?.to_vec()?), case["checksum"], "{line}");
    }
    Ok(())
}

fn writes_reach_the_parent(device: &Device) -> Outcome {
    let mut array = device.zeros::<i32>([3, 4])?;
    array.view_mut().slice(s![..;-2, 1..])?.assign(&[1, 2, 3])?;
    array.view_mut().reshape([6, 2])?.index(2)?.fill(9)?;
    array.view_mut().transpose().set([0, -1], 7)?;
    assert_eq!(array.to_vec()?, [0, 1, 2, 3, 9, 9, 0, 0, 7, 1, 2, 3]);

    let message = "a mutable view of shape (4, 3) and strides (4, 16) cannot take that shape without a copy";
    refused(array.view_mut().transpose().ravel(), message);
    Ok(())
}

fn parts_are_disjoint(device: &Device) -> Outcome {
    let mut array = device.to_device(&iota(&[2, 6], f64::from))?;
    let (left, right) = array.view_mut().split_at(-1, 2)?;
    let [middle, last] = <[_; 2]>::try_from(right.split(1, 2)?).map_err(|_| "expected two parts")?;
    crate::kernels::arguments::add.launch(
        device,
        [1, 2],
        ((middle.index(1)?, left.index(0)?, last.index(1)?),),
    )?;
    assert_eq!(array.to_vec()?, [0., 1., 2., 3., 4., 5., 6., 7., 10., 12., 10., 11.]);
    Ok(())
}

fn reinterpreting(device: &Device) -> Outcome {
    let array = device.to_device(&[1.0f32, -2.0, 0.5, 0.0])?.reshape([2, 2])?;
    assert_eq!(
        array.view().transpose().reinterpret::<u32>()?.to_vec()?,
        [0x3f80_0000, 0x3f00_0000, 0xc000_0000, 0]
    );
    let complex = array.view().flip(0)?.reinterpret::<c64>()?;
    assert_eq!(
        (complex.shape(), complex.to_vec()?),
        (&[2, 1][..], vec![c64::new(0.5, 0.0), c64::new(1.0, -2.0)])
    );
    assert_eq!(
        bytemuck::cast_slice::<u16, f32>(&array.view().reinterpret::<u16>()?.to_vec()?),
        [1.0, -2.0, 0.5, 0.0]
    );

    let what = "cannot reinterpret 4-byte elements of shape (2, 2) as";
    refused(
        array.view().transpose().reinterpret::<u8>(),
        &format!("{what} 1-byte ones: the last axis has stride 8, so it is not contiguous"),
    );
    refused(array.view().reinterpret::<c128>(), &format!("{what} 16-byte ones: the last axis holds 8 bytes"));
    Ok(())
}
