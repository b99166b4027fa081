//! Reads one array.

use std::io::Read;

use ndarray::ArrayD;
use ndcuda_device::dtype::DType;
use ndcuda_device::kernel::Element;
use npyz::DType as Descr;

use super::convert::{Conversion, piece_len};
use super::header::Header;
use super::{descr, failed};
use crate::array::{DynArray, unfilled_ndarray};
use crate::copy;
use crate::device::Device;
use crate::error::{Result, Tuple, ensure};
use crate::layout::{Layout, Order};
use crate::raw::{Item, RawArray};

/// A file whose header has been read, and that is long enough for what that promises.
pub struct Source<R> {
    file: R,
    header: Header,
    dtype: DType,
    layout: Layout,
}

impl<R: Read> Source<R> {
    pub fn new(mut file: R, size: u64) -> Result<Self> {
        let (header, header_size) = Header::read(&mut file)?;
        let dtype = descr::to_dtype(&header.descr)?;
        let layout = Layout::dense(&header.shape, dtype.size(), header.order)?;
        let (promised, held) = (layout.nbytes() as u64, size.saturating_sub(header_size as u64));
        let shape = Tuple(&header.shape);
        ensure!(
            promised <= held,
            File,
            "it is cut short: shape {shape} of {dtype} is {promised} bytes, but it holds {held}"
        );
        Ok(Self { file, header, dtype, layout })
    }

    pub fn typed<T: Element>(mut self) -> Result<ArrayD<T>> {
        let (dtype, header) = (T::dtype(), &mut self.header);
        let sub_shape = dtype.sub_shape();
        let fits = header.shape.ends_with(&sub_shape) && (sub_shape.is_empty() || header.order == Order::C);
        ensure!(
            fits,
            Shape,
            "elements of {dtype} need C order and a shape that ends in {}, not {}",
            Tuple(&sub_shape),
            Tuple(&header.shape)
        );
        for extent in header.shape.drain(header.shape.len() - sub_shape.len()..).rev() {
            header.descr = Descr::Array(extent as u64, header.descr.clone().into());
        }
        let conversion = Conversion::new(&header.descr, &dtype)?;
        let (array, raw) = unfilled_ndarray::<T>(&header.shape, header.order)?;
        // SAFETY: the array is new and has no gaps, and once it is filled every element is valid.
        unsafe { self.fill(&raw, &conversion).map(|()| array.assume_init()) }
    }

    pub fn dynamic(mut self, device: &Device) -> Result<DynArray> {
        let conversion = Conversion::new(&self.header.descr, &self.dtype)?;
        let (_bytes, raw) = unfilled_ndarray::<u8>(&[self.layout.nbytes()], Order::C)?;
        let raw = RawArray { item: Item::of_dtype(&self.dtype), ..raw.with_layout(self.layout.clone()) };
        // SAFETY: the array is new, and has no gaps.
        unsafe { self.fill(&raw, &conversion) }?;
        Ok(DynArray::with_dtype(copy::upload(device, &raw)?, self.dtype))
    }

    /// `array` must be on the host, without gaps, and the caller's alone.
    unsafe fn fill(&mut self, array: &RawArray, conversion: &Conversion) -> Result<()> {
        let (len, step) = (array.layout.len(), piece_len(conversion.from_size.max(conversion.to_size)));
        let mut buffer = vec![0; step.min(len) * conversion.from_size];
        for first in (0..len).step_by(step) {
            let count = step.min(len - first);
            let (from, size) = (&mut buffer[..count * conversion.from_size], count * conversion.to_size);
            self.file.read_exact(from).map_err(failed)?;
            // SAFETY: the bytes are inside the array, and are initialised before they are borrowed.
            unsafe {
                let to = ndcuda_device::arch::global::<u8>(array.address()).add(first * conversion.to_size);
                to.write_bytes(0, size);
                conversion.apply(from, std::slice::from_raw_parts_mut(to, size));
            }
        }
        // An archive checks its sum only when it is read past the end.
        self.file.read(&mut [0]).map(drop).map_err(failed)
    }
}
