//! Which plan each class of shapes gets. The suite checks each plan's results on shapes of these classes.

use ndcuda_device::gufunc::{Core, Dim, Habit, Role};

use super::*;
use crate::plan::Axis;

const N: &[Dim] = &[Dim { name: "n", fixed: None, optional: false }];

const fn words(dims: &'static [usize], role: Role) -> Core {
    Core { name: "x", dims, role, item_size: 4, item_align: 4, number: None }
}

const fn signature(dims: &'static [Dim], operands: &'static [Core], habit: Option<Habit>) -> Signature {
    let (team, habit) = if let Some(habit) = habit { (true, habit) } else { (false, Habit::OnePass) };
    Signature { text: "", dims, operands, team, habit }
}

const ROWS: &[Core] = &[words(&[0], Role::View), words(&[0], Role::Out)];
const UFUNC: Signature = signature(&[], &[words(&[], Role::Value), words(&[], Role::Returned)], None);
const PLAIN: Signature = signature(N, ROWS, None);
const TEAM: Signature = signature(N, ROWS, Some(Habit::Passes));

fn device(kind: DeviceKind, multiprocessors: usize, small_job: usize) -> Properties {
    Properties {
        kind,
        name: String::new(),
        compute_capability: None,
        memory: 80 << 30,
        multiprocessors,
        threads_per_multiprocessor: 2048,
        max_shared: 227 << 10,
        small_job,
    }
}

fn h100() -> Properties {
    device(DeviceKind::Cuda(0), 132, 256 << 10)
}

/// Plans cores of `n` words. Strides are in words, and the loops come fastest first.
fn planned<const K: usize>(
    signature: &Signature,
    device: &Properties,
    (n, core_strides): (usize, [isize; K]),
    loops: &[(usize, [usize; K])],
) -> GufuncPlan {
    let mut params = AnyParams::new([n; _]);
    (0..K).for_each(|k| params.operands[k].core_strides[0] = 4 * core_strides[k]);
    let axis = |&(extent, strides): &(usize, [usize; K])| Axis {
        extent,
        strides: std::array::from_fn(|k| strides.get(k).map_or(0, |&stride| 4 * stride as i64)),
    };
    plan(
        signature,
        &mut Nest { origins: [4096; _], axes: loops.iter().map(axis).collect() },
        &mut params,
        device,
    )
}

#[test]
fn every_variant_has_its_shapes() {
    for (device, len) in [(h100(), 2_000_000), (device(DeviceKind::Simulator, 6, 0), 9000)] {
        let rows =
            |signature, n: usize| planned(signature, &device, (n, [1, 1]), &[(len / n + 1, [n, n])]).variant;
        for (signature, n, expected) in [
            (&PLAIN, 5, Variant::Small),
            (&PLAIN, 24, Variant::Small),
            (&PLAIN, 25, Variant::Staged),
            (&PLAIN, 4004, Variant::Streamed),
            (&TEAM, 50, Variant::Staged),
            (&TEAM, 4096, Variant::Direct),
        ] {
            assert_eq!(rows(signature, n), expected, "rows of {n} on {:?}", device.kind);
        }
        let ufunc = |loops| planned(&UFUNC, &device, (1, [0, 0]), loops).variant;
        assert_eq!(ufunc(&[(256 * 384, [1, 1])]), Variant::Direct);
        assert_eq!(ufunc(&[(384, [256, 1]), (256, [1, 384])]), Variant::Tiled);
        assert_eq!(planned(&PLAIN, &device, (1101, [400, 400]), &[(400, [1, 1])]).variant, Variant::Direct);
    }
}

#[test]
fn only_rows_with_data_of_their_own_need_several_blocks() {
    const OPERANDS: &[Core] = &[words(&[0], Role::View), words(&[0], Role::View), words(&[], Role::Returned)];
    let (pairs, n) = (signature(N, OPERANDS, Some(Habit::Passes)), 16_384);
    let least = |loops: &[_]| *planned(&pairs, &h100(), (n, [1, 1, 0]), loops).blocks_per_row.start();
    assert_eq!(least(&[(12_000, [n, n, 1])]), 2);
    assert_eq!(least(&[(12_000, [0, n, 1]), (12_000, [n, 0, 12_000])]), 1);
}

#[test]
fn long_columns_take_turns_on_the_cpu() {
    let cpu = device(DeviceKind::Cpu, 8, 0);
    let plan = planned(&TEAM, &cpu, (1 << 20, [17, 17]), &[(17, [1, 1])]);
    assert_eq!((plan.blocks, plan.threads, plan.share_rows(8)), (1, 17, (8, 8)));
    assert_eq!(planned(&TEAM, &cpu, (100, [17, 17]), &[(17, [1, 1])]).threads, 1);
}

