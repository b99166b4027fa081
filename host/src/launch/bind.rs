//! Passes arrays to a kernel. One that the kernel cannot use where it is, because it is on the host
//! or misaligned, gets a stand-in on the device.

use std::sync::Arc;

use ndcuda_device::arg::{Pack, Packer, RawView};
use ndcuda_device::kernel::{Element, View, ViewMut};
use smallvec::SmallVec;

use crate::copy;
use crate::device::Device;
use crate::error::{Error, Result, Tuple, ensure};
use crate::layout::Order;
use crate::memory::Buffer;
use crate::operand::{ArrayLike, ArrayLikeMut};
use crate::raw::{Memory, RawArray};

/// One launch's arrays.
pub struct Binder {
    device: Device,
    /// Keeps every array's memory, stand-ins' included, from being reused before the launch is queued.
    held: SmallVec<[Arc<Buffer>; 32]>,
    /// Each written array that has a stand-in, and that stand-in.
    write_backs: Vec<(RawArray, RawArray)>,
}

impl Packer for Binder {
    type Error = Error;
}

impl Binder {
    #[inline]
    pub(super) fn new(device: &Device) -> Self {
        Self { device: device.clone(), held: SmallVec::new(), write_backs: Vec::new() }
    }

    /// Copies back what the kernel wrote to stand-ins.
    #[inline]
    pub(super) fn finish(&self) -> Result<()> {
        self.write_backs.iter().try_for_each(|(original, stand_in)| copy::copy(original, stand_in))
    }

    /// The array, or its stand-in. A `flat` parameter needs the elements in C order without gaps.
    #[inline]
    fn place(&mut self, array: RawArray, written: bool, flat: bool) -> Result<RawArray> {
        array.check_device(&self.device).map_err(|error| self.blame(error))?;
        if array.is_usable() && (!flat || array.layout.is_contiguous(Order::C)) {
            return Ok(array);
        }
        self.stand_in(array, written, flat)
    }

    #[cold]
    fn stand_in(&mut self, array: RawArray, written: bool, flat: bool) -> Result<RawArray> {
        let stand_in = if flat {
            copy::contiguous(&self.device, &array, Order::C)
        } else {
            copy::stand_in(&self.device, &array)
        }?;
        self.write_backs.extend(written.then(|| (array, stand_in.clone())));
        Ok(stand_in)
    }

    #[inline]
    fn view<const N: usize>(&mut self, array: RawArray, written: bool) -> Result<RawView<N>> {
        let shape = &array.layout.shape;
        let number = self.held.len() + 1;
        ensure!(
            shape.len() == N,
            Shape,
            "array {number} has shape {}, but the kernel takes {N} axes",
            Tuple(shape)
        );
        let array = self.place(array, written, false)?;
        let (shape, byte_strides) = (
            std::array::from_fn(|axis| array.layout.shape[axis]),
            std::array::from_fn(|axis| array.layout.strides[axis]),
        );
        Ok(RawView { address: self.hold(array), shape, byte_strides })
    }

    #[inline]
    fn flat(&mut self, array: RawArray, written: bool) -> Result<RawView<1>> {
        let array = self.place(array, written, true)?;
        Ok(RawView {
            shape: [array.layout.len()],
            byte_strides: [array.layout.item_size as isize],
            address: self.hold(array),
        })
    }

    #[inline]
    fn hold(&mut self, array: RawArray) -> u64 {
        let address = array.address();
        if let Memory::Device(buffer) = array.memory {
            self.held.push(buffer);
        }
        address
    }

    fn blame(&self, error: Error) -> Error {
        error.within(format!("array {}", self.held.len() + 1))
    }
}

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty: $bound:ident = |$binder:ident, $array:ident| $pack:expr;)*) => {$(
        // SAFETY: the binder gives an aligned array on the launch's device, and holds it. The bound
        // makes the borrow mutable wherever the parameter can write.
        unsafe impl<T: Element, A: $bound<T>, $($generics)*> Pack<Binder, A> for $type {
            #[inline]
            fn pack($binder: &mut Binder, value: A) -> Result<Self::Raw> {
                let $array = value.into_raw()?;
                $pack
            }
        }
    )*};
}
parameters! {
    [const N: usize] View<'_, T, N>: ArrayLike = |binder, array| binder.view(array, false);
    [const N: usize] ViewMut<'_, T, N>: ArrayLikeMut = |binder, array| binder.view(array, true);
    [] &[T]: ArrayLike = |binder, array| binder.flat(array, false);
    [] *const T: ArrayLike = |binder, array| Ok(binder.flat(array, false)?.address);
    [] *mut T: ArrayLikeMut = |binder, array| Ok(binder.flat(array, true)?.address);
}
