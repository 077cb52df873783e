//! Hermitian band matrices: their tridiagonal form, and their eigenpairs.

use super::driver::{Workspace, refuse, unit_for_range};
use super::subset::solve_reduced;
use super::{NotConverged, TridiagonalVectors, Wanted, tridiagonal_eigen};
use crate::blas::level1::{rotg, scal, scal_real};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::lapack::copies::{for_each_block, set_identity_shared};
use crate::lapack::scaling::{scale_all, unit_of};
use crate::lapack::two_stage::Narrowing;
use crate::lapack::vectors::no_rows;
use crate::matrix::{MatMut, MatRef, Real, Scalar, Side, Uplo, VecMut, VecRef};

/// One triangle of a band, with a row for each diagonal.
pub struct HermitianBand<'a, T> {
    /// Its corner outside the matrix is never touched.
    pub entries: MatMut<'a, T>,
    pub uplo: Uplo,
}

impl<T: Scalar> HermitianBand<'_, T> {
    /// Puts T into `d`, `e` and the band's own two diagonals, and multiplies `q` by Q. That may have no rows.
    pub fn tridiagonalize(mut self, ctx: Ctx, d: &mut [T::Real], e: &mut [T::Real], q: MatMut<T>) {
        if d.is_empty() {
            return;
        }
        let unit = self.scale_into_range(ctx).unwrap_or(T::Real::ONE);
        match self.narrow(ctx, d, e, q.rows() > 0) {
            Some(narrowing) if q.rows() > 0 => narrowing.basis().apply(ctx, Side::Right, false, q),
            Some(_) => (),
            None => self.reduce_in_place(ctx, d, e, q),
        }
        [&mut *d, &mut *e].into_iter().for_each(|entries| scale_all(entries, unit));
        d.iter().enumerate().for_each(|(col, &entry)| self.set(col, col, T::from_real(entry)));
        if self.width() > 0 {
            e.iter().enumerate().for_each(|(col, &entry)| self.set(col + 1, col, T::from_real(entry)));
        }
    }

    /// As [`eigen`](super::eigen), with a tau for every row. `q` gets the reduction's Q, and may be left out if all is wanted.
    pub fn eigen(
        mut self,
        ctx: Ctx,
        wanted: Wanted<T::Real>,
        values: &mut [T::Real],
        [mut z, mut q]: [Option<MatMut<T>>; 2],
        Workspace { tau, reals }: Workspace<T>,
    ) -> Result<usize, NotConverged> {
        let order = values.len();
        if order == 0 {
            return Ok(0);
        }
        let unit = self.scale_into_range(ctx).ok_or_else(|| refuse(values))?;
        let (e, workspace) = reals.split_at_mut(order - 1);
        q.iter_mut().for_each(|q| set_identity_shared(ctx, q.reborrow()));
        if let Some(narrowing) = self.narrow(ctx, values, e, z.is_some()) {
            let count = solve_reduced(ctx, (values, e), (wanted, unit), z.as_mut().map(MatMut::reborrow), workspace)?;
            z.into_iter().for_each(|mut z| narrowing.basis().apply(ctx, Side::Left, false, z.col_range(0..count)));
            q.into_iter().for_each(|q| narrowing.basis().apply(ctx, Side::Right, false, q));
            return Ok(count);
        }
        let Some(mut z) = z else {
            self.reduce_in_place(ctx, values, e, no_rows(order));
            return solve_reduced::<T>(ctx, (values, e), (wanted, unit), None, workspace);
        };
        if self.width() <= 1 {
            self.make_real(values, e, |col, phase| tau[col] = phase);
            let (count, phases) =
                (solve_reduced(ctx, (values, e), (wanted, unit), Some(z.reborrow()), workspace)?, &*tau);
            for_each_block(ctx, z.col_range(0..count), |mut z, [top, _]| z.update(|row, _, x| phases[top + row] * x));
            q.iter_mut().for_each(|q| (0..order).for_each(|col| q[(col, col)] = phases[col]));
            return Ok(count);
        }
        let Some(mut q) = q else {
            set_identity_shared(ctx, z.reborrow());
            self.reduce_in_place(ctx, values, e, z.reborrow());
            tridiagonal_eigen(ctx, values, e, TridiagonalVectors::Multiply(z))?;
            scale_all(values, unit);
            return Ok(order);
        };
        self.reduce_in_place(ctx, values, e, q.reborrow());
        let count = solve_reduced(ctx, (values, e), (wanted, unit), Some(z.reborrow()), workspace)?;
        for col in 0..count {
            ctx.isa().copy_vector(VecMut::from_slice(tau), z.as_ref().col(col));
            gemv(ctx, z.col(col), T::ONE, q.as_ref(), VecRef::from_slice(tau), T::ZERO);
        }
        Ok(count)
    }

    fn order(&self) -> usize {
        self.entries.cols()
    }

    fn width(&self) -> usize {
        self.entries.rows().min(self.order()) - 1
    }

    /// Where an entry on or below the diagonal is stored, or its conjugate.
    fn place(&self, row: usize, col: usize) -> (usize, usize) {
        if self.uplo == Uplo::Lower { (row - col, col) } else { (self.entries.rows() - 1 - (row - col), row) }
    }

    fn get(&self, row: usize, col: usize) -> T {
        self.entries[self.place(row, col)].conj_if(self.uplo == Uplo::Upper)
    }

    fn set(&mut self, row: usize, col: usize, entry: T) {
        let place = self.place(row, col);
        self.entries[place] = entry.conj_if(self.uplo == Uplo::Upper);
    }

    /// Drops the diagonal's imaginary parts, and gives the unit of a finite matrix.
    fn scale_into_range(&mut self, ctx: Ctx) -> Option<T::Real> {
        let (order, mut size) = (self.order(), T::Real::ZERO);
        // Read backwards, an upper band is stored like a lower one.
        let mut entries =
            if self.uplo == Uplo::Lower { self.entries.reborrow() } else { self.entries.reborrow().reverse() };
        let (height, mut diagonal) = (entries.rows(), entries.row(0));
        diagonal.update(|_, entry| T::from_real(entry.re()));
        for col in 0..order {
            let column = entries.as_ref().col(col).range(0..height.min(order - col));
            let largest = ctx.isa().largest_part(if column.stride() < 0 { column.reverse() } else { column });
            size = size.max(Some(largest).filter(|size| !size.is_nan() && *size <= T::Real::MAX)?);
        }
        let unit = unit_for_range(size);
        (0..order)
            .for_each(|col| scal_real(ctx, entries.col(col).range(0..height.min(order - col)), T::Real::ONE / unit));
        Some(unit)
    }

    /// Chases bulges in a copy. Gives `None` if there are none to chase, or memory is short.
    fn narrow(&self, ctx: Ctx, d: &mut [T::Real], e: &mut [T::Real], keeps_basis: bool) -> Option<Narrowing<T>> {
        let (order, width) = (self.order(), self.width());
        let mut narrowing = (width > 1).then(|| Narrowing::new(ctx, order, width, keeps_basis))??;
        let (entries, height) = (self.entries.as_ref(), self.entries.rows());
        let column = |col: usize| match (width + 1).min(order - col) {
            len if self.uplo == Uplo::Lower => entries.col(col).range(0..len),
            len => antidiagonal(entries.block(height - len..height, col..col + len)).conj_if(true),
        };
        narrowing.reduce(ctx, column, d, e);
        Some(narrowing)
    }

    /// The way without scratch memory: each rotation leaves one entry outside the band, which the next one clears.
    fn reduce_in_place(&mut self, ctx: Ctx, d: &mut [T::Real], e: &mut [T::Real], mut q: MatMut<T>) {
        let (order, width) = (self.order(), self.width());
        for first in 0..order {
            for distance in (2..=width.min(order - 1 - first)).rev() {
                let (mut row, mut col, mut bulge) = (first + distance, first, self.get(first + distance, first));
                self.set(row, col, T::ZERO);
                while bulge != T::ZERO {
                    bulge = self.rotate(row - 1, col, bulge, q.col_range(row - 1..row + 1));
                    (row, col) = (row + width, row - 1);
                }
            }
        }
        self.make_real(d, e, |col, phase| scal(ctx, q.col(col), phase));
    }

    /// Turns the rows and columns `at` and `at` + 1 so as to clear `bulge` from the second row, and gives the next bulge.
    fn rotate(&mut self, at: usize, bulge_col: usize, bulge: T, mut q: MatMut<T>) -> T {
        let (rotation, next, end) = (rotg(self.get(at, bulge_col), bulge), at + 1, at + 1 + self.width());
        let turn = |x: T, y: T, s: T| (x.scale(rotation.c) + s * y, y.scale(rotation.c) - s.conj() * x);
        let (left, right) = (|x, y| turn(x, y, rotation.s), |x, y| turn(x, y, rotation.s.conj()));
        self.set(at, bulge_col, rotation.r);
        for col in bulge_col + 1..at {
            let (x, y) = left(self.get(at, col), self.get(next, col));
            self.set(at, col, x);
            self.set(next, col, y);
        }
        let coupling = self.get(next, at);
        let (first, second) = (left(self.get(at, at), coupling), left(coupling.conj(), self.get(next, next)));
        let (upper, lower) = (right(first.0, second.0), right(first.1, second.1));
        self.set(at, at, T::from_real(upper.0.re()));
        self.set(next, at, lower.0);
        self.set(next, next, T::from_real(lower.1.re()));
        for row in next + 1..end.min(self.order()) {
            let (x, y) = right(self.get(row, at), self.get(row, next));
            self.set(row, at, x);
            self.set(row, next, y);
        }
        (0..q.rows()).for_each(|row| (q[(row, 0)], q[(row, 1)]) = right(q[(row, 0)], q[(row, 1)]));
        if end >= self.order() {
            return T::ZERO;
        }
        let (bulge, rest) = right(T::ZERO, self.get(end, next));
        self.set(end, next, rest);
        bulge
    }

    /// Reads a matrix that is tridiagonal by now. `rephase` gets the entries of the diagonal Q that makes it real.
    fn make_real(&self, d: &mut [T::Real], e: &mut [T::Real], mut rephase: impl FnMut(usize, T)) {
        let mut phase = T::ONE;
        for col in 0..self.order() {
            d[col] = self.get(col, col).re();
            rephase(col, phase);
            if let Some(e) = e.get_mut(col) {
                let coupling = if self.width() == 0 { T::ZERO } else { self.get(col + 1, col) };
                *e = if T::IS_COMPLEX { coupling.abs() } else { coupling.re() };
                if T::IS_COMPLEX {
                    phase = direction(direction(coupling) * phase);
                }
            }
        }
    }
}

/// From the lower left corner to the upper right one.
fn antidiagonal<T: Scalar>(a: MatRef<'_, T>) -> VecRef<'_, T> {
    a.reverse().reverse_cols().diagonal()
}

/// The number of modulus 1 with the same argument.
fn direction<T: Scalar>(x: T) -> T {
    let near_one = x.scale(T::Real::ONE / unit_of(x.re().abs().max(x.im().abs())));
    if x == T::ZERO { T::ONE } else { near_one.scale(T::Real::ONE / near_one.abs().max(T::Real::MIN_POSITIVE)) }
}
