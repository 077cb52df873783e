//! Puts a guard in front of each reference routine that iterates on a matrix, answers a size in single precision, or
//! may need more workspace than 32 bits can count.
//!
//! A guard is a line of C that lists its arguments with a letter for the role of each. `src/abi/guards.rs` does the rest.

use std::collections::BTreeSet;
use std::path::Path;

use crate::names::Routine;
use crate::tools::{self, Result};

const SIGNATURES: &str = "include/tenon/lapack_routines.h";
/// Without their precision. A NaN can keep these busy for minutes, or for ever.
const ITERATING: &str = "geev geevx gees geesx ggev ggev3 ggevx gges gges3 ggesx gelss gesvdx bdsvdx gejsv gedmd gedmdq \
    stev stevd stevr stevx stegr stemr stebz steqr sterf pteqr";
/// The same for a kind of matrix, followed by one of `HERMITIAN_PROBLEMS`.
const HERMITIAN_KINDS: [&str; 6] = ["sy", "he", "sp", "hp", "sb", "hb"];
const HERMITIAN_PROBLEMS: [&str; 2] = ["ev", "gv"];
/// Their workspace grows like the product of two sizes.
const QUADRATIC: &str = "geevx geesx ggevx ggesx trsen tgsen tgsyl gesvdq gesvdx gelss gedmd gedmdq \
    getsqrhrt orgtsqr ungtsqr gemqr gemlq stevd spevd hpevd sbevd hbevd spgvd hpgvd sbgvd hbgvd";

pub const PROLOGUE: &str = "\
_Bool tenon_guard_admits(const char *roles, int precision, int width, void *const *arguments);
_Bool tenon_guard_fits(const char *name, const char *kinds, void *const *arguments, void wide(void *const *));
void tenon_guard_rounds_up(const char *roles, int width, void *const *arguments);
";

pub struct Guard {
    pub name: String,
    /// As `src/abi/guards.rs` lists them.
    roles: String,
    /// As `src/abi/guards/overflow.rs` lists them, if the routine needs that check.
    kinds: Option<String>,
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
        ["lwork", "lrwork", "liwork", "lcwork", "lzwork", "ltb", "tsize", "nzc"].contains(&self.name)
    }

    fn is_input(&self) -> bool {
        self.kind.starts_with("const")
    }

    /// Its kind in the check for overflow, between its neighbours.
    fn kind(&self, before: Option<&Self>, after: Option<&Self>) -> char {
        let is_integer = self.kind.ends_with("lapack_int") || self.kind.ends_with("lapack_logical");
        match (is_integer, self.is_input()) {
            (true, _) if self.is_size_of_workspace() && before.is_some_and(|array| !array.is_input()) => 'l',
            (true, true) if self.name == "select" => 'c',
            (true, true) if self.name == "n" => 'n',
            (true, true) => 'i',
            (true, false) => 'o',
            (false, false) if after.is_some_and(Self::is_size_of_workspace) => {
                if self.kind.ends_with("float") {
                    's'
                } else {
                    'd'
                }
            }
            _ => '.',
        }
    }

    /// Its role in the check of the input of the routine `stem`. `has_range` if that finds only some values.
    fn role(&self, stem: &str, has_range: bool) -> char {
        match self.name {
            "n" => 'n',
            "x" | "y" if stem == "gedmd" => 'A',
            "f" if stem == "gedmdq" => 'A',
            "k" if stem.starts_with("gedmd") => 'c',
            "b" | "w" | "s" if stem.starts_with("gedmd") => '.',
            "m" if self.is_input() => 'm',
            "m" | "sdim" | "ns" | "rank" => 'c',
            "uplo" => 'u',
            "kd" | "ka" | "kb" => 'k',
            "b" if stem == "gelss" => '.',
            "a" | "b" => 'A',
            "ap" | "bp" => 'P',
            "ab" | "bb" => 'B',
            "d" => 'D',
            "e" => 'E',
            "w" | "wr" | "wi" | "alpha" | "alphar" | "alphai" | "beta" | "s" | "sva" if !has_range => {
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
        let is_among = |stems: &str| stems.split_whitespace().any(|each| each == stem);
        let iterates = is_among(ITERATING) || HERMITIAN_PROBLEMS.iter().any(|each| problem.starts_with(each));
        let has_range = parameters.iter().any(|parameter| parameter.name == "range");
        let role = |(index, parameter): (usize, &Parameter)| match parameter {
            Parameter { name: "info", .. } if stem.starts_with("gedmd") => '2',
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
        let kind = |at: usize| parameters[at].kind(parameters.get(at.wrapping_sub(1)), parameters.get(at + 1));
        // Only the complex gejsv has a query.
        let is_quadratic = is_among(QUADRATIC) || ["cgejsv", "zgejsv"].contains(&name);
        let kinds = is_quadratic.then(|| (0..parameters.len()).map(kind).collect());
        let is_needed = iterates || roles.contains('w') || kinds.is_some();
        (roles.contains(['i', '2']) && is_needed).then(|| Self { name: name.into(), roles, kinds, letters })
    }

    pub fn source(&self, width: u8) -> String {
        let Self { name, roles, kinds, letters } = self;
        let names: Vec<_> = (0..roles.len()).map(|index| format!("a{index}")).collect();
        let (list, typed, inner) = (names.join(", "), names.join(", void *"), archived(name, width));
        let (lengths, ones, precision) = (", unsigned long".repeat(*letters), ", 1".repeat(*letters), &name[..1]);
        let (mut twin, mut fits) = (String::new(), String::new());
        if let Some(kinds) = kinds.as_ref().filter(|_| width == 32) {
            let (wide, capitals) = (archived(name, 64), name.to_uppercase());
            let spread = (0..roles.len()).map(|index| format!("all[{index}]")).collect::<Vec<_>>().join(", ");
            twin = format!(
                "void {wide}(void *{typed}{lengths});\n\
                 static void wide_{name}(void *const *all) {{ {wide}({spread}{ones}); }}\n"
            );
            fits = format!("tenon_guard_fits(\"{capitals}\", \"{kinds}\", all, wide_{name}) && ");
        }
        format!(
            "{twin}void {inner}(void *{typed}{lengths});\n\
             void {name}_{width}_(void *{typed}) {{ void *all[] = {{{list}}}; \
             if ({fits}tenon_guard_admits(\"{roles}\", '{precision}', {width}, all)) {{ \
             {inner}({list}{ones}); tenon_guard_rounds_up(\"{roles}\", {width}, all); }} }}\n"
        )
    }
}
