//! What a failed launch reports and spoils, who hears of it, and that it never hangs.

use std::sync::Barrier;

use ndcuda::prelude::*;

use crate::Outcome;
use crate::kernels::failures::*;
use crate::kernels::launches::{BAD_INDEX_LINE, gather, increment, insist};
use crate::model::{fault_of, sized};

cases!(
    bad_index_is_an_error,
    bad_slice_index_is_an_error,
    panic_is_an_error,
    overflow_follows_the_profile,
    a_failure_marks_what_depends_on_it,
    a_stand_in_passes_on_its_mark,
    overwriting_clears_the_mark,
    other_threads_are_not_blamed,
    every_failure_is_kept_apart,
    a_panic_in_a_called_function,
    waiting_threads_never_hang,
    a_looping_team_never_hangs
);

/// Queues a launch that fails. The CPU says so at once, and a GPU later.
pub fn spoil(x: &mut DeviceArray<u32>) {
    _ = add_one.launch(&x.device().clone(), [2, 32], (x, true));
}

#[track_caller]
fn assert_marked(x: &DeviceArray<u32>) {
    assert_eq!(fault_of(x.to_vec()).message, "asked to fail");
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

fn a_failure_marks_what_depends_on_it(device: &Device) -> Outcome {
    let (mut x, mut host) = (device.full(100, 1u32)?, [7; 100]);
    let earlier = (&x + 1)?;
    spoil(&mut x);
    // The sum comes by way of a temporary, which is gone before anyone looks.
    let (later, unrelated) = ((&(&x * 2)? + &earlier)?, (&earlier * 2)?);
    let copy = device.stream()?.run(|| later.view().flip(0)?.to_contiguous(Order::C))?;
    assert_eq!((earlier.to_vec()?, unrelated.to_vec()?), (vec![2; 100], vec![4; 100]));
    for spoiled in [&copy, &later, &x, &x] {
        assert_marked(spoiled);
    }
    assert_eq!(fault_of(x.sum(None)?.read()).kernel, "add_one");
    assert!(x.copy_to_host(&mut host).is_err() && host == [7; 100]);
    // This thread has been told, and memory that is used again starts clean.
    device.synchronize()?;
    drop((x, later, copy));
    assert_eq!((&earlier + 1)?.to_vec()?, [3; 100]);
    Ok(())
}

fn a_stand_in_passes_on_its_mark(device: &Device) -> Outcome {
    let mut bytes = device.zeros::<u8>(41)?;
    _ = add_one.launch(device, [1, 32], (bytes.view_mut().slice(s![1..])?.reinterpret::<u32>()?, true));
    assert_eq!(fault_of(bytes.to_vec()).message, "asked to fail");
    Ok(())
}

fn overwriting_clears_the_mark(device: &Device) -> Outcome {
    let (mut x, clean) = (device.full(100, 1u32)?, device.full(100, 5u32)?);
    spoil(&mut x);
    x.view_mut().slice(s![1..])?.fill(2)?;
    add_one.launch(device, [1, 1], (&mut x, false))?;
    assert_marked(&x);

    // No builder is told of this file, so a GPU refuses the call.
    #[ndcuda::kernel::ufunc]
    fn unbuilt(x: u32) -> u32 {
        x
    }
    if matches!(device.kind(), ndcuda::DeviceKind::Cuda(_)) {
        assert!(unbuilt.call_into((&clean,), (&mut x,)).is_err());
        assert_marked(&x);
    }

    type Overwrite<'a> = &'a dyn Fn(&mut DeviceArray<u32>) -> ndcuda::Result<()>;
    let ways: [Overwrite; 4] =
        [&|x| x.fill(5), &|x| x.view_mut().flip(0)?.assign(&clean), &|x| x.copy_from_host(&[5; 100]), &|x| {
            x.clear_failure();
            Ok(())
        }];
    for overwrite in ways {
        spoil(&mut x);
        overwrite(&mut x)?;
        assert_eq!(x.to_vec()?, [5; 100]);
    }
    // An owned part of an allocation is whole in itself.
    let mut part = x.slice(s![..3])?;
    spoil(&mut part);
    part.fill(6)?;
    assert_eq!(part.to_vec()?, [6; 3]);
    // A GPU still owes this thread the news, once.
    _ = device.synchronize();
    Ok(device.synchronize()?)
}

fn other_threads_are_not_blamed(device: &Device) -> Outcome {
    let turn = Barrier::new(2);
    std::thread::scope(|scope| {
        let culprit = scope.spawn(|| {
            let launch = add_one.launch(device, [1, 1], (&mut device.zeros(1)?, true));
            turn.wait();
            turn.wait();
            launch.and_then(|()| device.synchronize())
        });
        turn.wait();
        let innocent =
            device.full(3, 1u32).and_then(|x| x.to_vec()).and_then(|x| device.synchronize().map(|()| x));
        turn.wait();
        assert_eq!(fault_of(culprit.join().expect("it does not panic")).message, "asked to fail");
        assert_eq!(innocent?, [1; 3]);
        Ok(())
    })
}

/// More launches than a stream has slots for, with no wait between them.
fn every_failure_is_kept_apart(device: &Device) -> Outcome {
    let mut arrays =
        (0..sized(device, 50, 5000)).map(|_| device.zeros::<u32>(1)).collect::<Result<Vec<_>, _>>()?;
    for (number, x) in arrays.iter_mut().enumerate() {
        _ = add_one.launch(device, [1, 1], (x, number % 3 == 0));
    }
    for (number, x) in arrays.iter().enumerate() {
        assert_eq!(x.get(0).ok(), (number % 3 != 0).then_some(1), "array {number}");
    }
    Ok(device.synchronize()?)
}

fn a_panic_in_a_called_function(device: &Device) -> Outcome {
    let fault = fault_of(fail_deep_down.launch(device, [1, 1], (&[0; 3], &mut 0)));
    assert_eq!(fault.message, "index out of bounds: the len is 3 but the index is 3");
    Ok(())
}

fn waiting_threads_never_hang(device: &Device) -> Outcome {
    let (mut whole, mut real) = (0u32, 0f32);
    await_last.launch(device, [1, 96], (&mut whole,))?;
    await_last.launch(device, [1, 96], (&mut real,))?;
    assert_eq!((whole, real), (1, 1.0));

    let blocks = abandon.resident_blocks(device, 96, 0)?;
    for how in 0..10 {
        let fault = fault_of(abandon.launch(device, [blocks, 96], (Cooperative, how, &mut 0)));
        assert_eq!(
            (fault.message.as_str(), fault.block[0] as usize + 1),
            ("the leader gives up", blocks),
            "way {how}"
        );
    }
    Ok(())
}

fn a_looping_team_never_hangs(device: &Device) -> Outcome {
    for len in [100, 1500, 20_000, sized(device, 300_000, 10_000_000)] {
        let mut x = device.full(len, 1u8)?;
        x.set(len / 2, 255)?;
        assert_eq!(
            fault_of(never_settles.call((&x,)).and_then(|rounds| rounds.read())).message,
            "found the marker"
        );
    }
    Ok(())
}
