//! The package that is compiled for the GPU: the user's source, with only what kernels depend on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cargo_metadata::{Dependency, DependencyKind, MetadataCommand, Package, TargetKind};
use toml::{Table, Value, toml};

use crate::error::{Context, Error, Result};
use crate::{CudaBuilder, build_variable, write_file};

/// Writes the wrapper's manifest and lock file, and its root module if it needs one, into `work`. Returns the files
/// that they are made from.
pub fn write(
    builder: &CudaBuilder,
    source: &Path,
    folder: &Path,
    device: &Path,
    work: &Path,
) -> Result<Vec<PathBuf>> {
    let metadata = MetadataCommand::new().manifest_path(folder.join("Cargo.toml")).no_deps().exec();
    let metadata = metadata.context(|| format!("cannot read the manifest in {}", folder.display()))?;
    let name = build_variable(&["CARGO_PKG_NAME"])?;
    let package = metadata.packages.iter().find(|package| *package.name == name);
    let package =
        package.ok_or_else(|| Error::new(format!("the package `{name}` is not in its own workspace")))?;

    let root = if source.is_dir() { library_root(package, source)? } else { mount(source, work)? };
    let (root, edition, checks) = (root.as_str(), package.edition.as_str(), builder.overflow_checks);
    let library = library_name(work);
    let mut manifest = toml! {
        [workspace]

        [package]
        name = (name.as_str())
        edition = edition
        build = false

        [lib]
        name = library
        path = root

        [profile.release]
        panic = "abort"
        codegen-units = 1
    };
    let own_profile = Table::from_iter([(name.clone(), toml!(overflow - checks = checks).into())]);
    if let Some(Value::Table(release)) = manifest["profile"].get_mut("release") {
        release.insert("package".to_owned(), own_profile.into());
    }
    let dependencies = dependencies(builder, package, source.is_dir(), device)?;
    manifest.insert("features".to_owned(), features(package, &dependencies).into());
    manifest.insert("dependencies".to_owned(), dependencies.into());
    let workspace = metadata.workspace_root.as_std_path();
    manifest.insert("patch".to_owned(), patches(package, workspace, device)?.into());
    write_file(&work.join("Cargo.toml"), manifest.to_string())?;

    // The GPU's dependencies must be the versions that the host uses.
    let mut read = vec![folder.join("Cargo.toml"), workspace.join("Cargo.toml")];
    if let Ok(lock) = fs::read(workspace.join("Cargo.lock")) {
        write_file(&work.join("Cargo.lock"), lock)?;
        read.push(workspace.join("Cargo.lock"));
    } else {
        println!(
            "cargo::warning=the workspace has no Cargo.lock, so the GPU may get other versions of its dependencies"
        );
    }
    Ok(read)
}

/// Wrappers share a target folder, where Cargo would take two with one library's name for the same.
pub fn library_name(work: &Path) -> String {
    work.file_name().unwrap_or_default().to_string_lossy().replace('-', "_")
}

fn library_root(package: &Package, source: &Path) -> Result<String> {
    let ours = package
        .manifest_path
        .parent()
        .is_some_and(|folder| folder.canonicalize().is_ok_and(|folder| folder == source));
    let library = package.targets.iter().find(|target| ours && target.kind.contains(&TargetKind::Lib));
    library.map(|library| library.src_path.to_string()).ok_or_else(|| {
        let source = source.display();
        Error::new(format!("{source} is not this package's library: call `CudaBuilder::new(\".\")` from a kernel crate's own build.rs"))
    })
}

/// Writes a crate root that has `file` as a module. `#[path]` goes on the folder, because on the
/// file it would change where the file's own modules are looked for.
fn mount(file: &Path, work: &Path) -> Result<String> {
    let module = if file.ends_with("mod.rs") {
        file.parent().unwrap_or(file).to_owned()
    } else {
        file.with_extension("")
    };
    let name = module.file_name().unwrap_or_default().to_string_lossy();
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(Error::new(format!("{} is not named like a Rust module", file.display())));
    }
    let folder = module.parent().unwrap_or(&module).to_string_lossy();
    let root = work.join("lib.rs");
    write_file(
        &root,
        format!(
            "#![no_std]\n#[path = {folder:?}]\nmod mounted {{ pub mod r#{name}; }}\npub use mounted::*;\n"
        ),
    )?;
    Ok(root.to_string_lossy().into_owned())
}

