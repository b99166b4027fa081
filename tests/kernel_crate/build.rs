//! Compiles this crate for the GPU.

fn main() -> ndcuda_builder::Result<()> {
    ndcuda_builder::CudaBuilder::new(".").build()
}
