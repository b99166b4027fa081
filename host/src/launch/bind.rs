//! Passes arrays to a kernel. One that the kernel cannot use where it is, because it is on the host
//! or misaligned, gets a stand-in on the device.

use ndcuda_device::arg::{Pack, Packer, RawView};
use ndcuda_device::kernel::{Element, Grid, View, ViewMut};
use smallvec::SmallVec;

use crate::copy;
use crate::device::Device;
use crate::error::{Error, Result, Tuple, ensure};
use crate::layout::{Layout, Order};
use crate::operand::{ArrayLike, ArrayLikeMut};
use crate::raw::RawArray;
use crate::shadow;
use crate::stream::Use;

/// One launch's arrays.
pub struct Binder {
    device: Device,
    /// How many there have been.
    arrays: usize,
    /// Their allocations, which this keeps alive until the launch is queued.
    pub(super) uses: SmallVec<Use, 32>,
    /// Whether the kernel waits for its whole grid.
    pub(super) cooperative: bool,
    /// Each written array that has a stand-in, and that stand-in.
    write_backs: Vec<(RawArray, RawArray)>,
}

impl Packer for Binder {
    type Error = Error;
}

impl Binder {
    #[inline]
    pub(super) fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            arrays: 0,
            uses: SmallVec::new(),
            cooperative: false,
            write_backs: Vec::new(),
        }
    }

    /// Copies back what the kernel wrote to stand-ins.
    #[inline]
    pub(super) fn finish(&self, launched: Result<()>) -> Result<()> {
        copy::write_back(launched, self.write_backs.iter().map(|(original, stand_in)| (original, stand_in)))
    }

    /// Has `describe` pack the array, or its stand-in. A `flat` parameter needs the elements in C order
    /// without gaps.
    #[inline]
    fn bind<T, R>(
        &mut self,
        array: impl ArrayLike<T>,
        written: bool,
        flat: bool,
        describe: impl FnOnce(&RawArray) -> Result<R>,
    ) -> Result<R> {
        self.arrays += 1;
        let packed = match array.lent() {
            Some(array) if self.can_use(array, flat) => describe(self.note(array, written, flat)),
            _ => array
                .into_raw()
                .and_then(|array| self.place(array, written, flat))
                .and_then(|array| describe(self.note(&array, written, flat))),
        };
        packed.map_err(|error| error.within(format!("array {}", self.arrays)))
    }

    #[inline]
    fn note<'a>(&mut self, array: &'a RawArray, written: bool, flat: bool) -> &'a RawArray {
        // The simulator cannot see what is written through a raw pointer.
        if written && flat {
            shadow::fill(array);
        }
        self.uses.push(if written { Use::update(array) } else { Use::read(array) });
        array
    }

    #[inline]
    fn can_use(&self, array: &RawArray, flat: bool) -> bool {
        array.device() == Some(&self.device)
            && array.is_usable()
            && (!flat || array.layout.is_contiguous(Order::C))
    }

    fn place(&mut self, mut array: RawArray, written: bool, flat: bool) -> Result<RawArray> {
        if !self.can_use(&array, flat) {
            array.check_device(&self.device)?;
            let stand_in = if flat {
                copy::contiguous(&self.device, &array, Order::C)
            } else {
                copy::stand_in(&self.device, &array)
            }?;
            let original = std::mem::replace(&mut array, stand_in);
            self.write_backs.extend(written.then(|| (original, array.clone())));
        }
        Ok(array)
    }
}

#[inline]
fn view<const N: usize>(array: &RawArray) -> Result<RawView<N>> {
    let Layout { shape, strides, .. } = &array.layout;
    ensure!(shape.len() == N, Shape, "it has shape {}, but the kernel takes {N} axes", Tuple(shape));
    let (shape, byte_strides) =
        (std::array::from_fn(|axis| shape[axis]), std::array::from_fn(|axis| strides[axis]));
    Ok(RawView { address: array.address(), shape, byte_strides })
}

#[inline]
fn slice(array: &RawArray) -> Result<RawView<1>> {
    Ok(RawView {
        address: array.address(),
        shape: [array.layout.len()],
        byte_strides: [array.layout.item_size as isize],
    })
}

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty: $bound:ident, written: $written:literal, flat: $flat:literal, $describe:expr;)*) => {$(
        // SAFETY: the binder gives an aligned array on the launch's device, which lasts until the launch
        // is queued. The bound makes the borrow mutable wherever the parameter can write.
        unsafe impl<T: Element, A: $bound<T>, $($generics)*> Pack<Binder, A> for $type {
            #[inline]
            fn pack(binder: &mut Binder, array: A) -> Result<Self::Raw> {
                binder.bind(array, $written, $flat, $describe)
            }
        }
    )*};
}
parameters! {
    [const N: usize] View<'_, T, N>: ArrayLike, written: false, flat: false, view;
    [const N: usize] ViewMut<'_, T, N>: ArrayLikeMut, written: true, flat: false, view;
    [] &[T]: ArrayLike, written: false, flat: true, slice;
    [] *const T: ArrayLike, written: false, flat: true, |array| Ok(array.address());
    [] *mut T: ArrayLikeMut, written: true, flat: true, |array| Ok(array.address());
}

/// What the host passes for a kernel's [`Grid`] parameter.
#[derive(Clone, Copy, Debug)]
pub struct Cooperative;

// SAFETY: the words are zeroed and the launch's own, and the binder has all its blocks run at once.
unsafe impl Pack<Binder, Cooperative> for Grid<'_> {
    fn pack(binder: &mut Binder, _: Cooperative) -> Result<Self::Raw> {
        binder.cooperative = true;
        let words = binder.device.zeros::<u64>(Grid::WORDS)?;
        view(binder.note(&words.raw, true, false))
    }
}
