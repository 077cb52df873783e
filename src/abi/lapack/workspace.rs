//! LAPACK's workspace protocol. Native routines use scratch memory of their own, but keep to it.

use crate::abi::declare::{BadArgument, Int, Ints, Out};
use crate::matrix::{Real, Scalar};

/// Whether `lwork` only asks for the best size. Otherwise it must be at least `least`.
#[inline]
pub fn is_query(lwork: Int, least: usize) -> Result<bool, BadArgument> {
    if lwork.value == -1 { Ok(true) } else { lwork.at_least(least.max(1)).map(|_| false) }
}

/// Answers in the first element of `work`.
#[inline]
pub fn recommend<T: Scalar>(work: Out<T>, size: usize) {
    work.set(0, T::from_real(rounded_up(size.max(1))));
}

/// The workspaces of a routine that has several, each with its length. A length of -1 asks about all of them.
pub struct Demand<T: Scalar> {
    pub work: (Out<T>, Int),
    pub rwork: Option<(Out<T::Real>, Int)>,
    pub iwork: (Ints, Int),
    /// The least lengths, in the order above. They are also the best.
    pub least: [usize; 3],
}

/// Checks the lengths, lets `run` give `info` unless they ask a question, and answers in each workspace.
pub fn settle<T: Scalar>(demand: Demand<T>, run: impl FnOnce() -> usize) -> Result<usize, BadArgument> {
    let Demand { work, rwork, iwork, least } = demand;
    let (lengths, mut info) = ([Some(work.1), rwork.map(|rwork| rwork.1), Some(iwork.1)], 0);
    if !lengths.iter().flatten().any(|length| length.value == -1) {
        for (length, least) in lengths.into_iter().zip(least) {
            length.map(|length| length.at_least(least.max(1))).transpose()?;
        }
        info = run();
    }
    recommend(work.0, least[0]);
    if let Some((rwork, _)) = rwork {
        recommend(rwork, least[1]);
    }
    iwork.0.set(0, least[2].max(1) as isize);
    Ok(info)
}

/// Single precision cannot hold every size above 2²⁴, and a caller must not be told too little.
fn rounded_up<R: Real>(size: usize) -> R {
    let nearest = R::from_f64(size as f64);
    if (nearest.to_f64() as usize) < size { nearest + nearest * R::EPSILON } else { nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_never_rounded_down() {
        assert_eq!(rounded_up::<f32>(1000), 1000.0);
        for size in [1 << 24, 1 << 25, 3 << 28, 1 << 40].into_iter().flat_map(|base| base - 300..base + 300) {
            let answer = rounded_up::<f32>(size) as usize;
            assert!(answer >= size && answer - size <= size >> 22, "{size} became {answer}");
        }
    }
}
