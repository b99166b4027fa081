//! Built-in arithmetic and comparison. Literal results are NumPy's.

use approx::assert_relative_eq;
use ndcuda::ndarray::array;
use ndcuda::ops;
use ndcuda::prelude::*;

use crate::Outcome;

cases!(operators, comparisons);

fn operators(device: &Device) -> Outcome {
    let a = device.to_device(&array![[100i8], [-128]])?;
    assert_eq!((&a + &[1, 100])?.to_vec()?, [101, -56, -127, -28]);
    assert_eq!(ops::subtract(0, &a)?.to_vec()?, [-100, -128]);
    assert_eq!((&a * 3)?.to_vec()?, [44, -128]);

    let x = device.to_device(&[1.0f32, -1.0, 6.0])?;
    assert_eq!((&x / &[0.0, 0.0, 4.0])?.to_vec()?, [f32::INFINITY, f32::NEG_INFINITY, 1.5]);
    assert_eq!((&x.cast::<f16>()? - 0.5)?.cast::<f32>()?.to_vec()?, [0.5, -1.5, 5.5]);

    let z = device.to_device(&[c64::new(1.0, 2.0), c64::new(4e30, 4e30)])?;
    assert_eq!((&z * c64::I)?.get(0)?, c64::new(-2.0, 1.0));
    for (quotient, expected) in (&z / &[c64::new(3.0, 4.0), c64::new(2e30, 0.0)])?
        .to_vec()?
        .into_iter()
        .zip([(0.44, 0.08), (2.0, 2.0)])
    {
        assert_relative_eq!(
            [quotient.re, quotient.im][..],
            [expected.0, expected.1][..],
            max_relative = 1e-6
        );
    }
    Ok(())
}

fn comparisons(device: &Device) -> Outcome {
    let x = device.to_device(&[-1.0, 0.0, 1.0, f64::NAN])?;
    for (result, expected) in [
        (ops::less(&x, 0), [1, 0, 0, 0]),
        (ops::less_equal(&x, 0), [1, 1, 0, 0]),
        (ops::greater(&x, 0), [0, 0, 1, 0]),
        (ops::greater_equal(&x, 0), [0, 1, 1, 0]),
        (ops::equal(&x, -0.0), [0, 1, 0, 0]),
        (ops::not_equal(&x, &x), [0, 0, 0, 1]),
    ] {
        assert_eq!(result?.cast::<u8>()?.to_vec()?, expected);
    }
    let signed = device.to_device(&[-1i16, 1])?;
    assert_eq!(
        (ops::less(&signed, 0)?.to_vec()?, ops::equal(&signed, -1)?.to_vec()?),
        (vec![Bool::TRUE, Bool::FALSE], vec![Bool::TRUE, Bool::FALSE])
    );
    Ok(())
}
