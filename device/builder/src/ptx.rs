//! Checks and repairs of LLVM's PTX.

/// A function that `ptx` calls but that neither it nor the driver defines.
pub fn unresolved(ptx: &str) -> Option<&str> {
    let declared =
        ptx.lines().filter_map(|line| line.strip_prefix(".extern .func")?.split_whitespace().last());
    declared.map(|name| name.trim_end_matches(['(', ')', ';'])).find(|&name| name != "vprintf")
}

/// Makes explicit the truncation in every store of a register that is wider than the memory.
///
/// LLVM's registers are untyped. If one was last set by a float instruction, `ptxas` 13.0 takes such
/// a store for a conversion, and writes 2 for the low byte of 2.25.
pub fn truncate_before_stores(ptx: &str) -> String {
    ptx.lines().map(|line| truncating_store(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn truncating_store(line: &str) -> Option<String> {
    let (instruction, operands) = line.trim().split_once(char::is_whitespace)?;
    let stored: usize = instruction.strip_prefix("st.")?.rsplit_once(".b")?.1.parse().ok()?;
    let (address, values) = operands.split_once("],")?;

    let (mut conversions, mut names) = (String::new(), Vec::new());
    for value in values.split([',', '{', '}', ';', ' ']).filter(|word| !word.is_empty()) {
        let widths = [("%rd", 64), ("%rs", 16), ("%r", 32)];
        match widths.into_iter().find(|(prefix, _)| value.starts_with(prefix)) {
            Some((_, width)) if width > stored => {
                let name = format!("%narrow{}", names.len());
                conversions +=
                    &format!(".reg .b{} {name}; cvt.u{stored}.u{width} {name}, {value}; ", stored.max(16));
                names.push(name);
            }
            _ => names.push(value.to_owned()),
        }
    }
    let values = if values.contains('{') { format!("{{{}}}", names.join(", ")) } else { names.concat() };
    (!conversions.is_empty())
        .then(|| format!("\t{{ {conversions}{instruction} {}], {values}; }}", address.trim()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_narrowing_stores_change() {
        let kept =
            "\tst.global.b64 \t[%rd1], %rd2;\n\tst.global.b8 \t[%rd1], 0;\n\tld.global.b8 \t%rd2, [%rd1];\n";
        assert_eq!(super::truncate_before_stores(kept), kept);
        assert_eq!(
            super::truncate_before_stores("\tst.shared.v2.b16 \t[%rd1+4], {%rs1, %r2};"),
            "\t{ .reg .b16 %narrow1; cvt.u16.u32 %narrow1, %r2; st.shared.v2.b16 [%rd1+4], {%rs1, %narrow1}; }\n"
        );
    }
}
