//! A replay has the effect of its closure, whatever changes between replays.

use ndcuda::ErrorKind;
use ndcuda::prelude::*;
use rayon::prelude::*;

use crate::Outcome;
use crate::kernels::failures::add_one;
use crate::kernels::library::rotate;
use crate::model::{assert_same, fault_of, refused, sized};

cases!(
    scalars_arrays_and_structure_may_change,
    all_kinds_of_work,
    a_graph_holds_its_borrows,
    replays_follow_other_streams,
    a_failure_in_one_replay,
    what_a_graph_cannot_hold,
    replays_leave_other_jobs_of_a_pool_alone
);

fn scalars_arrays_and_structure_may_change(device: &Device) -> Outcome {
    let mut graph = device.capture(|(x, factor, times): (&mut DeviceArray<u32>, u32, usize)| {
        *x = (&*x * factor)?;
        (0..times).try_for_each(|_| add_one.launch(device, LaunchConfig::over(x.len()), (&mut *x, false)))
    });
    let (mut arrays, mut expected) = ([device.full(5, 1u32)?, device.full(700, 1u32)?], [1, 1]);
    for (which, factor, times) in
        [(0, 2, 3), (0, 2, 3), (0, 5, 3), (1, 5, 3), (0, 3, 100), (1, 3, 0), (1, 7, 3)]
    {
        graph.replay((&mut arrays[which], factor, times))?;
        expected[which] = expected[which] * factor + times as u32;
    }
    assert_eq!((arrays[0].to_vec()?, arrays[1].to_vec()?), (vec![expected[0]; 5], vec![expected[1]; 700]));
    Ok(())
}

fn all_kinds_of_work(device: &Device) -> Outcome {
    let (blocks, long) = (rotate.resident_blocks(device, 32, 0)?.min(4), sized(device, 100_000, 5_000_000));
    let mut inner = device.capture(|x: &mut DeviceArray<u32>| add_one.launch(device, [1, 8], (x, false)));
    let mut graph = device.capture(|(host, value): (&[u32], u32)| {
        let (uploaded, mut x) = (device.to_device(host)?, device.zeros::<u32>(host.len())?);
        x.assign(&uploaded)?;
        rotate.launch(device, [blocks, 32], (Cooperative, x.view_mut().slice(s![..32 * blocks])?, 1))?;
        inner.replay(&mut x)?;
        Ok((x, device.full(long, value)?.sum(None)?))
    });
    let mut results = Vec::new();
    for value in 1..4 {
        let mut host = Vec::from_iter((0..1000).map(|k| k * value));
        let result = graph.replay((&host, value))?;
        host[..32 * blocks].rotate_right(1);
        results.push((result, Vec::from_iter(host.iter().map(|k| k + 1)), u64::from(value) * long as u64));
    }
    for ((x, sum), values, total) in results {
        assert_same(&x.to_vec()?, &values, total);
        assert_eq!(sum.read()?, total);
    }
    Ok(())
}

fn a_graph_holds_its_borrows(device: &Device) -> Outcome {
    let mut x = device.zeros::<u32>(3)?;
    let mut graph = device.capture(|()| add_one.launch(device, [1, 1], (&mut x, false)));
    (0..sized(device, 5, 3000)).try_for_each(|_| graph.replay(()))?;
    drop(graph);
    assert_eq!(x.to_vec()?, [sized(device, 5, 3000) as u32; 3]);
    Ok(())
}

fn replays_follow_other_streams(device: &Device) -> Outcome {
    let (streams, mut x) =
        ([device.stream()?, device.stream()?], device.zeros::<u32>(sized(device, 10, 100_000))?);
    let mut graph = device.capture(|x: &mut DeviceArray<u32>| add_one.launch(device, [1, 1], (x, false)));
    for turn in [0, 0, 1, 0] {
        streams[turn].run(|| graph.replay(&mut x))?;
        x = streams[1 - turn].run(|| &x * 2)?;
    }
    assert_eq!((x.get(0)?, x.get(-1)?), (30, 30));
    Ok(())
}

fn a_failure_in_one_replay(device: &Device) -> Outcome {
    let mut graph = device.capture(|fail: bool| {
        let mut x = device.zeros::<u32>(3)?;
        add_one.launch(device, [1, 3], (&mut x, fail)).map(|()| x)
    });
    let [before, failed, after] = [false, true, false].map(|fail| graph.replay(fail));
    assert_eq!((before?.to_vec()?, after?.to_vec()?), (vec![1; 3], vec![1; 3]));
    let fault = fault_of(failed.and_then(|x| x.to_vec()));
    assert_eq!((fault.kernel.as_str(), fault.message.as_str()), ("add_one", "asked to fail"));
    Ok(device.synchronize()?)
}

fn what_a_graph_cannot_hold(device: &Device) -> Outcome {
    let message =
        "a graph cannot wait for the device, use events, download, or upload more than 64 KiB at once";
    let (mut x, other) = (device.zeros::<u32>(3)?, device.zeros::<u32>(3)?);
    let event = device.default_stream().record()?;
    let refusals: [&dyn Fn() -> ndcuda::Result<()>; 7] = [
        &|| event.synchronize(),
        &|| event.has_passed().map(drop),
        &|| device.default_stream().is_idle().map(drop),
        &|| device.synchronize(),
        &|| other.to_vec().map(drop),
        &|| device.to_device(&vec![0u8; 65_537]).map(drop),
        &|| device.default_stream().record().map(drop),
    ];
    for refusal in refusals {
        let replay = device
            .capture(|()| add_one.launch(device, [1, 1], (&mut x, false)).and_then(|()| refusal()))
            .replay(());
        assert_eq!(refused(replay, message), ErrorKind::Capture);
    }
    // What came before each error has run.
    assert_eq!(x.to_vec()?, [7; 3]);
    Ok(())
}

/// A thread of rayon's that waits for a launch's blocks takes on another job, which is not part of its replay.
fn replays_leave_other_jobs_of_a_pool_alone(device: &Device) -> Outcome {
    let job = |_| {
        let mut x = device.zeros::<u32>(64)?;
        device
            .capture(|()| (0..4).try_for_each(|_| add_one.launch(device, [64, 1], (&mut x, false))))
            .replay(())?;
        x.to_vec().map(|x| assert_eq!(x, [4; 64]))
    };
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(8)
        .build()?
        .install(|| (0..300).into_par_iter().try_for_each(job))?)
}
