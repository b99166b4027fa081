//! Elements as NumPy prints them: all of an array's alike, so that they line up.

use ndcuda_device::dtype::{DType, FieldType};
use ndcuda_device::kernel::{Number, c128};
use ndcuda_device::number::{NumberType, Wide};

/// An array, or a sub-array, of more elements shows only `EDGE` at each end of each axis.
pub const THRESHOLD: usize = 1000;
pub const EDGE: usize = 3;

/// The most digits after the point.
const PRECISION: usize = 8;

/// The text of each element, given its bytes. Unless `padded`, they are spelt as scalars.
pub fn of(dtype: &DType, elements: &[&[u8]], padded: bool) -> Vec<String> {
    match dtype {
        DType::Number(number) => numbers(*number, elements, padded),
        DType::SubArray(..) => sub_arrays(dtype, elements, padded, count(dtype) > THRESHOLD),
        DType::Record(record) => {
            let column = |FieldType { offset, dtype, .. }: &FieldType| {
                of(
                    dtype,
                    &elements.iter().map(|element| &element[*offset..][..dtype.size()]).collect::<Vec<_>>(),
                    padded,
                )
            };
            let columns: Vec<_> = record.fields.iter().map(column).collect();
            let row = |k: usize| {
                columns.iter().map(|column| column.get(k).map_or("[]", |word| word)).collect::<Vec<_>>()
            };
            (0..elements.len()).map(|k| crate::error::Tuple(&row(k)).to_string()).collect()
        }
        _ => elements.iter().map(|element| quoted(&text(element))).collect(),
    }
}

/// The elements of a sub-array, of any rank.
fn count(dtype: &DType) -> usize {
    if let DType::SubArray(item, len) = dtype { len * count(item) } else { 1 }
}

fn sub_arrays(dtype: &DType, elements: &[&[u8]], padded: bool, large: bool) -> Vec<String> {
    let DType::SubArray(item, len) = dtype else { return of(dtype, elements, padded) };
    let cut = large && *len > 2 * EDGE;
    let shown = Vec::from_iter((0..*len).filter(|&index| !cut || index < EDGE || index >= len - EDGE));
    let items = Vec::from_iter(
        elements
            .iter()
            .flat_map(|element| shown.iter().map(|index| &element[index * item.size()..][..item.size()])),
    );
    let list = |words: &[String]| match cut {
        true => format!("[{}, ..., {}]", words[..EDGE].join(", "), words[EDGE..].join(", ")),
        false => format!("[{}]", words.join(", ")),
    };
    sub_arrays(item, &items, padded, large).chunks(shown.len().max(1)).map(list).collect()
}

/// As Python's `repr`.
fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let letter = |letter: char| match letter {
        '\'' | '"' if letter != quote => letter.to_string(),
        '\t' | '\n' | '\r' | '\\' | '\'' => letter.escape_default().to_string(),
        _ if letter.is_control() => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("{quote}{}{quote}", text.chars().map(letter).collect::<String>())
}

/// What a `Text` says, given its bytes.
pub fn text(element: &[u8]) -> String {
    let letter =
        |point| char::from_u32(bytemuck::pod_read_unaligned(point)).unwrap_or(char::REPLACEMENT_CHARACTER);
    element.chunks(4).map(letter).collect::<String>().trim_end_matches('\0').to_owned()
}

fn numbers(number: NumberType, elements: &[&[u8]], padded: bool) -> Vec<String> {
    macro_rules! by_type {
        ($($variant:ident $type:ty, $name:literal;)*) => {
            match number {$(NumberType::$variant => (
                elements.iter().map(|bytes| bytemuck::pod_read_unaligned::<$type>(bytes).to_wide()).collect::<Vec<_>>(),
                (|value| value.convert::<$type>().convert()) as fn(f64) -> f64,
            )),*}
        };
    }
    let (values, round) = ndcuda_device::with_number_types!(by_type);
    let parts =
        |part: fn(c128) -> f64| values.iter().map(|&value| part(c128::from_wide(value))).collect::<Vec<_>>();
    let word = |value: &Wide| match *value {
        Wide::Signed(value) => value.to_string(),
        Wide::Unsigned(value) if number != NumberType::Bool => value.to_string(),
        _ => (if *value == Wide::Unsigned(0) { "False" } else { "True" }).to_owned(),
    };
    match number {
        NumberType::Bool => {
            values.iter().map(|value| format!("{:>1$}", word(value), 5 * usize::from(padded))).collect()
        }
        _ if number.is_integer() => {
            let width = values.iter().map(|value| word(value).len()).max().unwrap_or(0);
            values.iter().map(|value| format!("{:>width$}", word(value))).collect()
        }
        _ if !padded => {
            values.iter().map(|&value| scalar(c128::from_wide(value), number.is_complex(), round)).collect()
        }
        _ if number.is_complex() => {
            let imaginary = floats(&parts(|value| value.im), round, "+");
            let join =
                |(re, im): (String, &String)| format!("{re}{}j{}", im.trim_end(), &im[im.trim_end().len()..]);
            floats(&parts(|value| value.re), round, "").into_iter().zip(&imaginary).map(join).collect()
        }
        _ => floats(&parts(|value| value.re), round, ""),
    }
}

