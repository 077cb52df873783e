//! The exponential, the cosine and the sine: which method runs, and in which precision.

use super::Error;
use super::exponential::exponential;
use super::norms::check_result;
use super::triangular::Function;
use super::trigonometric::circular;
use crate::context::Ctx;
use crate::matrix::{C64, MatMut, MatRef, Matrix, Scalar};

/// Up to this order single precision is computed in double. That costs little, and a few unlucky roundings could
/// otherwise decide the error.
const WIDENED_ORDER: usize = 12;

/// F = exp(A)
pub fn expm<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>) -> Result<(), Error> {
    apply(ctx, f, a, Function::Exp)
}

/// F = cos(A)
pub fn cosm<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>) -> Result<(), Error> {
    apply(ctx, f, a, Function::Cos)
}

/// F = sin(A)
pub fn sinm<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>) -> Result<(), Error> {
    apply(ctx, f, a, Function::Sin)
}

fn apply<T: Scalar>(ctx: Ctx, f: MatMut<T>, a: MatRef<T>, function: Function) -> Result<(), Error> {
    let is_widened = size_of::<T::Real>() < size_of::<f64>() && a.rows() <= WIDENED_ORDER;
    match function {
        _ if a.is_empty() => Ok(()),
        _ if is_widened && T::IS_COMPLEX => apply_widened::<T, C64>(ctx, f, a, function),
        _ if is_widened => apply_widened::<T, f64>(ctx, f, a, function),
        Function::Exp => exponential(ctx, f, a),
        Function::Cos | Function::Sin => circular(ctx, f, a, function),
    }
}

fn apply_widened<T: Scalar, Wide: Scalar>(
    ctx: Ctx,
    mut f: MatMut<T>,
    a: MatRef<T>,
    function: Function,
) -> Result<(), Error> {
    let n = a.rows();
    let wide_a = Matrix::from_fn(n, n, |i, j| Wide::narrowed(a.get(i, j).widened()));
    let mut wide_f = Matrix::zeros(n, n);
    apply(ctx, wide_f.as_mut(), wide_a.as_ref(), function)?;
    f.update(|i, j, _| T::narrowed(wide_f.as_ref().get(i, j).widened()));
    check_result(ctx, f.as_ref())
}
