//! Norms: the largest modulus (M), column sum (1 or O) or row sum (I), or Frobenius's (F or E).

use super::unchecked;
use crate::abi::declare::{BadArgument, Call, In, Lead, Out};
use crate::lapack::auxiliary::{Diagonal, Structure, Structured, SumOfSquares};
use crate::lapack::norms::Norm;
use crate::lapack::tridiagonal_norm;
use crate::matrix::{MatRef, Scalar, Uplo};

/// The flag is every norm's first argument.
#[inline(always)]
fn norm_named(letter: u8) -> Result<Norm, BadArgument> {
    match letter {
        b'M' => Ok(Norm::Max),
        b'1' | b'O' => Ok(Norm::One),
        b'I' => Ok(Norm::Infinity),
        b'F' | b'E' => Ok(Norm::Frobenius),
        _ => Err(BadArgument(1)),
    }
}

fn triangle(uplo: u8) -> Uplo {
    if uplo == b'U' { Uplo::Upper } else { Uplo::Lower }
}

fn triangular(diag: u8) -> Diagonal {
    if diag == b'U' { Diagonal::Unit } else { Diagonal::Plain }
}

fn mirrored(call: Call) -> Diagonal {
    if call.conjugated { Diagonal::Hermitian } else { Diagonal::Symmetric }
}

fn banded_triangle(order: usize, k: usize, uplo: u8) -> Structure {
    let band = Structure::general(order, order).within(k, k).only(triangle(uplo));
    band.with_diagonal_in_row(if uplo == b'U' { k } else { 0 })
}

/// A packed array has no leading dimension.
#[inline(always)]
fn measure<T: Scalar>(
    call: Call,
    norm: u8,
    (structure, diagonal): (Structure, Diagonal),
    (a, lda): (In<T>, Option<Lead>),
    work: Out<T::Real>,
) -> Result<T::Real, BadArgument> {
    if structure.rows == 0 || structure.cols == 0 {
        return Ok(T::Real::ZERO);
    }
    let [rows, cols] = structure.array_shape();
    let array =
        lda.map_or_else(|| MatRef::from_columns(a.slice(rows), rows, 1, rows), |lda| unchecked(a, rows, cols, lda));
    Ok(Structured { array, structure, diagonal }.norm(call.ctx, norm_named(norm)?, |len| work.slice(len)))
}

