//! Gufuncs, called from Python.

use ndcuda_device::dtype::DType;
use ndcuda_device::entry::Describe;
use ndcuda_device::gufunc::Overloads;
use ndcuda_device::kernel::{Bool, Number, c128};
use ndcuda_device::number::NumberType;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyTuple};
use smallvec::SmallVec;

use super::array::Array;
use super::operand::{self, Operand};
use super::{Exportable, OneOrSeveral, Path};
use crate::array::check_dtype;
use crate::copy;
use crate::error::{Result, ensure, error};
use crate::gufunc::{CoreAxes, Options, Typed, choose};
use crate::literal::{convert, literal};
use crate::raw::{Item, RawArray};

/// A generalised ufunc that was written in Rust.
#[pyclass(frozen, module = "ndcuda")]
pub struct Gufunc {
    path: Path,
    overloads: Vec<Typed>,
}

impl<I, O, B: Overloads, F: FnOnce(Describe<'static>) -> ndcuda_device::gufunc::Gufunc<I, O, B>>
    Exportable<(I, O, B)> for F
{
    fn into_python(self, py: Python<'_>, path: Path) -> PyResult<Py<PyAny>> {
        let overloads = B::ALL.iter().map(|overload| Typed::new(overload())).collect();
        Py::new(py, Gufunc { path, overloads }).map(Py::into_any)
    }
}

/// An array, or `None` for one of Python's own numbers, which has no type of its own.
fn array_or_number(object: &Bound<PyAny>) -> PyResult<Option<Operand>> {
    // NumPy's `float64` and `complex128` are subclasses of Python's numbers, but have a type.
    let number = object.is_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyComplex>();
    (!number).then(|| Operand::new(object)).transpose()
}

/// Converts a Python number, by the rule for any host number.
pub fn number<T: Number>(object: &Bound<PyAny>) -> PyResult<T> {
    Ok(if let Ok(value) = object.cast::<PyBool>() {
        convert::<Bool, T>(value.is_true().into())
    } else if let Ok(value) = object.cast::<PyComplex>() {
        convert::<_, T>(c128::new(value.real(), value.imag()))
    } else if let Ok(value) = object.extract::<i64>() {
        convert::<_, T>(value)
    } else if let Ok(value) = object.extract::<u64>() {
        convert::<_, T>(value)
    } else if object.is_instance_of::<PyInt>() && T::TYPE.is_integer() {
        Err(error!(Value, "the integer {object} does not fit in {}", T::TYPE.name()))
    } else if !object.is_instance_of::<PyFloat>() && object.hasattr("__complex__")? {
        // NumPy's `complex64` would become a float by dropping a part.
        return number::<T>(&object.call_method0("__complex__")?);
    } else {
        convert::<f64, T>(object.extract()?)
    }?)
}

fn number_as(object: &Bound<PyAny>, dtype: &DType) -> PyResult<RawArray> {
    macro_rules! by_type {
        ($($variant:ident $type:ty, $name:literal;)*) => {
            match dtype {
                $(DType::Number(NumberType::$variant) => Ok(literal(number::<$type>(object)?)?),)*
                _ => Err(error!(Type, "a number is not a {dtype}").into()),
            }
        };
    }
    ndcuda_device::with_number_types!(by_type)
}

/// With no array to choose their type, numbers get the overload of their own kind that loses least.
fn widest_for<'a>(overloads: &'a [Typed], numbers: &Bound<PyTuple>) -> Option<&'a Typed> {
    let integers = numbers.iter().all(|number| number.is_instance_of::<PyInt>());
    let merit = |dtype: &DType| {
        let complex = matches!(dtype, DType::Number(number) if number.is_complex());
        let integer = matches!(dtype, DType::Number(number) if number.is_integer());
        (integer == integers, dtype.size() >> usize::from(complex), !complex)
    };
    let fits = |typed: &&Typed| {
        typed.inputs().len() == numbers.len()
            && numbers.iter().zip(typed.inputs()).all(|(number, dtype)| number_as(&number, dtype).is_ok())
    };
    overloads.iter().rev().filter(fits).max_by_key(|typed| typed.inputs().iter().map(merit).max())
}

