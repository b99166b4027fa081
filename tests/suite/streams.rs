//! Streams and events, and arrays that several threads and streams use.

use std::time::Instant;

use fastrand::Rng;
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, ErrorKind, Event, Graph, PinnedArray, Stream};

use crate::Outcome;
use crate::failures::spoil;
use crate::kernels::failures::{add_one, add_one_slowly};
use crate::model::{assert_same, fault_of, refused, sized};

cases!(
    arrays_order_their_streams, memory_outlasts_queued_work, a_stream_returns_only_its_own_failures, events_time_the_work;
    alone: many_threads_on_few_streams;
    gpu_only: streams_overlap
);

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Device, DeviceArray<f32>, DeviceView<f32>, DeviceViewMut<f32>, PinnedArray<f32>)>();
    is_shareable::<(Stream, Event, Graph<fn()>, ndcuda::Error)>();
};

/// `to = from + 1`, which takes a GPU some tens of milliseconds.
pub fn slowly(stream: &Stream, from: &DeviceArray<u32>, to: &mut DeviceArray<u32>) -> ndcuda::Result<()> {
    let device = stream.device();
    stream.run(|| add_one_slowly.launch(device, [1, 32], (from, to, sized(device, 100, 5_000_000) as u32)))
}

fn arrays_order_their_streams(device: &Device) -> Outcome {
    let (one, two) = (device.stream()?, device.stream()?);
    let (mut x, mut y) = (device.full(50, 1u32)?, device.zeros(50)?);
    // Loading a kernel may wait for the device, which would hide a mistake.
    drop((&y * 2)?);

    slowly(&one, &x, &mut y)?;
    let read_after_write = two.run(|| &y * 10)?;
    assert_eq!(two.run(|| read_after_write.to_vec())?, [20; 50]);

    slowly(&one, &x, &mut y)?;
    two.run(|| x.fill(5))?;
    assert_eq!(y.to_vec()?, [2; 50], "a write must wait for a read");

    slowly(&one, &x, &mut y)?;
    two.run(|| y.copy_from_host(&[9; 50]))?;
    device.synchronize()?;
    assert_eq!(y.to_vec()?, [9; 50], "a write must wait for a write");
    Ok(())
}

fn memory_outlasts_queued_work(device: &Device) -> Outcome {
    let (home, other) = (device.stream()?, device.stream()?);
    // A block that our own lists keep, and one that goes back to the driver.
    for len in [50, sized(device, 60, 20_000_000)] {
        let (x, mut y) = (home.run(|| device.full(len, 1u32))?, device.zeros(50)?);
        slowly(&other, &x, &mut y)?;
        drop(x);
        let successor = home.run(|| device.full(len, 100u32))?;
        assert_eq!((y.to_vec()?, successor.get(7)?), (vec![2; 50], 100));
    }
    Ok(())
}

fn streams_overlap(device: &Device) -> Outcome {
    let (busy, free) = (device.stream()?, device.stream()?);
    let (x, mut y, mut z) = (device.full(50, 1u32)?, device.zeros(50)?, device.zeros::<u32>(50)?);
    add_one.launch(device, [1, 1], (&mut z, false))?;
    device.synchronize()?;
    (0..10).try_for_each(|_| slowly(&busy, &x, &mut y))?;
    let end = busy.record()?;
    // Both only read `x`.
    free.run(|| z.assign(&x).and_then(|()| add_one.launch(device, [1, 1], (&mut z, false))))?;
    assert_eq!(free.run(|| z.to_vec())?, [2; 50]);
    assert!(free.is_idle()? && !busy.is_idle()? && !end.has_passed()?);

    free.wait_for(&end)?;
    free.synchronize()?;
    assert!(end.has_passed()?);
    Ok(())
}

fn a_stream_returns_only_its_own_failures(device: &Device) -> Outcome {
    let (failing, sound) = (device.stream()?, device.stream()?);
    let launch = failing.run(|| add_one.launch(device, [1, 1], (&mut device.zeros(1)?, true)));
    failing.record()?.synchronize()?;
    sound.synchronize()?;
    assert_eq!(fault_of(launch.and_then(|()| failing.synchronize())).message, "asked to fail");
    failing.synchronize()?;

    // The next user of a dropped stream does not inherit its failure.
    let launch = device.stream()?.run(|| add_one.launch(device, [1, 1], (&mut device.zeros(1)?, true)));
    device.stream()?.synchronize()?;
    assert_eq!(fault_of(launch.and_then(|()| device.synchronize())).message, "asked to fail");
    Ok(())
}

