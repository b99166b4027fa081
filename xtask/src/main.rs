//! The project's commands. Each installs what it needs.

mod bench;
mod build;
mod bundle;
mod cargo;
mod demo;
mod doctor;
mod new;
mod python;
mod setup;
mod test;

use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// What turns the GPU on. It is passed every time, because a user's RUSTFLAGS would silently drop
/// the setting in `.cargo/local.toml`.
const CUDA: &str = "--features=ndcuda/cuda";

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Runs a kernel, a record update, a transpose and a gufunc, on the GPU if there is one.
    Demo {
        /// A two-dimensional array saved by NumPy.
        file: Option<PathBuf>,
    },
    /// Starts an application: the README's.
    New {
        /// A new or empty folder, which names the package.
        folder: PathBuf,
    },
    /// Builds examples/python into target/python.
    Python,
    /// Builds the PTX into target/ptx, and makes a plain `cargo test` include the GPU.
    Build,
    /// Runs everything that CI runs.
    Test,
    /// Writes target/bundle, which tests and times ndcuda on a machine that has only the driver.
    Bundle,
    /// Times ndcuda beside its peers, and prints the table.
    Bench {
        /// The workloads, if not bench/workloads.txt.
        workloads: Option<PathBuf>,
        /// Times the CPU beside NumPy and Numba, by default on bench/cpu_workloads.txt.
        #[arg(long)]
        cpu: bool,
    },
    /// Says what was found, what is missing, and how to get it.
    Doctor,
}

fn main() -> Result<()> {
    let sh = &Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match Command::parse() {
        Command::Demo { file } => demo::run(sh, file.map(absolute).transpose()?),
        Command::New { folder } => new::run(sh, &absolute(folder)?),
        Command::Python => python::build(sh, "release").map(drop),
        Command::Build => build::run(sh).map(drop),
        Command::Test => test::run(sh),
        Command::Bundle => bundle::run(sh).map(drop),
        Command::Bench { workloads, cpu } => {
            let workloads = workloads.map(absolute).transpose()?;
            if cpu { bench::on_cpu(sh, workloads) } else { bench::on_gpu(sh, workloads) }
        }
        Command::Doctor => doctor::run(sh),
    }
}
