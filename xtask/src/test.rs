//! `cargo xtask test`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use ndcuda_builder::toolchain::Toolchain;
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::{CUDA, build, cargo, python};

pub fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    python::check(sh)?;
    let (toolchain, modules) = build::run(sh)?;

    cmd!(sh, "cargo clippy --workspace --all-targets {CUDA} -- -D warnings").run()?;
    cmd!(sh, "cargo clippy --package ndcuda --no-default-features -- -D warnings").run()?;
    clippy_for_the_gpu(sh, &toolchain)?;
    cmd!(sh, "cargo doc --workspace --no-deps {CUDA}").env("RUSTDOCFLAGS", "-D warnings").run()?;
    assemble(&toolchain, &modules)?;
    check_registers(sh, &modules)?;
    // The applications are built from nothing, as a user's first is. Each run would otherwise add gigabytes.
    sh.remove_path(cargo::target(sh)?.join("tmp/applications"))?;
    cmd!(sh, "cargo test --workspace {CUDA}").run()?;
    // The CPU's plans depend on its cores.
    Ok(cmd!(sh, "cargo test --workspace {CUDA} --tests -- ::cpu").env("RAYON_NUM_THREADS", "40").run()?)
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
    clippy.current_dir(sh.current_dir()).arg("--target-dir").arg(cargo::target(sh)?.join("clippy-gpu"));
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

/// A small change can make the compiler keep an array in local memory, which halves a kernel's speed and fails no test.
fn check_registers(sh: &Shell, modules: &[PathBuf]) -> Result<()> {
    let built_in = Vec::from_iter(
        modules
            .iter()
            .filter(|module| module.parent().is_some_and(|folder| folder.ends_with("ndcuda-kernels"))),
    );
    ensure!(!built_in.is_empty(), "the built-in kernels have no PTX");
    for module in built_in {
        ensure!(!sh.read_file(module)?.contains("__local_depot"), "{} uses local memory", module.display());
    }
    Ok(())
}
