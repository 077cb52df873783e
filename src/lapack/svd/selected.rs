//! Some of the singular values, and their vectors.

use std::ops::Range;

use super::Failure;
use super::bisection::{Counter, singular_values};
use super::inverse_iteration::Part;
use super::range::{finite_size, into_range, scale};
use super::reduce::{Reduced, Reduction, TALL_FOR_VALUES, bases, is_tiny, reduce_for_values};
use super::selected_vectors::write_vectors;
use super::unblocked::{Bidiagonal, reduce_in_place};
use crate::context::Ctx;
use crate::lapack::scaling::scale_all;
use crate::matrix::{MatMut, Real, Scalar, VecRef};

/// The least workspace beside B, for each of its rows.
pub const SPARE_PER_VALUE: usize = 3;

pub enum Wanted<R> {
    /// Counted from the largest value.
    Ranks(Range<usize>),
    /// The interval includes its upper end, or else its lower one.
    Between { low: R, high: R, includes_high: bool },
}

/// Where the results go.
pub struct Found<'a, T: Scalar> {
    /// Space for all the values. The wanted ones come first, in descending order, and zeros follow.
    pub values: &'a mut [T::Real],
    /// U and conj(V). Only the columns of values that are found are touched.
    pub vectors: [Option<MatMut<'a, T>>; 2],
}

/// Gives the number of values, and destroys `a`, which is not empty.
pub fn selected_svd<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    wanted: &Wanted<T::Real>,
    Found { values, mut vectors }: Found<T>,
    mut work: Bidiagonal<T>,
    spare: &mut [T::Real],
) -> Result<usize, Failure> {
    let factor = into_range(finite_size(ctx, a.as_ref())?);
    scale(ctx, a.reborrow(), factor);
    if a.rows() < a.cols() {
        a = a.transpose();
        vectors.reverse();
    }
    if vectors.iter().all(Option::is_none) {
        reduce_for_values(ctx, a, &mut work);
        return of_scaled(ctx, [work.d, work.e], factor, wanted, Found { values, vectors }, spare);
    }
    let (rows, order) = (a.rows(), a.cols());
    let most = if let Wanted::Ranks(ranks) = wanted { ranks.len() } else { order };
    let memory = || Reduction::new(ctx, a.as_ref(), TALL_FOR_VALUES, most, false);
    let mut reduction = (!is_tiny(ctx, a.as_ref())).then(memory).flatten();
    let Reduced { d, e, left, right } = if let Some(reduction) = &mut reduction {
        reduction.reduce(ctx, a, &mut work).0
    } else {
        reduce_in_place(ctx, a.reborrow(), &mut work);
        let [left, right] = bases(a.into_ref(), work.left, work.right);
        Reduced { d: work.d, e: work.e, left, right }
    };
    let small = vectors.each_mut().map(|side| side.as_mut().map(|side| side.row_range(0..order)));
    let count = of_scaled(ctx, [d, e], factor, wanted, Found { values, vectors: small }, spare)?;
    // A few vectors leave little to share, so half of the threads take each side if that is fair.
    let ctx = ctx.for_flops::<T>(4.0 * rows as f64 * order as f64 * count as f64);
    let is_fair = ctx.threads().is_multiple_of(2) && vectors.iter().all(Option::is_some) && 2 * rows <= 3 * order;
    let sides = vectors.into_iter().zip([left, right]).filter_map(|(side, basis)| Some((side?, basis)));
    ctx.for_each_on_subteams(1 + usize::from(is_fair), sides, |ctx, (mut side, basis)| {
        basis.combine(ctx, side.col_range(0..count), order);
    });
    Ok(count)
}

/// The same for an upper bidiagonal matrix, which is kept. `spare` needs room for a copy as well.
pub fn selected_of_bidiagonal<R: Real>(
    ctx: Ctx,
    [d, e]: [&[R]; 2],
    wanted: &Wanted<R>,
    found: Found<R>,
    spare: &mut [R],
) -> Result<usize, Failure> {
    let (copy, spare) = spare.split_at_mut(d.len() + e.len());
    copy.iter_mut().zip(d.iter().chain(e)).for_each(|(copy, &entry)| *copy = entry);
    let factor = into_range(finite_size(ctx, VecRef::from_slice(copy).as_column())?);
    scale_all(copy, factor);
    of_scaled(ctx, copy.split_at(d.len()).into(), factor, wanted, found, spare)
}

/// For a B that is in range, since it has been multiplied by `factor`.
fn of_scaled<T: Scalar>(
    ctx: Ctx,
    [d, e]: [&[T::Real]; 2],
    factor: T::Real,
    wanted: &Wanted<T::Real>,
    Found { values, vectors }: Found<T>,
    spare: &mut [T::Real],
) -> Result<usize, Failure> {
    let ranks = find_values(ctx, [d, e], factor, wanted, values, spare)?;
    let count = ranks.len();
    if count > 0 && vectors.iter().any(Option::is_some) {
        let part = Part { d, e, skipped: ranks.start, values: &values[ranks.clone()] };
        write_vectors(ctx, part, vectors.map(|side| side.map(|side| side.into_block(0..d.len(), 0..count))), spare)?;
    }
    values.copy_within(ranks, 0);
    values[count..].fill(T::Real::ZERO);
    scale_all(values, T::Real::ONE / factor);
    Ok(count)
}

/// Gives the wanted ranks, and puts B's value of each at that place in `values`.
fn find_values<R: Real>(
    ctx: Ctx,
    [d, e]: [&[R]; 2],
    factor: R,
    wanted: &Wanted<R>,
    values: &mut [R],
    spare: &mut [R],
) -> Result<Range<usize>, Failure> {
    let candidates = if let Some(ranks) = find_few_values(ctx, [d, e], factor.to_f64(), wanted, values) {
        ranks
    } else {
        values.copy_from_slice(d);
        spare[..e.len()].copy_from_slice(e);
        singular_values(ctx, values, &mut spare[..e.len()])?;
        0..d.len()
    };
    Ok(match *wanted {
        Wanted::Ranks(ref ranks) => ranks.clone(),
        Wanted::Between { low, high, includes_high } => {
            // It is the values that the caller will see which must lie in the interval.
            let past = |bound: R| {
                let is_above = |value: R| if includes_high { value > bound } else { value >= bound };
                let above = values[candidates.clone()].partition_point(|&value| is_above(value * (R::ONE / factor)));
                candidates.start + above
            };
            past(high)..past(low)
        }
    })
}

/// Finds values that include the wanted ones and gives their ranks, if that is quicker than finding all.
fn find_few_values<R: Real>(
    ctx: Ctx,
    [d, e]: [&[R]; 2],
    factor: f64,
    wanted: &Wanted<R>,
    values: &mut [R],
) -> Option<Range<usize>> {
    let longest_block = e.split(|&entry| entry == R::ZERO).map(|block| block.len() + 1).max()?;
    let are_few = |ranks: &Range<usize>| ranks.len().max(1) <= longest_block / ctx.parameters().svd.subset_ratio;
    let mut counter = are_few(&(0..0)).then(|| Counter::new(d, e))??;
    let ranks = match *wanted {
        Wanted::Ranks(ref ranks) => ranks.clone(),
        Wanted::Between { low, high, .. } => {
            let most = f64::MAX / factor.max(1.0);
            counter.ranks_between(ctx.isa(), [low, high].map(|bound| bound.to_f64().min(most) * factor))
        }
    };
    are_few(&ranks).then(|| counter.find(ctx, ranks.start, &mut values[ranks.clone()]))??;
    Some(ranks)
}
