//! `.npy` and `.npz` files, against those that NumPy saves. `numpy/files.py` makes the corpus.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use ndcuda::ErrorKind;
use ndcuda::kernel::{Element, Number};
use ndcuda::npy::{self, Npz, NpzWriter};
use ndcuda::prelude::*;
use tempfile::NamedTempFile;

use crate::Outcome;
use crate::failures::spoil;
use crate::kernels::records::{Mixed, Nested, Padded, Pair, WithMat};
use crate::model::iota;

cases!(
    saving_again_gives_numpys_bytes,
    saving_replaces_only_files,
    numbers_load,
    records_load_by_name,
    any_layout_saves,
    other_types_name_the_field,
    bad_files_are_refused,
    archives,
    a_failed_save_keeps_the_old_file
);

/// Each case's name, file, and the file that saving it must give.
fn corpus() -> impl Iterator<Item = (String, Vec<u8>, Vec<u8>)> {
    include_str!("../numpy/files.jsonl").lines().map(|line| {
        let [name, file, saved]: [String; 3] = serde_json::from_str(line).expect("the corpus is JSON");
        let bytes = |text| hex::decode(text).expect("a file is in hexadecimal");
        (name, bytes(file), bytes(saved))
    })
}

fn bytes_of(name: &str) -> Vec<u8> {
    corpus().find(|case| case.0 == name).expect("the corpus has it").1
}

fn holding(bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    NamedTempFile::new().and_then(|file| fs::write(&file, bytes).map(|()| file))
}

/// The header's words and the data. NumPy also leaves room in the header for the array to grow.
fn parts(file: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let end = 10 + file[10..].iter().position(|&byte| byte == b'\n').expect("a header ends its line");
    assert_eq!(end % 64, 63);
    (&file[..8], file[if file[6] == 1 { 10 } else { 12 }..end].trim_ascii_end(), &file[end + 1..])
}

fn saving_again_gives_numpys_bytes(device: &Device) -> Outcome {
    for (name, bytes, expected) in corpus().filter(|case| !case.2.is_empty()) {
        let file = holding(&bytes)?;
        npy::save_dyn(&file, &npy::load_dyn(&file, device)?.view())?;
        let saved = fs::read(&file)?;
        let text = |file| String::from_utf8_lossy(parts(file).1);
        assert!(parts(&saved) == parts(&expected), "{name}: {} for {}", text(&saved), text(&expected));
    }
    Ok(())
}

fn numbers_load(_: &Device) -> Outcome {
    fn check<T: Number + std::fmt::Debug>(names: &[&str]) -> Outcome {
        for name in names {
            assert_eq!(npy::load::<T>(holding(&bytes_of(name))?)?, iota(&[2, 3], |k| k.convert()), "{name}");
        }
        Ok(())
    }
    check::<f32>(&["<f4", ">f4", "fortran", "version 2", "version 3"])?;
    check::<Bool>(&["<?"])?;
    check::<i16>(&["<i2", ">i2"])?;
    check::<u64>(&["<u8", ">u8"])?;
    check::<f16>(&["<f2", ">f2"])?;
    check::<c128>(&["<c16", ">c16"])?;
    assert_eq!(npy::load::<f32>(holding(&bytes_of("no axes"))?)?[[]], 7.0);
    assert_eq!(npy::load::<f32>(holding(&bytes_of("empty"))?)?.shape(), [2, 0, 3]);
    assert_eq!(
        npy::load::<[u8; 3]>(holding(&bytes_of("<u1"))?)?.as_slice(),
        Some(&[[0, 1, 2], [3, 4, 5]][..])
    );
    Ok(())
}

fn nested(k: u32) -> Nested {
    Nested { x: k as i32, y: WithMat { i: k as i32, j: [[k as f32; 3]; 3] } }
}

fn records_load_by_name(device: &Device) -> Outcome {
    let mixed = |k: u32| Mixed {
        a: k.into(),
        b: k as i32,
        c: k.convert(),
        d: k.to_string().parse().expect("it is short"),
    };
    for name in ["mixed", "mixed, packed and big-endian", "mixed, reordered with shorter text"] {
        assert_eq!(npy::load::<Mixed>(holding(&bytes_of(name))?)?, iota(&[2, 3], mixed), "{name}");
    }
    let loaded = npy::load_dyn(holding(&bytes_of("nested"))?, device)?;
    assert_eq!(loaded.typed::<Nested>()?.to_ndarray()?, iota(&[2, 3], nested));

    let (padded, file) =
        (iota(&[2, 3], |k| Padded { flag: k.convert(), weight: k.into(), half: k.convert() }), holding(&[])?);
    npy::save(&file, &padded)?;
    assert_eq!(parts(&fs::read(&file)?), parts(&bytes_of("padded")));
    Ok(())
}

fn any_layout_saves(device: &Device) -> Outcome {
    let (x, file) = (device.to_device(&iota(&[5, 6, 7], |k| k))?, holding(&[])?);
    for view in [x.view().transpose(), x.view().slice(s![..;-2, 1..4, ..;3])?, x.view().permute([1, 0, 2])?] {
        npy::save(&file, view.view())?;
        assert_eq!(npy::load::<u32>(&file)?, view.to_ndarray()?);
    }
    Ok(())
}

#[track_caller]
fn refused<T: Element>(bytes: &[u8], cause: &str) -> Outcome {
    let file = holding(bytes)?;
    let Err(error) = npy::load::<T>(&file) else { panic!("expected the error: {cause}") };
    let message = error.to_string();
    assert!(message.contains(cause) && message.contains(&*file.path().to_string_lossy()), "{message}");
    Ok(())
}

