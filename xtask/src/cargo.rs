//! What Cargo has built, and where.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use cargo_metadata::{Message, Metadata, MetadataCommand};
use xshell::{Cmd, Shell};

pub fn workspace(sh: &Shell) -> Result<Metadata> {
    Ok(MetadataCommand::new().current_dir(sh.current_dir()).no_deps().exec()?)
}

/// Cargo's output folder, wherever it has been put.
pub fn target(sh: &Shell) -> Result<PathBuf> {
    Ok(workspace(sh)?.target_directory.into())
}

/// Runs a cargo command with its progress shown, and returns its messages.
pub fn messages(cargo: Cmd) -> Result<Vec<Message>> {
    let cargo = cargo.arg("--message-format=json-render-diagnostics");
    eprintln!("$ {cargo}");
    let output = Command::from(cargo).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the build failed");
    Ok(Message::parse_stream(&output.stdout[..]).collect::<Result<_, _>>()?)
}

/// Copies the programs and Python modules that Cargo has built into `folder`.
pub fn collect(sh: &Shell, messages: Vec<Message>, folder: &Path) -> Result<()> {
    sh.remove_path(folder)?;
    sh.create_dir(folder)?;
    for message in messages {
        let Message::CompilerArtifact(built) = message else { continue };
        if let Some(executable) = built.executable {
            sh.copy_file(executable, folder.join(built.target.name))?;
        } else if built.target.is_cdylib() {
            sh.copy_file(&built.filenames[0], folder.join(built.target.name + ".so"))?;
        }
    }
    Ok(())
}
