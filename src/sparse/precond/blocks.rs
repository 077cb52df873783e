//! Block Jacobi: the dense blocks on the diagonal, inverted once and then multiplied as a sparse matrix.

use std::ops::Range;

use crate::blas::level3::trsm;
use crate::context::Ctx;
use crate::factor::{lu, swap_rows};
use crate::machine::zeroed;
use crate::matrix::{MatMut, Real, Side};
use crate::sparse::{Cost, Csr, Error, Operator, Preconditioner, Stored};

/// Solves with each diagonal block.
#[derive(Debug)]
pub struct BlockJacobi<T>(Stored<T>);

/// What becomes of a block that is singular to working precision.
#[derive(Clone, Copy, PartialEq)]
enum Singular {
    Refused,
    /// An unknown that is left free is tied down, as a floating structure needs. The entries have so many roundings.
    Anchored(f64),
}

/// Overwrites the `order` × `order` array `inverse` with that of `block`, and gives the first column whose pivot
/// was at most `negligible` and was taken as 1.
fn invert(ctx: Ctx, order: usize, [block, inverse]: [&mut [f64]; 2], negligible: f64) -> Option<usize> {
    let mut pivots = vec![0; order];
    lu(ctx, MatMut::from_columns(block, order, order, order), &mut pivots);
    let mut first_free = None;
    inverse.fill(0.0);
    for (col, diagonal) in (0..order * order).step_by(order + 1).enumerate() {
        inverse[diagonal] = 1.0;
        if block[diagonal].abs() <= negligible {
            block[diagonal] = 1.0;
            first_free.get_or_insert(col);
        }
    }
    let factors = MatMut::from_columns(block, order, order, order).into_ref();
    let mut inverse = MatMut::from_columns(inverse, order, order, order);
    swap_rows(ctx, inverse.reborrow(), 0, &pivots);
    trsm(ctx, Side::Left, 1.0, factors.unit_lower(), inverse.reborrow());
    trsm(ctx, Side::Left, 1.0, factors.upper(), inverse);
    first_free
}

impl<T: Real> BlockJacobi<T> {
    /// With blocks of `size` rows, and a smaller last one.
    pub fn new(ctx: Ctx, matrix: &Csr<T>, size: usize) -> Result<Self, Error> {
        Self::with_blocks(ctx, matrix, size.max(1), Singular::Refused)
    }

    /// The inverse of a whole small matrix, which may be singular. Its entries have up to so many `roundings`.
    pub fn whole(ctx: Ctx, matrix: &Csr<T>, roundings: f64) -> Result<Self, Error> {
        Self::with_blocks(ctx, matrix, matrix.rows().max(1), Singular::Anchored(roundings))
    }

    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    fn with_blocks(ctx: Ctx, matrix: &Csr<T>, size: usize, singular: Singular) -> Result<Self, Error> {
        let (rows, size) = (matrix.rows(), size.min(matrix.rows().max(1)));
        let block_of = |row: usize| row / size * size..rows.min((row / size + 1) * size);
        let mut inverse = Csr::with_lengths(rows, rows, |row| block_of(row).len())?;
        let sharing = ctx.for_bytes(size * inverse.bytes());
        let share = size * rows.div_ceil(size).div_ceil(4 * sharing.threads()).max(1);
        let mut results = vec![Ok(()); rows.div_ceil(share)];
        let parts = inverse.columns.chunks_mut(share * size).zip(inverse.values.chunks_mut(share * size));
        sharing.for_each(parts.zip(&mut results).enumerate(), |(index, ((columns, values), result))| {
            *result = zeroed(2 * size * (size + 1)).map_err(Error::from).and_then(|mut work| {
                let blocks = columns.chunks_mut(size * size).zip(values.chunks_mut(size * size));
                blocks.zip((index * share..).step_by(size)).try_for_each(|((columns, values), first)| {
                    columns.iter_mut().zip(block_of(first).cycle()).for_each(|(entry, col)| *entry = col as u32);
                    invert_block(ctx.sequential(), matrix, block_of(first), singular, values, &mut work)
                })
            });
        });
        results.into_iter().collect::<Result<(), _>>()?;
        Ok(Self(Stored::new(ctx, inverse, None)?))
    }
}

/// Writes the inverse of the diagonal block on `rows` into `values`, row by row.
fn invert_block<T: Real>(
    ctx: Ctx,
    matrix: &Csr<T>,
    rows: Range<usize>,
    singular: Singular,
    values: &mut [T],
    work: &mut [f64],
) -> Result<(), Error> {
    let order = rows.len();
    let (block, work) = work.split_at_mut(order * order);
    let (inverse, work) = work.split_at_mut(order * order);
    let (left, right) = work[..2 * order].split_at_mut(order);
    let entries = |row: usize| {
        let inside = matrix.iter_row(rows.start + row).filter(|(col, _)| rows.contains(col));
        inside.map(|(col, value)| (col - rows.start, value.to_f64()))
    };
    // Scaled by the diagonal and then row by row, a pivot can be judged by its size alone.
    let or_one = |scale: f64| if scale.is_finite() { scale } else { 1.0 };
    for row in 0..order {
        right[row] = or_one(matrix.get(rows.start + row, rows.start + row).to_f64().abs().sqrt().recip());
    }
    block.fill(0.0);
    for row in 0..order {
        left[row] = or_one(entries(row).fold(0.0, |most, (col, value)| (value * right[col]).abs().max(most)).recip());
        entries(row).for_each(|(col, value)| block[col * order + row] = value * right[col] * left[row]);
    }
    let negligible = match singular {
        Singular::Refused => f64::EPSILON,
        Singular::Anchored(roundings) => (100.0 * roundings * order as f64 * T::EPSILON.to_f64()).min(1e-4),
    };
    if let (Some(col), Singular::Refused) = (invert(ctx, order, [block, inverse], negligible), singular) {
        return Err(Error::ZeroPivot(rows.start + col));
    }
    for (row, values) in values.chunks_mut(order).enumerate() {
        (0..order).for_each(|col| values[col] = T::from_f64(right[row] * inverse[col * order + row] * left[col]));
    }
    Ok(())
}

impl<T: Real> Preconditioner<T> for BlockJacobi<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        self.0.apply(ctx, z, r);
    }

    fn cost(&self) -> Cost {
        self.0.cost()
    }
}
