//! Checks and repairs of LLVM's PTX.

/// A function that `ptx` calls but that neither it nor the driver defines.
pub fn unresolved(ptx: &str) -> Option<&str> {
    let declared =
        ptx.lines().filter_map(|line| line.strip_prefix(".extern .func")?.split_whitespace().last());
    declared.map(|name| name.trim_end_matches(['(', ')', ';'])).find(|&name| name != "vprintf")
}

/// Respells the two kinds of instruction that `ptxas` 13.0 is known to compile wrongly.
pub fn repair(ptx: &str) -> String {
    let repaired =
        |line| truncating_store(line).or_else(|| unpacking_move(line)).unwrap_or_else(|| line.to_owned());
    // Indentation is a tenth of the text that programs embed.
    ptx.lines().map(|line| repaired(line).trim_start().replace(" \t", " ") + "\n").collect()
}

/// Takes a register's upper half with a shift. In a loop, `ptxas` can lose an unpacking `mov` that
/// stands between two multiplications by constants.
fn unpacking_move(line: &str) -> Option<String> {
    let (before, rest) = line.split_once("mov.b")?;
    let (width, rest) = rest.split_once(char::is_whitespace)?;
    let (halves, rest) = rest.trim_start().strip_prefix('{')?.split_once("},")?;
    let ((low, high), (source, after)) = (halves.split_once(',')?, rest.split_once(';')?);
    let [low, high, source] = [low, high, source].map(str::trim);
    let half = width.parse::<usize>().ok().filter(|&width| width <= 64 && !high.contains([',', '_']))? / 2;
    let low = if low == "_" { String::new() } else { format!("cvt.u{half}.u{width} {low}, {source}; ") };
    let high = format!("shr.u{width} %upper, {source}, {half}; cvt.u{half}.u{width} {high}, %upper;");
    Some(format!("{before}{{ .reg .b{width} %upper; {low}{high} }}{after}"))
}

/// Makes explicit the truncation in a store of a register that is wider than the memory. LLVM's
/// registers are untyped, and if a float instruction last set one, `ptxas` takes such a store for a
/// conversion: it writes 2 for the low byte of 2.25.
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
        .then(|| format!("{{ {conversions}{instruction} {}], {values}; }}", address.trim()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn upper_halves_are_shifted_out() {
        let kept = "mov.b64 %rd1, {%r1, %r2};\nmov.b32 {%rs1, _}, %r1;\n";
        assert_eq!(super::repair(kept), kept);
        assert_eq!(
            super::repair("mov.b64 \t{_, %r1}, %rd2;"),
            "{ .reg .b64 %upper; shr.u64 %upper, %rd2, 32; cvt.u32.u64 %r1, %upper; }\n"
        );
        assert_eq!(
            super::repair("mov.b64  {lo,hi}, %rd2;"),
            "{ .reg .b64 %upper; cvt.u32.u64 lo, %rd2; shr.u64 %upper, %rd2, 32; cvt.u32.u64 hi, %upper; }\n"
        );
    }

    #[test]
    fn only_narrowing_stores_change() {
        let kept = "st.global.b64 [%rd1], %rd2;\nst.global.b8 [%rd1], 0;\nld.global.b8 %rd2, [%rd1];\n";
        assert_eq!(super::repair(kept), kept);
        assert_eq!(
            super::repair("\tst.shared.v2.b16 \t[%rd1+4], {%rs1, %r2};"),
            "{ .reg .b16 %narrow1; cvt.u16.u32 %narrow1, %r2; st.shared.v2.b16 [%rd1+4], {%rs1, %narrow1}; }\n"
        );
    }
}
