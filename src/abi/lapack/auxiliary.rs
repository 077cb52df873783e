//! Row interchanges and norms. The reference checks none of their arguments.

use crate::abi::declare::{Int, Lead, require};
use crate::lapack::{self, Indices};
use crate::matrix::Scalar;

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

    /// A norm of A: its largest modulus (M), column sum (1 or O) or row sum (I), or Frobenius's (F or E).
    #[export(fortran: slange = f32, dlange = f64, clange = C32, zlange = C64)]
    fn lange<T: Scalar>(call, norm: Letter, m: Length, n: Length, a: [T], lda: Lead, work: [mut Real]) -> Real {
        if m == 0 || n == 0 {
            return Ok(T::Real::ZERO);
        }
        let a = a.matrix(m, n, lenient(lda, m, n))?;
        match norm {
            b'M' => lapack::max_norm(call.ctx, a),
            b'1' | b'O' => lapack::one_norm(call.ctx, a),
            b'I' => lapack::infinity_norm(call.ctx, a, work.slice(m)),
            b'F' | b'E' => lapack::frobenius_norm(call.ctx, a),
            _ => return Err(At::norm.into()),
        }
    }
}
