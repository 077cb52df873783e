//! Hermitian matrices in packed storage. They are unpacked into scratch memory, or else worked on where they are.

use super::driver::{Workspace, refuse, unit_for_range};
use super::subset::solve_reduced;
use super::{Basis, NotConverged, Vectors, Wanted, eigen, generate_basis, tridiagonalize};
use crate::blas::level1::{axpy, dot, scal_real};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::kernel::make_reflector;
use crate::lapack::householder::Reflectors;
use crate::lapack::steps::finish_w;
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side, Uplo, VecMut, VecRef};

/// The columns of one triangle, one after the other.
#[derive(Clone, Copy)]
pub struct Packing {
    pub order: usize,
    pub uplo: Uplo,
}

/// Scratch memory for a whole matrix.
pub(super) struct Square<T>(Scratch<T>, usize);

impl<T: Scalar> Square<T> {
    pub fn view(&mut self) -> MatMut<'_, T> {
        MatMut::from_columns(&mut self.0, self.1, self.1, compact_stride::<T>(self.1))
    }
}

impl Packing {
    pub fn entries(self) -> usize {
        self.order * (self.order + 1) / 2
    }

    /// The stored rows of a column, and where they start.
    fn column(self, col: usize) -> (std::ops::Range<usize>, usize) {
        match self.uplo {
            Uplo::Lower => (col..self.order, col * (2 * self.order - col + 1) / 2),
            Uplo::Upper => (0..col + 1, col * (col + 1) / 2),
        }
    }

    /// Where an entry on or below the diagonal is stored, or its mirror image.
    pub(super) fn place(self, row: usize, col: usize) -> usize {
        if self.uplo == Uplo::Lower { self.column(col).1 + row - col } else { self.column(row).1 + col }
    }

    fn unpack<T: Scalar>(self, ctx: Ctx, entries: &[T], to: MatMut<T>) {
        ctx.for_bytes(size_of_val(entries)).for_each(to.col_chunks(16).enumerate(), |(chunk, mut to)| {
            for (col, (rows, start)) in (0..to.cols()).map(|col| (col, self.column(16 * chunk + col))) {
                let from = VecRef::from_slice(&entries[start..][..rows.len()]);
                ctx.isa().copy_vector(to.col(col).range(rows), from);
            }
        });
    }

    /// Gives `None` if memory is short.
    pub(super) fn unpacked<T: Scalar>(self, ctx: Ctx, entries: &[T]) -> Option<Square<T>> {
        let mut square = Square(scratch(self.order * compact_stride::<T>(self.order))?, self.order);
        self.unpack(ctx, entries, square.view());
        Some(square)
    }

    pub(super) fn pack<T: Scalar>(self, ctx: Ctx, entries: &mut [T], from: MatRef<T>) {
        for (col, (rows, start)) in (0..self.order).map(|col| (col, self.column(col))) {
            ctx.isa().copy_vector(VecMut::from_slice(&mut entries[start..][..rows.len()]), from.col(col).range(rows));
        }
    }

    /// As [`tridiagonalize`].
    pub fn tridiagonalize<T: Scalar>(self, ctx: Ctx, a: &mut [T], d: &mut [T::Real], e: &mut [T::Real], tau: &mut [T]) {
        let Some(mut square) = self.unpacked(ctx, a) else { return self.reduce_in_place(ctx, a, d, e, tau) };
        tridiagonalize(ctx, square.view(), self.uplo, d, e, tau);
        self.pack(ctx, a, square.view().as_ref());
    }

    /// Writes out the Q whose reflectors `a` holds. `tau` is in the order in which they were made.
    pub fn generate_basis<T: Scalar>(self, ctx: Ctx, a: &[T], tau: &[T], mut q: MatMut<T>) {
        self.unpack(ctx, a, q.reborrow());
        generate_basis(ctx, q, self.uplo, tau);
    }

