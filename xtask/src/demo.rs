//! `cargo xtask demo`.

use std::path::PathBuf;
use std::process::{Command, exit};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{CUDA, setup};

pub fn run(sh: &Shell, file: Option<PathBuf>) -> Result<()> {
    let ready = setup::run(sh).inspect_err(|error| eprintln!("Building for the CPU alone: {error:#}\n"));
    let cuda = ready.ok().map(|_| CUDA);
    let demo = cmd!(sh, "cargo run --release --package ndcuda-demo {cuda...} -- {file...}");
    exit(Command::from(demo).status()?.code().unwrap_or(1))
}
