//! Bidiagonal reduction that reads the matrix once for each pair of reflectors.
//!
//! A step subtracts u·yᵀ + x·sᵀ, where u and s are the reflectors' vectors. While the rest of the matrix is larger
//! than the cache, a panel of steps is gathered as L·Rᵀ for one product, and the passes only read. After that, each
//! pass also carries out the step before it.

use super::reduce::Bidiagonal;
use crate::blas::level2::gemv;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::kernel::vector::{COLUMN_GROUP, TwoSided};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Real, Scalar, VecMut, VecRef};
use crate::tuning::Panelled;

/// The most steps in a panel.
const MAX_STEPS: usize = 32;

/// A tall matrix with aligned columns and a border of zeros, so that the passes have no edges; and their workspace.
pub struct Padded<T> {
    room: Scratch<T>,
    rows: usize,
    cols: usize,
    steps: usize,
}

impl<T: Scalar> Padded<T> {
    pub fn new(ctx: Ctx, rows: usize, cols: usize) -> Option<Self> {
        let steps = match is_cached::<T>(ctx, rows, cols) {
            true => 2,
            false => ctx.panel_width::<T>(Panelled::Gebrd, [rows, cols, cols]).clamp(3, MAX_STEPS),
        };
        let (wide, sums) = (cols + COLUMN_GROUP - 1, ctx.for_bytes(rows * cols * size_of::<T>()).threads());
        let len = compact_stride::<T>(rows) * (wide + 2 * steps + sums) + compact_stride::<T>(wide) * 2 * steps;
        Some(Self { room: scratch(len)?, rows, cols, steps })
    }

    pub fn matrix(&mut self) -> MatMut<'_, T> {
        MatMut::from_columns(&mut self.room, self.rows, self.cols, compact_stride::<T>(self.rows))
    }

    /// Overwrites the matrix, which must be in range, with the reflectors.
    pub fn reduce(&mut self, ctx: Ctx, b: &mut Bidiagonal<T>) {
        let (m, n, steps) = (self.rows, self.cols, self.steps);
        let (tall, wide) = (m.next_multiple_of(64 / size_of::<T>()), n + COLUMN_GROUP - 1);
        let (stride, right_stride) = (compact_stride::<T>(m), compact_stride::<T>(wide));
        self.room[stride * n..].fill(T::ZERO);
        let columns = (self.room.len() - right_stride * 2 * steps) / stride;
        let (rest, right) = self.room.split_at_mut(columns * stride);
        let mut right = MatMut::from_columns(right, wide, 2 * steps, right_stride);
        let mut sums = MatMut::from_columns(rest, tall, columns, stride);
        let (mut a, mut left) = (sums.take_cols(wide), sums.take_cols(2 * steps));
        a.block(m..tall, 0..n).fill(T::ZERO);

        let (mut state, mut k) = (State { a, sums, m, n, b }, 0);
        while k + steps < n && !is_cached::<T>(ctx, m - k, n - k) {
            for slot in 0..steps {
                state.step(ctx, k + slot, Pairs::new(left.reborrow(), slot), Pairs::new(right.reborrow(), slot), false);
            }
            k += steps;
            let (left, right) = (left.as_ref().row_range(k..m), right.as_ref().row_range(k..n));
            gemm(ctx, state.a.block(k..m, k..n), -T::ONE, left, right.transpose(), T::ONE);
        }
        // The last two pairs take turns from here on. Nothing is overdue, but the last s has yet to reach its row.
        let (mut left, mut right) = (left.split_at_col(2 * steps - 4).1, right.split_at_col(2 * steps - 4).1);
        left.fill(T::ZERO);
        for (k, slot) in (k..n).zip([0, 1].into_iter().cycle()) {
            state.step(ctx, k, Pairs::new(left.reborrow(), slot), Pairs::new(right.reborrow(), slot), true);
        }
    }
}

/// Whether writing the matrix in every pass costs less than panels do.
fn is_cached<T>(ctx: Ctx, rows: usize, cols: usize) -> bool {
    rows * cols * size_of::<T>() <= ctx.limits().shared_cache_bytes
}

/// L or R, as one step sees it: the pairs of columns are (u, x) or (y, s).
struct Pairs<'a, T> {
    /// Those of the panel's steps so far.
    gathered: MatRef<'a, T>,
    /// That of the step before, which may belong to the last panel.
    previous: MatRef<'a, T>,
    own: [VecMut<'a, T>; 2],
}

impl<'a, T: Scalar> Pairs<'a, T> {
    #[inline(always)]
    fn new(mut ring: MatMut<'a, T>, slot: usize) -> Self {
        let gathered = ring.take_cols(2 * slot).into_ref();
        let own = [ring.take_cols(1).into_col(0), ring.take_cols(1).into_col(0)];
        let before = if slot > 0 { gathered } else { ring.into_ref() };
        Self { gathered, previous: before.split_at_col(before.cols() - 2).1, own }
    }
}

struct State<'a, 'b, T: Scalar> {
    /// With its border.
    a: MatMut<'a, T>,
    /// A column for each thread.
    sums: MatMut<'a, T>,
    m: usize,
    n: usize,
    b: &'a mut Bidiagonal<'b, T>,
}

