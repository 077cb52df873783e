//! `cel_matrix`.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::callback::{Apply, Callback, Stop, Stoppable};
use super::codes::natural;
use super::pointers::{array, construct, destroy, given, in_and_out, store};
use crate::abi::process::ctx;
use crate::matrix::{Scalar, as_parts, as_parts_mut};
use crate::sparse::{Csr, Editable, Error, Source, Triplets, check_shape};

/// Several threads may use one at once.
pub enum Matrix<T: Scalar> {
    Entries(Mutex<Editable<T>>),
    /// With its diagonal, if that was given.
    Products(Callback<T>, Option<Arc<[T]>>),
}

impl<T: Scalar> From<Editable<T>> for Matrix<T> {
    fn from(entries: Editable<T>) -> Self {
        Self::Entries(Mutex::new(entries))
    }
}

fn checked_base(base: impl Into<i64>) -> Result<i64, Error> {
    match base.into() {
        base @ 0..=1 => Ok(base),
        base => Err(Error::BadArgument(format!("base is {base}, and must be 0 or 1"))),
    }
}

fn checked_shape<I: Into<i64>>(rows: I, cols: I) -> Result<[usize; 2], Error> {
    let (rows, cols) = (natural("the number of rows", rows)?, natural("the number of columns", cols)?);
    check_shape(rows, cols).map(|()| [rows, cols])
}

impl<T: Scalar> Matrix<T> {
    /// # Safety
    /// The arrays must be as `cel_matrix_from_crs` asks.
    pub unsafe fn from_crs<I: Copy + Into<i64> + Sync>(
        [rows, cols, base]: [I; 3],
        (starts, columns, values): (*const I, *const I, *const T),
    ) -> Result<Self, Error> {
        let ([rows, cols], base) = (checked_shape(rows, cols)?, checked_base(base)?);
        // SAFETY: the caller's promise.
        let arrays = unsafe {
            let starts = array("starts", starts, rows + 1)?;
            let count = Csr::<T>::promised_entries(starts, base)?;
            (starts, array("columns", columns, count)?, array("values", values, count)?)
        };
        Ok(Editable::fixed(Csr::from_arrays(ctx(), cols, arrays, base)?, base).into())
    }

    pub fn entries(&self) -> Result<MutexGuard<'_, Editable<T>>, Error> {
        match self {
            Self::Entries(entries) => Ok(entries.lock().unwrap_or_else(PoisonError::into_inner)),
            Self::Products(..) => Err(Error::BadArgument("a callback matrix has no entries".into())),
        }
    }

    /// Rows, columns and entries.
    fn sizes(&self) -> Result<[usize; 3], Error> {
        match self {
            Self::Entries(_) => self.entries()?.csr().map(|csr| [csr.rows(), csr.cols(), csr.entries()]),
            Self::Products(callback, _) => Ok([callback.order(), callback.order(), 0]),
        }
    }

    fn multiply(&self, y: &mut [T], x: &[T]) -> Result<(), Error> {
        if let Self::Products(callback, _) = self {
            return callback.call(y, x);
        }
        let operator = self.entries()?.operator(ctx())?;
        operator.apply(ctx(), as_parts_mut(y), as_parts(x));
        Ok(())
    }

    /// The matrix as it is now, for a solver.
    #[allow(clippy::arc_with_non_send_sync, reason = "a solver is used by one thread at a time")]
    pub fn source(&self, stop: &Stop) -> Result<Source<T>, Error> {
        Ok(match self {
            Self::Entries(_) => Source::Entries(self.entries()?.csr()?.clone()),
            Self::Products(callback, diagonal) => {
                Source::Products(Arc::new(Stoppable(*callback, stop.clone())), diagonal.clone())
            }
        })
    }
}

