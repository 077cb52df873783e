//! The sparse BLAS, on the matrices and products of `tenon::sparse`.
//!
//! A handle only points at the caller's arrays, and a call checks the indices that it reads. So a handle costs nothing
//! to make, and sees changes of the values. Only `mkl_sparse_optimize` makes copies that last.

/// Gives `$body` the matrix of a handle, in whichever precision it has.
macro_rules! typed {
    ($any:expr, $matrix:ident => $body:expr) => {
        match $any {
            $crate::sparse::AnyMatrix::S($matrix) => $body,
            $crate::sparse::AnyMatrix::D($matrix) => $body,
            $crate::sparse::AnyMatrix::C($matrix) => $body,
            $crate::sparse::AnyMatrix::Z($matrix) => $body,
        }
    };
}

mod algebra;
mod conversion;
mod editing;
mod form;
mod least_squares;
mod lines;
mod matrix;
mod multiplication;
mod preparation;
mod substitution;

use std::ffi::c_int;

use tenon::context::Ctx;
use tenon::context::threads::Domain;
use tenon::matrix::{C32, C64, MatMut, MatRef, Scalar};
use tenon::sparse::Error;

pub use self::algebra::{add, dense_gram, dense_product, gram, product};
pub use self::conversion::{convert, from_dense, to_dense};
pub use self::editing::{order, update_values};
pub use self::form::Description;
use self::form::Form;
pub use self::least_squares::{check_for_least_squares, factor_least_squares, solve_least_squares};
use self::matrix::Matrix;
pub use self::matrix::{Format, Wanted, create, export};
pub use self::multiplication::{multiply_dense, multiply_vector};
pub use self::preparation::{Use, hint, memory_hint, optimize};
pub use self::substitution::{relax, solve};
use crate::constants::*;
use crate::handle::Marked;
use crate::{Result, host, require};

const INVALID: c_int = SPARSE_STATUS_INVALID_VALUE;
const MISSING: c_int = SPARSE_STATUS_NOT_INITIALIZED;

pub type Handle = Marked<AnyMatrix>;

pub enum AnyMatrix {
    S(Matrix<f32>),
    D(Matrix<f64>),
    C(Matrix<C32>),
    Z(Matrix<C64>),
}

pub trait Element: Scalar {
    fn wrap(matrix: Matrix<Self>) -> AnyMatrix;
    fn of(any: &AnyMatrix) -> Option<&Matrix<Self>>;
    fn of_mut(any: &mut AnyMatrix) -> Option<&mut Matrix<Self>>;
}

macro_rules! elements {
    ($($variant:ident $type:ty),*) => {$(
        impl Element for $type {
            fn wrap(matrix: Matrix<Self>) -> AnyMatrix {
                AnyMatrix::$variant(matrix)
            }

            fn of(any: &AnyMatrix) -> Option<&Matrix<Self>> {
                if let AnyMatrix::$variant(matrix) = any { Some(matrix) } else { None }
            }

            fn of_mut(any: &mut AnyMatrix) -> Option<&mut Matrix<Self>> {
                if let AnyMatrix::$variant(matrix) = any { Some(matrix) } else { None }
            }
        }
    )*};
}
elements!(S f32, D f64, C C32, Z C64);

/// An operation, a handle and a description.
pub type Operand = (c_int, *mut Handle, Description);

pub fn general(operation: c_int, handle: *mut Handle) -> Operand {
    (operation, handle, Description::GENERAL)
}

pub fn plain(handle: *mut Handle) -> Operand {
    general(SPARSE_OPERATION_NON_TRANSPOSE, handle)
}

/// # Safety
/// The caller's promise, which covers the handle's arrays too.
unsafe fn matrix_mut<'a, T: Element>(handle: *mut Handle) -> Result<&'a mut Matrix<T>> {
    // SAFETY: the caller's promise.
    T::of_mut(unsafe { Marked::get_mut(handle) }.ok_or(MISSING)?).ok_or(INVALID)
}

