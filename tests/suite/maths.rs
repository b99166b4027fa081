//! Arithmetic and maths functions in kernels.

use approx::assert_relative_eq;
use ndcuda::kernel::Number;
use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::launches::{high_halves, low_bits, maths};
use crate::kernels::library::*;
use crate::model::assert_same;

cases!(
    float_maths,
    truncated_bits_of_floats,
    upper_halves_of_products,
    square_roots_are_exact,
    complex_and_bf16
);

fn float_maths(device: &Device) -> Outcome {
    let x = 0.75f64;
    // From Python's `math`.
    #[rustfmt::skip]
    let expected = [
        0.75, 2.0, 0.75, -0.75, 2.5625, -1.0, 3.0, -2.0, 3.0, 2.0,
        0.8660254037844386, 0.9085602964160697, 2.1360009363293826, 0.5625, 2.117000016612675,
        1.681792830507429, 1.1170000166126748, -0.2876820724517809, 0.5596157879354227,
        -0.4150374992788438, -0.12493873660829993, 0.6816387600233341, 0.7316888688738209,
        0.9315964599440725, 0.848062078981481, 0.7227342478134157, 0.6435011087932844,
        0.35877067027057225, 0.82231673193583, 1.2946832846768448, 0.6351489523872873,
        1.7362775864618003, 1.66991903058777, 0.9729550745276566, 0.7111556336535151,
        0.28884436634648486, 1.2254167024651779, 2.8085714185757373,
    ];
    let (mut half, mut single, mut double) = ([f16::ZERO; 38], [0f32; 38], [0f64; 38]);
    maths.launch(device, [1, 1], (f16::from_f64(x), &mut half))?;
    maths.launch(device, [1, 1], (x as f32, &mut single))?;
    maths.launch(device, [1, 1], (x, &mut double))?;
    for (k, expected) in expected.into_iter().enumerate() {
        assert_relative_eq!(half[k].convert::<f64>(), expected, max_relative = 1e-3);
        assert_relative_eq!(f64::from(single[k]), expected, max_relative = 5e-7);
        assert_relative_eq!(double[k], expected, max_relative = 1e-15);
    }
    Ok(())
}

fn truncated_bits_of_floats(device: &Device) -> Outcome {
    let (mut bytes, mut pairs, mut words) = ([0; 3], [0; 2], [0]);
    let (double, single) = ((3.3f64 * 3.3).to_bits(), (3.3f32 * 3.3).to_bits());
    low_bits.launch(device, [1, 1], (3.3, &mut bytes, &mut pairs, &mut words))?;
    // 10.89 is 0x4972 in `f16`.
    assert_eq!(
        (bytes, pairs, words),
        ([double as u8, single as u8, 0x72], [double as u16, single as u16], [double as u32])
    );
    Ok(())
}

fn upper_halves_of_products(device: &Device) -> Outcome {
    let mut out = vec![0; 1000];
    high_halves.launch(device, [1, 1], (&mut out, 0))?;
    // The multiplier is 2^32 / 131, rounded up.
    assert_same(&out, &Vec::from_iter((0..1000).map(|i| i / 131 * 20_042)), "quotients");
    Ok(())
}

fn square_roots_are_exact(device: &Device) -> Outcome {
    let x = Vec::from_iter((0..20_000).map(|k| f32::from_bits(k * 106_951)));
    let mut out = vec![0.0; x.len()];
    roots::<f32>.launch(device, LaunchConfig::filling(&[x.len()]), (&x, &mut out))?;
    assert_same(&out, &Vec::from_iter(x.iter().map(|&x| f64::from(x).sqrt() as f32)), "roots");
    Ok(())
}

fn complex_and_bf16(device: &Device) -> Outcome {
    for (re, im) in [(3.0, 4.0), (-2.0, -0.5), (-4.0, 0.0)] {
        let (z, mut out) = (c128::new(re, im), [c64::ZERO; 7]);
        other_numbers.launch(device, [1, 1], (z.convert(), bf16::from_f32(1.5), &mut out))?;
        let expected =
            [z * z, z / z.conj(), c128::new(z.norm(), z.arg()), z.exp(), z.ln(), z.sqrt(), 2.25.into()];
        for (found, expected) in out.into_iter().zip(expected) {
            assert!(
                (found.convert::<c128>() - expected).norm() <= 1e-6 * expected.norm(),
                "{found} for {expected}"
            );
        }
    }
    // NumPy's roots.
    let (infinity, mut out) = (f32::INFINITY, [c64::ZERO; 7]);
    for (z, root) in [
        ((0.0, infinity), (infinity, infinity)),
        ((f32::NAN, -infinity), (infinity, -infinity)),
        ((-infinity, 1.0), (0.0, infinity)),
    ] {
        other_numbers.launch(device, [1, 1], (c64::new(z.0, z.1), bf16::ZERO, &mut out))?;
        assert_eq!(out[5], c64::new(root.0, root.1));
    }
    // These fit, although the size of the argument or of the result does not.
    let huge = c128::new(3e38, 3e38);
    for (z, which, expected) in [
        (huge, 5, huge.sqrt()),
        (huge, 4, huge.ln()),
        (c128::new(88.875, 0.75), 3, c128::new(88.875, 0.75).exp()),
    ] {
        other_numbers.launch(device, [1, 1], (z.convert(), bf16::ZERO, &mut out))?;
        assert!(
            (out[which].convert::<c128>() - expected).norm() <= 1e-6 * expected.norm(),
            "{z}: {}",
            out[which]
        );
    }
    Ok(())
}
