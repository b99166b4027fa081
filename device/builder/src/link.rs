//! LLVM bitcode to one PTX module for each entry point.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::compile::{PTX_VERSION, TARGET};
use crate::error::{Context, Error, Result};
use crate::toolchain::{Toolchain, output};
use crate::{create_folder, hash, ir, markers, ptx, write_file};

/// Without these, libdevice approximates square roots and quotients.
const EXACT: [&str; 2] = ["-nvvm-reflect-add=__CUDA_PREC_SQRT=1", "-nvvm-reflect-add=__CUDA_PREC_DIV=1"];

/// In place of `TUNING`, for a kernel that prints: inlined, `core::fmt` takes the driver many seconds.
const PRINTING: [&str; 4] =
    ["-inline-threshold=50", "-unroll-threshold=0", "-vectorize-loops=false", "-vectorize-slp=false"];

const TUNING: [&str; 7] = [
    // A call passes views through local memory and hides their address space, so inline nearly all.
    "-inline-threshold=10000",
    "-locally-hot-callsite-threshold=10000",
    // Short loops must vanish for their arrays to stay in registers.
    "-unroll-threshold=20000",
    "-unroll-full-max-count=32",
    "-unroll-max-upperbound=32",
    // These cost registers.
    "-vectorize-loops=false",
    "-vectorize-slp=false",
];

/// The first pass names no target. For a GPU, LLVM skips jump threading, without which Rust's
/// iterators do not become plain loops.
const GENERIC_PASS: [&str; 2] = ["-mtriple=unknown", "-passes=internalize,globaldce,thinlto-pre-link<O3>"];

/// The second pass. Unrolling a loop of unknown length costs registers, so only the two gufunc
/// variants that live by it get it.
fn gpu_pass(module: &str) -> &'static [&'static str] {
    match ir::variant(module) {
        "small" => &[
            "-passes=function(loop-unroll<O3;upperbound;no-partial;no-peeling>),default<O3>",
            "-unroll-runtime=false",
        ],
        // Only after unrolling can it be seen which accesses stay inside their windows.
        "streamed" => &[
            "-passes=default<O3>,default<O3>",
            "-unroll-runtime",
            "-unroll-runtime-epilog",
            "-unroll-count=32",
        ],
        _ => &["-passes=default<O3>", "-unroll-runtime=false"],
    }
}

/// Strength reduction keeps a 64-bit pointer live for every access in a loop.
const CODE_GENERATION: [&str; 3] = ["-O3", "-disable-lsr", "-asm-verbose=false"];

/// The folder in `work` that holds each module's files.
pub const MODULES: &str = "modules";

/// Returns the PTX files.
pub fn run(
    toolchain: &Toolchain,
    libraries: &[PathBuf],
    shim: &Path,
    work: &Path,
    arch: u32,
) -> Result<Vec<PathBuf>> {
    let (linked, pruned, whole) = (work.join("linked.bc"), work.join("pruned.ll"), work.join("whole.bc"));
    let link = || {
        let mut link = toolchain.llvm("llvm-link");
        link.args(["--ignore-non-bitcode", "--suppress-warnings", "--disable-verify"]);
        link
    };
    output(link().args(libraries).arg("-o").arg(&linked))?;
    let prune = [
        "-passes=internalize,globaldce,strip-dead-prototypes",
        "-internalize-public-api-list=ndcuda_*",
        "-S",
    ];
    output(toolchain.llvm("opt").args(prune).arg(&linked).arg("-o").arg(&pruned))?;

    let text = fs::read_to_string(&pruned).context(|| format!("cannot read {}", pruned.display()))?;
    let (text, kernels) = ir::prepare(&text);
    write_file(&pruned, text)?;
    output(
        link().arg(&pruned).arg(shim).arg("--only-needed").arg(toolchain.libdevice()).arg("-o").arg(&whole),
    )?;

    let recipe = (
        include_str!("link.rs"),
        include_str!("ir.rs"),
        include_str!("markers.rs"),
        include_str!("ptx.rs"),
        &toolchain.rust,
        arch,
    );
    let folder = work.join(MODULES);
    create_folder(&folder)?;
    let module = |kernel: &String| {
        let name = kernel.trim_start_matches(ir::KERNEL_PREFIX);
        let file = |ending: &str| folder.join(format!("{name}.{ending}"));
        // Linking loads only what is needed, where `opt` would read the whole module for each kernel.
        let wanted = format!("declare void @{kernel}()\n@wanted = global ptr @{kernel}\n");
        write_file(&file("ll"), wanted)?;
        let alone = output(link().arg("--only-needed").arg(file("ll")).arg(&whole).args(["-o", "-"]))?;
        // Editing one kernel leaves the others' bitcode as it was.
        let stamp = hash((&alone, recipe)).to_string();
        let whole_set = file("ptx").exists() && file("deflate").exists();
        if whole_set && fs::read_to_string(file("stamp")).is_ok_and(|old| old == stamp) {
            return Ok(file("ptx"));
        }
        // If the build is interrupted, the old stamp must not vouch for the new code.
        write_file(&file("stamp"), "")?;
        let tuning = if alone.windows(7).any(|name| name == b"vprintf") { &PRINTING[..] } else { &TUNING };
        write_file(&file("bc"), alone)?;
        let target =
            [format!("-mtriple={TARGET}"), format!("-mcpu=sm_{arch}"), format!("-mattr={PTX_VERSION}")];
        let generic = output(
            toolchain
                .llvm("opt")
                .args(EXACT)
                .args(tuning)
                .args(GENERIC_PASS)
                .arg(format!("-internalize-public-api-list={kernel}"))
                .arg("-S")
                .arg(file("bc")),
        )?;
        let (generic, spilled) = markers::spill_shared(markers::resolve(&String::from_utf8_lossy(&generic)));
        // LLVM will not unroll around a warp operation. That variant's only ones ask who is there first.
        let streamed = ir::variant(name) == "streamed";
        write_file(&file("bc"), if streamed { markers::diverge_freely(&generic) } else { generic })?;
        output(
            toolchain
                .llvm("opt")
                .args(EXACT)
                .args(tuning)
                .args(gpu_pass(name))
                .args(&target)
                .arg(file("bc"))
                .arg("-o")
                .arg(file("bc")),
        )?;
        let code = output(
            toolchain.llvm("llc").args(CODE_GENERATION).args(&target).arg(file("bc")).args(["-o", "-"]),
        )?;
        let text = ptx::repair(&String::from_utf8_lossy(&code));
        if let Some(missing) = ptx::unresolved(&text) {
            return Err(Error::new(format!(
                "the kernel `{name}` calls `{missing}`, which does not exist on the GPU"
            )));
        }
        // The host reads this line.
        let text = format!("// spilled shared bytes: {spilled}\n{text}");
        // Programs embed this form, which is a fifth of the size.
        write_file(&file("deflate"), miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6))?;
        write_file(&file("ptx"), text)?;
        write_file(&file("stamp"), stamp)?;
        Ok(file("ptx"))
    };
    kernels.par_iter().map(module).collect()
}
