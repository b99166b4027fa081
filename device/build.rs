//! Tells the build scripts of kernel crates where this crate and its macros are, and whether they need PTX.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=macros={}", std::env::var("DEP_NDCUDA_MACROS_ROOT")?);
    println!("cargo::metadata=cuda={}", cfg!(feature = "cuda"));
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
