//! The header of a `.npy` file: a magic string, a version, a length, and a Python dictionary.

use std::io::Read;

use npyz::DType as Descr;
use py_literal::Value;

use super::{descr, failed};
use crate::error::{Result, Tuple, ensure, error};
use crate::layout::{MAX_NDIM, Order};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest dictionary, in bytes.
const MAX_LEN: usize = 1 << 20;

/// The most steps that parsing may take.
const MAX_STEPS: u64 = 1 << 22;

pub struct Header {
    pub descr: Descr,
    pub order: Order,
    pub shape: Vec<usize>,
}

impl Header {
    /// The header, and its size in bytes.
    pub fn read(file: &mut impl Read) -> Result<(Self, usize)> {
        let mut next = |len: usize| {
            let mut bytes = Vec::new();
            file.take(len as u64).read_to_end(&mut bytes).map_err(failed).map(|_| bytes)
        };
        let start = next(MAGIC.len() + 2)?;
        ensure!(!start.starts_with(b"PK"), File, "it is a .npz archive: open it with `Npz`");
        let Some(&[major, minor]) = start.strip_prefix(MAGIC) else {
            return Err(error!(File, "it is not a .npy file"));
        };
        ensure!(
            (1..=3).contains(&major) && minor == 0,
            File,
            "its format is {major}.{minor}, and 1.0 to 3.0 are known"
        );

        let width = if major == 1 { 2 } else { 4 };
        let len = next(width)?.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
        ensure!(len <= MAX_LEN, File, "its header claims {len} bytes, and the limit is {MAX_LEN}");
        let bytes = next(len)?;
        ensure!(bytes.len() == len && len > 0, File, "it is cut short in its header");
        // Before version 3, the text is in Latin-1.
        let text = if major == 3 {
            String::from_utf8(bytes).map_err(failed)?
        } else {
            bytes.into_iter().map(char::from).collect()
        };
        Ok((
            Self::parse(&text).map_err(|error| error.within("its header is invalid"))?,
            start.len() + width + len,
        ))
    }

    fn parse(text: &str) -> Result<Self> {
        let value: Value =
            prepare(text)?.trim().parse().map_err(|_| error!(File, "it is not a Python literal"))?;
        let entry = |key: &str| {
            let found = value.as_dict().and_then(|entries| {
                entries.iter().find(|(name, _)| name.as_string().is_some_and(|name| name == key))
            });
            found.map(|(_, value)| value).ok_or_else(|| error!(File, "it has no `{key}`"))
        };
        let (shape, fortran) = (entry("shape")?, entry("fortran_order")?);
        let extent = |extent: &Value| extent.as_integer()?.try_into().ok();
        let extents = shape.as_tuple().and_then(|extents| extents.iter().map(extent).collect());
        let fortran = fortran.as_boolean().ok_or_else(|| error!(File, "`fortran_order` is {fortran}"))?;
        Ok(Self {
            descr: descr::parse(entry("descr")?.clone()).map_err(failed)?,
            order: if fortran { Order::F } else { Order::C },
            shape: extents.ok_or_else(|| error!(File, "{shape} is not a shape"))?,
        })
    }

    /// In the oldest version that can hold it, and padded so that the data is aligned, as NumPy writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (descr, fortran) =
            (descr::literal(&self.descr), if self.order == Order::F { "True" } else { "False" });
        let text =
            format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {}, }}", Tuple(&self.shape));
        let major = if !text.is_ascii() {
            3
        } else if text.len() + 64 > u16::MAX.into() {
            2
        } else {
            1
        };
        let width = if major == 1 { 2 } else { 4 };
        let before = MAGIC.len() + 2 + width;
        let len = (before + text.len() + 1).next_multiple_of(64) - before;
        let spaces = vec![b' '; len - text.len() - 1];
        [MAGIC, &[major, 0], &len.to_le_bytes()[..width], text.as_bytes(), &spaces, b"\n"].concat()
    }
}

/// Drops the `L` that Python 2 put after integers.
///
/// Refuses a header that would take long to parse, or that nests deeply enough to exhaust the stack. The parser
/// reads what is in a bracket twice, and in a brace three times. Each extent of a field's shape is a level of its type.
fn prepare(text: &str) -> Result<String> {
    // For each open bracket: how often its contents are read, and its commas if it may be a shape.
    let (mut open, mut steps) = (Vec::<(u64, Option<usize>)>::new(), 0);
    let (mut quote, mut escaped, mut kept) = (None, false, String::new());
    for letter in text.chars() {
        let reads = open.last().map_or(1, |bracket| bracket.0);
        match (quote, letter) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(mark), _) => quote = (letter != mark).then_some(mark),
            (None, 'L') if kept.ends_with(|last: char| last.is_ascii_digit()) => continue,
            (None, '\'' | '"') => quote = Some(letter),
            (None, '(' | '[') => open.push((2 * reads, Some(0))),
            (None, '{') => open.push((3 * reads, None)),
            (None, ')' | ']' | '}') => {
                let commas = open.pop().and_then(|bracket| bracket.1).unwrap_or(0);
                ensure!(commas <= MAX_NDIM, File, "it has a shape of more than {MAX_NDIM} axes");
                if let Some(outer) = open.last_mut() {
                    outer.1 = None;
                }
            }
            (None, ',') if let Some((_, Some(commas))) = open.last_mut() => *commas += 1,
            _ => {}
        }
        kept.push(letter);
        steps += reads;
        ensure!(steps <= MAX_STEPS, File, "it is too long, or nests too deeply");
    }
    Ok(kept)
}