fn events_time_the_work(device: &Device) -> Outcome {
    let (stream, x, mut y) = (device.default_stream(), device.zeros(50)?, device.zeros(50)?);
    let (outside, start) = (Instant::now(), stream.record()?);
    slowly(&stream, &x, &mut y)?;
    let end = stream.record()?;
    let elapsed = end.elapsed_since(&start)?;
    assert!(!elapsed.is_zero() && elapsed <= outside.elapsed(), "{elapsed:?}");
    assert!(start.elapsed_since(&end)?.is_zero());

    let other = if device.kind() == DeviceKind::Cpu { Device::simulator() } else { Device::cpu() };
    let message = format!("an event of {other} cannot be used on {device}");
    assert_eq!(
        refused(stream.wait_for(&other.default_stream().record()?), &message),
        ErrorKind::DeviceMismatch
    );
    Ok(())
}

/// An array, and what it should hold: `None` if a failure marks it.
type Tracked = (DeviceArray<u32>, Option<Vec<u32>>);

/// One random operation on one of `arrays`, which are each of at least one element.
fn act(
    device: &Device,
    random: &mut Rng,
    arrays: &mut Vec<Tracked>,
    shared: &DeviceArray<u32>,
) -> ndcuda::Result<()> {
    let choice = if arrays.is_empty() { 0 } else { random.usize(usize::from(arrays.len() > 6) * 3..16) };
    if choice < 3 {
        let most = if random.usize(..20) == 0 { sized(device, 2000, 300_000) } else { 200 };
        let values = Vec::from_iter((0..random.usize(1..most)).map(|_| random.u32(..)));
        arrays.push((device.to_device(&values)?, Some(values)));
        return Ok(());
    }
    let which = random.usize(..arrays.len());
    let (x, expected) = &mut arrays[which];
    let plus = |values: &Vec<u32>, more: u32| values.iter().map(|value| value.wrapping_add(more)).collect();
    match choice {
        3..=5 => {
            add_one.launch(device, [2, 64], (x, false))?;
            *expected = expected.as_ref().map(|values| plus(values, 1));
        }
        6 | 7 => *expected = (expected.as_ref().map(|values| plus(values, 1000)), *x = (&*x + shared)?).0,
        8 => {
            *x = x.view().flip(0)?.to_contiguous(Order::C)?;
            expected.iter_mut().for_each(|values| values.reverse());
        }
        9 => {
            let value = random.u32(..);
            x.fill(value)?;
            *expected = Some(vec![value; x.len()]);
        }
        10 => {
            spoil(x);
            *expected = None;
        }
        11 | 12 => drop(arrays.swap_remove(which)),
        _ => match expected {
            Some(values) => assert_same(&x.to_vec()?, values, "an array"),
            None => assert_eq!(fault_of(x.to_vec()).message, "asked to fail"),
        },
    }
    Ok(())
}

fn many_threads_on_few_streams(device: &Device) -> Outcome {
    const THREADS: usize = 16;
    let (streams, shared) = ([(); 4].map(|()| device.stream()), device.full((), 1000u32)?);
    let streams = streams.into_iter().collect::<Result<Vec<_>, _>>()?;
    let work = |seed: u64, operations: usize| {
        let (mut random, mut arrays) = (Rng::with_seed(seed), Vec::new());
        for _ in 0..operations {
            streams[random.usize(..4)].run(|| act(device, &mut random, &mut arrays, &shared))?;
        }
        // Failures whose arrays were never read come now, and only once.
        _ = device.synchronize();
        device.synchronize()
    };
    let round = |first_seed: u64, operations: usize| {
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                (0..THREADS as u64).map(|k| scope.spawn(move || work(first_seed + k, operations / THREADS))),
            );
            threads.into_iter().try_for_each(|thread| thread.join().expect("its checks hold"))
        })?;
        device.release_cached_memory()?;
        device.memory_usage().map(|usage| (usage.used, usage.cached, crate::memory::heap_in_use()))
    };
    // The first round loads the kernels, and grows the tables to their working size.
    let before = round(0, sized(device, 320, 20_000))?;
    let after = round(100, sized(device, 1600, 100_000))?;
    assert_eq!((after.0, after.1), (before.0, before.1));
    // The simulator's pinned chunks are on the heap, and are as many as the transfers that have ever overlapped.
    let chunks = if device.kind() == ndcuda::DeviceKind::Simulator { 64 << 20 } else { 0 };
    assert!(after.2 < before.2 + (1 << 20) + chunks, "the heap grew from {before:?} to {after:?}");
    Ok(())
}
