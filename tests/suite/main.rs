//! Tests of the public API. Each case runs on the CPU, the simulator and the GPU.
//!
//! Without a GPU its cases are ignored, or fail if `NDCUDA_REQUIRE_GPU=1`.

use std::process::ExitCode;
use std::sync::RwLock;

use libtest_mimic::{Arguments, Trial};
use ndcuda::{Device, ErrorKind};

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Case {
    name: &'static str,
    run: fn(&Device) -> Outcome,
    /// Whether no other case may run meanwhile.
    alone: bool,
    gpu_only: bool,
}

/// Lists a module's cases. One that is left out is dead code, which the lints refuse.
macro_rules! cases {
    ($($name:ident),* $(; alone: $($alone:ident),*)? $(; gpu_only: $($gpu:ident),*)?) => {
        pub const CASES: &[crate::Case] = &[
            $(cases!(@ $name false false),)* $($(cases!(@ $alone true false),)*)? $($(cases!(@ $gpu true true),)*)?
        ];
    };
    (@ $name:ident $alone:literal $gpu_only:literal) => {
        crate::Case { name: stringify!($name), run: $name, alone: $alone, gpu_only: $gpu_only }
    };
}

macro_rules! modules {
    ($($module:ident),*) => {
        const MODULES: &[(&str, &[Case])] = &[$((stringify!($module), $module::CASES)),*];
    };
}

mod arguments;
mod arithmetic;
mod attributes;
mod construction;
mod copies;
mod engine;
mod errors;
mod failures;
mod files;
mod graphs;
mod gufuncs;
mod interop;
mod kernels;
mod launches;
mod library;
mod maths;
mod memory;
mod model;
mod printing;
mod records;
mod reductions;
mod selection;
mod signatures;
mod simulator;
mod streams;
mod transfers;
mod transpose;
mod views;

modules!(
    arguments,
    arithmetic,
    attributes,
    construction,
    copies,
    engine,
    errors,
    failures,
    files,
    graphs,
    gufuncs,
    interop,
    launches,
    library,
    maths,
    memory,
    printing,
    records,
    reductions,
    selection,
    signatures,
    simulator,
    streams,
    transfers,
    transpose,
    views
);

fn main() -> ExitCode {
    let required = std::env::var_os("NDCUDA_REQUIRE_GPU").is_some_and(|value| value == "1");
    let (mut trials, turn): (_, &RwLock<()>) = (Vec::new(), Box::leak(Box::default()));
    for (label, device) in
        [("cpu", Ok(Device::cpu())), ("simulator", Ok(Device::simulator())), ("gpu", Device::cuda(0))]
    {
        let absent = device.as_ref().is_err_and(|error| *error.kind() == ErrorKind::NoGpu);
        match &device {
            Ok(device) if label == "gpu" => eprintln!("GPU cases run on {device}"),
            Err(reason) => eprintln!("GPU cases cannot run: {reason}"),
            Ok(_) => {}
        }
        for (module, case) in
            MODULES.iter().flat_map(|(module, cases)| cases.iter().map(move |case| (module, case)))
        {
            let device = device.clone();
            let trial = Trial::test(format!("{module}::{}::{label}", case.name), move || {
                let _turn = if case.alone { (None, Some(turn.write())) } else { (Some(turn.read()), None) };
                Ok((case.run)(&device?)?)
            });
            trials.extend(
                (label == "gpu" || !case.gpu_only).then(|| trial.with_ignored_flag(absent && !required)),
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
