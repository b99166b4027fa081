//! Kernels in PTX that nvcc, rust-cuda or anything else built.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use ndcuda_device::kernel::Element;
use smallvec::SmallVec;

use crate::array::{ArrayBase, ElementType, Storage, StorageMut};
use crate::backend::ForeignFunction;
use crate::device::Device;
use crate::error::{Error, Result, ensure, error};
use crate::launch::LaunchConfig;
use crate::layout::Order;
use crate::raw::RawArray;
use crate::stream::Use;

/// A kernel from [`Device::load_ptx`].
pub struct PtxKernel {
    device: Device,
    name: String,
    /// The size of each parameter.
    sizes: Vec<usize>,
    function: Box<dyn ForeignFunction>,
}

/// One parameter of a [`PtxKernel`]. A slice of rust-cuda's is two: the array, then its length as a `u64`.
pub struct Argument<'a> {
    bytes: SmallVec<MaybeUninit<u8>, 16>,
    /// The array, and whether it is written.
    array: Option<(RawArray, bool)>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Argument<'a> {
    /// A number or a record.
    pub fn value<T: Element>(value: T) -> Self {
        // SAFETY: those are the value's bytes.
        let bytes = unsafe { std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        Self { bytes: SmallVec::from(bytes), array: None, borrow: PhantomData }
    }

    /// A pointer to a C-contiguous array that the kernel only reads.
    pub fn input<T: ElementType, S: Storage>(array: &'a ArrayBase<T, S>) -> Self {
        Self { array: Some((array.raw.clone(), false)), ..Self::value(array.address()) }
    }

    /// A pointer to a C-contiguous array that the kernel may write.
    pub fn output<T: ElementType, S: StorageMut>(array: &'a mut ArrayBase<T, S>) -> Self {
        Self { array: Some((array.raw.clone(), true)), ..Self::value(array.address()) }
    }
}

impl Device {
    /// Compiles PTX, and finds the kernel called `name` in it. C++ names are mangled unless `extern "C"`.
    ///
    /// # Errors
    /// If the PTX has no such kernel or does not compile, or this is not a GPU.
    pub fn load_ptx(&self, ptx: &str, name: &str) -> Result<PtxKernel> {
        let code: Vec<_> = ptx.lines().filter_map(|line| line.split("//").next()).collect();
        let code = code.join(" ");
        let entries =
            || code.split(".entry").skip(1).filter_map(|rest| rest.split([')', '{']).next()?.split_once('('));
        let Some((_, parameters)) = entries().find(|(entry, _)| entry.trim() == name) else {
            let names: Vec<_> = entries().map(|(entry, _)| entry.trim()).collect();
            return Err(error!(NoPtx, "the PTX has no kernel `{name}`, only [{}]", names.join(", ")));
        };
        let sizes = parameters
            .split(',')
            .filter(|parameter| parameter.contains(".param"))
            .map(parameter_size)
            .collect();
        let function = self.backend().load_foreign(ptx, name)?;
        Ok(PtxKernel { device: self.clone(), name: name.to_owned(), sizes, function })
    }
}

/// The bytes of a parameter such as `.param .u64 x` or `.param .align 8 .b8 x[24]`.
fn parameter_size(declaration: &str) -> usize {
    let bits = |word: &str| word.strip_prefix('.')?.strip_prefix(['b', 'f', 's', 'u'])?.parse::<usize>().ok();
    let count = declaration.split(['[', ']']).nth(1).and_then(|count| count.trim().parse().ok());
    declaration.split_whitespace().find_map(bits).unwrap_or(0) / 8 * count.unwrap_or(1)
}

impl PtxKernel {
    /// Queues the kernel on the current stream, in order with other work on its arrays.
    ///
    /// # Errors
    /// If the arguments are not as many and as large as its parameters, an array has gaps or is on another
    /// device, the launch is too large, or a graph is being replayed.
    ///
    /// # Safety
    /// Nothing checks what the kernel does. A bad access in it ends the process's use of the GPU.
    pub unsafe fn launch(&self, config: impl Into<LaunchConfig>, arguments: &[Argument]) -> Result<()> {
        let config = config.into();
        let launch = || {
            let (given, uses) = (arguments.len(), self.check(arguments)?);
            ensure!(
                given == self.sizes.len(),
                Launch,
                "it takes {} arguments, not {given}",
                self.sizes.len()
            );
            crate::launch::check_limits(&self.device, 0, config.shared)?;
            let Some(sizes) = config.resolve()? else { return Ok(()) };
            let values: Vec<_> = arguments.iter().map(|argument| argument.bytes.as_ptr().cast()).collect();
            // SAFETY: each value is as large as its parameter, and the caller covers the rest.
            self.device.lend(&uses, |stream| unsafe {
                self.function.launch(stream, sizes, config.shared, &values)
            })?
        };
        launch().map_err(|error: Error| error.within(format!("cannot launch `{}`", self.name)))
    }

    fn check(&self, arguments: &[Argument]) -> Result<Vec<Use>> {
        let mut uses = Vec::new();
        for (number, (Argument { bytes, array, .. }, &size)) in (1..).zip(arguments.iter().zip(&self.sizes)) {
            ensure!(
                bytes.len() == size,
                Launch,
                "argument {number} has {} bytes, and its parameter {size}",
                bytes.len()
            );
            if let Some((array, written)) = array {
                array.check_device(&self.device)?;
                let flat = array.layout.is_contiguous(Order::C) && array.is_usable();
                ensure!(
                    flat,
                    Shape,
                    "argument {number} is not C-contiguous and aligned: use `to_contiguous`"
                );
                uses.push(if *written { Use::update(array) } else { Use::read(array) });
            }
        }
        Ok(uses)
    }
}
