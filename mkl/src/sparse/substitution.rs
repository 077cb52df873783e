//! Triangular solves, and sweeps of relaxation.

use std::ffi::c_int;
use std::ops::Range;

use tenon::context::Ctx;
use tenon::machine::zeroed;
use tenon::matrix::{MatMut, Scalar, SharedSlice};
use tenon::sparse::Wavefront;

use super::lines::Lines;
use super::multiplication::column_mut;
use super::{
    Dense, Element, Form, Format, INVALID, MISSING, Matrix, Operand, ctx_for, dense, dense_mut, operand, scaled, size,
    status, try_each,
};
use crate::constants::*;
use crate::ints::{Int, slice, slice_mut};
use crate::{Result, require};

/// Which entries of some lines count, and as what.
#[derive(Clone, Copy)]
struct Triangle {
    /// Those before the diagonal, and those after it.
    sides: [bool; 2],
    is_unit: bool,
    is_conjugated: bool,
    /// The lines are the system's rows, and not its columns.
    is_by_rows: bool,
}

impl Triangle {
    fn is_backward(self) -> bool {
        self.sides[usize::from(self.is_by_rows)]
    }

    /// Solves for the unknowns of some lines, once the earlier ones are done.
    fn advance<T: Scalar, I: Int>(self, lines: Lines<T, I>, run: Range<usize>, y: SharedSlice<T>) -> Result {
        for turn in 0..run.len() {
            let own = if self.is_backward() { run.end - 1 - turn } else { run.start + turn };
            let (indices, values) = lines.line(own)?;
            let entries = indices
                .iter()
                .zip(values)
                .map(|(at, value)| (at.index().wrapping_sub(lines.base), value.conj_if(self.is_conjugated)));
            let (mut rest, mut diagonal) = (y.get(own), T::ZERO);
            for (other, value) in entries.clone() {
                require(other < lines.count, INVALID)?;
                if other == own {
                    diagonal += value;
                } else if self.is_by_rows && self.sides[usize::from(other > own)] {
                    rest -= value * y.get(other);
                }
            }
            let unknown = if self.is_unit { rest } else { rest.divide(diagonal) };
            y.set(own, unknown);
            if !self.is_by_rows {
                let others = entries.filter(|&(other, _)| other != own && self.sides[usize::from(other > own)]);
                others.for_each(|(other, value)| y.set(other, y.get(other) - value * unknown));
            }
        }
        Ok(())
    }

    /// Overwrites each column of `y`.
    fn solve<T: Scalar, I: Int>(
        self,
        ctx: Ctx,
        lines: Lines<T, I>,
        wavefront: Option<&Wavefront>,
        y: MatMut<T>,
    ) -> Result {
        let wavefront = wavefront.filter(|_| y.cols() == 1);
        try_each(ctx.with_threads(ctx.threads().min(y.cols())), y.col_chunks(1), |mut y| {
            let run = |y: &mut [T]| {
                let y = SharedSlice::new(y);
                let Some(wavefront) = wavefront else { return self.advance(lines, 0..lines.count, y) };
                let work = |rows| self.advance(lines, rows, y).expect("a prepared copy is sound");
                if self.is_backward() {
                    wavefront.backwards(ctx, &work)
                } else {
                    wavefront.forwards(ctx, &work)
                };
                Ok(())
            };
            if y.as_ref().has_contiguous_cols() {
                return run(column_mut(&mut y, 0));
            }
            let mut copy = zeroed(y.rows()).map_err(status)?;
            copy.iter_mut().enumerate().for_each(|(row, element)| *element = y[(row, 0)]);
            run(&mut copy).map(|()| y.update(|row, _, _| copy[row]))
        })
    }
}

