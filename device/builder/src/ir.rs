//! Edits to rustc's unoptimised LLVM IR, for what Rust has no way to say.

use std::fmt::Write;

/// What the macros' exported functions start with.
const ENTRY_PREFIX: &str = "@ndcuda_entry_";
/// What the kernels made from them start with.
pub const KERNEL_PREFIX: &str = "ndcuda_kernel_";
const STATIC_SHARED: &str = "@ndcuda_static_shared(";

/// Library functions, by part of their mangled names, and the GPU's own versions of them.
const REPLACEMENTS: [(&str, &str); 3] = [
    ("9panicking18panic_bounds_check", "@ndcuda_bounds_check"),
    ("4arch19f32_to_f16_fallback", "@ndcuda_f32_to_f16"),
    ("4arch19f16_to_f32_fallback", "@ndcuda_f16_to_f32"),
];

const DECLARATIONS: &str = "
declare ptr @ndcuda_from_shared(ptr addrspace(3))
declare i16 @ndcuda_f32_to_f16(float)
declare float @ndcuda_f16_to_f32(i16)
";

/// Returns the edited module and the names of its kernels.
pub fn prepare(module: &str) -> (String, Vec<String>) {
    let (mut edited, mut added, mut kernels) = (String::new(), String::new(), Vec::new());
    let replacement = |name| Some((name, REPLACEMENTS.iter().find(|(part, _)| str::contains(name, part))?.1));
    let replacements: Vec<_> = module.lines().filter_map(defined_name).filter_map(replacement).collect();
    let mut shared_variables = 0;
    for line in module.lines() {
        let mut line = line.to_owned();
        if let Some(name) = defined_name(&line) {
            if let Some(name) = name.strip_prefix(ENTRY_PREFIX) {
                kernels.push(format!("{KERNEL_PREFIX}{name}"));
                added += &kernel(name, &line);
            }
        } else if line.starts_with("attributes #") {
            line = attributes(&line);
        } else if line.starts_with(' ') && line.contains(STATIC_SHARED) {
            line = static_shared(&line, shared_variables, &mut added);
            shared_variables += 1;
        } else if let Some((name, replacement)) = replacements.iter().find(|(name, _)| line.contains(name)) {
            line = line.replace(name, replacement);
        }
        edited += &line;
        edited.push('\n');
    }
    (edited + &added + DECLARATIONS, kernels)
}

/// The `@name` of a function's first line.
fn defined_name(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("define ")?;
    rest[rest.find('@')?..].split('(').next()
}

/// A kernel that passes its parameter block to the entry point defined by `line`. The entry point
/// takes a reference, whose attributes give the block's size and alignment.
fn kernel(name: &str, line: &str) -> String {
    let (size, align) = (number_after(line, "dereferenceable("), number_after(line, " align "));
    format!(
        "define ptx_kernel void @{KERNEL_PREFIX}{name}(ptr byval([{size} x i8]) align {align} \"nvvm.grid_constant\" %block, \
         ptr addrspace(1) noalias readonly align 16 %origin, \
         ptr byval([24 x i8]) align 8 \"nvvm.grid_constant\" %tag) {{\n  \
         call void {ENTRY_PREFIX}{name}(ptr %block) alwaysinline\n  ret void\n}}\n"
    )
}

/// The gufunc variant that an entry point's name ends in, before its hash.
pub fn variant(name: &str) -> &str {
    name.rsplit('_').nth(1).unwrap_or_default()
}

pub fn number_after(text: &str, label: &str) -> usize {
    let digits =
        text.split_once(label).and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(1)
}

/// Edits a group of attributes, which belongs to functions if it names a target and otherwise to
/// calls. The target goes, because it would stop inlining in the pass that has none.
fn attributes(line: &str) -> String {
    let function = line.split_once(" \"target-cpu\"").map(|(rest, _)| format!("{rest} }}"));
    match function {
        // Inlining a panic down to the handler lets its formatting code be deleted.
        _ if line.contains(" noreturn") => {
            function.as_deref().unwrap_or(line).replace(" noinline", "").replacen("{ ", "{ alwaysinline ", 1)
        }
        // Any function may reach a barrier, until LLVM proves otherwise.
        Some(function) => function.replacen("{ ", "{ convergent ", 1),
        None => line.to_owned(),
    }
}

/// Replaces a call of `ndcuda_static_shared(size, align)` with the address of a new variable.
fn static_shared(line: &str, number: usize, definitions: &mut String) -> String {
    let (before, arguments) = line.split_once(STATIC_SHARED).unwrap_or_default();
    let mut numbers = arguments.split([' ', ',', ')']).filter_map(|word| word.parse::<usize>().ok());
    let (size, align) = (numbers.next().unwrap_or(0).max(1), numbers.next().unwrap_or(1));
    // An atomic on a byte works on the word around it.
    let (size, align, name) = (size.next_multiple_of(4), align.max(4), format!("@ndcuda_shared_{number}"));
    _ = writeln!(definitions, "{name} = internal addrspace(3) global [{size} x i8] undef, align {align}");
    format!("{before}@ndcuda_from_shared(ptr addrspace(3) {name})")
}
