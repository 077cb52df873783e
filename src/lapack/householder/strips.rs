//! Q·C for a C with many columns, a narrow strip of which fits in a core's cache.

use crate::context::Ctx;
use crate::kernel::{GROUP, Isa, groups_len};
use crate::lapack::devices;
use crate::matrix::{MatMut, MatRef, Scalar, VecMut, VecRef};

/// C := Q·C or Qᴴ·C, for the Q of [`Reflectors`](super::Reflectors), in any layout.
///
/// Gives `None`, with C unchanged, if C is too tall or too narrow for this way, is meant for devices, or memory is short.
pub fn apply_in_strips<T: Scalar>(ctx: Ctx, v: MatRef<T>, tau: VecRef<T>, adjoint: bool, c: MatMut<T>) -> Option<()> {
    let (isa, tile, rows, groups) = (ctx.isa(), ctx.isa().tile::<T>(), c.rows(), tau.len().div_ceil(GROUP));
    assert!(v.rows() == rows && v.cols() == tau.len() && tau.len() <= rows);
    if c.cols() < GROUP || rows * tile.rows * size_of::<T>() > 2 * ctx.limits().core_cache_bytes || groups == 0 {
        return None;
    }
    if devices::reflection::<T>(ctx, rows, tau.len(), c.cols()).asks_for_devices() {
        return None;
    }
    let ctx = ctx.for_flops::<T>(rows as f64 * tau.len() as f64 * c.cols() as f64);
    let width = c.cols().div_ceil(ctx.threads()).next_multiple_of(tile.lanes);
    let strips_len = c.cols().div_ceil(width) * rows * tile.rows;
    let mut workspace = ctx.shared_scratch::<T>(strips_len + groups_len(rows, groups))?;
    let (strips, packed) = workspace.split_at_mut(strips_len);

    let mut rest = &mut *packed;
    let places = (0..tau.len())
        .step_by(GROUP)
        .map_while(|first| Some((first, rest.split_off_mut(..groups_len(rows - first, 1))?)));
    ctx.for_bytes(rows * tau.len() * size_of::<T>()).for_each(places, |(first, place)| {
        let cols = first..tau.len().min(first + GROUP);
        pack_group(isa, place, v.block(first..rows, cols.clone()), tau.range(cols));
    });
    ctx.for_each(c.col_chunks(width).zip(strips.chunks_mut(rows * tile.rows)), |(mut c, workspace)| {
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
            isa.reflect_strip(strip.reborrow(), packed, groups, adjoint);
            isa.copy(part, reverse_cols_if(strip.row_range(used), is_reversed).as_ref());
        }
    });
    Some(())
}

fn reverse_cols_if<T: Scalar>(a: MatMut<T>, reverse: bool) -> MatMut<T> {
    if reverse { a.reverse_cols() } else { a }
}

/// Writes out the T and the V of up to a group of reflectors.
fn pack_group<T: Scalar>(isa: Isa, place: &mut [T], v: MatRef<T>, tau: VecRef<T>) {
    let (rows, (t, columns)) = (v.rows(), place.split_at_mut(GROUP * GROUP));
    t.fill(T::ZERO);
    for (col, column) in columns.chunks_mut(rows).enumerate() {
        if col >= tau.len() {
            column.fill(T::ZERO);
            continue;
        }
        column[..col].fill(T::ZERO);
        column[col] = T::ONE;
        isa.copy_vector(VecMut::from_slice(&mut column[col + 1..]), v.col(col).range(col + 1..rows));
    }
    let column = |col: usize| VecRef::from_slice(&columns[col * rows..][..rows]);
    for col in 0..tau.len() {
        for earlier in 0..col {
            let weight = tau.get(col) * isa.dot(column(earlier).conj_if(true), column(col));
            (0..=earlier).for_each(|row| t[row + col * GROUP] -= t[row + earlier * GROUP] * weight);
        }
        t[col + col * GROUP] = tau.get(col);
    }
}
