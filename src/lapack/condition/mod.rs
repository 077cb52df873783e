//! Condition numbers.
