//! Threads inside a leaf, for panels so tall that each pass down them is worth sharing.

use crate::blas::level2::{gemv, ger};
use crate::context::Ctx;
use crate::kernel::{MAX_REFLECTORS, PanelTeam, Reflector, make_reflector};
use crate::machine::lockstep::Lockstep;
use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// The threads that a leaf on `panel` repays. They meet for each column, which takes a large team longer than a pair.
#[inline(always)]
pub fn leaf_threads<'a, T: Scalar>(ctx: Ctx<'a>, panel: MatRef<T>) -> Ctx<'a> {
    let bytes = panel.rows() * panel.cols() * size_of::<T>();
    let repaid = ctx.for_bytes(bytes);
    if repaid.threads() > 1 && ctx.threads() > 2 && bytes < ctx.parameters().team.leaf_bytes {
        ctx.sequential()
    } else {
        repaid
    }
}

/// LU of a panel that is no wider than a leaf.
#[inline(always)]
pub fn lu_leaf<T: Scalar>(ctx: Ctx, panel: MatMut<T>, pivots: &mut [u32]) -> Option<usize> {
    let ctx = leaf_threads(ctx, panel.as_ref());
    let deal = |pieces, work: &(dyn Fn(usize) + Sync)| ctx.for_each_index(pieces, work);
    ctx.isa().lu_panel(panel, pivots, (ctx.threads() > 1).then_some(PanelTeam { pieces: ctx.threads(), deal: &deal }))
}

/// As `Isa::qr_panel`. The threads keep their rows, and meet twice for each column.
pub fn qr_leaf<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &mut [T], mut t: Option<MatMut<T>>) {
    ctx.in_lockstep(|steps| reflect_columns(ctx, steps, a.reborrow(), tau, t.as_mut().map(MatMut::reborrow)));
}

fn reflect_columns<T: Scalar>(
    ctx: Ctx,
    steps: &mut Lockstep,
    mut a: MatMut<T>,
    tau: &mut [T],
    mut t: Option<MatMut<T>>,
) {
    let (isa, alone, cols) = (ctx.isa(), ctx.sequential(), a.cols());
    let squares_of = |x: VecRef<T>| isa.dot(x.conj_if(true), x);
    let mut squares =
        sum_over_rows(steps, a.reborrow(), 1, &|_, rows, sums| sums[0] = squares_of(rows.as_ref().col(0)))[0];
    for col in 0..cols {
        let factor;
        (tau[col], factor) = match Reflector::from_squares(a[(col, col)], squares.re()) {
            Some(Reflector { beta, tau, factor }) => {
                a[(col, col)] = beta;
                (tau, factor)
            }
            None => (make_reflector(a.col(col).split_at(col).1), T::ONE),
        };
        // vᴴ times each column. Only T needs the earlier ones.
        let wanted = if t.is_some() { 0 } else { col + 1 }..cols;
        let mut products = sum_over_rows(steps, a.reborrow(), col + 1, &|_, mut rows, sums| {
            isa.scale_into(rows.col(col), factor, None);
            let (rows, sums) = (rows.as_ref(), VecMut::from_slice(&mut sums[wanted.clone()]));
            gemv(alone, sums, T::ONE, rows.col_range(wanted.clone()).transpose(), rows.col(col).conj_if(true), T::ZERO);
        });
        wanted.for_each(|other| products[other] += a[(col, other)]);
        if let Some(t) = &mut t {
            for row in 0..col {
                let sum = (row..col).fold(T::ZERO, |sum, earlier| sum + t[(row, earlier)] * products[earlier].conj());
                t[(row, col)] = -tau[col] * sum;
            }
            t[(col, col)] = tau[col];
        }
        if col + 1 < cols {
            let (weight, later) = (-tau[col].conj(), VecRef::from_slice(&products[col + 1..cols]));
            (col + 1..cols).filter(|_| weight != T::ZERO).for_each(|other| a[(col, other)] += weight * products[other]);
            squares = sum_over_rows(steps, a.col_range(col..cols), col + 1, &|first, rows, sums| {
                let (v, mut rest) = rows.split_at_col(1);
                ger(alone, rest.reborrow(), weight, v.as_ref().col(0), later);
                sums[0] = squares_of(rest.as_ref().col(0).range(usize::from(first == col + 1)..rest.rows()));
            })[0];
        }
    }
}

type Sums<T> = [T; MAX_REFLECTORS];
type Pass<'a, T> = &'a (dyn Fn(usize, MatMut<T>, &mut Sums<T>) + Sync);

/// Runs `pass(first row, rows, sums)` on each thread's share of the rows from `from` on, and adds up the sums in order.
fn sum_over_rows<T: Scalar>(steps: &mut Lockstep, a: MatMut<T>, from: usize, pass: Pass<T>) -> Sums<T> {
    let height = a.rows().div_ceil(steps.threads()).next_multiple_of(32);
    let mut partial = vec![[T::ZERO; MAX_REFLECTORS]; a.rows().div_ceil(height)];
    steps.step(a.row_chunks(height).enumerate().zip(&mut partial), |((index, rows), sums)| {
        let skipped = from.saturating_sub(index * height);
        if skipped < rows.rows() {
            pass(index * height + skipped, rows.split_at_row(skipped).1, sums);
        }
    });
    partial.into_iter().fold([T::ZERO; MAX_REFLECTORS], |total, sums| std::array::from_fn(|col| total[col] + sums[col]))
}
