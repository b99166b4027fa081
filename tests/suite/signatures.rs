//! NumPy's gufunc model: shapes, values and errors for random calls, as `numpy/signatures.py` records
//! them, and the parts of the API that NumPy has no twin for.

use ndcuda::ndarray::array;
use ndcuda::prelude::*;
use ndcuda::{ErrorKind, concatenate};
use serde_json::{Value, from_value, json};

use crate::Outcome;
use crate::kernels::engine::mix;
use crate::kernels::signatures::*;
use crate::model::{iota, refused};

cases!(calls_agree_with_numpy, output_only_dimensions, bad_core_axes, in_place, dispatch_by_type);

fn calls_agree_with_numpy(device: &Device) -> Outcome {
    let lines = include_str!("../numpy/signatures.jsonl").lines();
    assert!(std::collections::HashSet::<_>::from_iter(lines.clone()).len() >= 2000);
    for line in lines {
        let case: Value = serde_json::from_str(line)?;
        let shapes = |key: &str| {
            from_value::<Option<Vec<Vec<usize>>>>(case[key].clone()).map(Option::unwrap_or_default)
        };
        let input = |(seed, shape): (u32, &Vec<usize>)| {
            device.to_device(&iota(shape, |k| i64::from((k * (seed + 3) + seed) % 11 + 1)))
        };
        let x = (0..).zip(&shapes("inputs")?).map(input).collect::<Result<Vec<_>, _>>()?;
        let mut out = shapes("outputs")?
            .iter()
            .map(|shape| device.zeros::<i64>(shape))
            .collect::<Result<Vec<_>, _>>()?;
        let axes: Option<Vec<Vec<isize>>> = from_value(case["axes"].clone())?;

        macro_rules! call {
            ($gufunc:ident, $inputs:expr, $($k:literal)* => $results:expr) => {{
                let caller = match (&axes, case["axis"].as_i64()) {
                    (Some(axes), _) => $gufunc.axes(&axes.iter().map(Vec::as_slice).collect::<Vec<_>>()),
                    (_, Some(axis)) => $gufunc.axis(axis as isize),
                    _ => $gufunc.on(device),
                };
                let mut supplied = out.iter_mut();
                match case.get("outputs") {
                    Some(_) => caller.call_into($inputs, ($(supplied.next().ok_or($k)?,)*)).map(|()| out),
                    None => caller.call($inputs).map($results),
                }
            }};
        }
        let one = |result| vec![result];
        let results = match case["gufunc"].as_str() {
            Some("matmul") => call!(matmul, (&x[0], &x[1]), "out" => one),
            Some("matvec") => call!(matvec, (&x[0], &x[1]), "out" => one),
            Some("vecdot") => call!(vecdot, (&x[0], &x[1]), "out" => one),
            Some("cross") => call!(cross, (&x[0], &x[1]), "out" => one),
            Some("cumsum") => call!(cumsum, (&x[0],), "out" => one),
            _ => {
                call!(divmod, (&x[0], &x[1]), "quotient" "remainder" => |(quotient, remainder)| vec![quotient, remainder])
            }
        };
        let summary = |result: &DeviceArray<i64>| {
            result.to_vec().map(|values| {
                json!([result.shape(), (1..).zip(values).map(|(k, value)| k * k * value).sum::<i64>()])
            })
        };
        match results {
            Ok(results) => assert_eq!(
                Value::from(results.iter().map(summary).collect::<Result<Vec<_>, _>>()?),
                case["results"],
                "{line}"
            ),
            Err(error) => assert!(
                case["results"].is_null() && matches!(error.kind(), ErrorKind::Shape | ErrorKind::Axis),
                "{line}: {error}"
            ),
        }
    }
    Ok(())
}

fn output_only_dimensions(device: &Device) -> Outcome {
    let (x, mut counts) = (device.to_device(&array![[0, 2, 2], [1, 1, 1]])?, device.full([2, 4], 10)?);
    add_counts.call_into((&x,), (&mut counts,))?;
    assert_eq!(counts.to_vec()?, [11, 10, 12, 10, 10, 13, 10, 10]);
    let message = "cannot call `add_counts` (n)->(bins): only the output `counts` has dimension `bins`: supply it with `call_into`";
    refused(add_counts.call((&x,)), message);
    let message = "cannot call `cross` (3),(3)->(3): core axis 0 is 4 in `b` of shape (2, 4), but the signature fixes it at 3";
    refused(cross.call((&[1, 2, 3], &device.zeros([2, 4])?)), message);
    Ok(())
}

