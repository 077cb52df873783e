//! The matrices and vectors of a measurement.

use super::buffer::{Buffer, Precision};
use num_complex::Complex64;

/// A column-major matrix, or a vector as one column.
#[derive(Clone, Copy)]
pub struct Operand {
    /// Its place among the problem's operands.
    pub index: usize,
    pub rows: usize,
    pub columns: usize,
    pub ld: usize,
    pub entries: Entries,
}

/// What an operand holds before the call.
#[derive(Clone, Copy, PartialEq)]
pub enum Entries {
    Uniform,
    /// Real numbers, even for a complex routine.
    Real,
    /// With a real, dominant diagonal, every triangle is well conditioned and positive definite.
    Dominant,
    /// With a spectral radius a little under 1, high powers neither overflow nor underflow.
    Contracting,
}

impl Operand {
    /// The same entries in every process.
    pub fn generate(self, precision: Precision) -> Buffer {
        let mut random = fastrand::Rng::with_seed(self.index as u64);
        let variance = if precision.is_complex() { 1.0 / 6.0 } else { 1.0 / 12.0 };
        let precision = if self.entries == Entries::Real { precision.real() } else { precision };
        let mut buffer = Buffer::zeroed(precision, self.ld * self.columns);
        for j in 0..self.columns {
            for i in 0..self.rows {
                let entry = Complex64::new(random.f64() - 0.5, random.f64() - 0.5);
                let entry = match self.entries {
                    Entries::Dominant if i == j => (1.5 + entry.re).into(),
                    Entries::Dominant => entry / self.rows as f64,
                    Entries::Contracting => entry * 0.8 / (variance * self.rows as f64).sqrt(),
                    Entries::Uniform | Entries::Real => entry,
                };
                buffer.set(i + j * self.ld, entry);
            }
        }
        buffer
    }
}
