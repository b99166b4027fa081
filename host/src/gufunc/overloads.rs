//! Chooses among a gufunc's overloads, by element types that are known only at run time.

use ndcuda_device::dtype::DType;
use ndcuda_device::gufunc::Overload;

use super::checked::Options;
use crate::array::DynArray;
use crate::error::{Result, Tuple, error};
use crate::raw::{Item, RawArray};

/// An overload, and its operands' element types.
pub struct Typed {
    pub overload: Overload,
    pub dtypes: Vec<DType>,
}

impl Typed {
    pub fn new(overload: Overload) -> Self {
        Self { overload, dtypes: (overload.dtypes)() }
    }

    pub fn inputs(&self) -> &[DType] {
        &self.dtypes[..self.overload.signature.operands.iter().filter(|core| !core.role.is_output()).count()]
    }

    /// Runs it on inputs that have the layout of its types, and returns new arrays on the device.
    pub fn apply(
        &self,
        options: &Options,
        inputs: impl IntoIterator<Item = RawArray>,
    ) -> Result<impl Iterator<Item = DynArray>> {
        let aligned = |(input, dtype)| RawArray { item: Item::of_dtype(dtype), ..input };
        let results = options.apply(self.overload, inputs.into_iter().zip(&self.dtypes).map(aligned))?;
        let dtypes = self.dtypes[self.inputs().len()..].iter().cloned();
        Ok(results.into_iter().zip(dtypes).map(|(raw, dtype)| DynArray::with_dtype(raw, dtype)))
    }
}

/// The first overload whose inputs have the given types. `None` is a host number, which suits any number type.
pub fn choose<'a>(overloads: &'a [Typed], given: &[Option<&DType>]) -> Result<&'a Typed> {
    let suits = |(wanted, given): (&DType, &Option<&DType>)| {
        given.map_or(matches!(wanted, DType::Number(_)), |given| given.has_layout_of(wanted))
    };
    let fits =
        |typed: &&Typed| typed.inputs().len() == given.len() && typed.inputs().iter().zip(given).all(suits);
    overloads.iter().find(fits).ok_or_else(|| {
        let known: Vec<_> = overloads.iter().map(|typed| Tuple(typed.inputs()).to_string()).collect();
        let given: Vec<_> =
            given.iter().map(|given| given.map_or("a number".to_owned(), DType::to_string)).collect();
        let name = overloads[0].overload.entries[0].name.split('<').next().unwrap_or_default();
        error!(
            Type,
            "`{name}` takes {}, but not {}, and arrays are never cast silently",
            known.join(" or "),
            Tuple(&given)
        )
    })
}
