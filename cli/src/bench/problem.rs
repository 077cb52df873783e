//! One call, described without allocating anything: its operands, arguments and right answer.

use num_complex::Complex64;

use super::buffer::Precision;
use super::identity::{Estimate, Evidence, Expression, identity_error, relative_error};
use super::operand::Operand;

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
    /// Space for this many integers or real numbers.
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
