//! Moves elements between a file's layout and one of ours: field by field, by name, in our byte order.

use ndcuda_device::dtype::DType;
use npyz::DType as Descr;

use super::descr;
use crate::error::{Result, ensure, error};

/// Bytes of an element that go together.
struct Run {
    from: usize,
    to: usize,
    len: usize,
    /// The size of the words whose bytes are reversed, or 1.
    word: usize,
}

pub struct Conversion {
    runs: Vec<Run>,
    pub from_size: usize,
    pub to_size: usize,
}

impl Conversion {
    pub fn new(from: &Descr, to: &DType) -> Result<Self> {
        let mut conversion =
            Self { runs: Vec::new(), from_size: descr::to_dtype(from)?.size(), to_size: to.size() };
        conversion.add((from, 0), (to, 0), "").map(|()| conversion)
    }

    /// Each side is a type and its offset. `path` names the field that they are, if any.
    fn add(
        &mut self,
        (descr, from): (&Descr, usize),
        (dtype, to): (&DType, usize),
        path: &str,
    ) -> Result<()> {
        let held = descr::to_dtype(descr)?;
        let within = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        match (descr, &held, dtype) {
            (Descr::Plain(plain), ..)
                if held == *dtype || matches!((&held, dtype), (DType::Text(a), DType::Text(b)) if a < b) =>
            {
                self.push(Run {
                    from,
                    to,
                    len: held.size(),
                    word: if descr::is_swapped(plain) { held.align() } else { 1 },
                });
            }
            (Descr::Array(_, descr), DType::SubArray(held, count), DType::SubArray(item, len))
                if count == len =>
            {
                (0..*len).try_for_each(|k| {
                    self.add((descr, from + k * held.size()), (item, to + k * item.size()), path)
                })?;
            }
            (Descr::Record(members), _, DType::Record(record)) => {
                for field in &record.fields {
                    let (path, found) = (
                        within(&field.name),
                        descr::named(members).find(|(_, member)| member.name == field.name),
                    );
                    let (offset, member) =
                        found.ok_or_else(|| error!(Type, "it has no field `{path}`, only {held}"))?;
                    self.add((&member.dtype, from + offset), (&field.dtype, to + field.offset), &path)?;
                }
                for (_, member) in descr::named(members) {
                    let known = record.fields.iter().any(|field| field.name == member.name);
                    ensure!(known, Type, "it has a field `{}`, which the record lacks", within(&member.name));
                }
            }
            _ if path.is_empty() => {
                return Err(error!(Type, "it holds {held}, not {dtype}, and arrays are never cast silently"));
            }
            _ => return Err(error!(Type, "its field `{path}` is {held}, not {dtype}")),
        }
        Ok(())
    }

    fn push(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last)
                if (last.from + last.len, last.to + last.len, last.word) == (run.from, run.to, run.word) =>
            {
                last.len += run.len
            }
            _ => self.runs.push(run),
        }
    }

    /// Converts whole elements. Padding, and the rest of longer text, becomes zero.
    pub fn apply(&self, from: &[u8], to: &mut [u8]) {
        let reverse = |bytes: &mut [u8], word: usize| {
            if word > 1 {
                bytes.chunks_exact_mut(word).for_each(<[u8]>::reverse);
            }
        };
        if let [Run { len, word, .. }] = self.runs[..]
            && len == self.from_size
            && len == self.to_size
        {
            to.copy_from_slice(from);
            return reverse(to, word);
        }
        to.fill(0);
        for (from, to) in from.chunks_exact(self.from_size).zip(to.chunks_exact_mut(self.to_size)) {
            for run in &self.runs {
                to[run.to..][..run.len].copy_from_slice(&from[run.from..][..run.len]);
                reverse(&mut to[run.to..][..run.len], run.word);
            }
        }
    }
}

/// The elements in each piece that passes through a buffer.
pub fn piece_len(item_size: usize) -> usize {
    (256usize << 10).div_ceil(item_size)
}