impl<T: Scalar> Matrix<T> {
    fn substitute(&self, form: Form, y: MatMut<T>) -> Result {
        let (ctx, prepared) = (ctx_for(self.bytes().saturating_mul(y.cols())), self.preparation.find(form));
        let turned = |is_turned: bool| if is_turned { [form.sides[1], form.sides[0]] } else { form.sides };
        if prepared.is_some() || !matches!(self.format, Format::Csr | Format::Csc) {
            let triangle = Triangle {
                sides: turned(form.is_transposed),
                is_unit: form.is_unit,
                is_conjugated: false,
                is_by_rows: true,
            };
            return triangle.solve(
                ctx,
                self.rows(ctx, form)?.view().into(),
                prepared.and_then(|copy| copy.wavefront.as_ref()),
                y,
            );
        }
        let Form { is_unit, is_conjugated, .. } = form;
        let triangle = Triangle {
            sides: turned(self.format == Format::Csc),
            is_unit,
            is_conjugated,
            is_by_rows: self.has_rows_of(form),
        };
        if self.is_wide() {
            triangle.solve(ctx, self.lines::<i64>(), None, y)
        } else {
            triangle.solve(ctx, self.lines::<u32>(), None, y)
        }
    }
}

/// X may be Y.
///
/// # Safety
/// The caller's promise.
pub unsafe fn solve<T: Element>(a: Operand, alpha: T, columns: isize, x: Dense<*const T>, y: Dense<*mut T>) -> Result {
    // SAFETY: the caller's promise. Each element of X is read before that of Y is written.
    unsafe {
        let (matrix, form) = operand::<T>(a)?;
        require(form.block == 1 && form.mirror.is_none() && form.sides != [true; 2], SPARSE_STATUS_NOT_SUPPORTED)?;
        require(matrix.shape()[0] == matrix.shape()[1], INVALID)?;
        let (shape, is_in_place) = ([matrix.shape()[0], size(columns)?], x.0 == y.0);
        let (x, mut y) = (dense(x, shape)?, dense_mut(y, shape)?);
        y.update(|row, col, old| alpha * if is_in_place { old } else { x.get(row, col) });
        if y.is_empty() { Ok(()) } else { matrix.substitute(form, y) }
    }
}

/// Without `omega` it is Gauss-Seidel.
///
/// # Safety
/// The caller's promise.
pub unsafe fn relax<T: Element>(a: Operand, kind: c_int, omega: Option<T>, alpha: T, b: *const T, x: *mut T) -> Result {
    // SAFETY: the caller's promise.
    let (matrix, form) = unsafe { operand::<T>(a)? };
    let ([order, cols], ctx) = (matrix.shape(), ctx_for(matrix.bytes()));
    require(order == cols && (SPARSE_SOR_FORWARD..=SPARSE_SOR_SYMMETRIC).contains(&kind), INVALID)?;
    require(!b.is_null() && !x.is_null(), MISSING)?;
    // SAFETY: the caller's promise.
    let (b, x, held) = unsafe { (slice(b, order), slice_mut(x, order), matrix.rows(ctx, form)?) };
    x.iter_mut().for_each(|x| *x = scaled(alpha, *x));
    let (x, rows) = (SharedSlice::new(x), held.view());
    let step = |row: usize| {
        let (mut rest, mut diagonal) = (b[row], T::ZERO);
        rows.iter_row(row)
            .for_each(|(col, value)| if col == row { diagonal += value } else { rest -= value * x.get(col) });
        let new = rest.divide(diagonal);
        x.set(row, omega.map_or(new, |omega| x.get(row) + omega * (new - x.get(row))));
    };
    let (up, down) = (|run: Range<usize>| run.for_each(step), |run: Range<usize>| run.rev().for_each(step));
    let wavefront = matrix.preparation.find(form).and_then(|copy| copy.wavefront.as_ref());
    if kind != SPARSE_SOR_BACKWARD {
        wavefront.map_or_else(|| up(0..order), |wavefront| wavefront.forwards(ctx, &up));
    }
    if kind != SPARSE_SOR_FORWARD {
        wavefront.map_or_else(|| down(0..order), |wavefront| wavefront.backwards(ctx, &down));
    }
    Ok(())
}
