//! The words that the database is keyed by.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::matrix::Precision;

/// A call's `[m, n, k]`. `docs/tuning.md` says what they are for each routine.
pub type Shape = [usize; 3];

/// How a call is carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Sequential,
    Multicore,
    Tasks,
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["sequential", "multicore", "tasks"][*self as usize])
    }
}

/// A family of routines that is tuned as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    Gemm,
    /// Every product of which only a triangle is wanted.
    Syrk,
    Trsm,
    Trmm,
    Potrf,
    Getrf,
    Geqrf,
}

impl Routine {
    pub const ALL: [Self; 7] = [Self::Gemm, Self::Syrk, Self::Trsm, Self::Trmm, Self::Potrf, Self::Getrf, Self::Geqrf];

    pub fn name(self) -> &'static str {
        ["gemm", "syrk", "trsm", "trmm", "potrf", "getrf", "geqrf"][self as usize]
    }

    /// Whether its tasks work on full-height blocks of columns, and not on square tiles.
    pub fn is_by_columns(self) -> bool {
        matches!(self, Self::Getrf | Self::Geqrf)
    }

    /// Whether a call of it can have this shape.
    pub fn can_have(self, [m, n, k]: Shape) -> bool {
        match self {
            Self::Gemm | Self::Syrk => true,
            Self::Trsm | Self::Trmm => k == m || k == n,
            Self::Potrf => m == n && n == k,
            Self::Getrf | Self::Geqrf => k == m.min(n),
        }
    }

    /// Floating-point operations in real arithmetic.
    #[inline]
    pub fn flops(self, shape: Shape) -> f64 {
        let [m, n, k] = shape.map(|size| size as f64);
        let (low, high) = (m.min(n), m.max(n));
        match self {
            Self::Gemm => 2.0 * m * n * k,
            Self::Syrk | Self::Trsm | Self::Trmm => m * n * k,
            Self::Potrf => m * m * m / 3.0,
            Self::Getrf => low * low * (high - low / 3.0),
            Self::Geqrf => 2.0 * low * low * (high - low / 3.0),
        }
    }

    /// How many matrix entries it reads or writes.
    #[inline]
    pub fn entries(self, shape: Shape) -> f64 {
        let [m, n, k] = shape.map(|size| size as f64);
        match self {
            Self::Gemm => m * n + (m + n) * k,
            Self::Syrk => m * n / 2.0 + m * k,
            Self::Trsm | Self::Trmm => m * n + k * k / 2.0,
            Self::Potrf => m * n / 2.0,
            Self::Getrf | Self::Geqrf => m * n,
        }
    }
}

/// A routine in one precision, written as BLAS does: `dgemm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RoutineName(pub Precision, pub Routine);

impl fmt::Display for RoutineName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.0.prefix(), self.1.name())
    }
}

impl From<RoutineName> for String {
    fn from(name: RoutineName) -> Self {
        name.to_string()
    }
}

impl TryFrom<String> for RoutineName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.to_ascii_lowercase().replace("herk", "syrk");
        let precision = Precision::ALL.into_iter().find(|precision| name.starts_with(precision.prefix()));
        let routine = Routine::ALL.into_iter().find(|routine| name.get(1..) == Some(routine.name()));
        precision.zip(routine).map(|(precision, routine)| Self(precision, routine)).ok_or_else(|| {
            let known = Routine::ALL.map(Routine::name).join(", ");
            format!("unknown routine {text:?}, expected s, d, c or z before one of {known}")
        })
    }
}
