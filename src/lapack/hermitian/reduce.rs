//! Reduction to real tridiagonal form, A = Q·T·Qᴴ, by a Householder reflector for each column.
//!
//! Everything works on a lower triangle; an upper one is a lower one read backwards.

use crate::blas::level2::{Band, BandMut, gemv, symv, syr2};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::device::Kernel;
use crate::dispatch::{gemm_triangle, may_use_devices};
use crate::kernel::{FusedReduction, make_reflector};
use crate::lapack::devices::{self, Reduced};
use crate::lapack::steps::{add_up, finish_w, for_pass, rows_per_thread};
use crate::machine::lockstep::Lockstep;
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Symmetry, Uplo, VecMut, VecRef};
use crate::tuning::Panelled;

/// Puts T into `d` and `e`. One triangle of `a`, whose columns are contiguous, gets T and the reflectors as from `sytrd`.
pub fn tridiagonalize<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    uplo: Uplo,
    d: &mut [T::Real],
    e: &mut [T::Real],
    tau: &mut [T],
) {
    let order = a.rows();
    assert!(a.cols() == order && d.len() == order && e.len() == order.saturating_sub(1) && tau.len() == e.len());
    let body = |a: MatMut<T>, Reduced { reals: [d, e], taus: [tau, _] }: Reduced<T>| on_cores(ctx, a, uplo, d, e, tau);
    let to = Reduced { reals: [&mut *d, &mut *e], taus: [&mut *tau, &mut []] };
    if !may_use_devices(ctx, [order; 3])
        || devices::reduce(ctx, Kernel::Tridiagonal { uplo }, a.reborrow(), to, &body).is_none()
    {
        on_cores(ctx, a, uplo, d, e, tau);
    }
}

fn on_cores<T: Scalar>(ctx: Ctx, a: MatMut<T>, uplo: Uplo, d: &mut [T::Real], e: &mut [T::Real], tau: &mut [T]) {
    let order = a.rows();
    let mut rest = Rest { a: if uplo == Uplo::Lower { a } else { a.reverse() }, d, e, tau };
    let limits = &ctx.parameters().tridiagonal;
    let fits = |order: usize| {
        let bytes = order * order * size_of::<T>() / 2;
        order <= 1 || bytes <= limits.fused_bytes || bytes <= ctx.threads() * limits.fused_thread_bytes
    };
    if !fits(order) {
        let width = ctx.panel_width::<T>(Panelled::Sytrd, [order; 3]).min(order);
        let (threads, tall) = (team_for::<T>(ctx, order).threads(), compact_stride::<T>(order));
        if let Some(mut workspace) = scratch::<T>(2 * width * order + (threads + 1) * tall + (threads + 2) * 2 * width)
        {
            while !fits(rest.a.rows()) {
                rest.reduce_panel(ctx, width.min(rest.e.len()), &mut workspace);
            }
        }
    }
    if !fits(rest.a.rows()) || rest.reduce_fused(ctx).is_none() {
        rest.reduce_singly(ctx);
    }
    if uplo == Uplo::Upper {
        d.reverse();
        e.reverse();
        tau.reverse();
    }
}

/// The threads that a pass over a triangle of this order repays.
#[inline]
fn team_for<T>(ctx: Ctx, order: usize) -> Ctx {
    // Each column sends vectors from core to core and back, so a second thread needs twice the usual share.
    let share = ctx.parameters().tridiagonal.thread_bytes.div_ceil(2);
    for_pass(ctx, order * order * size_of::<T>() / 4, share)
}

/// The part of the matrix that is still to be reduced, and of the results.
struct Rest<'a, T: Scalar> {
    a: MatMut<'a, T>,
    d: &'a mut [T::Real],
    e: &'a mut [T::Real],
    tau: &'a mut [T],
}

