//! Checks a matrix identity in O(n²) by applying both sides to a random vector, without any BLAS.

use std::iter::Sum;
use std::ops::{Add, Mul};

use num_complex::Complex64;

use super::buffer::Buffer;
use super::operand::Operand;

/// A computed number, with the sum of the squares of the terms that went into it. Cancellation
/// shrinks the first but not the second, which therefore tells how much rounding to expect.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    value: Complex64,
    terms_squared: f64,
}

impl Estimate {
    pub fn exact(value: impl Into<Complex64>) -> Self {
        let value = value.into();
        Self { value, terms_squared: value.norm_sqr() }
    }

    fn times(self, factor: Complex64) -> Self {
        Self { value: self.value * factor, terms_squared: self.terms_squared * factor.norm_sqr() }
    }
}

impl From<f64> for Estimate {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, terms_squared: self.terms_squared + other.terms_squared }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

/// The largest difference relative to the size of the terms; infinite if anything is NaN.
pub fn relative_error(left: &[Estimate], right: &[Estimate]) -> f64 {
    let size = |each: &Estimate| each.value.norm().max(each.terms_squared.sqrt());
    let scale = left.iter().chain(right).map(size).fold(f64::MIN_POSITIVE, f64::max);
    let errors = left.iter().zip(right).map(|(l, r)| (l.value - r.value).norm() / scale);
    errors.map(|error| if error.is_nan() { f64::INFINITY } else { error }).fold(0.0, f64::max)
}

/// The operands on both sides of a call.
pub struct Evidence<'a> {
    pub before: &'a [Buffer],
    pub after: &'a [Buffer],
    pub pivots: &'a [i32],
}

/// How the stored entries stand for a matrix. The characters are BLAS's `uplo` and `diag`.
#[derive(Clone, Copy)]
pub enum Form {
    General,
    Symmetric(char),
    Hermitian(char),
    Triangular(char, char),
}

#[derive(Clone, Copy)]
pub struct View {
    operand: Operand,
    is_after: bool,
    form: Form,
    /// BLAS's `trans`.
    operation: char,
}

pub fn before(operand: Operand) -> View {
    View { operand, is_after: false, form: Form::General, operation: 'N' }
}

pub fn after(operand: Operand) -> View {
    View { is_after: true, ..before(operand) }
}

