//! The time from a process's start to its first result.

use std::process::Command;

use anyhow::{Result, ensure};
use ndcuda::prelude::*;

use crate::kernels::nudge;
use crate::timing::{self, Measurement};

/// Runs this program again, to do `first_result` alone.
pub fn measure() -> Result<Measurement> {
    let run = || {
        let status = Command::new(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .arg("--first-result")
            .status()?;
        ensure!(status.success(), "the new process failed");
        Ok(())
    };
    Ok(Measurement { name: "ndcuda", seconds: timing::seconds(run, || Ok(()))?, bytes: 0 })
}

pub fn first_result(device: &Device) -> Result<()> {
    let mut x = device.to_device(&[0; 32])?;
    nudge.launch(device, [1, 32], (&mut x, 1))?;
    ensure!(x.to_vec()? == [1; 32], "the result is wrong");
    Ok(())
}
