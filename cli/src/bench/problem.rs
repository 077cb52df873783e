//! One call, described without allocating anything: its operands, arguments and right answer.

use num_complex::Complex64;

use super::buffer::{Buffer, Precision};
use super::identity::{Estimate, Evidence, Expression, identity_error, relative_error};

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

/// A piece of an argument list: Fortran's, but for `Value`.
#[derive(Clone, Copy)]
pub enum Argument {
    Flag(char),
    Int(usize),
    /// An integer as C passes it.
    Value(usize),
    /// Real routines and real parameters read the real part alone.
    Scalar(Complex64),
    /// The array and its leading dimension.
    Matrix(Operand),
    /// The array and an increment of 1.
    Vector(Operand),
    Array(Operand),
    Pivots(usize),
    /// `work` and `lwork`, as large as the library asks for.
    Workspace,
    /// Room for this many integers or real numbers.
    Spare(usize),
    Info,
}

/// What makes an answer right.
pub enum Answer {
    /// The two sides are equal after the call.
    Identity(Expression, Expression),
    /// The function returns this real number, given its vectors.
    Real(fn(&[Vec<Complex64>]) -> Estimate),
    /// The function returns the one-based index of its vector's largest entry.
    Largest,
}

pub struct Problem {
    pub precision: Precision,
    pub operands: Vec<Operand>,
    pub arguments: Vec<Argument>,
    /// Operands that must be put back before the call can be repeated.
    pub destroyed: Vec<Operand>,
    pub answer: Answer,
    pub flops: f64,
}

impl Problem {
    pub fn operand_bytes(&self) -> u128 {
        let elements = self.operands.iter().map(|each| each.ld as u128 * each.columns as u128);
        elements.sum::<u128>() * self.precision.bytes() as u128
    }

    /// The answer's error in units of the rounding to be expected: a random walk along the longest
    /// dimension for BLAS, and LAPACK's own n * epsilon where pivots can grow.
    pub fn residual(&self, evidence: &Evidence, returned: f64) -> f64 {
        let longest = self.operands.iter().map(|each| each.rows.max(each.columns)).max().unwrap_or(1);
        let entries = |x: &Operand| (0..x.rows).map(|i| evidence.before[x.index].get(i)).collect();
        let vectors = || self.operands.iter().map(entries).collect::<Vec<Vec<Complex64>>>();
        let error = match &self.answer {
            Answer::Identity(left, right) => identity_error(left, right, evidence, longest),
            Answer::Real(expected) => relative_error(&[returned.into()], &[expected(&vectors())]),
            Answer::Largest => {
                let sizes: Vec<f64> = vectors()[0].iter().map(Complex64::l1_norm).collect();
                let chosen = (returned as usize).checked_sub(1).and_then(|at| sizes.get(at));
                let largest = sizes.iter().copied().fold(0.0, f64::max);
                // No sum is involved, so the length earns no allowance.
                let shortfall = chosen.map_or(f64::INFINITY, |size| 1.0 - size / largest);
                return shortfall / self.precision.epsilon();
            }
        };
        let is_lapack = matches!(self.arguments.last(), Some(Argument::Info));
        let growth = if is_lapack { longest as f64 } else { (longest as f64).sqrt() };
        error / (growth * self.precision.epsilon())
    }
}
