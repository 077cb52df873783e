//! The program around us: its loaded objects, the routines that they override, and how each of them calls.

pub mod callers;
pub mod objects;
pub mod overrides;

/// The width of a caller's integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}
