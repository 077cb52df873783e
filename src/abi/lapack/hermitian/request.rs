//! The arguments that the drivers share, checked in the reference's order, and their results.

use crate::abi::declare::{BadArgument, In, Int, Ints, Lead, Out, require};
use crate::lapack::hermitian::{Pencil, PencilFailure, Selection, Wanted, Workspace};
use crate::matrix::{MatMut, Real, Scalar, Uplo};

pub fn wants_vectors(jobz: u8, at: impl Into<BadArgument>) -> Result<bool, BadArgument> {
    require(jobz == b'V' || jobz == b'N', at).map(|()| jobz == b'V')
}

pub fn triangle(uplo: u8, at: impl Into<BadArgument>) -> Result<Uplo, BadArgument> {
    require(uplo == b'L' || uplo == b'U', at).map(|()| if uplo == b'L' { Uplo::Lower } else { Uplo::Upper })
}

pub fn pencil(itype: Int) -> Result<Pencil, BadArgument> {
    [Pencil::Quotient, Pencil::ABProduct, Pencil::BAProduct].get(itype.at_least(1)? - 1).copied().ok_or(itype.at)
}

/// The matrix for the vectors, if they are wanted. Only the columns that get one need exist.
pub fn vectors<'a, T: Scalar>(
    has_vectors: bool,
    n: usize,
    z: Out<T>,
    ldz: Lead,
) -> Result<Option<MatMut<'a, T>>, BadArgument> {
    z.matrix(if has_vectors { n } else { 0 }, n, ldz).map(|z| has_vectors.then_some(z))
}

/// n², kept small enough for the sums in a workspace's length.
pub fn square(n: usize) -> usize {
    n.saturating_pow(2).min(usize::MAX / 8)
}

/// What every driver for the whole spectrum is given. The real routines pass the rest of `work` as `rwork`.
pub fn workspace<'a, T: Scalar>(n: usize, work: Out<T>, rwork: Out<T::Real>) -> Workspace<'a, T> {
    Workspace { tau: work.slice(n), reals: rwork.slice(n.saturating_sub(1)) }
}

/// The same for a part of the spectrum.
pub fn subset_workspace<'a, T: Scalar>(n: usize, work: Out<T>, rwork: Out<T::Real>) -> Workspace<'a, T> {
    Workspace { tau: work.slice(n), reals: rwork.slice(6 * n) }
}

/// The flag that says which of the bounds choose the eigenvalues. The others are not read.
#[derive(Clone, Copy)]
pub struct Range(u8);

impl Range {
    pub fn new(range: u8, at: impl Into<BadArgument>) -> Result<Self, BadArgument> {
        require(b"AVI".contains(&range), at).map(|()| Self(range))
    }

    /// `vu` is the position of the second of the `values`, which the `ranks` follow.
    pub fn selection<R: Real>(
        self,
        n: usize,
        values: [In<R>; 2],
        ranks: [Ints; 2],
        vu: impl Into<BadArgument>,
    ) -> Result<Selection<R>, BadArgument> {
        let vu = vu.into();
        match self.0 {
            b'V' if n > 0 => {
                let [low, high] = values.map(|bound| bound.get(0));
                if high <= low { Err(vu) } else { Ok(Selection::Values(low, high)) }
            }
            b'I' => {
                let ([first, last], n) = (ranks.map(|rank| rank.get(0)), n as isize);
                require((1..=n.max(1)).contains(&first), BadArgument(vu.0 + 1))?;
                require((n.min(first)..=n).contains(&last), BadArgument(vu.0 + 2))?;
                let is_all = last + 1 - first == n;
                Ok(if is_all { Selection::All } else { Selection::Ranks(first as usize - 1, last as usize) })
            }
            _ => Ok(Selection::All),
        }
    }
}

/// The whole spectrum, at the usual accuracy.
pub fn everything<R: Real>() -> Wanted<R> {
    Selection::All.into()
}

/// The `info` for a problem of order `n`.
pub fn info_of(n: usize, outcome: Result<usize, impl Into<PencilFailure>>) -> usize {
    match outcome.map_err(Into::into) {
        Ok(_) => 0,
        Err(PencilFailure::NotConverged) => n,
        Err(PencilFailure::NotPositive(minor)) => n + minor,
    }
}

/// Where a driver tells how many values it found, and which of their vectors failed: none ever does.
pub struct Count {
    pub m: Ints,
    pub ifail: Option<Ints>,
}

impl Count {
    /// Gives `info`.
    pub fn report(self, n: usize, outcome: Result<usize, impl Into<PencilFailure>>) -> usize {
        let count = *outcome.as_ref().unwrap_or(&0);
        self.m.set(0, count as isize);
        self.ifail.into_iter().for_each(|ifail| (0..count).for_each(|index| ifail.set(index, 0)));
        info_of(n, outcome)
    }
}
