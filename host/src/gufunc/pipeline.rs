//! Runs a gufunc on large host arrays, a piece of the rows at a time.
//!
//! Each of three streams takes a piece through upload, kernel and download, so that the three
//! overlap, and the device never holds more than a few pieces.

use ndcuda_device::gufunc::params::MAX_OPERANDS;

use super::run::Job;
use crate::error::{Result, ensure};
use crate::plan::tuning::{HOST_CALL_BUDGET, LANES};
use crate::raw::RawArray;
use crate::stream::Stream;
use crate::workers;

pub struct Pipeline<'a> {
    job: Job<'a>,
    /// The host operands that differ from row to row. Any other is moved once, whole.
    streamed: [bool; MAX_OPERANDS],
    rows_per_piece: usize,
}

impl<'a> Pipeline<'a> {
    /// `None` if the host operands are small enough to move at once.
    pub fn new(job: Job<'a>, operands: &[RawArray], budget: Option<usize>) -> Result<Option<Self>> {
        let (mut streamed, mut row_size, mut fixed_size) = ([false; MAX_OPERANDS], 0, 0);
        for (k, operand) in operands
            .iter()
            .enumerate()
            .filter(|&(k, operand)| operand.device().is_none() && job.needs_stand_in(k, operand))
        {
            let (layout, loops) = (&operand.layout, &job.shapes.loops);
            streamed[k] = (0..loops.len()).any(|axis| job.shapes.loop_stride(k, layout, axis) != 0);
            *if streamed[k] { &mut row_size } else { &mut fixed_size } += job.shapes.core_size(k, layout);
        }
        let rows = job.shapes.rows();
        let room = match budget {
            Some(budget) => {
                let least = fixed_size + row_size * rows.min(LANES);
                ensure!(
                    least <= budget,
                    OutOfMemory,
                    "these host operands need {least} bytes on the device, and the budget is {budget}"
                );
                budget - fixed_size
            }
            None => HOST_CALL_BUDGET,
        };
        let rows_per_piece = (room / LANES).checked_div(row_size).map_or(rows, |most| most.max(1));
        Ok((rows_per_piece < rows).then_some(Self { job, streamed, rows_per_piece }))
    }

    pub fn streams(&self, k: usize) -> bool {
        self.streamed[k]
    }

    /// Returns when all the work is done.
    pub fn run(&self, operands: &[RawArray]) -> Result<()> {
        let (device, nest) = (self.job.device, self.job.nest(operands));
        device.check_can_wait()?;
        let lanes = (0..LANES).map(|_| device.stream()).collect::<Result<Vec<_>>>()?;
        // Only the current stream knows to wait for another library's work on an operand.
        let current = device.timeline();
        lanes.iter().try_for_each(|lane| current.cross(current.queue.as_raw(), lane.as_raw()))?;
        let pieces = nest.pieces(self.rows_per_piece, usize::MAX);
        let result = workers::share(&lanes, pieces.count, |lane, number| {
            let piece = pieces.get(number);
            let job = Job { shapes: &self.job.shapes_of(&piece), ..self.job };
            lane.run(|| job.run_whole(&mut self.job.parts(operands, &piece)))
        });
        lanes.iter().map(Stream::synchronize).fold(result, Result::and)
    }
}
