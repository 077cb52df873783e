//! Y = alpha op(A) X + beta Y, for dense X and Y.
//!
//! Where the stored lines are the rows of op(A), each row of Y *gathers* its terms. Otherwise the entries are *scattered*.
//! Either way one thread adds up a row of Y in the stored order, so the bits do not depend on the threads.

use std::ffi::c_int;
use std::ops::Range;

use tenon::context::Ctx;
use tenon::kernel::prefetch;
use tenon::machine::zeroed;
use tenon::matrix::{MatMut, MatRef, Scalar, as_parts, as_parts_mut, as_scalars_mut};
use tenon::sparse::{row_product, shares};

use super::lines::Lines;
use super::{
    Dense, Description, Element, Form, Handle, INVALID, MISSING, Matrix, Operand, ctx_for, dense, dense_mut, operand,
    scaled, size, status, try_each,
};
use crate::constants::SPARSE_LAYOUT_COLUMN_MAJOR;
use crate::ints::{Int, slice, slice_mut};
use crate::{Result, require};

/// So many rows stay in the cache for all columns of a column-major X.
const CACHED_ROWS: usize = 2048;
const ENTRIES_AHEAD: usize = 256;

/// A column of a column-major matrix.
fn column<T: Scalar>(matrix: MatRef<'_, T>, col: usize) -> &[T] {
    assert!(matrix.has_contiguous_cols() && col < matrix.cols());
    // SAFETY: those are the column's elements.
    unsafe { slice(matrix.ptr_at(0, col), matrix.rows()) }
}

pub fn column_mut<'a, T: Scalar>(matrix: &'a mut MatMut<T>, col: usize) -> &'a mut [T] {
    assert!(matrix.as_ref().has_contiguous_cols() && col < matrix.cols());
    // SAFETY: those are the column's elements, and the view is exclusive.
    unsafe { slice_mut(matrix.as_ref().ptr_at(0, col).cast_mut(), matrix.rows()) }
}

#[inline(never)]
fn gather_vector<T: Scalar, I: Int>(
    lines: Lines<T, I>,
    first: usize,
    [alpha, beta]: [T; 2],
    x: &[T],
    y: &mut [T],
) -> Result {
    let mut is_sound = true;
    for (y, row) in y.iter_mut().zip(first..) {
        let line = lines.line(row)?;
        // The processor's own prefetcher stops at each page.
        prefetch(line.0.as_ptr().wrapping_add(ENTRIES_AHEAD));
        prefetch(line.1.as_ptr().wrapping_add(ENTRIES_AHEAD));
        let sum = row_product(line, |col| match x.get(col.index().wrapping_sub(lines.base)) {
            Some(&x) => x,
            None => {
                is_sound = std::hint::black_box(false);
                T::ZERO
            }
        });
        *y = if beta == T::ZERO { alpha * sum } else { alpha * sum + beta * *y };
    }
    require(is_sound, INVALID)
}

/// Does as many runs of `WIDTH` elements of a row of Y as fit, from `done` on, with their sums in registers.
#[inline(always)]
fn gather_runs<T: Scalar, I: Int, const WIDTH: usize>(
    (cols, values): (&[I], &[T]),
    base: usize,
    [alpha, beta]: [T; 2],
    x: MatRef<T>,
    y: &mut [T],
    done: &mut usize,
) {
    while *done + WIDTH <= y.len() {
        let mut sums = [T::ZERO; WIDTH];
        for (col, &value) in cols.iter().zip(values) {
            // SAFETY: `gather_rows` has checked the columns, and the rows of X are contiguous and as long as those of Y.
            let terms = unsafe { &*x.ptr_at(col.index() - base, *done).cast::<[T; WIDTH]>() };
            for at in 0..WIDTH {
                sums[at] += value * terms[at];
            }
        }
        let y = &mut y[*done..][..WIDTH];
        for at in 0..WIDTH {
            y[at] = if beta == T::ZERO { alpha * sums[at] } else { alpha * sums[at] + beta * y[at] };
        }
        *done += WIDTH;
    }
}

