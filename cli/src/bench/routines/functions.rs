//! The matrix polynomial and the matrix functions, each checked against its series applied to a vector.

use tenon::matfun::Boxing;

use super::{Builder, equal, product};
use crate::bench::case::Case;
use crate::bench::identity::{Expression, after, before};
use crate::bench::operand::Entries;
use crate::bench::problem::Argument::{Array, Value};
use crate::bench::problem::Problem;

/// The true number depends on the norm.
const NOMINAL_PRODUCTS: usize = 10;

pub fn polyval(mut p: Builder) -> Problem {
    let &Case { n, k: degree, ld, .. } = p.case;
    let (x, result) = (p.add(n, n, ld.for_rows(n), Entries::Contracting), p.matrix(n, n));
    let coefficients = p.vector(degree + 1);
    let call = [Value(n), Value(degree), Array(coefficients), Array(x), Value(x.ld), Array(result), Value(result.ld)];
    let flops = product([2, n, n, n, Boxing::best(degree).products().max(1)]);
    p.finish(&call, flops, equal(after(result), Expression::Polynomial(before(x), coefficients)))
}

pub fn expm(p: Builder) -> Problem {
    function(p, [1.0; 4])
}

pub fn cosm(p: Builder) -> Problem {
    function(p, [1.0, 0.0, -1.0, 0.0])
}

pub fn sinm(p: Builder) -> Problem {
    function(p, [0.0, 1.0, 0.0, -1.0])
}

fn function(mut p: Builder, derivatives: [f64; 4]) -> Problem {
    let n = p.case.n;
    let (a, f) = (p.matrix(n, n), p.matrix(n, n));
    // The 2-norm is under √n. The terms peak there, and are lost in rounding nine deviations later.
    let norm = (n as f64).sqrt();
    let series = Expression::Series(before(a), derivatives, (norm + 9.0 * norm.sqrt()) as usize + 12);
    let call = [Value(n), Array(a), Value(a.ld), Array(f), Value(f.ld)];
    p.finish(&call, product([2, n, n, n, NOMINAL_PRODUCTS]), equal(after(f), series))
}
