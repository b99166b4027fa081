//! `cargo xtask doctor`. It changes nothing.

use anyhow::{Result, ensure};
use ndcuda_builder::toolchain::Part;
use xshell::{Shell, cmd};

use crate::setup;

pub fn run(sh: &Shell) -> Result<()> {
    let report = |what: &str, state: Result<String, String>| match &state {
        Ok(place) => println!("found    {what}: {place}"),
        Err(remedy) => println!("missing  {what}\n         {}", remedy.replace('\n', "\n         ")),
    };
    let parts = [Part::rust()?, Part::cuda()?];
    for part in &parts {
        report(
            &part.name,
            part.require().map(|path| path.display().to_string()).map_err(|error| error.to_string()),
        );
    }
    let installer = setup::installer().map(|path| path.display().to_string());
    report(
        "a conda-forge client",
        installer.ok_or("Install micromamba, and `cargo xtask build` supplies the two parts above.".into()),
    );
    let python = cmd!(sh, "python3 --version").quiet().read();
    report(
        "Python",
        python
            .map_err(|_| "Install Python 3.11 or later with venv; `cargo xtask test` lints with it.".into()),
    );
    let gpus = cmd!(sh, "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader")
        .quiet()
        .ignore_stderr()
        .read();
    report(
        "a GPU and its driver",
        gpus.map_err(|_| {
            "Install NVIDIA's driver, 520 or later. Without it, everything runs on the CPU.".into()
        }),
    );
    let configured = sh.path_exists(".cargo/local.toml").then(|| ".cargo/local.toml".to_owned());
    report("CUDA settings for plain cargo commands", configured.ok_or("Run `cargo xtask build`.".into()));

    ensure!(parts.iter().all(|part| part.found.is_some()), "kernels cannot be compiled for the GPU yet");
    Ok(())
}
