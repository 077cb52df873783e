//! Leaves.
