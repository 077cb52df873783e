//! The singular vectors of an upper bidiagonal matrix, by Gu and Eisenstat's divide and conquer.

use super::Failure;
use super::bisection::singular_values;
use super::iteration::{diagonalize, split};
use super::merge::{self, Block};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::kernel::RotationQueue;
use crate::lapack::copies::set_identity_shared;
use crate::lapack::scaling::{normalize, scale_all};
use crate::lapack::tree::{MergeWorkspace, Node, conquer};
use crate::lapack::vectors::rotation;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Real, Scalar};

/// Divide and conquer finds singular values to within rounding errors of the largest. If the smallest is less than
/// this much of that, they are all found again by bisection.
const WIDE_SPREAD: f64 = 1.0 / 16384.0;

/// The memory for one decomposition.
pub struct Divider<R> {
    workspace: Scratch<R>,
    indices: Scratch<u32>,
    order: usize,
}

/// Singular vectors, and the column of each in descending order of the values.
#[derive(Clone, Copy)]
pub struct Unsorted<'a, R> {
    vectors: MatRef<'a, R>,
    columns: &'a [u32],
}

impl<R: Real> Divider<R> {
    pub fn new(ctx: Ctx, order: usize) -> Option<Self> {
        let len =
            order.checked_mul(2 * compact_stride::<R>(order) + merge::workspace_per_column::<R>(ctx, order) + 2)?;
        Some(Self { workspace: ctx.shared_scratch(len)?, indices: scratch(merge::INDICES_PER_COLUMN * order)?, order })
    }

    /// Overwrites `d` with the singular values in descending order, and gives U and V. `e` is destroyed.
    pub fn solve(&mut self, ctx: Ctx, d: &mut [R], e: &mut [R]) -> Result<[Unsorted<'_, R>; 2], Failure> {
        let (n, stride) = (self.order, compact_stride::<R>(self.order));
        let (vectors, workspace) = self.workspace.split_at_mut(2 * n * stride);
        let (workspace, original) = workspace.split_at_mut(workspace.len() - 2 * n);
        let (mut u, mut v) = MatMut::from_columns(vectors, n, 2 * n, stride).split_at_col(n);
        let team = ctx.for_bytes(2 * n * n * size_of::<R>());
        team.join(|ctx| set_identity_shared(ctx, u.reborrow()), |ctx| set_identity_shared(ctx, v.reborrow()));
        let (original_d, original_e) = original[..2 * n - 1].split_at_mut(n);
        original_d.copy_from_slice(d);
        original_e.copy_from_slice(e);

        split(d, e, R::EPSILON / R::from_f64(2.0));
        let (mut start, share) = (0, [workspace.len() / n, merge::INDICES_PER_COLUMN]);
        while start < n {
            let end = e[start..].iter().position(|&entry| entry == R::ZERO).map_or(n, |last| start + last + 1);
            let (d, e) = (&mut d[start..end], &mut e[start..end - 1]);
            let (u, v) = (u.block(start..end, start..end), v.block(start..end, start..end));
            let unit = normalize(d, e);
            let workspace = &mut MergeWorkspace { numbers: workspace, indices: &mut self.indices, share };
            conquer(ctx, Block { d, e, u, v }, workspace)?;
            scale_all(d, unit);
            start = end;
        }

        let (columns, values) = (&mut self.indices[..n], &mut workspace[..n]);
        merge::sort_indices(columns, d);
        columns.reverse();
        values.copy_from_slice(d);
        d.iter_mut().zip(&*columns).for_each(|(value, &col)| *value = values[col as usize]);
        if !is_leaf(ctx, n) && d[n - 1] < d[0] * R::from_f64(WIDE_SPREAD) {
            singular_values(ctx, original_d, original_e)?;
            d.copy_from_slice(original_d);
        }
        let columns = &*columns;
        Ok([u, v].map(|vectors| Unsorted { vectors: vectors.into_ref(), columns }))
    }
}

impl<R: Real> Unsorted<'_, R> {
    /// Fills `to`, of any layout, with the vectors that follow the `skipped` ones.
    pub fn write<T: Scalar<Real = R>>(self, ctx: Ctx, skipped: usize, to: MatMut<T>) {
        // Rows of `to` are written this many entries at a time.
        const GROUP: usize = 16;
        let column = |col: usize| self.vectors.col(self.columns[col] as usize).stored_slice().unwrap_or_default();
        let team = ctx.for_bytes(to.rows() * to.cols() * size_of::<T>());
        let width = to.cols().div_ceil(team.threads()).max(1).next_multiple_of(GROUP);
        team.for_each(to.col_chunks(width).enumerate(), |(piece, to)| {
            for (group, mut to) in to.col_chunks(GROUP).enumerate() {
                let first = skipped + piece * width + group * GROUP;
                let sources: [_; GROUP] = std::array::from_fn(|col| column(first + col.min(to.cols() - 1)));
                if to.as_ref().has_contiguous_cols() {
                    for (col, source) in sources[..to.cols()].iter().enumerate() {
                        to.col(col).update(|row, _| T::from_real(source[row]));
                    }
                } else {
                    to.update(|row, col, _| T::from_real(sources[col % GROUP][row]));
                }
            }
        });
    }
}

fn is_leaf(ctx: Ctx, order: usize) -> bool {
    order <= ctx.parameters().svd.leaf
}

impl<R: Real> Node<R> for Block<'_, R> {
    type Failure = Failure;

    fn size(&self) -> [usize; 2] {
        [self.v.cols(), self.u.rows() + self.v.rows()]
    }

    fn tear(&mut self, ctx: Ctx) -> Option<usize> {
        (!is_leaf(ctx, self.d.len())).then_some(self.d.len() / 2 + 1)
    }

    /// What is above the middle row, and what is below it.
    fn halves(&mut self, at: usize) -> [impl Node<R, Failure = Failure>; 2] {
        let (middle, (d1, d2), (e1, e2)) = (at - 1, self.d.split_at_mut(at), self.e.split_at_mut(at));
        let ((u1, _, _, u2), (v1, _, _, v2)) = (self.u.reborrow().split_at(at, at), self.v.reborrow().split_at(at, at));
        let (d1, e1, u1) = (&mut d1[..middle], &mut e1[..middle], u1.into_block(0..middle, 0..middle));
        [Block { d: d1, e: e1, u: u1, v: v1 }, Block { d: d2, e: e2, u: u2, v: v2 }]
    }

    fn solve_leaf(self, ctx: Ctx) -> Result<(), Failure> {
        solve_leaf(ctx, self)
    }

    fn merge(self, ctx: Ctx, _: usize, workspace: MergeWorkspace<R>) {
        merge::merge(ctx, self, workspace);
    }
}

fn solve_leaf<R: Real>(ctx: Ctx, Block { d, e, u, mut v }: Block<R>) -> Result<(), Failure> {
    let order = d.len();
    if let Some(&(mut stray)) = e.get(order - 1) {
        // The extra column is chased up and out, which leaves the null vector in V's last.
        let mut queue = RotationQueue::new(ctx.isa(), v.reborrow());
        for row in (0..order).rev() {
            let (c, s, r) = rotation(d[row], stray);
            queue.push(row, order, c, s);
            d[row] = r;
            if row > 0 {
                (stray, e[row - 1]) = (-s * e[row - 1], c * e[row - 1]);
            }
        }
        queue.flush();
    }
    diagonalize(ctx.isa(), d, &mut e[..order - 1], u, v)
}
