//! The entry points. Each only widens its integers and calls its body.

use std::fmt::Write;

use crate::linking::symbol;
use crate::table::{Family, Form, Function, Parameter, Passing};

/// The text of a module.
pub fn entry_points() -> String {
    let (mut text, mut constants) = (String::new(), String::new());
    for family in crate::families() {
        for (name, value) in family.groups.iter().flat_map(|group| &group.values) {
            writeln!(constants, "pub const {name}: std::ffi::c_int = {value};").unwrap();
        }
        for function in &family.functions {
            let widths: &[u8] = if function.has_widths() { &[32, 64] } else { &[32] };
            text.extend(widths.iter().map(|&bits| entry_point(&family, function, bits)));
        }
    }
    format!("{text}pub mod constants {{\n{constants}}}\n")
}

fn entry_point(family: &Family, function: &Function, bits: u8) -> String {
    let rust = |kind: &str| match kind.strip_suffix('*') {
        Some(target) => format!("*mut {}", family.type_of(function, target)[1]),
        None => family.type_of(function, kind)[1].clone(),
    };
    let (mut declarations, mut conversions) = (Vec::new(), String::new());
    for &Parameter { ref name, ref kind, passing, is_const, is_declared } in &function.parameters {
        let is_read = passing == Passing::Value && function.form != Form::C && is_declared;
        let pointers = match passing {
            Passing::Value if !is_read => "",
            Passing::Indirect => "*mut *mut ",
            _ if is_const || is_read => "*const ",
            _ => "*mut ",
        };
        declarations.push(format!("{name}: {pointers}{}", rust(kind)));
        let value = if is_read { format!("*{name}") } else { name.clone() };
        let converted = match (kind.as_str(), passing) {
            ("Int", Passing::Value) => format!("{value} as isize"),
            ("Int", Passing::Indirect) => format!("IntsPlace::new({value})"),
            ("Int", _) => format!("Ints::new({value})"),
            _ => value,
        };
        write!(conversions, "let {name} = {converted}; ").unwrap();
    }
    let names: Vec<_> = function.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let mut body = if function.body.contains('(') {
        function.body.clone()
    } else {
        format!("{}({})", function.body, names.join(", "))
    };
    if function.is_status {
        body += ".err().unwrap_or(0)";
    }
    let (result, cast) = if matches!(&*function.result, "void" | "Message") {
        ("()".into(), "")
    } else {
        (rust(&function.result), " as _")
    };
    let [scalar, real, complex] = ["T", "R", "C"].map(rust);
    let types = format!("type T = {scalar}; type R = {real}; type C = {complex}; type I = i{bits};");
    let local = |text: &str| {
        if text == "I" || text.ends_with(" I") { format!("{}i{bits}", &text[..text.len() - 1]) } else { text.into() }
    };
    let (declarations, result) =
        (declarations.iter().map(|text| local(text)).collect::<Vec<_>>().join(", "), local(&result));
    let symbol = symbol(function, bits);
    // A body that knows its name may call the program's xerbla, which may throw.
    let (abi, types) = match body.contains("NAME") {
        true => ("C-unwind", format!("{types} const NAME: &str = {:?};", function.name)),
        false => ("C", types),
    };
    format!(
        "#[unsafe(export_name = \"{symbol}\")] unsafe extern \"{abi}\" fn _{symbol}({declarations}) -> {result} \
         {{ {types} unsafe {{ {conversions}({body}){cast} }} }}\n"
    )
}