fn dependencies(builder: &CudaBuilder, package: &Package, all: bool, device: &Path) -> Result<Table> {
    let key = |dependency: &Dependency| dependency.rename.clone().unwrap_or_else(|| dependency.name.clone());
    let normal =
        || package.dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Normal);
    if let Some(unknown) =
        builder.dependencies.iter().find(|&name| normal().all(|dependency| key(dependency) != *name))
    {
        return Err(Error::new(format!("`{unknown}` is not among the [dependencies] of `{}`", package.name)));
    }
    let active = |dependency: &Dependency| {
        let mut enabled = enabled_features(package).flat_map(|(_, implied)| implied);
        dependency.target.is_none()
            && (!dependency.optional
                || enabled.any(|implied| {
                    implied.trim_start_matches("dep:").split('/').next() == Some(&key(dependency))
                }))
    };
    let wanted = normal()
        .filter(|dependency| (all && active(dependency)) || builder.dependencies.contains(&key(dependency)));
    let device = device.to_string_lossy().into_owned();
    let device = toml!(package = "ndcuda-device" path = device);
    let declare = |dependency: &Dependency| {
        if dependency.name == "ndcuda-device" { device.clone() } else { declaration(dependency) }
    };
    let mut table: Table = wanted.map(|dependency| (key(dependency), declare(dependency).into())).collect();
    table.entry("ndcuda").or_insert(device.into());
    Ok(table)
}

/// The workspace's own patches, and those that point every source of ndcuda's crates at the copies that the host uses,
/// so that there is one of each.
fn patches(package: &Package, workspace: &Path, device: &Path) -> Result<Table> {
    let file = workspace.join("Cargo.toml");
    let unreadable = || format!("cannot read {}", file.display());
    let mut manifest: Table = fs::read_to_string(&file).context(unreadable)?.parse().context(unreadable)?;
    // The host's build ignores those of a repository that Cargo has fetched.
    let fetched =
        workspace.starts_with(home::cargo_home().context(|| "cannot find Cargo's folder".to_owned())?);
    let theirs = manifest.remove("patch").filter(|_| !fetched).unwrap_or(Table::new().into());
    let mut patches: BTreeMap<String, Table> = theirs.try_into().context(unreadable)?;
    for path in patches.values_mut().flatten().filter_map(|(_, patch)| patch.get_mut("path")) {
        *path = workspace.join(path.as_str().unwrap_or_default()).to_string_lossy().into_owned().into();
    }

    let folders = [
        ("ndcuda-builder", env!("CARGO_MANIFEST_DIR").to_owned()),
        ("ndcuda-device", device.to_string_lossy().into_owned()),
        ("ndcuda-macros", build_variable(&["DEP_NDCUDA_MACROS", "DEP_NDCUDA_DEVICE_MACROS"])?),
    ];
    let crates = Table::from_iter(folders.map(|(name, path)| (name.to_owned(), toml!(path = path).into())));
    let ours = package.dependencies.iter().filter(|dependency| dependency.name == "ndcuda-builder");
    let urls = ours.filter_map(|dependency| Some(declaration(dependency).get("git")?.as_str()?.to_owned()));
    for source in urls.chain(["crates-io".to_owned()]) {
        patches.entry(source).or_default().extend(crates.clone());
    }
    Ok(patches.into_iter().map(|(source, crates)| (source, crates.into())).collect())
}

fn declaration(dependency: &Dependency) -> Table {
    let Dependency { name, uses_default_features: defaults, features, .. } = dependency.clone();
    let mut table = toml!(package = name default-features = defaults features = features);
    let mut set = |key: &str, value: &str| table.insert(key.to_owned(), value.into());
    let git = dependency.source.as_ref().and_then(|source| source.repr.strip_prefix("git+"));
    match (&dependency.path, git) {
        (Some(path), _) => set("path", path.as_str()),
        (None, Some(url)) => {
            let (url, reference) = url.split_once('?').unwrap_or((url, ""));
            reference.split_once('=').and_then(|(kind, name)| set(kind, name));
            set("git", url)
        }
        (None, None) => {
            dependency.registry.as_ref().and_then(|index| set("registry-index", index));
            set("version", &dependency.req.to_string())
        }
    };
    table
}

/// The features that are on for the host, and what each implies.
fn enabled_features(package: &Package) -> impl Iterator<Item = (&String, &Vec<String>)> {
    let enabled = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    package.features.iter().filter(move |(name, _)| enabled.split(',').any(|enabled| enabled == *name))
}

/// Turns those on by default, with the features that they ask of the wrapper's dependencies. A GPU has no `std`, and
/// `ndcuda` may be another crate there.
fn features(package: &Package, dependencies: &Table) -> Table {
    let forwarded = |implied: &String| {
        let (dependency, feature) = implied.split_once('/')?;
        let dependency = dependency.trim_end_matches('?');
        (dependency != "ndcuda" && !feature.contains("std") && dependencies.contains_key(dependency))
            .then(|| format!("{dependency}/{feature}"))
    };
    let names = || enabled_features(package).map(|(name, _)| name.clone()).filter(|name| name != "default");
    let all = enabled_features(package)
        .filter(|(name, _)| *name != "std")
        .flat_map(|(_, implied)| implied)
        .filter_map(forwarded)
        .chain(names());
    let mut table: Table = names().map(|name| (name, Value::Array(Vec::new()))).collect();
    table.insert("default".to_owned(), Vec::from_iter(all).into());
    table
}
