//! Times ndcuda on a file of workloads, and prints a JSON line for each. `docs/performance.md`
//! defines the workloads and the method.

mod builtin;
mod case;
mod compute;
mod data;
mod driver;
mod kernels;
mod moves;
mod startup;
mod timing;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use ndcuda::prelude::*;
use timing::Measurement;
use workload::Workload;

/// Times ndcuda on a file of workloads.
#[derive(Parser)]
struct Options {
    /// One `OP DTYPE SHAPE [AXES] [LAYOUT] [INTERFACE]` a line.
    workloads: PathBuf,
    /// Times only the gufuncs, all with sequential bodies as ported from Numba.
    #[arg(long)]
    plain: bool,
    /// Where to run: cuda, cuda:N, cpu or simulator.
    #[arg(long, default_value = "cuda")]
    device: String,
    /// Does what `first_result` times, and no more.
    #[arg(long, hide = true)]
    first_result: bool,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let text = std::fs::read_to_string(&options.workloads)
        .with_context(|| format!("cannot read {}", options.workloads.display()))?;
    let device: Device = options.device.parse()?;
    if options.first_result {
        return startup::first_result(&device).map(|()| ExitCode::SUCCESS);
    }
    eprintln!("Timing on {device}");

    let mut status = ExitCode::SUCCESS;
    for line in workload::lines(&text) {
        let measured = line.parse().and_then(|workload| measure(&device, &workload, options.plain));
        // The pool gives nothing back unless it is told to, so this is the most that the workload held.
        let memory = device.memory_usage()?.cached;
        match measured {
            Ok(measurements) => measurements.iter().for_each(|Measurement { name, seconds, bytes }| {
                let name = if options.plain { "ndcuda-plain" } else { name };
                println!(
                    "{}",
                    serde_json::json!({ "workload": line, "impl": name, "seconds": seconds, "bytes": bytes, "memory": memory })
                );
            }),
            Err(error) => {
                eprintln!("{line}: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
        device.release_cached_memory()?;
    }
    Ok(status)
}

fn measure(device: &Device, workload: &Workload, plain: bool) -> Result<Vec<Measurement>> {
    let op = workload.op.as_str();
    // One thread takes many seconds over such a row, and `peers.py` spares Numba too.
    let too_long = op == "row_sum" && workload.shape.last() > Some(&(1 << 22));
    if plain && (too_long || !compute::GUFUNCS.contains(&op)) {
        return Ok(Vec::new());
    }
    let measurement = match op {
        "first_result" => startup::measure(),
        _ if moves::OPS.contains(&op) => moves::measure(device, workload),
        _ if builtin::OPS.contains(&op) => builtin::measure(device, workload),
        _ if compute::GUFUNCS.contains(&op) || compute::OTHERS.contains(&op) => {
            compute::measure(device, workload, plain)
        }
        _ => bail!("there is no operation `{op}`"),
    }?;
    let on_gpu = matches!(device.kind(), ndcuda::DeviceKind::Cuda(_));
    let bare = (op == "launch" && on_gpu).then(driver::bare_launch).transpose()?;
    Ok([measurement].into_iter().chain(bare).collect())
}