impl<T: Scalar> Rest<'_, T> {
    /// For what fits in the caches. Gives `None`, having done nothing, if memory is short.
    fn reduce_fused(&mut self, ctx: Ctx) -> Option<()> {
        let (isa, order) = (ctx.isa(), self.a.rows());
        let parts_for = |order: usize| 1 << team_for::<T>(ctx, order).threads().ilog2();
        let mut workspace = ctx.shared_scratch::<T>(FusedReduction::<T>::workspace(isa, order, parts_for(order)))?;
        let (mut reduction, mut col) = (FusedReduction::new(isa, order, parts_for(order), &mut workspace), 0);
        // Whenever the team halves, the others are let go.
        while col < order {
            let parts = parts_for(order - col);
            ctx.with_threads(parts).in_lockstep(|team| {
                if col == 0 {
                    team.step(reduction.copies(self.a.as_ref()), |copy| copy.apply());
                }
                while col < order && (parts == 1 || parts_for(order - col) == parts) {
                    let column = reduction.reflect();
                    self.d[col] = column.diagonal;
                    if col + 1 < order {
                        (self.e[col], self.tau[col]) = (column.below, column.tau);
                        pass(ctx, team, &mut reduction, self.a.block(col + 1..order, col..col + 1));
                    }
                    col += 1;
                }
            });
        }
        self.finish(order);
        Some(())
    }

    /// Reduces `width` columns, and updates the rest with one product.
    ///
    /// The panel holds the v's leftwards from its middle and the w's rightwards, so that the pending update is the
    /// product of its middle columns with their own adjoint in reverse order.
    fn reduce_panel(&mut self, ctx: Ctx, width: usize, workspace: &mut [T]) {
        let (order, along) = (self.a.rows(), Along(self.a.as_ref().row_stride() < 0));
        let (workspace, spare) = workspace.split_at_mut(2 * width * order);
        let mut panel = along.mat_mut(MatMut::from_columns(workspace, order, 2 * width, order));
        team_for::<T>(ctx, order).in_lockstep(|team| {
            (0..width).for_each(|col| {
                self.reduce_column(ctx.sequential(), team, col, panel.row_range(col + 1..order), spare)
            });
        });
        self.finish(width);
        let (trailing, pending) = (along.mat_mut(self.a.reborrow()), along.mat(panel.as_ref().row_range(width..order)));
        gemm_triangle(ctx, trailing, along.uplo(), -T::ONE, pending, pending.reverse_cols().adjoint(), T::ONE);
    }

    /// Adds the v and w of a column that is up to date to the `panel`'s rows below it, and brings the next up to date.
    ///
    /// The team meets twice: after the product with the matrix, and after each thread has added up its rows of that.
    fn reduce_column(&mut self, ctx: Ctx, team: &mut Lockstep, col: usize, panel: MatMut<T>, spare: &mut [T]) {
        let (isa, along, threads) = (ctx.isa(), Along(self.a.as_ref().row_stride() < 0), team.threads());
        let (order, rows, width) = (self.a.rows(), panel.rows(), panel.cols() / 2);
        let (left, rest) = panel.split_at_col(width - col);
        let (pending, right) = rest.split_at_col(2 * col);
        let (mut v, pending, mut w) = (left.into_col(width - col - 1), pending.into_ref(), right.into_col(0));
        let (sums, small) = spare.split_at_mut((threads + 1) * compact_stride::<T>(rows));
        let mut sums = MatMut::from_columns(sums, rows, threads + 1, compact_stride::<T>(rows));
        let mut small = MatMut::from_columns(small, 2 * col, threads + 2, 2 * width);
        let [mut weights, mut next_weights] = [(); 2].map(|()| small.take_cols(1).into_col(0));

        // The kernel for reflectors wants a column that follows memory.
        let (mut staged, mut column) = (sums.take_cols(1), self.a.block(col + 1..order, col..col + 1).into_col(0));
        isa.copy_vector(staged.col(0), column.as_ref());
        self.tau[col] = isa.make_reflector(staged.col(0));
        self.e[col] = std::mem::replace(&mut staged[(0, 0)], T::ONE).re();
        [column.reborrow(), v.reborrow()].into_iter().for_each(|to| isa.copy_vector(to, staged.as_ref().col(0)));
        self.d[col] = self.a[(col, col)].re();

        let (v, mut trailing) = (v.as_ref(), self.a.block(col + 1..order, col + 1..order));
        let triangle = Band::full(along.mat(trailing.as_ref())).only(along.uplo());
        let outputs = sums.reborrow().col_chunks(1).zip(small.reborrow().col_chunks(1));
        team.step(outputs.zip(triangle.parts(threads)).enumerate(), |(index, ((mut sum, products), part))| {
            sum.fill(T::ZERO);
            isa.add_symmetric_product(sum.into_col(0), T::ONE, part, Symmetry::Hermitian, along.vec(v));
            let own = index * rows / threads..(index + 1) * rows / threads;
            let (pending, v) = (along.mat(pending.row_range(own.clone())), along.vec(v.range(own)));
            gemv(ctx, products.into_col(0), T::ONE, pending.adjoint(), v, T::ZERO);
        });
        if col > 0 {
            add_up(isa, weights.reborrow(), small.as_ref());
        }
        along.vec_mut(next_weights.reborrow()).update(|index, _| pending.get(0, index).conj());
        let [weights, next_weights] = [&weights, &next_weights].map(|weights| along.vec(weights.as_ref()).reverse());

        trailing[(0, 0)] = T::from_real(trailing[(0, 0)].re());
        let (mut next, has_next) = (trailing.into_col(0), col + 1 < width);
        let (sums, height) = (along.mat(sums.as_ref()), rows_per_thread::<T>(ctx, team, rows, threads + 4 * col));
        team.step(
            w.reborrow().chunks(height).zip(next.reborrow().chunks(height)).enumerate(),
            |(index, (mut w, next))| {
                let own = index * height..index * height + w.len();
                add_up(isa, along.vec_mut(w.reborrow()), along.mat(sums.row_range(own.clone())));
                along.subtract_product(ctx, w, pending.row_range(own.clone()), weights);
                if has_next {
                    along.subtract_product(ctx, next, pending.row_range(own), next_weights);
                }
            },
        );
        finish_w(ctx, along.vec_mut(w.reborrow()), self.tau[col], along.vec(v));
        if has_next {
            isa.axpy(along.vec_mut(next.reborrow()), -w[0].conj(), along.vec(v));
            isa.axpy(along.vec_mut(next), -T::ONE, along.vec(w.as_ref()));
        }
    }

    /// The way without scratch memory: w borrows the places of the taus to come.
    fn reduce_singly(&mut self, ctx: Ctx) {
        let along = Along(self.a.as_ref().row_stride() < 0);
        while !self.e.is_empty() {
            let tau = self.reflect(0);
            let (_, _, v, mut trailing) = self.a.reborrow().split_at(1, 1);
            let (v, mut w) = (v.into_ref().col(0), along.vec_mut(VecMut::from_slice(self.tau)));
            along.multiply(ctx, w.reborrow(), trailing.as_ref(), v);
            let (v, mut w) = (along.vec(v), along.vec_mut(w));
            finish_w(ctx, w.reborrow(), tau, v);
            let trailing = BandMut::triangle(along.mat_mut(trailing.reborrow()), along.uplo());
            syr2(ctx, trailing, Symmetry::Hermitian, -T::ONE, v, w.as_ref());
            self.tau[0] = tau;
            self.finish(1);
        }
        if !self.d.is_empty() {
            self.d[0] = self.a[(0, 0)].re();
            self.finish(1);
        }
    }

    /// Turns a column that is up to date into a vector v, with its leading one, and gives tau.
    fn reflect(&mut self, col: usize) -> T {
        let order = self.a.rows();
        self.tau[col] = make_reflector(self.a.col(col).range(col + 1..order));
        (self.d[col], self.e[col]) =
            (self.a[(col, col)].re(), std::mem::replace(&mut self.a[(col + 1, col)], T::ONE).re());
        self.tau[col]
    }

    /// Writes the entries of T into the first `count` columns, and leaves those behind.
    fn finish(&mut self, count: usize) {
        let below = count.min(self.e.len());
        (0..count).for_each(|col| self.a[(col, col)] = T::from_real(self.d[col]));
        (0..below).for_each(|col| self.a[(col + 1, col)] = T::from_real(self.e[col]));
        let _ = (self.a.take_cols(count), self.a.take_rows(count));
        let _ = (self.d.split_off_mut(..count), self.e.split_off_mut(..below), self.tau.split_off_mut(..below));
    }
}

