//! Kernels, launched from Python as Numba's are: `kernel[blocks, threads](arguments)`.

use std::marker::PhantomData;

use ndcuda_device::arg::KernelArg;
use ndcuda_device::entry::{Describe, Safe};
use ndcuda_device::kernel::{Constant, Element, Grid, View, ViewMut};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::gufunc::number;
use super::operand::{self, Operand};
use super::{Exportable, OneOrSeveral, Path};
use crate::error::{ensure, error};
use crate::launch::{Arguments, Cooperative, Launch, LaunchConfig};
use crate::operand::Checked;
use crate::raw::{Item, RawArray};

/// A kernel parameter that Python can supply: a view or slice, a number, a `Grid`, for which it passes `None`,
/// or a tuple, fixed array or `Constant` of those.
pub trait Parameter {
    /// What the launch is given.
    #[doc(hidden)]
    type Host: Send;

    #[doc(hidden)]
    fn extract(object: &Bound<PyAny>, arrays: &mut Arrays) -> PyResult<Self::Host>;
}

/// A launch's arrays, each with whether it is written.
#[doc(hidden)]
pub struct Arrays(Vec<(Operand, bool)>);

impl Arrays {
    fn add<T: Element>(&mut self, object: &Bound<PyAny>, written: bool) -> PyResult<Checked<T>> {
        let (array, number) = (Operand::new(object)?, self.0.len() + 1);
        let check = || {
            crate::array::check_dtype(&array.dtype, &T::dtype())?;
            let clash = self
                .0
                .iter()
                .position(|(other, other_written)| (written || *other_written) && other.may_overlap(&array));
            ensure!(
                clash.is_none(),
                Value,
                "it may overlap array {}, and one of them is written",
                clash.unwrap_or(0) + 1
            );
            if written { array.check_writable() } else { Ok(()) }
        };
        check().map_err(|error| error.within(format!("array {number}")))?;
        let raw = RawArray { item: Item::of::<T>(), ..array.raw.clone() };
        self.0.push((array, written));
        Ok(Checked(raw, PhantomData))
    }
}

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty as $host:ty = |$object:pat_param, $arrays:pat_param| $extract:expr;)*) => {$(
        impl<$($generics)*> Parameter for $type {
            type Host = $host;

            fn extract($object: &Bound<PyAny>, $arrays: &mut Arrays) -> PyResult<$host> {
                $extract
            }
        }
    )*};
    ($($variant:ident $type:ty, $name:literal;)*) => {
        parameters!($([] $type as Self = |object, _| number(object);)*);
    };
}
ndcuda_device::with_number_types!(parameters);
parameters! {
    [] bool as Self = |object, _| object.extract();
    [] char as Self = |object, _| object.extract();
    [] usize as Self = |object, _| object.extract();
    [] isize as Self = |object, _| object.extract();
    [] u128 as Self = |object, _| object.extract();
    [] i128 as Self = |object, _| object.extract();
    [] () as Self = |object, _| items::<0>(object).map(drop);
    [] Grid<'_> as Cooperative = |_, _| Ok(Cooperative);
    [T: Element, const N: usize] View<'_, T, N> as Checked<T> = |object, arrays| arrays.add(object, false);
    [T: Element, const N: usize] ViewMut<'_, T, N> as Checked<T> = |object, arrays| arrays.add(object, true);
    [T: Element] &[T] as Checked<T> = |object, arrays| arrays.add(object, false);
    [K: Parameter] Constant<'_, K> as K::Host = |object, arrays| K::extract(object, arrays);
    [K: Parameter, const N: usize] [K; N] as [K::Host; N] = |object, arrays| {
        let values = items::<N>(object)?.iter().map(|item| K::extract(item, arrays)).collect::<PyResult<Vec<_>>>()?;
        Ok(values.try_into().unwrap_or_else(|_| unreachable!("there are `N` items")))
    };
}

fn items<'py, const N: usize>(object: &Bound<'py, PyAny>) -> PyResult<[Bound<'py, PyAny>; N]> {
    let items = object.try_iter()?.take(N + 1).collect::<PyResult<Vec<_>>>()?;
    let count = object.len()?;
    Ok(items.try_into().map_err(|_| error!(Type, "expected {N} arguments, not {count}"))?)
}

