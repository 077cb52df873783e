//! MKL's conditional numerical reproducibility: what `MKL_CBWR` and `mkl_cbwr_set` ask for.

use std::fmt;
use std::str::FromStr;

use crate::kernel::Isa;

/// One of MKL's code paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    name: &'static str,
    /// The value of its `MKL_CBWR_` constant.
    pub code: i32,
    /// Our instruction set for it; `None` for the one that a program gets anyway.
    kernels: Option<&'static str>,
}

impl Branch {
    pub const AUTO: Self = Self { name: "AUTO", code: 2, kernels: None };

    /// Of those with the same kernels, the usual one is first.
    const ALL: [Self; 14] = [
        Self::AUTO,
        Self::on("portable", "COMPATIBLE", 3),
        Self::on("portable", "SSE2", 4),
        Self::on("portable", "SSE3", 5),
        Self::on("portable", "SSSE3", 6),
        Self::on("portable", "SSE4_1", 7),
        Self::on("portable", "SSE4_2", 8),
        Self::on("portable", "AVX", 9),
        Self::on("avx2", "AVX2", 10),
        Self::on("avx2", "AVX512_MIC", 11),
        Self::on("avx512", "AVX512", 12),
        Self::on("avx2", "AVX512_MIC_E1", 13),
        Self::on("avx512", "AVX512_E1", 14),
        Self::on("avx512", "AVX10", 15),
    ];

    const fn on(kernels: &'static str, name: &'static str, code: i32) -> Self {
        Self { name, code, kernels: Some(kernels) }
    }

    pub fn with_code(code: i32) -> Option<Self> {
        Self::ALL.into_iter().find(|branch| branch.code == code)
    }

    /// The branch that names these kernels. MKL has none for NEON.
    pub fn of(isa: Isa) -> Self {
        Self::ALL.into_iter().find(|branch| branch.kernels == Some(isa.name())).unwrap_or(Self::AUTO)
    }

    /// Its kernels, where a program would otherwise get `usual`. `None` if this processor cannot run them.
    pub fn isa(self, usual: Isa) -> Option<Isa> {
        self.kernels.map_or(Some(usual), Isa::named)
    }
}

/// The promise that results have the same bits on every processor that runs the branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reproducibility {
    pub branch: Branch,
    /// Whether gemm, symm, hemm and trsm also have the same bits for every number of threads.
    pub is_strict: bool,
}

impl Reproducibility {
    /// What a value of `MKL_CBWR` asks for. As in MKL, one that cannot be served stands for `AUTO`.
    pub(super) fn read(value: &str, warnings: &mut Vec<String>) -> Self {
        let (wanted, cause) = match value.parse::<Self>() {
            Ok(wanted) if wanted.branch.isa(Isa::best()).is_some() => return wanted,
            Ok(wanted) => (Self { branch: Branch::AUTO, ..wanted }, "this processor cannot run that branch".into()),
            Err(cause) => (Self { branch: Branch::AUTO, is_strict: false }, cause),
        };
        warnings.push(format!("taking MKL_CBWR={value:?} for {wanted}: {cause}"));
        wanted
    }
}

impl FromStr for Reproducibility {
    type Err = String;

    /// `[BRANCH=]NAME[,STRICT]`
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_uppercase().replace(' ', "");
        let text = text.strip_prefix("BRANCH=").unwrap_or(&text);
        let (name, is_strict) = text.strip_suffix(",STRICT").map_or((text, false), |name| (name, true));
        let branch = Branch::ALL.into_iter().find(|branch| branch.name == name);
        let expected = || "expected a branch such as AUTO, COMPATIBLE, AVX2 or AVX512, and perhaps ,STRICT".into();
        branch.map(|branch| Self { branch, is_strict }).ok_or_else(expected)
    }
}

impl fmt::Display for Reproducibility {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.branch.name, if self.is_strict { ",STRICT" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_branch_and_kernels() {
        for (text, code, kernels, is_strict) in [
            ("AUTO", 2, None, false),
            ("BRANCH=COMPATIBLE", 3, Some("portable"), false),
            ("sse4_2", 8, Some("portable"), false),
            ("AVX2, STRICT", 10, Some("avx2"), true),
            ("BRANCH=AVX512_E1,STRICT", 14, Some("avx512"), true),
        ] {
            let found: Reproducibility = text.parse().unwrap();
            assert_eq!(
                (found.branch.code, found.branch.kernels, found.is_strict),
                (code, kernels, is_strict),
                "{text}"
            );
        }
    }

    #[test]
    fn a_value_that_is_no_branch_stands_for_auto_with_a_warning() {
        for text in ["STRICT", "COMPATIBLE,FAST", "3"] {
            let mut warnings = Vec::new();
            assert_eq!(Reproducibility::read(text, &mut warnings).to_string(), "AUTO");
            assert!(warnings[0].starts_with(&format!("taking MKL_CBWR={text:?} for AUTO: expected")), "{warnings:?}");
        }
    }
}
