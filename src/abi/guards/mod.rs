//! What happens before and after the reference routines that `build/guards.rs` has put a guard on.
//!
//! A guard passes the addresses of all its arguments, and a string with a letter for each.

mod finite;
mod role;
mod workspace;
