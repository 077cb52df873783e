//! What the unit tests share: contexts, seeded matrices and naive oracles.

mod wild_databases;

use std::sync::LazyLock;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::context::Context;
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::matrix::{MatMut, MatRef, Matrix, Real, Scalar, Triangular};
use crate::tuning::{Database, Machine, Profile};

/// Calls a generic function once for each of the four scalars.
macro_rules! for_each_scalar {
    ($function:ident($($argument:expr),*)) => {{
        $function::<f32>($($argument),*);
        $function::<f64>($($argument),*);
        $function::<$crate::matrix::C32>($($argument),*);
        $function::<$crate::matrix::C64>($($argument),*);
    }};
}
pub(crate) use for_each_scalar;

/// Thread counts of large machines, among them a prime.
pub const MANY_THREADS: [usize; 4] = [4, 16, 61, 128];

/// A database whose blocks and thresholds are so small that small matrices take the ways of large ones.
pub const TINY_BLOCKS: &str = include_str!("../../tests/data/tiny-blocks.toml");

/// The first machine in the text of a database.
pub fn machine_of(database: &str) -> Machine {
    Database::parse(database).unwrap().machine.remove(0)
}

/// The best instruction set on a modest topology, tuned as `machine` says.
pub fn context_for(machine: &Machine, threads: usize) -> Context {
    Context::new(Isa::best(), Profile::new(Topology::MODEST, machine), threads)
}

/// The same with the defaults, but for some `settings`, such as `parameters.lu.leaf = 2`.
pub fn context_with(settings: &str, threads: usize) -> Context {
    context_for(&machine_of(&format!("format = 2\n[[machine]]\ncpu = 'any'\n{settings}")), threads)
}

/// Each instruction set with default blocks on one thread, then the best with tiny blocks on one and three.
pub fn contexts() -> &'static [Context] {
    static CONTEXTS: LazyLock<Vec<Context>> = LazyLock::new(|| {
        let plain = Isa::available().map(|isa| Context::new(isa, Profile::derived(Topology::MODEST), 1));
        plain.chain([1, 3].map(|threads| context_for(&machine_of(TINY_BLOCKS), threads))).collect()
    });
    &CONTEXTS
}

/// Tiny blocks on each of [`MANY_THREADS`].
pub fn many_threads() -> impl Iterator<Item = crate::context::Ctx<'static>> + Clone {
    MANY_THREADS.into_iter().map(|threads| contexts()[contexts().len() - 1].ctx().with_threads(threads))
}

/// Runs `work` inside a parallel loop, where its own loops get no workers.
pub fn as_if_no_worker_came<R: Send + Sync>(ctx: crate::context::Ctx, work: impl Fn() -> R + Sync) -> R {
    let result = std::sync::OnceLock::new();
    ctx.with_threads(2).together(|member| {
        if member == 0 {
            result.get_or_init(&work);
        }
    });
    result.into_inner().expect("the caller is a member")
}

/// A seeded stream of numbers.
pub struct Random(SplitMix64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }

    fn next(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<Choice: Copy>(&mut self, choices: &[Choice]) -> Choice {
        choices[self.below(choices.len())]
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    /// Parts are uniform in [-1, 1).
    pub fn scalar<T: Scalar>(&mut self) -> T {
        let mut part = || T::Real::from_f64((self.next() >> 11) as f64 / (1u64 << 52) as f64 - 1.0);
        T::from_parts(part(), part())
    }

    pub fn matrix<T: Scalar>(&mut self, rows: usize, cols: usize) -> Matrix<T> {
        Matrix::from_fn(rows, cols, |_, _| self.scalar())
    }

    /// Hermitian and positive definite, with well-conditioned triangles.
    pub fn dominant<T: Scalar>(&mut self, order: usize) -> Matrix<T> {
        let (noise, shrink) = (self.matrix::<T>(order, order), T::Real::from_f64(0.5 / order.max(1) as f64));
        Matrix::from_fn(order, order, |i, j| {
            let diagonal = if i == j { T::ONE + T::ONE } else { T::ZERO };
            (noise.as_ref().get(i, j) + noise.as_ref().get(j, i).conj()).scale(shrink) + diagonal
        })
    }

    /// A copy of `values` in a random layout.
    pub fn operand<T: Scalar>(&mut self, values: MatRef<T>) -> Operand<T> {
        Operand::new(values, self.flip(), self.below(4))
    }
}

/// A matrix stored by rows or by columns inside a border of NaN, which must survive: dropping checks it.
pub struct Operand<T: Scalar> {
    storage: Matrix<T>,
    by_rows: bool,
    border: usize,
}

impl<T: Scalar> Operand<T> {
    pub fn new(values: MatRef<T>, by_rows: bool, border: usize) -> Self {
        let stored = if by_rows { values.transpose() } else { values };
        let storage = Matrix::from_fn(stored.rows() + 2 * border, stored.cols() + 2 * border, |_, _| nan());
        let mut operand = Self { storage, by_rows, border };
        operand.as_mut().copy_from(values);
        operand
    }

    pub fn as_ref(&self) -> MatRef<'_, T> {
        let (all, border) = (self.storage.as_ref(), self.border);
        let inner = all.block(border..all.rows() - border, border..all.cols() - border);
        if self.by_rows { inner.transpose() } else { inner }
    }

    pub fn as_mut(&mut self) -> MatMut<'_, T> {
        let (all, border) = (self.storage.as_mut(), self.border);
        let (rows, cols) = (all.rows(), all.cols());
        let inner = all.into_block(border..rows - border, border..cols - border);
        if self.by_rows { inner.transpose() } else { inner }
    }
}

