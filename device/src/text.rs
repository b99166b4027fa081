//! Fixed-width text, as NumPy's `U` types store it.

use core::fmt;

#[cfg(not(target_arch = "nvptx64"))]
use crate::dtype::DType;
use crate::element::Element;

/// Up to `N` Unicode code points of four bytes each, padded with zeros. Make one with `"…".parse()`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Text<const N: usize>(pub [u32; N]);

impl<const N: usize> Text<N> {
    /// The characters, without the padding. A value that is no character reads as U+FFFD.
    pub fn chars(&self) -> impl Iterator<Item = char> {
        let len = self.0.iter().rposition(|&point| point != 0).map_or(0, |last| last + 1);
        self.0[..len].iter().map(|&point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn with_str(&self, show: impl FnOnce(&str) -> fmt::Result) -> fmt::Result {
        let mut room = [[0; 4]; N];
        let bytes = room.as_flattened_mut();
        let len = self.chars().fold(0, |len, character| len + character.encode_utf8(&mut bytes[len..]).len());
        show(core::str::from_utf8(&bytes[..len]).map_err(|_| fmt::Error)?)
    }
}

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> core::str::FromStr for Text<N> {
    type Err = TextTooLong;

    fn from_str(text: &str) -> Result<Self, TextTooLong> {
        let mut points = [0; N];
        for (k, character) in text.chars().enumerate() {
            let too_long = || TextTooLong { len: text.chars().count(), capacity: N };
            *points.get_mut(k).ok_or_else(too_long)? = character.into();
        }
        Ok(Self(points))
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.with_str(|text| f.pad(text))
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.with_str(|text| fmt::Debug::fmt(text, f))
    }
}

// SAFETY: it is an array of `u32`.
unsafe impl<const N: usize> Element for Text<N> {
    type Item = Self;

    #[cfg(not(target_arch = "nvptx64"))]
    fn dtype() -> DType {
        DType::Text(N)
    }
}

// SAFETY: as above.
unsafe impl<const N: usize> bytemuck::Zeroable for Text<N> {}
// SAFETY: as above.
unsafe impl<const N: usize> bytemuck::Pod for Text<N> {}

/// A string has more characters than a [`Text`] can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextTooLong {
    len: usize,
    capacity: usize,
}

impl fmt::Display for TextTooLong {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} characters do not fit in a Text<{}>", self.len, self.capacity)
    }
}

impl core::error::Error for TextTooLong {}
