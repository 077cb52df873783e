//! The panel widths of the routines that have no other choice to make for a shape.

use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::Shape;
use super::model::some_positive;
use crate::matrix::Precision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panelled {
    Sytrf,
    Geqp3,
    /// Every product with Householder reflectors.
    Ormqr,
    Sytrd,
    Gebrd,
}

impl Panelled {
    pub const ALL: [Self; 5] = [Self::Sytrf, Self::Geqp3, Self::Ormqr, Self::Sytrd, Self::Gebrd];

    pub fn name(self) -> &'static str {
        ["sytrf", "geqp3", "ormqr", "sytrd", "gebrd"][self as usize]
    }

    /// Wider panels make the updates faster and each column slower, so the width grows with the matrix.
    pub(super) fn default_width(self, precision: Precision, [m, n, _]: Shape, cores: usize) -> usize {
        let (order, tiles) = (m.min(n), if precision == Precision::S { 48 } else { 24 });
        let ideal = (order.isqrt() * 3 / 2).min(order / (2 * cores.min(8)));
        let width = if ideal < 20 { 16 } else { ((ideal + tiles / 2) / tiles * tiles).clamp(24, 240) };
        match self {
            // More cores shorten its updates, but not its columns.
            Self::Sytrf if cores > 16 => width.min(48),
            Self::Sytrf | Self::Ormqr => width,
            Self::Geqp3 | Self::Sytrd => width.min(32),
            Self::Gebrd => (width / 4).min(32),
        }
    }
}

/// Such a routine in one precision: `dsytrd`, or `zsytrd` for `zhetrd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PanelledName(pub Precision, pub Panelled);

impl fmt::Display for PanelledName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.0.prefix(), self.1.name())
    }
}

impl From<PanelledName> for String {
    fn from(name: PanelledName) -> Self {
        name.to_string()
    }
}

impl TryFrom<String> for PanelledName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.to_ascii_lowercase().replace("hetr", "sytr").replace("unm", "orm");
        let precision = Precision::ALL.into_iter().find(|precision| name.starts_with(precision.prefix()));
        let routine = Panelled::ALL.into_iter().find(|routine| name.get(1..) == Some(routine.name()));
        precision.zip(routine).map(|(precision, routine)| Self(precision, routine)).ok_or_else(|| {
            let known = Panelled::ALL.map(Panelled::name).join(", ");
            format!("unknown routine {text:?}, expected s, d, c or z before one of {known}")
        })
    }
}

/// The best width for one routine, shape and thread count. It is found as an [`Entry`](super::Entry) is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    pub routine: PanelledName,
    pub shape: [NonZeroU32; 3],
    pub threads: Option<NonZeroU32>,
    #[serde(default, deserialize_with = "some_positive")]
    pub reach: Option<f64>,
    /// Absent for the default.
    pub width: Option<NonZeroU32>,
}
