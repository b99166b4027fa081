//! Compiles each example's kernels.

fn main() -> ndcuda_builder::Result<()> {
    for example in ["histogram", "image", "matmul", "nbody", "series"] {
        ndcuda_builder::CudaBuilder::new(format!("src/bin/{example}/kernels.rs")).build()?;
    }
    Ok(())
}