fn bad_core_axes(device: &Device) -> Outcome {
    let (x, prefix) = (device.zeros::<i64>([2, 2])?, "cannot call `matvec` (m,n),(n)->(m):");
    for (result, message) in [
        (matvec.axis(0).call((&x, &x)), "`axis` needs a signature with one core dimension: use `axes`"),
        (matvec.axes(&[&[0, 1], &[0]]).call((&x, &x)), "`axes` has 2 lists for 3 operands"),
        (matvec.axes(&[&[0], &[0], &[0]]).call((&x, &x)), "`a`: it has 2 core axes, but (0,) were chosen"),
        (matvec.axes(&[&[0, -2], &[0], &[0]]).call((&x, &x)), "`a`: (0, -2) names an axis twice"),
        (
            matvec.axes(&[&[0, 1], &[0], &[2]]).call((&x, &x)),
            "`out`: axis 2 is out of bounds for an array with 2 axes",
        ),
    ] {
        assert_eq!(refused(result, &format!("{prefix} {message}")), ErrorKind::Axis);
    }
    Ok(())
}

fn in_place(device: &Device) -> Outcome {
    let mut x = device.to_device(&array![[1u32, 2, 3], [4, 5, 6]])?;
    mix.call_in_place(x.view_mut().transpose(), (&[10, 20], true))?;
    assert_eq!(x.to_vec()?, [21, 22, 23, 44, 45, 46]);

    // Each output depends on the inputs that the others overwrite.
    let (mut vectors, mut on_host) = (device.to_device(&[1i64, 2, 3])?, [1i64, 2, 3]);
    cross.call_in_place(&mut vectors, (&[4, 5, 6],))?;
    cross.on(device).call_in_place(&mut on_host, (&[4, 5, 6],))?;
    assert_eq!((vectors.to_vec()?, on_host), (vec![-3, 6, -3], [-3, 6, -3]));
    cumsum.call_in_place(&mut vectors, ())?;
    assert_eq!(vectors.to_vec()?, [-3, 3, 0]);

    // In pieces, columns are read after rows have been written.
    let mut square = iota(&[40, 40], |_| 1);
    cumsum.on(device).axes(&[&[0], &[1]]).memory_budget(4096).call_in_place(&mut square, ())?;
    assert_eq!(square, iota(&[40, 40], |k| i64::from(k % 40 + 1)));

    // With `m` absent, each row of the result needs all of the matrix.
    let mut square = iota(&[40, 40], |_| 1);
    matmul.on(device).memory_budget(4096).call_in_place(&mut square, (&[1; 40],))?;
    assert_eq!(square, iota(&[40, 40], |_| 40));
    Ok(())
}

fn dispatch_by_type(device: &Device) -> Outcome {
    let (numbers, flag) = (device.to_device(&[1u8, 2])?, device.to_device(&Bool::TRUE)?.into_dyn());
    let arrays = [
        numbers.cast::<bf16>()?.into_dyn(),
        numbers.cast::<c128>()?.into_dyn(),
        numbers.cast::<i8>()?.into_dyn(),
    ];
    let call = |k: usize| {
        mix.call_dyn(&[arrays[k].view(), arrays[k].view().flip(0)?, flag.view()])
            .map(|mut results| results.remove(0))
    };

    let (halves, complex) = (call(0)?, call(1)?);
    assert_eq!(
        (halves.dtype().to_string(), complex.dtype().to_string()),
        ("bf16".to_owned(), "c128".to_owned())
    );
    let both = [halves.view().typed::<bf16>()?.cast::<u8>()?, complex.typed::<c128>()?.cast::<u8>()?];
    assert_eq!(concatenate(&both.each_ref().map(DeviceArray::view), 0)?.to_vec()?, [5, 4, 5, 4]);

    refused(
        halves.typed::<f16>(),
        "an array of bf16 is not an array of f16, and arrays are never cast silently",
    );
    let error = call(2).expect_err("there is no overload for i8").to_string();
    assert!(
        error.starts_with("`mix` takes (u8, u8, bool) or (u32, u32, bool) or")
            && error.contains("but not (i8, i8, bool)"),
        "{error}"
    );
    Ok(())
}
