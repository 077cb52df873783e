//! Each LAPACK routine's arguments, leading-order operation count and defining identity.

use num_complex::Complex64;

use super::{Builder, equal, product};
use crate::bench::case::Case;
use crate::bench::identity::{Expression, Form, after, before};
use crate::bench::problem::Argument::{self, Array, Flag, Info, Int, Matrix, Pivots, Scalar, Spare, Workspace};
use crate::bench::problem::Problem;

const UPPER: Form = Form::Triangular('U', 'N');

fn cholesky_flops(n: usize) -> f64 {
    product([n, n, n]) / 3.0
}

fn lu_flops(m: usize, n: usize) -> f64 {
    product([m, n, m.min(n)]) - cholesky_flops(m.min(n))
}

pub fn potrf(mut p: Builder) -> Problem {
    let (n, [uplo]) = (p.case.n, p.flags());
    let a = p.dominant(n);
    let factor = after(a).read_as(Form::Triangular(uplo, 'N'));
    let rebuilt = if uplo == 'L' { factor * factor.op('C') } else { factor.op('C') * factor };
    let answer = equal(rebuilt, before(a).read_as(Form::Hermitian(uplo)));
    p.destroying(&[a]).finish(&[Flag(uplo), Int(n), Matrix(a), Info], cholesky_flops(n), answer)
}

pub fn getrf(mut p: Builder) -> Problem {
    let &Case { m, n, .. } = p.case;
    let (a, steps) = (p.matrix(m, n), m.min(n));
    let l = after(a).corner(m, steps).read_as(Form::Triangular('L', 'U'));
    let u = after(a).corner(steps, n).read_as(UPPER);
    let answer = equal(Expression::Permutation * l * u, before(a));
    let call = [Int(m), Int(n), Matrix(a), Pivots(steps), Info];
    p.destroying(&[a]).finish(&call, lu_flops(m, n), answer)
}

pub fn geqrf(mut p: Builder) -> Problem {
    let &Case { m, n, .. } = p.case;
    let (a, tau) = (p.matrix(m, n), p.vector(m.min(n)));
    let answer = equal(Expression::Reflectors(a, tau) * after(a).read_as(UPPER), before(a));
    let call = [Int(m), Int(n), Matrix(a), Array(tau), Workspace, Info];
    p.destroying(&[a]).finish(&call, 2.0 * lu_flops(m, n), answer)
}

pub fn trtri(mut p: Builder) -> Problem {
    let (n, [uplo, diag]) = (p.case.n, p.flags());
    let (a, form) = (p.dominant(n), Form::Triangular(uplo, diag));
    let answer = equal(before(a).read_as(form) * after(a).read_as(form), Complex64::ONE);
    let call = [Flag(uplo), Flag(diag), Int(n), Matrix(a), Info];
    p.destroying(&[a]).finish(&call, cholesky_flops(n), answer)
}

pub fn gesv(mut p: Builder) -> Problem {
    let &Case { n, k, .. } = p.case;
    let (a, b) = (p.matrix(n, n), p.matrix(n, k));
    let call = [Int(n), Int(k), Matrix(a), Pivots(n), Matrix(b), Info];
    let flops = lu_flops(n, n) + product([2, n, n, k]);
    p.destroying(&[a, b]).finish(&call, flops, equal(before(a) * after(b), before(b)))
}

pub fn posv(mut p: Builder) -> Problem {
    let (&Case { n, k, .. }, [uplo]) = (p.case, p.flags());
    let (a, b) = (p.dominant(n), p.matrix(n, k));
    let call = [Flag(uplo), Int(n), Int(k), Matrix(a), Matrix(b), Info];
    let answer = equal(before(a).read_as(Form::Hermitian(uplo)) * after(b), before(b));
    p.destroying(&[a, b]).finish(&call, cholesky_flops(n) + product([2, n, n, k]), answer)
}

pub fn sysv(mut p: Builder) -> Problem {
    let (&Case { n, k, .. }, [uplo]) = (p.case, p.flags());
    let (a, b) = (p.matrix(n, n), p.matrix(n, k));
    let call = [Flag(uplo), Int(n), Int(k), Matrix(a), Pivots(n), Matrix(b), Workspace, Info];
    let answer = equal(before(a).read_as(p.mirrored(uplo)) * after(b), before(b));
    p.destroying(&[a, b]).finish(&call, cholesky_flops(n) + product([2, n, n, k]), answer)
}

pub fn gels(p: Builder) -> Problem {
    let &Case { m, n, k, .. } = p.case;
    least_squares(p, |_, a, b| vec![Flag('N'), Int(m), Int(n), Int(k), a, b, Workspace, Info])
}

/// Counted as gels is, so that the two compare.
pub fn gelsd(p: Builder) -> Problem {
    let &Case { m, n, k, .. } = p.case;
    least_squares(p, |p, a, b| {
        let (values, default_cutoff, rank) = (Array(p.real_vector(m.min(n))), Scalar(-Complex64::ONE), Int(0));
        // Ample for a tree of 32 levels with leaves of 128, in either list.
        let spare = Spare((m.max(n) + 128) * (1024 + 3 * k));
        let spares = vec![spare; if p.precision.is_complex() { 2 } else { 1 }];
        [vec![Int(m), Int(n), Int(k), a, b, values, default_cutoff, rank, Workspace], spares, vec![Info]].concat()
    })
}

/// Checked by the normal equations, which hold for tall and wide systems alike.
fn least_squares(mut p: Builder, call: impl FnOnce(&mut Builder, Argument, Argument) -> Vec<Argument>) -> Problem {
    let &Case { m, n, k, .. } = p.case;
    let (a, b) = (p.matrix(m, n), p.matrix(m.max(n), k));
    let call = call(&mut p, Matrix(a), Matrix(b));
    let (adjoint, x) = (before(a).op('C'), after(b).corner(n, k));
    let answer = equal(adjoint * before(a) * x, adjoint * before(b).corner(m, k));
    let flops = 2.0 * lu_flops(m, n) + product([4, m, n, k]) - product([m.min(n), m.min(n), k]);
    p.destroying(&[a, b]).finish(&call, flops, answer)
}
