//! Row interchanges.

use crate::kernel::Isa;
use crate::kernel::simd::{opaque, prefetch};
use crate::matrix::{MatMut, Scalar};

/// Columns that are swapped together, which shares the reading of the pivots.
const GROUP: usize = 4;
/// Columns longer than this many bytes are unlikely to be in cache.
const FAR_BYTES: usize = 2048;

impl Isa {
    /// For each i in turn, exchanges row `first + i` of `a` with row `pivots[i]`.
    pub fn swap_rows<T: Scalar>(self, mut a: MatMut<T>, first: usize, pivots: &[u32]) {
        let last = pivots.iter().fold(0, |last, &pivot| last.max(pivot));
        if pivots.is_empty() || a.cols() == 0 {
            return;
        }
        assert!(first + pivots.len() <= a.rows() && (last as usize) < a.rows());
        let (start, view) = (a.as_mut_ptr(), a.as_ref());
        let strides = (view.row_stride(), view.col_stride());
        let grouped = view.cols() - view.cols() % GROUP;
        let is_far = view.rows() * size_of::<T>() > FAR_BYTES;
        // SAFETY: the rows were checked, and the columns are the view's.
        unsafe {
            for col in (0..grouped).step_by(GROUP) {
                let column = start.offset(col as isize * strides.1);
                if is_far {
                    swap_in_columns::<T, GROUP, true>(column, strides, first, pivots);
                } else {
                    swap_in_columns::<T, GROUP, false>(column, strides, first, pivots);
                }
            }
            for col in grouped..view.cols() {
                swap_in_columns::<T, 1, false>(start.offset(col as isize * strides.1), strides, first, pivots);
            }
        }
    }
}

/// # Safety
/// Each of the `COLS` columns from `start` on must have the rows from `first` on that are swapped, and every pivot's
/// row.
#[inline(always)]
unsafe fn swap_in_columns<T: Scalar, const COLS: usize, const PREFETCH: bool>(
    start: *mut T,
    (row_stride, col_stride): (isize, isize),
    first: usize,
    pivots: &[u32],
) {
    let columns: [*mut T; COLS] = std::array::from_fn(|col| start.wrapping_offset(col as isize * col_stride));
    for (row, &pivot) in (first..).zip(pivots) {
        let (upper, lower) = (opaque(row) as isize * row_stride, pivot as isize * row_stride);
        // SAFETY: the caller vouches for both rows in these columns.
        unsafe {
            // As plain bits, which the integer unit stores twice as fast. All loads come before the stores that they might alias.
            let pairs = columns.map(|column| (bits(column.offset(upper)).read(), bits(column.offset(lower)).read()));
            for col in 0..COLS {
                if PREFETCH {
                    prefetch(columns[col].wrapping_offset(lower + COLS as isize * col_stride));
                }
                bits(columns[col].offset(upper)).write(pairs[col].1);
                bits(columns[col].offset(lower)).write(pairs[col].0);
            }
        }
    }
}

#[inline(always)]
fn bits<T>(element: *mut T) -> *mut std::mem::MaybeUninit<T> {
    element.cast()
}
