//! Reduction to bidiagonal form, its two unitary factors, and the decomposition of a bidiagonal matrix.

use super::shared::{blocked_workspace, is_adjoint};
use super::svd::info_of;
use super::workspace::{is_query, recommend};
use crate::abi::declare::{BadArgument, Ints, Lead, Out, require};
use crate::context::Ctx;
use crate::lapack::householder::{Reflectors, generate_past_first, generate_q};
use crate::lapack::svd::{Bidiagonal, Failure, bidiagonal_svd, bidiagonalize, multiply_by_vectors, past_band};
use crate::matrix::{MatMut, Real, Scalar, Side, Uplo};

/// Whether the vectors of Q or P, of this `order`, start past the diagonal, if the reduced matrix's other size is `k`.
fn starts_late(is_q: bool, order: usize, k: usize) -> bool {
    if is_q { order < k } else { order <= k }
}

fn conjugate<T: Scalar>(a: &mut MatMut<T>) {
    if T::IS_COMPLEX {
        a.update(|_, _, entry| entry.conj());
    }
}

/// The transpose of a matrix whose leading dimension does not matter if it has no columns.
fn transposed<'a, T: Scalar>(a: Out<T>, rows: usize, cols: usize, lead: Lead) -> Result<MatMut<'a, T>, BadArgument> {
    Ok(a.matrix(if cols == 0 { 0 } else { rows }, cols, lead)?.transpose())
}

/// The first two matrices are multiplied by B's left singular vectors, and the third by the right ones.
fn iterate<T: Scalar>(
    ctx: Ctx,
    uplo: Uplo,
    [d, e]: [&mut [T::Real]; 2],
    [u, c, mut v]: [MatMut<T>; 3],
    work: Out<T::Real>,
) -> Result<(), Failure> {
    let multiply = |d: &mut [T::Real], e: &mut [T::Real], mut left: MatMut<T>, mut right: MatMut<T>| {
        let (left, right) = (left.reborrow(), right.reborrow());
        multiply_by_vectors(ctx, d, e, if uplo == Uplo::Upper { [left, right] } else { [right, left] })
    };
    match (u.is_empty(), c.is_empty()) {
        (true, true) if v.is_empty() => bidiagonal_svd(ctx, d, e, None),
        (_, true) => multiply(d, e, u, v),
        (true, false) => multiply(d, e, c, v),
        (false, false) => {
            // A copy of B draws the same rotations. A matrix of order one comes without workspace.
            let mut single = [T::Real::ZERO];
            let workspace = if e.is_empty() { &mut single } else { work.slice(d.len() + e.len()) };
            let (d_copy, e_copy) = workspace.split_at_mut(d.len());
            d_copy.copy_from_slice(d);
            e_copy.copy_from_slice(e);
            let outcome = multiply(d_copy, e_copy, c, v.row_range(0..0));
            multiply(d, e, u, v).and(outcome)
        }
    }
}

/// The compact form of the vectors is a record of the reference's own algorithm, so only that can make it. Gives `info`.
#[cfg(feature = "full-lapack")]
fn compact_form<R: Real>(uplo: Uplo, n: usize, arrays: [Out<R>; 4], integers: [Ints; 2]) -> Option<usize> {
    type Address = *const std::ffi::c_void;
    macro_rules! archived {
        ($($name:ident),+) => {{
            unsafe extern "C" {$(
                fn $name(
                    uplo: &u8, compq: &u8, n: &i64, d: Address, e: Address, u: Address, ldu: &i64, vt: Address,
                    ldvt: &i64, q: Address, iq: Address, work: Address, iwork: Address, info: &mut i64,
                    uplo_len: usize, compq_len: usize,
                );
            )+}
            [$($name),+]
        }};
    }
    let versions =
        archived!(tenon_archive_sbdsdc_32, tenon_archive_sbdsdc_64, tenon_archive_dbdsdc_32, tenon_archive_dbdsdc_64);
    let routine = versions[2 * usize::from(size_of::<R>() == 8) + usize::from(matches!(integers[0], Ints::Wide(_)))];
    let [d, e, q, work] = arrays.map(|array| array.as_ptr() as Address);
    let [iq, iwork] = integers.map(|array| match array {
        Ints::Narrow(start) => start as Address,
        Ints::Wide(start) => start as Address,
    });
    let (uplo, mut info) = (if uplo == Uplo::Upper { b'U' } else { b'L' }, 0);
    // SAFETY: the arrays are the caller's, for a routine of the same contract, precision and width, which does not use U
    // and VT here. Our targets are little-endian, so a wide integer starts with the narrow one.
    unsafe { routine(&uplo, &b'P', &(n as i64), d, e, work, &1, work, &1, q, iq, work, iwork, &mut info, 1, 1) };
    Some(info as i32 as usize)
}

