//! Compiles the suite's kernels.

fn main() -> ndcuda_builder::Result<()> {
    ndcuda_builder::CudaBuilder::new("suite/kernels/mod.rs").dependency("ndcuda-test-kernels").build()
}
