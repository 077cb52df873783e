//! The second half of the guard on the reference's `stein`, whose inverse iteration can fail on a tight cluster.

use std::ffi::{c_int, c_void};

use super::declare::Ints;
use super::process::ctx;
use crate::lapack::hermitian::matching_vectors;
use crate::matrix::{C32, C64, MatMut, Scalar};

/// Recomputes the vectors of each block in which one has failed, and takes them off `ifail` and `info`.
#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_guard_repairs_vectors(precision: c_int, width: c_int, arguments: &[*mut c_void; 13]) {
    let repair = match precision as u8 {
        b's' => repair::<f32>,
        b'd' => repair::<f64>,
        b'c' => repair::<C32>,
        _ => repair::<C64>,
    };
    // SAFETY: only the guard calls this, with the arguments from which `stein` has just returned.
    unsafe { repair(*arguments, width) }
}

/// # Safety
/// The arguments must be those of a finished call of `stein`, in this precision and integer width.
unsafe fn repair<T: Scalar>(arguments: [*mut c_void; 13], width: c_int) {
    let [n, d, e, m, w, iblock, isplit, z, ldz, _, _, ifail, info] = arguments;
    let [n, m, iblock, isplit, ldz, ifail, info] =
        [n, m, iblock, isplit, ldz, ifail, info].map(|array| Ints::of_width(array, width));
    let Ok(failures @ 1..) = usize::try_from(info.get(0)) else { return };
    let (n, m) = (n.get(0) as usize, m.get(0) as usize);
    let reals = |array: *mut c_void, len| {
        // SAFETY: a positive `info` means that the sizes are valid, and `stein` has read these arrays.
        unsafe { std::slice::from_raw_parts(array.cast::<T::Real>(), len) }
    };
    let (d, e, w) = (reals(d, n), reals(e, n - 1), reals(w, m));
    // SAFETY: likewise, it has written this matrix.
    let mut z = unsafe { MatMut::from_raw_parts(z.cast::<T>(), n, m, 1, ldz.get(0)) };

    let mut repair_block = |block: isize| {
        let end_of = |block: isize| if block < 1 { 0 } else { isplit.get(block as usize - 1) as usize };
        let rows = Some(end_of(block - 1)..end_of(block)).filter(|rows| !rows.is_empty() && rows.end <= n)?;
        let is_inside = |col: &usize| iblock.get(*col) == block;
        let cols = (0..m).find(is_inside)?..(0..m).rfind(is_inside)? + 1;
        let diagonals = (&d[rows.clone()], &e[rows.start..rows.end - 1]);
        matching_vectors(ctx(), diagonals, &w[cols.clone()], z.col_range(cols).row_range(rows))
    };
    let failed: Vec<_> = (0..failures).map(|index| ifail.get(index)).collect();
    let block_of = |vector: isize| iblock.get(vector as usize - 1);
    let blocks = failed.chunk_by(|&first, &second| block_of(first) == block_of(second));
    let left: Vec<_> = blocks.filter(|vectors| repair_block(block_of(vectors[0])).is_none()).flatten().collect();
    (0..failures).for_each(|index| ifail.set(index, left.get(index).map_or(0, |&&vector| vector)));
    info.set(0, left.len() as isize);
}
