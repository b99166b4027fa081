//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The message names the operation and the values; [`kind`](Self::kind) is for
/// matching, and a driver's own error is the [`source`](std::error::Error::source).
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that are invalid, or that do not fit each other.
    Shape,
    /// An index or slice that does not fit the array.
    Index,
    /// An axis that the array lacks, or that is named twice.
    Axis,
    /// A [`DynArray`](crate::DynArray) of the wrong element type.
    Type,
    /// A scalar that does not fit its type, or that makes no sense where it is used.
    Value,
    /// A grid, block, shared memory or argument block that cannot be launched.
    Launch,
    /// Arrays of two devices in one call.
    DeviceMismatch,
    /// Not enough memory. The device still works.
    OutOfMemory,
    /// No GPU, no driver, or a build without the `cuda` feature.
    NoGpu,
    /// A kernel that was not compiled for the GPU.
    NoPtx,
    /// A kernel panicked, or the simulator found a mistake in it. The device still works.
    Kernel(Box<KernelFault>),
    /// On the simulator, a download or a built-in operation or gufunc that reads unwritten elements.
    Unwritten,
    /// Something that a [`Graph`](crate::Graph) cannot hold.
    Capture,
    /// A file that cannot be read or written, or that is not in its format.
    File,
    /// The CUDA driver refused something.
    Driver,
}

/// Where and why a kernel failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelFault {
    /// The kernel's or gufunc's name.
    pub kernel: String,
    /// The source file.
    pub file: String,
    /// The line in that file.
    pub line: u32,
    /// The block of the first thread that failed.
    pub block: [u32; 3],
    /// That thread's index in its block.
    pub thread: [u32; 3],
    /// The panic's message. A GPU keeps only literal messages and the numbers of a bad index.
    pub message: String,
    /// The kind of failure.
    pub cause: Cause,
}

/// The kind of a [`KernelFault`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A panic, such as a bad index.
    Panic,
    /// Two accesses that nothing orders, not both reads nor both atomic. The fields are the other's.
    Race {
        /// Its source file.
        file: String,
        /// Its line.
        line: u32,
        /// Its block.
        block: [u32; 3],
        /// Its thread.
        thread: [u32; 3],
    },
    /// A read of memory that nothing has written.
    Unwritten,
    /// A barrier or warp operation that not all its threads reach.
    Divergence,
}

impl Error {
    /// Whether both are clones of one error.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Arc::new(Inner { kind, message, source: None }))
    }

    #[cold]
    pub(crate) fn caused_by(
        kind: ErrorKind,
        what: &str,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Inner { kind, message: format!("{what}: {source}"), source: Some(Box::new(source)) }))
    }

    /// An error in the words of its source.
    #[cfg(feature = "npy")]
    #[cold]
    pub(crate) fn from_source(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Inner { kind, message: source.to_string(), source: Some(Box::new(source)) }))
    }

    /// The same kind of error, with `context` before its message.
    #[cold]
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        let message = format!("{context}: {self}");
        match Arc::try_unwrap(self.0) {
            Ok(inner) => Self(Arc::new(Inner { message, ..inner })),
            Err(shared) => Self::new(shared.kind.clone(), message),
        }
    }

    /// The class of the error.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }
}

impl From<Box<KernelFault>> for Error {
    fn from(fault: Box<KernelFault>) -> Self {
        let KernelFault { kernel, file, line, block, thread, message, cause } = &*fault;
        let failed = if *cause == Cause::Panic { "panicked" } else { "failed" };
        let (block, thread) = (Tuple(block), Tuple(thread));
        let message =
            format!("`{kernel}` {failed} at {file}:{line} in block {block}, thread {thread}: {message}");
        Self::new(ErrorKind::Kernel(fault), message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The message again, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Makes an error of the given kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*))
    };
}

/// Returns an error of the given kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($kind, $($message)*));
        }
    };
}

pub(crate) use {ensure, error};

/// Prints numbers as NumPy prints a shape: `()`, `(5,)`, `(3, 4)`.
pub(crate) struct Tuple<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let items: Vec<_> = self.0.iter().map(T::to_string).collect();
        write!(f, "({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
    }
}
