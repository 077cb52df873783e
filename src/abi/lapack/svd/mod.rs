//! The singular value decomposition, and least squares by way of it.
//!
//! Real routines keep B's entries above the diagonal in `work`, from its second element, and complex ones in `rwork`.

mod decompose;
mod jacobi;
mod least_squares;
mod selected;

use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Int, Out};
use crate::lapack::svd::{Bidiagonal, Failure};
use crate::matrix::{Real, Scalar};

/// The workspace of a driver.
#[derive(Clone, Copy)]
struct Work<T: Scalar> {
    scalars: Out<T>,
    len: Int,
    reals: Out<T::Real>,
}

impl<R: Real> Work<R> {
    fn real(work: Out<R>, len: Int) -> Self {
        Self { scalars: work, len, reals: work.skip(1) }
    }
}

impl<T: Scalar> Work<T> {
    /// Calls `solve` unless this is a query. Three elements for each value are enough.
    fn run<R: Default>(
        self,
        s: Out<T::Real>,
        order: usize,
        customary: u128,
        solve: impl FnOnce(Bidiagonal<T>) -> R,
    ) -> Result<R, BadArgument> {
        let (least, mut outcome) = (order.saturating_mul(3), R::default());
        if !is_query(self.len, least)? {
            let (left, right) = self.scalars.skip(order).slice(2 * order).split_at_mut(order);
            outcome =
                solve(Bidiagonal { d: s.slice(order), e: self.reals.slice(order.saturating_sub(1)), left, right });
        }
        recommend(self.scalars, answer(customary, least));
        Ok(outcome)
    }
}

/// The `customary` length is the documented minimum, which callers check for.
///
/// One that would wrap a 32-bit integer, once rounded up, is cut to leave room for what a caller adds to it.
fn answer(customary: u128, least: usize) -> usize {
    (if customary < (1 << 31) - 1024 { customary as usize } else { 1 << 30 }).max(least)
}

/// A positive `info`.
pub fn info_of(failure: Failure) -> usize {
    if let Failure::Unconverged(entries) = failure { entries } else { 1 }
}

/// The same for the drivers that answer a matrix that is not finite with its `order`.
fn info_or_order(failure: Failure, order: usize) -> usize {
    if let Failure::Unconverged(entries) = failure { entries } else { order }
}
