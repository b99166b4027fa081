//! What kernels can use, and what happens when they fail.

use approx::assert_relative_eq;
use ndcuda::kernel::Number;
use ndcuda::ndarray::Array3;
use ndcuda::prelude::*;
use ndcuda_test_kernels::{scaled_norm, vector_sum};

use crate::Outcome;
use crate::kernels::launches::*;
use crate::model::{assert_same, fault_of};

cases!(
    rust_cuda_style_kernel,
    kernel_crate_keeps_its_features,
    each_cell_gets_one_thread,
    shared_memory_and_barriers,
    shuffles,
    float_maths,
    upper_halves_of_products,
    truncated_bits_of_floats,
    namesakes_stay_apart,
    bad_index_is_an_error,
    bad_slice_index_is_an_error,
    panic_is_an_error,
    overflow_follows_the_profile
);

fn rust_cuda_style_kernel(device: &Device) -> Outcome {
    let (left, right) =
        (device.to_device(&[1.0, 2.0, 3.0])?, device.to_device(&[100.0, 0.0, 400.0, 0.0, 900.0])?);
    let mut total = device.empty::<f32>(3)?;
    // SAFETY: `total` is as long as `left`.
    unsafe {
        vector_sum.launch_unchecked(device, [2, 2], (&left, right.view().slice(s![..;2])?, &mut total))
    }?;
    assert_eq!(total.to_vec()?, [11.0, 22.0, 33.0]);
    Ok(())
}

fn kernel_crate_keeps_its_features(device: &Device) -> Outcome {
    assert_eq!(scaled_norm.call((&device.to_device(&[c64::new(3.0, 4.0)])?,))?.to_vec()?, [75.0]);
    Ok(())
}

fn each_cell_gets_one_thread(device: &Device) -> Outcome {
    let expected =
        Array3::from_shape_fn((5, 7, 70), |(z, y, x)| (x + 100 * y + 10_000 * z) as u32).into_dyn();
    for config in [LaunchConfig::over([70, 7, 5]), LaunchConfig::new([9, 3, 3], [8, 3, 2])] {
        let mut out = device.zeros::<u32>([5, 7, 70])?;
        number_cells.launch(device, config, (&mut out,))?;
        assert_eq!(out.to_ndarray()?, expected);
    }
    let mut none = device.zeros::<u32>([0, 7, 70])?;
    Ok(number_cells.launch(device, LaunchConfig::over([70, 7, 0]), (&mut none,))?)
}

fn shared_memory_and_barriers(device: &Device) -> Outcome {
    let moved = |i: usize, n: usize| i - i % n + (n - 1 - (i + 1) % n);

    let mut bytes = Vec::from_iter(0..192u8);
    reverse_and_rotate::<u8, 64>.launch(device, LaunchConfig::new(3, 64).shared_bytes(64), (&mut bytes,))?;
    assert_same(&bytes, &Vec::from_iter((0..192).map(|i| moved(i, 64) as u8)), "u8");

    let mut floats = Vec::from_iter((0..40 * 1024).map(f64::from));
    reverse_and_rotate::<f64, 1024>.launch(
        device,
        LaunchConfig::new(40, 1024).shared_bytes(50_000),
        (&mut floats,),
    )?;
    assert_same(&floats, &Vec::from_iter((0..40 * 1024).map(|i| moved(i, 1024) as f64)), "f64");
    Ok(())
}

fn shuffles(device: &Device) -> Outcome {
    let mut values = Vec::from_iter((0..128).map(f64::from));
    warp_sums.launch(device, [2, 64], (&mut values,))?;
    assert_eq!(values, [496.0, 1520.0, 2544.0, 3568.0].map(|sum| [sum; 32]).concat());
    Ok(())
}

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
        assert_relative_eq!(half[k].cast::<f64>(), expected, max_relative = 1e-3);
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

fn namesakes_stay_apart(device: &Device) -> Outcome {
    let mut value = 0u8;
    increment.launch(device, [1, 1], (&mut value,))?;
    namesake::increment.launch(device, [1, 1], (&mut value, 10))?;
    assert_eq!(value, 11);
    Ok(())
}

fn bad_index_is_an_error(device: &Device) -> Outcome {
    let (mut out, mut indices) = (vec![-1; 256], vec![1u32; 256]);
    indices[135] = 77;
    let fault = fault_of(gather.launch(device, [4, 64], (&mut out, &[10, 20, 30], &indices)));
    assert_eq!(
        (fault.kernel.as_str(), fault.line, fault.block, fault.thread),
        ("gather", BAD_INDEX_LINE, [2, 0, 0], [7, 0, 0])
    );
    assert!(fault.file.ends_with("kernels/launches.rs"), "{}", fault.file);
    assert_eq!(fault.message, "index out of bounds: the len is 3 but the index is 77");
    assert_eq!(out, [-1; 256]);

    indices[135] = 1;
    gather.launch(device, [4, 64], (&mut out, &[10, 20, 30], &indices))?;
    assert_eq!(out, [20; 256]);
    Ok(())
}

fn bad_slice_index_is_an_error(device: &Device) -> Outcome {
    let fault = fault_of(gather.launch(device, [1, 4], (&mut [0; 4], &[10], &[0u32; 3])));
    assert_eq!(
        (fault.line, fault.message.as_str()),
        (BAD_INDEX_LINE, "index out of bounds: the len is 3 but the index is 3")
    );
    Ok(())
}

fn panic_is_an_error(device: &Device) -> Outcome {
    let fault = fault_of(insist.launch(device, [5000, 256], (0,)).and_then(|()| device.synchronize()));
    assert_eq!((fault.kernel.as_str(), fault.message.as_str()), ("insist", "expected a positive number"));
    insist.launch(device, [1, 1], (1,))?;
    Ok(device.synchronize()?)
}

fn overflow_follows_the_profile(device: &Device) -> Outcome {
    let mut value = u8::MAX;
    let result = increment.launch(device, [1, 1], (&mut value,));
    if cfg!(debug_assertions) {
        assert_eq!(fault_of(result).message, "attempt to add with overflow");
    } else {
        assert_eq!((result?, value), ((), 0));
    }
    Ok(())
}
