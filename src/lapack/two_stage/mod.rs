//! Reduction in two stages, for the values alone: products take the matrix to a band, and bulge chasing narrows that.
//!
//! One stage reads the whole matrix for each column, and is thus bound by memory. Two read it once for each band's
//! width of columns.

mod bidiagonal;
mod narrowing;
mod panel;
mod pipeline;
mod tridiagonal;

pub use bidiagonal::bidiagonal_form;
pub use narrowing::Narrowing;
pub use tridiagonal::tridiagonal_form;

use crate::context::Ctx;

/// Whether two stages win on so many `bytes`, for a problem on which they begin to at `least` on one thread.
#[inline]
pub fn is_repaid(ctx: Ctx, bytes: usize, least: usize) -> bool {
    bytes > least && bytes >= ctx.threads() * ctx.parameters().band.thread_bytes
}
