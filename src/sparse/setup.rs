//! Builds what a method iterates with: a preconditioner, or the factors of the direct solver.

use std::sync::Arc;

use super::complex::{Ready, parts};
use super::direct::{Direct, Factorization, Guide, Kind};
use super::examined::{Examined, for_each_part};
use super::pass::update;
use super::precond::{Scaled, unit_scales};
use super::{Amg, BlockJacobi, Cost, Csr, Error, Ilu0, Jacobi, Multigrid, NearNull, Options, Precond, Preconditioner};
use crate::context::Ctx;
use crate::matrix::{Scalar, Symmetry, as_parts};

/// An iteration takes about as long as this many flops of dense factorization, for each entry of the matrix.
const FLOPS_AN_ITERATION: f64 = 300.0;

pub enum Built<T: Scalar> {
    Plain(Box<dyn Preconditioner<T::Real>>),
    Amg(Amg<T::Real>),
    SharedAmg(Multigrid<T::Real>),
    Scaled(Box<Scaled<T::Real, Built<T>>>),
    Direct(Direct<T>),
}

impl<T: Scalar> Built<T> {
    pub fn as_dyn(&self) -> &dyn Preconditioner<T::Real> {
        match self {
            Self::Plain(plain) | Self::SharedAmg((plain, _)) => &**plain,
            Self::Amg(amg) => amg,
            Self::Scaled(scaled) => &**scaled,
            Self::Direct(direct) => direct,
        }
    }

    pub fn amg(&self) -> Option<&Amg<T::Real>> {
        match self {
            Self::Amg(amg) => Some(amg),
            Self::Scaled(scaled) => scaled.inner.amg(),
            _ => None,
        }
    }
}

impl<T: Scalar> Preconditioner<T::Real> for Built<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T::Real], r: &[T::Real]) {
        self.as_dyn().apply(ctx, z, r);
    }

    fn cost(&self) -> Cost {
        self.as_dyn().cost()
    }
}

pub struct Setup<'a, T: Scalar> {
    pub ctx: Ctx<'a>,
    pub matrix: &'a Examined<T>,
    pub options: &'a Options,
    /// One vector after the other.
    pub near_null: &'a [T],
}

fn lacking(what: &str) -> Error {
    Error::BadArgument(format!("{what}, which a callback matrix does not give"))
}

