//! Compiles known bytes of the argument block into a kernel.
//!
//! After each load from those bytes, a `mov` sets the register to the same value. The driver's
//! compiler then folds the branches and loops that depend on it. A load that is not recognised
//! still reads the real argument, so this can change only the speed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

pub fn apply<'a>(ptx: &'a str, bytes: &[(u16, u8)], registers: Option<u8>) -> Cow<'a, str> {
    if bytes.is_empty() {
        return ptx.into();
    }
    let known: BTreeMap<usize, u8> = bytes.iter().map(|&(offset, byte)| (offset.into(), byte)).collect();
    let (before, kernel) = ptx.split_at(ptx.find(".entry ").unwrap_or(0));
    let (kernel, after) = kernel.split_at(
        kernel
            .find(".func ")
            .map_or(kernel.len(), |next| kernel[..next].rfind('\n').map_or(0, |end| end + 1)),
    );
    let parameter =
        format!("{}_param_0", kernel.trim_start_matches(".entry ").split('(').next().unwrap_or_default());

    // The block is addressed by name, or through a register that is set to a place in it and to nothing else.
    let targets: Vec<_> =
        kernel.lines().filter_map(|line| line.split_once(',')?.0.split_whitespace().last()).collect();
    let mut bases = BTreeMap::from([(parameter.as_str(), 0)]);
    for line in kernel.lines() {
        let words = Vec::from_iter(line.split([',', ';', ' ', '\t']).filter(|word| !word.is_empty()));
        let (register, base, offset) = match words[..] {
            ["mov.b64", register, base] => (register, base, "0"),
            ["add.s64", register, base, offset] => (register, base, offset),
            _ => continue,
        };
        if let (Some(&start), Ok(offset)) = (bases.get(base), offset.parse::<usize>())
            && targets.iter().filter(|&&target| target == register).count() == 1
        {
            bases.insert(register, start + offset);
        }
    }

    let mut edited = before.to_owned();
    for line in kernel.lines() {
        _ = writeln!(edited, "{line}{}", moves(line, &bases, &known).unwrap_or_default());
    }
    if let (Some(registers), Some(body)) = (registers, edited[before.len()..].find('{')) {
        edited.insert_str(before.len() + body, &format!(".maxnreg {registers}\n"));
    }
    (edited + after).into()
}

/// The `mov`s that may follow a line such as `ld.param.v2.b32 {%r1, %r2}, [%rd1+8];`.
fn moves(line: &str, bases: &BTreeMap<&str, usize>, known: &BTreeMap<usize, u8>) -> Option<String> {
    let (kind, operands) = line.trim().strip_prefix("ld.param.")?.split_once(char::is_whitespace)?;
    let (registers, address) = operands.strip_suffix("];")?.split_once('[')?;
    let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
    let kind = kind.rsplit('.').next()?;
    let size = kind.strip_prefix(['b', 'u', 's'])?.parse::<usize>().ok()? / 8;
    let offset = bases.get(base)? + offset.parse::<usize>().ok()?;

    let mut moves = String::new();
    for (k, register) in
        registers.split([',', '{', '}', ' ', '\t']).filter(|word| !word.is_empty()).enumerate()
    {
        let bits = match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "%rs" => 16,
            "%r" => 32,
            "%rd" => 64,
            _ => return None,
        };
        let value = (0..size).rev().try_fold(0u64, |value, byte| {
            Some(value << 8 | u64::from(*known.get(&(offset + k * size + byte))?))
        });
        if let Some(mut value) = value {
            if kind.starts_with('s') {
                value = ((value << (64 - 8 * size)).cast_signed() >> (bits - 8 * size)).cast_unsigned()
                    >> (64 - bits);
            }
            _ = write!(moves, " mov.b{bits} {register}, {value};");
        }
    }
    Some(moves)
}

#[cfg(test)]
mod tests {
    #[test]
    fn sets_only_registers_that_hold_known_bytes_of_the_block() {
        let ptx = ".func f(.param .b32 f_param_0)\n{\n\tld.param.b32 %r1, [f_param_0];\n}\n.visible .entry k(.param .b8 k_param_0[16])\n{
\tmov.b64 \t%rd1, k_param_0;
\tmov.b64 \t%rd2, k_param_0;
\tadd.s64 \t%rd2, %rd2, 4;
\tld.param.v2.b32 \t{%r1, %r2}, [%rd1];
\tld.param.b8 \t%rs1, [k_param_0+5];
\tld.param.b32 \t%rd3, [%rd1+4];
\tld.param.b64 \t%rd4, [%rd1+4];
\tld.param.s8 \t%r4, [%rd1+12];
\tld.param.s16 \t%rd5, [%rd1+4];
\tadd.s64 \t%rd6, %rd1, 5;
\tld.param.b8 \t%rs2, [%rd6];
\tld.param.b32 \t%r3, [%rd2+4];\n}\n";
        let edited = super::apply(ptx, &[(4, 1), (5, 2), (6, 0), (7, 0), (12, 254)], Some(80));
        assert!(edited.contains("k_param_0[16])\n.maxnreg 80\n{"));
        let added: Vec<_> = edited.lines().filter_map(|line| Some(line.split_once("]; ")?.1)).collect();
        assert_eq!(
            added,
            [
                "mov.b32 %r2, 513;",
                "mov.b16 %rs1, 2;",
                "mov.b64 %rd3, 513;",
                "mov.b32 %r4, 4294967294;",
                "mov.b64 %rd5, 513;",
                "mov.b16 %rs2, 2;"
            ]
        );
    }
}
