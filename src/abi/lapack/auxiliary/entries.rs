//! Copying, setting, scaling and drawing the entries of an array.

use super::{unchecked, unchecked_mut};
use crate::abi::declare::require;
use crate::kernel::auxiliary::{Distribution, Generator, Source};
use crate::lapack::auxiliary::{Structure, fill_random, scale_by_ratio, scale_vector_by_ratio};
use crate::lapack::copies::overwrite;
use crate::matrix::{MatRef, Part, Scalar, Uplo};

#[inline(always)]
fn part_named(uplo: u8) -> Part {
    match uplo {
        b'U' => Part::triangle(Uplo::Upper),
        b'L' => Part::triangle(Uplo::Lower),
        _ => Part::ALL,
    }
}

/// Whether each matrix starts before the other ends.
#[inline(always)]
fn may_overlap<T: Scalar>(a: MatRef<T>, b: MatRef<T>) -> bool {
    let end = |a: MatRef<T>| a.ptr_at(a.rows(), a.cols() - 1);
    a.as_ptr() < end(b) && b.as_ptr() < end(a)
}

routines! {
    /// B = A, in the upper (U) or lower (L) triangle, or else everywhere.
    #[export(fortran: slacpy = f32, dlacpy = f64, clacpy = C32, zlacpy = C64)]
    fn lacpy<T: Scalar>(call, uplo: Letter, m: Length, n: Length, a: [T], lda: Lead, b: [mut T], ldb: Lead) {
        if m > 0 && n > 0 {
            let (a, (ctx, b)) = (unchecked(a, m, n, lda), unchecked_mut(call.ctx, b, m, n, ldb));
            // Programs move a matrix towards the start of its own array, which only one thread gets right.
            let ctx = if may_overlap(a, b.as_ref()) { ctx.sequential() } else { ctx };
            overwrite(ctx, b, part_named(uplo), Source::Matrix(a));
        }
    }

    /// Sets the diagonal of A to beta, and to alpha its upper (U) or lower (L) triangle, or else all the rest.
    #[export(fortran: slaset = f32, dlaset = f64, claset = C32, zlaset = C64)]
    fn laset<T: Scalar>(call, uplo: Letter, m: Length, n: Length, alpha: T, beta: T, a: [mut T], lda: Lead) {
        if m > 0 && n > 0 {
            let (ctx, mut a) = unchecked_mut(call.ctx, a, m, n, lda);
            overwrite(ctx, a.reborrow(), part_named(uplo), Source::Value(alpha));
            (0..m.min(n)).for_each(|index| a[(index, index)] = beta);
        }
    }

    /// A = A cto / cfrom, without needless overflow or underflow. A is general (G), triangular (L or U), Hessenberg (H),
    /// the lower (B) or upper (Q) half of a symmetric band, or a band as gbtrf stores it (Z).
    #[export(fortran: slascl = f32, dlascl = f64, clascl = C32, zlascl = C64)]
    fn lascl<T: Scalar>(
        call, kind: Letter, kl: Int, ku: Int, cfrom: Real, cto: Real, m: LateSize, n: LateSize, a: [mut T], lda: Lead,
    ) -> Info {
        require(b"GLUHBQZ".contains(&kind), At::kind)?;
        require(cfrom != T::Real::ZERO && !cfrom.is_nan(), At::cfrom)?;
        require(!cto.is_nan(), At::cto)?;
        let (m, n, is_symmetric) = (m.at_least(0)?, n.at_least(0)?, matches!(kind, b'B' | b'Q'));
        require(m == n || !is_symmetric, At::n)?;
        let whole = Structure::general(m, n);
        let structure = match kind {
            b'G' => whole,
            b'L' => whole.only(Uplo::Lower),
            b'U' => whole.only(Uplo::Upper),
            b'H' => whole.within(1, n),
            _ => {
                let (below, above) = (kl.value as usize, ku.value as usize);
                require(below < m.max(1), At::kl)?;
                require(above < n.max(1) && (below == above || !is_symmetric), At::ku)?;
                match kind {
                    b'B' => whole.within(below, 0).with_diagonal_in_row(0),
                    b'Q' => whole.within(0, above).with_diagonal_in_row(above),
                    _ => whole.within(below, above).with_diagonal_in_row(below + above),
                }
            }
        };
        let [rows, cols] = structure.array_shape();
        scale_by_ratio(call.ctx, a.matrix(rows, cols, lda)?, structure, cto, cfrom);
        0
    }

    /// x = x / sa, without needless overflow or underflow.
    #[export(fortran: srscl = f32, drscl = f64, csrscl = C32, zdrscl = C64)]
    fn rscl<T: Scalar>(call, n: Length, sa: Real, sx: [mut T], incx: Int) {
        if n > 0 && incx.value > 0 {
            scale_vector_by_ratio(call.ctx, sx.vector(n, incx), T::Real::ONE, sa);
        }
    }

    /// Random numbers with parts that are uniform on (0, 1) (idist = 1) or (-1, 1) (2), or normal (3).
    /// Complex ones may also be uniform inside (4) or on (5) the unit circle.
    #[export(fortran: slarnv = f32, dlarnv = f64, clarnv = C32, zlarnv = C64)]
    fn larnv<T: Scalar>(call, idist: Int, iseed: [mut Int], n: Length, x: [mut T]) {
        let distribution = match idist.value {
            _ if n == 0 => return Ok(()),
            1 => Distribution::Positive,
            2 => Distribution::Signed,
            3 => Distribution::Normal,
            4 if T::IS_COMPLEX => Distribution::Disc,
            5 if T::IS_COMPLEX => Distribution::Circle,
            // The reference draws and leaves x as it is.
            _ => return Ok(()),
        };
        let generator = Generator::new([0, 1, 2, 3].map(|digit| iseed.get(digit)));
        let digits = fill_random(call.ctx, generator, distribution, x.slice(n)).digits();
        (0..4).for_each(|digit| iseed.set(digit, digits[digit]));
    }
}
