//! Passes the device crate's facts on to applications' build scripts, which Cargo tells only about
//! their direct dependencies.

fn main() -> Result<(), std::env::VarError> {
    for fact in ["ROOT", "MACROS", "CUDA"] {
        println!("cargo::metadata={fact}={}", std::env::var(format!("DEP_NDCUDA_DEVICE_{fact}"))?);
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
