//! Carries the solvers' errors from one rank to the others.

use std::mem::discriminant;
use std::sync::Mutex;

use tenon::sparse::{Error, Method};

use crate::mpi::Failure;

/// Every kind of error, with this number or text in it.
fn kinds(number: usize, text: &str, phrase: &'static str) -> [Error; 15] {
    [
        Error::BadArgument(text.into()),
        Error::BadIndex(text.into()),
        Error::BadFile(text.into()),
        Error::Io(text.into()),
        Error::IterationLimit(number),
        Error::ZeroDiagonal(number),
        Error::ZeroPivot(number),
        Error::NotFiniteRow(number),
        Error::Breakdown(Method::ALL[number % Method::ALL.len()]),
        Error::Indefinite(phrase),
        Error::NotFinite(phrase),
        Error::Stagnation,
        Error::NotSymmetric,
        Error::Stopped,
        Error::OutOfMemory,
    ]
}

/// One of the few fixed phrases that errors hold, each of which is leaked once.
fn phrase(text: &str) -> &'static str {
    static KNOWN: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    if !known.contains(&text) {
        known.push(text.to_owned().leak());
    }
    known.iter().find(|&&phrase| phrase == text).unwrap_or(&"")
}

impl Failure for Error {
    fn into_parts(self) -> ([usize; 2], String) {
        let kind = kinds(0, "", "").iter().position(|kind| discriminant(kind) == discriminant(&self)).unwrap_or(0);
        match self {
            Self::IterationLimit(limit) => ([kind, limit], String::new()),
            Self::Breakdown(method) => ([kind, method as usize], String::new()),
            Self::Indefinite(phrase) | Self::NotFinite(phrase) => ([kind, 0], phrase.into()),
            other => ([kind, other.row().unwrap_or(0)], other.to_string()),
        }
    }

    fn from_parts([kind, number]: [usize; 2], text: String, rank: usize) -> Self {
        let has_phrase = matches!(kinds(0, "", "")[kind], Self::Indefinite(_) | Self::NotFinite(_));
        let phrase = if has_phrase { phrase(&text) } else { "" };
        kinds(number, &Self::placed(text, rank), phrase)[kind].clone()
    }
}
