//! The entries of a file, one at a time.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::fields::{data, number, split, stray_comma, whole, words};
use super::lines::Lines;
use super::{Field, Header, Symmetry};
use crate::matrix::C64;
use crate::sparse::Error;

/// Indices count from zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub row: u32,
    pub col: u32,
    pub value: C64,
}

/// A file whose header has been read.
pub struct Reader<'a> {
    lines: Lines<'a>,
    header: Header,
    found: u64,
    /// Where an array's next value goes.
    next: [u32; 2],
}

/// Takes an entry, or says what is wrong with it as [`Error::BadFile`], to which the line is added.
type Take<'a> = &'a mut dyn FnMut(Entry) -> Result<(), Error>;

impl<'a> Reader<'a> {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_or_bare(path, None)
    }

    /// As `open`, but also takes a bare list of `rows` numbers.
    pub fn open_column(path: &Path, rows: usize) -> Result<Self, Error> {
        Self::open_or_bare(path, Some(Header::column(rows)))
    }

    pub fn new(input: impl Read + 'a) -> Result<Self, Error> {
        Self::start(Box::new(input), None)
    }

    fn open_or_bare(path: &Path, bare: Option<Header>) -> Result<Self, Error> {
        Self::start(Box::new(File::open(path).map_err(|cause| Error::Io(cause.to_string()))?), bare)
    }

    fn start(input: Box<dyn Read + 'a>, bare: Option<Header>) -> Result<Self, Error> {
        let mut lines = Lines::new(input)?;
        let header = Header::read(&mut lines, bare)?;
        Ok(Self { lines, header, found: 0, next: [u32::from(header.symmetry == Symmetry::Skew), 0] })
    }

    pub fn header(&self) -> Header {
        self.header
    }

    /// Gives `take` each entry in `rows`, those that follow from symmetry included. The whole file is checked.
    pub fn for_each(mut self, rows: Range<usize>, take: Take) -> Result<(), Error> {
        let Header { symmetry, listed, .. } = self.header;
        // Either triangle may be listed, or some of each, but no entry together with its mirror image.
        let (mut sides, mut first_lines) = (Vec::<(u32, u32, bool)>::new(), [None; 2]);
        let (mut entries, mut text) = (Vec::new(), String::new());
        while self.lines.advance()? {
            text.clear();
            text.push_str(data(self.lines.text()));
            self.parse(&text, &mut entries).map_err(|cause| self.lines.fault(cause))?;
            for entry @ Entry { row, col, value } in entries.drain(..) {
                let image = match symmetry {
                    _ if row == col => None,
                    Symmetry::General => None,
                    Symmetry::Symmetric => Some(value),
                    Symmetry::Skew => Some(-value),
                    Symmetry::Hermitian => Some(value.conj()),
                };
                let image = image.map(|value| Entry { row: col, col: row, value });
                let is_wanted = |entry: &Entry| rows.contains(&(entry.row as usize));
                if image.is_some_and(|image| is_wanted(&entry) || is_wanted(&image)) && value != C64::ZERO {
                    first_lines[usize::from(row < col)].get_or_insert(self.lines.number());
                    sides.try_reserve(1)?;
                    sides.push((row.max(col), row.min(col), row < col));
                }
                [Some(entry), image].into_iter().flatten().filter(is_wanted).try_for_each(&mut *take).map_err(
                    |error| {
                        if let Error::BadFile(cause) = error { self.lines.fault(cause) } else { error }
                    },
                )?;
            }
        }
        if self.found < listed {
            return Err(Error::BadFile(format!(
                "the file ends early: {listed} entries promised, {} found",
                self.found
            )));
        }
        let [Some(lower), Some(upper)] = first_lines else { return Ok(()) };
        sides.sort_unstable();
        match sides.windows(2).find(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1) && pair[0].2 != pair[1].2) {
            None => Ok(()),
            Some(pair) => Err(Error::BadFile(format!(
                "line {}: the other triangle begins here, and both ({row}, {col}) and ({col}, {row}) are listed: \
                 a {} file lists one of them, and a general file both",
                lower.max(upper),
                symmetry.name(),
                row = pair[0].0 + 1,
                col = pair[0].1 + 1,
            ))),
        }
    }

    /// Adds the entries of one line to `entries`.
    fn parse(&mut self, line: &str, entries: &mut Vec<Entry>) -> Result<(), String> {
        let Header { rows, cols, field, is_array, is_vector, .. } = self.header;
        if line.is_empty() {
            return Ok(());
        }
        // Only in a vector is the order of several values on a line beyond doubt.
        if is_array && rows.min(cols) == 1 && field != Field::Complex {
            let is_in_doubt = |word: &&str| word.trim_matches(',').matches(',').count() == 1;
            if let Some(word) = line.split([' ', '\t', ';']).find(is_in_doubt) {
                return Err(stray_comma(word));
            }
            return words(line).try_for_each(|word| self.add(self.next, number(word)?.into(), entries));
        }
        let indices = if is_array { 0 } else { 2 - usize::from(is_vector) };
        let (values, meanings) = match field {
            Field::Pattern => (0, ["", "an index", "a row and a column"]),
            Field::Real | Field::Integer => (1, ["one value", "an index and a value", "a row, a column and a value"]),
            Field::Complex => (2, ["a complex value", "an index and two parts", "a row, a column and two parts"]),
        };
        let fields = split(line, indices + values, meanings[indices])?;
        let mut place = if is_array { self.next } else { [0, 0] };
        for (axis, (name, size)) in [("row", rows), ("column", cols)].into_iter().enumerate().take(indices) {
            place[axis] = match whole(fields[axis])? {
                index @ ..=0 => return Err(format!("the {name} index is {index}, but indices start at 1")),
                index if index as usize > size => {
                    return Err(format!("{name} {index} is past the last, which is {size}"));
                }
                index => index as u32 - 1,
            };
        }
        let re = if values > 0 { number(fields[indices])? } else { 1.0 };
        let im = if values > 1 { number(fields[indices + 1])? } else { 0.0 };
        self.add(place, C64::new(re, im), entries)
    }

    fn add(&mut self, [row, col]: [u32; 2], value: C64, entries: &mut Vec<Entry>) -> Result<(), String> {
        let Header { rows, listed, symmetry, .. } = self.header;
        if self.found == listed {
            return Err(format!("there are more entries than the {listed} promised"));
        } else if symmetry == Symmetry::Skew && row == col && value != C64::ZERO {
            return Err("a skew-symmetric matrix has zeros on its diagonal".into());
        }
        self.found += 1;
        self.next = match symmetry {
            _ if row as usize + 1 < rows => [row + 1, col],
            Symmetry::General => [0, col + 1],
            Symmetry::Skew => [col + 2, col + 1],
            Symmetry::Symmetric | Symmetry::Hermitian => [col + 1, col + 1],
        };
        entries.push(Entry { row, col, value });
        Ok(())
    }
}
