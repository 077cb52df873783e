//! One measurement: a routine, its sizes and its threads.

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// One measurement to make. A dimension that the routine lacks is 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub routine: String,
    pub variant: String,
    pub size: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub ld: LeadingDimension,
    pub threads: usize,
}

impl Case {
    /// The routine and its variant, such as `dgemm NT`.
    pub fn title(&self) -> String {
        format!("{} {}", self.routine, self.variant).trim_end().to_owned()
    }

    /// Such as `, ld +2`, or nothing if the leading dimension is the row count.
    pub fn ld_remark(&self) -> String {
        if self.ld == LeadingDimension::TIGHT { String::new() } else { format!(", ld {}", self.ld) }
    }

    /// The dimensions that the routine has, such as `100x20x30`.
    pub fn shape(&self) -> String {
        let used = [self.m, self.n, self.k].into_iter().filter(|&extent| extent > 0);
        used.map(|extent| extent.to_string()).collect::<Vec<_>>().join("x")
    }
}

impl LeadingDimension {
    pub const TIGHT: Self = Self::Padding(0);

    pub fn for_rows(self, rows: usize) -> usize {
        match self {
            Self::Padding(padding) => rows + padding,
            Self::AtLeast(least) => rows.max(least),
        }
    }
}

impl FromStr for LeadingDimension {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.strip_prefix('+') {
            Some("0") => Ok(Self::TIGHT),
            Some(padding) => dimension(padding).map(Self::Padding),
            None => dimension(text).map(Self::AtLeast),
        }
    }
}

impl fmt::Display for LeadingDimension {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Padding(padding) => formatter.pad(&format!("+{padding}")),
            Self::AtLeast(least) => least.fmt(formatter),
        }
    }
}

pub fn dimension(text: &str) -> Result<usize> {
    let value = text.trim().parse::<i32>().ok().filter(|&value| value > 0);
    let value = value.with_context(|| format!("`{text}` is not a whole number from 1 to {}", i32::MAX))?;
    Ok(value as usize)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeadingDimension {
    Padding(usize),
    AtLeast(usize),
}
