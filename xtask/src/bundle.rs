//! `cargo xtask bundle`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{CUDA, cargo, setup};

const MAX_SIZE: u64 = 40 << 20;

/// What travels beside the programs.
const FILES: [&str; 14] = [
    "bench/bodies.py",
    "bench/chart.py",
    "bench/compare",
    "bench/first_result.py",
    "bench/from_python.py",
    "bench/method.py",
    "bench/peers.py",
    "bench/sweep.py",
    "bench/table.py",
    "bench/workloads.txt",
    "tests/python/test_gpu.py",
    "tests/python/test_numpy.py",
    "tests/run-tests",
    "tests/sanitize",
];

/// Returns the bundle's folder.
pub fn run(sh: &Shell) -> Result<PathBuf> {
    setup::run(sh)?;
    let packages =
        ["bench", "demo", "example-python", "tests"].map(|name| format!("--package=ndcuda-{name}"));
    let messages =
        cargo::messages(cmd!(sh, "cargo build --release {packages...} {CUDA} --bins --lib --test suite"))?;
    let bundle = cargo::target(sh)?.join("bundle");
    cargo::collect(sh, messages, &bundle)?;
    FILES.iter().try_for_each(|file| sh.copy_file(file, &bundle))?;

    let size = sh.read_dir(&bundle)?.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
    ensure!(size < MAX_SIZE, "the bundle takes {} MiB, and the limit is {}", size >> 20, MAX_SIZE >> 20);
    eprintln!("The bundle is in {} ({} MiB)", bundle.display(), size >> 20);
    Ok(bundle)
}
