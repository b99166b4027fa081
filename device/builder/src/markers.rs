//! Edits to one kernel's LLVM IR once it has been inlined, for what only then can be settled.

use std::fmt::Write;

use crate::ir::number_after;

/// The most static shared memory that `ptxas` allows, less room for our own.
const MAX_STATIC_SHARED: usize = (48 << 10) - 256;

const TAG_COPY: &str = "ptr addrspace(3) @ndcuda_tag_copy";

/// Replaces the calls that stand for something else; the device crate's `arch::gpu` declares them.
pub fn resolve(module: &str) -> String {
    let (mut edited, mut in_kernel, mut tag_is_copied) = (String::new(), false, false);
    // The result of the last `either`, and its second argument while that is still good.
    let mut fleeting: Option<(&str, &str)> = None;
    for line in module.lines() {
        let (result, instruction) = line.trim_start().split_once(" = ").unwrap_or(("", line));
        let call =
            |name: &str| instruction.split_once(name).filter(|_| line.starts_with(' ')).map(|(_, rest)| rest);
        fleeting = fleeting.filter(|_| instruction.starts_with("load ") || call("@llvm.assume(").is_some());
        if line.starts_with("define ") {
            in_kernel = line.contains(" ptx_kernel ");
        }
        // Only a kernel can name its parameters.
        let replacement = if call("@ndcuda_origin(").is_some() {
            let zero = r#"call ptr asm "mov.u64 $0, 0;", "=l"()"#;
            (if in_kernel { "addrspacecast ptr addrspace(1) %origin to ptr" } else { zero }).to_owned()
        } else if call("@ndcuda_tag(").is_some() {
            tag_is_copied |= !in_kernel;
            if in_kernel { alias("%tag") } else { format!("load ptr, {TAG_COPY}") }
        } else if let Some([lasting, second]) = call("@ndcuda_either(").and_then(two_pointers) {
            fleeting = Some((result, second));
            alias(lasting)
        } else {
            let nearer =
                fleeting.map(|(far, near)| line.replace(&format!("ptr {far},"), &format!("ptr {near},")));
            _ = writeln!(edited, "{}", nearer.as_deref().unwrap_or(line));
            continue;
        };
        if !result.is_empty() {
            _ = writeln!(edited, "  {result} = {replacement}");
        }
    }
    if tag_is_copied { copy_tag(&edited) } else { edited }
}

fn alias(pointer: &str) -> String {
    format!("getelementptr i8, ptr {pointer}, i64 0")
}

/// The values in the rest of a call, such as `ptr noundef %a, ptr %b)`.
fn two_pointers(arguments: &str) -> Option<[&str; 2]> {
    let (first, second) = arguments[..arguments.rfind(')')?].split_once(", ptr ")?;
    Some([first, second].map(|argument| argument.rsplit(' ').next().unwrap_or_default()))
}

/// Has each thread start by putting the tag's address in shared memory.
fn copy_tag(module: &str) -> String {
    let (mut edited, mut due) = (String::new(), false);
    for line in module.lines() {
        // The first instruction may come after a label.
        if due && line.starts_with(' ') {
            _ = writeln!(edited, "  store ptr %tag, {TAG_COPY}");
        }
        due =
            (due && !line.starts_with(' ')) || (line.starts_with("define ") && line.contains(" ptx_kernel "));
        _ = writeln!(edited, "{line}");
    }
    edited + "@ndcuda_tag_copy = internal addrspace(3) global ptr undef\n"
}

/// If the static shared arrays are more than `ptxas` allows, moves them to the start of dynamic shared
/// memory. Returns the module, and the bytes that a launch must add for them.
pub fn spill_shared(module: String) -> (String, usize) {
    let (mut places, mut end) = (Vec::new(), 0usize);
    for (name, definition) in module.lines().filter_map(|line| line.split_once(" = ")) {
        if name.starts_with("@ndcuda_shared_") && definition.contains(" x i8]") {
            let start = end.next_multiple_of(number_after(definition, " align "));
            end = start + number_after(definition, "global [");
            places.push((name, start));
        }
    }
    if end <= MAX_STATIC_SHARED {
        return (module, 0);
    }
    let end = end.next_multiple_of(16);
    places.push(("@ndcuda_dynamic", end));

    let mut edited = String::new();
    for line in
        module.lines().filter(|line| places.iter().all(|(name, _)| line.split(' ').next() != Some(name)))
    {
        let line =
            line.replace("%dynamic_smem_size;", &format!("%dynamic_smem_size; sub.u32 $0, $0, {end};"));
        for piece in line.split_inclusive([' ', ',', ')']) {
            let word = piece.trim_end_matches([' ', ',', ')']);
            match places.iter().find(|(name, _)| *name == word) {
                Some((_, start)) => {
                    let after = &piece[word.len()..];
                    _ = write!(
                        edited,
                        "getelementptr (i8, ptr addrspace(3) @ndcuda_all_shared, i64 {start}){after}"
                    );
                }
                None => edited += piece,
            }
        }
        edited.push('\n');
    }
    (edited + "@ndcuda_all_shared = external addrspace(3) global [0 x i8], align 256\n", end)
}

/// Lets the optimiser make threads reach a call by different paths.
pub fn diverge_freely(module: &str) -> String {
    let edited = |line: &str| match line.starts_with("attributes #") {
        true => line.replace(" convergent", " nounwind") + "\n",
        false => format!("{line}\n"),
    };
    module.lines().map(edited).collect()
}
