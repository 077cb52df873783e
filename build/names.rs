//! The spellings of a routine's name.

pub const WIDTHS: [u8; 2] = [32, 64];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Routine {
    /// Such as `dgemm`.
    Fortran(String),
    /// Such as `cblas_dgemm` or `LAPACKE_dgetrf`.
    C(String),
    /// The Fortran form of an MKL service, such as `mkl_set_num_threads`. It has one width.
    Service(String),
}

/// What a name stands for. `Any` is what its caller's calling convention decides. A complex result comes in registers,
/// unless it is `Hidden`: stored through a first argument.
#[derive(Clone, Copy)]
pub enum Meaning {
    Narrow,
    Wide,
    WideHidden,
    WideAnyResult,
    AnyWidth,
    AnyWidthHidden,
    AnyWidthAnyResult,
}

/// Their 64-bit form serves every caller.
const WITHOUT_WIDTH: [&str; 5] = ["cblas_xerbla", "lsame", "dsecnd", "dlamch", "slamch"];

impl Routine {
    /// The routine that a reference archive knows as `symbol`.
    pub fn of_plain_symbol(symbol: &str) -> Option<Self> {
        if symbol.starts_with('_') || symbol.trim_end_matches('_').ends_with("_64") {
            None
        } else if ["LAPACKE_", "cblas_", "lapack_make_"].iter().any(|prefix| symbol.starts_with(prefix)) {
            Some(Self::C(symbol.into()))
        } else {
            symbol.strip_suffix('_').map(|name| Self::Fortran(name.into()))
        }
    }

    /// The name of the code itself.
    pub fn symbol(&self, width: u8) -> String {
        match self {
            Self::Fortran(name) if width == 64 && self.complex_result_bytes().is_some() => format!("{name}_64_gnu_"),
            Self::Fortran(name) => format!("{name}_{width}_"),
            Self::C(name) => format!("{name}_{width}"),
            Self::Service(name) => format!("{name}_"),
        }
    }

    /// The names that callers use, besides [`Routine::symbol`].
    pub fn spellings(&self) -> Vec<(Meaning, Vec<String>)> {
        use Meaning::*;
        let (Self::Fortran(name) | Self::C(name) | Self::Service(name)) = self;
        let plain = if WITHOUT_WIDTH.contains(&name.as_str()) { Wide } else { AnyWidth };
        let table: &[(Meaning, &str)] = match self {
            // Too common a word to take from the host.
            Self::Fortran(_) if name == "second" => &[(Wide, "name_")],
            // Only MKL has `zdotc_64` and `zlarnd`, and its header gives them a hidden result under every layer.
            Self::Fortran(_) if self.complex_result_bytes().is_some() => &[
                (AnyWidthAnyResult, "name_"),
                (if name.ends_with("larnd") { AnyWidthHidden } else { AnyWidthAnyResult }, "name NAME"),
                (WideAnyResult, "name_64_"),
                (WideHidden, "name_64 NAME_64"),
                (Narrow, "scipy_name_"),
                (Wide, "scipy_name_64_"),
            ],
            Self::Fortran(_) => {
                &[(plain, "name_ name NAME"), (Narrow, "scipy_name_"), (Wide, "name_64 NAME_64 scipy_name_64_")]
            }
            Self::C(_) if name.starts_with("cblas_") => {
                &[(plain, "name"), (Narrow, "scipy_name"), (Wide, "name64_ scipy_name64_")]
            }
            Self::C(_) => &[(AnyWidth, "name"), (Wide, "name64_")],
            Self::Service(_) => &[(Narrow, "name NAME")],
        };
        let spell = |pattern: &str| pattern.replace("NAME", &name.to_uppercase()).replace("name", name);
        table.iter().map(|&(meaning, patterns)| (meaning, patterns.split(' ').map(spell).collect())).collect()
    }

    /// The size of a complex result, which compilers return in two different ways.
    pub fn complex_result_bytes(&self) -> Option<u8> {
        let Self::Fortran(name) = self else { return None };
        match name.split_at(1) {
            ("c", "dotc" | "dotu" | "ladiv" | "larnd") => Some(8),
            ("z", "dotc" | "dotu" | "ladiv" | "larnd") => Some(16),
            _ => None,
        }
    }
}
