//! Joins the decompositions of the two halves of a bidiagonal matrix.
//!
//! In the halves' singular vectors the whole matrix is diagonal but for the row z between them, whose own entry of the
//! diagonal is zero. Small entries of z and close entries of the diagonal are deflated, and the rest is a secular equation.

use crate::context::Ctx;
use crate::lapack::scaling::{largest_of, scale_all, unit_of};
use crate::lapack::secular::{self, Equation, Factors, Poles, Roots, batch_width, gather_by_rows};
use crate::lapack::tree::{MergeWorkspace, take};
use crate::lapack::vectors::{rotate, rotation, two_columns};
use crate::matrix::{MatMut, Real};

pub const INDICES_PER_COLUMN: usize = 5;
const VECTORS: usize = 10;

/// The halves of the rows in which a column of U and V may have nonzeros.
const TOP: u32 = 1;
const BOTTOM: u32 = 2;

/// An upper bidiagonal matrix that is square or has one more column, and its singular vectors. They start as the identity.
///
/// Once it is solved, `d` holds the singular value of each column, in no order, and an extra column of V is the null vector.
pub struct Block<'a, R> {
    pub d: &'a mut [R],
    pub e: &'a mut [R],
    pub u: MatMut<'a, R>,
    pub v: MatMut<'a, R>,
}

/// A whole number of cache lines.
pub fn workspace_per_column<R>(ctx: Ctx, order: usize) -> usize {
    // A deflation for each column in both halves leaves no half with more columns than it began with.
    let gathered = lines::<R>(order / 2 + 1);
    gathered + lines::<R>(order.min(batch_width(true) * ctx.threads()) + VECTORS)
}

fn lines<R>(len: usize) -> usize {
    len.next_multiple_of(64 / size_of::<R>())
}

/// Fills `indices` with the places of the `values`, which are not negative, in ascending order.
pub fn sort_indices<R: Real>(indices: &mut [u32], values: &[R]) {
    indices.iter_mut().zip(0..).for_each(|(index, place)| *index = place);
    indices.sort_unstable_by_key(|&index| values[index as usize].to_f64().to_bits());
}

/// Solves a block, given its halves.
pub fn merge<R: Real>(
    ctx: Ctx,
    Block { d, e, u, mut v }: Block<R>,
    MergeWorkspace { numbers, mut indices, .. }: MergeWorkspace<R>,
) {
    let (n, cols, middle) = (d.len(), v.cols(), d.len() / 2);
    let (workspace, mut vectors) = numbers.split_at_mut(numbers.len() - VECTORS * cols);
    let [z, poles, weights, origins, offsets, fitted, row_poles, numerators] =
        [(); 8].map(|()| take(&mut vectors, cols));
    let [kept, halves, grouped] = [(); 3].map(|()| take(&mut indices, cols));
    let (turned, angles, mut turns) = (indices.as_chunks_mut().0, vectors.as_chunks_mut().0, 0);

    // Far below the range of normal numbers, the tolerance would underflow.
    let size = largest_of(d, &e[middle..=middle]).max(R::MIN_POSITIVE.sqrt());
    let unit = unit_of(size);
    scale_all(d, R::ONE / unit);
    let (alpha, beta) = (std::mem::replace(&mut d[middle], R::ZERO), e[middle] / unit);
    for col in 0..cols {
        (z[col], halves[col]) =
            if col <= middle { (alpha * v[(middle, col)], TOP) } else { (beta * v[(middle + 1, col)], BOTTOM) };
    }
    if cols > n {
        let (c, s, r) = rotation(z[middle], z[n]);
        rotate(ctx.isa(), v.reborrow(), [middle, n], c, s);
        (z[middle], halves[middle]) = (r, TOP | BOTTOM);
    }
    let tolerance = R::EPSILON * (size / unit);
    let count = deflate(d, z, &mut kept[..n], tolerance, |pair, c, s| {
        (turned[turns], angles[turns], turns) = (pair.map(|col| col as u32), [c, s], turns + 1);
        halves[pair[0]] |= halves[pair[1]];
    });
    let kept = &kept[..count];
    for (place, &col) in kept.iter().enumerate() {
        (poles[place], weights[place]) = (d[col as usize], z[col as usize]);
    }
    let equation = Equation { poles: Poles::Squared, d: &poles[..count], z: &weights[..count], rho: R::ONE };
    let roots = secular::solve(ctx, equation, &mut origins[..count], &mut offsets[..count], &mut fitted[..count]);

    // With the columns grouped by their halves, each half of the rows is one product without the blocks of zeros.
    let (mut ends, mut filled, mut border) = ([0; 3], 0, 0);
    for (end, kind) in ends.iter_mut().zip([TOP, TOP | BOTTOM, BOTTOM]) {
        for (place, &col) in kept.iter().enumerate().filter(|&(_, &col)| halves[col as usize] == kind) {
            (grouped[filled], row_poles[filled], numerators[filled]) = (col, poles[place], fitted[place]);
            border = if place == 0 { filled } else { border };
            filled += 1;
        }
        *end = filled;
    }
    // The new vectors take the first columns, so deflated ones there move to those that were kept further on.
    let is_kept = &mut halves[..n];
    is_kept.fill(0);
    kept.iter().for_each(|&col| is_kept[col as usize] = 1);
    let (row_poles, numerators) = (&row_poles[..count], &mut numerators[..count]);
    let (grouped, turned, angles) = (&grouped[..count], &turned[..turns], &angles[..turns]);
    let update = Update { roots, row_poles, grouped, turned, angles, ends, top_rows: middle + 1, is_kept };
    update.apply(ctx, v, numerators, None, workspace);
    numerators.iter_mut().zip(row_poles).for_each(|(numerator, &pole)| *numerator *= pole);
    update.apply(ctx, u, numerators, Some(border), workspace);
    update.moves().for_each(|(from, to)| d[to] = d[from]);
    (0..count).for_each(|index| d[index] = roots.value(index));
    scale_all(d, unit);
}

