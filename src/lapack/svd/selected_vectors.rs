//! The vectors of some singular values of an upper bidiagonal matrix, by the quickest way that works.

use super::Failure;
use super::divide::Divider;
use super::inverse_iteration::Part;
use super::inverse_iteration::inverse_iteration;
use super::iteration::diagonalize_and_sort;
use crate::context::Ctx;
use crate::lapack::copies::for_each_block;
use crate::lapack::vectors::{no_rows, set_identity};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

impl<R: Real> Part<'_, R> {
    /// A copy of both diagonals at the start of `workspace`, and the rest of that.
    fn copied(self, workspace: &mut [R]) -> [&mut [R]; 3] {
        let (d, workspace) = workspace.split_at_mut(self.d.len());
        let (e, workspace) = workspace.split_at_mut(self.e.len());
        d.copy_from_slice(self.d);
        e.copy_from_slice(self.e);
        [d, e, workspace]
    }
}

type Sides<'a, T> = [Option<MatMut<'a, T>>; 2];

/// Fills the `sides` that are there with the left and the right vectors. `spare` has room for three columns or more.
pub fn write_vectors<T: Scalar>(
    ctx: Ctx,
    part: Part<T::Real>,
    mut sides: Sides<T>,
    spare: &mut [T::Real],
) -> Result<(), Failure> {
    let order = part.d.len();
    let are_few = part.values.len() <= order / ctx.parameters().svd.subset_ratio;
    if are_few && by_inverse_iteration(ctx, part, &mut sides).is_some() {
        return Ok(());
    }
    if let Some(mut divider) = Divider::new(ctx, order) {
        let [d, e, _] = part.copied(spare);
        for (small, side) in divider.solve(ctx, d, e)?.into_iter().zip(sides) {
            side.into_iter().for_each(|side| small.write(ctx, part.skipped, side));
        }
        return Ok(());
    }
    if !are_few && by_inverse_iteration(ctx, part, &mut sides).is_some() {
        return Ok(());
    }
    by_rows(ctx, part, sides, spare)
}

fn by_inverse_iteration<T: Scalar>(ctx: Ctx, part: Part<T::Real>, sides: &mut Sides<T>) -> Option<()> {
    let (order, count) = (part.d.len(), part.values.len());
    let mut workspace = scratch::<T::Real>(2 * order * count)?;
    let (mut u, mut v) = MatMut::from_columns(&mut workspace, order, 2 * count, order).split_at_col(count);
    inverse_iteration(ctx, part, [u.reborrow(), v.reborrow()])?;
    for (small, side) in [u, v].into_iter().zip(sides) {
        side.iter_mut().for_each(|side| widen(ctx, side.reborrow(), small.as_ref()));
    }
    Some(())
}

/// The way without scratch memory: QR iteration runs again for as many rows of the vectors as `spare` holds.
fn by_rows<T: Scalar>(ctx: Ctx, part: Part<T::Real>, sides: Sides<T>, spare: &mut [T::Real]) -> Result<(), Failure> {
    let (order, wanted) = (part.d.len(), part.skipped..part.skipped + part.values.len());
    let height = spare.len() / order - 2;
    for (side, is_left) in sides.into_iter().zip([true, false]) {
        for (index, place) in side.into_iter().flat_map(|side| side.row_chunks(height)).enumerate() {
            let [d, e, workspace] = part.copied(spare);
            let mut rows = MatMut::from_columns(workspace, place.rows(), order, place.rows());
            set_identity(rows.reborrow(), index * height);
            let [u, v] = if is_left { [rows.reborrow(), no_rows(order)] } else { [no_rows(order), rows.reborrow()] };
            diagonalize_and_sort(ctx.isa(), d, e, u, v)?;
            widen(ctx, place, rows.as_ref().col_range(wanted.clone()));
        }
    }
    Ok(())
}

fn widen<T: Scalar>(ctx: Ctx, to: MatMut<T>, from: MatRef<T::Real>) {
    for_each_block(ctx, to, |mut block, [top, left]| {
        block.update(|row, col, _| T::from_real(from.get(top + row, left + col)));
    });
}
