//! Eigenvalues and singular values, with their vectors. They iterate, so the operation counts are nominal.

use super::{Builder, equal, product};
use crate::bench::case::Case;
use crate::bench::identity::Expression::{Diagonal, Pairs};
use crate::bench::identity::{Form, after, before};
use crate::bench::problem::Argument::{Array, Flag, Info, Int, Matrix, Spare, Workspace};
use crate::bench::problem::Problem;

pub fn syevd(mut p: Builder) -> Problem {
    let (n, [uplo]) = (p.case.n, p.flags());
    let (a, values) = (p.matrix(n, n), p.real_vector(n));
    let mut call = vec![Flag('V'), Flag(uplo), Int(n), Matrix(a), Array(values), Workspace];
    let (reals, integers) = (1 + 5 * n + 2 * n * n, 3 + 5 * n);
    if p.precision.is_complex() {
        call.extend([Spare(reals), Int(reals)]);
    }
    call.extend([Spare(integers), Int(integers), Info]);
    let answer = equal(after(a) * Diagonal(values) * after(a).op('C'), before(a).read_as(Form::Hermitian(uplo)));
    p.destroying(&[a]).finish(&call, product([4, n, n, n]), answer)
}

pub fn gesdd(mut p: Builder) -> Problem {
    let &Case { m, n, .. } = p.case;
    let (short, long) = (m.min(n), m.max(n));
    let (a, values, u, vt) = (p.matrix(m, n), p.real_vector(short), p.matrix(m, short), p.matrix(short, n));
    let mut call = vec![Flag('S'), Int(m), Int(n), Matrix(a), Array(values), Matrix(u), Matrix(vt), Workspace];
    if p.precision.is_complex() {
        call.push(Spare(short * (5 * short + 7).max(2 * long + 2 * short + 1)));
    }
    call.extend([Spare(8 * short), Info]);
    let answer = equal(after(u) * Diagonal(values) * after(vt), before(a));
    p.destroying(&[a]).finish(&call, product([6, long, short, short]) + product([6, short, short, short]), answer)
}

/// With the right eigenvectors.
pub fn geev(mut p: Builder) -> Problem {
    let n = p.case.n;
    let (a, values, vectors) = (p.matrix(n, n), p.vector(n), p.matrix(n, n));
    let (mut call, mut spectrum) = (vec![Flag('N'), Flag('V'), Int(n), Matrix(a), Array(values)], Diagonal(values));
    if !p.precision.is_complex() {
        let imaginary_parts = p.vector(n);
        call.push(Array(imaginary_parts));
        spectrum = spectrum + Pairs(imaginary_parts);
    }
    call.extend([Spare(1), Int(1), Matrix(vectors), Workspace]);
    call.extend(p.precision.is_complex().then_some(Spare(2 * n)));
    call.push(Info);
    let answer = equal(before(a) * after(vectors), after(vectors) * spectrum);
    p.destroying(&[a]).finish(&call, product([26, n, n, n]), answer)
}
