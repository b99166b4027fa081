//! Bad input gives an error that names the values and the cause, and changes nothing.

use ndcuda::ErrorKind::{Axis, DeviceMismatch, Index, Launch as BadLaunch, NoGpu, Shape, Value};
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, concatenate, stack};

use crate::Outcome;
use crate::kernels::arguments::{add, oversized};
use crate::kernels::gufuncs::plain::{axpy, double, rowsum};
use crate::kernels::launches::insist;
use crate::model::refused;

cases!(
    bad_shapes, bad_indices, bad_axes, bad_scalars, bad_launches, bad_gufunc_shapes, mixed_devices, missing_gpu;
    gpu_only: kernel_without_ptx
);

macro_rules! expect {
    ($kind:ident; $($result:expr => $message:expr;)*) => { $(assert_eq!(refused($result, &$message), $kind);)* };
}

fn bad_shapes(device: &Device) -> Outcome {
    let (mut a, mut host) = (device.full([3, 4], 1i32)?, vec![7; 11]);
    expect! { Shape;
        device.empty::<u8>([2, -3]) => "shape (2, -3) has a negative extent";
        device.empty::<f64>([1u64 << 31, 0, 1 << 31]) => "shape (2147483648, 0, 2147483648) of 8-byte elements is too large to address";
        device.empty::<u8>([1; 33]) => "an array cannot have 33 axes: the limit is 32";
        a.view().reshape([5, -1]) => "cannot reshape (3, 4) into (5, -1): the array has 12 elements";
        a.view().reshape([-1, -1]) => "cannot reshape (3, 4) into (-1, -1): one extent may be -1, and no other may be negative";
        a.assign(&[1, 2, 3]) => "cannot broadcast shape (3,) to (3, 4): axis -1 has 3 and 4";
        a.view().broadcast_to(4) => "cannot broadcast shape (3, 4) to (4,): it has more axes";
        a.copy_to_host(&mut host) => "cannot copy between shape (3, 4) on the device and (11,)";
        a.view().split(1, 3) => "cannot split axis 1 of size 4 into 3 equal parts";
        concatenate::<u8>(&[], 0) => "there are no arrays to join";
        concatenate(&[a.view(), a.view().transpose()], 0) => "cannot join along axis 0: array 0 has shape (3, 4), and array 1 has (4, 3)";
        stack(&[a.view(), a.view().index(0)?], 0) => "cannot stack: array 0 has shape (3, 4), and array 1 has (4,)";
    }
    assert_eq!((a.to_vec()?, host), (vec![1; 12], vec![7; 11]));
    Ok(())
}

fn bad_indices(device: &Device) -> Outcome {
    let mut a = device.full([3, 4], 1i32)?;
    expect! { Index;
        a.view().index(3) => "index 3 is out of bounds for axis 0 with size 3";
        a.set([0, -5], 9) => "index -5 is out of bounds for axis 1 with size 4";
        a.get([isize::MIN, 0]) => "index -9223372036854775808 is out of bounds for axis 0 with size 3";
        a.set(1, 9) => "index (1,) does not pick one element of shape (3, 4)";
        a.read() => "index () does not pick one element of shape (3, 4)";
        a.view().slice(s![0, .., 0]) => "3 indices are too many for shape (3, 4)";
        a.view().slice(s![NewAxis, 0, ..;0]) => "the slice of axis 1 has a step of 0";
        a.view().split_at(0, 4) => "cannot split axis 0 of size 3 at 4";
    }
    assert_eq!(
        a.view()
            .slice(s![isize::MIN..isize::MAX;isize::MAX, ..;isize::MIN])?
            .to_contiguous(Order::C)?
            .shape(),
        [1, 1]
    );
    assert_eq!(a.to_vec()?, [1; 12]);
    Ok(())
}

fn bad_axes(device: &Device) -> Outcome {
    let a = device.zeros::<u8>([3, 4])?;
    expect! { Axis;
        a.view().flip(-3) => "axis -3 is out of bounds for an array with 2 axes";
        a.view().permute([0, 2]) => "axis 2 is out of bounds for an array with 2 axes";
        a.view().permute([1, -1]) => "(1, -1) is not a permutation of the axes of shape (3, 4)";
        a.view().squeeze_axis(0) => "cannot squeeze axis 0 of shape (3, 4): its extent is not 1";
    }
    Ok(())
}

fn bad_scalars(device: &Device) -> Outcome {
    let (mut bytes, mut floats) = (device.full(2, 1u8)?, device.full(2, 1f32)?);
    expect! { Value;
        double.on(device).call((1i64 << 31,)) => "cannot call `double` ()->(): the i64 2147483648 does not fit in i32";
        bytes.assign(-1) => "the i32 -1 does not fit in u8";
        bytes.assign(0.5) => "the f64 0.5 does not fit in u8";
        bytes.assign(f32::NAN) => "the f32 NaN does not fit in u8";
        floats.assign(1e300) => "the f64 1e300 does not fit in f32";
        floats.assign(c64::I) => "the c64 Complex { re: 0.0, im: 1.0 } does not fit in f32";
        device.arange(0, 5, 0) => "cannot count from 0 to 5 in steps of 0";
    }
    assert_eq!((bytes.to_vec()?, floats.to_vec()?), (vec![1; 2], vec![1.0; 2]));
    bytes.assign(3.0)?;
    floats.assign(0.1f64)?;
    assert_eq!((bytes.to_vec()?, floats.to_vec()?), (vec![3; 2], vec![0.1; 2]));
    Ok(())
}

