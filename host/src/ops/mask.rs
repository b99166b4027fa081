//! Selection by a mask.

use ndcuda_device::kernel::{Bool, Element};
use ndcuda_kernels::THREADS;
use ndcuda_kernels::mask::{self as kernels, SPAN};

use super::select::widest_word;
use crate::array::{ArrayBase, DeviceArray, DeviceView, Storage};
use crate::device::DeviceKind;
use crate::error::{Result, Tuple, ensure};
use crate::gufunc::Call;
use crate::launch::{Launch, LaunchConfig};
use crate::operand::ArrayLike;
use crate::raw::{Item, RawArray};
use crate::{copy, shadow};

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The elements where `mask`, which has the shape of the leading axes, is true: NumPy's `a[mask]`.
    /// One axis replaces those. This waits for the device, to learn its extent.
    ///
    /// # Errors
    /// If the mask has another shape.
    pub fn masked(&self, mask: impl ArrayLike<Bool>) -> Result<DeviceArray<T>> {
        let mask = mask.into_raw()?;
        mask.check_device(self.device())?;
        let shape = &mask.layout.shape;
        ensure!(
            self.shape().starts_with(shape),
            Index,
            "a mask of shape {} does not fit shape {}",
            Tuple(shape),
            Tuple(self.shape())
        );
        let flat: Vec<_> = [mask.layout.len()].iter().chain(&self.shape()[shape.len()..]).copied().collect();
        let mask = if mask.device().is_some() { mask } else { copy::upload(self.device(), &mask)? };
        let (mask, rows) = (DeviceView::<Bool>::new(mask), self.view().reshape(flat)?);
        shadow::check(&rows.raw)?;
        macro_rules! by_size {
            ($($word:ty),*) => {$(
                if !T::PADDED && rows.ndim() == 1 && [size_of::<T>(), widest_word(std::slice::from_ref(&rows.raw))] == [size_of::<$word>(); 2] {
                    let words = DeviceView::<$word>::new(RawArray { item: Item::of::<$word>(), ..rows.raw });
                    // SAFETY: there is a word for each value of the mask, and `compact` sees to the rest.
                    let kept = mask.compact(|config, packed, out| unsafe {
                        kernels::keep.launch_unchecked(words.device(), config, (packed, &words, out))
                    })?;
                    return Ok(ArrayBase::new(RawArray { item: Item::of::<T>(), ..kept.raw }));
                }
            )*};
        }
        by_size!(u8, u16, u32, u64, [u64; 2]);
        rows.take(mask.flat_nonzero()?, 0)
    }
}

/// See [`kernels::Packed`].
type Packed<'a> = (&'a DeviceArray<u32>, &'a DeviceArray<u32>, &'a DeviceArray<i64>);

/// These wait for the device, to learn how many values are true.
impl<S: Storage> ArrayBase<Bool, S> {
    /// The positions of the true values, counted in C order: NumPy's `flatnonzero`.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn flat_nonzero(&self) -> Result<DeviceArray<i64>> {
        // SAFETY: `compact` gives the kernel what it asks for.
        self.compact(|config, packed, out| unsafe {
            kernels::find.launch_unchecked(self.device(), config, (packed, out))
        })
    }

    /// Counts the true values, and has `launch` write something for each.
    fn compact<U: Element>(
        &self,
        launch: impl FnOnce(LaunchConfig, Packed, &mut DeviceArray<U>) -> Result<()>,
    ) -> Result<DeviceArray<U>> {
        let (device, mask) = (self.device(), self.view().reshape(self.len())?);
        let threads = if device.kind() == DeviceKind::Cpu { 1 } else { THREADS };
        let warps = threads.div_ceil(32) as usize;
        let blocks = mask.len().div_ceil(SPAN * warps).max(1);
        let config = LaunchConfig::new(blocks, threads);
        shadow::check(&mask.raw)?;
        let mut bits = device.empty(kernels::words(mask.len(), threads))?;
        let (mut counts, mut totals) = (device.empty(blocks * warps)?, device.empty(blocks)?);
        kernels::pack.launch(device, config.clone(), (&mask, &mut bits, &mut counts, &mut totals))?;
        let ends = totals.cumsum(0)?;
        let mut out = device.empty(ends.get(-1)?)?;
        if !out.is_empty() {
            launch(
                config.shared_bytes(warps * kernels::room(size_of::<U>())),
                (&bits, &counts, &ends),
                &mut out,
            )?;
        }
        Ok(out)
    }

    /// The indices of the true values, as one array for each axis.
    ///
    /// # Errors
    /// If there are no axes, or memory runs out.
    pub fn nonzero(&self) -> Result<Vec<DeviceArray<i64>>> {
        ensure!(self.ndim() > 0, Shape, "an array with no axes has no indices: use `flat_nonzero`");
        if self.ndim() == 1 {
            return Ok(vec![self.flat_nonzero()?]);
        }
        let (flat, shape) = (self.flat_nonzero()?.reinterpret::<u64>()?, self.shape());
        let along = |axis: usize| {
            kernels::coordinate
                .call((&flat, shape[axis + 1..].iter().product::<usize>(), shape[axis]))?
                .reinterpret()
        };
        (0..self.ndim()).map(along).collect()
    }
}
