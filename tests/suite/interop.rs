//! Memory, streams and kernels that other libraries own.

use std::sync::Arc;

use ndcuda::interop::{Argument, DlpackFlags, Imported};
use ndcuda::kernel::Record;
use ndcuda::prelude::*;
use ndcuda::{DeviceKind, ErrorKind};

use crate::Outcome;
use crate::model::refused;
use crate::streams::slowly;

cases!(
    records_are_bytes, a_loan_counts_as_a_write, wrapped_memory_is_used_in_place, tensors_go_out_and_back, read_only_tensors_stay_so;
    gpu_only: foreign_streams_are_ordered, foreign_ptx_runs
);

fn records_are_bytes(device: &Device) -> Outcome {
    #[derive(Clone, Copy, Record, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Flagged {
        flags: [Bool; 4],
        letter: Text<1>,
    }
    let record: Flagged = bytemuck::pod_read_unaligned(&[0, 1, 0, 0, b'x', 0, 0, 0]);
    let on_device = device.full(2, record)?;
    assert_eq!(on_device.view().field(Flagged::letter)?.get(1)?.to_string(), "x");
    assert_eq!(bytemuck::cast_slice::<_, u32>(&on_device.to_vec()?), [256, 120, 256, 120]);
    Ok(())
}

fn a_loan_counts_as_a_write(device: &Device) -> Outcome {
    let (mut x, on_gpu) = (device.empty::<u32>(3)?, matches!(device.kind(), DeviceKind::Cuda(_)));
    // SAFETY: the address is that of three elements, which nothing else uses meanwhile.
    x.with_raw_mut(|address, stream| unsafe {
        if on_gpu {
            return device.between(&[stream], || device.wrap::<u32>(address, 3, None, ())?.fill(5));
        }
        std::ptr::with_exposed_provenance_mut::<[u32; 3]>(address as usize).write([5; 3]);
        Ok(())
    })??;
    assert_eq!(x.to_vec()?, [5; 3]);
    Ok(())
}

fn wrapped_memory_is_used_in_place(device: &Device) -> Outcome {
    let owner = Arc::new(device.arange(0i32, 6, 1)?);
    let last = owner.with_raw(|address, _| address + 20)?;
    // SAFETY: the elements are the owner's, which is not used until the wrapper has been dropped.
    let wrap = |strides: &[isize]| unsafe { device.wrap::<i32>(last, 3, Some(strides), Arc::clone(&owner)) };
    if device.kind() == DeviceKind::Simulator {
        refused(wrap(&[-8]), "the simulator can check only its own memory");
        return Ok(());
    }
    refused(wrap(&[0]), "shape (3,) with strides (0,) may overlap itself, so it cannot be written");
    let mut wrapped = wrap(&[-8])?;
    assert_eq!((wrapped.to_vec()?, Arc::strong_count(&owner)), (vec![5, 3, 1], 2));
    wrapped.fill(9)?;
    drop(wrapped);
    assert_eq!((owner.to_vec()?, Arc::strong_count(&owner)), (vec![0, 9, 2, 9, 4, 9], 1));
    Ok(())
}

fn tensors_go_out_and_back(device: &Device) -> Outcome {
    let x = device.arange(0i16, 6, 1)?.reshape([2, 3])?.transpose();
    let (address, tensor) = (x.with_raw(|address, _| address)?, x.into_dlpack()?);
    // SAFETY: the tensor is valid until it is imported, and has two axes.
    let imported = unsafe {
        let described = &tensor.as_ref().dl_tensor;
        let [shape, strides] = [described.shape, described.strides].map(|list| *list.cast::<[i64; 2]>());
        assert_eq!((described.data as u64, described.ndim, shape, strides), (address, 2, [3, 2], [1, 3]));
        assert_eq!((described.dtype.code.0, described.dtype.bits, described.dtype.lanes), (0, 16, 1));
        assert_eq!(
            described.device.device_type.0,
            if matches!(device.kind(), DeviceKind::Cuda(_)) { 2 } else { 1 }
        );
        Imported::from_dlpack(tensor)?
    };
    let Imported::Writable(back) = imported else { panic!("it was writable") };
    assert_eq!(
        (back.with_raw(|address, _| address)?, back.typed::<i16>()?.to_vec()?),
        (address, vec![0, 3, 1, 4, 2, 5])
    );
    assert!(device.zeros::<Text<2>>(1)?.into_dlpack().is_err_and(|error| *error.kind() == ErrorKind::Type));
    Ok(())
}

