//! The lines of a workloads file.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};

/// How the first operand lies in memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    C,
    Fortran,
    /// With its last axis backwards.
    Reversed,
    /// As every other element along the last axis.
    Stepped,
}

/// Which kind of array a gufunc or ufunc is called on.
#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Typed,
    /// `DynArray`s.
    Dyn,
    /// Host arrays, with an existing one for the result.
    Host,
    /// Host arrays, returning a new `ndarray`.
    Ndarray,
}

/// `OP DTYPE SHAPE [AXES] [LAYOUT] [INTERFACE]`.
#[derive(Clone)]
pub struct Workload {
    pub op: String,
    pub dtype: String,
    pub shape: Vec<usize>,
    pub axes: Vec<usize>,
    pub layout: Layout,
    pub interface: Interface,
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
        let (line, interface) = match line.rsplit_once(' ') {
            Some((rest, "dyn")) => (rest, Interface::Dyn),
            Some((rest, "host")) => (rest, Interface::Host),
            Some((rest, "ndarray")) => (rest, Interface::Ndarray),
            _ => (line, Interface::Typed),
        };
        let (line, layout) = match line.rsplit_once(' ') {
            Some((rest, "fortran")) => (rest, Layout::Fortran),
            Some((rest, "reversed")) => (rest, Layout::Reversed),
            Some((rest, "stepped")) => (rest, Layout::Stepped),
            _ => (line, Layout::C),
        };
        let (op, dtype, shape, axes) = match line.split(' ').collect::<Vec<_>>()[..] {
            [op, dtype, shape] => (op, dtype, shape, Vec::new()),
            [op, dtype, shape, axes] => (op, dtype, shape, numbers(axes, ',')?),
            _ => bail!("expected `OP DTYPE SHAPE [AXES] [LAYOUT] [INTERFACE]`"),
        };
        Ok(Self {
            op: op.to_owned(),
            dtype: dtype.to_owned(),
            shape: numbers(shape, 'x')?,
            axes,
            layout,
            interface,
        })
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
