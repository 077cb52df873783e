//! The program around us: its loaded objects, the routines that they override, and how each of them calls.

mod call_sites;
pub mod callers;
pub mod census;
mod conventions;
mod layers;
mod libraries;
mod linkage;
mod lookups;
pub mod objects;
pub mod overrides;
mod verdicts;

/// The width of a caller's integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}
