//! Selection by data, for any element type.

use ndcuda_device::entry::Block;
use ndcuda_device::gufunc::Overloads;
use ndcuda_device::kernel::{Bool, Element};
use ndcuda_device::vector::Vector;
use ndcuda_kernels::select::{self as kernels, SPAN, TAKEN, Take};

use crate::array::{ArrayBase, DeviceArray, DeviceView, Storage};
use crate::backend::Task;
use crate::copy::{self, by_word};
use crate::device::DeviceKind;
use crate::error::{Result, Tuple, ensure};
use crate::gufunc::{Call, Options};
use crate::launch::{Launch, LaunchConfig};
use crate::layout::PerAxis;
use crate::operand::{ArrayLike, Input};
use crate::plan::copy::in_words;
use crate::plan::{Axis, Nest};
use crate::raw::{Item, Memory, RawArray};
use crate::shadow;

/// `a` where `condition` is true, and `b` elsewhere: NumPy's `where`.
pub fn select<T: Element>(
    condition: impl Input<Bool>,
    a: impl Input<T>,
    b: impl Input<T>,
) -> Result<DeviceArray<T>> {
    let (mut condition, mut choices) = (condition.into_raw()?, [a.into_raw()?, b.into_raw()?]);
    // Errors should show the shapes as they are before the axis of words is added.
    let all = [&condition, &choices[0], &choices[1]].map(RawArray::clone);
    let device = Options::default().check_all(overload(kernels::select, 1), all)?.device().clone();
    // Once it is words, neither an upload nor the simulator would know where its padding is.
    let simulated = device.kind() == DeviceKind::Simulator;
    for choice in choices.iter_mut().filter(|choice| T::PADDED && (choice.device().is_none() || simulated)) {
        shadow::check(choice)?;
        *choice = copy::stand_in(&device, choice)?;
        shadow::fill(choice);
    }
    // A host number travels in the argument block, where it cannot be split into words.
    let literal = choices.iter().any(|choice| matches!(choice.memory, Memory::Literal(_)));
    let word = if literal { size_of::<T>() } else { widest_word(&choices) };
    let words = size_of::<T>() / word;
    condition.layout.field(0, &[1], 1)?;
    for choice in &mut choices {
        choice.layout.field(0, &[words], word)?;
        choice.item = Item { align: word.min(align_of::<u64>()), zero_padding: None };
    }
    let [a, b] = choices;
    let mut result = Options::default().apply(overload(kernels::select, word), [condition, a, b])?.remove(0);
    result.layout.remove_axis(result.layout.ndim() - 1);
    (result.layout.item_size, result.item) = (size_of::<T>(), Item::of::<T>());
    Ok(ArrayBase::new(result))
}

/// The overloads are listed by word size, from 1 byte up.
fn overload<I, O, B: Overloads>(_gufunc: impl Call<I, O, B>, word: usize) -> ndcuda_device::gufunc::Overload {
    B::ALL[word.ilog2() as usize]()
}

/// The widest word in which the arrays' elements, which are of one size, can be moved.
fn widest_word(arrays: &[RawArray]) -> usize {
    let bits = arrays
        .iter()
        .fold((arrays[0].layout.item_size | Vector::SIZE) as u64, |bits, array| bits | array.address_bits());
    1 << bits.trailing_zeros()
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The elements at the given indices of an axis, which the indices' axes replace. A negative index
    /// counts from the end.
    ///
    /// # Errors
    /// If there is no such axis. An index out of bounds is found by the kernel, whose failure then
    /// marks the result. An empty result reads no index.
    pub fn take(&self, indices: impl ArrayLike<i64>, axis: isize) -> Result<DeviceArray<T>> {
        let (device, source, axis) = (self.device(), &self.raw.layout, self.raw.layout.axis(axis)?);
        let mut indices = indices.into_raw()?;
        indices.check_device(device)?;
        if !indices.is_usable() {
            indices = copy::stand_in(device, &indices)?;
        }
        // Each axis of the result, with the source's and the indices' strides along it.
        let own = || source.axes().map(|(extent, stride)| (extent, [stride, 0]));
        let indexed = indices.layout.axes().map(|(extent, stride)| (extent, [0, stride]));
        let axes: PerAxis<_> = own().take(axis).chain(indexed).chain(own().skip(axis + 1)).collect();
        let result = device.empty::<T>(axes.iter().map(|axis| axis.0).collect::<Vec<_>>())?;
        if result.is_empty() {
            return Ok(result);
        }

        let axes = axes.iter().zip(result.byte_strides()).map(|(&(extent, [from, index]), &to)| Axis {
            extent,
            strides: [to, from, index].map(|stride| stride as i64),
        });
        let nest =
            Nest { origins: [result.address(), self.address(), indices.address()], axes: axes.collect() };
        let (word, nest) = in_words(&nest, size_of::<T>(), source.strides[axis] as u64);
        device.compute(&result.raw, &[&self.raw, &indices], |commands| {
            nest.lattices().try_for_each(|lattice| {
                let plan = Block::new(Take {
                    lattice,
                    extent: source.shape[axis],
                    stride: source.strides[axis] as i64,
                });
                let entry = by_word!(kernels::take, word);
                // SAFETY: the nest lies inside the three arrays, in aligned words.
                unsafe { commands.launch(Task::over(entry, device.properties(), lattice.len, TAKEN, &plan)) }
            })
        })?;
        Ok(result)
    }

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
                    let kept = mask.compact(|config, mask, ends, out| kernels::keep.launch(words.device(), config, (mask, ends, &words, out)))?;
                    return Ok(ArrayBase::new(RawArray { item: Item::of::<T>(), ..kept.raw }));
                }
            )*};
        }
        by_size!(u8, u16, u32, u64, [u64; 2]);
        rows.take(mask.flat_nonzero()?, 0)
    }
}

/// These wait for the device, to learn how many values are true.
impl<S: Storage> ArrayBase<Bool, S> {
    /// The positions of the true values, counted in C order: NumPy's `flatnonzero`.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn flat_nonzero(&self) -> Result<DeviceArray<i64>> {
        self.compact(|config, mask, ends, out| kernels::find.launch(mask.device(), config, (mask, ends, out)))
    }

    /// Counts the true values, and has `launch` write something for each.
    fn compact<U: Element>(
        &self,
        launch: impl FnOnce(LaunchConfig, &DeviceView<Bool>, &DeviceArray<i64>, &mut DeviceArray<U>) -> Result<()>,
    ) -> Result<DeviceArray<U>> {
        let (device, mask, spans) =
            (self.device(), self.view().reshape(self.len())?, self.len().div_ceil(SPAN));
        let config = match device.kind() {
            DeviceKind::Cpu => LaunchConfig::new(spans.max(1), 1),
            _ => LaunchConfig::over(32 * spans),
        };
        shadow::check(&mask.raw)?;
        let mut counts = device.empty(spans)?;
        kernels::count.launch(device, config.clone(), (&mask, &mut counts))?;
        let ends = counts.cumsum(0)?;
        let mut out = device.empty(if spans == 0 { 0 } else { ends.get(-1)? })?;
        if !out.is_empty() {
            launch(config, &mask, &ends, &mut out)?;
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
