//! Arrays as NumPy prints them, with its default options.

use std::fmt::{self, Write};

use super::words::{self, EDGE, THRESHOLD};
use super::{ArrayBase, ElementType, Storage};
use crate::error::Result;
use crate::layout::{Layout, Order, PerAxis};
use crate::raw::RawArray;
use crate::{DType, copy};

const LINE_WIDTH: usize = 75;

/// As NumPy's `print` shows it. This waits for the device, and downloads only the elements that it shows. If that
/// fails, it shows the error.
impl<T: ElementType, S: Storage> fmt::Display for ArrayBase<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        let cut = |&extent: &usize| self.len() > THRESHOLD && extent > 2 * EDGE;
        let axes: PerAxis<_> = self
            .shape()
            .iter()
            .map(|extent| if cut(extent) { (2 * EDGE, true) } else { (*extent, false) })
            .collect();
        match self.shown(&axes) {
            Ok(bytes) => {
                let dtype = self.dtype();
                let words =
                    words::of(&dtype, &bytes.chunks(dtype.size()).collect::<Vec<_>>(), !axes.is_empty());
                if axes.is_empty() && matches!(dtype, DType::Text(_)) {
                    return f.write_str(&words::text(&bytes));
                }
                nest(f, &words, &axes, 1)
            }
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

impl<T: ElementType, S: Storage> ArrayBase<T, S> {
    /// The bytes of the elements that are shown, in C order.
    fn shown(&self, axes: &[(usize, bool)]) -> Result<Vec<u8>> {
        let mut from = self.raw.clone();
        // A cut axis becomes two: which end, and where in it.
        let split = |((extent, stride), &(_, cut)): ((usize, isize), &(usize, bool))| match cut {
            true => [(2, (extent - EDGE) as isize * stride), (EDGE, stride)],
            false => [(1, 0), (extent, stride)],
        };
        (from.layout.shape, from.layout.strides) =
            self.raw.layout.axes().zip(axes).flat_map(split).filter(|axis| axis.0 > 1).unzip();
        let layout = Layout::dense(&from.layout.shape, from.layout.item_size, Order::C)?;
        let mut bytes = vec![0u8; layout.nbytes()];
        copy::copy(
            &RawArray::on_host(bytes.as_mut_ptr().expose_provenance() as u64, layout, from.item),
            &from,
        )
        .map(|()| bytes)
    }
}

/// Writes `words` inside brackets that are `depth` deep. Each axis is its shown extent, and whether it is cut.
fn nest(f: &mut fmt::Formatter, words: &[String], axes: &[(usize, bool)], depth: usize) -> fmt::Result {
    let Some((&(extent, cut), inner)) = axes.split_first() else { return f.write_str(&words[0]) };
    let mut parts: Vec<_> = words.chunks(words.len() / extent).map(Some).collect();
    if cut {
        parts.insert(EDGE, None);
    }
    f.write_char('[')?;
    if inner.is_empty() {
        let mut line = String::new();
        for word in parts.iter().map(|part| part.map_or("...", |part| &part[0])) {
            // Each closing bracket is left room.
            if !line.is_empty()
                && depth + line.chars().count() + word.chars().count() > LINE_WIDTH.saturating_sub(depth)
            {
                write!(f, "{}\n{:depth$}", line.trim_end(), "")?;
                line.clear();
            }
            line = line + word + " ";
        }
        f.write_str(&line[..line.len() - 1])?;
    }
    for (position, part) in parts.iter().enumerate().filter(|_| !inner.is_empty()) {
        if position > 0 {
            write!(f, "{}{:depth$}", "\n".repeat(inner.len()), "")?;
        }
        match part {
            Some(part) => nest(f, part, inner, depth + 1),
            None => f.write_str("..."),
        }?;
    }
    f.write_char(']')
}
