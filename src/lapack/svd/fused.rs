//! Bidiagonal reduction that reads the matrix once for each pair of reflectors.
//!
//! A step subtracts u·yᵀ + x·sᵀ, where u and s are the reflectors' vectors. While the rest of the matrix is larger
//! than the cache, a panel of steps is gathered as L·Rᵀ for one product, and the passes only read. After that, each
//! pass also carries out the step before it.

use super::unblocked::{Bidiagonal, reduce_in_place};
use crate::blas::level2::gemv;
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::device::Kernel;
use crate::dispatch::{gemm, may_use_devices};
use crate::kernel::vector::{COLUMN_GROUP, TwoSided};
use crate::lapack::copies::copy_shared;
use crate::lapack::devices::{self, Reduced};
use crate::lapack::steps::{add_columns, for_pass, rows_per_thread, transposed_product};
use crate::machine::Scratch;
use crate::machine::lockstep::Lockstep;
use crate::matrix::{MatMut, MatRef, Real, Scalar, VecMut, VecRef};
use crate::tuning::Panelled;

/// The most steps in a panel.
const MAX_STEPS: usize = 32;

/// A tall matrix with aligned columns and a border of zeros, so that the passes have no edges; and their workspace.
pub struct Padded<T> {
    workspace: Scratch<T>,
    rows: usize,
    cols: usize,
    steps: usize,
    /// The most threads.
    sums: usize,
}

impl<T: Scalar> Padded<T> {
    pub fn new(ctx: Ctx, rows: usize, cols: usize) -> Option<Self> {
        let steps = match is_cached::<T>(ctx, rows, cols) {
            true => 2,
            false => ctx.panel_width::<T>(Panelled::Gebrd, [rows, cols, cols]).clamp(3, MAX_STEPS),
        };
        let (wide, sums) = (cols + COLUMN_GROUP - 1, team_for::<T>(ctx, rows, cols).threads());
        let len =
            compact_stride::<T>(rows) * (wide + 2 * steps + sums) + (compact_stride::<T>(wide) + sums) * 2 * steps;
        Some(Self { workspace: ctx.shared_scratch(len)?, rows, cols, steps, sums })
    }

    pub fn matrix(&mut self) -> MatMut<'_, T> {
        MatMut::from_columns(&mut self.workspace, self.rows, self.cols, compact_stride::<T>(self.rows))
    }

    /// Overwrites the matrix, which must be in range, with the reflectors.
    pub fn reduce(&mut self, ctx: Ctx, b: &mut Bidiagonal<T>) {
        if !may_use_devices(ctx, [self.rows, self.cols, self.cols]) || reduce_on_device(ctx, self.matrix(), b).is_none()
        {
            self.reduce_on_cores(ctx, b);
        }
    }

    fn reduce_on_cores(&mut self, ctx: Ctx, b: &mut Bidiagonal<T>) {
        let (m, n, steps) = (self.rows, self.cols, self.steps);
        let (tall, wide) = (m.next_multiple_of(64 / size_of::<T>()), n + COLUMN_GROUP - 1);
        let (stride, right_stride) = (compact_stride::<T>(m), compact_stride::<T>(wide));
        let columns = wide + 2 * steps + self.sums;
        self.workspace[stride * n..stride * (wide + 2 * steps)].fill(T::ZERO);
        let (rest, right) = self.workspace.split_at_mut(columns * stride);
        right.fill(T::ZERO);
        let (right, products) = right.split_at_mut(right_stride * 2 * steps);
        let mut right = MatMut::from_columns(right, wide, 2 * steps, right_stride);
        let mut sums = MatMut::from_columns(rest, tall, columns, stride);
        let (mut a, mut left) = (sums.take_cols(wide), sums.take_cols(2 * steps));
        a.block(m..tall, 0..n).fill(T::ZERO);

        let (mut state, mut k, alone) = (State { a, sums, products, m, n, b }, 0, ctx.sequential());
        let team_at = |k: usize| team_for::<T>(ctx, m - k, n - k);
        while k + steps < n && !is_cached::<T>(ctx, m - k, n - k) {
            team_at(k).in_lockstep(|team| {
                for slot in 0..steps {
                    let pairs = [left.reborrow(), right.reborrow()].map(|ring| Pairs::new(ring, slot));
                    state.step(
                        alone,
                        team,
                        k + slot,
                        pairs,
                        if slot + 1 < steps { Mode::Gathering } else { Mode::Last },
                    );
                }
            });
            k += steps;
            let (left, right) = (left.as_ref().row_range(k..m), right.as_ref().row_range(k..n));
            gemm(ctx, state.a.block(k..m, k..n), -T::ONE, left, right.transpose(), T::ONE);
        }
        // The last two pairs take turns from here on. Nothing is overdue, but the last s has yet to reach its row.
        let (mut left, mut right) = (left.split_at_col(2 * steps - 4).1, right.split_at_col(2 * steps - 4).1);
        left.fill(T::ZERO);
        let first = k;
        while k < n {
            // Once a quarter of the team is too many, it is let go.
            team_at(k).in_lockstep(|team| {
                while k < n && (team.threads() == 1 || 4 * team_at(k).threads() > 3 * team.threads()) {
                    let pairs = [left.reborrow(), right.reborrow()].map(|ring| Pairs::new(ring, (k - first) % 2));
                    state.step(alone, team, k, pairs, Mode::Eager);
                    k += 1;
                }
            });
        }
    }
}

