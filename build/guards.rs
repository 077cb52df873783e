//! Puts a guard in front of each reference routine that iterates on a matrix or answers a query for workspace.
//!
//! A guard is a line of C that lists its arguments, with a letter for each. `src/abi/guards` does the rest.

#[path = "../src/abi/guards/role.rs"]
mod role;

use std::collections::BTreeSet;
use std::path::Path;

use self::role::Role;
use crate::names::Routine;
use crate::tools::{self, Result};

const SIGNATURES: [&str; 2] = ["include/tenon/lapack_routines.h", "reference/undeclared.txt"];
/// Without their precision. A NaN can keep these busy for minutes, or for ever.
const ITERATING: &str = "geevx gees geesx gegs gegv ggev ggev3 ggevx gges gges3 ggesx gejsv gedmd gedmdq stegr pteqr";
/// The same for a kind of matrix, followed by one of `HERMITIAN_PROBLEMS`.
const HERMITIAN_KINDS: [&str; 6] = ["sy", "he", "sp", "hp", "sb", "hb"];
const HERMITIAN_PROBLEMS: [&str; 2] = ["ev", "gv"];
/// Their least workspace grows like the product of two sizes, so 32 bits may be unable to count it.
const QUADRATIC: &str = "geevx geesx ggevx ggesx trsen tgsen tgsna tgsyl gesvdq gedmd gedmdq getsqrhrt orgtsqr ungtsqr \
    orgtsqr_row ungtsqr_row gemqr gemlq latsqr laswlq lamtsqr lamswlq sbgvd hbgvd sbev_2stage hbev_2stage sbevd_2stage \
    hbevd_2stage sbevx_2stage hbevx_2stage sytrd_sb2st hetrd_hb2st sytrd_sy2sb hetrd_he2hb";

pub const PROLOGUE: &str = "\
_Bool tenon_guard_admits(const char *roles, int precision, int width, void *const *arguments);
_Bool tenon_guard_fits(const char *name, const char *kinds, void *const *arguments, void wide(void *const *));
void tenon_guard_amends(const char *kinds, void *const *arguments, void wide(void *const *));
";

pub struct Guard {
    pub name: String,
    /// The letter of each argument's [`Role`], if the routine iterates.
    roles: Option<String>,
    /// As `src/abi/guards/workspace.rs` lists them.
    kinds: String,
    /// How many arguments are letters, each of which has a hidden length.
    letters: usize,
}

