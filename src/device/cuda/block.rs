//! The matrices that cuBLAS and cuSOLVER work on, and the way to call either library in any precision.

use std::ops::Range;

use crate::device::{Fault, Form};
use crate::matrix::Precision;

/// A column-major matrix in device memory.
#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub precision: Precision,
    pub rows: i32,
    pub cols: i32,
    pub ld: i32,
}

impl Block {
    pub fn block(self, rows: Range<i32>, cols: Range<i32>) -> Self {
        assert!(0 <= rows.start && rows.end <= self.rows && 0 <= cols.start && cols.end <= self.cols);
        let elements = cols.start as u64 * self.ld as u64 + rows.start as u64;
        let address = self.address + elements * self.precision.bytes() as u64;
        Self { address, rows: rows.len() as i32, cols: cols.len() as i32, ..self }
    }

    /// The rows above `row`, and the rest.
    pub fn split_at_row(self, row: i32) -> (Self, Self) {
        (self.block(0..row, 0..self.cols), self.block(row..self.rows, 0..self.cols))
    }

    pub fn split_at_col(self, col: i32) -> (Self, Self) {
        (self.block(0..self.rows, 0..col), self.block(0..self.rows, col..self.cols))
    }

    /// The diagonal of a square, as a row.
    pub fn diagonal(self) -> Self {
        Self { rows: 1, ld: self.ld + 1, ..self }
    }

    pub fn bytes(self) -> usize {
        self.ld as usize * self.cols as usize * self.precision.bytes()
    }

    pub fn at<T>(self) -> *mut T {
        self.address as *mut T
    }

    /// The columns of op(self).
    pub fn depth(self, form: Form) -> i32 {
        if form == Form::Plain { self.cols } else { self.rows }
    }
}

/// What a routine returns.
pub trait Status {
    fn check(self, call: &'static str) -> Result<(), Fault>;
}

/// Calls a routine, and turns its status into a [`Fault`].
macro_rules! checked {
    ($library:expr, $module:ident::$name:ident $arguments:tt) => {
        call!($library, $module::$name $arguments).and_then(|status| status.check(stringify!($name)))
    };
}

/// Calls whichever of four routines has the given precision.
macro_rules! by_precision {
    ($library:expr, $precision:expr, $module:ident::[$s:ident, $d:ident, $c:ident, $z:ident] $arguments:tt) => {
        match $precision {
            Precision::S => checked!($library, $module::$s $arguments),
            Precision::D => checked!($library, $module::$d $arguments),
            Precision::C => checked!($library, $module::$c $arguments),
            Precision::Z => checked!($library, $module::$z $arguments),
        }
    };
}

pub(super) use {by_precision, checked};
