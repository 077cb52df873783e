//! What [`Solver`](super::Solver) needs of a matrix whose rows are spread over several processes.

use std::sync::Arc;

use super::{Error, Operator, Options, Preconditioner, Reduction, Stored};
use crate::context::Ctx;
use crate::matrix::Real;

/// A multigrid cycle, and the rows of each of its levels.
pub type Multigrid<T> = (Box<dyn Preconditioner<T>>, Vec<usize>);

/// One process's rows. All processes call each method together.
pub trait Share<T: Real>: Operator<T> {
    /// The square block of this process's own columns. Preconditioners with one level see no more.
    fn own_block(&self) -> Arc<Stored<T>>;

    /// The rows of all processes.
    fn order(&self) -> usize;

    fn reduction(&self) -> &dyn Reduction;

    /// The error of the first process that has one. `own` counts rows in the own block, and the result in the whole.
    fn first_error(&self, own: Option<Error>) -> Option<Error>;

    /// AMG over all processes. `near_null` has this process's rows of each vector, if there are any.
    fn multigrid(
        self: Arc<Self>,
        ctx: Ctx,
        near_null: &[T],
        options: &Options,
        is_symmetric: bool,
    ) -> Result<Multigrid<T>, Error>;
}