/// The size from which floats get an exponent: `widest` for `f64`, and less where that would show digits that the
/// type lacks.
fn cutoff(round: fn(f64) -> f64, widest: f64) -> f64 {
    [1e3, 1e6].into_iter().find(|power| round(1.0 + 0.05 / power) == 1.0).unwrap_or(widest)
}

/// A float or complex number alone, with the fewest digits that give it back.
fn scalar(value: c128, complex: bool, round: fn(f64) -> f64) -> String {
    let spell = |part: f64, point: &str| {
        let mut spellings = (0..).map(|digits| format!("{part:.digits$e}"));
        let gives_back =
            |text: &String| !part.is_finite() || text.parse().is_ok_and(|back| round(back) == part);
        let shortest = spellings.find(gives_back).unwrap_or_default();
        match (shortest.split_once('e'), shortest.parse::<f64>()) {
            (Some(_), Ok(short)) if part == 0.0 || (1e-4..cutoff(round, 1e16)).contains(&part.abs()) => {
                format!("{short}{}", if short.fract() == 0.0 { point } else { "" })
            }
            (Some((digits, exponent)), _) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
            _ => shortest.to_lowercase(),
        }
    };
    let imaginary = spell(value.im, "");
    match complex {
        false => spell(value.re, ".0"),
        true if value.re.to_bits() == 0 => format!("{imaginary}j"),
        true => format!(
            "({}{}{imaginary}j)",
            spell(value.re, ""),
            if imaginary.starts_with('-') { "" } else { "+" }
        ),
    }
}

/// `round` narrows a value to its type, and `plus` is the sign of those that are not negative.
fn floats(values: &[f64], round: fn(f64) -> f64, plus: &str) -> Vec<String> {
    let sizes = || values.iter().map(|value| value.abs()).filter(|size| size.is_finite() && *size != 0.0);
    let (largest, smallest) = (sizes().fold(0.0, f64::max), sizes().fold(f64::INFINITY, f64::min));
    let scientific =
        largest >= cutoff(round, 1e8) || smallest < round(1e-4) || round(largest / smallest) > 1e3;

    let sign = |value: f64| if value.is_sign_negative() && !value.is_nan() { "-" } else { plus };
    let spell = |size: f64, digits: usize| {
        if scientific { format!("{size:.digits$e}") } else { format!("{size:.digits$}") }
    };
    // The fewest digits after the point that give the value back, or else as many as are not trailing zeros.
    let digits = |size: f64| {
        let exact =
            (0..PRECISION).find(|&digits| spell(size, digits).parse().is_ok_and(|back| round(back) == size));
        let zeros = || {
            spell(size, PRECISION)
                .split('e')
                .next()
                .map_or(0, |text| text.len() - text.trim_end_matches('0').len())
        };
        exact.unwrap_or_else(|| PRECISION - zeros())
    };
    let most = sizes().map(digits).max().unwrap_or(0);

    // Each value's text before its point, between that and any exponent, and the exponent.
    let split = |&value: &f64| {
        let text = spell(value.abs(), if scientific { most } else { digits(value.abs()) });
        let (number, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        (format!("{}{whole}", sign(value)), fraction.to_owned(), exponent.parse::<i32>().unwrap_or(0))
    };
    let finite = || values.iter().filter(|value| value.is_finite()).map(split);
    let exponent_width = finite().map(|part| part.2.unsigned_abs().to_string().len()).fold(2, usize::max) + 1;
    let right = 1 + most + if scientific { 1 + exponent_width } else { 0 };
    let special = |value: f64| format!("{}{}", sign(value), if value.is_nan() { "nan" } else { "inf" });
    let specials = values
        .iter()
        .filter(|value| !value.is_finite())
        .map(|&value| special(value).len().saturating_sub(right));
    let left = finite().map(|part| part.0.len()).chain(specials).max().unwrap_or(0);

    let word = |value: &f64| match split(value) {
        _ if !value.is_finite() => format!("{:>1$}", special(*value), left + right),
        (whole, fraction, exponent) if scientific => {
            format!("{whole:>left$}.{fraction}e{exponent:+0exponent_width$}")
        }
        (whole, fraction, _) => format!("{whole:>left$}.{fraction:most$}"),
    };
    values.iter().map(word).collect()
}
