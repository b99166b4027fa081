//! Selection by a condition or by indices, for any element type.

use ndcuda_device::entry::Block;
use ndcuda_device::gufunc::Overloads;
use ndcuda_device::kernel::{Bool, Element};
use ndcuda_device::vector::Vector;
use ndcuda_kernels::direct::words_per_thread;
use ndcuda_kernels::gather::{Take, take};
use ndcuda_kernels::select as kernels;

use crate::array::{ArrayBase, DeviceArray, DeviceView, Storage};
use crate::backend::Task;
use crate::copy::{self, by_word};
use crate::device::DeviceKind;
use crate::error::Result;
use crate::gufunc::{Call, Options};
use crate::layout::{Layout, Order, PerAxis};
use crate::operand::{ArrayLike, Input};
use crate::plan::copy::in_words;
use crate::plan::tuning::{MAX_GAP, MAX_TAKE_REUSE};
use crate::plan::{Axis, Nest, gather};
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
pub(super) fn widest_word(arrays: &[RawArray]) -> usize {
    let bits = arrays
        .iter()
        .fold((arrays[0].layout.item_size | Vector::SIZE) as u64, |bits, array| bits | array.address_bits());
    1 << bits.trailing_zeros()
}

/// Whether the last axis takes long steps, and the shortest of the others takes short ones, but does not broadcast.
fn is_crossed(layout: &Layout) -> bool {
    let mut steps = layout.axes().filter(|&(extent, _)| extent > 1).map(|(_, stride)| stride.unsigned_abs());
    steps.next_back() > Some(MAX_GAP) && steps.min().is_some_and(|step| (1..=MAX_GAP).contains(&step))
}

impl<T: Element, S: Storage> ArrayBase<T, S> {
    /// The elements at the given indices of an axis, which the indices' axes replace. A negative index
    /// counts from the end.
    ///
    /// # Errors
    /// If there is no such axis, or memory runs out. An index out of bounds is found by the kernel, whose failure then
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
        let shape = PerAxis::from_iter(axes.iter().map(|axis| axis.0));
        // Elements that lie far apart can cost more to fetch than the whole array does to transpose: if they are small, or
        // the cache loses their sectors before their neighbours are wanted.
        let fastest = source
            .axes()
            .enumerate()
            .filter(|(_, (extent, _))| *extent > 1)
            .min_by_key(|(_, (_, stride))| stride.unsigned_abs());
        let after = fastest.map_or(shape.len(), |(fastest, _)| {
            fastest + if fastest < axis { 1 } else { indices.layout.ndim() }
        });
        let count = |shape: &[usize]| shape.iter().fold(1, |len, &extent| extent.saturating_mul(len));
        let between = count(&shape[after..]);
        let len = count(&shape);
        if (size_of::<T>() < 4 || (size_of::<T>() < 32 && between > MAX_TAKE_REUSE))
            && len > self.len() / 4
            && is_crossed(source)
        {
            return self.to_contiguous(Order::C)?.take(DeviceView::<i64>::new(indices), axis as isize);
        }
        let result = device.empty::<T>(&shape[..])?;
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
        let depth = words_per_thread(word);
        let (slabs, each) = if device.kind() == DeviceKind::Cpu { (1, depth) } else { (depth, 1) };
        device.compute(&result.raw, &[&self.raw, &indices], |commands| {
            gather::slabs(&nest, slabs).into_iter().try_for_each(|slabs| {
                let (extent, stride) = (source.shape[axis], source.strides[axis] as i64);
                let plan = Block::new(Take { slabs, extent, stride });
                let task =
                    Task::over(by_word!(take, word), device.properties(), slabs.lattice.len, each, &plan);
                // SAFETY: the nest lies inside the three arrays, in aligned words.
                unsafe { commands.launch(task) }
            })
        })?;
        Ok(result)
    }
}
