//! The README's application, outside the checkout, with ndcuda from a path, from packaged crates and from git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use tempfile::TempDir;
use toml::{Table, Value, toml};
use xshell::{Shell, cmd};

const CARGO: &str = env!("CARGO");
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const CRATES: [&str; 5] = ["ndcuda", "ndcuda-builder", "ndcuda-device", "ndcuda-kernels", "ndcuda-macros"];

fn printed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
}

struct Application {
    folder: PathBuf,
    /// Holds the application, and whatever else a test makes.
    parent: TempDir,
}

impl Application {
    fn new(name: &str) -> Result<Self> {
        let parent = tempfile::Builder::new().prefix("it's a \"folder\" ").tempdir()?;
        let folder = parent.path().join(name);
        assert!(new(&folder)?.contains("Made "));
        Ok(Self { folder, parent })
    }

    /// One for all the applications, so that other crates are built once.
    fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("applications")
    }

    fn edit(&self, file: &str, change: impl FnOnce(String) -> String) -> Result<()> {
        Ok(fs::write(self.folder.join(file), change(fs::read_to_string(self.folder.join(file))?))?)
    }

    fn depend_on(&self, source: Table, patches: Table) -> Result<()> {
        let mut manifest: Table = fs::read_to_string(self.folder.join("Cargo.toml"))?.parse()?;
        manifest["dependencies"]["ndcuda"] = source.clone().into();
        manifest["build-dependencies"]["ndcuda-builder"] = source.into();
        manifest.insert("patch".into(), Table::from_iter([("crates-io".into(), patches.into())]).into());
        self.edit("Cargo.toml", |_| manifest.to_string())
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(CARGO);
        cargo.args(arguments.split(' ')).arg("--quiet").current_dir(&self.folder);
        cargo
            .env("CARGO_TARGET_DIR", Self::target())
            .env_remove("NDCUDA_PTX_DIR")
            .env_remove("CUDA_LIBRARY_PATH");
        cargo
    }

    /// Has the application also print whether its kernel has PTX, then runs it in each way that it can be built.
    fn check(&self) -> Result<()> {
        self.edit("src/main.rs", |main| {
            main.replace("    Ok(())", "println!(\"{}\", push.ptx().is_some()); Ok(())")
        })?;
        let without = printed(self.cargo("run").env("NDCUDA_HOME", self.parent.path()))?;
        assert_eq!(without, "[4.0, 5.0] on the CPU\nfalse\n");
        if cfg!(ndcuda_cuda) {
            let with = printed(&mut self.cargo("run --features cuda"))?;
            assert!(with.starts_with("[4.0, 5.0] on ") && with.ends_with("\ntrue\n"), "{with}");
        }
        Ok(())
    }
}

fn new(folder: &Path) -> Result<String> {
    printed(Command::new(env!("CARGO_BIN_EXE_xtask")).arg("new").arg(folder))
}

/// Commits the files in `folder` to a repository that is kept in `place`, and returns its URL.
fn commit(folder: &Path, place: &Path) -> Result<Value> {
    let (sh, repository) = (Shell::new()?, place.join(".git"));
    let _environment =
        [("GIT_DIR", &*repository), ("GIT_WORK_TREE", folder)].map(|(name, path)| sh.push_env(name, path));
    cmd!(sh, "git init --quiet").run()?;
    cmd!(sh, "git add --all").run()?;
    cmd!(sh, "git -c user.name=test -c user.email= commit --quiet --no-gpg-sign --message snapshot").run()?;
    Ok(format!("file://{}", repository.display()).into())
}

#[test]
fn runs_from_a_path() -> Result<()> {
    let application = Application::new("by-path")?;
    assert_eq!(printed(&mut application.cargo("clippy"))?, "");
    application.check()
}

