//! Device records: conformance cases REC-1 to REC-12, padding, packing, and one array a field.
//!
//! NumPy has two kinds of host record, and REC-5 to REC-8 repeat REC-1 to REC-4 for the second. Rust
//! has one, so those use the other way to hold it: a zero-dimensional `ndarray` array.

use ndcuda::kernel::Element;
use ndcuda::ndarray::{arr0, array};
use ndcuda::prelude::*;
use ndcuda::{ArrayBase, DType, Storage};

use crate::Outcome;
use crate::kernels::records::*;
use crate::model::refused;

cases!(
    rec_1,
    rec_2,
    rec_3,
    rec_4,
    rec_5,
    rec_6,
    rec_7,
    rec_8,
    rec_9,
    rec_10,
    rec_11,
    rec_12,
    layouts_are_numpys,
    padding_is_zeroed_on_upload,
    bool_and_half_fields,
    kernels_reach_packed_fields,
    disjoint_fields_go_to_one_launch,
    records_unzip_and_zip,
    text_that_is_too_long_is_refused
);

const Z: Pair = Pair { a: 0, b: 0.0 };
const N: Pair = Pair { a: 10, b: 11.0 };

fn well_formed<S: Storage>(record: &ArrayBase<Pair, S>) -> Outcome {
    assert!(record.shape().is_empty() && record.byte_strides().is_empty());
    assert_eq!((record.dtype().to_string().as_str(), record.nbytes()), ("{a: i32, b: f32}", 8));
    assert_ne!(record.address(), 0);
    let mut twin = record.device().empty_like(record)?;
    twin.write(Pair { a: 3, b: 7.0 })?;
    swap_pair.launch(record.device(), [1, 1], (&mut twin,))?;
    assert_eq!(twin.read()?, Pair { a: 7, b: 3.0 });
    Ok(())
}

fn rec_1(device: &Device) -> Outcome {
    well_formed(&device.record::<Pair>()?)
}

fn rec_2(device: &Device) -> Outcome {
    let mut record = device.record::<Pair>()?;
    for (sent, mut received) in [(Z, N), (N, Z)] {
        record.copy_from_host(&sent)?;
        record.copy_to_host(&mut received)?;
        assert_eq!(received, sent);
    }
    Ok(())
}

fn two_like(first: &DeviceArray<Pair>) -> Outcome {
    let second = first.device().empty_like(first)?;
    assert_ne!(first.address(), second.address());
    well_formed(first).and(well_formed(&second))
}

fn rec_3(device: &Device) -> Outcome {
    two_like(&device.empty_like(&Z)?)
}

fn rec_4(device: &Device) -> Outcome {
    let (record, new) = device.auto_device(&N)?;
    let mut received = Z;
    record.copy_to_host(&mut received)?;
    assert_eq!((new, received), (true, N));

    let (same, new) = device.auto_device(&record)?;
    assert_eq!((new, same.address()), (false, record.address()));
    well_formed(&record)
}

fn rec_5(device: &Device) -> Outcome {
    well_formed(&device.empty::<Pair>(arr0(Z).shape())?)
}

fn rec_6(device: &Device) -> Outcome {
    let mut record = device.record::<Pair>()?;
    for (sent, mut received) in [(arr0(Z), arr0(N)), (arr0(N), arr0(Z))] {
        record.copy_from_host(&sent)?;
        record.copy_to_host(&mut received)?;
        assert_eq!(received, sent);
    }
    Ok(())
}

fn rec_7(device: &Device) -> Outcome {
    two_like(&device.empty_like(&arr0(Z))?)
}

fn rec_8(device: &Device) -> Outcome {
    let (sent, mut received) = (arr0(N), arr0(Z));
    let (record, new) = device.auto_device(&sent)?;
    record.copy_to_host(&mut received)?;
    assert_eq!((new, received), (true, arr0(N)));
    well_formed(&record)
}

