//! Complex matrices as maps of real vectors, in which real and imaginary parts take turns.
//!
//! A Hermitian matrix is then a symmetric one, so CG and AMG serve it as they are.

use std::any::Any;
use std::sync::Arc;

use super::pass::sweep;
use super::{Cost, Csr, Error, Finish, Format, Operator, Stored};
use crate::context::Ctx;
use crate::matrix::{Scalar, as_scalars, as_scalars_mut};

/// The real numbers in a scalar.
pub const fn parts<T: Scalar>() -> usize {
    size_of::<T>() / size_of::<T::Real>()
}

/// A matrix that is ready to multiply vectors.
pub enum Ready<T: Scalar> {
    Real(Arc<Stored<T::Real>>),
    /// Complex matrices stay in compressed rows.
    Complex(Arc<Csr<T>>),
}

impl<T: Scalar> Ready<T> {
    pub fn new(ctx: Ctx, csr: Arc<Csr<T>>, format: Option<Format>) -> Result<Self, Error> {
        match (csr.clone() as Arc<dyn Any + Send + Sync>).downcast::<Csr<T::Real>>() {
            Ok(real) => Ok(Self::Real(Arc::new(Stored::new(ctx, real, format)?))),
            Err(_) if format.is_none_or(|format| format == Format::Crs) => Ok(Self::Complex(csr)),
            Err(_) => Err(Error::BadArgument("a complex matrix is always stored as crs".into())),
        }
    }

    pub fn csr(&self) -> Arc<Csr<T>> {
        match self {
            Self::Real(stored) => (stored.csr().clone() as Arc<dyn Any + Send + Sync>).downcast().expect("T is real"),
            Self::Complex(csr) => csr.clone(),
        }
    }

    pub fn format(&self) -> Format {
        if let Self::Real(stored) = self { stored.format() } else { Format::Crs }
    }

    pub fn operator(&self) -> Arc<dyn Operator<T::Real> + Send + Sync> {
        match self {
            Self::Real(stored) => stored.clone(),
            Self::Complex(csr) => csr.clone(),
        }
    }

    /// The same map as a real matrix, in which a complex entry is a block of two by two.
    pub fn real_form(&self, ctx: Ctx) -> Result<Arc<Stored<T::Real>>, Error> {
        let csr = match self {
            Self::Real(stored) => return Ok(stored.clone()),
            Self::Complex(csr) => csr,
        };
        let fill = |row: usize, columns: &mut [u32], values: &mut [T::Real]| {
            let pairs = columns.as_chunks_mut().0.iter_mut().zip(values.as_chunks_mut().0);
            for ((columns, values), (col, value)) in pairs.zip(csr.iter_row(row / 2)) {
                *columns = [2 * col as u32, 2 * col as u32 + 1];
                *values = if row % 2 == 1 { [value.im(), value.re()] } else { [value.re(), -value.im()] };
            }
        };
        let blocks = Csr::from_fn(ctx, [2 * csr.rows(), 2 * csr.cols()], |row| 2 * csr.row_len(row / 2), fill)?;
        Ok(Arc::new(Stored::new(ctx, blocks, None)?))
    }
}

impl<T: Scalar> Operator<T::Real> for Csr<T> {
    fn rows(&self) -> usize {
        parts::<T>() * Csr::rows(self)
    }

    fn apply(&self, ctx: Ctx, y: &mut [T::Real], x: &[T::Real]) {
        self.apply_then(ctx, y, x, &mut [], &|_, _, _| {});
    }

    fn apply_then(&self, ctx: Ctx, y: &mut [T::Real], x: &[T::Real], sums: &mut [f64], finish: Finish<T::Real>) {
        let (matrix, x) = (self.view(), as_scalars::<T>(x));
        sweep(ctx.for_bytes(self.bytes()), y.len(), [y], sums, &|rows, [y], sums| {
            as_scalars_mut::<T>(y)
                .iter_mut()
                .zip(rows.start / parts::<T>()..)
                .for_each(|(y, row)| *y = matrix.row_times(row, x));
            finish(rows, y, sums);
        });
    }

    fn sharpen_residual(&self, ctx: Ctx, r: &mut [T::Real], b_and_x: [&[T::Real]; 2], slack: f64) -> bool {
        Csr::sharpen_residual(self, ctx, as_scalars_mut(r), b_and_x.map(as_scalars), slack)
    }

    fn rounding_reaches(&self, ctx: Ctx, x: &[T::Real], size: f64) -> bool {
        Csr::rounding_reaches(self, ctx, as_scalars(x), size)
    }

    fn cost(&self) -> Cost {
        Cost::of_entries::<T>(self.entries(), self.bytes() + (Csr::rows(self) + self.cols) * size_of::<T>())
    }
}
