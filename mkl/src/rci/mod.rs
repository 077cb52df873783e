//! Solvers by reverse communication: they return to the caller for each product and each test.
//!
//! All their state is in the caller's `ipar`, `dpar` and `tmp`, whose entries count from zero here.

mod cg;
mod gmres;

use tenon::context::threads::Domain;
use tenon::sparse::pass;

pub use self::cg::{cg, initialise_cg};
pub use self::gmres::{gmres, gmres_solution, initialise_gmres};
use crate::host;
use crate::ints::{Ints, slice_mut};

const ITERATIONS: usize = 3;
const MOST_ITERATIONS: usize = 4;
const TESTS_ITERATIONS: usize = 7;
const TESTS_RESIDUAL: usize = 8;
const ASKS_CALLER: usize = 9;
const IS_PRECONDITIONED: usize = 10;
/// Where the solver goes on at its next call.
const STAGE: usize = 100;

const RELATIVE_TOLERANCE: usize = 0;
const ABSOLUTE_TOLERANCE: usize = 1;
const FIRST_RESIDUAL: usize = 2;
const TOLERANCE: usize = 3;
const RESIDUAL: usize = 4;
const EARLIER_RESIDUAL: usize = 5;

// The requests.
const DONE: isize = 0;
const MULTIPLY: isize = 1;
const TEST: isize = 2;
const PRECONDITION: isize = 3;
const OUT_OF_ITERATIONS: isize = -1;
const BAD_SETTINGS: isize = -1100;
const BAD_SIZE: isize = -10000;

pub struct Settings<'a> {
    integers: Ints,
    reals: &'a mut [f64],
}

impl Settings<'_> {
    /// # Safety
    /// Each must have 128 entries, and `ipar` one more for each of several right-hand sides.
    pub unsafe fn new(ipar: Ints, dpar: *mut f64) -> Self {
        // SAFETY: the caller's promise.
        Self { integers: ipar, reals: unsafe { slice_mut(dpar, 128) } }
    }

    fn get(&self, entry: usize) -> isize {
        // SAFETY: the promise of `new`.
        unsafe { self.integers.get(entry) }
    }

    fn set(&mut self, entry: usize, value: isize) {
        // SAFETY: the promise of `new`.
        unsafe { self.integers.set(entry, value) }
    }

    fn is(&self, entry: usize) -> bool {
        self.get(entry) != 0
    }

    /// Gives the request.
    fn initialise(&mut self, n: isize) -> isize {
        let start = [n, 6, 1, 0, n.min(150), 1, 1, 1, 0, 1];
        (0..128).for_each(|entry| self.set(entry, start.get(entry).copied().unwrap_or(0)));
        self.reals.fill(0.0);
        self.reals[RELATIVE_TOLERANCE] = 1e-6;
        if n > 0 { DONE } else { BAD_SIZE }
    }

    /// Makes a request, after which the solver goes on at `stage`.
    fn ask(&mut self, request: isize, stage: isize) -> isize {
        self.set(STAGE, stage);
        request
    }

    fn begin(&mut self, residual: f64) {
        self.reals[FIRST_RESIDUAL] = residual;
        // NumPy stores a tolerance of None as NaN.
        self.reals[TOLERANCE] =
            self.reals[RELATIVE_TOLERANCE].max(0.0) * residual + self.reals[ABSOLUTE_TOLERANCE].max(0.0);
        self.reals[RESIDUAL] = residual;
    }

    fn count_iteration(&mut self, residual: f64) {
        self.set(ITERATIONS, self.get(ITERATIONS) + 1);
        self.reals[EARLIER_RESIDUAL] = std::mem::replace(&mut self.reals[RESIDUAL], residual);
    }

    /// The last request, if the solver's own tests say that it is time for one.
    fn verdict(&self) -> Option<isize> {
        if self.reals[RESIDUAL] == 0.0 || (self.is(TESTS_RESIDUAL) && self.reals[RESIDUAL] <= self.reals[TOLERANCE]) {
            return Some(DONE);
        }
        let is_over = self.is(TESTS_ITERATIONS) && self.get(ITERATIONS) >= self.get(MOST_ITERATIONS);
        is_over.then_some(if self.is(TESTS_RESIDUAL) { OUT_OF_ITERATIONS } else { DONE })
    }

    fn can_stop(&self) -> bool {
        self.is(TESTS_ITERATIONS) || self.is(TESTS_RESIDUAL) || self.is(ASKS_CALLER)
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn check(n: isize, request: Ints, ipar: Ints, dpar: *mut f64) {
    // SAFETY: the caller's promise.
    unsafe {
        let settings = Settings::new(ipar, dpar);
        let is_sound = n > 0
            && settings.get(0) == n
            && settings.can_stop()
            && settings.reals[..2].iter().all(|&tolerance| tolerance >= 0.0 || tolerance.is_nan());
        request.set(0, if is_sound { DONE } else { BAD_SETTINGS });
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    pass::dots(host::ctx_for(Domain::Blas, 2 * size_of_val(x)), [(x, y)])[0]
}

/// y = keep y + factor x
fn combine(y: &mut [f64], keep: f64, factor: f64, x: &[f64]) {
    pass::update(host::ctx_for(Domain::Blas, 2 * size_of_val(x)), y, [x], |y, [x]| keep * y + factor * x);
}
