//! Compiles the benchmark's own kernels, as any application does.

fn main() -> ndcuda_builder::Result<()> {
    ndcuda_builder::CudaBuilder::new("src/kernels.rs").build()
}
