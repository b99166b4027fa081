//! `cargo xtask build`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::Message;
use ndcuda_builder::toolchain::Toolchain;
use xshell::{Shell, cmd};

use crate::{CUDA, cargo, setup};

/// Builds every kernel in the workspace, and returns the toolchain and the PTX files.
pub fn run(sh: &Shell) -> Result<(Toolchain, Vec<PathBuf>)> {
    let toolchain = setup::run(sh)?;
    let messages = cargo::messages(cmd!(sh, "cargo build --workspace --exclude xtask --all-targets {CUDA}"))?;

    let workspace = cargo::workspace(sh)?;
    let folder = workspace.target_directory.as_std_path().join("ptx");
    sh.remove_path(&folder)?;
    let mut modules = Vec::new();
    for message in messages {
        let Message::BuildScriptExecuted(script) = message else { continue };
        let Some((_, built)) =
            script.env.iter().find(|(name, built)| name == "NDCUDA_PTX_DIR" && Path::new(built).is_dir())
        else {
            continue;
        };
        let package = sh.create_dir(folder.join(workspace[&script.package_id].name.as_str()))?;
        for module in sh.read_dir(built)?.into_iter().filter(|file| file.extension() == Some("ptx".as_ref()))
        {
            sh.copy_file(&module, &package)?;
            modules.extend(module.file_name().map(|name| package.join(name)));
        }
    }
    eprintln!("{} PTX modules are in {}", modules.len(), folder.display());
    Ok((toolchain, modules))
}