impl<T: Scalar> State<'_, '_, T> {
    /// Clears column and row `k`. If `is_eager`, the matrix lacks the previous step only; otherwise, all those gathered.
    fn step(&mut self, ctx: Ctx, k: usize, left: Pairs<T>, right: Pairs<T>, is_eager: bool) {
        let (isa, m, n, one) = (ctx.isa(), self.m, self.n, T::ONE);
        let ([mut u, mut x], [mut y, mut s]) = (left.own, right.own);
        let (l, r) = if is_eager { (left.previous, right.previous) } else { (left.gathered, right.gathered) };
        let (is_gathering, mut small) = (!is_eager && l.cols() > 0, None);
        let mut column = self.a.block(k..m, k..k + 1);
        if l.cols() > 0 {
            isa.gemv(column.col(0), -one, l.row_range(k..m), r.row(k), one);
        }
        isa.qr_panel(column.reborrow(), &mut self.b.left[k..=k], None, None);
        (self.b.d[k], self.b.right[k]) = (column[(0, 0)].re(), T::ZERO);
        if k + 1 == n {
            return;
        }

        // The pass starts on a cache line, at or above the row that is to get the previous s.
        let (top, tau, later) = (k.saturating_sub(1) & !(64 / size_of::<T>() - 1), self.b.left[k].conj(), k + 1..n);
        u.range(top..k).update(|_, _| T::ZERO);
        isa.copy_vector(u.range(k..m), column.as_ref().col(0));
        u[k] = one;
        if is_gathering {
            let mut small = VecMut::from_slice(&mut small.insert([T::ZERO; 2 * MAX_STEPS])[..l.cols()]);
            gemv(
                ctx,
                small.reborrow(),
                one,
                l.row_range(k..m).transpose(),
                u.as_ref().range(k..m).conj_if(true),
                T::ZERO,
            );
            gemv(ctx, y.range(later.clone()), -tau, r.row_range(later.clone()), small.as_ref(), T::ZERO);
            gemv(ctx, s.range(later.clone()), -one, r.row_range(later.clone()), l.row(k), T::ZERO);
        } else if !is_eager {
            [&mut y, &mut s].into_iter().for_each(|across| across.range(later.clone()).update(|_, _| T::ZERO));
        }

        let (tall, cols) = (self.a.rows(), later.len().next_multiple_of(COLUMN_GROUP));
        let team = ctx.for_bytes((m - k) * later.len() * size_of::<T>());
        let width = (cols / COLUMN_GROUP).div_ceil(team.threads()) * COLUMN_GROUP;
        let (overdue, earlier) = (left.previous.row_range(top..tall), right.previous.row_range(k + 1..k + 1 + cols));
        let blocks = self.a.block(top..tall, k + 1..k + 1 + cols).col_chunks(width);
        let (pieces, reflector) = (blocks.len(), slice(u.as_ref().range(top..tall)));
        let outputs = y.range(k + 1..k + 1 + cols).chunks(width).zip(s.range(k + 1..k + 1 + cols).chunks(width));
        let parts = blocks.zip(outputs).zip(self.sums.row_range(top..tall).col_chunks(1)).enumerate();
        team.for_each(parts, |(piece, ((a, (mut y, mut r)), mut sum))| {
            let earlier = earlier.row_range(piece * width..piece * width + a.cols());
            sum.fill(T::ZERO);
            isa.two_sided_pass(TwoSided {
                a,
                row: k - top,
                u: reflector,
                tau,
                overdue: is_eager.then(|| [0, 1].map(|col| slice(overdue.col(col)))),
                earlier: [0, 1].map(|col| slice(earlier.col(col))),
                y: y.as_slice().unwrap_or_default(),
                r: r.as_slice().unwrap_or_default(),
                sum: sum.col(0).as_slice().unwrap_or_default(),
                backwards: k % 2 == 1,
            });
        });

        isa.qr_panel(s.range(later.clone()).into_column(), &mut self.b.right[k..=k], None, None);
        let (beta, tau) = (std::mem::replace(&mut s[k + 1], one).re(), self.b.right[k].conj());
        (self.b.e[k], self.a[(k, k + 1)]) = (beta, T::from_real(beta));

        // x = tau·A·conj(s), for the A that every step so far and the left reflector have reached.
        x.range(top..k + 1).update(|_, _| T::ZERO);
        let (mut x, below) = (x.range(k + 1..m), k + 1..m);
        let (a, s) =
            (self.a.as_ref().block(below.clone(), later.clone()), s.as_ref().range(later.clone()).conj_if(true));
        if tau == T::ZERO {
            return x.update(|_, _| T::ZERO);
        } else if beta.abs() >= T::Real::MIN_POSITIVE.sqrt() / T::Real::EPSILON {
            // The row was beta·e₀ - beta·conj(tau)·s, and the sums hold A times its conjugate.
            let (sums, factor) = (self.sums.as_ref().row_range(below.clone()), T::from_real(-T::Real::ONE / beta));
            isa.combine(x.reborrow(), factor, sums.col(0), one, Some(a.col(0)));
            (1..pieces).for_each(|piece| isa.axpy(x.reborrow(), factor, sums.col(piece)));
        } else {
            // Underflow has spoilt the sums.
            gemv(ctx, x.reborrow(), tau, a, s, T::ZERO);
        }
        isa.axpy(x.reborrow(), -tau * isa.dot(y.as_ref().range(later.clone()), s), u.as_ref().range(below.clone()));
        if let Some(small) = &mut small {
            let mut small = VecMut::from_slice(&mut small[..l.cols()]);
            gemv(ctx, small.reborrow(), one, r.row_range(later).transpose(), s, T::ZERO);
            gemv(ctx, x, -tau, l.row_range(below), small.as_ref(), one);
        }
    }
}

#[inline(always)]
fn slice<T: Scalar>(column: VecRef<'_, T>) -> &[T] {
    column.stored_slice().unwrap_or_default()
}