entry_points! {
    /// Copies compressed rows: row i has the entries from starts[i] to before starts[i + 1]. All indices, those in
    /// starts too, count from base, which is 0 or 1. A row may be out of order, and duplicates are summed.
    fn cel_matrix_from_crs<T, I>(
        rows: I, cols: I, starts: *const I, columns: *const I, values: *const T, base: I, matrix: *mut *mut Matrix<T>,
    ) {
        construct(matrix, || Matrix::from_crs([rows, cols, base], (starts, columns, values)))
    }

    /// Copies count entries in any order. Duplicates are summed.
    fn cel_matrix_from_coo<T, I>(
        rows: I, cols: I, count: I, row_indices: *const I, columns: *const I, values: *const T, base: I,
        matrix: *mut *mut Matrix<T>,
    ) {
        construct(matrix, || {
            let ([rows, cols], count, base) = (checked_shape(rows, cols)?, natural("count", count)?, checked_base(base)?);
            let mut triplets = Triplets::new(rows, cols)?;
            let places = array("row_indices", row_indices, count)?.iter().zip(array("columns", columns, count)?);
            let entries = places.zip(array("values", values, count)?);
            triplets.extend(base, entries.map(|((&row, &col), &value)| (row, col, value)))?;
            Ok(Editable::fixed(triplets.assemble()?, base).into())
        })
    }

    /// An empty matrix, for cel_matrix_add_row. Any other use of it fixes its pattern.
    fn cel_matrix_create<T, I>(rows: I, cols: I, base: I, matrix: *mut *mut Matrix<T>) {
        construct(matrix, || {
            let [rows, cols] = checked_shape(rows, cols)?;
            Ok(Editable::open(Triplets::new(rows, cols)?, checked_base(base)?)?.into())
        })
    }

    /// A square matrix that apply multiplies with. The diagonal, which Jacobi needs, is copied and may be null.
    fn cel_matrix_from_callback<T, I>(
        order: I, apply: Apply<T>, data: *mut c_void, diagonal: *const T, matrix: *mut *mut Matrix<T>,
    ) {
        construct(matrix, || {
            let [order, _] = checked_shape(order, order)?;
            let diagonal = (!diagonal.is_null()).then(|| array("diagonal", diagonal, order)).transpose()?;
            Ok(Matrix::Products(Callback::new(given("apply", apply)?, data, order), diagonal.map(Arc::from)))
        })
    }

    /// Adds count values to a row, or none of them. Rows may come in any order, and many times. Once the pattern is
    /// fixed, the columns must be in it.
    fn cel_matrix_add_row<T, I>(matrix: *mut Matrix<T>, row: I, count: I, columns: *const I, values: *const T) {
        let count = natural("count", count)?;
        let (columns, values) = (array("columns", columns, count)?, array("values", values, count)?);
        given("matrix", matrix.as_ref())?.entries()?.add_to_row(ctx(), row, columns, values)
    }

    /// Replaces all values. They come as many and in the same order as those that made the matrix.
    fn cel_matrix_set_values<T, I>(matrix: *mut Matrix<T>, count: I, values: *const T) {
        let values = array("values", values, natural("count", count)?)?;
        given("matrix", matrix.as_ref())?.entries()?.set_values(ctx(), values)
    }

    /// Sets all values to zero and keeps the pattern, so that cel_matrix_add_row can assemble new ones.
    fn cel_matrix_clear<T>(matrix: *mut Matrix<T>) {
        given("matrix", matrix.as_ref())?.entries()?.clear(ctx())
    }

    /// Any of the three may be null. Entries are counted after duplicates are summed.
    fn cel_matrix_sizes<T, I>(matrix: *const Matrix<T>, rows: *mut I, cols: *mut I, entries: *mut i64) {
        let sizes = given("matrix", matrix.as_ref())?.sizes()?;
        store(rows, sizes[0] as I);
        store(cols, sizes[1] as I);
        store(entries, sizes[2] as i64);
        Ok(())
    }

    /// y = A x
    fn cel_matrix_multiply<T>(matrix: *const Matrix<T>, x: *const T, y: *mut T) {
        let matrix = given("matrix", matrix.as_ref())?;
        let [rows, cols, _] = matrix.sizes()?;
        let (x, y) = in_and_out(("x", x, cols), ("y", y, rows))?;
        matrix.multiply(y, &x)
    }

    /// Takes null too. Solvers that were made from the matrix go on working.
    fn cel_matrix_free<T>(matrix: *mut Matrix<T>) {
        destroy(matrix)
    }
}
