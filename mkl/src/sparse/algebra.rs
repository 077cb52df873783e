//! Sums and products of sparse matrices.

use std::ffi::c_int;

use tenon::context::Ctx;
use tenon::machine::zeroed;
use tenon::matrix::{MatMut, MatRef, Scalar};
use tenon::sparse::{Csr, Rows};

use super::conversion::Style;
use super::multiplication::column_mut;
use super::{
    Dense, Element, Form, Handle, INVALID, MISSING, Matrix, Operand, ctx, dense, dense_mut, general, matrix_mut,
    operand, plain, publish, scaled, status,
};
use crate::constants::*;
use crate::handle::Marked;
use crate::{Result, require};

/// Whether the entry of a line at an index is wanted.
type Filter = fn(usize, usize) -> bool;

/// The upper triangle, of a matrix that is stored by rows or by columns.
fn upper(is_by_columns: bool) -> Filter {
    if is_by_columns { |col, row| row <= col } else { |row, col| row <= col }
}

/// A product's factors, or else those of its transposition.
fn factors<T: Scalar>([left, right]: [(&Matrix<T>, Form); 2], is_transposed: bool) -> Result<[(&Matrix<T>, Form); 2]> {
    require(left.1.shape(left.0)[1] == right.1.shape(right.0)[0], INVALID)?;
    Ok(if is_transposed {
        [right, left].map(|(matrix, form)| (matrix, form.transposed_if(true)))
    } else {
        [left, right]
    })
}

fn filtered_product<T: Scalar>(ctx: Ctx, left: Rows<T>, right: Rows<T>, is_wanted: Filter) -> Result<Csr<T>> {
    let product = Csr::from_sums(ctx.for_bytes(4 * left.bytes()), [left.rows(), right.cols], 0, |row, sum, _| {
        for (inner, factor) in left.iter_row(row) {
            sum.extend(
                right.iter_row(inner).filter(|&(col, _)| is_wanted(row, col)).map(|(col, value)| (col, factor * value)),
            );
        }
    });
    product.map_err(status)
}

/// Every stage computes the whole result. A later one keeps the arrays that the caller may have exported.
///
/// # Safety
/// The caller's promise.
unsafe fn deliver<T: Element>(stage: c_int, c: *mut *mut Handle, make: impl FnOnce() -> Result<Matrix<T>>) -> Result {
    require((SPARSE_STAGE_FULL_MULT..=SPARSE_STAGE_FINALIZE_MULT_NO_VAL).contains(&stage), INVALID)?;
    if !matches!(stage, SPARSE_STAGE_FINALIZE_MULT | SPARSE_STAGE_FINALIZE_MULT_NO_VAL) {
        // SAFETY: the caller's promise.
        return unsafe { publish(c, make) };
    }
    let new = make()?;
    // SAFETY: the caller's promise.
    let old = unsafe { matrix_mut::<T>(*c.as_ref().ok_or(MISSING)?)? };
    old.preparation.forget();
    match (&mut old.own, &new.own) {
        (Some((pattern, values)), Some((same, fresh))) if pattern == same && values.len() == fresh.len() => {
            values.copy_from_slice(fresh)
        }
        _ => *old = new,
    }
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn add<T: Element>(
    operation: c_int,
    a: *mut Handle,
    alpha: T,
    b: *mut Handle,
    c: *mut *mut Handle,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        publish(c, || {
            let ((a, form), (b, _), ctx) = (operand::<T>(general(operation, a))?, operand::<T>(plain(b))?, ctx());
            require(form.shape(a) == b.shape(), INVALID)?;
            let style = Style::of(a);
            let [a, b] = [(a, form), (b, Form::PLAIN)]
                .map(|(matrix, form)| matrix.rows(ctx, form.transposed_if(style.is_by_columns())));
            let (a, b) = (a?, b?);
            let (a, b) = (a.view(), b.view());
            let sum =
                Csr::from_sums(ctx.for_bytes(2 * (a.bytes() + b.bytes())), [a.rows(), a.cols], 0, |row, sum, _| {
                    sum.extend(a.iter_row(row).map(|(col, value)| (col, alpha * value)).chain(b.iter_row(row)));
                });
            style.store(ctx, sum.map_err(status)?)
        })
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn product([a, b]: [Operand; 2], stage: c_int, c: *mut *mut Handle) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        typed!(Marked::get(a.1).ok_or(MISSING)?, first => deliver(stage, c, || {
            let (style, ctx) = (Style::of(first), ctx());
            let [left, right] = factors([(first, Form::new(a.0, a.2, first)?), operand(b)?], style.is_by_columns())?;
            let (left, right) = (left.0.rows(ctx, left.1)?, right.0.rows(ctx, right.1)?);
            style.store(ctx, left.view().product(ctx, right.view()).map_err(status)?)
        }))
    }
}

