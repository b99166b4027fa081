//! The demo on `.npy` files as NumPy saves them, and on files that are not that.

use std::process::Command;

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

/// Whether the demo succeeded, and what it printed.
fn demo(contents: &[u8]) -> std::io::Result<(bool, String)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, contents)?;
    let output = Command::new(env!("CARGO_BIN_EXE_demo")).arg(file.path()).output()?;
    Ok((
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    ))
}

#[test]
fn any_type_order_and_byte_order_gives_the_same_result() -> std::io::Result<()> {
    let (by_rows, by_columns) = ([1u8, 2, 3, 4, 5, 6], [1u8, 4, 2, 5, 3, 6]);
    for file in [
        npy("|u1", "False", "(2, 3)", &by_rows),
        npy("<f8", "False", "(2, 3)", &by_rows.map(|k| f64::from(k).to_le_bytes()).concat()),
        npy("<f4", "True", "(2, 3)", &by_columns.map(|k| f32::from(k).to_le_bytes()).concat()),
        npy(">i8", "True", "(2, 3)", &by_columns.map(|k| i64::from(k).to_be_bytes()).concat()),
    ] {
        let (succeeded, printed) = demo(&file)?;
        assert!(succeeded && printed.contains("first column is 2.2500"), "{printed}");
    }
    Ok(())
}

#[test]
fn bad_files_name_the_cause() -> std::io::Result<()> {
    for (file, cause) in [
        (b"1,2\n3,4\n".to_vec(), "it is not a .npy file"),
        (npy("<f4", "False", "(2,)", &[0; 8]), "the array has 1 axes"),
        (npy("<f4", "False", "(2000000, 3000000)", &[0; 8]), "is 24000000000000 bytes, but it holds 8"),
        (npy("<c8", "False", "(1, 1)", &[0; 8]), "holds c64"),
        (npy("<f4", "False", "(0, 3)", &[]), "the array is 0 x 3"),
    ] {
        let (succeeded, printed) = demo(&file)?;
        assert!(!succeeded && printed.contains(cause), "{printed}");
    }
    Ok(())
}