routines! {
    /// A norm of A: its largest modulus (M), column sum (1 or O) or row sum (I), or Frobenius's (F or E).
    #[export(fortran: slange = f32, dlange = f64, clange = C32, zlange = C64)]
    fn lange<T: Scalar>(call, norm: Letter, m: Length, n: Length, a: [T], lda: Lead, work: [mut Real]) -> Real {
        measure(call, norm, (Structure::general(m, n), Diagonal::Plain), (a, Some(lda)), work)?
    }

    /// As lange, for an upper Hessenberg A.
    #[export(fortran: slanhs = f32, dlanhs = f64, clanhs = C32, zlanhs = C64)]
    fn lanhs<T: Scalar>(call, norm: Letter, n: Length, a: [T], lda: Lead, work: [mut Real]) -> Real {
        measure(call, norm, (Structure::general(n, n).within(1, n), Diagonal::Plain), (a, Some(lda)), work)?
    }

    /// As lange, for a band matrix.
    #[export(fortran: slangb = f32, dlangb = f64, clangb = C32, zlangb = C64)]
    fn langb<T: Scalar>(
        call, norm: Letter, n: Length, kl: Length, ku: Length, ab: [T], ldab: Lead, work: [mut Real],
    ) -> Real {
        let band = Structure::general(n, n).within(kl, ku).with_diagonal_in_row(ku);
        measure(call, norm, (band, Diagonal::Plain), (ab, Some(ldab)), work)?
    }

    /// As lange, for a symmetric or Hermitian A.
    #[export(fortran: slansy = f32, dlansy = f64, clansy = C32, zlansy = C64)]
    #[export(fortran: clanhe = C32, zlanhe = C64; conjugated)]
    fn lansy<T: Scalar>(call, norm: Letter, uplo: Letter, n: Length, a: [T], lda: Lead, work: [mut Real]) -> Real {
        measure(call, norm, (Structure::general(n, n).only(triangle(uplo)), mirrored(call)), (a, Some(lda)), work)?
    }

    /// As lange, for a symmetric or Hermitian band matrix.
    #[export(fortran: slansb = f32, dlansb = f64, clansb = C32, zlansb = C64)]
    #[export(fortran: clanhb = C32, zlanhb = C64; conjugated)]
    fn lansb<T: Scalar>(
        call, norm: Letter, uplo: Letter, n: Length, k: Length, ab: [T], ldab: Lead, work: [mut Real],
    ) -> Real {
        measure(call, norm, (banded_triangle(n, k, uplo), mirrored(call)), (ab, Some(ldab)), work)?
    }

    /// As lange, for a packed symmetric or Hermitian A.
    #[export(fortran: slansp = f32, dlansp = f64, clansp = C32, zlansp = C64)]
    #[export(fortran: clanhp = C32, zlanhp = C64; conjugated)]
    fn lansp<T: Scalar>(call, norm: Letter, uplo: Letter, n: Length, ap: [T], work: [mut Real]) -> Real {
        measure(call, norm, (Structure::packed(n, triangle(uplo)), mirrored(call)), (ap, None), work)?
    }

    /// As lange, for a triangular or trapezoidal A.
    #[export(fortran: slantr = f32, dlantr = f64, clantr = C32, zlantr = C64)]
    fn lantr<T: Scalar>(
        call, norm: Letter, uplo: Letter, diag: Letter, m: Length, n: Length, a: [T], lda: Lead, work: [mut Real],
    ) -> Real {
        measure(call, norm, (Structure::general(m, n).only(triangle(uplo)), triangular(diag)), (a, Some(lda)), work)?
    }

    /// As lange, for a triangular band matrix.
    #[export(fortran: slantb = f32, dlantb = f64, clantb = C32, zlantb = C64)]
    fn lantb<T: Scalar>(
        call, norm: Letter, uplo: Letter, diag: Letter, n: Length, k: Length, ab: [T], ldab: Lead, work: [mut Real],
    ) -> Real {
        measure(call, norm, (banded_triangle(n, k, uplo), triangular(diag)), (ab, Some(ldab)), work)?
    }

    /// As lange, for a packed triangular A.
    #[export(fortran: slantp = f32, dlantp = f64, clantp = C32, zlantp = C64)]
    fn lantp<T: Scalar>(call, norm: Letter, uplo: Letter, diag: Letter, n: Length, ap: [T], work: [mut Real]) -> Real {
        measure(call, norm, (Structure::packed(n, triangle(uplo)), triangular(diag)), (ap, None), work)?
    }

    /// As lange, for a tridiagonal A.
    #[export(fortran: slangt = f32, dlangt = f64, clangt = C32, zlangt = C64)]
    fn langt<T: Scalar>(call, norm: Letter, n: Length, dl: [T], d: [T], du: [T]) -> Real {
        let Some(last) = n.checked_sub(1) else { return Ok(T::Real::ZERO) };
        tridiagonal_norm(call.ctx, norm_named(norm)?, dl.slice(last), d.slice(n), du.slice(last))
    }

    /// As lange, for a symmetric or Hermitian tridiagonal A.
    #[export(fortran: slanst = f32, dlanst = f64, clanht = C32, zlanht = C64)]
    fn lanst<T: Scalar>(call, norm: Letter, n: Length, d: [Real], e: [T]) -> Real {
        let Some(last) = n.checked_sub(1) else { return Ok(T::Real::ZERO) };
        tridiagonal_norm(call.ctx, norm_named(norm)?, e.slice(last), d.slice(n), e.slice(last))
    }

    /// Adds the squared moduli of x to the number scale^2 sumsq.
    #[export(fortran: slassq = f32, dlassq = f64, classq = C32, zlassq = C64)]
    fn lassq<T: Scalar>(call, n: Length, x: [T], incx: Int, scale: [mut Real], sumsq: [mut Real]) {
        let total = SumOfSquares { scale: scale.get(0), sum: sumsq.get(0) }.plus_vector(call.ctx, x.vector(n, incx));
        scale.set(0, total.scale);
        sumsq.set(0, total.sum);
    }
}