#[test]
fn short_cores_with_gaps_pass_through_buffers_on_the_cpu() {
    let cpu = device(DeviceKind::Cpu, 8, 0);
    let packed = |plan: GufuncPlan| {
        plan.boxes.map(|boxes| (Vec::from_iter(boxes.packed.iter().map(|(k, _)| *k)), boxes.dense))
    };
    let columns = |n| packed(planned(&PLAIN, &cpu, (n, [5000, 1]), &[(5000, [1, n])]));
    assert_eq!(columns(100), Some((vec![0], true)));
    assert_eq!([columns(5), columns(5000)], [Some((vec![], false)), Some((vec![], false))]);

    // Each core would write its own buffer over the others' results.
    const LOPSIDED: &[Core] =
        &[Core { item_size: 1 << 16, ..words(&[0], Role::View) }, words(&[0], Role::Out)];
    let shared = planned(&signature(N, LOPSIDED, Some(Habit::Passes)), &cpu, (64, [1 << 14, 2]), &[]);
    assert_eq!((shared.share_rows(8), packed(shared)), ((4, 4), Some((vec![], false))));
}

#[test]
fn two_transposed_inputs_get_tiles_without_ragged_rows() {
    const fn bytes(role: Role) -> Core {
        Core { item_size: 1, item_align: 1, ..words(&[], role) }
    }
    const ADD: Signature =
        signature(&[], &[bytes(Role::Value), bytes(Role::Value), bytes(Role::Returned)], None);
    let axis =
        |extent, from, to| Axis { extent, strides: std::array::from_fn(|k| [from, from, to, 0][k.min(3)]) };
    let mut nest =
        Nest { origins: [4096; _], axes: [axis(16_411, 16_381, 1), axis(16_381, 1, 16_411)].into() };
    let plan = plan(&ADD, &mut nest, &mut AnyParams::new([1; _]), &h100());
    assert_eq!(plan.tiled.map(|tiled| tiled.plan.tile.ragged), Some(0));
}

#[test]
fn banded_tiles_cover_each_row_once() {
    // The input is in F order. Both axes take many tiles, and neither a whole number.
    let ([a, b], n) = ([40_009, 3001], 3);
    let plan = planned(&PLAIN, &h100(), (n, [(a * b) as isize, 1]), &[(a, [b, n]), (b, [1, a * n])]);
    let StagedParams { staging, params } = plan.staged.as_deref().expect("short rows are staged");
    assert_eq!(params.loops.rank, 3);
    let first =
        |tile: usize| params.loops.locate(tile as u32, [0; 2], |cut, axis| staging.steps[axis][cut].into());
    let mut found = Vec::from_iter((0..plan.blocks).map(first));
    found.retain(|first| (0..2).all(|cut| first[cut] < staging.extents[cut].into()));
    found.sort_unstable();

    let along = |cut: usize| (0..u64::from(staging.extents[cut])).step_by(staging.cuts[cut] as usize);
    assert_eq!(staging.extents.iter().product::<u32>() as usize, a * b);
    assert!(found.into_iter().eq(along(0).flat_map(|i| along(1).map(move |j| [i, j]))));
}

#[test]
fn tiles_do_not_follow_a_broadcast_operand() {
    const OPERANDS: &[Core] = &[words(&[0], Role::View), words(&[0], Role::View), words(&[], Role::Returned)];
    let pairs = [(8192, [0, 3, 1]), (8192, [3, 0, 8192])];
    let plan = planned(&signature(N, OPERANDS, None), &h100(), (3, [1, 1, 0]), &pairs);
    let StagedParams { staging, .. } = plan.staged.as_deref().expect("short rows are staged");
    // The output is one run.
    assert!(staging.cuts[0] >= 128 && staging.operands[2].span_steps == [4, 0]);
}

#[test]
fn jobs_of_middling_size_share_a_kernel_whatever_their_loops() {
    let compiled = |middle: usize| {
        let loops = [(middle, [3, 3]), (8000, [3 * 256, 3 * middle])];
        let plan = planned(&PLAIN, &h100(), (3, [1, 1]), &loops);
        let block = std::ptr::from_ref(plan.staged.as_deref().expect("short rows are staged")).cast::<u8>();
        // SAFETY: constants are initialised bytes of the block.
        Vec::from_iter(
            plan.constants.iter().cloned().flatten().map(|at| (at, unsafe { block.add(at).read() })),
        )
    };
    assert!(!compiled(50).is_empty());
    assert!((51..200).all(|middle| compiled(middle) == compiled(50)));
}
