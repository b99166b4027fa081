//! NumPy's descriptions of element types, as files and the array interfaces spell them.

use ndcuda_device::dtype::{DType, FieldType, RecordType};
use ndcuda_device::number::NumberType;
use npyz::{DType as Descr, Endianness, Field, TypeChar, TypeStr};
use py_literal::Value;

use crate::error::{Result, Tuple, ensure, error};
use crate::raw::MAX_ITEM_SIZE;

/// The number types that NumPy has, by their letters.
const LETTERS: [(TypeChar, &[NumberType]); 5] = {
    use NumberType::*;
    [
        (TypeChar::Bool, &[Bool]),
        (TypeChar::Int, &[I8, I16, I32, I64]),
        (TypeChar::Uint, &[U8, U16, U32, U64]),
        (TypeChar::Float, &[F16, F32, F64]),
        (TypeChar::Complex, &[C64, C128]),
    ]
};

/// Reads a description. A field's title is dropped, and its name kept.
pub fn parse(mut literal: Value) -> Result<Descr> {
    fn drop_titles(literal: &mut Value) {
        let Value::List(fields) = literal else { return };
        for field in fields {
            if let Value::Tuple(parts) = field
                && let [name, inner, ..] = &mut parts[..]
            {
                if let Some([_title, plain]) = name.as_tuple().map(Vec::as_slice) {
                    *name = plain.clone();
                }
                drop_titles(inner);
            }
        }
    }
    drop_titles(&mut literal);
    Descr::parse(&literal.to_string()).map_err(|cause| error!(Type, "{cause}"))
}

/// The type that has the same layout, but for byte order.
pub fn to_dtype(descr: &Descr) -> Result<DType> {
    ensure!(!descr.uses_pickled_array(), Type, "it holds Python objects, which only Python can read");
    let size = descr.num_bytes().filter(|size| (1..=MAX_ITEM_SIZE).contains(size));
    let size = size.ok_or_else(|| error!(Type, "an element must be from 1 byte to 1 MiB"))?;
    match descr {
        Descr::Plain(plain) if plain.type_char() == TypeChar::UnicodeStr => Ok(DType::Text(size / 4)),
        Descr::Plain(plain) => {
            let mut types =
                LETTERS.iter().filter(|known| known.0 == plain.type_char()).flat_map(|known| known.1);
            let number = types.find(|number| number.size() == size);
            number
                .map(|&number| DType::Number(number))
                .ok_or_else(|| error!(Type, "NumPy's `{plain}` is no element type"))
        }
        Descr::Array(len, item) => Ok(DType::SubArray(to_dtype(item)?.into(), *len as usize)),
        Descr::Record(members) => {
            let field = |(offset, Field { name, dtype }): (usize, &Field)| {
                let dtype = to_dtype(dtype).map_err(|error| error.within(format!("field `{name}`")))?;
                Ok(FieldType { name: name.clone(), offset, dtype })
            };
            let fields = named(members).map(field).collect::<Result<Vec<_>>>()?;
            ensure!(!fields.is_empty(), Type, "NumPy's `|V{size}` is no element type");
            let align = fields.iter().map(|field| field.dtype.align()).max().unwrap_or(1);
            let aligned =
                size % align == 0 && fields.iter().all(|field| field.offset % field.dtype.align() == 0);
            Ok(DType::Record(RecordType { fields, size, align: if aligned { align } else { 1 } }))
        }
    }
}

/// A record's fields with their offsets, and without the nameless bytes that stand for padding.
pub fn named(members: &[Field]) -> impl Iterator<Item = (usize, &Field)> {
    let place = |end: &mut usize, field| Some((std::mem::replace(end, *end + size_of_field(field)), field));
    members.iter().scan(0, place).filter(|(_, field)| !is_padding(field))
}

fn is_padding(Field { name, dtype }: &Field) -> bool {
    name.is_empty() && matches!(dtype, Descr::Plain(plain) if plain.type_char() == TypeChar::RawData)
}

fn size_of_field(field: &Field) -> usize {
    field.dtype.num_bytes().unwrap_or(0)
}

/// Whether a type's bytes are in the opposite order to this machine's.
pub fn is_swapped(plain: &TypeStr) -> bool {
    ![Endianness::of_machine(), Endianness::Irrelevant].contains(&plain.endianness())
}

pub fn from_dtype(dtype: &DType) -> Result<Descr> {
    let order = Endianness::of_machine().to_str();
    match dtype {
        DType::Number(number) => {
            let letter = LETTERS.iter().find(|known| known.1.contains(number));
            let (letter, _) = letter.ok_or_else(|| error!(Type, "NumPy has no {dtype}: cast it to f32"))?;
            plain(if number.size() == 1 { "|" } else { order }, *letter, number.size())
        }
        DType::Text(len) => plain(order, TypeChar::UnicodeStr, *len),
        DType::SubArray(item, len) => Ok(Descr::Array(*len as u64, from_dtype(item)?.into())),
        DType::Record(RecordType { fields, size, .. }) => {
            let (mut members, ends) =
                (Vec::new(), fields.iter().skip(1).map(|field| field.offset).chain([*size]));
            let pad = |members: &mut Vec<Field>, len: usize| {
                let padding = (len > 0).then(|| plain("|", TypeChar::RawData, len)).transpose()?;
                members.extend(padding.map(|dtype| Field { name: String::new(), dtype }));
                Ok::<_, crate::Error>(())
            };
            pad(&mut members, fields.first().map_or(*size, |first| first.offset))?;
            for (FieldType { name, offset, dtype }, end) in fields.iter().zip(ends) {
                members.push(Field { name: name.clone(), dtype: from_dtype(dtype)? });
                pad(&mut members, end - offset - dtype.size())?;
            }
            Ok(Descr::Record(members))
        }
        _ => Err(error!(Type, "NumPy has no {dtype}")),
    }
}

fn plain(order: &str, letter: TypeChar, size: usize) -> Result<Descr> {
    format!("{order}{}{size}", letter.to_str()).parse().map(Descr::Plain).map_err(super::failed)
}

/// The Python literal for a type, as NumPy spells it.
pub fn literal(descr: &Descr) -> String {
    let field = |Field { name, dtype }: &Field| {
        let (mut item, mut shape) = (dtype, Vec::new());
        while let Descr::Array(len, inner) = item {
            shape.push(*len);
            item = inner;
        }
        let letter = |letter: char| match letter {
            '\'' | '\\' => format!("\\{letter}"),
            _ if letter.is_control() => format!("\\x{:02x}", u32::from(letter)),
            _ => letter.to_string(),
        };
        let shape = if shape.is_empty() { String::new() } else { format!(", {}", Tuple(&shape)) };
        format!("('{}', {}{shape})", name.chars().map(letter).collect::<String>(), literal(item))
    };
    match descr {
        Descr::Record(fields) => format!("[{}]", fields.iter().map(field).collect::<Vec<_>>().join(", ")),
        _ => descr.descr(),
    }
}
