//! `cargo xtask test`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use ndcuda_builder::toolchain::Toolchain;
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::{CUDA, build};

const PYTHON_TOOLS: [&str; 3] = ["mypy==2.5.0", "numpy==2.4.6", "ruff==0.17.8"];

/// The scripts in `tests/numpy`, each of which prints the `.jsonl` file beside it.
const CORPORA: [&str; 2] = ["signatures", "views"];

pub fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    python(sh)?;
    let (toolchain, modules) = build::run(sh)?;

    cmd!(sh, "cargo clippy --workspace --all-targets {CUDA} -- -D warnings").run()?;
    cmd!(sh, "cargo clippy --package ndcuda -- -D warnings").run()?;
    clippy_for_the_gpu(sh, &toolchain)?;
    cmd!(sh, "cargo doc --workspace --no-deps {CUDA}").env("RUSTDOCFLAGS", "-D warnings").run()?;
    assemble(&toolchain, &modules)?;
    Ok(cmd!(sh, "cargo test --workspace {CUDA}").run()?)
}

fn python(sh: &Shell) -> Result<()> {
    let venv = crate::target(sh)?.join("venv");
    let python = venv.join("bin/python");
    cmd!(sh, "python3 -m venv {venv}").run()?;
    cmd!(sh, "{python} -m pip install --quiet {PYTHON_TOOLS...}").run()?;
    cmd!(sh, "{python} -m ruff check --no-cache").run()?;
    cmd!(sh, "{python} -m ruff format --no-cache --check").run()?;
    cmd!(sh, "{python} -m mypy --cache-dir {venv}/mypy").run()?;
    for name in CORPORA {
        let (made, kept) = (
            cmd!(sh, "{python} tests/numpy/{name}.py").read()?,
            sh.read_file(format!("tests/numpy/{name}.jsonl"))?,
        );
        ensure!(made == kept.trim_end(), "tests/numpy/{name}.jsonl is not what {name}.py prints");
    }
    Ok(())
}

fn clippy_for_the_gpu(sh: &Shell, toolchain: &Toolchain) -> Result<()> {
    eprintln!("$ cargo clippy, for the GPU");
    let mut clippy = toolchain.cargo("clippy");
    // `cargo clippy` must be this toolchain's own, to find its sources.
    let path = std::env::var_os("PATH").unwrap_or_default();
    clippy.env(
        "PATH",
        std::env::join_paths([toolchain.rust.join("bin")].into_iter().chain(std::env::split_paths(&path)))?,
    );
    clippy.current_dir(sh.current_dir()).arg("--target-dir").arg(crate::target(sh)?.join("clippy-gpu"));
    clippy.args([
        "--package=ndcuda-device",
        "--package=ndcuda-kernels",
        "--package=ndcuda-test-kernels",
        "--",
        "-D",
        "warnings",
    ]);
    ensure!(clippy.status()?.success(), "clippy found faults in the GPU's code");
    Ok(())
}

/// Checks that the driver will be able to compile every module, on an old GPU and on a new one.
fn assemble(toolchain: &Toolchain, modules: &[PathBuf]) -> Result<()> {
    ensure!(!modules.is_empty(), "no PTX was built");
    let ptxas = toolchain.cuda.join("bin/ptxas");
    for arch in ["sm_75", "sm_90"] {
        eprintln!("$ ptxas --gpu-name {arch}, on {} modules", modules.len());
        modules.par_iter().try_for_each(|module| {
            let status = Command::new(&ptxas)
                .args(["--gpu-name", arch, "--output-file", "/dev/null"])
                .arg(module)
                .status()?;
            ensure!(status.success(), "ptxas refuses {}", module.display());
            Ok(())
        })?;
    }
    Ok(())
}
