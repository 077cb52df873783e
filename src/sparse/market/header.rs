//! The banner and the line of sizes.

use super::fields::{data, quoted, split, whole};
use super::lines::Lines;
use crate::sparse::{Error, MAX_ORDER};

const EXAMPLE: &str = "%%MatrixMarket matrix coordinate real general";

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Real,
    Integer,
    Complex,
    /// Nothing: each listed entry is 1.
    Pattern,
}

/// How the entries that are left out follow from those across the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Field {
    pub fn name(self) -> &'static str {
        ["real", "integer", "complex", "pattern"][self as usize]
    }
}

impl Symmetry {
    pub fn name(self) -> &'static str {
        ["general", "symmetric", "skew-symmetric", "hermitian"][self as usize]
    }
}

/// What a file says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub rows: usize,
    pub cols: usize,
    /// How many entries the file promises to list.
    pub listed: u64,
    pub field: Field,
    pub symmetry: Symmetry,
    /// Whether it lists all values, column by column, and no indices.
    pub is_array: bool,
    /// Whether it has one size and one index instead of two.
    pub is_vector: bool,
}

impl Header {
    /// A column of `rows` real numbers.
    pub(super) fn column(rows: usize) -> Self {
        let (field, symmetry) = (Field::Real, Symmetry::General);
        Self { rows, cols: 1, listed: rows as u64, field, symmetry, is_array: true, is_vector: false }
    }

    /// Without a banner, the file is taken as `bare` says, or refused.
    pub(super) fn read(lines: &mut Lines, bare: Option<Self>) -> Result<Self, Error> {
        let mut header = loop {
            if !lines.advance()? {
                return Err(Error::BadFile(format!("the file is empty, or lacks a first line such as \"{EXAMPLE}\"")));
            }
            let text = lines.text().to_ascii_lowercase();
            let words = text.trim_start_matches(['%', ' ', '"']);
            if let Some(words) = words.strip_prefix("matrixmarket") {
                break Self::from_banner(words).map_err(|cause| lines.fault(cause))?;
            } else if !data(&text).is_empty() {
                lines.put_back();
                let found = quoted(lines.text());
                return bare.ok_or_else(|| {
                    lines.fault(format_args!("expected a banner such as \"{EXAMPLE}\", but found {found}"))
                });
            }
        };
        while lines.advance()? {
            if let sizes @ [_, ..] = data(lines.text()).as_bytes() {
                header.read_sizes(&lines.text()[..sizes.len()]).map_err(|cause| lines.fault(cause))?;
                return Ok(header);
            }
        }
        Err(Error::BadFile("the file ends before the line that gives the sizes".into()))
    }

    fn from_banner(words: &str) -> Result<Self, String> {
        let (mut header, mut has_layout) = (Self::column(0), false);
        for word in super::fields::words(data(words)) {
            match word {
                "matrix" => {}
                "vector" => header.is_vector = true,
                "coordinate" | "sparse" => (header.is_array, has_layout) = (false, true),
                "array" | "dense" => has_layout = true,
                "real" | "double" | "float" => header.field = Field::Real,
                "integer" | "unsigned-integer" => header.field = Field::Integer,
                "complex" => header.field = Field::Complex,
                "pattern" => header.field = Field::Pattern,
                "general" | "unsymmetric" => header.symmetry = Symmetry::General,
                "symmetric" => header.symmetry = Symmetry::Symmetric,
                "skew-symmetric" | "skew_symmetric" => header.symmetry = Symmetry::Skew,
                "hermitian" => header.symmetry = Symmetry::Hermitian,
                _ => {
                    return Err(format!(
                        "the banner has the unknown word {}; a usual one is \"{EXAMPLE}\"",
                        quoted(word)
                    ));
                }
            }
        }
        if !has_layout {
            return Err("the banner must say \"coordinate\" or \"array\"".into());
        } else if header.is_array && header.field == Field::Pattern {
            return Err("an array lists values, so it cannot be a pattern".into());
        }
        Ok(header)
    }

    fn read_sizes(&mut self, line: &str) -> Result<(), String> {
        let (count, expected) = match (self.is_vector, self.is_array) {
            (false, false) => (3, "the numbers of rows, columns and entries"),
            (false, true) => (2, "the numbers of rows and columns"),
            (true, false) => (2, "the length and the number of entries"),
            (true, true) => (1, "the length"),
        };
        let mut sizes = [1; 3];
        for (size, word) in sizes.iter_mut().zip(&split(line, count, expected)?[..count]) {
            *size = u64::try_from(whole(word)?).map_err(|_| format!("the size {} is negative", quoted(word)))?;
        }
        let (rows, cols) = (sizes[0], if self.is_vector { 1 } else { sizes[1] });
        if rows.max(cols) > MAX_ORDER as u64 {
            return Err(format!("{rows} by {cols} is past the limit of {MAX_ORDER} rows or columns"));
        } else if self.symmetry != Symmetry::General && rows != cols {
            return Err(format!("a {} matrix must be square, not {rows} by {cols}", self.symmetry.name()));
        }
        (self.rows, self.cols) = (rows as usize, cols as usize);
        self.listed = match self.symmetry {
            _ if !self.is_array => sizes[count - 1],
            Symmetry::General => rows * cols,
            Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
            Symmetry::Symmetric | Symmetry::Hermitian => rows * (rows + 1) / 2,
        };
        Ok(())
    }
}
