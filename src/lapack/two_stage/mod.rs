//! Reduction in two stages: products take the matrix to a band, and bulge chasing narrows that.
//!
//! One stage reads the whole matrix for each column, and is thus bound by memory. Two read it once for each band's
//! width of columns, but vectors must go back through both.

mod bidiagonal;
mod narrowing;
mod panel;
mod pipeline;
mod sweeps;
mod tridiagonal;

pub use bidiagonal::BidiagonalStages;
pub use narrowing::Narrowing;
pub use sweeps::Sweeps;
pub use tridiagonal::tridiagonal_form;

use crate::context::Ctx;

/// Whether two stages win on so many `bytes`, if they begin to at `least` on one thread and without vectors.
#[inline]
pub fn is_repaid(ctx: Ctx, bytes: usize, least: usize, vectors: usize, order: usize) -> bool {
    let limits = &ctx.parameters().band;
    bytes > least && {
        let bytes = (bytes as f64 * order as f64 / (order + limits.vector_weight * vectors.min(order)) as f64) as usize;
        bytes > least && bytes >= ctx.threads() * limits.thread_bytes
    }
}