#[cfg(not(feature = "full-lapack"))]
fn compact_form<R: Real>(_: Uplo, _: usize, _: [Out<R>; 4], _: [Ints; 2]) -> Option<usize> {
    None
}

routines! {
    /// A = Q B P^H in place, with a real bidiagonal B, and Q and P as Householder reflectors.
    #[export(fortran: sgebrd = f32, dgebrd = f64, cgebrd = C32, zgebrd = C64)]
    fn gebrd<T: Scalar>(
        call, m: Size, n: Size, a: [mut T], lda: Lead, d: [mut Real], e: [mut Real], tauq: [mut T], taup: [mut T],
        work: [mut T], lwork: Int,
    ) -> Info {
        let (a, order) = (a.matrix(m, n, lda)?, m.min(n));
        if !is_query(lwork, if order == 0 { 1 } else { m.max(n) })? {
            let (d, e) = (d.slice(order), e.slice(order.saturating_sub(1)));
            bidiagonalize(call.ctx, a, Bidiagonal { d, e, left: tauq.slice(order), right: taup.slice(order) });
        }
        recommend(work, blocked_workspace(m.saturating_add(n), m.max(n)));
        0
    }

    /// Overwrites the reflectors that gebrd left with the first columns of Q, or the first rows of P^H.
    #[export(fortran: sorgbr = f32, dorgbr = f64, cungbr = C32, zungbr = C64)]
    fn orgbr<T: Scalar>(
        call, vect: Letter, m: LateSize, n: LateSize, k: LateSize, a: [mut T], lda: Lead, tau: [T], work: [mut T],
        lwork: Int,
    ) -> Info {
        require(vect == b'Q' || vect == b'P', At::vect)?;
        let (is_q, m, n) = (vect == b'Q', m.at_least(0)?, n.at_least(0)?);
        let (order, count) = if is_q { (m, n) } else { (n, m) };
        require(count <= order && count as isize >= k.value.min(order as isize), At::n)?;
        let (k, a) = (k.at_least(0)?, a.matrix(m, n, lda)?);
        if !is_query(lwork, count)? && count > 0 {
            // Rows hold the conjugates of P's vectors, and are to hold those of its columns.
            let mut a = if is_q { a } else { a.transpose() };
            if !is_q {
                conjugate(&mut a);
            }
            if starts_late(is_q, order, k) {
                generate_past_first(call.ctx, a.reborrow(), tau.slice(order - 1));
            } else {
                generate_q(call.ctx, a.reborrow(), tau.slice(k));
            }
            if !is_q {
                conjugate(&mut a);
            }
        }
        recommend(work, blocked_workspace(count, count));
        0
    }

    /// C = op(Q) C or C = C op(Q), or the same with P, for the reflectors that gebrd left.
    #[export(fortran: sormbr = f32, dormbr = f64, cunmbr = C32, zunmbr = C64)]
    fn ormbr<T: Scalar>(
        call, vect: Letter, side: Letter, trans: Letter, m: LateSize, n: LateSize, k: LateSize, a: [T], lda: Lead,
        tau: [T], c: [mut T], ldc: Lead, work: [mut T], lwork: Int,
    ) -> Info {
        require(vect == b'Q' || vect == b'P', At::vect)?;
        require(side == b'L' || side == b'R', At::side)?;
        let (is_q, adjoint) = (vect == b'Q', is_adjoint::<T>(trans, At::trans)?);
        let (m, n, k) = (m.at_least(0)?, n.at_least(0)?, k.at_least(0)?);
        let (side, order, lines) = if side == b'L' { (Side::Left, m, n) } else { (Side::Right, n, m) };
        let count = order.min(k);
        let v = if is_q { a.matrix(order, count, lda)? } else { a.matrix(count, order, lda)?.adjoint() };
        let c = c.matrix(m, n, ldc)?;
        if !is_query(lwork, lines)? && !c.is_empty() {
            let (reflectors, c) = match (starts_late(is_q, order, k), side) {
                (false, _) => (Reflectors { v, tau: tau.slice(k) }, c),
                (true, Side::Left) => (past_band(v, tau.slice(order - 1), 1), c.split_at_row(1).1),
                (true, Side::Right) => (past_band(v, tau.slice(order - 1), 1), c.split_at_col(1).1),
            };
            reflectors.apply(call.ctx, side, adjoint, c);
        }
        recommend(work, blocked_workspace(lines, lines));
        0
    }

    /// B = U S V^T for a bidiagonal B, by divide and conquer. compq asks for the vectors, their compact form, or neither.
    #[export(fortran: sbdsdc = f32, dbdsdc = f64)]
    fn bdsdc<T: Real>(
        call, uplo: Uplo, compq: Letter, n: LateSize, d: [mut T], e: [mut T], u: [mut T], ldu: Lead, vt: [mut T],
        ldvt: Lead, q: [mut T], iq: [mut Int], work: [mut T], iwork: [mut Int],
    ) -> Info {
        require(b"INP".contains(&compq), At::compq)?;
        let n = n.at_least(0)?;
        let order = if compq == b'I' { n } else { 0 };
        let (u, v) = (u.matrix(order, order, ldu)?, vt.matrix(order, order, ldvt)?.transpose());
        let (diagonal, beside) = (d.slice(n), e.slice(n.saturating_sub(1)));
        if compq == b'P' && diagonal.iter().chain(&*beside).all(|entry| entry.abs() <= T::MAX) {
            compact_form(uplo, n, [d, e, q, work], [iq, iwork]).ok_or(At::compq)?
        } else {
            let vectors = (compq == b'I').then_some(if uplo == Uplo::Upper { [u, v] } else { [v, u] });
            bidiagonal_svd(call.ctx, diagonal, beside, vectors).map_or_else(info_of, |()| 0)
        }
    }

    /// B = Q S P^T for a bidiagonal B, by QR iteration. U becomes U Q, VT becomes P^T VT, and C becomes Q^T C.
    #[export(fortran: sbdsqr = f32, dbdsqr = f64, cbdsqr = C32, zbdsqr = C64)]
    fn bdsqr<T: Scalar>(
        call, uplo: Uplo, n: Size, ncvt: Size, nru: Size, ncc: Size, d: [mut Real], e: [mut Real], vt: [mut T],
        ldvt: Lead, u: [mut T], ldu: Lead, c: [mut T], ldc: Lead, work: [mut Real],
    ) -> Info {
        let (v, u, c) = (transposed(vt, n, ncvt, ldvt)?, u.matrix(nru, n, ldu)?, transposed(c, n, ncc, ldc)?);
        let (d, e) = (d.slice(n), e.slice(n.saturating_sub(1)));
        iterate(call.ctx, uplo, [d, e], [u, c, v], work).map_or_else(info_of, |()| 0)
    }
}
