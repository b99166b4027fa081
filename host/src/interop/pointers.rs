//! Raw device pointers and streams, in and out.

use std::sync::atomic::Ordering;

use ndcuda_device::kernel::Element;

use crate::array::{ArrayBase, DeviceArray, ElementType, Storage, StorageMut};
use crate::backend::RawStream;
use crate::device::{Device, DeviceKind};
use crate::error::{Result, Tuple, ensure};
use crate::layout::{Integers, Layout};
use crate::memory::{Buffer, Source};
use crate::raw::{Item, Memory, RawArray};
use crate::shadow;
use crate::stream::Use;

impl Device {
    /// An array in memory that something else allocated. Without `byte_strides` it is in C order.
    ///
    /// `owner`, such as another library's buffer, is dropped with the array, which first waits for our work on it.
    ///
    /// # Errors
    /// If the strides do not suit the shape or let elements overlap, or this is the simulator.
    ///
    /// # Safety
    /// The elements must be in this device's memory, valid for as long as `owner` lives, and not otherwise used
    /// meanwhile. Work that is still queued on them must be ordered by [`between`](Self::between).
    pub unsafe fn wrap<T: Element>(
        &self,
        address: u64,
        shape: impl Integers,
        byte_strides: Option<&[isize]>,
        owner: impl Send + Sync + 'static,
    ) -> Result<DeviceArray<T>> {
        let layout = Layout::foreign(&shape.to_shape()?, byte_strides, size_of::<T>())?;
        check_writable(&layout)?;
        wrap(self, address, layout, Item::of::<T>(), Source::Foreign(Box::new(owner))).map(ArrayBase::new)
    }

    /// Calls `work`, and puts what it queues on the current stream between another library's earlier and later
    /// work on `streams`. The host does not wait.
    ///
    /// # Errors
    /// The closure's, or if a graph is being replayed, or one of the streams is being captured into a graph.
    ///
    /// # Safety
    /// Each must be a live stream of this device's primary context.
    pub unsafe fn between<R>(&self, streams: &[RawStream], work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.check_can_wait()?;
        for &theirs in streams {
            // Our stream would join that capture, and the graph would outlive the memory that it uses.
            ensure!(
                !self.backend().is_capturing(theirs)?,
                Capture,
                "another library is capturing its stream into a graph"
            );
        }
        let (timeline, ours) = (self.timeline(), self.timeline().queue.as_raw());
        streams.iter().try_for_each(|&theirs| timeline.cross(theirs, ours))?;
        let result = work();
        streams.iter().try_for_each(|&theirs| timeline.cross(ours, theirs)).and(result)
    }

    /// Has another library queue work on these arrays' memory, on the stream that it is given.
    pub(super) fn lend<R>(&self, uses: &[Use], work: impl FnOnce(RawStream) -> R) -> Result<R> {
        self.check_can_wait()?;
        let timeline = self.timeline();
        uses.iter().try_for_each(|used| timeline.follow(&used.buffer.history, used.writes()))?;
        let result = work(timeline.queue.as_raw());
        self.submit(uses, |_| Ok(())).map(|()| result)
    }
}

pub(crate) fn check_writable(layout: &Layout) -> Result<()> {
    let (shape, strides) = (Tuple(&layout.shape), Tuple(&layout.strides));
    ensure!(
        layout.has_distinct_elements(),
        Shape,
        "shape {shape} with strides {strides} may overlap itself, so it cannot be written"
    );
    Ok(())
}

/// `address` is that of the first element, and the layout's offset is 0.
pub(crate) fn wrap(
    device: &Device,
    address: u64,
    mut layout: Layout,
    item: Item,
    source: Source,
) -> Result<RawArray> {
    ensure!(device.kind() != DeviceKind::Simulator, Value, "the simulator can check only its own memory");
    let span = layout.span();
    layout.offset = -span.start;
    let buffer = Buffer::foreign(device, address.wrapping_add_signed(span.start as i64), span.len(), source)?;
    Ok(RawArray { memory: Memory::Device(buffer), layout, item })
}

impl RawArray {
    /// Waits for the work on a device array, which another library is then free to use on any stream.
    pub(crate) fn hand_over(&self) -> Result<()> {
        let (buffer, timeline) = (self.buffer(), self.buffer().device().timeline());
        buffer.device().check_can_wait()?;
        self.await_consumers()?;
        timeline.follow(&buffer.history, true)?;
        timeline.await_values(buffer)?;
        buffer.exported.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn is_exported(&self) -> bool {
        self.buffer().exported.load(Ordering::Relaxed)
    }

    /// Waits for all the device's work if the array has been handed over, since nothing says which streams use it.
    pub(crate) fn await_consumers(&self) -> Result<()> {
        if self.is_exported() { self.buffer().device().backend().drain_everything() } else { Ok(()) }
    }
}

impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    /// Lends the address of the first element, and a stream on which `work` may queue reads of the array. Those
    /// come after our earlier work on it, and before our later. Loans nest, and share the stream.
    ///
    /// # Errors
    /// If a graph is being replayed.
    pub fn with_raw<R>(&self, work: impl FnOnce(u64, RawStream) -> R) -> Result<R> {
        self.device().lend(&[Use::read(&self.raw)], |stream| work(self.address(), stream))
    }
}

impl<T: ElementType, S: StorageMut> ArrayBase<T, S> {
    /// [`with_raw`](Self::with_raw) for work that writes the array.
    ///
    /// # Errors
    /// If a graph is being replayed.
    pub fn with_raw_mut<R>(&mut self, work: impl FnOnce(u64, RawStream) -> R) -> Result<R> {
        shadow::fill(&self.raw);
        self.device().lend(&[Use::update(&self.raw)], |stream| work(self.address(), stream))
    }
}
