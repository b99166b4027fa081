//! The project's commands. Each installs what it needs.

mod bench;
mod build;
mod bundle;
mod doctor;
mod new;
mod python;
mod setup;
mod test;

use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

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
        Command::Demo { file } => {
            let file = file.map(absolute).transpose()?;
            let ready =
                setup::run(sh).inspect_err(|error| eprintln!("Building for the CPU alone: {error:#}\n"));
            let cuda = ready.ok().map(|_| CUDA);
            let status = std::process::Command::from(cmd!(
                sh,
                "cargo run --release --package ndcuda-demo {cuda...} -- {file...}"
            ))
            .status()?;
            std::process::exit(status.code().unwrap_or(1))
        }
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

/// Cargo's output folder, wherever it has been put.
fn target(sh: &Shell) -> Result<PathBuf> {
    Ok(cargo_metadata::MetadataCommand::new()
        .current_dir(sh.current_dir())
        .no_deps()
        .exec()?
        .target_directory
        .into())
}

/// Runs a cargo command with its progress shown, and returns its messages.
fn messages(cargo: xshell::Cmd) -> Result<Vec<cargo_metadata::Message>> {
    let cargo = cargo.arg("--message-format=json-render-diagnostics");
    eprintln!("$ {cargo}");
    let output = std::process::Command::from(cargo).stderr(std::process::Stdio::inherit()).output()?;
    anyhow::ensure!(output.status.success(), "the build failed");
    Ok(cargo_metadata::Message::parse_stream(&output.stdout[..]).collect::<Result<_, _>>()?)
}

/// Copies the programs and Python modules that Cargo has built into `folder`.
fn collect(sh: &Shell, messages: Vec<cargo_metadata::Message>, folder: &Path) -> Result<()> {
    sh.remove_path(folder)?;
    sh.create_dir(folder)?;
    for message in messages {
        let cargo_metadata::Message::CompilerArtifact(built) = message else { continue };
        if let Some(executable) = built.executable {
            sh.copy_file(executable, folder.join(built.target.name))?;
        } else if built.target.is_cdylib() {
            sh.copy_file(&built.filenames[0], folder.join(built.target.name + ".so"))?;
        }
    }
    Ok(())
}