#[pymethods]
impl Gufunc {
    #[pyo3(signature = (*inputs, out = None, axis = None, axes = None, device = None))]
    fn __call__<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
        axis: Option<isize>,
        axes: Option<Vec<OneOrSeveral>>,
        device: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = inputs.py();
        let arrays =
            inputs.iter().map(|input| array_or_number(&input)).collect::<PyResult<SmallVec<_, 4>>>()?;
        let given: SmallVec<_, 4> = arrays.iter().map(|array| Some(&array.as_ref()?.dtype)).collect();
        let widest = given.iter().all(Option::is_none).then(|| widest_for(&self.overloads, inputs)).flatten();
        let typed = widest.map_or_else(|| choose(&self.overloads, &given), Ok)?;
        let outputs = match out.as_ref().map(|out| out.cast::<PyTuple>().map_err(|_| out)) {
            Some(Ok(several)) => {
                several.iter().map(|output| Operand::new(&output)).collect::<PyResult<_>>()?
            }
            Some(Err(one)) => vec![Operand::new(one)?],
            None => Vec::new(),
        };
        let mut raws = SmallVec::<RawArray, 4>::new();
        for ((input, array), dtype) in inputs.iter().zip(&arrays).zip(&typed.dtypes) {
            raws.push(
                array
                    .as_ref()
                    .map_or_else(|| number_as(&input, dtype), |array| Ok(aligned_as(array, dtype)))?,
            );
        }
        let axes = match (axis, axes) {
            (Some(_), Some(_)) => Err(error!(Axis, "give `axis` or `axes`, not both"))?,
            (_, Some(lists)) => {
                CoreAxes::Each(lists.into_iter().map(|list| Vec::from(list).into()).collect())
            }
            (axis, None) => axis.map_or(CoreAxes::Last, CoreAxes::Shared),
        };

        let operands = || arrays.iter().flatten().chain(&outputs);
        let device = operand::device(device, operands())?;
        let options = Options { device: Some(device.clone()), axes, budget: None };
        let call = Call { typed, options: &options, arrays: &arrays };
        if let Some(out) = out {
            operand::run(py, &device, operands(), || call.write_into(raws, &outputs))?;
            return Ok(out);
        }
        let on_host = operands().all(|operand| operand.raw.device().is_none());
        let results = operand::run(py, &device, operands(), || call.allocating(raws, on_host))?;
        let to_python = |array: Array| {
            if on_host { array.into_numpy(py) } else { Bound::new(py, array).map(Bound::into_any) }
        };
        let mut results = results.into_iter().map(to_python).collect::<PyResult<SmallVec<_, 2>>>()?;
        if results.len() == 1 {
            Ok(results.remove(0))
        } else {
            PyTuple::new(py, results).map(Bound::into_any)
        }
    }

    #[getter]
    fn signature(&self) -> &str {
        self.overloads[0].overload.signature.text
    }

    #[getter]
    fn __name__(&self) -> &str {
        &self.path.name
    }

    fn __repr__(&self) -> String {
        format!("<gufunc {} {}>", self.path.name, self.signature())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        self.path.reduce(py)
    }
}

fn aligned_as(array: &Operand, dtype: &DType) -> RawArray {
    RawArray { item: Item::of_dtype(dtype), ..array.raw.clone() }
}

/// A call whose overload has been chosen.
struct Call<'a> {
    typed: &'a Typed,
    options: &'a Options,
    /// The inputs that are arrays.
    arrays: &'a [Option<Operand>],
}

impl Call<'_> {
    fn output_types(&self) -> &[DType] {
        &self.typed.dtypes[self.arrays.len()..]
    }

    fn allocating(&self, inputs: SmallVec<RawArray, 4>, on_host: bool) -> Result<SmallVec<Array, 2>> {
        if !on_host {
            return Ok(self.typed.apply(self.options, inputs)?.map(Array).collect());
        }
        let mut call = self.options.check_all(self.typed.overload, inputs)?;
        let results =
            self.output_types().iter().map(|dtype| call.add_result(|_, shape| Array::on_host(shape, dtype)));
        let results = results.collect::<Result<_>>()?;
        call.run().map(|()| results)
    }

    fn write_into(&self, mut operands: SmallVec<RawArray, 4>, outputs: &[Operand]) -> Result<()> {
        let (wanted, count) = (self.output_types(), self.arrays.len());
        ensure!(
            outputs.len() == wanted.len(),
            Type,
            "`out` has {} arrays for {} outputs",
            outputs.len(),
            wanted.len()
        );
        for (k, (output, dtype)) in outputs.iter().zip(wanted).enumerate() {
            check_dtype(&output.dtype, dtype)
                .and_then(|()| output.check_writable())
                .map_err(|error| error.within("`out`"))?;
            ensure!(
                !outputs[..k].iter().any(|earlier| earlier.may_overlap(output)),
                Value,
                "two arrays of `out` may overlap"
            );
            operands.push(aligned_as(output, dtype));
        }
        // As in NumPy, an input that shares memory with an output is read from a copy.
        for (raw, array) in operands.iter_mut().zip(self.arrays) {
            if let Some(device) =
                self.options.device.as_ref().filter(|_| {
                    array.iter().any(|array| outputs.iter().any(|output| output.may_overlap(array)))
                })
            {
                *raw = copy::stand_in(device, raw)?;
            }
        }
        self.options.check_all(self.typed.overload, operands.iter().cloned())?.run()?;
        operand::await_writes(&operands[count..])
    }
}