impl<T: Scalar> Drop for Operand<T> {
    fn drop(&mut self) {
        self.as_mut().fill(nan());
        let all = self.storage.as_ref();
        let intact = (0..all.cols()).all(|col| all.col(col).iter().all(Scalar::is_nan));
        assert!(intact || std::thread::panicking(), "a write outside the operand");
    }
}

pub fn nan<T: Scalar>() -> T {
    let nan = T::Real::from_f64(f64::NAN);
    T::from_parts(nan, nan)
}

pub fn identity<T: Scalar>(order: usize) -> Matrix<T> {
    Matrix::from_fn(order, order, |i, j| if i == j { T::ONE } else { T::ZERO })
}

pub fn dense<T: Scalar>(triangle: Triangular<T>) -> Matrix<T> {
    Matrix::from_fn(triangle.order(), triangle.order(), |i, j| triangle.get(i, j))
}

pub fn product<T: Scalar>(a: MatRef<T>, b: MatRef<T>) -> Matrix<T> {
    assert_eq!(a.cols(), b.rows());
    Matrix::from_fn(a.rows(), b.cols(), |i, j| (0..a.cols()).fold(T::ZERO, |sum, l| sum + a.get(i, l) * b.get(l, j)))
}

/// How much smaller than its terms a whole result may be, by chance.
const CANCELLATION: f64 = 256.0;

/// Asserts that each entry is within `terms` rounding errors of the expected one, or that both are NaN.
///
/// Sums cancel, so an entry below 1 may have the errors of larger terms. How large follows from the largest entry, so
/// that a result of tiny values is held to a tiny bound.
#[track_caller]
pub fn assert_close<T: Scalar>(got: MatRef<T>, expected: MatRef<T>, terms: usize, what: impl std::fmt::Debug) {
    let sizes = (0..expected.cols()).flat_map(|j| (0..expected.rows()).map(move |i| expected.get(i, j).abs1()));
    let largest = sizes.filter(|size| *size <= T::Real::MAX).fold(T::Real::ZERO, Real::max);
    assert_close_at((largest * T::Real::from_f64(CANCELLATION)).min(T::Real::ONE), got, expected, terms, what);
}

/// The same with the errors of terms of size `least_scale`, such as a part of a spectrum has from the matrix's norm.
#[track_caller]
pub fn assert_close_at<T: Scalar>(
    least_scale: T::Real,
    got: MatRef<T>,
    expected: MatRef<T>,
    terms: usize,
    what: impl std::fmt::Debug,
) {
    assert_eq!((got.rows(), got.cols()), (expected.rows(), expected.cols()), "{what:?}");
    for (i, j) in (0..got.cols()).flat_map(|j| (0..got.rows()).map(move |i| (i, j))) {
        let (got, expected) = (got.get(i, j), expected.get(i, j));
        let bound = T::Real::from_f64(2.0 * (terms + 4) as f64) * T::Real::EPSILON * expected.abs1().max(least_scale);
        let agree = (got - expected).abs1() <= bound || (got.is_nan() && expected.is_nan());
        assert!(agree, "{:?} {what:?}: ({i}, {j}) is {got:?}, not {expected:?}", T::PRECISION);
    }
}

#[test]
#[should_panic(expected = "is 2e-30, not 1e-30")]
fn tiny_values_that_differ_are_not_close() {
    let [got, expected] = [2e-30, 1e-30].map(|value| Matrix::from_fn(1, 1, |_, _| value));
    assert_close::<f64>(got.as_ref(), expected.as_ref(), 1000, "tiny");
}
