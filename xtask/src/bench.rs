//! `cargo xtask bench`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{bundle, cargo, python};

pub fn on_gpu(sh: &Shell, workloads: Option<PathBuf>) -> Result<()> {
    let compare = bundle::run(sh)?.join("compare");
    Ok(cmd!(sh, "{compare} {workloads...}").run()?)
}

pub fn on_cpu(sh: &Shell, workloads: Option<PathBuf>) -> Result<()> {
    let workloads = workloads.unwrap_or_else(|| "bench/cpu_workloads.txt".into());
    let (python, results) = (python::install(sh, &["numba==0.68.1"])?, cargo::target(sh)?.join("cpu.jsonl"));
    let ours = cmd!(sh, "cargo run --release --package ndcuda-bench -- --device cpu {workloads}").read()?;
    let theirs = cmd!(sh, "{python} bench/cpu_peers.py {workloads}").read()?;
    sh.write_file(&results, format!("{ours}\n{theirs}\n").trim_start())?;
    Ok(cmd!(sh, "{python} bench/table.py {results}").run()?)
}
