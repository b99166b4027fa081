//! Rust to LLVM bitcode, by a nested Cargo.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::Message;

use crate::error::{Context, Result};
use crate::toolchain::{Toolchain, output};

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// PTX 7.8 (CUDA 11.8) has `grid_constant` parameters, and targets up to sm_90.
pub const PTX_VERSION: &str = "+ptx78";

pub struct Compiled {
    /// Archives of bitcode: the kernels' own, then what they depend on.
    pub libraries: Vec<PathBuf>,
    /// The local files that went into them.
    pub sources: Vec<PathBuf>,
}

pub fn run(toolchain: &Toolchain, wrapper: &Path, target: &Path, arch: u32) -> Result<Compiled> {
    let flags = [
        &format!("-Ctarget-cpu=sm_{arch}"),
        &format!("-Ctarget-feature={PTX_VERSION}"),
        // LLVM optimises only after linking, when it can see which functions reach a barrier.
        "-Cno-prepopulate-passes",
        // The host's compilation shows the warnings.
        "-Awarnings",
    ];
    let mut cargo = toolchain.cargo("build");
    cargo
        .args(["--release", "--quiet", "--message-format=json-render-diagnostics", "--manifest-path"])
        .arg(wrapper.join("Cargo.toml"));
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_BUILD_DIR", target);
    let messages = output(&mut cargo).context(|| "the kernels do not compile for the GPU".to_owned())?;

    let artifacts = Message::parse_stream(&messages[..]).filter_map(|message| match message {
        Ok(Message::CompilerArtifact(artifact)) => Some(artifact.filenames),
        _ => None,
    });
    let files = artifacts.flatten().map(PathBuf::from);
    let mut libraries: Vec<_> = files
        .filter(|file| {
            file.starts_with(target.join(TARGET)) && file.extension().is_some_and(|ending| ending == "rlib")
        })
        .collect();
    libraries.reverse();

    let dep_info = libraries[0].with_extension("d");
    let rule = fs::read_to_string(&dep_info).context(|| format!("cannot read {}", dep_info.display()))?;
    let sources = prerequisites(&rule).into_iter().filter(|file| !file.starts_with(wrapper)).collect();
    Ok(Compiled { libraries, sources })
}

/// The files after the colon of a Makefile rule, in which spaces are escaped.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}