/// A device gives LAPACK's taus of P, which are the conjugates of ours.
#[cold]
fn reduce_on_device<T: Scalar>(ctx: Ctx, a: MatMut<T>, b: &mut Bidiagonal<T>) -> Option<()> {
    let conjugate = |taus: &mut [T]| taus.iter_mut().for_each(|tau| *tau = tau.conj());
    let body = |mut a: MatMut<T>, Reduced { reals: [d, e], taus: [left, right] }: Reduced<T>| {
        let mut b = Bidiagonal { d, e, left, right };
        if let Some(mut copy) = Padded::new(ctx, a.rows(), a.cols()) {
            copy_shared(ctx, copy.matrix(), a.as_ref());
            copy.reduce_on_cores(ctx, &mut b);
            copy_shared(ctx, a.reborrow(), copy.matrix().as_ref());
        } else {
            reduce_in_place(ctx, a, &mut b);
        }
        conjugate(b.right);
    };
    devices::reduce(ctx, Kernel::Bidiagonal, a, Reduced { reals: [b.d, b.e], taus: [b.left, b.right] }, &body)?;
    conjugate(b.right);
    // There is no last reflector on the right, and cuSOLVER need not write its tau.
    b.right[b.d.len() - 1] = T::ZERO;
    Some(())
}

/// The threads that a pass over such a matrix repays.
#[inline]
fn team_for<T>(ctx: Ctx, rows: usize, cols: usize) -> Ctx {
    let ctx = for_pass(ctx, rows * cols * size_of::<T>(), ctx.parameters().bidiagonal.thread_bytes);
    ctx.with_threads(ctx.threads().min(cols.div_ceil(COLUMN_GROUP)))
}

/// Whether writing the matrix in every pass costs less than panels do.
fn is_cached<T>(ctx: Ctx, rows: usize, cols: usize) -> bool {
    let bytes = rows * cols * size_of::<T>();
    bytes <= ctx.limits().shared_cache_bytes || bytes <= ctx.threads() * ctx.parameters().bidiagonal.fused_thread_bytes
}

/// What the matrix lacks when a step begins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The previous step only.
    Eager,
    /// All of the panel's steps, except in the step's own column. The step does the same for the next one.
    Gathering,
    /// The same, in the last step of a panel.
    Last,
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
    /// Space for each thread's products with a panel.
    products: &'a mut [T],
    m: usize,
    n: usize,
    b: &'a mut Bidiagonal<'b, T>,
}

