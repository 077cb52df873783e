//! LAPACK's small routines. The reference checks hardly any of their arguments.

mod entries;
mod norms;

use crate::abi::declare::{In, Int, Lead, Out, require};
use crate::context::Ctx;
use crate::lapack::{self, Indices};
use crate::matrix::{MatMut, MatRef, Scalar};

/// A matrix with any leading dimension. A short one is right for a single column, or for a triangle's few rows.
#[inline(always)]
fn unchecked<'a, T: Scalar>(a: In<T>, rows: usize, cols: usize, lead: Lead) -> MatRef<'a, T> {
    // SAFETY: the routine's contract.
    unsafe { MatRef::from_raw_parts(a.as_ptr(), rows, cols, 1, lead.stride.value) }
}

/// The same for an output, with the threads that may share it: only one, if its columns could overlap.
#[inline(always)]
pub fn unchecked_mut<'a, 'c, T: Scalar>(
    ctx: Ctx<'c>,
    a: Out<T>,
    rows: usize,
    cols: usize,
    lead: Lead,
) -> (Ctx<'c>, MatMut<'a, T>) {
    let ctx = if cols > 1 && lead.stride.value < rows as isize { ctx.sequential() } else { ctx };
    // SAFETY: the routine's contract, by which the elements that it uses are distinct.
    (ctx, unsafe { MatMut::from_raw_parts(a.as_ptr(), rows, cols, 1, lead.stride.value) })
}

/// Lets a lone column have any leading dimension, since none is used.
fn lenient(lead: Lead, rows: usize, cols: usize) -> Lead {
    if cols == 1 { Lead { stride: Int { value: rows as isize, ..lead.stride }, ..lead } } else { lead }
}

routines! {
    /// Exchanges each row from k1 to k2 with the one that ipiv names; with a negative incx, from k2 back to k1.
    #[export(fortran: slaswp = f32, dlaswp = f64, claswp = C32, zlaswp = C64)]
    fn laswp<T: Scalar>(call, n: Length, a: [mut T], lda: Lead, k1: Int, k2: LateSize, ipiv: [Int], incx: Int) {
        if n > 0 && k1.value <= k2.value && incx.value != 0 {
            let (first, end) = (k1.at_least(1)? - 1, k2.value as usize);
            let partner = |row: usize| ipiv.index(first + (row - first) * incx.value.unsigned_abs());
            let last = (first..end).map(partner).fold(end - 1, usize::max);
            require(last < isize::MAX as usize, At::ipiv)?;
            let a = a.matrix(last + 1, n, lenient(lda, last + 1, n))?;
            lapack::exchange_rows(call.ctx, a, first..end, incx.value < 0, partner);
        }
    }
}
