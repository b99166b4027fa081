//! How a GPU thread that panics tells the host about it.

use core::fmt;

/// The name of the [`Link`] variable in every PTX module.
pub const LINK_SYMBOL: &core::ffi::CStr = c"ndcuda_fault_link";

/// What the host writes into a module when it loads it.
#[repr(C)]
pub struct Link {
    /// The device address of the [`Report`].
    pub report: u64,
    /// The host's number for the module's kernel.
    pub kernel: u64,
}

/// The first fault on a device since the host last looked. It lives in device memory, where a
/// million failing threads can race for it cheaply.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Report {
    /// The address of a word in pinned host memory, set to 1 once the report is filled in.
    pub alarm: u64,
    /// [`Link::kernel`] of the module that failed.
    pub kernel: u64,
    /// Set by the one thread that gets to write the report.
    pub claimed: u32,
    /// The failing line of `file`.
    pub line: u32,
    /// The failing thread's block.
    pub block: [u32; 3],
    /// The failing thread's index in its block.
    pub thread: [u32; 3],
    /// 1 if `bounds` describes the fault, 0 if `message` does.
    pub out_of_bounds: u32,
    /// The bad index.
    pub bounds: OutOfBounds,
    /// The failing source file.
    pub file: Excerpt,
    /// The panic's message.
    pub message: Excerpt,
}

/// An index, and the length that it should have been below.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct OutOfBounds {
    /// The index.
    pub index: usize,
    /// The length.
    pub len: usize,
}

impl fmt::Display for OutOfBounds {
    /// The words of Rust's own slice check, so that both kinds of index read alike. A huge index is
    /// shown as the negative number that it came from.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "index out of bounds: the len is {} but the index is {}", self.len, self.index as isize)
    }
}

/// The last 256 bytes of a text.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Excerpt {
    len: usize,
    bytes: [u8; 256],
}

impl Excerpt {
    /// Replaces the contents with as much of the end of `text` as fits.
    #[inline]
    pub fn keep_end(&mut self, text: &[u8]) {
        self.len = text.len().min(self.bytes.len());
        for (to, from) in self.bytes.iter_mut().zip(text.iter().skip(text.len() - self.len)) {
            *to = *from;
        }
    }

    /// The bytes kept.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { len: 0, bytes: [0; 256] }
    }
}
