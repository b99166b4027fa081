//! The Python module `series`. `cargo xtask python` builds it.

mod kernels;

use kernels::{extremes, halve, push, smooth, total};

ndcuda::python_module!(series: total, smooth, extremes, halve, push);