#[inline(never)]
fn gather_rows<T: Scalar, I: Int>(
    ctx: Ctx,
    lines: Lines<T, I>,
    first: usize,
    factors: [T; 2],
    x: MatRef<T>,
    y: MatMut<T>,
) -> Result {
    assert!(x.has_contiguous_rows() && x.cols() == y.cols());
    let mut transposed = y.transpose();
    ctx.isa().compiled(
        #[inline(always)]
        || {
            for row in 0..transposed.cols() {
                let (line, y, mut done) = (lines.line(first + row)?, column_mut(&mut transposed, row), 0);
                require(line.0.iter().all(|col| col.index().wrapping_sub(lines.base) < x.rows()), INVALID)?;
                if !T::IS_COMPLEX {
                    gather_runs::<T, I, 32>(line, lines.base, factors, x, y, &mut done);
                }
                gather_runs::<T, I, 8>(line, lines.base, factors, x, y, &mut done);
                gather_runs::<T, I, 2>(line, lines.base, factors, x, y, &mut done);
                gather_runs::<T, I, 1>(line, lines.base, factors, x, y, &mut done);
            }
            Ok(())
        },
    )
}

fn is_by_columns<T: Scalar>(x: MatRef<T>, y: &MatMut<T>) -> bool {
    x.has_contiguous_cols() && y.as_ref().has_contiguous_cols()
}

fn gather<T: Scalar, I: Int>(ctx: Ctx, lines: Lines<T, I>, factors: [T; 2], x: MatRef<T>, y: MatMut<T>) -> Result {
    let height = y.rows().div_ceil(if ctx.threads() == 1 { 1 } else { 8 * ctx.threads() });
    let height = if y.cols() > 1 { height.min(CACHED_ROWS) } else { height };
    try_each(ctx, y.row_chunks(height).zip((0..).step_by(height)), |(mut y, first)| match is_by_columns(x, &y) {
        true => (0..y.cols())
            .try_for_each(|col| gather_vector(lines, first, factors, column(x, col), column_mut(&mut y, col))),
        false => gather_rows(ctx, lines, first, factors, x, y),
    })
}

impl<T: Scalar> Matrix<T> {
    /// Cuts the lines into bands, and finds the rows of the form that each can reach.
    fn survey(&self, ctx: Ctx, form: Form) -> Result<Vec<(Range<usize>, Range<usize>)>> {
        let ctx = if ctx.threads() == 1 { ctx } else { ctx.with_threads(4 * ctx.threads()) };
        let mut bands: Vec<_> = shares(ctx, self.line_count()).map(|lines| (lines, 0..usize::MAX)).collect();
        let count = if ctx.threads() == 1 { 0 } else { bands.len() };
        try_each(ctx.with_threads(ctx.threads() / 4), &mut bands[..count], |(lines, reach)| {
            let (mut least, mut most) = ([usize::MAX; 2], [0; 2]);
            self.visit_places(lines.clone(), |row, col, _| {
                (least, most) = ([least[0].min(row), least[1].min(col)], [most[0].max(row), most[1].max(col)])
            })?;
            let sides = if form.mirror.is_some() { [0, 1] } else { [usize::from(form.is_transposed); 2] };
            *reach = least[sides[0]].min(least[sides[1]])..most[sides[0]].max(most[sides[1]]) + 1;
            Ok(())
        })?;
        Ok(bands)
    }

    /// Each thread owns some rows of Y, and reads the bands that reach them.
    fn scatter(&self, ctx: Ctx, form: Form, [alpha, beta]: [T; 2], x: MatRef<T>, y: MatMut<T>) -> Result {
        let (bands, height) = (self.survey(ctx, form)?, y.rows().div_ceil(ctx.threads()));
        try_each(ctx, y.row_chunks(height).zip((0..).step_by(height)), |(mut y, first)| {
            let own = first..first + y.rows();
            y.update(|row, col, old| {
                scaled(beta, old)
                    + if first + row < form.ones(self) { alpha * x.get(first + row, col) } else { T::ZERO }
            });
            let mut near = bands.iter().filter(|(_, reach)| reach.start < own.end && own.start < reach.end);
            near.try_for_each(|(lines, _)| match is_by_columns(x, &y) {
                true => (0..y.cols()).try_for_each(|col| {
                    self.scatter_vector(form, lines.clone(), alpha, column(x, col), column_mut(&mut y, col), first)
                }),
                false => self.scatter_rows(form, lines.clone(), alpha, x.transpose(), y.reborrow().transpose(), first),
            })
        })
    }

    #[inline(never)]
    fn scatter_vector(&self, form: Form, lines: Range<usize>, alpha: T, x: &[T], y: &mut [T], first: usize) -> Result {
        let mut add = |row: usize, col: usize, value: T| {
            if let Some(y) = y.get_mut(row.wrapping_sub(first)) {
                *y += value * (alpha * x[col]);
            }
        };
        match form.is_general() && form.is_transposed {
            true => self.visit(
                lines,
                #[inline(always)]
                |row, col, value| add(col, row, value.conj_if(form.is_conjugated)),
            ),
            false => self.visit(
                lines,
                #[inline(always)]
                |row, col, value| form.spread(row, col, value, &mut add),
            ),
        }
    }

