//! Fixed-width text, as NumPy's `U` types store it.

use core::fmt::{self, Alignment, Write};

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

/// Pads and cuts as a `str` does. It makes no `str`, for which a GPU thread's stack might lack the room.
impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let most = f.precision().unwrap_or(N);
        let spare = f.width().unwrap_or(0).saturating_sub(self.chars().take(most).count());
        let before = match f.align() {
            Some(Alignment::Right) => spare,
            Some(Alignment::Center) => spare / 2,
            Some(Alignment::Left) | None => 0,
        };
        let [before, after] = [before, spare - before].map(|count| core::iter::repeat_n(f.fill(), count));
        before.chain(self.chars().take(most)).chain(after).try_for_each(|character| f.write_char(character))
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        self.chars().try_for_each(|character| match character {
            '\'' => f.write_char(character),
            _ => write!(f, "{}", character.escape_debug()),
        })?;
        f.write_char('"')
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

#[cfg(test)]
mod tests {
    use std::format;

    use super::Text;

    #[test]
    fn text_is_formatted_as_a_str_is() {
        for plain in ["", "é", "it's \"a\"\n", "a\0b\u{301}\\"] {
            let text: Text<12> = plain.parse().unwrap();
            assert_eq!(
                format!("{0} {0:?} {0:5} {0:>7} {0:*^8} {0:>4.2}", text),
                format!("{0} {0:?} {0:5} {0:>7} {0:*^8} {0:>4.2}", plain)
            );
        }
    }
}
