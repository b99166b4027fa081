//! Tells the build scripts of kernel crates where this crate is, and whether they need PTX.

fn main() {
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=cuda={}", cfg!(feature = "cuda"));
    println!("cargo::rerun-if-changed=build.rs");
}