fn with_header(text: &str) -> Vec<u8> {
    [b"\x93NUMPY\x02\x00", &(text.len() as u32).to_le_bytes()[..], text.as_bytes(), &[0; 8]].concat()
}

fn with_type(descr: &str, shape: &str) -> Vec<u8> {
    with_header(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"))
}

fn other_types_name_the_field(_: &Device) -> Outcome {
    refused::<f64>(&bytes_of("<f4"), "it holds f32, not f64")?;
    refused::<Pair>(&with_type("[('a', '<i4'), ('c', '<f4')]", "()"), "it has no field `b`")?;
    refused::<Pair>(&with_type("[('a', '<i4'), ('b', '<i4')]", "()"), "its field `b` is i32, not f32")?;
    refused::<Pair>(&with_type("[('a', '<i4'), ('b', '<f4'), ('c', '|u1')]", "(0,)"), "a field `c`")?;
    let inner = "[('x', '<i4'), ('y', [('i', '<i4'), ('j', '<f4', (3, 2))])]";
    refused::<Nested>(&with_type(inner, "(0,)"), "field `y.j`")
}

fn bad_files_are_refused(_: &Device) -> Outcome {
    let whole = bytes_of("<f4");
    (8..whole.len()).try_for_each(|len| refused::<f32>(&whole[..len], "cut short"))?;
    for (bytes, cause) in [
        (Vec::new(), "not a .npy file"),
        (bytes_of("objects"), "Python objects"),
        (bytes_of("stored"), "a .npz archive"),
        (with_type("'<f4'", "(2000000, 3000000)"), "24000000000000 bytes, but it holds 8"),
        (with_type("'<f4'", "(4294967296, 4294967296)"), "too large"),
        (with_type("'<f4'", "(-1,)"), "is not a shape"),
        (with_type("'<M8[s]'", "()"), "no element type"),
        (with_type(&format!("[('a', '<f4', ({}))]", "1,".repeat(50_000)), "()"), "more than 32 axes"),
        (with_header(&"{".repeat(30)), "nests too deeply"),
        (with_header(&"[']',".repeat(10_000)), "nests too deeply"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "claims 4294967295 bytes"),
    ] {
        refused::<f32>(&bytes, cause)?;
    }
    Ok(())
}

fn archives(device: &Device) -> Outcome {
    let (x, ours) = (iota(&[2, 3], |k| k as f32), holding(&[])?);
    let writer = NpzWriter::create(&ours)?.array_dyn("x", &device.to_device(&x)?.into_dyn().view())?;
    writer.compressed().array("nested", &iota(&[2, 3], nested))?.finish()?;
    for bytes in [bytes_of("stored"), bytes_of("compressed"), fs::read(&ours)?] {
        let mut archive = Npz::open(holding(&bytes)?)?;
        assert_eq!(archive.names(), ["x", "nested"]);
        assert_eq!(archive.load_dyn("x", device)?.typed::<f32>()?, x);
        assert_eq!(archive.load::<Nested>("nested")?, iota(&[2, 3], nested));
        assert!(
            archive
                .load::<f32>("y")
                .is_err_and(|error| error.to_string().ends_with("it has only [x, nested]"))
        );
        assert!(
            Npz::open(holding(&bytes[..bytes.len() - 30])?)
                .is_err_and(|error| *error.kind() == ErrorKind::File)
        );
    }
    let mut damaged = bytes_of("stored");
    let five = damaged.windows(4).position(|bytes| bytes == 5f32.to_le_bytes()).ok_or("`x` holds a 5")?;
    damaged[five] = 1;
    assert!(
        Npz::open(holding(&damaged)?)?.load::<f32>("x").is_err_and(|error| *error.kind() == ErrorKind::File)
    );
    Ok(())
}

fn saving_replaces_only_files(_: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let [link, target, circle, pipe] =
        ["link", "target", "circle", "pipe"].map(|name| folder.path().join(name));
    symlink("target", &link)?;
    // The first time, the link leads nowhere.
    for value in [1u8, 2] {
        npy::save(&link, &[value])?;
        assert!(link.is_symlink() && npy::load::<u8>(&target)?[0] == value);
    }
    symlink("circle", &circle)?;
    assert!(npy::save(&circle, &[1u8]).is_err() && circle.is_symlink());
    assert!(Command::new("mkfifo").arg(&pipe).status()?.success());
    assert!(npy::save(&pipe, &[1u8]).is_err_and(|error| error.to_string().ends_with("not a regular file")));

    // The superuser may write any file.
    fs::set_permissions(&target, fs::Permissions::from_mode(0o444))?;
    assert_eq!(npy::save(&target, &[3u8]).is_ok(), fs::File::options().write(true).open(&target).is_ok());
    Ok(())
}

fn a_failed_save_keeps_the_old_file(device: &Device) -> Outcome {
    let (folder, mut spoilt) = (tempfile::tempdir()?, device.zeros::<u32>(40)?);
    let path = folder.path().join("kept");
    fs::write(&path, "old")?;
    spoil(&mut spoilt);
    assert!(npy::save(&path, &spoilt).is_err() && npy::save(&path, &[bf16::ONE]).is_err());
    drop(NpzWriter::create(&path)?.array("unfinished", &[1u8])?);
    assert!(NpzWriter::create(&path)?.array("twice", &[1u8])?.array("twice", &[1u8]).is_err());
    assert_eq!((fs::read_to_string(&path)?, fs::read_dir(&folder)?.count()), ("old".into(), 1));
    Ok(())
}