/// # Safety
/// As for `matrix_mut`.
unsafe fn operand<'a, T: Element>((operation, handle, description): Operand) -> Result<(&'a Matrix<T>, Form)> {
    // SAFETY: the caller's promise.
    let matrix = T::of(unsafe { Marked::get(handle) }.ok_or(MISSING)?).ok_or(INVALID)?;
    Ok((matrix, Form::new(operation, description, matrix)?))
}

/// # Safety
/// The place must be null or writable.
unsafe fn publish<T: Element>(place: *mut *mut Handle, make: impl FnOnce() -> Result<Matrix<T>>) -> Result {
    require(!place.is_null(), MISSING)?;
    // SAFETY: the caller's promise.
    make().map(|matrix| unsafe { place.write(Marked::create(T::wrap(matrix))) })
}

/// # Safety
/// The caller's promise.
pub unsafe fn destroy(handle: *mut Handle) -> Result {
    // SAFETY: the caller's promise.
    unsafe { Marked::destroy(handle) }.map(drop).ok_or(MISSING)
}

fn ctx_for(bytes: usize) -> Ctx<'static> {
    host::ctx_for(Domain::Blas, bytes)
}

fn ctx() -> Ctx<'static> {
    host::ctx(Domain::Blas)
}

fn status(error: impl Into<Error>) -> c_int {
    match error.into() {
        Error::OutOfMemory | Error::TooLarge { .. } => SPARSE_STATUS_ALLOC_FAILED,
        Error::BadArgument(_) | Error::BadIndex(_) => INVALID,
        _ => SPARSE_STATUS_EXECUTION_FAILED,
    }
}

fn size(count: isize) -> Result<usize> {
    usize::try_from(count).or(Err(INVALID))
}

/// An array, its layout and its leading dimension.
type Dense<Pointer> = (Pointer, c_int, isize);

/// The strides down and across.
fn strides(is_null: bool, layout: c_int, leading: isize, [rows, cols]: [usize; 2]) -> Result<[isize; 2]> {
    require(!is_null || rows == 0 || cols == 0, MISSING)?;
    match layout {
        SPARSE_LAYOUT_ROW_MAJOR if leading >= cols as isize || rows <= 1 => Ok([leading.max(cols as isize), 1]),
        SPARSE_LAYOUT_COLUMN_MAJOR if leading >= rows as isize || cols <= 1 => Ok([1, leading.max(rows as isize)]),
        _ => Err(INVALID),
    }
}

/// # Safety
/// The caller's promise.
unsafe fn dense<'a, T: Scalar>((start, layout, leading): Dense<*const T>, shape: [usize; 2]) -> Result<MatRef<'a, T>> {
    // SAFETY: the caller's promise.
    strides(start.is_null(), layout, leading, shape)
        .map(|[down, across]| unsafe { MatRef::from_raw_parts(start, shape[0], shape[1], down, across) })
}

/// # Safety
/// The caller's promise.
unsafe fn dense_mut<'a, T: Scalar>(
    (start, layout, leading): Dense<*mut T>,
    shape: [usize; 2],
) -> Result<MatMut<'a, T>> {
    // SAFETY: the caller's promise.
    strides(start.is_null(), layout, leading, shape)
        .map(|[down, across]| unsafe { MatMut::from_raw_parts(start, shape[0], shape[1], down, across) })
}

/// As in the BLAS, a zero beta ignores what is there.
#[inline(always)]
fn scaled<T: Scalar>(beta: T, old: T) -> T {
    if beta == T::ZERO { T::ZERO } else { beta * old }
}

/// Runs `work` on each part. Fails if any does.
fn try_each<Part: Send>(
    ctx: Ctx,
    parts: impl IntoIterator<Item = Part>,
    work: impl Fn(Part) -> Result + Sync,
) -> Result {
    let failure = std::sync::OnceLock::new();
    ctx.for_each(parts, |part| _ = work(part).map_err(|status| failure.set(status)));
    failure.into_inner().map_or(Ok(()), Err)
}