/// The guards for all that is not `native`.
pub fn read(native: &BTreeSet<Routine>) -> Result<Vec<Guard>> {
    SIGNATURES.iter().for_each(|file| tools::watch(Path::new(file)));
    let header = SIGNATURES.iter().map(|file| tools::read(Path::new(file))).collect::<Result<String>>()?;
    let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
    let guards = header.split("TENON_LAPACK(void, ").skip(1).filter_map(|entry| {
        let (name, rest) = entry.split_once(',')?;
        let parameters = rest.split_once('(')?.1.split_once(')')?.0.split(", ");
        Guard::new(name, &parameters.map(Parameter::new).collect::<Vec<_>>())
    });
    let guards: Vec<_> = guards.filter(|guard| !native.contains(&Routine::Fortran(guard.name.clone()))).collect();
    if guards.is_empty() { Err("the headers list no routine; run `make headers`".into()) } else { Ok(guards) }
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
        ["lwork", "lrwork", "liwork", "lcwork", "lzwork", "lhous", "lhous2", "ltb", "tsize"].contains(&self.name)
    }

    fn is_input(&self) -> bool {
        self.kind.starts_with("const")
    }

    /// Its kind in the checks of workspace, between its neighbours.
    fn kind(&self, before: Option<&Self>, after: Option<&Self>) -> char {
        let is_integer = self.kind.ends_with("lapack_int") || self.kind.ends_with("lapack_logical");
        match (is_integer, self.is_input()) {
            (true, _) if self.is_size_of_workspace() && before.is_some_and(|array| !array.is_input()) => 'l',
            (true, true) if self.name == "select" => 'c',
            (true, true) if self.name == "n" => 'n',
            (true, true) if self.name.contains("piv") => 'o',
            (true, false) if ["ifst", "ilst"].contains(&self.name) => 'i',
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
    fn role(&self, stem: &str, has_range: bool) -> Option<Role> {
        Some(match self.name {
            "info" if stem.starts_with("gedmd") => Role::SvdInfo,
            "info" => Role::Info,
            "jobvs" if stem.starts_with("gees") => Role::AdmitsInfinity,
            _ if self.is_size_of_workspace() => Role::WorkspaceSize,
            "n" => Role::Columns,
            "x" | "y" if stem == "gedmd" => Role::Full,
            "f" if stem == "gedmdq" => Role::Full,
            "k" if stem.starts_with("gedmd") => Role::Count,
            "b" | "w" | "s" if stem.starts_with("gedmd") => return None,
            "m" if self.is_input() => Role::Rows,
            "m" | "sdim" => Role::Count,
            "uplo" => Role::Triangle,
            "kd" | "ka" | "kb" => Role::Bandwidth,
            "a" | "b" => Role::Full,
            "ap" | "bp" => Role::Packed,
            "ab" | "bb" => Role::Band,
            "d" => Role::Diagonal,
            "e" => Role::OffDiagonal,
            "w" | "wr" | "wi" | "alpha" | "alphar" | "alphai" | "beta" | "s" | "sva" if !has_range => {
                if self.kind.contains("complex") { Role::Values } else { Role::RealValues }
            }
            _ => return None,
        })
    }
}

impl Guard {
    fn new(name: &str, parameters: &[Parameter]) -> Option<Self> {
        let stem = &name[1..];
        let problem = HERMITIAN_KINDS.iter().find_map(|kind| stem.strip_prefix(kind)).unwrap_or_default();
        let iterates = is_among(stem, ITERATING) || HERMITIAN_PROBLEMS.iter().any(|each| problem.starts_with(each));
        let has_range = parameters.iter().any(|parameter| parameter.name == "range");
        let role = |parameter: &Parameter| parameter.role(stem, has_range).map_or('.', |role| char::from(role as u8));
        let roles = iterates.then(|| parameters.iter().map(role).collect());
        let kind = |at: usize| parameters[at].kind(parameters.get(at.wrapping_sub(1)), parameters.get(at + 1));
        let kinds: String = (0..parameters.len()).map(kind).collect();
        let letters = parameters.iter().filter(|parameter| parameter.kind.ends_with("char")).count();
        let is_needed = parameters.last()?.name == "info" && (iterates || kinds.contains('l'));
        is_needed.then(|| Self { name: name.into(), roles, kinds, letters })
    }

    pub fn source(&self, width: u8) -> String {
        let Self { name, roles, kinds, letters } = self;
        let names: Vec<_> = (0..kinds.len()).map(|index| format!("a{index}")).collect();
        let (list, typed, inner) = (names.join(", "), names.join(", void *"), archived(name, width));
        let (lengths, ones, precision) = (", unsigned long".repeat(*letters), ", 1".repeat(*letters), &name[..1]);
        let mut source = format!("void {inner}(void *{typed}{lengths});\n");
        let (mut checks, mut twin) = (String::new(), String::from("0"));
        if width == 32 && kinds.contains('l') {
            let spread = (0..kinds.len()).map(|index| format!("all[{index}]")).collect::<Vec<_>>().join(", ");
            let wide = archived(name, 64);
            twin = format!("wide_{name}");
            source += &format!("void {wide}(void *{typed}{lengths});\n");
            source += &format!("static void {twin}(void *const *all) {{ {wide}({spread}{ones}); }}\n");
            // Only the complex gejsv has a query.
            if is_among(&name[1..], QUADRATIC) || is_among(name, "cgejsv zgejsv") {
                checks += &format!("tenon_guard_fits(\"{}\", \"{kinds}\", all, {twin}) && ", name.to_uppercase());
            }
        }
        if let Some(roles) = roles {
            checks += &format!("tenon_guard_admits(\"{roles}\", '{precision}', {width}, all) && ");
        }
        let integer = if width == 32 { "int" } else { "long" };
        let asks: String = kinds.match_indices('l').map(|(at, _)| format!("*({integer} *)a{at} < 0 || ")).collect();
        format!(
            "{source}void {name}_{width}_(void *{typed}) {{ void *all[] = {{{list}}}; _Bool asks = {asks}0; \
             if ({checks}1) {{ {inner}({list}{ones}); if (asks) tenon_guard_amends(\"{kinds}\", all, {twin}); }} }}\n"
        )
    }
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|each| each == name)
}
