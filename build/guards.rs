//! Puts a guard in front of each reference routine that iterates on a matrix, or answers a size in single precision.
//!
//! A guard is a line of C that lists its arguments with a letter for the role of each. `src/abi/guards.rs` does the rest,
//! and `src/abi/stein.rs` mends the failures of `stein`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::names::Routine;
use crate::tools::{self, Result};

const SIGNATURES: &str = "include/tenon/lapack_routines.h";
/// Without their precision. A NaN can keep these busy for minutes, or for ever.
const ITERATING: &str = "geev geevx gees geesx ggev ggev3 ggevx gges gges3 ggesx gelss gesvdx bdsvdx \
    stev stevd stevr stevx stegr stemr stebz steqr sterf pteqr";
/// The same for a kind of matrix, followed by one of `HERMITIAN_PROBLEMS`.
const HERMITIAN_KINDS: [&str; 6] = ["sy", "he", "sp", "hp", "sb", "hb"];
const HERMITIAN_PROBLEMS: [&str; 2] = ["ev", "gv"];
const REPAIRED: &str = "stein";

pub const PROLOGUE: &str = "\
_Bool tenon_guard_admits(const char *roles, int precision, int width, void *const *arguments);
void tenon_guard_rounds_up(const char *roles, int width, void *const *arguments);
void tenon_guard_repairs_vectors(int precision, int width, void *const *arguments);
";

pub struct Guard {
    pub name: String,
    /// As `src/abi/guards.rs` lists them.
    roles: String,
    /// How many arguments are letters, each of which has a hidden length.
    letters: usize,
}

/// The guards for all that is not `native`.
pub fn read(native: &BTreeSet<Routine>) -> Result<Vec<Guard>> {
    tools::watch(Path::new(SIGNATURES));
    let header = tools::read(Path::new(SIGNATURES))?.split_whitespace().collect::<Vec<_>>().join(" ");
    let guards = header.split("TENON_LAPACK(void, ").skip(1).filter_map(|entry| {
        let (name, rest) = entry.split_once(',')?;
        let parameters = rest.split_once('(')?.1.split_once(')')?.0.split(", ");
        Guard::new(name, &parameters.map(Parameter::new).collect::<Vec<_>>())
    });
    let guards: Vec<_> = guards.filter(|guard| !native.contains(&Routine::Fortran(guard.name.clone()))).collect();
    if guards.is_empty() { Err(format!("{SIGNATURES} lists no routine; run `make headers`")) } else { Ok(guards) }
}

/// The name that the reference's own code goes by.
pub fn archived(name: &str, width: u8) -> String {
    format!("tenon_archive_{name}_{width}")
}

struct Parameter<'a> {
    kind: &'a str,
    name: &'a str,
}

impl<'a> Parameter<'a> {
    fn new(text: &'a str) -> Self {
        let (kind, name) = text.rsplit_once(' ').unwrap_or_default();
        Self { kind, name: name.trim_start_matches('*') }
    }

    fn is_size_of_workspace(&self) -> bool {
        ["lwork", "lrwork", "liwork", "lcwork", "tsize", "nzc"].contains(&self.name)
    }

    /// Its role in the check of the input of the routine `stem`. `has_range` if that finds only some values.
    fn role(&self, stem: &str, has_range: bool) -> char {
        let is_input = self.kind.starts_with("const");
        match self.name {
            "n" => 'n',
            "m" if is_input => 'm',
            "m" | "sdim" | "ns" | "rank" => 'c',
            "uplo" => 'u',
            "kd" | "ka" | "kb" => 'k',
            "b" if stem == "gelss" => '.',
            "a" | "b" => 'A',
            "ap" | "bp" => 'P',
            "ab" | "bb" => 'B',
            "d" => 'D',
            "e" => 'E',
            "w" | "wr" | "wi" | "alpha" | "alphar" | "alphai" | "beta" | "s" if !has_range => {
                if self.kind.contains("complex") { 'v' } else { 'r' }
            }
            _ => '.',
        }
    }
}

impl Guard {
    fn new(name: &str, parameters: &[Parameter]) -> Option<Self> {
        let stem = &name[1..];
        let problem = HERMITIAN_KINDS.iter().find_map(|kind| stem.strip_prefix(kind)).unwrap_or_default();
        let iterates = ITERATING.split_whitespace().any(|each| each == stem)
            || HERMITIAN_PROBLEMS.iter().any(|each| problem.starts_with(each));
        let has_range = parameters.iter().any(|parameter| parameter.name == "range");
        let role = |(index, parameter): (usize, &Parameter)| match parameter {
            Parameter { name: "info", .. } => 'i',
            _ if parameter.is_size_of_workspace() => 'l',
            Parameter { kind: "float" | "lapack_complex_float", .. }
                if parameters.get(index + 1).is_some_and(Parameter::is_size_of_workspace) =>
            {
                'w'
            }
            _ if iterates => parameter.role(stem, has_range),
            _ => '.',
        };
        let roles: String = parameters.iter().enumerate().map(role).collect();
        let letters = parameters.iter().filter(|parameter| parameter.kind.ends_with("char")).count();
        let is_needed = iterates || roles.contains('w') || stem == REPAIRED;
        (roles.contains('i') && is_needed).then(|| Self { name: name.into(), roles, letters })
    }

    pub fn source(&self, width: u8) -> String {
        let Self { name, roles, letters } = self;
        let names: Vec<_> = (0..roles.len()).map(|index| format!("a{index}")).collect();
        let (list, typed, inner) = (names.join(", "), names.join(", void *"), archived(name, width));
        let (lengths, ones, precision) = (", unsigned long".repeat(*letters), ", 1".repeat(*letters), &name[..1]);
        let afterwards = match &name[1..] {
            REPAIRED => format!("tenon_guard_repairs_vectors('{precision}', {width}, all)"),
            _ => format!("tenon_guard_rounds_up(\"{roles}\", {width}, all)"),
        };
        format!(
            "void {inner}(void *{typed}{lengths});\n\
             void {name}_{width}_(void *{typed}) {{ void *all[] = {{{list}}}; \
             if (tenon_guard_admits(\"{roles}\", '{precision}', {width}, all)) {{ \
             {inner}({list}{ones}); {afterwards}; }} }}\n"
        )
    }
}