fn rec_9(device: &Device) -> Outcome {
    let mut array = device.empty::<Mixed>(3)?;
    for (k, x) in (0..3).zip(1..) {
        let mut record = array.view_mut().index(k)?;
        record.view_mut().field(Mixed::a)?.write(f64::from(x) / 2.0)?;
        record.view_mut().field(Mixed::b)?.write(x)?;
        record.view_mut().field(Mixed::c)?.write(c64::I * x as f32)?;
        record.view_mut().field(Mixed::d)?.write(x.to_string().repeat(5).parse()?)?;
    }
    for (k, (a, b, im, d)) in
        [(0.5, 1, 1.0, "11111"), (1.0, 2, 2.0, "22222"), (1.5, 3, 3.0, "33333")].into_iter().enumerate()
    {
        let record = array.view().index(k)?;
        assert_eq!(record.view().field(Mixed::a)?.read()?, a);
        assert_eq!(record.view().field(Mixed::b)?.read()?, b);
        assert_eq!(record.view().field(Mixed::c)?.read()?, c64::new(0.0, im));
        assert_eq!(record.view().field(Mixed::d)?.read()?.to_string(), d);
    }
    Ok(())
}

fn rec_10(device: &Device) -> Outcome {
    let mut record = device.empty::<WithVec>(1)?.index(0)?;
    record.view_mut().field(WithVec::g)?.write(2)?;
    record.view_mut().field(WithVec::h)?.set(0, 3.0)?;
    record.view_mut().field(WithVec::h)?.set(1, 4.0)?;
    assert_eq!(record.view().field(WithVec::g)?.read()?, 2);
    assert_eq!(record.view().field(WithVec::h)?.get(0)?, 3.0);
    assert_eq!(record.view().field(WithVec::h)?.get(1)?, 4.0);
    Ok(())
}

fn rec_11(device: &Device) -> Outcome {
    let matrix = array![[5.0, 10.0, 15.0], [20.0, 25.0, 30.0], [35.0, 40.0, 45.0]];
    let mut record = device.empty::<WithMat>(1)?.index(0)?;
    record.view_mut().field(WithMat::j)?.assign(&matrix)?;
    assert_eq!(record.field(WithMat::j)?.to_ndarray()?, matrix.into_dyn());
    Ok(())
}

fn rec_12(device: &Device) -> Outcome {
    let mut inner = device.to_device(&[Nested::default()])?.index(0)?.field(Nested::y)?;
    inner.view_mut().field(WithMat::i)?.write(1)?;
    assert_eq!(inner.view().field(WithMat::i)?.read()?, 1);
    inner.view_mut().field(WithMat::j)?.set([0, 0], 2.0)?;
    assert_eq!(inner.view().field(WithMat::j)?.get([0, 0])?, 2.0);
    assert_eq!(inner.read()?, WithMat { i: 1, j: [[2.0, 0.0, 0.0], [0.0; 3], [0.0; 3]] });
    Ok(())
}

fn layouts_are_numpys(device: &Device) -> Outcome {
    for (dtype, offsets, size, align) in [
        (Pair::dtype(), &[0, 4][..], 8, 4),
        (Mixed::dtype(), &[0, 8, 12, 20], 40, 8),
        (WithVec::dtype(), &[0, 4], 12, 4),
        (WithMat::dtype(), &[0, 4], 40, 1),
        (Nested::dtype(), &[0, 4], 44, 1),
        (With3x2::dtype(), &[0, 4], 28, 1),
    ] {
        let DType::Record(record) = &dtype else { panic!("{dtype} is not a record") };
        assert_eq!(record.fields.iter().map(|field| field.offset).collect::<Vec<_>>(), offsets, "{dtype}");
        assert_eq!((dtype.size(), record.align), (size, align), "{dtype}");
    }
    assert_eq!(Nested::y.then(WithMat::j).offset(), 8);
    assert_eq!(device.to_device(&[N])?.reinterpret::<u8>()?.to_vec()?, [0x0a, 0, 0, 0, 0, 0, 0x30, 0x41]);
    Ok(())
}

fn padding_is_zeroed_on_upload(device: &Device) -> Outcome {
    let mut expected = [0u8; 24];
    (expected[0], expected[15], expected[17]) = (1, 0x40, 0x3c);
    for len in [1, 40_000] {
        let mut host = vec![Padded::default(); len];
        // SAFETY: any bits are a `Padded`.
        unsafe { host.as_mut_ptr().write_bytes(0xff, len) };
        host.iter_mut()
            .for_each(|record| (record.flag, record.weight, record.half) = (Bool::TRUE, 2.0, f16::ONE));
        let back = device.to_device(&host)?.to_vec()?;
        // SAFETY: a download copies every byte, and the elements have not been moved since.
        let bytes = unsafe { std::slice::from_raw_parts(back.as_ptr().cast::<u8>(), 24 * len) };
        assert_eq!(bytes, expected.repeat(len));
        let pairs = device.to_device(host.as_chunks::<2>().0)?.to_vec()?;
        // SAFETY: as above.
        let bytes = unsafe { std::slice::from_raw_parts(pairs.as_ptr().cast::<u8>(), 48 * pairs.len()) };
        assert_eq!(bytes, expected.repeat(len / 2 * 2));
    }
    Ok(())
}

