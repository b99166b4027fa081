//! The choice of core axes: NumPy's `axis=` and `axes=`.

use ndcuda_device::gufunc::Signature;

use crate::error::{Result, Tuple, ensure};
use crate::layout::{PerAxis, resolve_axis};

#[derive(Clone, Default)]
pub enum CoreAxes {
    #[default]
    Last,
    /// The same axis of every operand that has a core.
    Shared(isize),
    /// A list for each operand.
    Each(Vec<PerAxis<isize>>),
}

impl CoreAxes {
    pub fn check(&self, signature: &Signature) -> Result<()> {
        let operands = signature.operands;
        match self {
            Self::Last => {}
            Self::Shared(_) => {
                let simple = signature.dims.len() == 1 && operands.iter().all(|core| core.dims.len() <= 1);
                ensure!(simple, Axis, "`axis` needs a signature with one core dimension: use `axes`");
            }
            Self::Each(lists) => {
                let omitted = operands.get(lists.len()..).unwrap_or_default();
                let inputs_only =
                    lists.len() == operands.iter().filter(|core| !core.role.is_output()).count();
                let fits = lists.len() == operands.len()
                    || (inputs_only && omitted.iter().all(|core| core.dims.is_empty()));
                ensure!(fits, Axis, "`axes` has {} lists for {} operands", lists.len(), operands.len());
            }
        }
        Ok(())
    }

    /// The axes of operand `k` with its `rank` core axes last, unless they are already.
    pub fn order(&self, k: usize, rank: usize, ndim: usize) -> Result<Option<PerAxis<isize>>> {
        let chosen = match self {
            Self::Last => return Ok(None),
            Self::Shared(axis) => &std::slice::from_ref(axis)[..rank],
            Self::Each(lists) => lists.get(k).map_or(&[][..], |list| list),
        };
        ensure!(chosen.len() == rank, Axis, "it has {rank} core axes, but {} were chosen", Tuple(chosen));
        let core = chosen
            .iter()
            .map(|&axis| Ok(resolve_axis(axis, ndim)? as isize))
            .collect::<Result<PerAxis<_>>>()?;
        let order: PerAxis<_> =
            (0..ndim as isize).filter(|axis| !core.contains(axis)).chain(core.iter().copied()).collect();
        ensure!(order.len() == ndim, Axis, "{} names an axis twice", Tuple(chosen));
        Ok(Some(order))
    }
}
