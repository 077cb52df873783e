//! Calling conventions: the points on which the callers of one name differ.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::machine::warn;

/// The stubs know the first two by these bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Do integers have 64 bits?
    Wide = 1,
    /// Does a complex result go through a hidden first argument?
    HiddenResult = 2,
    /// Does `cblas_xerbla` take the name before the position, as MKL's does?
    NameFirst = 4,
}

/// The answers to the questions, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Convention {
    known: u8,
    yes: u8,
}

impl Convention {
    pub const UNKNOWN: Self = Self { known: 0, yes: 0 };
    /// The reference BLAS's: 32-bit integers, and gfortran's complex results.
    pub const REFERENCE: Self = Self { known: 7, yes: 0 };
    /// That of `libmkl_intel_lp64`.
    pub const MKL: Self = Self::REFERENCE.with(Question::HiddenResult, true).with(Question::NameFirst, true);

    pub const fn with(self, question: Question, answer: bool) -> Self {
        let bit = question as u8;
        Self { known: self.known | bit, yes: if answer { self.yes | bit } else { self.yes & !bit } }
    }

    pub fn without(self, question: Question) -> Self {
        Self { known: self.known & !(question as u8), yes: self.yes & !(question as u8) }
    }

    pub fn answer(self, question: Question) -> Option<bool> {
        (self.known & question as u8 != 0).then_some(self.yes & question as u8 != 0)
    }

    /// Takes from `other` what this one leaves open.
    pub fn or(self, other: Self) -> Self {
        Self { known: self.known | other.known, yes: self.yes | other.yes & !self.known }
    }

    /// Keeps the answers that `other` does not contradict.
    pub fn unless_contradicted_by(self, other: Self) -> Self {
        let known = self.known & !(other.known & (self.yes ^ other.yes));
        Self { known, yes: self.yes & known }
    }

    /// Six bits, for keeping in an atomic.
    pub fn to_bits(self) -> u8 {
        self.known << 3 | self.yes
    }

    pub fn from_bits(bits: u8) -> Self {
        Self { known: bits >> 3 & 7, yes: bits & 7 }
    }

    /// Reads a list such as `ILP64,GNU`, and gives the words that it does not know too.
    pub fn parse(list: &str) -> (Self, Vec<&str>) {
        let (mut convention, mut unknown) = (Self::UNKNOWN, Vec::new());
        for word in list.split([',', ' ']).filter(|word| !word.is_empty()) {
            match word.to_ascii_uppercase().as_str() {
                word @ ("LP64" | "ILP64") => convention = convention.with(Question::Wide, word == "ILP64"),
                word @ ("GNU" | "INTEL") => convention = convention.with(Question::HiddenResult, word == "INTEL"),
                _ => unknown.push(word),
            }
        }
        (convention, unknown)
    }

    pub fn of_variable(name: &str, warned: &AtomicBool) -> Self {
        let value = std::env::var_os(name).unwrap_or_default();
        let value = value.to_string_lossy();
        let (convention, unknown) = Self::parse(&value);
        if !unknown.is_empty() && !warned.swap(true, Relaxed) {
            warn(format_args!("ignoring {unknown:?} in {name}: the words are LP64, ILP64, GNU and INTEL"));
        }
        convention
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_words_are_named() {
        assert_eq!(
            Convention::parse("LP64,ilp46,Intel"),
            (Convention::MKL.without(Question::NameFirst), vec!["ilp46"])
        );
    }

    #[test]
    fn only_an_opposite_answer_contradicts() {
        let wide = Convention::UNKNOWN.with(Question::Wide, true);
        assert_eq!(Convention::MKL.unless_contradicted_by(wide), Convention::MKL.without(Question::Wide));
        assert_eq!(wide.or(Convention::MKL).unless_contradicted_by(wide), Convention::MKL.with(Question::Wide, true));
    }
}
