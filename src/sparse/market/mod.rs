//! Matrix Market files, plain or gzipped.
//!
//! The reader takes what programs and editors really write, and otherwise names the line and the cause. Nothing is
//! allocated on the word of the header alone.

mod fields;
mod header;
mod lines;
mod read;
mod reader;
mod write;

pub use header::{Field, Header, Symmetry};
pub use read::{Summary, read_columns, read_matrix, read_rows, summarise};
pub use reader::{Entry, Reader};
pub use write::{write_matrix, write_vector};
