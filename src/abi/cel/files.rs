//! Matrix Market files.

use std::ffi::c_char;

use super::codes::natural;
use super::matrix::Matrix;
use super::pointers::{array, array_mut, construct, given, with_file};
use crate::sparse::market::{Reader, read_columns, read_matrix, write_matrix, write_vector};
use crate::sparse::{Editable, Placement};

entry_points! {
    /// Reads a Matrix Market file, plain or gzipped. The matrix has base 1, and its values are in order by row.
    fn cel_matrix_read<T>(path: *const c_char, matrix: *mut *mut Matrix<T>) {
        construct(matrix, || {
            let csr = with_file(path, |path| read_matrix(Reader::open(path)?))?;
            Ok(Editable::fixed((csr, Placement::default()), 1).into())
        })
    }

    /// Writes a Matrix Market file, gzipped if its name ends in .gz.
    fn cel_matrix_write<T>(path: *const c_char, matrix: *const Matrix<T>) {
        let csr = given("matrix", matrix.as_ref())?.entries()?.csr()?.clone();
        with_file(path, |path| write_matrix(path, &csr))
    }

    /// Reads a vector of this length, from Matrix Market or a bare list of numbers. A failure leaves x alone.
    fn cel_vector_read<T, I>(path: *const c_char, length: I, x: *mut T) {
        let x = array_mut("x", x, natural("length", length)?)?;
        let read = with_file(path, |path| read_columns(Reader::open_column(path, x.len())?, x.len(), 1, 0..x.len()))?;
        x.copy_from_slice(&read);
        Ok(())
    }

    /// Writes a vector as Matrix Market.
    fn cel_vector_write<T, I>(path: *const c_char, length: I, x: *const T) {
        let x = array("x", x, natural("length", length)?)?;
        with_file(path, |path| write_vector(path, x, ""))
    }
}
