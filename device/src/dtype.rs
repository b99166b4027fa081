//! Element types as run-time values.

use core::fmt;
use std::boxed::Box;
use std::string::String;
use std::vec::Vec;

use crate::number::NumberType;

/// The type of an array's elements, as NumPy's `dtype` describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DType {
    /// A boolean, integer, float or complex number.
    Number(NumberType),
    /// So many UCS-4 code points.
    Text(usize),
    /// So many elements, stored inline.
    SubArray(Box<DType>, usize),
    /// A struct.
    Record(RecordType),
}

/// The layout of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordType {
    /// The fields, in the order of their offsets.
    pub fields: Vec<FieldType>,
    /// The size in bytes, padding included.
    pub size: usize,
    /// The alignment in bytes: 1 for a packed record.
    pub align: usize,
}

/// One field of a [`RecordType`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldType {
    /// The field's name.
    pub name: String,
    /// Its distance in bytes from the start of the record.
    pub offset: usize,
    /// Its type.
    pub dtype: DType,
}

impl DType {
    /// The type of the record `R`, given the name, offset and type of each field.
    #[doc(hidden)]
    pub fn record<R>(fields: impl IntoIterator<Item = (&'static str, usize, DType)>) -> Self {
        let field = |(name, offset, dtype): (&str, _, _)| FieldType { name: name.into(), offset, dtype };
        let fields = fields.into_iter().map(field).collect();
        Self::Record(RecordType { fields, size: size_of::<R>(), align: align_of::<R>() })
    }

    /// The size of one element in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Number(number) => number.size(),
            Self::Text(len) => 4 * len,
            Self::SubArray(item, len) => item.size() * len,
            Self::Record(record) => record.size,
        }
    }

    /// The alignment of an element in bytes.
    pub fn align(&self) -> usize {
        match self {
            Self::Number(number) if number.is_complex() => number.size() / 2,
            Self::Number(number) => number.size(),
            Self::Text(_) => 4,
            Self::SubArray(item, _) => item.align(),
            Self::Record(record) => record.align,
        }
    }

    /// Whether the two are equal but for alignment, which files and other libraries do not record.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::SubArray(ours, len), Self::SubArray(theirs, other_len)) => {
                len == other_len && ours.has_layout_of(theirs)
            }
            (Self::Record(ours), Self::Record(theirs)) => {
                let alike = |(a, b): (&FieldType, &FieldType)| {
                    (&a.name, a.offset) == (&b.name, b.offset) && a.dtype.has_layout_of(&b.dtype)
                };
                (ours.size, ours.fields.len()) == (theirs.size, theirs.fields.len())
                    && ours.fields.iter().zip(&theirs.fields).all(alike)
            }
            _ => self == other,
        }
    }

    /// What is left once sub-arrays are peeled off.
    pub fn item(&self) -> &Self {
        if let Self::SubArray(item, _) = self { item.item() } else { self }
    }

    /// The extents of nested sub-arrays, outermost first. Other types have none.
    pub fn sub_shape(&self) -> Vec<usize> {
        match self {
            Self::SubArray(item, len) => [*len].into_iter().chain(item.sub_shape()).collect(),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(number.name()),
            Self::Text(len) => write!(f, "Text<{len}>"),
            Self::SubArray(item, len) => write!(f, "[{item}; {len}]"),
            Self::Record(record) => {
                let fields: Vec<_> = record
                    .fields
                    .iter()
                    .map(|field| std::format!("{}: {}", field.name, field.dtype))
                    .collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}
