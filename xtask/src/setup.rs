//! Installs the parts of the toolchain that are missing, and points Cargo at them.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ndcuda_builder::toolchain::{Part, Toolchain};
use xshell::{Shell, cmd};

/// A program that installs from conda-forge.
pub fn installer() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok())
}

pub fn run(sh: &Shell) -> Result<Toolchain> {
    for part in [Part::rust()?, Part::cuda()?] {
        let Err(missing) = part.require() else { continue };
        let Some(installer) = installer() else {
            bail!("{missing}\nWith micromamba, mamba or conda on the PATH, xtask does that itself.")
        };
        let Part { name, prefix, packages, .. } = &part;
        eprintln!("Installing {name} into {}", prefix.display());
        // What an interrupted installation left would stop this one.
        sh.remove_path(prefix)?;
        cmd!(sh, "{installer} create --yes --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?;
    }
    let toolchain = Toolchain::find()?;

    let cuda = toolchain.cuda.to_str().context("the CUDA toolkit's path is not Unicode")?;
    let config = toml::toml! {
        [build]
        rustflags = ["--cfg", "ndcuda_cuda"]

        [env]
        CUDA_LIBRARY_PATH = cuda
    };
    sh.write_file(
        ".cargo/local.toml",
        format!("# Written by `cargo xtask`. Delete it to build without CUDA.\n{config}"),
    )?;
    Ok(toolchain)
}
