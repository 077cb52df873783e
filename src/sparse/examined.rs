//! A matrix as it is given, and what a first look tells about it.

use std::cmp::Ordering::{Greater, Less};
use std::sync::Arc;

use super::complex::{Ready, parts};
use super::{Alone, Csr, Error, Format, Operator, Reduction, Share, asymmetry};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;

/// A square matrix. Operators see a complex vector as its real and imaginary parts in turn.
#[derive(Clone)]
pub enum Source<T: Scalar> {
    Entries(Arc<Csr<T>>),
    /// Only its products are known, and perhaps its diagonal.
    Products(Arc<dyn Operator<T::Real>>, Option<Arc<[T]>>),
    /// It is real. This process has some of its rows, and vectors have those rows only.
    Share(Arc<dyn Share<T::Real>>),
}

pub struct Examined<T: Scalar> {
    pub operator: Arc<dyn Operator<T::Real>>,
    pub share: Option<Arc<dyn Share<T::Real>>>,
    /// Of a share, its own block.
    pub entries: Option<Ready<T>>,
    pub diagonal: Option<Vec<T>>,
    /// Or Hermitian.
    pub is_symmetric: bool,
    /// Whether the diagonal has both signs, which proves the matrix indefinite.
    pub has_both_signs: bool,
    pub has_zero: bool,
}

/// `value` of each element, once for each of its parts.
pub fn for_each_part<T: Scalar>(x: &[T], value: impl Fn(T) -> T::Real) -> Result<Vec<T::Real>, Error> {
    let mut values = zeroed(parts::<T>() * x.len())?;
    values.chunks_exact_mut(parts::<T>()).zip(x).for_each(|(values, &x)| values.fill(value(x)));
    Ok(values)
}

impl<T: Scalar> Examined<T> {
    pub fn new(ctx: Ctx, source: Source<T>, format: Option<Format>) -> Result<Self, Error> {
        let (operator, share, entries, diagonal): (Arc<dyn Operator<T::Real>>, _, _, _) = match source {
            Source::Entries(csr) if csr.as_ref().rows() != csr.cols() => {
                let (rows, cols) = (csr.as_ref().rows(), csr.cols());
                return Err(Error::BadArgument(format!("the matrix is {rows} by {cols}, not square")));
            }
            Source::Entries(csr) => {
                let entries = Ready::new(ctx, csr, format)?;
                (entries.operator(), None, Some(entries), None)
            }
            Source::Products(operator, diagonal) => (operator, None, None, diagonal.map(|diagonal| diagonal.to_vec())),
            Source::Share(share) => (share.clone(), Some(share.clone()), Some(Ready::Real(share.own_block())), None),
        };
        let mut matrix =
            Self { operator, share, entries, diagonal, is_symmetric: false, has_both_signs: false, has_zero: false };
        if let Some(entries) = &matrix.entries {
            matrix.diagonal = Some(matrix.agreed(entries.csr().diagonal(ctx))?);
        }
        let sizes =
            matrix.agreed(matrix.diagonal.as_ref().map(|diagonal| for_each_part(diagonal, T::abs1)).transpose())?;
        let asymmetry = asymmetry(ctx, &*matrix.operator, matrix.reduction(), sizes.as_deref())?;
        if asymmetry.is_nan() {
            matrix.agreed(matrix.entries.iter().try_for_each(|entries| entries.csr().check_finite()))?;
        }
        let diagonal = matrix.diagonal.as_deref().unwrap_or_default();
        let has = |sign| diagonal.iter().any(|entry| entry.re().partial_cmp(&T::Real::ZERO) == Some(sign));
        let found = matrix.reduction().total([has(Less), diagonal.contains(&T::ZERO), has(Greater)].map(f64::from));
        let [has_negative, has_zero, has_positive] = found.map(|processes| processes > 0.0);
        Ok(Self { is_symmetric: asymmetry <= 1.0, has_both_signs: has_negative && has_positive, has_zero, ..matrix })
    }

    pub fn rows(&self) -> usize {
        self.operator.rows() / parts::<T>()
    }

    /// Whether it is symmetric, and its diagonal has one sign.
    pub fn looks_definite(&self) -> bool {
        self.is_symmetric && !self.has_both_signs && !self.has_zero
    }

    /// The entries, if this process has all of them.
    pub fn whole(&self) -> Option<Arc<Csr<T>>> {
        self.entries.as_ref().filter(|_| self.share.is_none()).map(Ready::csr)
    }

    pub fn reduction(&self) -> &dyn Reduction {
        self.share.as_ref().map_or(&Alone, |share| share.reduction())
    }

    /// Makes a failure on any of the processes that share the matrix the outcome on all.
    pub fn agreed<R>(&self, own: Result<R, Error>) -> Result<R, Error> {
        self.share.as_ref().and_then(|share| share.first_error(own.as_ref().err().cloned())).map_or(own, Err)
    }
}
