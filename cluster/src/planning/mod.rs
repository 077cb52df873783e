//! Decisions and book-keeping that involve no communication, so that `cargo test` checks them anywhere.

pub mod layout;
pub mod model;
pub mod schedule;
pub mod stages;
pub mod stream;