    /// X and Y come transposed.
    #[inline(never)]
    fn scatter_rows(
        &self,
        form: Form,
        lines: Range<usize>,
        alpha: T,
        x: MatRef<T>,
        mut y: MatMut<T>,
        first: usize,
    ) -> Result {
        let mut add = |row: usize, col: usize, value: T| {
            if row.wrapping_sub(first) < y.cols() {
                column_mut(&mut y, row - first)
                    .iter_mut()
                    .zip(column(x, col))
                    .for_each(|(y, &x)| *y += alpha * value * x);
            }
        };
        self.visit(lines, |row, col, value| form.spread(row, col, value, &mut add))
    }

    /// X and Y must have one layout.
    pub fn multiply(&self, form: Form, factors @ [alpha, beta]: [T; 2], x: MatRef<T>, mut y: MatMut<T>) -> Result {
        if y.is_empty() || alpha == T::ZERO {
            y.update(|_, _, old| scaled(beta, old));
            return Ok(());
        }
        let ctx = ctx_for(self.bytes().saturating_mul(y.cols().div_ceil(2)) + y.rows() * y.cols() * size_of::<T>());
        match self.preparation.find(form) {
            Some(prepared) => match &prepared.ready {
                Some(ready) if y.cols() == 1 && is_by_columns(x, &y) => {
                    let (y, mut old) = (column_mut(&mut y, 0), Vec::new());
                    if beta != T::ZERO {
                        old = zeroed(y.len()).map_err(status)?;
                        old.copy_from_slice(y);
                    }
                    let parts = size_of::<T>() / size_of::<T::Real>();
                    ready.operator().apply_then(
                        ctx,
                        as_parts_mut(y),
                        as_parts(column(x, 0)),
                        &mut [],
                        &|rows, y, _| {
                            let y = as_scalars_mut::<T>(y);
                            if beta != T::ZERO {
                                y.iter_mut()
                                    .zip(&old[rows.start / parts..])
                                    .for_each(|(y, &old)| *y = alpha * *y + beta * old);
                            } else if alpha != T::ONE {
                                y.iter_mut().for_each(|y| *y *= alpha);
                            }
                        },
                    );
                    Ok(())
                }
                _ => gather(ctx, prepared.csr.view().into(), factors, x, y),
            },
            None if !form.is_general() || form.is_conjugated || !self.has_rows_of(form) => {
                self.scatter(ctx, form, factors, x, y)
            }
            None if self.is_wide() => gather(ctx, self.lines::<i64>(), factors, x, y),
            None => gather(ctx, self.lines::<u32>(), factors, x, y),
        }
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn multiply_dense<T: Element>(
    a: Operand,
    factors: [T; 2],
    columns: isize,
    x: Dense<*const T>,
    y: Dense<*mut T>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let (matrix, form) = operand::<T>(a)?;
        let ([rows, cols], columns) = (form.shape(matrix), size(columns)?);
        matrix.multiply(form, factors, dense(x, [cols, columns])?, dense_mut(y, [rows, columns])?)
    }
}

/// # Safety
/// The caller's promise.
#[allow(clippy::too_many_arguments, reason = "they are MKL's")]
pub unsafe fn multiply_vector<T: Element>(
    operation: c_int,
    alpha: T,
    a: *mut Handle,
    description: Description,
    x: *const T,
    beta: T,
    y: *mut T,
    dot: Option<*mut T>,
) -> Result {
    let (a, layout) = ((operation, a, description), SPARSE_LAYOUT_COLUMN_MAJOR);
    // SAFETY: the caller's promise.
    unsafe {
        let [rows, cols] = operand::<T>(a).map(|(matrix, form)| form.shape(matrix))?;
        require(dot.is_none_or(|dot| !dot.is_null()), MISSING)?;
        multiply_dense(a, [alpha, beta], 1, (x, layout, 0), (y, layout, 0))?;
        if let Some(dot) = dot {
            let terms = slice(x, cols).iter().zip(slice(y, rows)).map(|(x, y)| x.widened().conj() * y.widened());
            *dot = T::narrowed(terms.sum());
        }
    }
    Ok(())
}