#[test]
fn runs_from_packaged_crates() -> Result<()> {
    let (application, sh) = (Application::new("by-crates")?, Shell::new()?);
    let (parent, packages) = (application.parent.path(), CRATES.map(|name| format!("--package={name}")));
    sh.change_dir(CHECKOUT);
    cmd!(sh, "{CARGO} package --quiet --no-verify --allow-dirty --target-dir {parent} {packages...}")
        .run()?;
    let (version, mut patches) = (env!("CARGO_PKG_VERSION"), Table::new());
    for name in CRATES {
        cmd!(sh, "tar --extract --directory {parent} --file {parent}/package/{name}-{version}.crate")
            .run()?;
        let path = format!("../{name}-{version}");
        patches.insert(name.into(), toml!(path = path).into());
    }
    application.depend_on(toml!(version = version), patches)?;
    application.check()
}

#[test]
fn runs_from_git() -> Result<()> {
    let (application, repository) = (Application::new("by-git")?, tempfile::tempdir()?);
    let url = commit(CHECKOUT.as_ref(), repository.path())?;
    application.depend_on(Table::from_iter([("git".into(), url)]), Table::new())?;
    application.check()
}

#[test]
#[cfg_attr(not(ndcuda_cuda), ignore = "needs the toolchain that `cargo xtask build` installs")]
fn edits_rebuild_the_ptx_only_if_they_must() -> Result<()> {
    let application = Application::new("edited")?;
    let run = || printed(&mut application.cargo("run --features cuda"));
    let show = "println!(\"{}\\n{}\", env!(\"NDCUDA_PTX_DIR\"), push.ptx().unwrap()); Ok(())";
    application.edit("src/main.rs", |main| main.replace("    Ok(())", show))?;
    application.edit("src/kernels.rs", |kernels| {
        kernels.replace("+ distance", "+ distance * scale::SCALE") + "mod scale;\n"
    })?;
    fs::create_dir(application.folder.join("src/kernels"))?;
    fs::write(application.folder.join("src/kernels/scale.rs"), "pub const SCALE: f32 = 3.0;")?;
    let built = |output: String, constant: &str| -> Result<SystemTime> {
        assert!(output.contains(constant), "{output}");
        Ok(fs::metadata(output.lines().nth(1).context("it prints the folder")?)?.modified()?)
    };

    let first = built(run()?, "0f40400000")?;
    application.edit("src/main.rs", |main| main + "// Host code.\n")?;
    assert_eq!(built(run()?, "0f40400000")?, first);
    application.edit("src/kernels/scale.rs", |scale| scale.replace("3.0", "5.0"))?;
    assert_ne!(built(run()?, "0f40A00000")?, first);
    application.edit("src/kernels.rs", |kernels| kernels.replace("scale::SCALE", "(scale::SCALE + 2.0)"))?;
    built(run()?, "0f40E00000")?;

    // A second file's kernels are its own.
    application.edit("build.rs", |build| {
        let more = r#"ndcuda_builder::CudaBuilder::new("src/more.rs").arch(80).copy_to("kept").build()"#;
        build.replace(".build()", &format!(".build()?; {more}"))
    })?;
    fs::write(application.folder.join("src/more.rs"), "#[ndcuda::kernel::kernel] pub fn other() {}")?;
    application.edit("src/main.rs", |main| {
        main.replace("push.ptx().unwrap()", "push.ptx().and(more::other.ptx()).unwrap()") + "mod more;\n"
    })?;
    built(run()?, ".entry ndcuda_kernel_other")?;

    // The PTX that is kept is the current code's, beside whatever else is there.
    fs::write(application.folder.join("kept/mine.ptx"), "mine")?;
    application.edit("src/more.rs", |more| more.replace("{}", "{ assert!(2 > 1) }"))?;
    built(run()?, ".entry ndcuda_kernel_other")?;
    fs::remove_file(application.folder.join("kept/mine.ptx"))?;
    let kept = fs::read_dir(application.folder.join("kept"))?.collect::<Result<Vec<_>, _>>()?;
    assert_eq!(kept.len(), 1, "{kept:?}");
    assert!(fs::read_to_string(kept[0].path())?.contains(".target sm_80"));

    // It starts without the driver, and shows other libraries no driver functions of its own.
    let program = Application::target().join("debug/edited");
    let linking = printed(Command::new("readelf").args(["--dynamic", "--dyn-syms", "--wide"]).arg(program))?;
    assert!(
        linking.contains("libc.so") && !linking.contains("libcuda") && !linking.contains(" cu"),
        "{linking}"
    );

    // Code that is fine for the CPU, but not for the GPU, is one error, at the user's line.
    let line = fs::read_to_string(application.folder.join("src/kernels.rs"))?.lines().count() + 1;
    application.edit("src/kernels.rs", |kernels| kernels + "pub fn greet() -> String { todo!() }\n")?;
    let message = run()?;
    assert!(message.contains(&format!("src/kernels.rs:{line}:")), "{message}");
    assert_eq!(message.matches("cannot find type `String`").count(), 1, "{message}");
    Ok(())
}

