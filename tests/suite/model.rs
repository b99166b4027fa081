//! What the tests compare with: arrays as plain lists, and helpers that share none of ndcuda's logic.

use std::fmt::Debug;

use fastrand::Rng;
use ndcuda::ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndcuda::{Device, DeviceKind};

/// `0, 1, …` laid out row by row.
pub fn iota<T: Clone>(shape: &[usize], value: impl Fn(u32) -> T) -> ArrayD<T> {
    let values = (0..shape.iter().product::<usize>() as u32).map(value).collect();
    ArrayD::from_shape_vec(shape, values).expect("the length is the shape's")
}

/// The same values, stored in F order.
pub fn f_copy<T: Clone + Default>(array: &ArrayD<T>) -> ArrayD<T> {
    let mut copy = ArrayD::default(IxDyn(array.shape()).f());
    copy.assign(array);
    copy
}

/// The sum of each index times its stride, for every index of `shape` in C order.
pub fn offsets(shape: &[usize], first: isize, strides: &[isize]) -> Vec<usize> {
    let spread = |outer: Vec<isize>, (&extent, &stride): (&usize, &isize)| {
        outer.iter().flat_map(|start| (0..extent as isize).map(move |index| start + index * stride)).collect()
    };
    shape.iter().zip(strides).fold(vec![first], spread).into_iter().map(|offset| offset as usize).collect()
}

/// A shape of about `len` elements, with thin, round and odd extents.
pub fn random_shape(random: &mut Rng, ndim: usize, len: usize) -> Vec<usize> {
    let mut left = len as f64;
    let mut shape: Vec<_> = (0..ndim)
        .rev()
        .map(|later| {
            let fair = left.powf(1.0 / (later + 1) as f64).max(1.0) as usize;
            let extent = match random.usize(..5) {
                _ if later == 0 => random.usize(fair.div_ceil(2)..=fair),
                0 => random.usize(1..=5),
                1 => (fair / 2).next_power_of_two(),
                _ => random.usize(1..=2 * fair),
            };
            left /= extent as f64;
            if random.usize(..4) == 0 { (extent / 2).next_power_of_two() } else { extent }
        })
        .collect();
    random.shuffle(&mut shape);
    shape
}

/// A number that is larger on a GPU, which is quick, and picks other plans for small jobs. Under
/// `compute-sanitizer` it is not so quick.
pub fn sized(device: &Device, on_cpu: usize, on_gpu: usize) -> usize {
    match device.kind() {
        DeviceKind::Cuda(_) if std::env::var_os("NDCUDA_SANITIZED").is_some() => on_gpu.min(12 * on_cpu),
        DeviceKind::Cuda(_) => on_gpu,
        _ => on_cpu,
    }
}

#[track_caller]
pub fn refused<T>(result: ndcuda::Result<T>, message: &str) -> ndcuda::ErrorKind {
    let Err(error) = result else { panic!("expected the error: {message}") };
    assert_eq!(error.to_string(), message);
    error.kind().clone()
}

/// Like `assert_eq!`, but prints only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(actual: &[T], expected: &[T], case: impl Debug) {
    assert_eq!(actual.len(), expected.len(), "{case:?}");
    if let Some(at) = actual.iter().zip(expected).position(|(actual, expected)| actual != expected) {
        panic!("{case:?}: element {at} is {:?}, not {:?}", actual[at], expected[at]);
    }
}

#[track_caller]
pub fn fault_of<T>(result: ndcuda::Result<T>) -> ndcuda::KernelFault {
    match result.err().expect("the kernel should fail").kind() {
        ndcuda::ErrorKind::Kernel(fault) => (**fault).clone(),
        other => panic!("expected a kernel's fault, not {other:?}"),
    }
}