macro_rules! tuples {
    () => {};
    ($K0:ident $a0:ident $(, $K:ident $a:ident)*) => {
        parameters!([$K0: Parameter, $($K: Parameter),*] ($K0, $($K,)*) as ($K0::Host, $($K::Host,)*) = |object, arrays| {
            let [$a0, $($a),*] = items(object)?;
            Ok(($K0::extract(&$a0, arrays)?, $($K::extract(&$a, arrays)?,)*))
        };);
        tuples!($($K $a),*);
    };
}
tuples!(
    K0 a0, K1 a1, K2 a2, K3 a3, K4 a4, K5 a5, K6 a6, K7 a7, K8 a8, K9 a9, K10 a10, K11 a11, K12 a12, K13 a13, K14 a14, K15 a15,
    K16 a16, K17 a17, K18 a18, K19 a19, K20 a20, K21 a21, K22 a22, K23 a23, K24 a24, K25 a25, K26 a26, K27 a27, K28 a28,
    K29 a29, K30 a30, K31 a31
);

type Launcher = Box<dyn Fn(LaunchConfig, &Bound<PyAny>, Option<&str>) -> PyResult<()> + Send + Sync>;

/// A kernel that was written in Rust.
#[pyclass(frozen, module = "ndcuda")]
pub struct Kernel {
    path: Path,
    launch: Launcher,
}

impl<P, F> Exportable<(P,)> for F
where
    P: KernelArg + Parameter + Arguments<P::Host>,
    F: FnOnce(Describe<'static>) -> ndcuda_device::entry::Kernel<P, Safe> + Copy + Send + Sync + 'static,
{
    fn into_python(self, py: Python<'_>, path: Path) -> PyResult<Py<PyAny>> {
        let launch: Launcher = Box::new(move |config, arguments, device| {
            let mut arrays = Arrays(Vec::new());
            let values = P::extract(arguments, &mut arrays)?;
            let operands = || arrays.0.iter().map(|(array, _)| array);
            let written: Vec<_> =
                arrays.0.iter().filter(|(_, written)| *written).map(|(array, _)| array.raw.clone()).collect();
            let device = operand::device(device, operands())?;
            Ok(operand::run(arguments.py(), &device, operands(), || {
                self.launch(&device, config, values)?;
                operand::await_writes(&written).and_then(|()| device.default_stream().synchronize())
            })?)
        });
        Py::new(py, Kernel { path, launch }).map(Py::into_any)
    }
}

#[pymethods]
impl Kernel {
    /// Takes what Numba does: the grid and the block, and perhaps a stream and the bytes of dynamic shared memory.
    fn __getitem__(kernel: Py<Self>, sizes: &Bound<PyTuple>) -> PyResult<Configured> {
        let (grid, block, stream, shared): (OneOrSeveral, OneOrSeveral, usize, _) = match sizes.len() {
            2 => sizes.extract().map(|(grid, block)| (grid, block, 0, 0)),
            3 => sizes.extract().map(|(grid, block, stream)| (grid, block, stream, 0)),
            _ => sizes.extract(),
        }?;
        if stream != 0 {
            return Err(
                error!(Value, "the stream must be 0: a launch follows the streams of its arrays").into()
            );
        }
        Ok(Configured(kernel, LaunchConfig::new(Vec::from(grid), Vec::from(block)).shared_bytes(shared)))
    }

    /// A launch of at least this many threads.
    fn forall(kernel: Py<Self>, threads: OneOrSeveral) -> Configured {
        Configured(kernel, LaunchConfig::over(Vec::from(threads)))
    }

    fn __repr__(&self) -> String {
        format!("<kernel {}>", self.path.name)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        self.path.reduce(py)
    }
}

/// A kernel and the size of its launch. Calling it waits for the kernel.
#[pyclass(frozen, module = "ndcuda")]
struct Configured(Py<Kernel>, LaunchConfig);

#[pymethods]
impl Configured {
    #[pyo3(signature = (*arguments, device = None))]
    fn __call__(&self, arguments: &Bound<PyTuple>, device: Option<&str>) -> PyResult<()> {
        (self.0.get().launch)(self.1.clone(), arguments, device)
    }
}