    /// As [`Basis::apply`].
    pub fn apply_basis<T: Scalar>(self, ctx: Ctx, (a, tau): (&[T], &[T]), side: Side, adjoint: bool, c: MatMut<T>) {
        let lines = if side == Side::Left { c.cols() } else { c.rows() };
        if let Some(mut square) = (lines > 1).then(|| self.unpacked(ctx, a)).flatten() {
            return Basis { a: square.view().as_ref(), uplo: self.uplo, tau }.apply(ctx, side, adjoint, c);
        }
        // Read backwards, an upper triangle is a lower one.
        let (is_upper, lower, order) = (self.uplo == Uplo::Upper, Self { uplo: Uplo::Lower, ..self }, self.order);
        let (a, mut c) =
            if is_upper { (VecRef::from_slice(a).reverse(), c.reverse()) } else { (VecRef::from_slice(a), c) };
        for step in 0..tau.len() {
            let col = if adjoint == (side == Side::Left) { step } else { tau.len() - 1 - step };
            let v = a.range(lower.place(col + 1, col)..lower.place(col + 1, col + 1)).as_column();
            let c = if side == Side::Left { c.row_range(col + 1..order) } else { c.col_range(col + 1..order) };
            Reflectors { v, tau: &[tau[if is_upper { tau.len() - 1 - col } else { col }]] }
                .apply(ctx, side, adjoint, c);
        }
    }

    /// As [`eigen`].
    pub fn eigen<T: Scalar>(
        self,
        ctx: Ctx,
        a: &mut [T],
        wanted: Wanted<T::Real>,
        values: &mut [T::Real],
        mut z: Option<MatMut<T>>,
        workspace: Workspace<T>,
    ) -> Result<usize, NotConverged> {
        if let Some(mut square) = self.unpacked(ctx, a) {
            let vectors = z.map_or(Vectors::None, Vectors::Into);
            return eigen(ctx, (square.view(), self.uplo), wanted, values, vectors, workspace);
        }
        let Some(last) = self.order.checked_sub(1) else { return Ok(0) };
        (0..=last).map(|col| self.place(col, col)).for_each(|place| a[place] = T::from_real(a[place].re()));
        let size = Some(ctx.isa().largest_part(VecRef::from_slice(a))).filter(|x| !x.is_nan() && *x <= T::Real::MAX);
        let (unit, Workspace { tau, reals }) = (unit_for_range(size.ok_or_else(|| refuse(values))?), workspace);
        let ((e, arrays), tau) = (reals.split_at_mut(last), &mut tau[..last]);
        scal_real(ctx, VecMut::from_slice(a), T::Real::ONE / unit);
        self.reduce_in_place(ctx, a, values, e, tau);
        let count = solve_reduced(ctx, (values, e), (wanted, unit), z.as_mut().map(MatMut::reborrow), arrays)?;
        z.into_iter().for_each(|mut z| self.apply_basis(ctx, (a, tau), Side::Left, false, z.col_range(0..count)));
        Ok(count)
    }

    /// The way without scratch memory: w borrows the places of the taus to come.
    fn reduce_in_place<T: Scalar>(self, ctx: Ctx, a: &mut [T], d: &mut [T::Real], e: &mut [T::Real], tau: &mut [T]) {
        let (order, ctx) = (self.order, ctx.sequential());
        if self.uplo == Uplo::Upper {
            a.reverse();
            Self { order, uplo: Uplo::Lower }.reduce_in_place(ctx, a, d, e, tau);
            [a, tau].into_iter().for_each(|entries| entries.reverse());
            return [d, e].into_iter().for_each(|entries| entries.reverse());
        }
        for col in 0..order {
            let (column, trailing) = a[self.place(col, col)..].split_at_mut(order - col);
            (d[col], column[0]) = (column[0].re(), T::from_real(column[0].re()));
            let (v, len) = (&mut column[1..], order - col - 1);
            if len == 0 {
                break;
            }
            let (scalar, w) = (make_reflector(VecMut::from_slice(v)), &mut tau[col..]);
            let beta = std::mem::replace(&mut v[0], T::ONE);
            let rest = Self { order: len, ..self };
            w.fill(T::ZERO);
            for (col, start) in (0..len).map(|col| (col, rest.place(col, col))) {
                let below = VecRef::from_slice(&trailing[start + 1..start + len - col]);
                w[col] += v[col].scale(trailing[start].re())
                    + dot(ctx, below.conj_if(true), VecRef::from_slice(&v[col + 1..]));
                axpy(ctx, VecMut::from_slice(&mut w[col + 1..]), v[col], below);
            }
            finish_w(ctx, VecMut::from_slice(w), scalar, VecRef::from_slice(v));
            for (col, start) in (0..len).map(|col| (col, rest.place(col, col))) {
                for (x, y) in [(&*v, &*w), (&*w, &*v)] {
                    let column = VecMut::from_slice(&mut trailing[start..start + len - col]);
                    axpy(ctx, column, -y[col].conj(), VecRef::from_slice(&x[col..]));
                }
            }
            (v[0], e[col], tau[col]) = (beta, beta.re(), scalar);
        }
    }
}
