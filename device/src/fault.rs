//! How a GPU thread that panics tells the host about it.

use core::fmt;

/// A stream has at most this many launches that the host has not heard the end of. Each has the slot
/// of its ticket modulo this.
pub const SLOTS: usize = 1024;

/// Which launch a thread belongs to: the last parameter of every kernel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tag {
    /// The address of the stream's [`Claims`].
    pub claims: u64,
    /// The launch's number on that stream. In a graph, whose parameters outlast a launch, it is 0.
    pub ticket: u64,
    /// The host's number for the kernel.
    pub kernel: u64,
}

/// Which of a stream's launches have failed. It lives in device memory, where a million failing threads
/// can race for a slot cheaply.
#[repr(C)]
pub struct Claims {
    /// The address of the stream's [`Board`].
    pub board: u64,
    /// The ticket of the graph that is running.
    pub replay: u64,
    /// The ticket that last failed, in each slot.
    pub failed: [u64; SLOTS],
}

/// Where a stream's failed launches report, in pinned host memory.
#[repr(C)]
pub struct Board {
    /// Set after a report is, so that a healthy stream costs the host one read.
    pub alarm: u64,
    /// A report for each slot.
    pub reports: [Report; SLOTS],
}

/// The first fault of one launch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Report {
    /// The launch's ticket, which is written last; or 0.
    pub ticket: u64,
    /// [`Tag::kernel`].
    pub kernel: u64,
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
#[derive(Clone, Copy)]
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
        &self.bytes[..self.len.min(self.bytes.len())]
    }
}
