//! Copies several arrays into one.

use ndcuda_device::entry::Block;
use ndcuda_kernels::gather as kernels;

use super::by_word;
use crate::backend::Task;
use crate::device::{Device, DeviceKind};
use crate::error::Result;
use crate::plan::gather;
use crate::raw::RawArray;
use crate::shadow;
use crate::stream::Use;

/// Fills the C-order array `joined`. `parts` has its pieces along `axis` in order, each with its source. All are on
/// `device`, and none is empty.
pub fn join(device: &Device, joined: &RawArray, axis: usize, parts: &[(RawArray, &RawArray)]) -> Result<()> {
    let sources = Vec::from_iter(parts.iter().map(|&(_, from)| from));
    let plan = (device.kind() != DeviceKind::Cpu).then(|| gather::join(joined.address(), &sources, axis));
    let Some((word, launches)) = plan.flatten() else {
        return parts.iter().try_for_each(|(to, from)| super::copy(to, from));
    };
    parts.iter().for_each(|(to, from)| shadow::copy(to, from));
    let uses = Vec::from_iter(sources.into_iter().map(Use::read).chain([Use::write(joined)]));
    device.submit(&uses, |commands| {
        launches.into_iter().try_for_each(|launch| {
            let (len, launch) = (launch.slabs.lattice.len, Block::new(launch));
            let task = Task::over(by_word!(kernels::join, word), device.properties(), len, 1, &launch);
            // SAFETY: the plan lies inside the arrays, in aligned words.
            unsafe { commands.launch(task) }
        })
    })
}
