//! Selection by a mask.

use ndcuda_device::kernel::{Bool, Element};
use ndcuda_device::vector::Vector;
use ndcuda_kernels::THREADS;
use ndcuda_kernels::mask::{self as kernels, SPAN};

use super::select::widest_word;
use crate::array::{ArrayBase, DeviceArray, DeviceView, Storage};
use crate::device::DeviceKind;
use crate::error::{Result, Tuple, ensure};
use crate::gufunc::Call;
use crate::launch::{Launch, LaunchConfig};
use crate::layout::Order;
use crate::operand::ArrayLike;
use crate::plan::tuning::MAX_MASKED_COLUMNS;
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
        let mask = DeviceView::<Bool>::new(mask);
        if flat.len() > 1 || T::PADDED {
            return self.view().reshape(flat)?.take(mask.flat_nonzero()?, 0);
        }
        let lines = self.in_lines()?;
        let dense = lines.shape()[0] == 1
            && lines.byte_strides()[1] == size_of::<T>() as isize
            && lines.address().is_multiple_of(Vector::SIZE as u64)
            && self.device().kind() != DeviceKind::Cpu;
        macro_rules! by_size {
            ($($word:ty),*) => {$(
                if [size_of::<T>(), widest_word(std::slice::from_ref(&lines.raw))] == [size_of::<$word>(); 2] {
                    let words = DeviceView::<$word>::new(RawArray { item: Item::of::<$word>(), ..lines.raw });
                    // SAFETY: there is a word for each value of the mask, and `compact` sees to the rest.
                    let kept = mask.compact(|config, packed, out| unsafe {
                        match dense {
                            true => kernels::keep_dense.launch_unchecked(words.device(), config, (packed, &words, out)),
                            false => kernels::keep.launch_unchecked(words.device(), config, (packed, &words, out)),
                        }
                    })?;
                    return Ok(ArrayBase::new(RawArray { item: Item::of::<T>(), ..kept.raw }));
                }
            )*};
        }
        by_size!(u8, u16, u32, u64, [u64; 2]);
        lines.reshape(flat)?.take(mask.flat_nonzero()?, 0)
    }

    /// The elements in C order, as the kernels take them: in one line, or in several columns. This is a copy unless they
    /// can be read in that order where they are.
    fn in_lines(&self) -> Result<DeviceView<'_, T>> {
        shadow::check(&self.raw)?;
        let split = |axis: usize| {
            let shape =
                [&self.shape()[..axis], &self.shape()[axis..]].map(|part| part.iter().product::<usize>());
            let strides = self.raw.layout.reshaped(&shape, Order::C).ok()??.strides;
            let coalesces =
                strides[0] == 0 || strides[0].abs() >= strides[1].abs() || shape[1] <= MAX_MASKED_COLUMNS;
            (shape[1] > 1 && (axis == 0 || coalesces)).then_some(shape)
        };
        self.view().reshape((0..self.ndim()).find_map(split).unwrap_or([1, self.len()]))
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
        let (device, mask) = (self.device(), self.in_lines()?);
        let threads = if device.kind() == DeviceKind::Cpu { 1 } else { THREADS };
        let warps = threads.div_ceil(32) as usize;
        let blocks = mask.len().div_ceil(SPAN * warps).max(1);
        let mut bits = device.empty(kernels::words(mask.len(), threads))?;
        let (mut counts, mut totals) = (device.empty(blocks * warps)?, device.empty(blocks)?);
        // SAFETY: the mask is in lines, and the bits have room for it.
        unsafe {
            kernels::pack.launch_unchecked(
                device,
                LaunchConfig::new(blocks, threads),
                (&mask, &mut bits, &mut counts, &mut totals),
            )?
        };
        let ends = totals.cumsum(0)?;
        let mut out = device.empty(ends.get(-1)?)?;
        if !out.is_empty() {
            launch(
                LaunchConfig::new(blocks * if threads == 1 { 1 } else { kernels::ROUNDS }, threads)
                    .shared_bytes(warps * kernels::room(size_of::<U>())),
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
