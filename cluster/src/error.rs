//! Errors, as a code for programs and a message for people.

use std::fmt::{self, Display};

pub type Result<T> = std::result::Result<T, Error>;

/// The codes of tenon_mpi.h.
pub const BAD_ARGUMENT: i32 = 101;
pub const FILE: i32 = 102;
pub const LINK: i32 = 103;
pub const SYSTEM: i32 = 104;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: i32,
    pub message: String,
}

impl Error {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn argument(message: impl Display) -> Self {
        Self::new(BAD_ARGUMENT, message)
    }

    pub fn file(path: &std::path::Path, cause: impl Display) -> Self {
        Self::new(FILE, format_args!("{}: {cause}", path.display()))
    }

    pub fn link(message: impl Display) -> Self {
        Self::new(LINK, message)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
