//! An array of any element type in any memory: what everything below the public types works on.

use std::sync::Arc;

use ndcuda_device::dtype::DType;
use ndcuda_device::kernel::Element;
use ndcuda_device::vector::Vector;

use crate::device::Device;
use crate::error::{Result, ensure};
use crate::layout::{Layout, Order};
use crate::memory::{Buffer, PinnedBuffer};
use crate::pool::ALIGNMENT;

/// The largest element, in bytes. One must fit a transfer's chunk.
pub(crate) const MAX_ITEM_SIZE: usize = 1 << 20;

/// Invariant: every element of `layout` lies inside the memory. Host memory is only borrowed, so a
/// `RawArray` of it must not outlive the call that it was made for.
#[derive(Clone)]
pub struct RawArray {
    pub(crate) memory: Memory,
    pub(crate) layout: Layout,
    pub(crate) item: Item,
}

#[derive(Clone)]
pub(crate) enum Memory {
    Device(Arc<Buffer>),
    Host {
        address: u64,
    },
    /// Host memory that the device can reach.
    Pinned(Arc<PinnedBuffer>),
    /// One number.
    Literal(Vector),
}

/// What is known of an element type beside its size.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub align: usize,
    /// For a type with padding, zeroes that of one element.
    pub zero_padding: Option<unsafe fn(*mut u8)>,
}

impl Item {
    /// A run-time type's padding travels as it is.
    pub fn of_dtype(dtype: &DType) -> Self {
        Self { align: dtype.align(), zero_padding: None }
    }

    pub fn of<T: Element>() -> Self {
        const {
            assert!(
                size_of::<T>() > 0 && size_of::<T>() <= MAX_ITEM_SIZE,
                "an element must be from 1 byte to 1 MiB"
            )
        };
        const { assert!(align_of::<T>() <= ALIGNMENT, "an element must be aligned to at most 256 bytes") };
        Self {
            align: align_of::<T>(),
            zero_padding: T::PADDED.then_some(T::zero_padding as unsafe fn(*mut u8)),
        }
    }
}

impl RawArray {
    /// Host memory, whose first element is at `address` plus the layout's offset.
    pub(crate) fn on_host(address: u64, layout: Layout, item: Item) -> Self {
        Self { memory: Memory::Host { address }, layout, item }
    }

    /// A new, unfilled array with a layout that has no gaps.
    pub(crate) fn allocate(device: &Device, layout: Layout, item: Item) -> Result<Self> {
        Ok(Self { memory: Memory::Device(Buffer::new(device, layout.nbytes())?), layout, item })
    }

    /// A new, unfilled array of the same type and shape.
    pub(crate) fn allocate_in(&self, device: &Device, order: Order) -> Result<Self> {
        Self::allocate(device, Layout::dense(&self.layout.shape, self.layout.item_size, order)?, self.item)
    }

    /// A new, unfilled array of the same type and shape, with its axes ranked alike.
    pub(crate) fn allocate_like(&self, device: &Device) -> Result<Self> {
        Self::allocate(device, self.layout.like(self.layout.item_size)?, self.item)
    }

    /// The address of the first element.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        let base = match &self.memory {
            Memory::Device(buffer) => buffer.address(),
            Memory::Pinned(buffer) => buffer.address,
            Memory::Host { address } => *address,
            Memory::Literal(value) => std::ptr::from_ref(value).expose_provenance() as u64,
        };
        base.wrapping_add_signed(self.layout.offset as i64)
    }

    /// The device whose memory holds the array, if any does.
    #[inline]
    pub(crate) fn device(&self) -> Option<&Device> {
        if let Memory::Device(buffer) = &self.memory { Some(buffer.device()) } else { None }
    }

    /// The allocation of an array that is on a device.
    #[inline]
    pub(crate) fn buffer(&self) -> &Arc<Buffer> {
        let Memory::Device(buffer) = &self.memory else { unreachable!("the array is on the host") };
        buffer
    }

    /// Refuses an array that lives on another device.
    #[inline]
    pub(crate) fn check_device(&self, device: &Device) -> Result<()> {
        if let Some(own) = self.device() {
            ensure!(
                own == device,
                DeviceMismatch,
                "an array on {own} cannot be used on {device}: copy it with `to_device`"
            );
        }
        Ok(())
    }

    /// Whether a kernel can use the array where it is: on the device, with every element aligned.
    #[inline]
    pub(crate) fn is_usable(&self) -> bool {
        self.device().is_some() && self.is_aligned()
    }

    #[inline]
    pub(crate) fn is_aligned(&self) -> bool {
        self.address_bits() & (self.item.align as u64 - 1) == 0
    }

    /// A number that is a multiple of just those powers of two that every element's address is.
    #[inline]
    pub(crate) fn address_bits(&self) -> u64 {
        self.layout
            .axes()
            .filter(|&(extent, _)| extent > 1)
            .fold(self.address(), |bits, (_, stride)| bits | stride as u64)
    }

    /// The same memory under another layout, which must lie inside this one.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { memory: self.memory.clone(), layout, item: self.item }
    }
}
