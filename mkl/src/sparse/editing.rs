//! Changes a matrix's arrays in place.

use tenon::matrix::Scalar;
use tenon::sparse::shares;

use super::{Element, Format, Handle, INVALID, MISSING, Matrix, ctx_for, matrix_mut, size, status, try_each};
use crate::constants::SPARSE_STATUS_NOT_SUPPORTED;
use crate::handle::Marked;
use crate::ints::{Int, Ints, slice, slice_mut};
use crate::{Result, require};

impl<T: Scalar> Matrix<T> {
    fn sort_lines<I: Int + Ord>(&mut self) -> Result {
        let (this, ctx, block) = (&*self, ctx_for(self.bytes()), self.format.side().pow(2));
        try_each(ctx, shares(ctx, this.line_count()), |share| {
            let (mut order, mut old) = (Vec::new(), Vec::new());
            for line in share {
                let entries = this.lines::<I>().entries(line)?;
                // SAFETY: the line claims these entries, and no other line does.
                let (indices, values) = unsafe {
                    let indices = slice_mut(this.ints[2].start::<I>().wrapping_add(entries.start), entries.len());
                    (indices, slice_mut(this.values.wrapping_add(entries.start * block), entries.len() * block))
                };
                if !indices.is_sorted() {
                    order.try_reserve(indices.len()).and_then(|()| old.try_reserve(values.len())).map_err(status)?;
                    order.extend(indices.iter().copied().zip(0..));
                    order.sort_unstable();
                    old.extend_from_slice(values);
                    for ((index, values), (sorted, from)) in
                        indices.iter_mut().zip(values.chunks_mut(block)).zip(order.drain(..))
                    {
                        *index = sorted;
                        values.copy_from_slice(&old[from * block..][..block]);
                    }
                    old.clear();
                }
            }
            Ok(())
        })
    }

    /// Where the value of an entry is, and of each repetition of it.
    fn places(&self, [row, col]: [usize; 2], found: &mut Vec<(usize, T)>, value: T) -> Result {
        require(row < self.shape()[0] && col < self.shape()[1], INVALID)?;
        let (before, line) = (found.len(), if self.format == Format::Csc { col } else { row / self.format.side() });
        let lines = if let Format::Coo { entries } = self.format { 0..entries } else { line..line + 1 };
        self.visit_places(lines, |down, across, place| {
            if [down, across] == [row, col] {
                found.push((place, if found.len() == before { value } else { T::ZERO }));
            }
        })?;
        require(found.len() > before, INVALID)
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn order(handle: *mut Handle) -> Result {
    // SAFETY: the caller's promise.
    typed!(unsafe { Marked::get_mut(handle) }.ok_or(MISSING)?, matrix => match matrix.format {
        Format::Coo { .. } => Err(SPARSE_STATUS_NOT_SUPPORTED),
        _ if matrix.is_wide() => matrix.sort_lines::<i64>(),
        _ => matrix.sort_lines::<u32>(),
    })
}

/// Changes all of these entries, or none. With a count of zero, `values` has all values in their stored order.
///
/// # Safety
/// The caller's promise.
pub unsafe fn update_values<T: Element>(
    handle: *mut Handle,
    count: isize,
    rows: Ints,
    cols: Ints,
    values: *const T,
) -> Result {
    // SAFETY: the caller's promise. The places come from the matrix.
    unsafe {
        let (matrix, count, mut changes) = (matrix_mut::<T>(handle)?, size(count)?, Vec::new());
        require(!values.is_null() && (count == 0 || !(rows.is_null() || cols.is_null())), MISSING)?;
        for (at, &value) in slice(values, count).iter().enumerate() {
            matrix.places(
                [rows, cols].map(|ints| (ints.get(at) as usize).wrapping_sub(matrix.base)),
                &mut changes,
                value,
            )?;
        }
        changes.into_iter().for_each(|(place, value)| *matrix.values.add(place) = value);
        if count == 0 {
            matrix
                .visit_places(0..matrix.line_count(), |_, _, place| *matrix.values.add(place) = *values.add(place))?;
        }
        matrix.preparation.forget();
    }
    Ok(())
}
