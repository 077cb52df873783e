//! A family's Fortran module, or FFTW's two files to include.

use crate::c_header::{NOTICE, comment, filled, listed};
use crate::table::{Family, Form, Fortran, Function, Parameter, Passing};

fn statement(pieces: Vec<String>) -> String {
    filled(pieces, ["    ", "        "]).join(" &\n")
}

fn declaration(family: &Family, function: &Function, parameter: &Parameter) -> String {
    let (kind, is_bound) = (&family.type_of(function, &parameter.kind)[2], function.form == Form::C);
    let (kind, more) = match (parameter.passing, parameter.kind.as_str()) {
        (Passing::Indirect, _) => ("type(c_ptr)", ""),
        (_, "void" | "FILE") if is_bound => ("type(c_ptr)", ", value"),
        (_, "void") if parameter.name == "pt" => ("type(MKL_PARDISO_HANDLE)", ", dimension(*)"),
        (_, "char") if is_bound => ("character(c_char)", ", dimension(*)"),
        (Passing::Value, _) if is_bound => (kind.as_str(), ", value"),
        (Passing::Value | Passing::One, _) | (_, "char") => (kind.as_str(), ""),
        (Passing::Array, _) => (kind.as_str(), ", dimension(*)"),
    };
    format!("      {kind}{more} :: {}", parameter.name)
}

fn interface(family: &Family, function: &Function) -> Vec<String> {
    let parameters: Vec<_> = function.parameters.iter().filter(|parameter| parameter.is_declared).collect();
    let (name, word) = (&function.name, if function.result == "void" { "subroutine" } else { "function" });
    let binding = if function.form == Form::C { format!(")\nbind(c, name='{name}')") } else { ")".into() };
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.clone()).collect();
    let mut lines = comment(&function.doc, "    ! ");
    lines.extend([statement(listed(&format!("{word} {name}("), &names, &binding)), "      import".into()]);
    if function.result.ends_with('*') {
        lines.push(format!("      type(c_ptr) :: {name}"));
    } else if function.result != "void" {
        lines.push(format!("      {} :: {name}", family.type_of(function, &function.result)[2]));
    }
    lines.extend(parameters.iter().map(|parameter| declaration(family, function, parameter)));
    lines.push(format!("    end {word}"));
    lines
}

fn interfaces(family: &Family, is_wanted: impl Fn(&&Function) -> bool) -> Vec<String> {
    let functions: Vec<_> = family.functions.iter().filter(is_wanted).collect();
    let block = |group: &[&Function]| {
        let opening = format!("  interface {}", group[0].generic.as_deref().unwrap_or("")).trim_end().to_owned();
        let bodies = group.iter().flat_map(|function| interface(family, function));
        [opening].into_iter().chain(bodies).chain(["  end interface".into()]).collect::<Vec<_>>()
    };
    functions.chunk_by(|one, other| one.generic == other.generic).flat_map(block).collect()
}

pub fn files(family: &Family) -> Vec<(String, String)> {
    let opening = format!("! {}, in libtenon_mkl.so.\n! {NOTICE}", family.subject);
    let values = || family.groups.iter().flat_map(|group| &group.values);
    let text = |parts: &[Vec<String>]| parts.concat().join("\n") + "\n";
    let own: Vec<_> = family.fortran_text.iter().map(|line| format!("  {line}")).collect();
    let constants =
        |kind: &str| values().map(|(name, value)| format!("  {kind}, parameter :: {name} = {value}")).collect();
    match family.fortran {
        Fortran::None => Vec::new(),
        Fortran::Module(name) => {
            // Only a family whose every integer has the caller's width takes its constants so.
            let kind = if family.has_wide_names { "integer(c_int)" } else { "integer" };
            let head = vec![opening, format!("module {name}\n  use, intrinsic :: iso_c_binding\n  implicit none")];
            let functions = interfaces(family, |function| function.form != Form::C);
            vec![(format!("{name}.f90"), text(&[head, constants(kind), own, functions, vec!["end module".into()]]))]
        }
        Fortran::Includes(name) => {
            let fixed = values()
                .map(|(name, value)| format!("      INTEGER {name}\n      PARAMETER ({name}={value})"))
                .collect();
            let functions = interfaces(family, |function| function.form == Form::C);
            vec![
                (format!("{name}.f"), text(&[vec![opening.clone()], fixed])),
                (format!("{name}.f03"), text(&[vec![opening], constants("integer(c_int)"), own, functions])),
            ]
        }
    }
}
