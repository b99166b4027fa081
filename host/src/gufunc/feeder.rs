//! Hands a gufunc's body its rows on the CPU, a box at a time.
//!
//! A body's loops vectorise only on operands without gaps. So the others pass through buffers, as on a GPU they
//! pass through shared memory.

use ndcuda_device::gufunc::Signature;
use ndcuda_device::gufunc::params::MAX_OPERANDS;
use ndcuda_device::gufunc::serial::{Feed, Plane};
use ndcuda_device::vector::Vector;
use smallvec::SmallVec;

use crate::copy::host;
use crate::plan::gufunc::{AnyParams, Boxes};
use crate::plan::tuning::MIN_LINE;
use crate::plan::{Nest, Pieces};

type Rows = Nest<MAX_OPERANDS>;

pub struct Feeder<'a> {
    signature: &'a Signature,
    params: &'a AnyParams,
    plan: &'a Boxes,
    boxes: Pieces<'a, MAX_OPERANDS>,
}

#[derive(Default)]
struct Buffer {
    room: Vec<Vector>,
    /// The copy into it of an input that it still holds, or of an output that is yet to go back.
    copy: Option<Nest<2>>,
}

impl<'a> Feeder<'a> {
    pub fn new(signature: &'a Signature, params: &'a AnyParams, plan: &'a Boxes) -> Self {
        Self { signature, params, plan, boxes: plan.nest.cut(plan.sides.clone()) }
    }

    /// If operand `k` will not do where it is, the axes of its core.
    fn misfit(&self, rows: &Rows, k: usize) -> Option<&[(usize, isize)]> {
        if !self.signature.takes_lines() {
            return self.plan.packed.iter().find(|(packed, _)| *packed == k).map(|(_, axes)| &axes[..]);
        }
        let (size, last) = (self.signature.operands[k].item_size, self.signature.operands.len() - 1);
        // In a call in place, the compiler's own check for overlap would turn vectors off.
        let overlaps = k != last && rows.origins[k] == rows.origins[last];
        (overlaps || rows.dense_len(k, size) < rows.len().min(MIN_LINE)).then_some(&[])
    }

    /// Sends operand `k` to its buffer, if it needs that.
    unsafe fn divert(&self, rows: &mut Rows, k: usize, buffer: &mut Buffer) {
        let Some(axes) = self.misfit(rows, k) else { return };
        let core = &self.signature.operands[k];
        let size = axes.iter().map(|(extent, _)| extent).product::<usize>() * core.item_size;
        let vectors = (rows.len() * size).div_ceil(Vector::SIZE);
        buffer.room.resize(buffer.room.len().max(vectors), Vector::ZERO);
        let address = buffer.room.as_mut_ptr().expose_provenance() as u64;
        let copy = rows.packing(k, axes, address, core.item_size);
        // A broadcast input is often the same from box to box.
        if self.params.operands[k].moves(core.role, false) && buffer.copy.as_ref() != Some(&copy) {
            // SAFETY: the buffer has room, and the caller vouches for the operand.
            unsafe { host::copy(&copy, core.item_size, None) };
        }
        (*rows, buffer.copy) = (rows.with_dense(k, address, size), Some(copy));
    }
}

// SAFETY: the boxes are disjoint, and each operand of one is where the planner found it or in a buffer.
unsafe impl Feed for Feeder<'_> {
    unsafe fn feed(&self, thread: usize, body: &dyn Fn(&Plane)) {
        let Boxes { share, dense, .. } = *self.plan;
        let buffered = self.signature.takes_lines() || !self.plan.packed.is_empty();
        let cores = if buffered { self.signature.operands } else { &[] };
        let mut buffers = SmallVec::<_, 4>::from_iter(cores.iter().map(|core| (core, Buffer::default())));
        for number in thread * share..self.boxes.count.min((thread + 1) * share) {
            let mut rows = self.boxes.get(number);
            for (k, (_, buffer)) in buffers.iter_mut().enumerate() {
                // SAFETY: passed on to the caller.
                unsafe { self.divert(&mut rows, k, buffer) };
            }
            rows.merge();
            let [line, lines] = rows.plane();
            let (extents, strides) = ([line.extent, lines.extent], [&line.strides, &lines.strides]);
            rows.each_plane(|origins| body(&Plane { origins: &origins, extents, strides, dense }));
            for (core, buffer) in &mut buffers {
                if let Some(copy) = buffer.copy.take_if(|_| core.role.is_output()) {
                    // SAFETY: that is the way back from the buffer.
                    unsafe { host::copy(&copy.swapped(), core.item_size, None) };
                }
            }
        }
    }
}