#[test]
#[cfg_attr(not(ndcuda_cuda), ignore = "needs the toolchain that `cargo xtask build` installs")]
fn the_gpu_gets_the_hosts_copy_of_a_dependency() -> Result<()> {
    let (application, sh, repository) = (Application::new("dependent")?, Shell::new()?, tempfile::tempdir()?);
    let manifest = "[package]\nname = 'factor'\nedition = '2024'\n[features]\nmore = []\n";
    let write = |folder: &Path, value: f32| {
        let constant = format!("pub const FACTOR: f32 = {value:?} + cfg!(feature = \"more\") as u8 as f32;");
        sh.write_file(folder.join("Cargo.toml"), manifest)?;
        sh.write_file(folder.join("src/lib.rs"), format!("#![no_std] {constant}"))
    };
    let check = |factor: f32| -> Result<()> {
        let output = printed(&mut application.cargo("run --features cuda"))?;
        assert!(output.contains(&format!("0f{:08X}", factor.to_bits())), "{factor}: {output}");
        Ok(())
    };

    write(repository.path(), 3.0)?;
    let url = commit(repository.path(), repository.path())?;
    application.edit("Cargo.toml", |manifest| format!("{manifest}[dependencies.factor]\ngit = {url}\n"))?;
    application.edit("build.rs", |build| build.replace(".build()", ".dependency(\"factor\").build()"))?;
    application
        .edit("src/kernels.rs", |kernels| kernels.replace("+ distance", "+ distance * factor::FACTOR"))?;
    application
        .edit("src/main.rs", |main| main.replace("    Ok(())", "print!(\"{:?}\", push.ptx()); Ok(())"))?;
    check(3.0)?;

    write(repository.path(), 5.0)?;
    commit(repository.path(), repository.path())?;
    assert_eq!(printed(&mut application.cargo("update factor"))?, "");
    check(5.0)?;

    write(&application.parent.path().join("mine"), 7.0)?;
    application
        .edit("Cargo.toml", |manifest| format!("{manifest}[patch.{url}]\nfactor.path = '../mine'\n"))?;
    check(7.0)?;

    application.edit("../mine/Cargo.toml", |manifest| manifest + "default = ['more']\n")?;
    check(8.0)
}

#[test]
fn new_refuses_what_it_would_spoil() -> Result<()> {
    let application = Application::new("twice")?;
    application.edit("src/main.rs", |_| "mine".into())?;
    assert!(new(&application.folder)?.contains("is not empty"));
    assert_eq!(fs::read_to_string(application.folder.join("src/main.rs"))?, "mine");
    assert!(new(&application.parent.path().join("a\"b"))?.contains("cannot name a package"));
    Ok(())
}

#[test]
fn missing_toolchain_says_how_to_get_it() -> Result<(), Box<dyn std::error::Error>> {
    for mut part in [ndcuda_builder::toolchain::Part::rust()?, ndcuda_builder::toolchain::Part::cuda()?] {
        part.found = None;
        let message = part.require().expect_err("it was not found").to_string();
        for needed in
            [&part.name, &part.prefix.display().to_string(), "micromamba create", &part.packages.join(" ")]
        {
            assert!(message.contains(needed), "{message}");
        }
    }
    Ok(())
}
