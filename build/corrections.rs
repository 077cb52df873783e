//! Applies the tables in `reference/` to the reference's Fortran. `reference/README.md` describes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::tools::{self, Result};

const FOLDER: &str = "reference";

/// The text of each file that is corrected.
pub struct Corrections(BTreeMap<PathBuf, String>);

impl Corrections {
    pub fn apply(files: &[PathBuf]) -> Result<Self> {
        tools::watch(Path::new(FOLDER));
        let files: BTreeMap<_, _> = files.iter().map(|file| (tools::stem(file), file)).collect();
        let mut texts = BTreeMap::new();
        for table in tools::list(Path::new(FOLDER))?.iter().filter(|file| file.extension() == Some("fix".as_ref())) {
            for correction in parse(&tools::read(table)?).map_err(|cause| format!("{}:{cause}", table.display()))? {
                for routine in &correction.routines {
                    let blame = |cause| format!("{}:{}: {routine}: {cause}", table.display(), correction.line);
                    let &file = files.get(routine.as_str()).ok_or_else(|| blame("there is no such file".into()))?;
                    let text = texts.remove(file).map_or_else(|| statements(file), Ok)?;
                    texts.insert(file.clone(), correction.apply(routine, &text).map_err(blame)?);
                }
            }
        }
        Ok(Self(texts.into_iter().map(|(file, text)| (file.clone(), laid_out(&file, &text))).collect()))
    }

    pub fn of(&self, file: &Path) -> Option<&str> {
        self.0.get(file).map(String::as_str)
    }
}

struct Correction {
    line: usize,
    routines: Vec<String>,
    /// How often `old` occurs in each.
    count: usize,
    old: String,
    new: Vec<String>,
}

impl Correction {
    fn apply(&self, routine: &str, text: &str) -> std::result::Result<String, String> {
        let precision = routine[..1].to_uppercase();
        let real = if "SC".contains(&precision) { "S" } else { "D" };
        let spell = |pattern: &str| pattern.replace('?', &precision).replace('%', real);
        let old = spell(&self.old);
        let new = spell(&self.new.join("\n")).replace('&', &old);
        match text.matches(&old).count() {
            found if found == self.count => Ok(text.replace(&old, &new)),
            found => Err(format!("{old:?} occurs {found} times, not {}", self.count)),
        }
    }
}

fn parse(table: &str) -> Result<Vec<Correction>> {
    let (mut corrections, mut routines) = (Vec::<Correction>::new(), Vec::new());
    for (text, line) in table.lines().zip(1..) {
        let (mark, rest) = text.split_once(' ').unwrap_or((text, ""));
        let last = corrections.last_mut().filter(|last| last.routines == routines);
        match (mark, last) {
            ("" | "#", _) => {}
            ("in", _) => routines = rest.split_whitespace().flat_map(in_each_precision).collect(),
            ("+", Some(last)) => last.new.push(squeezed(rest)),
            ("-", Some(last)) if last.new.is_empty() => last.old += &format!("\n{}", squeezed(rest)),
            _ => {
                let count = if mark == "-" { Some(1) } else { mark.strip_prefix('-').and_then(|n| n.parse().ok()) };
                let count =
                    count.filter(|_| !routines.is_empty()).ok_or(format!("{line}: cannot understand {text}"))?;
                let (routines, old) = (routines.clone(), squeezed(rest));
                corrections.push(Correction { line, routines, count, old, new: Vec::new() });
            }
        }
    }
    Ok(corrections)
}

/// `[sd]orgqr` is `sorgqr` and `dorgqr`, and `?` is `[sdcz]`.
fn in_each_precision(pattern: &str) -> Vec<String> {
    let pattern = pattern.replace('?', "[sdcz]");
    match pattern.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((letters, stem)) => letters.chars().map(|letter| format!("{letter}{stem}")).collect(),
        None => vec![pattern],
    }
}

/// A statement on each line, squeezed. The compiler ignores blanks in the fixed form, which corrected files all take.
fn statements(file: &Path) -> Result<String> {
    let text =
        String::from_utf8_lossy(&std::fs::read(file).map_err(|cause| format!("{file:?}: {cause}"))?).into_owned();
    if file.extension() == Some("f90".as_ref()) {
        let lines = text.lines().map(squeezed).filter(|line| !line.is_empty());
        return Ok(lines.map(|line| format!("\n{line}")).collect::<String>().replace("&\n&", "").replace("&\n", ""));
    }
    let mut statements = String::new();
    for line in text.lines().filter(|line| !line.starts_with(['*', 'C', 'c'])) {
        let continued = line.strip_prefix("     ").filter(|rest| !rest.starts_with([' ', '0']) && !rest.is_empty());
        match (continued, squeezed(line)) {
            (Some(rest), _) => statements += &squeezed(&rest[1..]),
            (None, statement) if statement.is_empty() => {}
            (None, statement) => statements += &format!("\n{statement}"),
        }
    }
    Ok(statements)
}

/// In capitals and without blanks, except in strings, and without a comment.
fn squeezed(code: &str) -> String {
    let (mut squeezed, mut is_string) = (String::new(), false);
    for letter in code.chars() {
        is_string ^= letter == '\'';
        match letter {
            _ if is_string => squeezed.push(letter),
            '!' => break,
            _ if letter.is_whitespace() => {}
            _ => squeezed.push(letter.to_ascii_uppercase()),
        }
    }
    squeezed
}

/// Puts labels and statements back in their columns.
fn laid_out(file: &Path, statements: &str) -> String {
    let lines = statements.lines().map(|line| {
        let (label, statement) = line.split_at(line.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(0));
        format!("{label:6}{statement}\n")
    });
    format!("* {}, corrected by Tenon{}", tools::stem(file), lines.collect::<String>())
}
