//! Matrix-vector operations.
//!
//! Transposition and conjugation belong to the views. A [`Band`] is full, banded or packed storage
//! alike, so `gbmv`, `sbmv`, `tbmv`, `tbsv`, `syr` and `syr2` serve all three.

mod general;
mod partial_sums;
mod rank_update;
mod symmetric;
#[cfg(test)]
mod tests;
mod triangular;

pub use general::{gbmv, gemv};
pub use rank_update::{add_outer_products, ger, syr, syr2};
pub use symmetric::{sbmv, symv};
pub use triangular::{tbmv, tbsv, trmv, trsv};

pub use crate::kernel::vector::{Band, BandMut};

use crate::context::Ctx;

/// A quick test for calls that have no use for threads, even if the matrix is full.
#[inline(always)]
fn is_brief<T>(ctx: Ctx, [rows, cols]: [usize; 2]) -> bool {
    rows.saturating_mul(cols) < ctx.limits().thread_bytes / size_of::<T>() || ctx.threads() == 1
}
