//! Each BLAS routine's arguments, operation count and defining identity. Beta is always 1.

use num_complex::Complex64;

use super::{Builder, equal, product};
use crate::bench::case::Case;
use crate::bench::identity::{Estimate, Expression, Form, View, after, before};
use crate::bench::problem::Argument::{Flag, Int, Matrix, Scalar, Vector};
use crate::bench::problem::{Answer, Argument, Problem};

const BETA: Argument = Scalar(Complex64::ONE);

pub fn axpy(mut p: Builder) -> Problem {
    let (n, alpha) = (p.case.n, p.alpha());
    let (x, y) = (p.vector(n), p.vector(n));
    let answer = equal(after(y), before(x) * alpha + before(y));
    p.finish(&[Int(n), Scalar(alpha), Vector(x), Vector(y)], product([2, n]), answer)
}

/// Counts an element as one operation, so that it has a rate.
pub fn copy(mut p: Builder) -> Problem {
    let n = p.case.n;
    let (x, y) = (p.vector(n), p.vector(n));
    p.finish(&[Int(n), Vector(x), Vector(y)], product([n]), equal(after(y), before(x)))
}

pub fn scal(mut p: Builder) -> Problem {
    let (n, alpha) = (p.case.n, p.alpha());
    let x = p.vector(n);
    p.finish(&[Int(n), Scalar(alpha), Vector(x)], product([n]), equal(after(x), before(x) * alpha))
}

pub fn dot(mut p: Builder) -> Problem {
    let n = p.case.n;
    let (x, y) = (p.vector(n), p.vector(n));
    let answer = Answer::Real(|v| v[0].iter().zip(&v[1]).map(|(x, y)| Estimate::exact(x * y)).sum());
    p.finish(&[Int(n), Vector(x), Vector(y)], product([2, n]), answer)
}

pub fn nrm2(p: Builder) -> Problem {
    let norm = |v: &[Vec<Complex64>]| v[0].iter().map(Complex64::norm_sqr).sum::<f64>().sqrt().into();
    reduction(p, 2, Answer::Real(norm))
}

pub fn asum(p: Builder) -> Problem {
    reduction(p, 1, Answer::Real(|v| v[0].iter().map(Complex64::l1_norm).sum::<f64>().into()))
}

pub fn iamax(p: Builder) -> Problem {
    reduction(p, 1, Answer::Largest)
}

fn reduction(mut p: Builder, flops_each: usize, answer: Answer) -> Problem {
    let n = p.case.n;
    let x = p.vector(n);
    p.finish(&[Int(n), Vector(x)], product([flops_each, n]), answer)
}

pub fn gemv(mut p: Builder) -> Problem {
    let (&Case { m, n, .. }, [trans], alpha) = (p.case, p.flags(), p.alpha());
    let a = p.matrix(m, n);
    let (x, y) = if trans == 'N' { (p.vector(n), p.vector(m)) } else { (p.vector(m), p.vector(n)) };
    let call = [Flag(trans), Int(m), Int(n), Scalar(alpha), Matrix(a), Vector(x), BETA, Vector(y)];
    let answer = equal(after(y), before(a).op(trans) * before(x) * alpha + before(y));
    p.finish(&call, product([2, m, n]), answer)
}

pub fn ger(mut p: Builder) -> Problem {
    let (&Case { m, n, .. }, alpha) = (p.case, p.alpha());
    let (x, y, a) = (p.vector(m), p.vector(n), p.matrix(m, n));
    let call = [Int(m), Int(n), Scalar(alpha), Vector(x), Vector(y), Matrix(a)];
    let answer = equal(after(a), before(x) * before(y).op('T') * alpha + before(a));
    p.finish(&call, product([2, m, n]), answer)
}

pub fn symv(mut p: Builder) -> Problem {
    let (n, [uplo], alpha) = (p.case.n, p.flags(), p.alpha());
    let (a, x, y) = (p.matrix(n, n), p.vector(n), p.vector(n));
    let call = [Flag(uplo), Int(n), Scalar(alpha), Matrix(a), Vector(x), BETA, Vector(y)];
    let answer = equal(after(y), before(a).read_as(p.mirrored(uplo)) * before(x) * alpha + before(y));
    p.finish(&call, product([2, n, n]), answer)
}

