//! `println!` on the GPU. The driver writes the text when the host next waits for the device.

use core::fmt::{self, Write};

/// Prints to standard output.
#[macro_export]
macro_rules! print {
    ($($arguments:tt)*) => { $crate::arch::print(::core::format_args!($($arguments)*)) };
}

/// Prints a line to standard output.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($arguments:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($arguments)*)) };
}

unsafe extern "C" {
    fn vprintf(format: *const u8, arguments: *const *const u8) -> i32;
}

/// Text up to this long is never interleaved with another thread's.
const CAPACITY: usize = 255;

struct Pending {
    /// Followed by a zero.
    bytes: [u8; CAPACITY + 1],
    len: usize,
}

impl Pending {
    #[inline(never)]
    fn flush(&mut self) {
        self.bytes[self.len.min(CAPACITY)] = 0;
        // SAFETY: the format takes one string, and that ends in a zero.
        unsafe { vprintf(c"%s".as_ptr().cast(), &self.bytes.as_ptr()) };
        self.len = 0;
    }
}

impl Write for Pending {
    #[inline(never)]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().filter(|&byte| byte != 0) {
            if self.len >= CAPACITY {
                self.flush();
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

#[doc(hidden)]
#[inline(never)]
pub fn print(text: fmt::Arguments) {
    let mut pending = Pending { bytes: [0; CAPACITY + 1], len: 0 };
    _ = pending.write_fmt(text);
    pending.flush();
}
