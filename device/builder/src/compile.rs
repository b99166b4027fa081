//! Rust to LLVM bitcode, by a nested Cargo.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::Message;

use crate::error::{Context, Result};
use crate::toolchain::{KERNEL_RUST, Toolchain, output};
use crate::wrapper::library_name;

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// PTX 7.8 (CUDA 11.8) has `grid_constant` parameters, and targets up to sm_90.
pub const PTX_VERSION: &str = "+ptx78";

pub struct Compiled {
    /// Archives of bitcode: the kernels' own, then what they depend on.
    pub libraries: Vec<PathBuf>,
    /// The manifests and the local files that went into them.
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
    let messages = output(&mut cargo)
        .context(|| format!("the kernels do not compile for the GPU, with Rust {KERNEL_RUST}"))?;

    let (libraries, mut sources) = artifacts(&messages, target, &library_name(wrapper));

    let dep_info = libraries[0].with_extension("d");
    let rule = fs::read_to_string(&dep_info).context(|| format!("cannot read {}", dep_info.display()))?;
    sources.extend(prerequisites(&rule));
    sources.retain(|file| !file.starts_with(wrapper));
    Ok(Compiled { libraries, sources })
}

/// The archives for the GPU that Cargo's `messages` name, and their manifests: those of the library `own`, then the rest
/// by path. Cargo reports them as they finish, and a crate can finish before those that it depends on.
fn artifacts(messages: &[u8], target: &Path, own: &str) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut found = Vec::new();
    for message in Message::parse_stream(messages) {
        let Ok(Message::CompilerArtifact(artifact)) = message else { continue };
        let mut files = artifact.filenames.into_iter();
        let archive =
            files.find(|file| file.starts_with(target.join(TARGET)) && file.extension() == Some("rlib"));
        found.extend(archive.map(|archive| (artifact.target.name != own, archive, artifact.manifest_path)));
    }
    found.sort();
    found.into_iter().map(|(_, archive, manifest)| (archive.into(), manifest.into())).unzip()
}

/// The files after the colon of a Makefile rule, in which spaces are escaped.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files).replace("\\ ", "\0");
    files.split_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(name: &str, file: &str) -> String {
        let message = serde_json::json!({
            "reason": "compiler-artifact", "package_id": name, "features": [], "fresh": false,
            "target": { "name": name, "kind": ["lib"], "src_path": "lib.rs" },
            "profile": { "opt_level": "3", "debug_assertions": false, "overflow_checks": false, "test": false },
            "filenames": [file, file.replace("rlib", "rmeta")],
        });
        format!("{message}\n")
    }

    #[test]
    fn libraries_do_not_depend_on_which_crate_finishes_first() {
        let files = ["libapp.rlib", "deps/libcore-2.rlib", "deps/libndcuda_device-1.rlib"]
            .map(|file| format!("/target/{TARGET}/release/{file}"));
        let mut messages = [
            message("app", &files[0]),
            message("core", &files[1]),
            message("ndcuda_device", &files[2]),
            message("syn", "/target/release/deps/libsyn-3.rlib"),
        ];
        for _ in 0..messages.len() {
            messages.rotate_left(1);
            let (found, _) = artifacts(messages.concat().as_bytes(), "/target".as_ref(), "app");
            assert_eq!(found, files.each_ref().map(PathBuf::from));
        }
    }
}
