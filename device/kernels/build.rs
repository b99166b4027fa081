//! Compiles the built-in kernels. Their arithmetic wraps in every profile, as NumPy's does.

fn main() -> ndcuda_builder::Result<()> {
    ndcuda_builder::CudaBuilder::new(".").overflow_checks(false).build()
}
