//! The lines of a workloads file.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

/// `OP DTYPE SHAPE [AXES]`.
#[derive(Clone)]
pub struct Workload {
    pub op: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
}

/// The lines that hold a workload, without comments or spare white space.
pub fn lines(text: &str) -> impl Iterator<Item = String> {
    let clean = |line: &str| {
        line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    text.trim_start_matches('\u{feff}').lines().map(clean).filter(|line| !line.is_empty())
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let numbers = |text: &str, separator| {
            text.split(separator)
                .map(|number| number.parse().with_context(|| format!("`{number}` is not a count")))
                .collect::<Result<Vec<_>>>()
        };
        let (op, dtype, shape, axes) = match line.split(' ').collect::<Vec<_>>()[..] {
            [op, dtype, shape] => (op, dtype, shape, Vec::new()),
            [op, dtype, shape, axes] => (op, dtype, shape, numbers(axes, ',')?),
            _ => bail!("expected `OP DTYPE SHAPE [AXES]`"),
        };
        Ok(Self { op: op.to_owned(), dtype: dtype.to_owned(), shape: numbers(shape, 'x')?, axes })
    }
}

impl Workload {
    /// A record's size is known only at run time, so its bytes become a last axis, as they do for
    /// the peers. Copies ignore types, so the plan is the one that a real record gets.
    pub fn with_record_axis(&self) -> Result<Self> {
        let size = self.dtype.strip_prefix("rec").and_then(|size| size.parse().ok());
        let size = size.with_context(|| format!("there is no type `{}`", self.dtype))?;
        Ok(Self { shape: self.shape.iter().copied().chain([size]).collect(), ..self.clone() })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}