fn bool_and_half_fields(device: &Device) -> Outcome {
    let mut records = device.full(3, Padded { flag: Bool::FALSE, weight: 3.0, half: f16::from_f32(0.5) })?;
    records.view_mut().field(Padded::flag)?.set(1, true.into())?;
    records.view_mut().field(Padded::half)?.set(1, f16::from_f32(2.5))?;
    double_weights.launch(device, [1, 32], (&mut records,))?;
    assert_eq!(records.view().field(Padded::weight)?.to_vec()?, [3.0, 7.5, 3.0]);
    assert_eq!(records.view().field(Padded::flag)?.to_vec()?, [false, true, false]);
    Ok(())
}

fn odd_records() -> Vec<Odd> {
    (0..100u8).map(|k| Odd { tag: k, value: f64::from(k) * 2.0, counts: [u16::from(k) + 1000, 7] }).collect()
}

fn kernels_reach_packed_fields(device: &Device) -> Outcome {
    let mut records = device.to_device(&odd_records())?;
    update_odd.launch(device, [2, 32], (&mut records, Odd { value: 0.25, ..Odd::default() }))?;
    let updated = |old: Odd| Odd { value: old.value + 0.25, counts: [old.counts[0], old.tag.into()], ..old };
    assert_eq!(records.to_vec()?, odd_records().into_iter().map(updated).collect::<Vec<_>>());
    Ok(())
}

fn disjoint_fields_go_to_one_launch(device: &Device) -> Outcome {
    let mut records = device.to_device(&odd_records())?;
    let (values, counts) = records.view_mut().fields((Odd::value, Odd::counts.at(0)))?;
    exchange.launch(device, [2, 32], (values, counts))?;
    let exchanged = |old: Odd| Odd { value: old.counts[0].into(), counts: [old.value as u16, 7], ..old };
    assert_eq!(records.to_vec()?, odd_records().into_iter().map(exchanged).collect::<Vec<_>>());

    refused(
        records.view_mut().fields((Odd::counts, Odd::counts.at(1))),
        "fields 0 and 1 of the tuple overlap",
    );
    Ok(())
}

fn records_unzip_and_zip(device: &Device) -> Outcome {
    let records = device.to_device(&odd_records())?;
    let (tags, values, counts) = records.unzip((Odd::tag, Odd::value, Odd::counts))?;
    assert_eq!((counts.shape(), counts.is_c_contiguous(), counts.get([5, 0])?), (&[100, 2][..], true, 1005));
    assert_eq!(values.to_vec()?, (0..100).map(|k| f64::from(2 * k)).collect::<Vec<_>>());

    assert_eq!(
        device.zip((Odd::counts, Odd::tag, Odd::value), (&counts, &tags, &values))?.to_vec()?,
        odd_records()
    );
    assert_eq!(device.zip((Odd::tag,), (&[9u8],))?.to_vec()?, [Odd { tag: 9, value: 0.0, counts: [0, 0] }]);
    refused(
        device.zip((Odd::tag, Odd::value), (&tags, &[1.0])),
        "cannot fill a field of shape (100,) from an array of shape (1,)",
    );
    Ok(())
}

fn text_that_is_too_long_is_refused(device: &Device) -> Outcome {
    assert_eq!("añb€".parse::<Text<3>>().unwrap_err().to_string(), "4 characters do not fit in a Text<3>");
    let name: Text<6> = "a\"ñ".parse()?;
    assert_eq!(format!("{name:<5}|{name:.1}|{name:?}"), r#"a"ñ  |a|"a\"ñ""#);
    let text = device.to_device(&["añ€".parse::<Text<5>>()?])?;
    assert_eq!(text.reinterpret::<u32>()?.to_vec()?, [0x61, 0xf1, 0x20ac, 0, 0]);
    Ok(())
}