/// One pass, in which each thread also puts its rows of the reflector into `stored`, and then the sum of its parts.
#[inline]
fn pass<T: Scalar>(ctx: Ctx, team: &mut Lockstep, reduction: &mut FusedReduction<T>, mut stored: MatMut<T>) {
    let (parts, rows) = (team.threads(), stored.rows());
    let height = rows >> parts.ilog2();
    let passes = reduction.passes(parts).enumerate().map(|(part, pass)| {
        (pass, part * height, stored.take_rows(if part + 1 < parts { height } else { stored.rows() }))
    });
    team.step(passes, |(pass, first, own)| {
        let vector = VecRef::from_slice(&pass.vector()[first..first + own.rows()]);
        ctx.isa().copy_vector(own.into_col(0), vector);
        pass.apply();
    });
    let height = rows_per_thread::<T>(ctx, team, rows, parts);
    if height < rows {
        team.step(reduction.sums(height), |sum| sum.apply());
    }
}

/// Whether the views run against memory. The BLAS get them turned round, which is the same operation and faster.
#[derive(Clone, Copy)]
struct Along(bool);

impl Along {
    fn uplo(self) -> Uplo {
        if self.0 { Uplo::Upper } else { Uplo::Lower }
    }

    fn mat<T: Scalar>(self, a: MatRef<T>) -> MatRef<T> {
        if self.0 { a.reverse() } else { a }
    }

    fn mat_mut<T: Scalar>(self, a: MatMut<T>) -> MatMut<T> {
        if self.0 { a.reverse() } else { a }
    }

    fn vec<T: Scalar>(self, x: VecRef<T>) -> VecRef<T> {
        if self.0 { x.reverse() } else { x }
    }

    fn vec_mut<T: Scalar>(self, x: VecMut<T>) -> VecMut<T> {
        if self.0 { x.reverse() } else { x }
    }

    /// y := A·x, for the Hermitian matrix with the lower triangle `a`.
    fn multiply<T: Scalar>(self, ctx: Ctx, y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
        symv(ctx, self.vec_mut(y), T::ONE, (self.mat(a), self.uplo(), Symmetry::Hermitian), self.vec(x), T::ZERO);
    }

    /// y -= A·x
    fn subtract_product<T: Scalar>(self, ctx: Ctx, y: VecMut<T>, a: MatRef<T>, x: VecRef<T>) {
        gemv(ctx, self.vec_mut(y), -T::ONE, self.mat(a), self.vec(x), T::ONE);
    }
}