pub fn trmv_or_trsv(mut p: Builder) -> Problem {
    let (n, [uplo, trans, diag]) = (p.case.n, p.flags());
    let (a, x) = (p.dominant(n), p.vector(n));
    let call = [Flag(uplo), Flag(trans), Flag(diag), Int(n), Matrix(a), Vector(x)];
    let triangle = before(a).read_as(Form::Triangular(uplo, diag)).op(trans);
    let answer = match p.case.routine.ends_with("sv") {
        true => equal(triangle * after(x), before(x)),
        false => equal(after(x), triangle * before(x)),
    };
    p.destroying(&[x]).finish(&call, product([n, n]), answer)
}

pub fn gemm(mut p: Builder) -> Problem {
    let (&Case { m, n, k, .. }, [trans_a, trans_b], alpha) = (p.case, p.flags(), p.alpha());
    let (a, b, c) = (p.matrix_for(trans_a, m, k), p.matrix_for(trans_b, k, n), p.matrix(m, n));
    let shape = [Flag(trans_a), Flag(trans_b), Int(m), Int(n), Int(k)];
    let data = [Scalar(alpha), Matrix(a), Matrix(b), BETA, Matrix(c)];
    let answer = equal(after(c), before(a).op(trans_a) * before(b).op(trans_b) * alpha + before(c));
    p.finish(&[shape, data].concat(), product([2, m, n, k]), answer)
}

fn from_side(side: char, a: View, b: View) -> Expression {
    if side == 'L' { a * b } else { b * a }
}

pub fn symm(mut p: Builder) -> Problem {
    let (&Case { m, n, .. }, [side, uplo], alpha) = (p.case, p.flags(), p.alpha());
    let order = if side == 'L' { m } else { n };
    let (a, b, c) = (p.matrix(order, order), p.matrix(m, n), p.matrix(m, n));
    let call = [Flag(side), Flag(uplo), Int(m), Int(n), Scalar(alpha), Matrix(a), Matrix(b), BETA, Matrix(c)];
    let update = from_side(side, before(a).read_as(p.mirrored(uplo)), before(b)) * alpha;
    p.finish(&call, product([2, m, n, order]), equal(after(c), update + before(c)))
}

/// A Bᵀ or Aᵀ B, as `trans` says, with conjugation in a Hermitian routine.
fn outer(p: &Builder, trans: char, a: View, b: View) -> Expression {
    let adjoint = if p.is_hermitian() { 'C' } else { 'T' };
    if trans == 'N' { a * b.op(adjoint) } else { a.op(adjoint) * b }
}

pub fn syrk(mut p: Builder) -> Problem {
    let (&Case { n, k, .. }, [uplo, trans], alpha) = (p.case, p.flags(), -Complex64::ONE);
    let (a, c, form) = (p.matrix_for(trans, n, k), p.matrix(n, n), p.mirrored(uplo));
    let call = [Flag(uplo), Flag(trans), Int(n), Int(k), Scalar(alpha), Matrix(a), BETA, Matrix(c)];
    let update = outer(&p, trans, before(a), before(a)) * alpha;
    let answer = equal(after(c).read_as(form), update + before(c).read_as(form));
    p.finish(&call, product([n, n, k]), answer)
}

pub fn syr2k(mut p: Builder) -> Problem {
    let (&Case { n, k, .. }, [uplo, trans], alpha) = (p.case, p.flags(), -Complex64::ONE);
    let (a, b) = (p.matrix_for(trans, n, k), p.matrix_for(trans, n, k));
    let (c, form) = (p.matrix(n, n), p.mirrored(uplo));
    let call = [Flag(uplo), Flag(trans), Int(n), Int(k), Scalar(alpha), Matrix(a), Matrix(b), BETA, Matrix(c)];
    let update = outer(&p, trans, before(a), before(b)) + outer(&p, trans, before(b), before(a));
    let answer = equal(after(c).read_as(form), update * alpha + before(c).read_as(form));
    p.finish(&call, product([2, n, n, k]), answer)
}

pub fn trmm_or_trsm(mut p: Builder) -> Problem {
    let (&Case { m, n, .. }, [side, uplo, trans, diag], alpha) = (p.case, p.flags(), p.alpha());
    let order = if side == 'L' { m } else { n };
    let (a, b) = (p.dominant(order), p.matrix(m, n));
    let call = [Flag(side), Flag(uplo), Flag(trans), Flag(diag), Int(m), Int(n), Scalar(alpha), Matrix(a), Matrix(b)];
    let triangle = before(a).read_as(Form::Triangular(uplo, diag)).op(trans);
    let answer = match p.case.routine.ends_with("sm") {
        true => equal(from_side(side, triangle, after(b)), before(b) * alpha),
        false => equal(after(b), from_side(side, triangle, before(b)) * alpha),
    };
    p.destroying(&[b]).finish(&call, product([m, n, order]), answer)
}
