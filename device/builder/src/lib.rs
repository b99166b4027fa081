//! Compiles kernels to PTX, from a build script:
//!
//! ```no_run
//! fn main() -> ndcuda_builder::Result<()> {
//!     ndcuda_builder::CudaBuilder::new("src/kernels.rs").build()
//! }
//! ```
//!
//! Nothing is built, and no toolchain is needed, unless ndcuda's `cuda` feature is on.

mod compile;
mod error;
mod ir;
mod link;
mod markers;
mod ptx;
#[doc(hidden)]
pub mod toolchain;
mod wrapper;

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs, io};

use error::Context;
pub use error::{Error, Result};
use toolchain::Toolchain;

/// The compilation of one file or crate of kernels.
#[derive(Clone, Debug, Hash)]
pub struct CudaBuilder {
    source: PathBuf,
    dependencies: Vec<String>,
    arch: u32,
    overflow_checks: bool,
    copy_to: Option<PathBuf>,
}

impl CudaBuilder {
    /// Compiles `source`, a path relative to the package: a `no_std` module's file, or `"."` if the
    /// whole package is a `no_std` kernel crate.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self {
            source: source.as_ref().to_owned(),
            dependencies: Vec::new(),
            arch: 70,
            overflow_checks: env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some(),
            copy_to: None,
        }
    }

    /// Lets a kernel file use one of the package's `no_std` dependencies. A kernel crate gets all of
    /// its own.
    #[must_use]
    pub fn dependency(mut self, name: &str) -> Self {
        self.dependencies.push(name.to_owned());
        self
    }

    /// The oldest GPU to support, as in `sm_70`, the default. The driver tunes the code for the GPU
    /// that it finds.
    #[must_use]
    pub fn arch(mut self, sm: u32) -> Self {
        self.arch = sm;
        self
    }

    /// Whether integer overflow panics on the GPU. By default it does if the profile has debug
    /// assertions; Cargo does not tell build scripts about `overflow-checks` itself.
    #[must_use]
    pub fn overflow_checks(mut self, on: bool) -> Self {
        self.overflow_checks = on;
        self
    }

    /// Also leaves the PTX, a file for each entry point, in `folder`. When an edit outdates a file that
    /// the last such build left, it is removed.
    #[must_use]
    pub fn copy_to(mut self, folder: impl AsRef<Path>) -> Self {
        self.copy_to = Some(folder.as_ref().to_owned());
        self
    }

    /// Builds the PTX, and tells the kernel macros where it is.
    ///
    /// # Errors
    /// If part of the toolchain is missing, or the kernels do not compile for the GPU.
    pub fn build(&self) -> Result<()> {
        let out = PathBuf::from(build_variable(&["OUT_DIR"])?);
        let ptx = out.join("ptx");
        static CLEAR: Once = Once::new();
        CLEAR.call_once(|| drop(fs::remove_dir_all(&ptx)));
        println!("cargo::rustc-env=NDCUDA_PTX_DIR={}", ptx.display());
        println!("cargo::rerun-if-changed=build.rs");

        let package = PathBuf::from(build_variable(&["CARGO_MANIFEST_DIR"])?);
        let source = package.join(&self.source);
        let source =
            source.canonicalize().context(|| format!("cannot find the kernels at {}", source.display()))?;
        let cuda = build_variable(&["DEP_NDCUDA_CUDA", "DEP_NDCUDA_DEVICE_CUDA"])? == "true";
        if !cuda || build_variable(&["TARGET"])? == compile::TARGET || env::var_os("DOCS_RS").is_some() {
            return Ok(());
        }
        for variable in toolchain::VARIABLES {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let toolchain = Toolchain::find()?;
        let device = PathBuf::from(build_variable(&["DEP_NDCUDA_ROOT", "DEP_NDCUDA_DEVICE_ROOT"])?);

        // One folder for the whole target directory, so that `core` is compiled once.
        let root = out.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file()).unwrap_or(&out);
        // Cargo reports some paths without their `..`s.
        let root = root.canonicalize().context(|| format!("cannot find {}", root.display()))?.join("ndcuda");
        let work =
            root.join(format!("{}-{:016x}", build_variable(&["CARGO_PKG_NAME"])?, hash((self, &source))));
        create_folder(&work)?;
        let lock = fs::File::create(work.join("lock")).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.context(|| format!("cannot lock {}", work.display()))?;

        let manifests = wrapper::write(self, &source, &package, &device, &work)?;
        let compiled = compile::run(&toolchain, &work, &root.join("target"), self.arch)?;
        let shim = device.join("src/arch/shim.ll");
        for file in compiled.sources.iter().chain(&manifests).chain([&shim]) {
            println!("cargo::rerun-if-changed={}", file.display());
        }
        let modules = link::run(&toolchain, &compiled.libraries, &shim, &work, self.arch)?;
        let kept = self.copy_to.as_ref().map(|folder| package.join(folder));
        remove_outdated(&work.join(link::MODULES), &modules, kept.as_deref())?;
        for (folder, ending) in [(&ptx, "deflate"), (&ptx, "ptx")].into_iter().chain(kept.iter().zip(["ptx"]))
        {
            create_folder(folder)?;
            for module in modules.iter().map(|module| module.with_extension(ending)) {
                let copy = folder.join(module.file_name().unwrap_or_default());
                fs::copy(module, &copy).context(|| format!("cannot write {}", copy.display()))?;
            }
        }
        Ok(())
    }
}

/// A module's name changes with its code. Removes the files in `built` of any but the `current` ones, and the copies of
/// their PTX in `kept`.
fn remove_outdated(built: &Path, current: &[PathBuf], kept: Option<&Path>) -> Result<()> {
    let current: HashSet<_> = current.iter().map(|module| module.file_stem()).collect();
    let remove = || {
        for file in fs::read_dir(built)? {
            let file = file?.path();
            if !current.contains(&file.file_stem()) {
                let copy =
                    kept.map(|kept| kept.join(file.with_extension("ptx").file_name().unwrap_or_default()));
                copy.filter(|copy| copy.exists()).iter().chain([&file]).try_for_each(fs::remove_file)?;
            }
        }
        io::Result::Ok(())
    };
    remove().context(|| format!("cannot remove the outdated modules of {}", built.display()))
}

/// The first of `names` that Cargo has set for the build script.
fn build_variable(names: &[&str]) -> Result<String> {
    names.iter().find_map(|name| env::var(name).ok()).ok_or_else(|| {
        Error::new(format!(
            "{} is not set: call `CudaBuilder` from the build.rs of a package that depends on `ndcuda` or `ndcuda-device`",
            names[0]
        ))
    })
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).context(|| format!("cannot create {}", path.display()))
}

/// Leaves an unchanged file alone, so that Cargo does not rebuild what depends on it.
fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        return Ok(());
    }
    fs::write(path, contents).context(|| format!("cannot write {}", path.display()))
}
