//! Runs each example. They check their own results; the files that they write are checked here.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

use ndcuda::ndarray::array;
use ndcuda::{Device, npy};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn run(program: &str, files: &[&Path]) -> Outcome {
    let output = Command::new(program).args(files).output()?;
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

#[test]
fn examples_without_files_pass_their_checks() -> Outcome {
    [
        env!("CARGO_BIN_EXE_nbody"),
        env!("CARGO_BIN_EXE_histogram"),
        env!("CARGO_BIN_EXE_matmul"),
        env!("CARGO_BIN_EXE_series"),
    ]
    .into_iter()
    .try_for_each(|program| run(program, &[]))
}

#[test]
fn image_writes_a_png() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    run(env!("CARGO_BIN_EXE_image"), &[file.path()])?;
    let mut pixels = vec![0; 480 * 640];
    png::Decoder::new(BufReader::new(File::open(&file)?)).read_info()?.next_frame(&mut pixels)?;
    assert_eq!([pixels[240 * 640 + 320], pixels[240 * 640 + 520]], [0, 255]);
    Ok(())
}

#[test]
fn series_saves_records() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("in.npy"), folder.path().join("out.npy"));
    npy::save(&input, &array![[1.0f64, 5.0], [4.0, 2.0]])?;
    run(env!("CARGO_BIN_EXE_series"), &[&input, &output])?;
    assert_eq!(npy::load_dyn(&output, &Device::cpu())?.to_string(), "[(3., 2., 5., 1) (3., 1., 4., 0)]");
    Ok(())
}
