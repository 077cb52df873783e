//! What the commands `tenon` and `tenon-mpi` share.

#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests write their own inputs"))]

pub mod files;
pub mod solve;

use statrs::statistics::{Data, Median};

/// NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Data::new(Vec::from_iter(values)).median()
}
