//! NumPy's rules for matching operands' shapes to a signature.

use ndcuda_device::gufunc::Signature;
use ndcuda_device::gufunc::params::{MAX_CORE_AXES, MAX_DIMS};

use super::axes::CoreAxes;
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::{Layout, PerAxis};
use crate::raw::RawArray;

/// One call's shapes.
#[derive(Clone)]
pub struct Shapes {
    signature: &'static Signature,
    /// The extent of each core dimension; 1 for one that is absent.
    pub dims: [usize; MAX_DIMS],
    /// The optional dimensions that this call leaves out.
    absent: [bool; MAX_DIMS],
    pub loops: PerAxis<usize>,
}

impl Shapes {
    /// The number of rows, which saturates.
    pub fn rows(&self) -> usize {
        self.loops.iter().fold(1, |rows, &extent| extent.saturating_mul(rows))
    }

    /// `operands` are the inputs, followed by the outputs if the caller supplies them. Their core axes
    /// are moved to the end.
    pub fn resolve(
        signature: &'static Signature,
        operands: &mut [RawArray],
        axes: &CoreAxes,
    ) -> Result<Self> {
        let mut shapes =
            Self { signature, dims: [1; MAX_DIMS], absent: [false; MAX_DIMS], loops: PerAxis::new() };
        let given: PerAxis<_> = operands.iter().map(|operand| operand.layout.shape.clone()).collect();
        let describe = |k: usize| format!("`{}` of shape {}", signature.operands[k].name, Tuple(&given[k]));

        for (k, operand) in operands.iter().enumerate() {
            for &dim in signature.operands[k].dims.iter().filter(|&&dim| signature.dims[dim].optional) {
                shapes.absent[dim] |= shapes.core(k).count() > operand.layout.ndim();
            }
            let needed = shapes.core(k).count();
            ensure!(operand.layout.ndim() >= needed, Shape, "{} needs at least {needed} axes", describe(k));
        }

        axes.check(signature)?;
        for (k, operand) in operands.iter_mut().enumerate() {
            shapes.move_core_last(k, &mut operand.layout, axes)?;
        }

        // The operand from which each dimension, and each loop axis from the right, has its extent.
        let (mut dim_sources, mut loop_sources) = ([None; MAX_DIMS], PerAxis::<usize>::new());
        for (k, operand) in operands.iter().enumerate() {
            let (loops, core) = operand.layout.shape.split_at(shapes.loop_rank(k, &operand.layout));
            for (dim, &extent) in shapes.core(k).collect::<PerAxis<_>>().into_iter().zip(core) {
                let (name, known) = (signature.dims[dim].name, shapes.dims[dim]);
                if let Some(fixed) = signature.dims[dim].fixed {
                    ensure!(
                        extent == fixed,
                        Shape,
                        "{} has extent {extent} where the signature fixes {fixed}",
                        describe(k)
                    );
                } else if let Some(source) = dim_sources[dim] {
                    ensure!(
                        extent == known,
                        Shape,
                        "core dimension `{name}` is {known} in {} but {extent} in {}",
                        describe(source),
                        describe(k)
                    );
                }
                (shapes.dims[dim], dim_sources[dim]) = (extent, dim_sources[dim].or(Some(k)));
            }
            for (axis, &extent) in loops.iter().rev().enumerate() {
                match shapes.loops.get(axis).copied() {
                    None => {
                        shapes.loops.push(extent);
                        loop_sources.push(k);
                    }
                    Some(1) => (shapes.loops[axis], loop_sources[axis]) = (extent, k),
                    Some(known) => {
                        let (axis, source) = (axis + 1, loop_sources[axis]);
                        ensure!(
                            extent == known || extent == 1,
                            Shape,
                            "loop axis -{axis} is {known} in {} but {extent} in {}",
                            describe(source),
                            describe(k)
                        );
                    }
                }
            }
        }
        shapes.loops.reverse();

        for (k, core) in signature.operands.iter().enumerate().filter(|(_, core)| core.role.is_output()) {
            if let Some(output) = operands.get(k) {
                let own = &output.layout.shape[..shapes.loop_rank(k, &output.layout)];
                let (missing, rest) = shapes.loops.split_at(shapes.loops.len() - own.len());
                // NumPy lets a gufunc's output lack leading axes of extent 1, but not a ufunc's.
                let whole = rest == own
                    && (missing.is_empty()
                        || (!signature.dims.is_empty() && missing.iter().all(|&extent| extent == 1)));
                ensure!(
                    whole,
                    Shape,
                    "the output {} cannot hold a result of shape {}",
                    describe(k),
                    Tuple(&shapes.of(k))
                );
            }
            for dim in shapes.core(k).filter(|&dim| dim_sources[dim].is_none()).collect::<PerAxis<_>>() {
                let unknown = || {
                    error!(
                        Shape,
                        "only the output `{}` has dimension `{}`: supply it with `call_into`",
                        core.name,
                        signature.dims[dim].name
                    )
                };
                shapes.dims[dim] = signature.dims[dim].fixed.ok_or_else(unknown)?;
            }
        }
        Ok(shapes)
    }

    /// Reorders the axes of operand `k` so that the chosen ones come last.
    pub fn move_core_last(&self, k: usize, layout: &mut Layout, axes: &CoreAxes) -> Result<()> {
        self.order(k, layout.ndim(), axes)?.map_or(Ok(()), |order| layout.permute(&order))
    }

    /// The shape of a new output, with its core on the chosen axes.
    pub fn of_result(&self, k: usize, axes: &CoreAxes) -> Result<PerAxis<usize>> {
        let (core_last, mut shape) = (self.of(k), self.of(k));
        for (&axis, extent) in self.order(k, shape.len(), axes)?.iter().flatten().zip(core_last) {
            shape[axis as usize] = extent;
        }
        Ok(shape)
    }

    fn order(&self, k: usize, ndim: usize, axes: &CoreAxes) -> Result<Option<PerAxis<isize>>> {
        let name = self.signature.operands[k].name;
        axes.order(k, self.core(k).count(), ndim).map_err(|error| error.within(format!("`{name}`")))
    }

    /// The dimensions of operand `k` that are present.
    fn core(&self, k: usize) -> impl Iterator<Item = usize> {
        self.signature.operands[k].dims.iter().copied().filter(|&dim| !self.absent[dim])
    }

    pub fn loop_rank(&self, k: usize, layout: &Layout) -> usize {
        layout.ndim() - self.core(k).count()
    }

    /// The full shape of operand `k`.
    pub fn of(&self, k: usize) -> PerAxis<usize> {
        self.loops.iter().copied().chain(self.core(k).map(|dim| self.dims[dim])).collect()
    }

    /// The stride of operand `k` along a loop axis; 0 where it is broadcast.
    pub fn loop_stride(&self, k: usize, layout: &Layout, axis: usize) -> isize {
        let own = (axis + self.loop_rank(k, layout)).checked_sub(self.loops.len());
        own.filter(|&own| layout.shape[own] != 1).map_or(0, |own| layout.strides[own])
    }

    /// Its stride along each of its dimensions; 0 where one is absent.
    pub fn core_strides(&self, k: usize, layout: &Layout) -> [isize; MAX_CORE_AXES] {
        let mut present = layout.strides[self.loop_rank(k, layout)..].iter().copied();
        let dims = self.signature.operands[k].dims;
        std::array::from_fn(|axis| {
            dims.get(axis).filter(|&&dim| !self.absent[dim]).and_then(|_| present.next()).unwrap_or(0)
        })
    }
}
