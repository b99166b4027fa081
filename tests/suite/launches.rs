//! Launching kernels from any crate, and what kernels and devices say of themselves.

use approx::assert_relative_eq;
use ndcuda::ndarray::Array3;
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, ErrorKind};
use ndcuda_test_kernels::{scaled_norm, vector_sum};

use crate::Outcome;
use crate::kernels::launches::*;
use crate::kernels::library::*;
use crate::model::{iota, refused};

cases!(
    rust_cuda_style_kernel,
    kernel_crate_keeps_its_features,
    each_cell_gets_one_thread,
    namesakes_stay_apart,
    another_crate_instantiates_a_kernel,
    kernels_describe_themselves,
    devices_are_listed,
    devices_have_names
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

fn namesakes_stay_apart(device: &Device) -> Outcome {
    let mut value = 0u8;
    increment.launch(device, [1, 1], (&mut value,))?;
    namesake::increment.launch(device, [1, 1], (&mut value, 10))?;
    assert_eq!(value, 11);
    let (thirds, fifths) =
        (thirds::divide.on(device).call((&[14],))?, fifths::divide.on(device).call((&[14],))?);
    assert_eq!([thirds.0[0], thirds.1[0], fifths.0[0], fifths.1[0]], [4, 2, 2, 4]);
    Ok(())
}

fn another_crate_instantiates_a_kernel(device: &Device) -> Outcome {
    let mut out = [0.0; 3];
    in_a_plane::spring_energies.launch(
        device,
        [1, 3],
        (Spring { stiffness: 2.0 }, &vec![[0.0, 0.0], [3.0, 0.0], [0.0, 4.0]], &mut out),
    )?;
    assert_relative_eq!(out[..], [9.0 + 16.0, 9.0 + 25.0, 16.0 + 25.0][..], max_relative = 1e-6);
    on_a_line::spring_energies.launch(
        device,
        [1, 3],
        (Spring { stiffness: 2.0 }, &vec![[0.0], [1.0], [3.0]], &mut out),
    )?;
    assert_relative_eq!(out[..], [1.0 + 9.0, 1.0 + 4.0, 9.0 + 4.0][..], max_relative = 1e-6);
    Ok(())
}

fn kernels_describe_themselves(device: &Device) -> Outcome {
    if !matches!(device.kind(), DeviceKind::Cuda(_)) {
        let kind =
            refused(large_shared.resources(device), "only a GPU can report the resources of `large_shared`");
        assert_eq!(kind, ErrorKind::NoGpu);
        return Ok(());
    }
    let (resources, properties) = (large_shared.resources(device)?, device.properties());
    assert!((8..=255).contains(&resources.registers) && resources.max_threads >= 256, "{resources:?}");
    assert!((160_004..160_100).contains(&resources.static_shared), "{resources:?}");
    assert!(large_shared.ptx().is_some_and(|ptx| ptx.contains(".entry ndcuda_kernel_large_shared")));
    assert_eq!(large_shared.resident_blocks(device, 256, 0)?, properties.multiprocessors);
    assert_eq!(large_shared.occupancy(device, 256, 0)?, 256.0 / properties.threads_per_multiprocessor as f64);
    assert_eq!(nothing.occupancy(device, [16, 16], 0)?, 1.0);

    let config = LaunchConfig::new(1, 1).shared_bytes(properties.max_shared);
    let error = large_shared.launch(device, config, (&mut [0], &mut 0)).expect_err("both do not fit");
    assert!(error.to_string().contains("bytes of dynamic shared memory, not"), "{error}");
    Ok(())
}

fn devices_are_listed(device: &Device) -> Outcome {
    let (all, properties) = (Device::all()?, device.properties());
    assert_eq!(all.iter().filter(|&listed| listed == device).count(), 1);
    assert!(
        properties.memory >= 1 << 28 && properties.multiprocessors >= 1 && properties.max_shared >= 48 << 10
    );
    assert_eq!(properties.compute_capability.is_some(), matches!(device.kind(), DeviceKind::Cuda(_)));

    let expected = iota(&[3, 5], |k| k).reversed_axes();
    let here = device.to_device(&expected)?;
    for other in all {
        let there = other.to_device(&here)?;
        assert_eq!((there.device(), there.to_ndarray()?), (&other, expected.clone()));
    }
    Ok(())
}

fn devices_have_names(device: &Device) -> Outcome {
    let names = match device.kind() {
        DeviceKind::Cpu => &["cpu"][..],
        DeviceKind::Simulator => &["simulator"],
        _ => &["cuda", "cuda:0", "auto"],
    };
    for name in names {
        assert_eq!(&name.parse::<Device>()?, device);
    }
    assert!("cuda:99".parse::<Device>().is_err_and(|error| *error.kind() == ErrorKind::NoGpu));
    refused(
        "cuda:".parse::<Device>(),
        "there is no device \"cuda:\": use auto, cuda, cuda:N, cpu or simulator",
    );
    Ok(())
}
