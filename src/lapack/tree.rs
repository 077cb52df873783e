//! The tree of divide and conquer, for tridiagonal and bidiagonal matrices alike.

use crate::context::Ctx;
use crate::matrix::Real;

/// The flops of a product that take as long as a subtree's secular equations do, for each entry of its square.
const SECULAR_FLOPS: f64 = 50.0;

/// A diagonal block of the matrix, with its part of the vectors.
pub trait Node<R: Real>: Send {
    type Failure: Send;

    /// The columns of its vectors, and their rows as far as they are kept.
    fn size(&self) -> [usize; 2];
    /// Parts the block after so many columns, unless it is a leaf.
    fn tear(&mut self, ctx: Ctx) -> Option<usize>;
    fn halves(&mut self, at: usize) -> [impl Node<R, Failure = Self::Failure>; 2];
    fn solve_leaf(self, ctx: Ctx) -> Result<(), Self::Failure>;
    /// Solves the block, given its halves.
    fn merge(self, ctx: Ctx, at: usize, workspace: MergeWorkspace<R>);
}

/// The memory of the merges: an equal share for each column of a node.
pub struct MergeWorkspace<'a, R> {
    pub numbers: &'a mut [R],
    pub indices: &'a mut [u32],
    /// The numbers and the indices of one column.
    pub share: [usize; 2],
}

impl<R> MergeWorkspace<'_, R> {
    /// The workspace of the first `cols` columns, and the rest.
    fn split_at(&mut self, cols: usize) -> (MergeWorkspace<'_, R>, MergeWorkspace<'_, R>) {
        let (numbers, indices) =
            (self.numbers.split_at_mut(cols * self.share[0]), self.indices.split_at_mut(cols * self.share[1]));
        let share = self.share;
        (
            MergeWorkspace { numbers: numbers.0, indices: indices.0, share },
            MergeWorkspace { numbers: numbers.1, indices: indices.1, share },
        )
    }
}

/// Solves the halves, side by side if they are alike in size, and merges them with all the threads.
pub fn conquer<R: Real, N: Node<R>>(
    ctx: Ctx,
    mut node: N,
    workspace: &mut MergeWorkspace<R>,
) -> Result<(), N::Failure> {
    let Some(at) = node.tear(ctx) else { return node.solve_leaf(ctx) };
    let [cols, rows] = node.size();
    let ctx = match ctx.threads() {
        1 => ctx.sequential(),
        _ => ctx.for_flops::<R>((cols * cols) as f64 * (SECULAR_FLOPS + rows as f64 / 4.0)),
    };
    {
        let [first, second] = node.halves(at);
        if ctx.threads() > 1 && 3 * at.min(cols - at) >= cols {
            let (mut own, mut other) = workspace.split_at(at);
            let outcomes = ctx.join(|ctx| conquer(ctx, first, &mut own), |ctx| conquer(ctx, second, &mut other));
            outcomes.0.and(outcomes.1)?;
        } else {
            conquer(ctx, first, workspace)?;
            conquer(ctx, second, workspace)?;
        }
    }
    node.merge(ctx, at, workspace.split_at(cols).0);
    Ok(())
}

/// Cuts `len` items off the front of `workspace`.
pub fn take<'a, Item>(workspace: &mut &'a mut [Item], len: usize) -> &'a mut [Item] {
    workspace.split_off_mut(..len).expect("room for the merge")
}