impl<T: Scalar> Setup<'_, T> {
    /// AMG keeps the prolongators of an `earlier` one.
    pub fn preconditioner(&self, precond: Precond, earlier: Option<&Amg<T::Real>>) -> Result<Built<T>, Error> {
        match &self.matrix.share {
            Some(share) if precond == Precond::Amg => {
                let (near_null, is_symmetric) = (as_parts(self.near_null), self.matrix.is_symmetric);
                share.clone().multigrid(self.ctx, near_null, self.options, is_symmetric).map(Built::SharedAmg)
            }
            _ => {
                self.matrix.agreed(self.on_own_block(precond, earlier).map_err(|error| error.in_rows_of(parts::<T>())))
            }
        }
    }

    /// Errors count the rows of the real form.
    fn on_own_block(&self, precond: Precond, earlier: Option<&Amg<T::Real>>) -> Result<Built<T>, Error> {
        let (ctx, matrix) = (self.ctx, self.matrix);
        let diagonal = || matrix.diagonal.as_deref().ok_or_else(|| lacking("Jacobi and scaling need the diagonal"));
        let scales = || unit_scales(ctx, &for_each_part(diagonal()?, T::abs)?);
        let jacobi = match precond {
            Precond::None if !self.options.scale => Jacobi::identity(matrix.operator.rows())?,
            Precond::None => {
                let mut sizes = scales()?;
                update(ctx, &mut sizes, [], |scale, []| T::Real::ONE / scale / scale);
                Jacobi::new(ctx, &sizes)?
            }
            Precond::Jacobi if diagonal()?.iter().all(|entry| entry.im() == T::Real::ZERO) => {
                Jacobi::new(ctx, &for_each_part(diagonal()?, T::re)?)?
            }
            // A complex diagonal is a matrix whose incomplete factorization is complete.
            Precond::Jacobi => {
                let diagonal = diagonal()?;
                let fill =
                    |row: usize, col: &mut [u32], value: &mut [T]| (col[0], value[0]) = (row as u32, diagonal[row]);
                return self.incomplete_lu(&Csr::from_fn(ctx, [diagonal.len(); 2], |_| 1, fill)?);
            }
            _ => {
                let entries =
                    matrix.entries.as_ref().ok_or_else(|| lacking("this preconditioner needs the entries"))?;
                if !self.options.scale {
                    return self.with_entries(precond, entries, None, earlier);
                }
                let scales = scales()?;
                let scale = |row: usize| scales[parts::<T>() * row];
                let scaled = entries.csr().map(ctx, |row, col, value| value.scale(scale(row) * scale(col)))?;
                let scaled = Ready::new(ctx, Arc::new(scaled), Some(entries.format()))?;
                let inner = self.with_entries(precond, &scaled, Some(&scales), earlier)?;
                return Ok(Built::Scaled(Box::new(Scaled::new(inner, scales)?)));
            }
        };
        Ok(Built::Plain(Box::new(jacobi)))
    }

    fn incomplete_lu(&self, matrix: &Csr<T>) -> Result<Built<T>, Error> {
        let in_real_form =
            |error: Error| error.row().map_or(error.clone(), |row| error.shifted((parts::<T>() - 1) * row));
        Ok(Built::Plain(Box::new(Ilu0::new(self.ctx, matrix).map_err(in_real_form)?)))
    }

    fn with_entries(
        &self,
        precond: Precond,
        entries: &Ready<T>,
        scales: Option<&[T::Real]>,
        earlier: Option<&Amg<T::Real>>,
    ) -> Result<Built<T>, Error> {
        let Self { ctx, options, near_null, .. } = *self;
        let (parts, is_symmetric) = (parts::<T>(), self.matrix.is_symmetric);
        if precond == Precond::Ilu0 {
            return self.incomplete_lu(&entries.csr());
        }
        let (matrix, rows) = (entries.real_form(ctx)?, self.matrix.rows());
        if precond == Precond::BlockJacobi {
            return Ok(Built::Plain(Box::new(BlockJacobi::new(ctx, matrix.csr(), parts * options.jacobi_block())?)));
        } else if let Some(earlier) = earlier {
            return Ok(Built::Amg(earlier.with_values(ctx, matrix, is_symmetric)?));
        }
        let block_size = parts * options.block_size.unwrap_or(1);
        let near_null = match near_null.len() / rows.max(1) {
            0 => NearNull::constants(parts * rows, block_size)?,
            // A complex vector stands for two real ones: itself, and i times itself.
            count => NearNull::from_fn([parts * rows, parts * count], block_size, |row, vector| {
                let value = near_null[vector / parts * rows + row / parts];
                let part = [[value.re(), value.im()], [-value.im(), value.re()]][vector % parts][row % parts];
                part / scales.map_or(T::Real::ONE, |scales| scales[row])
            })?,
        };
        Ok(Built::Amg(Amg::new(ctx, matrix, near_null, options.amg_parameters(), is_symmetric)?))
    }

    /// Declines a factorization that would take longer than so many `iterations`. It keeps an `earlier` analysis.
    pub fn factors(&self, iterations: usize, earlier: Option<Direct<T>>) -> Result<Built<T>, Error> {
        let lacking = || Error::BadArgument("the direct method needs all entries of the matrix, in one process".into());
        let (ctx, matrix) = (self.ctx, self.matrix.whole().ok_or_else(lacking)?);
        let is_positive = self.matrix.diagonal.iter().flatten().all(|entry| entry.re() > T::Real::ZERO);
        let mut kind = match self.matrix.is_symmetric {
            true if is_positive => Kind::Cholesky,
            true => Kind::Ldl(Symmetry::Hermitian),
            false if T::IS_COMPLEX && matrix.transpose(ctx)? == *matrix => Kind::Ldl(Symmetry::Symmetric),
            false => Kind::Lu,
        };
        let is_apt = |old: Kind| old == kind || (kind, old) == (Kind::Cholesky, Kind::Ldl(Symmetry::Hermitian));
        let mut earlier = earlier.filter(|earlier| is_apt(earlier.kind()));
        loop {
            let mut direct =
                earlier.take().map_or_else(|| Direct::analyse(ctx, matrix.clone(), kind, Guide::Values), Ok)?;
            let flops = direct.statistics().flops;
            if flops > iterations as f64 * FLOPS_AN_ITERATION * matrix.entries().max(1000) as f64 {
                return Err(Error::TooSlow(flops));
            }
            match direct.factor(ctx, matrix.clone(), direct.kind().least_pivot()) {
                Err(Error::NotPositive(_)) => kind = Kind::Ldl(Symmetry::Hermitian),
                outcome => return outcome.map(|()| Built::Direct(direct)),
            }
        }
    }
}
