//! Runs a gufunc on large host arrays, a piece of the rows at a time.
//!
//! Each of three streams takes a piece through upload, kernel and download, so that the three
//! overlap, and the device never holds more than a few pieces.

use ndcuda_device::gufunc::params::MAX_OPERANDS;
use smallvec::SmallVec;

use super::run::Job;
use crate::error::{Result, ensure};
use crate::plan::tuning::{HOST_CALL_BUDGET, LANES};
use crate::raw::RawArray;
use crate::stream::Stream;
use crate::workers;

pub struct Pipeline<'a> {
    job: Job<'a>,
    /// The bytes of each row of the host operands that go in pieces. Any other has 0, and is moved once, whole.
    streamed: [usize; MAX_OPERANDS],
    rows_per_piece: usize,
}

impl<'a> Pipeline<'a> {
    /// `None` if the host operands are small enough to move at once.
    pub fn new(job: Job<'a>, operands: &[RawArray], budget: Option<usize>) -> Result<Option<Self>> {
        let loops = &job.shapes.loops;
        // Each host operand, with the bytes of its core and the number of its distinct cores.
        let on_host: SmallVec<_, 4> = operands
            .iter()
            .enumerate()
            .filter(|&(k, operand)| operand.device().is_none() && job.needs_stand_in(k, operand))
            .map(|(k, RawArray { layout, .. })| {
                let own = (0..loops.len()).filter(|&axis| job.shapes.loop_stride(k, layout, axis) != 0);
                (k, job.shapes.core_size(k, layout), own.map(|axis| loops[axis]).product::<usize>())
            })
            .collect();
        if on_host.is_empty() {
            return Ok(None);
        }
        let rows = job.shapes.rows();
        let least: usize =
            on_host.iter().map(|&(_, size, cores)| size * if cores > 1 { rows.min(LANES) } else { 1 }).sum();
        if let Some(budget) = budget {
            ensure!(
                least <= budget,
                OutOfMemory,
                "these host operands need {least} bytes on the device, and the budget is {budget}"
            );
        }

        // Piece after piece would move a broadcast operand again, so up to half the spare room keeps such ones whole.
        let mut room = budget.unwrap_or(HOST_CALL_BUDGET);
        let most_kept = budget.map_or(room, |budget| budget - least) / (2 * operands.len());
        let mut streamed = [0; MAX_OPERANDS];
        for (k, size, cores) in on_host {
            match cores {
                1 => room -= budget.map_or(0, |_| size),
                _ if cores < rows && size * cores <= most_kept => room -= size * cores,
                _ => streamed[k] = size,
            }
        }
        let row_size = streamed.iter().sum();
        let rows_per_piece = (room / LANES).checked_div(row_size).map_or(rows, |most| most.max(1));
        Ok((rows_per_piece < rows).then_some(Self { job, streamed, rows_per_piece }))
    }

    pub fn streams(&self, k: usize) -> bool {
        self.streamed[k] > 0
    }

    /// Returns when all the work is done.
    pub fn run(&self, operands: &[RawArray]) -> Result<()> {
        let (device, nest) = (self.job.device, self.job.nest(operands));
        device.check_can_wait()?;
        let lanes = (0..LANES).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
        // Only the current stream knows to wait for another library's work on an operand.
        let current = device.timeline();
        lanes.iter().try_for_each(|lane| current.cross(current.queue.as_raw(), lane.as_raw()))?;
        let weight = |k: usize| self.streamed[k].max(self.job.weight(&nest, operands, k));
        let pieces = nest.launches(self.rows_per_piece, usize::MAX, weight);
        let result = workers::share(&lanes, pieces.count, |lane, number| {
            let piece = pieces.get(number);
            let job = Job { shapes: &self.job.shapes_of(&piece), ..self.job };
            lane.run(|| job.run_whole(&mut self.job.parts(operands, &piece)))
        });
        lanes.iter().map(Stream::synchronize).fold(result, Result::and)
    }
}
