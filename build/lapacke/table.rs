//! Reads `lapacke/routines.txt`, whose head explains the clauses.

use crate::tools::Result;

/// The starts of complex families, and of their real twins.
const TWINS: [(&str, &str); 8] = [
    ("he", "sy"),
    ("hp", "sp"),
    ("hb", "sb"),
    ("hf", "sf"),
    ("un", "or"),
    ("up", "op"),
    ("lanhe", "lansy"),
    ("laghe", "lagsy"),
];

/// Its expressions are C already.
pub enum Clause {
    Array { names: Vec<String>, shape: Shape, used: String, read: String, is_input: bool },
    Result { name: String, count: String, workspace: String, offset: String, is_input: bool, condition: String },
    Value { name: String, value: String },
    Invalid { name: String, condition: String },
    Query { condition: String },
    QueryReads { name: String },
    Mirrored,
}

pub enum Shape {
    Vector(String),
    /// The rows and the columns, with a comma between.
    General(String),
    /// `uplo` and the order, likewise.
    Triangle(String),
    Other(String),
}

struct Row {
    families: Vec<String>,
    clauses: Vec<Clause>,
}

pub struct Table(Vec<Row>);

impl Table {
    pub fn read(text: &str) -> Result<Self> {
        let lines: Vec<_> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        let row = |line: &str| {
            let (families, clauses) = line.split_once(':').ok_or(format!("no colon in `{line}`"))?;
            let clause =
                |text: &str| clause(&with_letters_compared(text.trim())).ok_or(format!("cannot read `{text}`"));
            Ok(Row { families: words(families), clauses: clauses.split(';').map(clause).collect::<Result<_>>()? })
        };
        lines.join("\n").replace("\n ", " ").lines().map(row).collect::<Result<_>>().map(Self)
    }

    pub fn clauses(&self, routine: &str) -> Vec<&Clause> {
        let family = family(routine);
        self.0.iter().filter(|row| row.families.contains(&family)).flat_map(|row| &row.clauses).collect()
    }
}

pub fn family(routine: &str) -> String {
    let stem = &routine[1..];
    let twin = TWINS.iter().find_map(|(complex, real)| Some(format!("{real}{}", stem.strip_prefix(complex)?)));
    twin.unwrap_or(stem.into())
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn clause(text: &str) -> Option<Clause> {
    let split = |text: &str, word: &str| {
        let (before, after) = text.split_once(word).unwrap_or((text, "true"));
        (before.to_owned(), after.to_owned())
    };
    let (text, read) = split(text, " read if ");
    let (text, condition) = split(&text, " if ");
    Some(match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["mirrored"] => Clause::Mirrored,
        ["query"] => Clause::Query { condition },
        ["query", "reads", name] => Clause::QueryReads { name: name.into() },
        ["invalid", name] => Clause::Invalid { name: name.into(), condition },
        [name, "=", ..] => Clause::Value { name: name.into(), value: text.split_once('=')?.1.trim().into() },
        [.., way @ ("from" | "into"), place] => {
            let (name, count) = text.split_once(']')?.0.split_once('[')?;
            let (workspace, offset) = place.split_once('+').unwrap_or((place, "0"));
            let [name, count, workspace, offset] = [name, count, workspace, offset].map(String::from);
            Clause::Result { name, count, workspace, offset, is_input: way == "into", condition }
        }
        _ => {
            let (names, shape) = array(text.trim_start_matches(['<', '>']))?;
            let read = if text.starts_with('>') { "false".into() } else { read };
            Clause::Array { names: words(names), shape, used: condition, read, is_input: text.starts_with('<') }
        }
    })
}

/// Splits `a b[m, n]` or `a b triangle(uplo, n)`.
fn array(text: &str) -> Option<(&str, Shape)> {
    if let Some((names, sizes)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        let mut depth = 0;
        let has_comma = sizes.chars().any(|each| {
            depth += i32::from(each == '(') - i32::from(each == ')');
            depth == 0 && each == ','
        });
        return Some((names, if has_comma { Shape::General(sizes.into()) } else { Shape::Vector(sizes.into()) }));
    }
    let (names, shape) = text.split_at(text[..text.find('(')?].rfind(' ')?);
    let triangle = shape.strip_prefix(" triangle(").and_then(|rest| rest.strip_suffix(')'));
    Some((names, triangle.map_or(Shape::Other(shape.trim().into()), |order| Shape::Triangle(order.into()))))
}

/// Turns each `job=VB` into `(job == 'V' || job == 'B')`.
fn with_letters_compared(text: &str) -> String {
    let pieces = text.split_inclusive(|each: char| !each.is_ascii_alphanumeric() && !"_=".contains(each));
    let compare = |piece: &str| {
        let word = piece.trim_end_matches(|each: char| !each.is_ascii_alphanumeric());
        let (name, letters) = word.split_once('=')?;
        let comparisons: Vec<_> = letters.chars().map(|letter| format!("{name} == '{letter}'")).collect();
        Some(format!("({}){}", comparisons.join(" || "), &piece[word.len()..]))
    };
    pieces.map(|piece| compare(piece).unwrap_or(piece.into())).collect()
}
