//! Copies on a device. They are queued, and return at once.

use ndcuda_device::entry::Block;
use ndcuda_device::kernel::{Element, Number};
use ndcuda_device::number::NumberType;
use ndcuda_kernels::THREADS;
use ndcuda_kernels::convert::{self, RUNS, run_len};

use super::{ArrayBase, DeviceArray, ElementType, Storage, StorageMut};
use crate::backend::Task;
use crate::copy;
use crate::error::Result;
use crate::layout::Order;
use crate::operand::{self, Input};
use crate::plan::{Axis, Nest};
use crate::raw::{Item, RawArray};
use crate::stream::Commands;

impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    /// A new array with the same elements, and no gaps in the given order.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn to_contiguous(&self, order: Order) -> Result<DeviceArray<T>> {
        copy::contiguous(self.device(), &self.raw, self.raw.layout.resolve(order))
            .map(|raw| self.sibling(raw))
    }
}

impl<T: Element, S: StorageMut> ArrayBase<T, S> {
    /// Overwrites the elements with a device array, a host array or a number, which is broadcast:
    /// NumPy's `a[...] = source`.
    ///
    /// # Errors
    /// If the source does not broadcast to this shape, is on another device, or is a number that does
    /// not fit `T`.
    pub fn assign(&mut self, source: impl Input<T>) -> Result<()> {
        copy::assign(&self.raw, source.into_raw()?)
    }

    /// Lets the array be read again after a kernel's failure has marked it, whatever it now holds. So does
    /// overwriting all of it with [`assign`](Self::assign), [`fill`](Self::fill) or an upload; a kernel's
    /// own writes are not known to cover it. Arrays that share one allocation share one mark.
    pub fn clear_failure(&mut self) {
        self.device().state().journal.clear(self.raw.buffer().id);
    }

    /// Sets every element to `value`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn fill(&mut self, value: T) -> Result<()> {
        copy::assign(&self.raw, operand::host(&value, &[], &[])?)
    }
}

impl<T: Number, S: Storage> ArrayBase<T, S> {
    /// A new array of another number type, with its axes ranked alike: NumPy's `astype`. See
    /// [`Number::cast`] for the rules.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn cast<U: Number>(&self) -> Result<DeviceArray<U>> {
        let device = self.device();
        let to = RawArray::allocate(device, self.raw.layout.like(size_of::<U>())?, Item::of::<U>())?;
        if !self.is_empty() {
            let aligned = (!self.raw.is_usable()).then(|| copy::stand_in(device, &self.raw)).transpose()?;
            let from = aligned.as_ref().unwrap_or(&self.raw);
            device.compute(&to, &[from], |commands| {
                cast(commands, Nest::pair(&to, from), [U::TYPE, T::TYPE])
            })?;
        }
        Ok(ArrayBase::new(to))
    }
}

/// Converts the aligned numbers of operand 1 into operand 0: in vectors, as far as both are dense.
fn cast(commands: &mut Commands, mut nest: Nest<2>, types: [NumberType; 2]) -> Result<()> {
    macro_rules! entry {
        ($($variant:ident $type:ty, $name:literal;)*) => {
            match types[0] { $(NumberType::$variant => convert::cast::<$type>(Default::default()).entry()),* }
        };
    }
    let entry = ndcuda_device::with_number_types!(entry);
    let mut launch = |nest: &Nest<2>, vectors: bool| {
        nest.lattices().try_for_each(|lattice| {
            let blocks = (lattice.len as usize).div_ceil(THREADS as usize * RUNS);
            // SAFETY: the nest lies inside the two arrays, and is aligned as the kernel asks.
            unsafe {
                commands.launch(Task::linear(
                    entry,
                    blocks,
                    THREADS,
                    &Block::new(convert::Cast { lattice, from: types[1], vectors }),
                ))
            }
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
