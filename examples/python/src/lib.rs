//! The Python module `series`. `cargo xtask python` builds it.

mod kernels;

use kernels::{extremes, halve, push, race, sign_of, signed, smooth, total};

ndcuda::python_module!(series: total, smooth, extremes, halve, signed, sign_of, push, race);
