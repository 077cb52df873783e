//! The spellings of each function, and the stubs that choose between its two integer widths.

use std::collections::BTreeSet;

use crate::table::{Form, Function};

/// The stubs of `libtenon.so` have the numbers below this, and a verdict has room for 4096 more.
const FIRST_STUB: usize = 3 << 12;

/// The name of the code itself. It is not exported.
pub fn symbol(function: &Function, bits: u8) -> String {
    format!("tenon_{}{bits}_{}", if function.form == Form::C { "c" } else { "f" }, function.name)
}

/// With `suffix` after the name.
fn spellings(function: &Function, suffix: &str) -> Vec<String> {
    let name = function.name.clone() + suffix;
    let (lower, upper) = (name.to_lowercase(), name.to_uppercase());
    // Intel's compilers call MKL's DFTI module without underscores, and without the lengths that strings need.
    let is_bare = (name.starts_with("dfti_") && !name.ends_with("_chars")) || name.starts_with("MKL_Set_");
    match function.form {
        Form::C => vec![name],
        Form::Fortran if !is_bare => vec![lower + "_", upper.clone() + "_", upper],
        Form::Fortran | Form::References => vec![lower.clone(), lower + "_", upper.clone() + "_", upper],
    }
}

/// The stubs' assembly, a linker script of aliases, and the list of exports.
pub fn files() -> Vec<(String, String)> {
    let macros = if cfg!(target_arch = "aarch64") {
        include_str!("../../../build/stubs_aarch64.s")
    } else {
        include_str!("../../../build/stubs_x86_64.s")
    };
    let (mut stubs, mut records) = (format!(".set OUTSIDE_LIBTENON, 1\n{macros}"), Vec::new());
    let (mut aliases, mut exports) = (String::new(), BTreeSet::new());
    for family in crate::families() {
        for function in &family.functions {
            let (plain, narrow) = (spellings(function, ""), symbol(function, 32));
            let (mut usual, mut wide) = (narrow.clone(), narrow.clone());
            if function.has_widths() {
                (usual, wide) = (plain[0].clone(), symbol(function, 64));
                stubs += &format!("stub {usual}, {}, {narrow}, {wide}\n", 4 * (FIRST_STUB + records.len()));
                records.push(plain.join(" "));
            }
            aliases += &format!("EXTERN({narrow} {wide})\n");
            let wide_names = if family.has_wide_names { spellings(function, "_64") } else { Vec::new() };
            for (name, target) in
                plain.into_iter().map(|name| (name, &usual)).chain(wide_names.into_iter().map(|name| (name, &wide)))
            {
                if name != *target {
                    aliases += &format!("\"{name}\" = \"{target}\";\n");
                }
                assert!(exports.insert(name.clone()), "{name} is declared twice");
            }
        }
    }
    assert!(records.len() <= 1 << 12, "there are too many stubs");
    // As `build/stubs.rs` describes them, for stubs that ask only about the width.
    stubs += &format!(".section .rodata\n.p2align 2\n.Loffsets:\n.set .Lrecords, .Loffsets - {}\n", 4 * FIRST_STUB);
    stubs.extend((0..records.len()).map(|index| format!(".long .Lrecord{index} - .Lrecords\n")));
    stubs
        .extend(records.iter().enumerate().map(|(index, names)| format!(".Lrecord{index}: .asciz \"\\001{names}\"\n")));
    let exports =
        format!("{{ global:\n{}local: *; }};\n", exports.iter().map(|name| format!("{name};\n")).collect::<String>());
    [("stubs.s", stubs), ("aliases.ld", aliases), ("exports.map", exports)]
        .map(|(name, text)| (name.into(), text))
        .into()
}