impl View {
    pub fn read_as(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn op(self, operation: char) -> Self {
        Self { operation, ..self }
    }

    /// The top left corner.
    pub fn corner(self, rows: usize, columns: usize) -> Self {
        Self { operand: Operand { rows, columns, ..self.operand }, ..self }
    }

    fn entry(&self, evidence: &Evidence, i: usize, j: usize) -> Complex64 {
        let buffers = if self.is_after { evidence.after } else { evidence.before };
        let stored = |i, j| buffers[self.operand.index].get(i + j * self.operand.ld);
        let is_outside = |uplo| if uplo == 'U' { i > j } else { i < j };
        match self.form {
            Form::Symmetric(uplo) if is_outside(uplo) => stored(j, i),
            Form::Hermitian(uplo) if is_outside(uplo) => stored(j, i).conj(),
            Form::Hermitian(_) if i == j => stored(i, j).re.into(),
            Form::Triangular(uplo, _) if is_outside(uplo) => Complex64::ZERO,
            Form::Triangular(_, 'U') if i == j => Complex64::ONE,
            _ => stored(i, j),
        }
    }

    fn apply(&self, evidence: &Evidence, x: &[Estimate]) -> Vec<Estimate> {
        let Operand { rows, columns, .. } = self.operand;
        let mut y = vec![Estimate::default(); if self.operation == 'N' { rows } else { columns }];
        for j in 0..columns {
            for i in 0..rows {
                let entry = self.entry(evidence, i, j);
                match self.operation {
                    'N' => y[i] = y[i] + x[j].times(entry),
                    'T' => y[j] = y[j] + x[i].times(entry),
                    _ => y[j] = y[j] + x[i].times(entry.conj()),
                }
            }
        }
        y
    }
}

/// A linear map built from the operands.
pub enum Expression {
    View(View),
    /// A multiple of the identity matrix.
    Scalar(Complex64),
    Sum(Box<[Expression; 2]>),
    Product(Box<[Expression; 2]>),
    /// The P of A = P L U.
    Permutation,
    /// The Q of A = Q R, from the factored matrix and `tau`.
    Reflectors(Operand, Operand),
    /// The diagonal matrix of the values that the call left in a vector.
    Diagonal(Operand),
    /// The rest of a real matrix's eigenvalues, from their imaginary parts: ±b beside the diagonal for each pair.
    Pairs(Operand),
    /// A polynomial of a matrix, with these coefficients from the constant term up.
    Polynomial(View, Operand),
    /// So many terms of a Taylor series, for a function whose derivatives at 0 repeat these four.
    Series(View, [f64; 4], usize),
}

impl Expression {
    pub fn apply(&self, evidence: &Evidence, x: &[Estimate]) -> Vec<Estimate> {
        match self {
            Self::View(view) => view.apply(evidence, x),
            Self::Scalar(factor) => x.iter().map(|each| each.times(*factor)).collect(),
            Self::Sum(terms) => {
                let [left, right] = terms.each_ref().map(|term| term.apply(evidence, x));
                left.into_iter().zip(right).map(|(l, r)| l + r).collect()
            }
            Self::Product(factors) => factors[0].apply(evidence, &factors[1].apply(evidence, x)),
            Self::Permutation => permute(evidence.pivots, x.to_vec()),
            Self::Reflectors(a, tau) => reflect(evidence, *a, *tau, x.to_vec()),
            Self::Diagonal(d) => (0..d.rows).map(|i| x[i].times(after(*d).entry(evidence, i, 0))).collect(),
            Self::Pairs(parts) => (0..parts.rows)
                .map(|i| {
                    let part = after(*parts).entry(evidence, i, 0);
                    let partner = if part.re > 0.0 { i + 1 } else { i.wrapping_sub(1) };
                    x.get(partner).unwrap_or(&x[i]).times(part)
                })
                .collect(),
            Self::Polynomial(a, coefficients) => {
                horner(evidence, a, x, coefficients.rows, |k| (before(*coefficients).entry(evidence, k, 0), 1.0))
            }
            Self::Series(a, derivatives, terms) => {
                horner(evidence, a, x, *terms, |k| (derivatives[k % 4].into(), 1.0 / (k + 1) as f64))
            }
        }
    }
}

/// c₀·x + r₀·A·(c₁·x + r₁·A·(...)), where `term` gives c and r.
fn horner(
    evidence: &Evidence,
    a: &View,
    x: &[Estimate],
    terms: usize,
    term: impl Fn(usize) -> (Complex64, f64),
) -> Vec<Estimate> {
    (0..terms).rev().map(term).fold(vec![Estimate::default(); a.operand.rows], |inner, (coefficient, ratio)| {
        a.apply(evidence, &inner).iter().zip(x).map(|(y, x)| y.times(ratio.into()) + x.times(coefficient)).collect()
    })
}

fn permute(pivots: &[i32], mut x: Vec<Estimate>) -> Vec<Estimate> {
    for (row, &pivot) in pivots.iter().enumerate().rev() {
        match usize::try_from(pivot) {
            Ok(pivot) if (1..=x.len()).contains(&pivot) => x.swap(row, pivot - 1),
            _ => x[row] = Estimate::exact(f64::NAN),
        }
    }
    x
}

fn reflect(evidence: &Evidence, a: Operand, tau: Operand, mut x: Vec<Estimate>) -> Vec<Estimate> {
    let vectors = after(a).read_as(Form::Triangular('L', 'U'));
    for j in (0..tau.rows).rev() {
        let v = |i| vectors.entry(evidence, i, j);
        let projection: Complex64 = (j..a.rows).map(|i| v(i).conj() * x[i].value).sum();
        let step = after(tau).entry(evidence, j, 0) * projection;
        // A reflection keeps lengths, so the size of the terms stays as it is.
        (j..a.rows).for_each(|i| x[i].value -= step * v(i));
    }
    x
}

/// The error in `left = right`, whose sides have at most `columns` columns.
pub fn identity_error(left: &Expression, right: &Expression, evidence: &Evidence, columns: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(u64::MAX);
    let mut entry = || Complex64::from_polar(1.0, std::f64::consts::TAU * random.f64());
    let probe: Vec<Estimate> = (0..columns).map(|_| Estimate::exact(entry())).collect();
    relative_error(&left.apply(evidence, &probe), &right.apply(evidence, &probe))
}

impl From<View> for Expression {
    fn from(view: View) -> Self {
        Self::View(view)
    }
}

impl From<Complex64> for Expression {
    fn from(factor: Complex64) -> Self {
        Self::Scalar(factor)
    }
}

impl<Right: Into<Expression>> Mul<Right> for Expression {
    type Output = Self;

    fn mul(self, right: Right) -> Self {
        Self::Product(Box::new([self, right.into()]))
    }
}

impl<Right: Into<Expression>> Mul<Right> for View {
    type Output = Expression;

    fn mul(self, right: Right) -> Expression {
        Expression::from(self) * right
    }
}

impl<Right: Into<Expression>> Add<Right> for Expression {
    type Output = Self;

    fn add(self, right: Right) -> Self {
        Self::Sum(Box::new([self, right.into()]))
    }
}