fn bad_launches(device: &Device) -> Outcome {
    let launch = |config: LaunchConfig| insist.launch(device, config, (1,));
    expect! { BadLaunch;
        launch([0, 32].into()) => "cannot launch `insist`: a grid of (0,) is invalid: x must be from 1 to 2147483647";
        launch([1, 1025].into()) => "cannot launch `insist`: a block of (1025,) is invalid: x must be from 1 to 1024";
        launch(([1, 65536], 1).into()) => "cannot launch `insist`: a grid of (1, 65536) is invalid: y must be from 1 to 65535";
        launch((1, [64, 32]).into()) => "cannot launch `insist`: a block of (64, 32) has 2048 threads, and the limit is 1024";
        launch(([1; 4], 1).into()) => "cannot launch `insist`: a grid has 1 to 3 extents, not (1, 1, 1, 1)";
        oversized.launch(device, [1, 1], ([0; 520],)) => "cannot launch `oversized`: its arguments take 4168 bytes, and the limit is 4064";
    }
    let error = launch(LaunchConfig::new(1, 1).shared_bytes(1 << 20)).expect_err("no device has that much");
    assert!(
        error.to_string().starts_with("cannot launch `insist`: 1048576 bytes of shared memory is more than"),
        "{error}"
    );

    let (mut out, matrix) = ([5.0; 2], device.zeros([1, 2])?);
    expect! { Shape;
        add.launch(device, [1, 2], ((&mut out, &[1.0; 2], &matrix),)) => "cannot launch `add`: array 3: it has shape (1, 2), but the kernel takes 1 axes";
    }
    assert_eq!(out, [5.0; 2]);
    Ok(())
}

fn bad_gufunc_shapes(device: &Device) -> Outcome {
    let zeros = |shape: &[usize]| device.zeros::<f32>(shape);
    let (prefix, mut out) = ("cannot call `axpy` (),(t),(t)->(t):", device.full([1, 4], 9f32)?);
    expect! { Shape;
        rowsum.on(device).call((1,)) => "cannot call `rowsum` (n)->(): `x` of shape () needs at least 1 axes";
        axpy.call((1, zeros(&[2, 4])?, zeros(&[1])?)) => format!("{prefix} core dimension `t` is 4 in `x` of shape (2, 4) but 1 in `y` of shape (1,)");
        axpy.call((zeros(&[3])?, zeros(&[4])?, zeros(&[2, 4])?)) => format!("{prefix} loop axis -1 is 3 in `a` of shape (3,) but 2 in `y` of shape (2, 4)");
        axpy.call_into((1, zeros(&[2, 4])?, zeros(&[4])?), (&mut out,)) => format!("{prefix} the output `out` of shape (1, 4) cannot hold a result of shape (2, 4)");
    }
    assert_eq!(out.to_vec()?, [9.0; 4]);
    Ok(())
}

fn mixed_devices(device: &Device) -> Outcome {
    let other = if device.kind() == DeviceKind::Cpu { Device::simulator() } else { Device::cpu() };
    let (mut here, there) = (device.zeros::<f64>(2)?, other.zeros::<f64>(2)?);
    let message = format!("an array on {other} cannot be used on {device}: copy it with `to_device`");
    expect! { DeviceMismatch;
        here.assign(&there) => message;
        concatenate(&[device.zeros::<u8>([8, 2])?.view(), other.zeros([8, 0])?.view()], 1) => message;
        add.launch(device, [1, 2], ((&mut here, &there, &there),)) => format!("cannot launch `add`: array 2: {message}");
        double.on(device).call((other.zeros(2)?,)) => format!("cannot call `double` ()->(): {message}");
    }
    Ok(())
}

fn missing_gpu(_: &Device) -> Outcome {
    assert_eq!(*Device::cuda(9999).expect_err("no machine has that many").kind(), NoGpu);
    match Device::cuda(0) {
        Ok(gpu) => assert_eq!((Device::auto()?, Device::fallback_reason().is_none()), (gpu, true)),
        Err(error) => {
            assert_eq!(Device::auto()?, Device::cpu());
            assert_eq!(Device::fallback_reason().map(ToString::to_string), Some(error.to_string()));
        }
    }
    Ok(())
}

fn kernel_without_ptx(device: &Device) -> Outcome {
    #[ndcuda::kernel::kernel]
    fn stray() {}

    let message = "`stray` was not compiled for the GPU: name its file in build.rs, as in `CudaBuilder::new(\"src/kernels.rs\").build()`";
    assert_eq!(refused(stray.launch(device, [1, 1], ()), message), ndcuda::ErrorKind::NoPtx);
    Ok(())
}
