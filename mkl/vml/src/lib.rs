//! Functions of each element of a vector.
//!
//! A function has a *quick* formula without branches, which runs on vector registers, and a *careful* one for single
//! elements. The quick one gives NaN or an infinity where it does not apply, and the careful one redoes those elements.
//! So only the careful one has to know C99's special values.

#[macro_use]
mod kernel;

mod careful;
pub mod complex;
mod faults;
mod lanes;
mod quick;
pub mod real;
mod registers;
mod series;
mod sweep;
mod wide;

pub use faults::Status;
pub use kernel::{Instructions, Kernel};
pub use sweep::{Fault, Float, Strand};
