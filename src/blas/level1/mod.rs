//! Vector operations. A view's conjugation counts, so `dot` of a conjugated x is `dotc`.

mod givens;
mod pieces;
mod reductions;
#[cfg(test)]
mod tests;
mod updates;

pub use givens::{ModifiedRotation, rotg, rotmg};
pub(super) use pieces::{out_of_line, piece_count};
pub use reductions::{asum, dot, iamax, iamin, nrm2, wide_dot};
pub use updates::{axpby, axpy, copy, rot, rotm, scal, scal_real, scale_or_clear, swap};
