//! Runs a gufunc whose shapes have been checked.

use ndcuda_device::divisor::MAX_COUNT;
use ndcuda_device::gufunc::params::{Flag, MAX_LOOP_AXES, MAX_OPERANDS, Spread, Switch};
use ndcuda_device::gufunc::serial::Fed;
use ndcuda_device::gufunc::tuning::MAX_PARTIAL;
use ndcuda_device::gufunc::{Overload, Role};
use smallvec::SmallVec;

use super::feeder::Feeder;
use super::pipeline::Pipeline;
use super::shapes::Shapes;
use crate::backend::{Command, Task};
use crate::copy;
use crate::device::{Device, DeviceKind};
use crate::error::Result;
use crate::plan::gufunc::{self, AnyParams};
use crate::plan::{Axis, Nest};
use crate::raw::{Memory, RawArray};
use crate::shadow;
use crate::stream::Use;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub device: &'a Device,
    pub overload: Overload,
    pub shapes: &'a Shapes,
    /// Whether the outputs hold values that a body must find there.
    pub supplied: bool,
}

impl Job<'_> {
    /// Runs the body on every row. An operand that kernels cannot use where it is gets a stand-in:
    /// whole or, if it is a large host array, a piece at a time.
    pub fn run(&self, operands: &mut [RawArray], budget: Option<usize>) -> Result<()> {
        let mut outputs =
            operands.iter().zip(self.overload.signature.operands).filter(|(_, core)| core.role.is_output());
        if outputs.all(|(output, _)| output.layout.len() == 0) {
            return Ok(());
        }
        match Pipeline::new(*self, operands, budget)? {
            Some(pipeline) => {
                self.with_stand_ins(operands, |k| !pipeline.streams(k), |operands| pipeline.run(operands))
            }
            None => self.run_whole(operands),
        }
    }

    pub fn run_whole(&self, operands: &mut [RawArray]) -> Result<()> {
        let run = |operands: &[RawArray]| match self.long_columns(operands) {
            Some((long, rows)) => self.run_transposed(operands, &long, rows),
            None => self.launch_all(operands),
        };
        self.with_stand_ins(operands, |_| true, run)
    }

    /// Whether the body has no use for what operand `k` holds.
    pub fn is_blank(&self, k: usize) -> bool {
        let role = self.overload.signature.operands[k].role;
        role == Role::Returned || (role == Role::Out && !self.supplied)
    }

    /// Whether kernels cannot use operand `k` where it is.
    pub fn needs_stand_in(&self, k: usize, operand: &RawArray) -> bool {
        let literal = self.overload.signature.operands[k].role == Role::Value
            && matches!(operand.memory, Memory::Literal(_));
        !literal && !operand.is_usable() && !self.reaches_host(k, operand)
    }

    /// Whether the CPU can use a host array where it is. It must not see unset bytes, nor spoil the caller's values.
    fn reaches_host(&self, k: usize, operand: &RawArray) -> bool {
        let role = self.overload.signature.operands[k].role;
        self.device.kind() == DeviceKind::Cpu
            && matches!(operand.memory, Memory::Host { .. } | Memory::Pinned(_))
            && operand.is_aligned()
            && operand.item.zero_padding.is_none()
            && (!role.is_output() || (role == Role::Returned && !self.supplied))
    }

    fn with_stand_ins(
        &self,
        operands: &mut [RawArray],
        chosen: impl Fn(usize) -> bool,
        work: impl FnOnce(&[RawArray]) -> Result<()>,
    ) -> Result<()> {
        let mut write_backs = Vec::new();
        for (k, (operand, core)) in operands.iter_mut().zip(self.overload.signature.operands).enumerate() {
            if self.needs_stand_in(k, operand) && chosen(k) {
                let stand_in = if self.is_blank(k) {
                    operand.allocate_like(self.device)
                } else {
                    copy::stand_in(self.device, operand)
                }?;
                let original = std::mem::replace(operand, stand_in);
                write_backs.extend(core.role.is_output().then(|| (original, operand.clone())));
            }
        }
        copy::write_back(work(operands), write_backs.iter().map(|(original, stand_in)| (original, stand_in)))
    }

    /// The loops over the rows, in the memory order of the largest operand that has each row once.
    pub fn nest(&self, operands: &[RawArray]) -> Nest<MAX_OPERANDS> {
        let shapes = self.shapes;
        let stride = |k: usize, axis| {
            operands.get(k).map_or(0, |operand| shapes.loop_stride(k, &operand.layout, axis) as i64)
        };
        let axis = |(axis, &extent)| Axis { extent, strides: std::array::from_fn(|k| stride(k, axis)) };
        let origins = std::array::from_fn(|k| operands.get(k).map_or(0, RawArray::address));
        let mut nest = Nest { origins, axes: SmallVec::new() };
        nest.axes.extend(shapes.loops.iter().enumerate().map(axis));

        let size = |&k: &usize| {
            if self.overload.signature.operands[k].dims.is_empty() { 0 } else { operands[k].layout.nbytes() }
        };
        // On a tie this is the last, an output.
        let lead = (0..operands.len()).filter(|&k| nest.moves_throughout(k)).max_by_key(size).unwrap_or(0);
        nest.simplify(lead);
        nest
    }

    /// The bytes of operand `k` that each row adds, or 0 if it is broadcast and so likely to be cached.
    pub fn weight(&self, nest: &Nest<MAX_OPERANDS>, operands: &[RawArray], k: usize) -> usize {
        let moving = operands.get(k).filter(|_| nest.moves_throughout(k));
        moving.map_or(0, |operand| self.shapes.core_size(k, &operand.layout))
    }

    pub fn launch_all(&self, operands: &[RawArray]) -> Result<()> {
        let shapes = self.shapes;
        let mut params = AnyParams::new(shapes.dims);
        for (k, (operand, placement)) in operands.iter().zip(&mut params.operands).enumerate() {
            (placement.core_strides, placement.preload) =
                (shapes.core_strides(k, &operand.layout), self.supplied);
            if let Memory::Literal(value) = operand.memory {
                (placement.spread, placement.literal) = (Spread::Literal, value);
            }
        }
        let (mut nest, mut uses) = (self.nest(operands), Uses::new());
        let one_launch = nest.len() <= MAX_COUNT && nest.axes.len() <= MAX_LOOP_AXES;
        let cores = || {
            operands
                .iter()
                .zip(self.overload.signature.operands)
                .filter(|(operand, _)| operand.device().is_some())
        };
        for (operand, core) in cores().filter(|(_, core)| !core.role.is_output()) {
            shadow::check(operand).map_err(|error| {
                error.within(format!("`{}` reads `{}`", self.overload.entries[0].name, core.name))
            })?;
            uses.push(Use::read(operand));
        }
        for (operand, core) in cores().filter(|(_, core)| core.role.is_output()) {
            shadow::fill(operand);
            let whole = core.role == Role::Returned && one_launch;
            uses.push(if whole { Use::write(operand) } else { Use::update(operand) });
        }
        if one_launch {
            return self.launch(&mut nest, &mut params, &mut uses);
        }
        let pieces = nest.launches(MAX_COUNT, MAX_LOOP_AXES, |k| self.weight(&nest, operands, k));
        pieces.iter().try_for_each(|mut piece| self.launch(&mut piece, &mut params, &mut uses))
    }

    fn launch(&self, nest: &mut Nest<MAX_OPERANDS>, params: &mut AnyParams, uses: &mut Uses) -> Result<()> {
        let plan = gufunc::plan(self.overload.signature, nest, params, self.device.properties());
        let task = |params: &AnyParams, blocks_per_row: usize| {
            let (entry, blocks) =
                (&self.overload.entries[plan.variant as usize], plan.blocks * blocks_per_row);
            let task = match (plan.tiled.as_deref(), plan.staged.as_deref()) {
                (Some(tiled), _) => Task::linear(entry, blocks, plan.threads, tiled),
                (_, Some(staged)) => Task::linear(entry, blocks, plan.threads, staged),
                _ => Task::linear(entry, blocks, plan.threads, params),
            };
            Task { shared: plan.shared, constants: &plan.constants, registers: plan.registers, ..task }
        };
        params.team.several = Switch::new(*plan.blocks_per_row.end() > 1);
        let (blocks_per_row, together) = match plan.blocks_per_row.end() {
            1 => (1, 1),
            _ => plan.share_rows(self.device.backend().resident_blocks(&task(params, 1))?),
        };
        params.team.several = Switch::new(blocks_per_row > 1);
        let mut clearing = None;
        if blocks_per_row > 1 {
            let team = &mut params.team;
            (team.blocks, team.teams) = (blocks_per_row as u32, params.rows);
            // The flags, room for the counter, and the partial results.
            let flags = team.slots() * size_of::<Flag>();
            let scratch = self.device.empty::<u8>(flags + (1 + team.slots()) * MAX_PARTIAL)?;
            let counter = scratch.address() + flags as u64;
            (team.flags, team.partials) = (scratch.address(), counter + MAX_PARTIAL as u64);
            team.arrivals = if together < plan.blocks * blocks_per_row { counter } else { 0 };
            clearing = Some(Command::Zero { address: scratch.address(), size: flags + MAX_PARTIAL });
            uses.push(Use::write(&scratch.raw));
        }
        let feeder = plan.boxes.as_ref().map(|boxes| Feeder::new(self.overload.signature, params, boxes));
        let fed = feeder.as_ref().map(|feed| Fed { feed, params });
        let mut task = Task { together, ..task(params, blocks_per_row) };
        task.arguments = fed.as_ref().map_or(task.arguments, |fed| std::ptr::from_ref(fed).cast());
        // SAFETY: the scratch is as large as `Geometry` asks, and the planner filled in the rest for
        // this signature, from arrays that are aligned and on the device.
        self.device.submit(uses, |commands| unsafe {
            clearing.map_or(Ok(()), |clearing| commands.run(clearing))?;
            commands.launch(task)
        })
    }
}

type Uses = SmallVec<Use, { MAX_OPERANDS + 1 }>;