fn read_only_tensors_stay_so(device: &Device) -> Outcome {
    let (mut tensor, mut newer) = (device.full(2, 7u8)?.into_dlpack()?, device.full(2, 7u8)?.into_dlpack()?);
    // SAFETY: each tensor is valid until it is imported.
    unsafe {
        tensor.as_mut().flags = DlpackFlags::READ_ONLY;
        let passed_on = Imported::from_dlpack(tensor)?.into_dlpack()?;
        let Imported::ReadOnly(array) = Imported::from_dlpack(passed_on)? else { panic!("it was read-only") };
        assert_eq!(array.typed::<u8>()?.to_vec()?, [7, 7]);
        newer.as_mut().version.major = 2;
        refused(Imported::from_dlpack(newer), "the tensor is of DLPack 2, and only 1 is known");
    }
    Ok(())
}

/// A second stream, and a second array on the same memory, play the other library.
fn foreign_streams_are_ordered(device: &Device) -> Outcome {
    let (theirs, from, mut to) = (device.stream()?, device.full(32, 1u32)?, device.zeros::<u32>(32)?);
    // SAFETY: `to` outlives the alias, and `between` orders their work.
    unsafe {
        let mut alias = device.wrap::<u32>(to.with_raw(|address, _| address)?, 32, None, ())?;
        // The first round also compiles the kernels, which hides any race.
        for _ in 0..2 {
            alias.fill(0)?;
            device.synchronize()?;
            slowly(&theirs, &from, &mut to)?;
            let seen = device.between(&[theirs.as_raw()], || alias.to_contiguous(Order::C))?;
            assert_eq!(seen.to_vec()?, [2; 32]);
        }
    }
    Ok(())
}

/// `out[thread] = x[thread] * by`.
const SCALE: &str = "
.version 7.0
.target sm_70
.address_size 64
// .entry decoy()
.visible .entry scale(.param .u64 x, .param .f32 by, .param .u64 out) {
    .reg .b32 thread; .reg .b64 offset, address; .reg .f32 value, factor;
    mov.u32 thread, %tid.x;
    mul.wide.u32 offset, thread, 4;
    ld.param.u64 address, [x];
    add.u64 address, address, offset;
    ld.f32 value, [address];
    ld.param.f32 factor, [by];
    mul.f32 value, value, factor;
    ld.param.u64 address, [out];
    add.u64 address, address, offset;
    st.f32 [address], value;
    ret;
}";

fn foreign_ptx_runs(device: &Device) -> Outcome {
    refused(device.load_ptx(SCALE, "decoy"), "the PTX has no kernel `decoy`, only [scale]");
    assert!(device.load_ptx(&SCALE.replace("mul.f32", "mull.f32"), "scale").is_err());
    let (kernel, x, mut out) =
        (device.load_ptx(SCALE, "scale")?, device.arange(0f32, 3.0, 1.0)?, device.zeros::<f32>(3)?);
    // SAFETY: each thread stays inside the arrays.
    let launch = |arguments: &[Argument]| unsafe { kernel.launch([1, 3], arguments) };
    refused(launch(&[Argument::input(&x)]), "cannot launch `scale`: it takes 3 arguments, not 1");
    refused(
        launch(&[Argument::input(&x), Argument::value(2f64), Argument::output(&mut out)]),
        "cannot launch `scale`: argument 2 has 8 bytes, and its parameter 4",
    );
    device
        .stream()?
        .run(|| launch(&[Argument::input(&x), Argument::value(2.5f32), Argument::output(&mut out)]))?;
    assert_eq!(out.to_vec()?, [0.0, 2.5, 5.0]);
    Ok(())
}
