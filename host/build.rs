//! Passes the device crate's facts on to applications' build scripts, which Cargo tells only about
//! their direct dependencies.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::metadata=root={}", std::env::var("DEP_NDCUDA_DEVICE_ROOT")?);
    println!("cargo::metadata=cuda={}", std::env::var("DEP_NDCUDA_DEVICE_CUDA")?);
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
