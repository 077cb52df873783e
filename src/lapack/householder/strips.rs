//! Q·C for a C with many columns, a narrow strip of which fits in a core's cache.

use crate::context::Ctx;
use crate::kernel::{GROUP, Groups, Isa};
use crate::lapack::devices;
use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// C := Q·C or Qᴴ·C, for the Q of [`Reflectors`](super::Reflectors), in any layout.
///
/// Gives `None`, with C unchanged, if C is too tall or too narrow for this way, is meant for devices, or memory is short.
pub fn apply_in_strips<T: Scalar>(ctx: Ctx, v: MatRef<T>, tau: VecRef<T>, adjoint: bool, c: MatMut<T>) -> Option<()> {
    let (isa, tile, rows, count) = (ctx.isa(), ctx.isa().tile::<T>(), c.rows(), tau.len());
    assert!(v.rows() == rows && v.cols() == count && count <= rows);
    if c.cols() < GROUP || rows * tile.rows * size_of::<T>() > 2 * ctx.limits().core_cache_bytes || count == 0 {
        return None;
    }
    if devices::reflection::<T>(ctx, rows, count, c.cols()).asks_for_devices() {
        return None;
    }
    let ctx = ctx.for_flops::<T>(rows as f64 * count as f64 * c.cols() as f64);
    let (groups, strips_len) =
        (Groups { rows, height: rows, count: count.div_ceil(GROUP) }, strips_len(ctx, c.as_ref()));
    let mut workspace = ctx.shared_scratch::<T>(strips_len + groups.len())?;
    let (strips, packed) = workspace.split_at_mut(strips_len);
    let places = groups.places(packed).zip((0..count).step_by(GROUP));
    ctx.for_bytes(rows * count * size_of::<T>()).for_each(places, |(place, first)| {
        let reflector = |col: usize| (tau.get(col), v.col(col).range(col + 1..rows));
        pack_group(isa, place, (first..count.min(first + GROUP)).map(reflector));
    });
    for_each_strip(ctx, c, strips, |strip| isa.reflect_strip(strip, packed, groups, adjoint));
    Some(())
}

fn cols_per_thread<T: Scalar>(ctx: Ctx, c: MatRef<T>) -> usize {
    c.cols().div_ceil(ctx.threads()).next_multiple_of(ctx.isa().tile::<T>().lanes)
}

/// The workspace of [`for_each_strip`].
pub fn strips_len<T: Scalar>(ctx: Ctx, c: MatRef<T>) -> usize {
    c.cols().div_ceil(cols_per_thread(ctx, c)) * c.rows() * ctx.isa().tile::<T>().rows
}

/// Lets `multiply` change a transposed copy of each strip of columns, in the form that `Isa::reflect_strip` takes.
pub fn for_each_strip<T: Scalar>(ctx: Ctx, c: MatMut<T>, workspace: &mut [T], multiply: impl Fn(MatMut<T>) + Sync) {
    let (isa, tile, rows, share) = (ctx.isa(), ctx.isa().tile::<T>(), c.rows(), cols_per_thread(ctx, c.as_ref()));
    ctx.for_each(c.col_chunks(share).zip(workspace.chunks_mut(rows * tile.rows)), |(mut c, workspace)| {
        while c.cols() > 0 {
            // A strip of one vector is the slowest, so four are taken as two and two.
            let vectors = c.cols().div_ceil(tile.lanes);
            let width = if vectors == 4 { 2 * tile.lanes } else { tile.rows.min(vectors * tile.lanes) };
            let (part, mut strip) =
                (c.take_cols(width.min(c.cols())), MatMut::from_columns(workspace, width, rows, width));
            let used = 0..part.cols();
            if used.end < width {
                strip.fill(T::ZERO);
            }
            // Copies are fast only along memory.
            let is_reversed = part.as_ref().row_stride() < 0;
            let part = reverse_cols_if(part.transpose(), is_reversed);
            isa.copy(reverse_cols_if(strip.row_range(used.clone()), is_reversed), part.as_ref());
            multiply(strip.reborrow());
            isa.copy(part, reverse_cols_if(strip.row_range(used), is_reversed).as_ref());
        }
    });
}

fn reverse_cols_if<T: Scalar>(a: MatMut<T>, reverse: bool) -> MatMut<T> {
    if reverse { a.reverse_cols() } else { a }
}

/// Writes out the T and the V of up to a group of `reflectors`, from their taus and tails. Each starts one row lower.
pub fn pack_group<'a, T: Scalar>(isa: Isa, place: &mut [T], mut reflectors: impl Iterator<Item = (T, VecRef<'a, T>)>) {
    let (t, columns) = place.split_at_mut(GROUP * GROUP);
    let rows = columns.len() / GROUP;
    t.fill(T::ZERO);
    for col in 0..GROUP {
        let (before, rest) = columns.split_at_mut(col * rows);
        let Some((tau, tail)) = reflectors.next() else { return rest.fill(T::ZERO) };
        let (column, end) = (&mut rest[..rows], col + 1 + tail.len());
        column[..col].fill(T::ZERO);
        column[col] = T::ONE;
        isa.copy_vector(VecMut::from_slice(&mut column[col + 1..end]), tail);
        column[end..].fill(T::ZERO);
        for (earlier, other) in before.chunks(rows).enumerate() {
            let weight = tau * isa.dot(VecRef::from_slice(other).conj_if(true), VecRef::from_slice(column));
            (0..=earlier).for_each(|row| t[row + col * GROUP] -= t[row + earlier * GROUP] * weight);
        }
        t[col + col * GROUP] = tau;
    }
}
