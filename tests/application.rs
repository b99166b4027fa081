//! Builds and runs the README's application, from its very text, outside the checkout.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const README: &str = include_str!("../README.md");

/// The fenced block that follows the README's introduction of `file`.
fn block(file: &str) -> &'static str {
    let section = README.split_once("## An application").expect("the README has that section").1;
    let fenced = section.split_once(&format!("`{file}`")).and_then(|(_, rest)| rest.split("```").nth(1));
    fenced.and_then(|block| block.split_once('\n')).expect("the README shows that file").1
}

fn text(output: &Output) -> String {
    format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

struct Application(tempfile::TempDir);

impl Application {
    fn new() -> std::io::Result<Self> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let application = Self(tempfile::Builder::new().prefix("it's a \"folder\" ").tempdir()?);
        std::os::unix::fs::symlink(&checkout, application.0.path().join("ndcuda"))?;
        fs::create_dir_all(application.0.path().join("swarm/src"))?;
        for file in ["Cargo.toml", "build.rs", "src/kernels.rs", "src/main.rs"] {
            application.write(file, block(file))?;
        }
        for file in ["Cargo.lock", "rust-toolchain.toml"] {
            application.write(file, &fs::read_to_string(checkout.join(file))?)?;
        }
        Ok(application)
    }

    fn write(&self, file: &str, contents: &str) -> std::io::Result<()> {
        fs::write(self.0.path().join("swarm").join(file), contents)
    }

    fn cargo(&self, arguments: &[&str]) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).current_dir(self.0.path().join("swarm"));
        cargo.env("CARGO_TARGET_DIR", self.0.path().join("target")).env_remove("NDCUDA_PTX_DIR");
        cargo
    }

    fn program(&self) -> std::io::Result<Vec<u8>> {
        fs::read(self.0.path().join("target/debug/swarm"))
    }
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn runs_without_cuda() -> std::io::Result<()> {
    let application = Application::new()?;
    let output = application.cargo(&["run", "--quiet"]).env_remove("CUDA_LIBRARY_PATH").output()?;
    assert_eq!(text(&output), "[4.0, 5.0] on the CPU\n");
    assert!(!contains(&application.program()?, ".entry ndcuda_kernel_push"));
    Ok(())
}

#[test]
#[cfg_attr(not(ndcuda_cuda), ignore = "needs the toolchain that `cargo xtask build` installs")]
fn runs_with_cuda() -> Result<(), Box<dyn std::error::Error>> {
    let application = Application::new()?;
    let run = || application.cargo(&["run", "--quiet", "--features", "cuda"]);
    let device = ndcuda::Device::auto()?;
    assert_eq!(text(&run().output()?), format!("[4.0, 5.0] on {device}\n"));
    assert!(contains(&application.program()?, ".entry ndcuda_kernel_push"));

    // It starts without the driver, and shows other libraries no driver functions of its own.
    let program = application.0.path().join("target/debug/swarm");
    let linking =
        text(&Command::new("readelf").args(["--dynamic", "--dyn-syms", "--wide"]).arg(program).output()?);
    assert!(
        linking.contains("libc.so") && !linking.contains("libcuda") && !linking.contains(" cu"),
        "{linking}"
    );

    // Code that is fine for the CPU, but not for the GPU, is an error at the user's line.
    let kernels = block("src/kernels.rs");
    application.write("src/kernels.rs", &format!("{kernels}pub fn greet() -> String {{ todo!() }}\n"))?;
    let message = text(&run().output()?);
    assert!(message.contains(&format!("src/kernels.rs:{}:", kernels.lines().count() + 1)), "{message}");
    assert_eq!(message.matches("cannot find type `String`").count(), 1, "{message}");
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