/// The upper triangle of op(A) B op(A)ᴴ. Without B it is the identity.
///
/// # Safety
/// The caller's promise.
pub unsafe fn gram(operation: c_int, a: *mut Handle, b: Option<Operand>, stage: c_int, c: *mut *mut Handle) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        typed!(Marked::get(a).ok_or(MISSING)?, a => deliver(stage, c, || {
            let (style, ctx, form) = (Style::of(a), ctx(), Form::new(operation, super::Description::GENERAL, a)?);
            let [left, right] = factors([(a, form), (a, form.adjoint())], style.is_by_columns())?;
            let (left, right, mut inner) = (a.rows(ctx, left.1)?, a.rows(ctx, right.1)?, None);
            if let Some(b) = b {
                let [_, (b, middle)] = factors([(a, form), operand(b)?], false)?;
                require(b.shape()[0] == b.shape()[1], INVALID)?;
                let middle = b.rows(ctx, middle.transposed_if(style.is_by_columns()))?;
                inner = Some(left.view().product(ctx, middle.view()).map_err(status)?);
            }
            let left = inner.as_ref().map_or(left.view(), Csr::view);
            style.store(ctx, filtered_product(ctx, left, right.view(), upper(style.is_by_columns()))?)
        }))
    }
}

/// C = alpha A B + beta C, in the upper triangle alone if `is_upper`.
fn accumulate<T: Scalar>(
    operands: [(&Matrix<T>, Form); 2],
    [alpha, beta]: [T; 2],
    c: MatMut<T>,
    is_upper: bool,
) -> Result {
    let (is_by_columns, ctx) = (!c.as_ref().has_contiguous_rows(), ctx());
    let [left, right] = factors(operands, is_by_columns)?;
    let (left, right) = (left.0.rows(ctx, left.1)?, right.0.rows(ctx, right.1)?);
    let (left, right, lines) = (left.view(), right.view(), if is_by_columns { c } else { c.transpose() });
    let ctx = ctx.for_bytes(4 * left.bytes() + lines.rows() * lines.cols() * size_of::<T>());
    let count = lines.cols().div_ceil(8 * ctx.threads()).max(1);
    ctx.for_each(lines.col_chunks(count).zip((0..).step_by(count)), |(mut lines, first)| {
        for line in first..first + lines.cols() {
            let whole = column_mut(&mut lines, line - first);
            let wanted = match (is_upper, is_by_columns) {
                (false, _) => 0..whole.len(),
                (true, false) => line..whole.len(),
                (true, true) => 0..line + 1,
            };
            let part = &mut whole[wanted.clone()];
            part.iter_mut().for_each(|old| *old = scaled(beta, *old));
            for (inner, factor) in left.iter_row(line) {
                for (at, value) in right.iter_row(inner) {
                    part.get_mut(at.wrapping_sub(wanted.start))
                        .into_iter()
                        .for_each(|sum| *sum += alpha * factor * value);
                }
            }
        }
    });
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn dense_product<T: Element>([a, b]: [Operand; 2], scales: [T; 2], c: Dense<*mut T>) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let (a, b) = (operand::<T>(a)?, operand::<T>(b)?);
        accumulate([a, b], scales, dense_mut(c, [a.1.shape(a.0)[0], b.1.shape(b.0)[1]])?, false)
    }
}

/// The upper triangle of alpha op(A) B op(A)ᴴ + beta C, from that of a dense B. Without B it is the identity.
///
/// # Safety
/// The caller's promise.
pub unsafe fn dense_gram<T: Element>(
    operation: c_int,
    a: *mut Handle,
    b: Option<Dense<*const T>>,
    [alpha, beta]: [T; 2],
    c: Dense<*mut T>,
) -> Result {
    // SAFETY: the caller's promise.
    let (a, form) = unsafe { operand::<T>(general(operation, a))? };
    let [rows, cols] = form.shape(a);
    // SAFETY: the caller's promise.
    let (b, mut c) = unsafe { (b.map(|b| dense(b, [cols; 2])).transpose()?, dense_mut(c, [rows; 2])?) };
    let Some(b) = b else { return accumulate([(a, form), (a, form.adjoint())], [alpha, beta], c, true) };
    // op(A) times the matrix of these elements, stored by rows.
    let times = |width: usize, element: &dyn Fn(usize, usize) -> T| -> Result<Vec<T>> {
        let (mut x, mut y) = (zeroed(cols * width).map_err(status)?, zeroed(rows * width).map_err(status)?);
        x.iter_mut().enumerate().for_each(|(at, x)| *x = element(at / width, at % width));
        let (x, by_rows) =
            (MatRef::from_columns(&x, width, cols, width), MatMut::from_columns(&mut y, width, rows, width));
        a.multiply(form, [T::ONE, T::ZERO], x.transpose(), by_rows.transpose()).map(|()| y)
    };
    let half = times(cols, &|row, col| if row <= col { b.get(row, col) } else { b.get(col, row).conj() })?;
    let whole = times(rows, &|row, col| half[col * cols + row].conj())?;
    for row in 0..rows {
        (row..rows).for_each(|col| c[(row, col)] = alpha * whole[row * rows + col] + scaled(beta, c[(row, col)]));
    }
    Ok(())
}
