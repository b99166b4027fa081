//! `cargo xtask python`, and the checks of the Python code.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{CUDA, cargo, setup};

const PACKAGES: [&str; 5] =
    ["dask==2027.1.0", "distributed==2027.1.0", "mypy==2.5.0", "numpy==2.4.6", "ruff==0.17.8"];

/// The scripts in `tests/numpy`, each of which prints the `.jsonl` file beside it.
const CORPORA: [&str; 4] = ["files", "printing", "signatures", "views"];

/// Builds `examples/python`, and returns the folder that Python can import it from.
pub fn build(sh: &Shell, profile: &str) -> Result<PathBuf> {
    setup::run(sh)?;
    let folder = cargo::target(sh)?.join("python");
    let messages =
        cargo::messages(cmd!(sh, "cargo build --profile {profile} --package ndcuda-example-python {CUDA}"))?;
    cargo::collect(sh, messages, &folder)?;
    eprintln!("With PYTHONPATH={}, Python can `import series`", folder.display());
    Ok(folder)
}

/// Installs what the checks need and `more`, and returns the interpreter.
pub fn install(sh: &Shell, more: &[&str]) -> Result<PathBuf> {
    let venv = cargo::target(sh)?.join("venv");
    let python = venv.join("bin/python");
    cmd!(sh, "python3 -m venv {venv}").run()?;
    cmd!(sh, "{python} -m pip install --quiet {PACKAGES...} {more...}").run()?;
    Ok(python)
}

pub fn check(sh: &Shell) -> Result<()> {
    let (python, cache) = (install(sh, &[])?, cargo::target(sh)?.join("mypy"));
    cmd!(sh, "{python} -m ruff check --no-cache").run()?;
    cmd!(sh, "{python} -m ruff format --no-cache --check").run()?;
    cmd!(sh, "{python} -m mypy --cache-dir {cache}").run()?;
    for name in CORPORA {
        let (made, kept) = (
            cmd!(sh, "{python} tests/numpy/{name}.py").read()?,
            sh.read_file(format!("tests/numpy/{name}.jsonl"))?,
        );
        ensure!(made == kept.trim_end(), "tests/numpy/{name}.jsonl is not what {name}.py prints");
    }
    let _path = sh.push_env("PYTHONPATH", build(sh, "dev")?);
    cmd!(sh, "{python} -m unittest discover --start-directory tests/python --pattern test_numpy.py").run()?;
    Ok(cmd!(sh, "{python} examples/python/on_dask.py").run()?)
}
