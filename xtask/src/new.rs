//! `cargo xtask new`. The application is the README's, from its very text.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ndcuda_builder::toolchain::Toolchain;
use toml::Value;
use xshell::Shell;

const README: &str = include_str!("../../README.md");

/// The fenced block that follows the README's introduction of `file`.
fn block(file: &str) -> Option<&'static str> {
    let section = README.split_once("## An application")?.1;
    Some(section.split_once(&format!("`{file}`"))?.1.split("```").nth(1)?.split_once('\n')?.1)
}

pub fn run(sh: &Shell, folder: &Path) -> Result<()> {
    let empty = !folder.exists() || sh.read_dir(folder)?.is_empty();
    ensure!(empty, "{} is not empty", folder.display());
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)),
        "`{name}` cannot name a package: start with a letter, and use only letters, digits, `-` and `_`"
    );
    let quoted = |path: &Path| {
        Ok::<_, anyhow::Error>(Value::from(path.to_str().context("a path is not Unicode")?).to_string())
    };
    let block = |file| block(file).with_context(|| format!("the README does not show {file}"));

    let mut manifest = block("Cargo.toml")?.replace("swarm", name);
    for part in ["host", "device/builder"] {
        manifest = manifest.replace(&format!("\"../ndcuda/{part}\""), &quoted(&sh.current_dir().join(part))?);
    }
    if folder.starts_with(sh.current_dir()) {
        manifest += "\n# Keeps this package out of ndcuda's workspace.\n[workspace]\n";
    }
    sh.write_file(folder.join("Cargo.toml"), manifest)?;
    for file in ["build.rs", "src/kernels.rs", "src/main.rs"] {
        sh.write_file(folder.join(file), block(file)?)?;
    }
    sh.write_file(folder.join(".gitignore"), "/target/\n/.cargo/config.toml\n")?;
    sh.copy_file("Cargo.lock", folder)?;

    eprintln!("Made {}. In it, `cargo run` uses the CPU.", folder.display());
    match Toolchain::find() {
        Ok(Toolchain { cuda, .. }) => {
            sh.write_file(
                folder.join(".cargo/config.toml"),
                format!("[env]\nCUDA_LIBRARY_PATH = {}\n", quoted(&cuda)?),
            )?;
            eprintln!("`cargo run --features cuda` uses the GPU.");
        }
        Err(missing) => eprintln!("For `cargo run --features cuda`: {missing}"),
    }
    Ok(())
}
