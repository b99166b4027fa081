//! Uploads and downloads.

use fastrand::Rng;
use ndcuda::ndarray::{ArrayD, Axis, Slice};
use ndcuda::prelude::*;

use crate::Outcome;
use crate::copies::Embedding;
use crate::model::{assert_same, f_copy, iota, random_shape, sized};

cases!(
    any_view_on_either_side,
    large_arrays_in_chunks,
    pinned_arrays,
    an_upload_has_read_pinned_memory_when_it_returns,
    host_layouts_are_kept,
    between_devices,
    from_many_threads
);

/// An array with an axis stepped, perhaps one reversed, and two exchanged.
fn strided_host(random: &mut Rng, shape: &[usize]) -> ArrayD<u16> {
    let [stepped, reversed, a, b] = [(); 4].map(|()| random.usize(..shape.len()));
    let (mut parent, step) = (shape.to_vec(), random.usize(1..3));
    parent[stepped] *= step;
    parent.swap(a, b);
    let mut host = ArrayD::from_shape_simple_fn(parent, || random.u16(..));
    host.swap_axes(a, b);
    host.slice_axis_inplace(Axis(stepped), Slice::new(0, None, step as isize));
    if random.bool() {
        host.invert_axis(Axis(reversed));
    }
    host
}

fn any_view_on_either_side(device: &Device) -> Outcome {
    let mut random = Rng::with_seed(5);
    for round in 0..sized(device, 40, 200) {
        let ndim = random.usize(1..=4);
        let shape = random_shape(
            &mut random,
            ndim,
            if round % 10 == 0 { sized(device, 400_000, 3_000_000) } else { 5000 },
        );
        let (embedding, host) =
            (Embedding::random(&mut random, &shape, false), strided_host(&mut random, &shape));
        let mut expected = embedding.buffer(&mut random, 2);
        let mut buffer = device.to_device(&expected)?;

        embedding.view(buffer.view_mut())?.copy_from_host(&host)?;
        for (offset, value) in embedding.offsets(2).into_iter().zip(&host) {
            expected[offset..offset + 2].copy_from_slice(&value.to_le_bytes());
        }
        assert_same(&buffer.to_vec()?, &expected, (&embedding, host.strides()));

        let mut back = strided_host(&mut random, &shape);
        let mut untouched = back.clone();
        untouched.assign(&host);
        embedding.view(buffer.view())?.copy_to_host(&mut back)?;
        assert_same(&back.into_raw_vec_and_offset().0, &untouched.into_raw_vec_and_offset().0, &embedding);
    }
    Ok(())
}

fn large_arrays_in_chunks(device: &Device) -> Outcome {
    let host = Vec::from_iter(
        (0..sized(device, 3_000_001, 100_000_003) as u32).map(|k| k.wrapping_mul(2_654_435_761)),
    );
    assert_same(&device.to_device(&host)?.to_vec()?, &host, "there and back");
    assert!(device.memory_usage()?.staging <= 256 << 20);
    Ok(())
}

fn pinned_arrays(device: &Device) -> Outcome {
    let (host, mut pinned) = (iota(&[300, 500], |k| k as f32), device.pinned::<f32>([300, 500])?);
    assert!(pinned.iter().all(|&value| value == 0.0));
    pinned.view_mut().assign(&host);
    let (array, mut in_f_order) = (device.to_device(&pinned)?, device.empty_in::<f32>([300, 500], Order::F)?);
    in_f_order.copy_from_host(&pinned)?;
    for uploaded in [array, in_f_order] {
        pinned.fill(-1.0);
        uploaded.copy_to_host(&mut pinned)?;
        assert_eq!(pinned.view(), host);
    }
    Ok(())
}

fn an_upload_has_read_pinned_memory_when_it_returns(device: &Device) -> Outcome {
    let (mut pinned, mut busy) = (device.pinned::<u8>(1000)?, device.empty::<u8>(sized(device, 1, 1 << 30))?);
    (0..20).try_for_each(|value| busy.fill(value))?;
    let uploaded = device.to_device(&pinned[..500])?;
    pinned.fill(1);
    assert_eq!(uploaded.to_vec()?, [0; 500]);
    Ok(())
}

fn host_layouts_are_kept(device: &Device) -> Outcome {
    let host = iota(&[2, 3, 4], |k| k as i16);
    let shuffled = host.view().permuted_axes(&[1, 0, 2][..]);
    assert_eq!(device.to_device(shuffled.clone())?.byte_strides(), [8, 24, 2]);
    assert_eq!(device.to_device(shuffled.clone())?.to_ndarray()?, shuffled);
    assert_eq!(device.to_device(&f_copy(&host))?.to_ndarray()?.strides(), [1, 2, 6]);

    let broadcast = host.broadcast(&[5, 2, 3, 4][..]).ok_or("cannot broadcast")?;
    assert_eq!(device.to_device(broadcast.clone())?.to_ndarray()?, broadcast);
    let mut flat = vec![0; 24];
    device.to_device(&f_copy(&host))?.copy_to_host(&mut flat)?;
    assert_eq!(flat, Vec::from_iter(0..24));
    assert_eq!(device.to_device(&iota(&[3, 0], |k| k))?.to_ndarray()?.shape(), [3, 0]);
    Ok(())
}

fn between_devices(device: &Device) -> Outcome {
    let host = iota(&[4, 5], f64::from);
    for other in [Device::cpu(), Device::simulator()] {
        let moved = other.to_device(device.to_device(&host)?.transpose())?;
        assert_eq!((moved.device(), moved.to_ndarray()?), (&other, host.t().to_owned()));
        assert_eq!(device.auto_device(&moved)?.1, *device != other);
        assert_eq!(device.auto_device(&moved)?.0.to_ndarray()?, host.t());
    }
    Ok(())
}

fn from_many_threads(device: &Device) -> Outcome {
    let round_trips = |thread: u32| {
        (0..sized(device, 3, 20) as u32).try_for_each(|round| {
            let host = vec![thread * 100 + round; 50_000 << (round % 6)];
            device.to_device(&host)?.to_vec().map(|back| assert_same(&back, &host, (thread, round)))
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || round_trips(thread))).collect();
        Ok(threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))?)
    })
}