impl<T: Scalar> State<'_, '_, T> {
    /// Clears column and row `k`.
    #[inline]
    fn step(&mut self, ctx: Ctx, team: &mut Lockstep, k: usize, [left, right]: [Pairs<T>; 2], mode: Mode) {
        let (isa, m, n, one, is_eager) = (ctx.isa(), self.m, self.n, T::ONE, mode == Mode::Eager);
        let ([mut u, mut x], [mut y, mut s]) = (left.own, right.own);
        let (l, r, mut small) = (left.gathered, right.gathered, None);
        let mut column = self.a.block(k..m, k..k + 1);
        if is_eager {
            isa.gemv(column.col(0), -one, left.previous.row_range(k..m), right.previous.row(k), one);
        }
        self.b.left[k] = isa.make_reflector(column.col(0));
        (self.b.d[k], self.b.right[k]) = (column[(0, 0)].re(), T::ZERO);
        if k + 1 == n {
            return;
        }

        // The pass starts on a cache line, at or above the row that is to get the previous s.
        let (top, tau, later) = (k.saturating_sub(1) & !(64 / size_of::<T>() - 1), self.b.left[k].conj(), k + 1..n);
        u.range(top..k).update(|_, _| T::ZERO);
        isa.copy_vector(u.range(k..m), column.as_ref().col(0));
        u[k] = one;
        if !is_eager && l.cols() > 0 {
            let small = VecMut::from_slice(&mut small.insert([T::ZERO; 2 * MAX_STEPS])[..l.cols()]);
            transposed_product(
                ctx,
                team,
                small,
                l.row_range(k..m),
                u.as_ref().range(k..m).conj_if(true),
                self.products,
            );
        }

        let (tall, cols) = (self.a.rows(), later.len().next_multiple_of(COLUMN_GROUP));
        let width = (cols / COLUMN_GROUP).div_ceil(team.threads()) * COLUMN_GROUP;
        let (overdue, earlier) = (left.previous.row_range(top..tall), right.previous.row_range(k + 1..k + 1 + cols));
        let blocks = self.a.block(top..tall, k + 1..k + 1 + cols).col_chunks(width);
        let (pieces, reflector) = (blocks.len(), slice(u.as_ref().range(top..tall)));
        let outputs = y.range(k + 1..k + 1 + cols).chunks(width).zip(s.range(k + 1..k + 1 + cols).chunks(width));
        let parts = blocks.zip(outputs).zip(self.sums.row_range(top..tall).col_chunks(1)).enumerate();
        team.step(parts, |(piece, ((a, (mut y, mut row)), mut sum))| {
            let (earlier, first) = (earlier.row_range(piece * width..piece * width + a.cols()), k + 1 + piece * width);
            if !is_eager {
                // What the panel's earlier steps owe to this row, and to the product with the reflector.
                let own = r.row_range(first..n.min(first + a.cols()));
                let small = VecRef::from_slice(small.as_ref().map_or(&[][..], |small| &small[..l.cols()]));
                gemv(ctx, y.range(0..own.rows()), -tau, own, small, T::ZERO);
                gemv(ctx, row.range(0..own.rows()), -one, own, l.row(k), T::ZERO);
            }
            sum.fill(T::ZERO);
            isa.two_sided_pass(TwoSided {
                a,
                row: k - top,
                u: reflector,
                tau,
                overdue: is_eager.then(|| [0, 1].map(|col| slice(overdue.col(col)))),
                earlier: [0, 1].map(|col| slice(earlier.col(col))),
                y: y.as_slice().unwrap_or_default(),
                r: row.as_slice().unwrap_or_default(),
                sum: sum.col(0).as_slice().unwrap_or_default(),
                backwards: k % 2 == 1,
            });
        });

        self.b.right[k] = isa.make_reflector(s.range(later.clone()));
        let (beta, tau) = (std::mem::replace(&mut s[k + 1], one).re(), self.b.right[k].conj());
        (self.b.e[k], self.a[(k, k + 1)]) = (beta, T::from_real(beta));

        // x = tau·A·conj(s), for the A that every step so far and the left reflector have reached.
        x.range(top..k + 1).update(|_, _| T::ZERO);
        let (below, s) = (k + 1..m, s.as_ref().range(later.clone()).conj_if(true));
        let (along_u, y_next) = (-tau * isa.dot(y.as_ref().range(later.clone()), s), y[k + 1]);
        if let Some(small) = &mut small {
            let small = VecMut::from_slice(&mut small[..l.cols()]);
            transposed_product(ctx, team, small, r.row_range(later.clone()), s, self.products);
        }
        let (next, others) = self.a.block(below.clone(), later).split_at_col(1);
        let (others, sums) = (others.into_ref(), self.sums.as_ref().col_range(0..pieces));
        let height = rows_per_thread::<T>(ctx, team, below.len(), pieces + if is_eager { 0 } else { 2 * l.cols() });
        let parts = x.range(below).chunks(height).zip(next.into_col(0).chunks(height)).enumerate();
        team.step(parts, |(piece, (mut x, mut next))| {
            let rows = k + 1 + piece * height..k + 1 + piece * height + x.len();
            let (u, l, sums) = (u.as_ref().range(rows.clone()), l.row_range(rows.clone()), sums.row_range(rows));
            if tau == T::ZERO {
                x.update(|_, _| T::ZERO);
            } else {
                if beta.abs() >= T::Real::MIN_POSITIVE.sqrt() / T::Real::EPSILON {
                    // The row was beta·e₀ - beta·conj(tau)·s, and the sums hold A times its conjugate.
                    let factor = T::from_real(-T::Real::ONE / beta);
                    isa.combine(x.reborrow(), factor, sums.col(0), one, Some(next.as_ref()));
                    add_columns(isa, x.reborrow(), factor, sums.split_at_col(1).1);
                } else {
                    // Underflow has spoilt the sums.
                    isa.copy_vector(x.reborrow(), next.as_ref());
                    let others = others.row_range(piece * height..piece * height + x.len());
                    gemv(ctx, x.reborrow(), tau, others, s.split_at(1).1, tau);
                }
                isa.axpy(x.reborrow(), along_u, u);
                if let Some(small) = &small {
                    gemv(ctx, x.reborrow(), -tau, l, VecRef::from_slice(&small[..l.cols()]), one);
                }
            }
            if mode == Mode::Gathering {
                gemv(ctx, next.reborrow(), -one, l, r.row(k + 1), one);
                isa.axpy(next.reborrow(), -y_next, u);
                isa.axpy(next, -one, x.as_ref());
            }
        });
    }
}

#[inline(always)]
fn slice<T: Scalar>(column: VecRef<'_, T>) -> &[T] {
    column.stored_slice().unwrap_or_default()
}
