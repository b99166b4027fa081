//! Finds the tools that turn Rust into PTX, and says how to get the missing ones.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Context, Error, Result};

/// The environment variables that say where to look.
pub(crate) const VARIABLES: [&str; 4] = ["NDCUDA_HOME", "CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_HOME"];

/// The Rust that compiles kernels for the GPU, whichever one builds the program. The steps to PTX lean on unstable Cargo
/// flags and on one LLVM's passes, so they are tested with one release: the newest that conda-forge has sources for.
pub(crate) const KERNEL_RUST: &str = "1.96.0";

const CUDA_VERSION: &str = "13.0";
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

/// One half of the toolchain, found or not.
#[derive(Clone, Debug)]
pub struct Part {
    /// What it is.
    pub name: String,
    /// Where it was found.
    pub found: Option<PathBuf>,
    /// The folder that `packages` would be installed in.
    pub prefix: PathBuf,
    /// The arguments that make a conda client install it from conda-forge.
    pub packages: Vec<String>,
    searched: Vec<PathBuf>,
    usual_way: String,
}

impl Part {
    /// The compiler of kernels, with `core`'s sources and LLVM's tools.
    ///
    /// # Errors
    /// If there is no cache folder to look in.
    pub fn rust() -> Result<Self> {
        let prefix = home()?.join(format!("rust-{KERNEL_RUST}"));
        let by_rustup =
            home::rustup_home().map(|home| home.join(format!("toolchains/{KERNEL_RUST}-{}", host())));
        let searched: Vec<_> = by_rustup.into_iter().chain([prefix.clone()]).collect();
        let complete = |root: &&PathBuf| {
            root.join("lib/rustlib/src/rust/library/core").is_dir() && llvm_tool(root, "llc").is_file()
        };
        let packages = ["rust", "rust-src", &format!("rust-std-{}", host())];
        Ok(Self {
            name: format!("Rust {KERNEL_RUST} with its sources and LLVM tools"),
            found: searched.iter().find(complete).cloned(),
            packages: ["--no-deps".to_owned()]
                .into_iter()
                .chain(packages.map(|name| format!("{name}={KERNEL_RUST}")))
                .collect(),
            usual_way: format!(
                "run `rustup toolchain install {KERNEL_RUST} --component rust-src,llvm-tools`"
            ),
            prefix,
            searched,
        })
    }

    /// The CUDA toolkit, or the parts of it that we use: libdevice, `ptxas` and the driver's stub.
    ///
    /// # Errors
    /// If there is no cache folder to look in.
    pub fn cuda() -> Result<Self> {
        let prefix = home()?.join(format!("cuda-{CUDA_VERSION}"));
        let named = VARIABLES[1..]
            .iter()
            .filter_map(env::var_os)
            .flat_map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
        let searched: Vec<_> =
            named.chain(["/usr/local/cuda".into(), "/opt/cuda".into(), prefix.clone()]).collect();
        Ok(Self {
            name: "the CUDA toolkit".to_owned(),
            found: searched.iter().find(|root| root.join(LIBDEVICE).is_file()).cloned(),
            packages: vec![
                format!("cuda-version={CUDA_VERSION}"),
                "cuda-nvcc-tools".to_owned(),
                "cuda-driver-dev".to_owned(),
                // `cust` finds the stub by way of `cuda.h`, which is in this one.
                "cuda-cudart-dev".to_owned(),
            ],
            usual_way: "install NVIDIA's CUDA toolkit and set CUDA_LIBRARY_PATH to its folder".to_owned(),
            prefix,
            searched,
        })
    }

    /// The part's folder.
    ///
    /// # Errors
    /// If it was not found. The message says where we looked, and how to install it.
    pub fn require(&self) -> Result<&Path> {
        self.found.as_deref().ok_or_else(|| {
            let searched: Vec<_> = self.searched.iter().map(|path| path.display().to_string()).collect();
            let prefix = self.prefix.display().to_string().replace('\'', r"'\''");
            Error::new(format!(
                "compiling kernels for the GPU needs {}, which is not in {}.\nEither {}, or run\n    micromamba create -p '{prefix}' -c conda-forge {}",
                self.name,
                searched.join(", "),
                self.usual_way,
                self.packages.join(" ")
            ))
        })
    }
}

/// Both parts.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The Rust sysroot.
    pub rust: PathBuf,
    /// The CUDA toolkit's folder.
    pub cuda: PathBuf,
}

impl Toolchain {
    /// # Errors
    /// If a part is missing; see [`Part::require`].
    pub fn find() -> Result<Self> {
        Ok(Self { rust: Part::rust()?.require()?.to_owned(), cuda: Part::cuda()?.require()?.to_owned() })
    }

    /// A `cargo` that compiles for the GPU, free of the calling build's settings.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new(self.rust.join("bin/cargo"));
        // Each of these would choose the wrong flags, sysroot or folder, which Cargo then caches.
        let inherited = [
            "RUSTFLAGS",
            "RUSTC_",
            "CLIPPY_",
            "LD_LIBRARY_PATH",
            "CARGO_TARGET_",
            "CARGO_BUILD_",
            "CARGO_PROFILE_",
            "NDCUDA_PTX_DIR",
        ];
        for (name, _) in env::vars_os() {
            if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        // The NVPTX target has no prebuilt `core`, and building it is an unstable feature.
        cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTC", self.rust.join("bin/rustc"));
        cargo.args([subcommand, "--target", crate::compile::TARGET, "-Zbuild-std=core"]);
        // A package's `rust-version` speaks for its host code too.
        cargo.arg("--ignore-rust-version");
        cargo
    }

    pub(crate) fn llvm(&self, tool: &str) -> Command {
        let mut command = Command::new(llvm_tool(&self.rust, tool));
        command.env_remove("LD_LIBRARY_PATH");
        command
    }

    pub(crate) fn libdevice(&self) -> PathBuf {
        self.cuda.join(LIBDEVICE)
    }
}

/// Where installed parts go: `NDCUDA_HOME`, or `ndcuda` in the user's cache folder.
///
/// # Errors
/// If neither is known.
pub(crate) fn home() -> Result<PathBuf> {
    let home =
        env::var_os("NDCUDA_HOME").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("ndcuda")));
    home.ok_or_else(|| Error::new("there is no cache folder for the toolchain: set NDCUDA_HOME"))
}

fn host() -> String {
    format!("{}-unknown-linux-gnu", env::consts::ARCH)
}

fn llvm_tool(sysroot: &Path, tool: &str) -> PathBuf {
    sysroot.join(format!("lib/rustlib/{}/bin/{tool}", host()))
}

/// Runs `command`, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        return Err(Error::new(format!(
            "{program} failed:\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        )));
    }
    Ok(output.stdout)
}
