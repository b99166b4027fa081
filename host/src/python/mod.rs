//! Gufuncs and kernels as a Python extension module, for NumPy, CuPy, PyTorch, Numba and JAX arrays.
//!
//! [`python_module!`](crate::python_module) makes a whole module. In one of your own, call [`export`].

mod array;
mod capsule;
mod gufunc;
mod kernel;
mod operand;

pub use array::Array;
pub use kernel::Parameter;
pub use pyo3;
use pyo3::exceptions::{PyIndexError, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, ErrorKind};

/// Defines the Python module `name` in a `cdylib` of that name, with the listed gufuncs, ufuncs and kernels:
/// `python_module!(name: smooth, push, blend_f32 = blend::<f32>);`.
#[macro_export]
macro_rules! python_module {
    ($module:ident: $($name:ident $(= $function:expr)?),+ $(,)?) => {
        #[$crate::python::pyo3::pymodule]
        #[pyo3(crate = "::ndcuda::python::pyo3")]
        fn $module(
            module: &$crate::python::pyo3::Bound<$crate::python::pyo3::types::PyModule>,
        ) -> $crate::python::pyo3::PyResult<()> {
            $($crate::python::export(module, stringify!($name), $crate::python_module!(@ $name $($function)?))?;)+
            Ok(())
        }
    };
    (@ $name:ident) => { $name };
    (@ $name:ident $function:expr) => { $function };
}

/// A `#[gufunc]`, `#[ufunc]` or safe `#[kernel]` function. `Kind` tells them apart.
pub trait Exportable<Kind> {
    /// The Python object, which pickles as `path`.
    #[doc(hidden)]
    fn into_python(self, py: Python<'_>, path: Path) -> PyResult<Py<PyAny>>;
}

/// Adds a gufunc, with all its overloads, or a kernel to a module.
///
/// # Errors
/// If Python does.
pub fn export<Kind>(module: &Bound<PyModule>, name: &str, function: impl Exportable<Kind>) -> PyResult<()> {
    let path = Path { module: module.name()?.to_string(), name: name.to_owned() };
    module.add(name, function.into_python(module.py(), path)?)
}

/// Where another process finds an exported function.
#[doc(hidden)]
pub struct Path {
    module: String,
    name: String,
}

impl Path {
    /// What `__reduce__` returns.
    fn reduce<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.import("pkgutil")?.getattr("resolve_name")?, (format!("{}:{}", self.module, self.name),)))
    }
}

/// An integer, or a sequence of them.
#[derive(FromPyObject)]
enum OneOrSeveral {
    One(isize),
    Several(Vec<isize>),
}

impl From<OneOrSeveral> for Vec<isize> {
    fn from(integers: OneOrSeveral) -> Self {
        match integers {
            OneOrSeveral::One(integer) => vec![integer],
            OneOrSeveral::Several(integers) => integers,
        }
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::Type => PyTypeError::new_err(message),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Shape
            | ErrorKind::Axis
            | ErrorKind::Value
            | ErrorKind::Launch
            | ErrorKind::DeviceMismatch => PyValueError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}
