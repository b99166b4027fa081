//! Launches a copy that converts numbers.

use ndcuda_device::entry::Block;
use ndcuda_device::number::NumberType;
use ndcuda_kernels::convert::{self, RUNS, run_len};

use crate::backend::Task;
use crate::device::{DeviceKind, Properties};
use crate::error::Result;
use crate::plan::{Axis, Nest};
use crate::stream::Commands;

/// Converts the aligned numbers of operand 1 into operand 0: in vectors, as far as both are dense.
///
/// # Safety
/// The nest must lie inside two arrays of those types, which the commands may use.
pub unsafe fn cast(
    device: &Properties,
    commands: &mut Commands,
    mut nest: Nest<2>,
    types: [NumberType; 2],
) -> Result<()> {
    macro_rules! entry {
        ($($variant:ident $type:ty, $name:literal;)*) => {
            match types[0] { $(NumberType::$variant => convert::cast::<$type>(Default::default()).entry()),* }
        };
    }
    let entry = ndcuda_device::with_number_types!(entry);
    let mut launch = |nest: &Nest<2>, vectors: bool| {
        nest.lattices().try_for_each(|lattice| {
            let plan = Block::new(convert::Cast { lattice, from: types[1], vectors });
            // SAFETY: the nest lies inside the two arrays, and is aligned as the kernel asks.
            unsafe { commands.launch(Task::over(entry, device, lattice.len, RUNS, &plan)) }
        })
    };

    let sizes = types.map(NumberType::size);
    let len = run_len(sizes[0], sizes[1]);
    let aligned = |k: usize| {
        nest.axes.iter().skip(1).fold(nest.origins[k], |bits, axis| bits | axis.strides[k] as u64)
            % (len * sizes[k]) as u64
            == 0
    };
    if let Some(&line) = nest.axes.first()
        && device.kind != DeviceKind::Cpu
        && line.extent >= len
        && (0..2).all(|k| line.strides[k] == sizes[k] as i64 && aligned(k))
    {
        nest.axes[0] =
            Axis { extent: line.extent / len, strides: line.strides.map(|stride| stride * len as i64) };
        launch(&nest, true)?;
        nest.axes[0] = Axis { extent: line.extent % len, ..line };
        (0..2).for_each(|k| nest.origins[k] += (line.extent / len * len * sizes[k]) as u64);
    }
    if nest.len() == 0 { Ok(()) } else { launch(&nest, false) }
}
