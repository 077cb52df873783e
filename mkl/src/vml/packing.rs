//! Gathers elements into a contiguous vector, and scatters them again.

use super::errors::{mode_with, refuse};
use crate::constants::{VML_STATUS_BADMEM, VML_STATUS_BADSIZE};
use crate::ints::Ints;

#[derive(Clone, Copy)]
pub enum Selection {
    Stride(isize),
    Indices(Ints),
    Mask(Ints),
}

impl Selection {
    fn is_null(self) -> bool {
        matches!(self, Self::Indices(ints) | Self::Mask(ints) if ints.is_null())
    }

    /// Calls `visit` with each place in the packed vector, and the place that it has in the other.
    ///
    /// # Safety
    /// An array of integers must have `n` elements. `are_null` has the parameters after `n`.
    unsafe fn each(self, name: &str, n: isize, are_null: [bool; 3], mut visit: impl FnMut(usize, isize)) {
        if n <= 0 {
            return if n < 0 {
                refuse(name, mode_with(0), VML_STATUS_BADSIZE, 1)
            };
        } else if let Some(null) = are_null.iter().position(|&is_null| is_null) {
            return refuse(name, mode_with(0), VML_STATUS_BADMEM, 2 + null);
        }
        // SAFETY: the caller's promise.
        let (all, read) = (0..n as usize, |ints: Ints, at| unsafe { ints.get(at) });
        match self {
            Self::Stride(stride) => all.for_each(|at| visit(at, at as isize * stride)),
            Self::Indices(indices) => all.for_each(|at| visit(at, read(indices, at))),
            Self::Mask(mask) => {
                all.filter(|&at| read(mask, at) != 0).enumerate().for_each(|(to, at)| visit(to, at as isize))
            }
        }
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn pack<T: Copy>(name: &str, n: isize, a: *const T, selection: Selection, y: *mut T) {
    // SAFETY: the caller's promise.
    unsafe {
        selection.each(name, n, [a.is_null(), selection.is_null(), y.is_null()], |packed, own| {
            *y.add(packed) = *a.offset(own)
        })
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn unpack<T: Copy>(name: &str, n: isize, a: *const T, selection: Selection, y: *mut T) {
    // SAFETY: the caller's promise.
    unsafe {
        selection.each(name, n, [a.is_null(), y.is_null(), selection.is_null()], |packed, own| {
            *y.offset(own) = *a.add(packed)
        })
    }
}
