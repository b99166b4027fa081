//! NumPy's rules for matching operands' shapes to a signature.

use ndcuda_device::gufunc::params::{MAX_CORE_AXES, MAX_DIMS};
use ndcuda_device::gufunc::{Dim, Signature};

use super::axes::CoreAxes;
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::{Layout, PerAxis};
use crate::raw::RawArray;

/// Names an operand, with the shape that the caller gave it.
type Describe<'a> = &'a dyn Fn(usize) -> String;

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
        let describe = &|k: usize| format!("`{}` of shape {}", signature.operands[k].name, Tuple(&given[k]));

        shapes.leave_out_optional(operands, describe)?;
        axes.check(signature)?;
        for (k, operand) in operands.iter_mut().enumerate() {
            shapes.move_core_last(k, &mut operand.layout, axes)?;
        }
        let bound = shapes.bind_cores(operands, describe)?;
        shapes.broadcast_loops(operands, describe)?;
        for k in (0..signature.operands.len()).filter(|&k| signature.operands[k].role.is_output()) {
            match operands.get(k) {
                Some(output) => shapes.check_output(k, &output.layout, describe)?,
                None => shapes.fix_unbound(k, &bound)?,
            }
        }
        Ok(shapes)
    }

    fn leave_out_optional(&mut self, operands: &[RawArray], describe: Describe) -> Result<()> {
        let signature = self.signature;
        for (k, operand) in operands.iter().enumerate() {
            for &dim in signature.operands[k].dims.iter().filter(|&&dim| signature.dims[dim].optional) {
                self.absent[dim] |= self.core(k).count() > operand.layout.ndim();
            }
            let needed = self.core(k).count();
            ensure!(operand.layout.ndim() >= needed, Shape, "{} needs at least {needed} axes", describe(k));
        }
        Ok(())
    }

    /// Returns the operand from which each dimension has its extent.
    fn bind_cores(&mut self, operands: &[RawArray], describe: Describe) -> Result<[Option<usize>; MAX_DIMS]> {
        let mut sources = [None; MAX_DIMS];
        for (k, operand) in operands.iter().enumerate() {
            let (dims, rank) = (self.core(k).collect::<PerAxis<_>>(), self.loop_rank(k, &operand.layout));
            for (axis, (dim, &extent)) in dims.into_iter().zip(&operand.layout.shape[rank..]).enumerate() {
                let (Dim { name, fixed, .. }, known) = (&self.signature.dims[dim], self.dims[dim]);
                match (*fixed, sources[dim]) {
                    (Some(fixed), _) => ensure!(
                        extent == fixed,
                        Shape,
                        "core axis {axis} is {extent} in {}, but the signature fixes it at {fixed}",
                        describe(k)
                    ),
                    (None, Some(source)) => ensure!(
                        extent == known,
                        Shape,
                        "core dimension `{name}` is {known} in {} but {extent} in {}",
                        describe(source),
                        describe(k)
                    ),
                    (None, None) => {}
                }
                (self.dims[dim], sources[dim]) = (extent, sources[dim].or(Some(k)));
            }
        }
        Ok(sources)
    }

    fn broadcast_loops(&mut self, operands: &[RawArray], describe: Describe) -> Result<()> {
        // From the right, each axis's extent and the operand that has it.
        let mut loops = PerAxis::<(usize, usize)>::new();
        for (k, operand) in operands.iter().enumerate() {
            let own = &operand.layout.shape[..self.loop_rank(k, &operand.layout)];
            for (axis, &extent) in own.iter().rev().enumerate() {
                match loops.get(axis).copied() {
                    None => loops.push((extent, k)),
                    Some((1, _)) => loops[axis] = (extent, k),
                    Some((known, source)) => ensure!(
                        extent == known || extent == 1,
                        Shape,
                        "loop axis -{} is {known} in {} but {extent} in {}",
                        axis + 1,
                        describe(source),
                        describe(k)
                    ),
                }
            }
        }
        self.loops = loops.iter().rev().map(|&(extent, _)| extent).collect();
        Ok(())
    }

    fn check_output(&self, k: usize, layout: &Layout, describe: Describe) -> Result<()> {
        let own = &layout.shape[..self.loop_rank(k, layout)];
        let (missing, rest) = self.loops.split_at(self.loops.len() - own.len());
        // NumPy lets a gufunc's output lack leading axes of extent 1, but not a ufunc's.
        let may_lack = !self.signature.dims.is_empty() && missing.iter().all(|&extent| extent == 1);
        ensure!(
            rest == own && (missing.is_empty() || may_lack),
            Shape,
            "the output {} cannot hold a result of shape {}",
            describe(k),
            Tuple(&self.of(k))
        );
        Ok(())
    }

    /// Only the signature can give the extent of a new output's dimension that no operand has.
    fn fix_unbound(&mut self, k: usize, bound: &[Option<usize>]) -> Result<()> {
        let output = self.signature.operands[k].name;
        for dim in self.core(k).filter(|&dim| bound[dim].is_none()).collect::<PerAxis<_>>() {
            let Dim { name, fixed, .. } = self.signature.dims[dim];
            self.dims[dim] = fixed.ok_or_else(|| {
                error!(Shape, "only the output `{output}` has dimension `{name}`: supply it with `call_into`")
            })?;
        }
        Ok(())
    }

    /// Reorders the axes of operand `k` so that the chosen ones come last.
    pub fn move_core_last(&self, k: usize, layout: &mut Layout, axes: &CoreAxes) -> Result<()> {
        self.order(k, layout.ndim(), axes)?.map_or(Ok(()), |order| layout.permute(&order))
    }

    /// The shape of a new output, with its core on the chosen axes.
    pub fn of_result(&self, k: usize, axes: &CoreAxes) -> Result<PerAxis<usize>> {
        let mut shape = self.of(k);
        if let Some(order) = self.order(k, shape.len(), axes)? {
            order.into_iter().zip(self.of(k)).for_each(|(axis, extent)| shape[axis as usize] = extent);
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

    /// The bytes of one of operand `k`'s cores.
    pub fn core_size(&self, k: usize, layout: &Layout) -> usize {
        layout.shape[self.loop_rank(k, layout)..].iter().product::<usize>() * layout.item_size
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