/// Puts the columns that stay in the secular equation first in `kept`, by ascending d, and gives their number.
///
/// The first is the middle one. Every change to the matrix is within `tolerance`.
fn deflate<R: Real>(
    d: &mut [R],
    z: &mut [R],
    kept: &mut [u32],
    tolerance: R,
    mut rotate: impl FnMut([usize; 2], R, R),
) -> usize {
    let middle = d.len() / 2;
    sort_indices(kept, d);
    // Other zeros may have been sorted before it.
    let place = kept.iter().position(|&col| col as usize == middle).unwrap_or(0);
    kept.swap(0, place);
    if z[middle].abs() < tolerance {
        z[middle] = tolerance;
    }
    let mut count = 1;
    for place in 1..d.len() {
        let (col, last) = (kept[place] as usize, kept[count - 1] as usize);
        if z[col].abs() <= tolerance {
            continue;
        }
        if count > 1 && d[col] - d[last] <= tolerance {
            let (c, s, r) = rotation(z[col], z[last]);
            rotate([col, last], c, s);
            (z[col], count) = (r, count - 1);
        }
        (kept[count], count) = (col as u32, count + 1);
    }
    if count > 1 {
        let second = &mut d[kept[1] as usize];
        *second = second.max(tolerance / R::from_f64(2.0));
    }
    count
}

/// The product of the columns that were kept with the vectors of the secular equation.
struct Update<'a, R> {
    roots: Roots<'a, R>,
    /// The pole of each column in `grouped`.
    row_poles: &'a [R],
    grouped: &'a [u32],
    /// The pairs of columns that deflation rotates, and the cosine and sine for each.
    turned: &'a [[u32; 2]],
    angles: &'a [[R; 2]],
    /// Where the columns of the top half, of both and of the bottom half end in `grouped`.
    ends: [usize; 3],
    top_rows: usize,
    is_kept: &'a [u32],
}

impl<R: Real> Update<'_, R> {
    /// The deflated columns that are in the way, each with its new place.
    fn moves(&self) -> impl Iterator<Item = (usize, usize)> {
        let count = self.grouped.len();
        let vacant = (count..self.is_kept.len()).filter(|&col| self.is_kept[col] == 1);
        (0..count).filter(|&col| self.is_kept[col] == 0).zip(vacant)
    }

    fn apply(
        &self,
        ctx: Ctx,
        mut vectors: MatMut<R>,
        numerators: &[R],
        border: Option<usize>,
        mut workspace: &mut [R],
    ) {
        let (isa, [top_only, with_top, count]) = (ctx.isa(), self.ends);
        let groups = [&self.grouped[..with_top], &self.grouped[top_only..]];
        let [mut top, mut bottom] = [(self.top_rows, with_top), (vectors.rows() - self.top_rows, count - top_only)]
            .map(|(rows, cols)| {
                MatMut::from_columns(take(&mut workspace, lines::<R>(rows) * cols), rows, cols, lines::<R>(rows))
            });
        gather_by_rows(ctx, vectors.reborrow(), [top.reborrow(), bottom.reborrow()], |half, mut rows, mut gathered| {
            for (pair, &[c, s]) in self.turned.iter().zip(self.angles) {
                rotate(isa, rows.reborrow(), pair.map(|col| col as usize), c, s);
            }
            for (place, &col) in groups[half].iter().enumerate() {
                isa.copy_vector(gathered.col(place), rows.as_ref().col(col as usize));
            }
            for (from, to) in self.moves() {
                let [from, to] = two_columns(rows.reborrow(), [from, to]);
                isa.copy_vector(to, from.as_ref());
            }
        });
        let (top, bottom) = (top.into_ref(), bottom.into_ref());
        let factors = Factors { top, bottom, d: self.row_poles, z: numerators, border };
        factors.multiply(ctx, self.roots, vectors.col_range(0..count), workspace);
    }
}
