//! Compiles the module's kernels.

fn main() -> ndcuda_builder::Result<()> {
    ndcuda_builder::CudaBuilder::new("src/kernels.rs").build()
}
