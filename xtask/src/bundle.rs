//! `cargo xtask bundle`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cargo_metadata::Message;
use xshell::{Shell, cmd};

use crate::{CUDA, setup};

const MAX_SIZE: u64 = 40 << 20;

const RUN_TESTS: &str = r#"#!/bin/sh
# Runs every case on the CPU, the simulator and the GPU. Fails if there is no GPU.
NDCUDA_REQUIRE_GPU=1 exec "$(dirname "$0")/suite" "$@"
"#;

/// Returns the bundle's folder.
pub fn run(sh: &Shell) -> Result<PathBuf> {
    setup::run(sh)?;
    let packages = ["--package=ndcuda-bench", "--package=ndcuda-demo", "--package=ndcuda-tests"];
    let messages = crate::messages(cmd!(
        sh,
        "cargo build --release {packages...} {CUDA} --bin bench --bin demo --test suite"
    ))?;

    let bundle = crate::target(sh)?.join("bundle");
    sh.remove_path(&bundle)?;
    sh.create_dir(&bundle)?;
    for message in messages {
        if let Message::CompilerArtifact(artifact) = message
            && let Some(executable) = artifact.executable
        {
            sh.copy_file(executable, bundle.join(artifact.target.name))?;
        }
    }
    for file in ["compare", "peers.py", "table.py", "workloads.txt"] {
        sh.copy_file(format!("bench/{file}"), &bundle)?;
    }
    sh.write_file(bundle.join("run-tests"), RUN_TESTS)?;
    fs::set_permissions(bundle.join("run-tests"), Permissions::from_mode(0o755))?;

    let size = sh.read_dir(&bundle)?.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
    ensure!(size < MAX_SIZE, "the bundle takes {} MiB, and the limit is {}", size >> 20, MAX_SIZE >> 20);
    eprintln!("The bundle is in {} ({} MiB)", bundle.display(), size >> 20);
    Ok(bundle)
}
