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
    for find in [Part::rust, Part::cuda] {
        let prefix = find()?.prefix;
        // What an interrupted installation has left may look complete.
        let unfinished = PathBuf::from(format!("{}.unfinished", prefix.display()));
        if unfinished.exists() {
            [&prefix, &unfinished].into_iter().try_for_each(|path| sh.remove_path(path))?;
        }
        let part = find()?;
        let Err(missing) = part.require() else { continue };
        let Some(installer) = installer() else {
            bail!("{missing}\nWith micromamba, mamba or conda on the PATH, xtask does that itself.")
        };
        let Part { name, packages, .. } = &part;
        eprintln!("Installing {name} into {}", prefix.display());
        // The installer refuses a folder that holds something else.
        sh.remove_path(&prefix)?;
        sh.write_file(&unfinished, "")?;
        cmd!(sh, "{installer} create --yes --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?;
        sh.remove_path(unfinished)?;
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
