//! `cel_solver`, and the one-call forms.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard};

use super::callback::{Apply, Callback, Stop, Stoppable};
use super::codes::{natural, phase};
use super::matrix::Matrix;
use super::pointers::{array, array_mut, construct, destroy, given, in_and_out, store};
use super::{CEL_METHOD_CG, CEL_METHOD_GMRES, cel_counter, cel_factors, cel_monitor, cel_options, cel_result};
use crate::abi::process::{context, ctx};
use crate::context::journal;
use crate::machine::log;
use crate::matrix::Scalar;
use crate::sparse::{self, Error, MAX_NEAR_NULL, Outcome, Phase};

/// The lock turns a second user, be it a thread or a callback, into an error.
pub struct Solver<T: Scalar>(Mutex<State<T>>);

struct State<T: Scalar> {
    inner: sparse::Solver<T>,
    stop: Stop,
    monitor: (cel_monitor, *mut c_void),
    history: Vec<f64>,
    /// The seconds of set-up that results have already told of.
    reported_setup: f64,
}

fn state<T: Scalar>(solver: Option<&Solver<T>>) -> Result<MutexGuard<'_, State<T>>, Error> {
    let refusal = |_| Error::BadArgument("the solver is in use, by another thread or around this callback".into());
    given("solver", solver)?.0.try_lock().map_err(refusal)
}

/// What a call that is refused leaves in its result.
fn no_result() -> cel_result {
    cel_result::new(&Outcome::default(), None, None)
}

impl<T: Scalar> State<T> {
    fn new(matrix: &Matrix<T>, options: cel_options) -> Result<Self, Error> {
        let (options, stop) = (options.decode()?, Stop::default());
        let inner = stop.or(sparse::Solver::new(ctx(), matrix.source(&stop)?, options))?;
        Ok(Self { inner, stop, monitor: (None, std::ptr::null_mut()), history: Vec::new(), reported_setup: 0.0 })
    }

    fn update(&mut self, matrix: &Matrix<T>) -> Result<(), Error> {
        let updated = self.inner.update(ctx(), matrix.source(&self.stop)?);
        self.stop.or(updated)
    }

    /// # Safety
    /// The pointers must be as `cel_solver_solve` asks.
    unsafe fn solve(&mut self, b: *const T, x: *mut T, place: *mut cel_result) -> Result<(), Error> {
        let (solver, (monitor, data)) = (&mut self.inner, self.monitor);
        let (rows, setup_before) = (solver.rows(), solver.counters()[Phase::Setup].seconds);
        // SAFETY: the caller's promise.
        let (b, x) = unsafe { in_and_out(("b", b, rows), ("x", x, rows)) }?;
        let mut goes_on = |iteration: usize, residual| {
            // SAFETY: whoever set the monitor promised that it takes this data.
            monitor.is_none_or(|monitor| unsafe { monitor(data, iteration as c_int, residual) } == 0)
        };
        let (outcome, record) = journal::record(|| solver.solve(ctx(), &b, x, &mut goes_on));
        if context().is_verbose() {
            log(format_args!("cel_solve n={rows} iterations={} {record}", outcome.iterations()));
        }
        let setup = solver.counters()[Phase::Setup].seconds;
        let result = cel_result {
            setup_seconds: setup - std::mem::replace(&mut self.reported_setup, setup),
            solve_seconds: record.time.as_secs_f64() - (setup - setup_before),
            ..cel_result::new(&outcome, solver.choice(), solver.format())
        };
        // SAFETY: the caller's promise.
        unsafe { store(place, result) };
        self.history = outcome.history;
        self.stop.or(outcome.error.map_or(Ok(()), Err))
    }
}

entry_points! {
    /// A solver for the values that a square matrix has now. Its first solve builds the preconditioner or the
    /// factors, and later ones use them again. A callback matrix is called twice, to test its symmetry.
    fn cel_solver_create<T>(matrix: *const Matrix<T>, options: *const cel_options, solver: *mut *mut Solver<T>) {
        construct(solver, || {
            let options = options.as_ref().copied().unwrap_or_default();
            State::new(given("matrix", matrix.as_ref())?, options).map(|state| Solver(Mutex::new(state)))
        })
    }

    /// Solves A x = b. The two may be one array, and result may be null. After a failure, x is the last iterate,
    /// or under GMRES the best.
    fn cel_solver_solve<T>(solver: *mut Solver<T>, b: *const T, x: *mut T, result: *mut cel_result) {
        store(result, no_result());
        state(solver.as_ref())?.solve(b, x, result)
    }

    /// Takes the values of a matrix with the same pattern. The format, the method, AMG's coarse grids and the direct
    /// solver's analysis stay.
    fn cel_solver_update<T>(solver: *mut Solver<T>, matrix: *const Matrix<T>) {
        state(solver.as_ref())?.update(given("matrix", matrix.as_ref())?)
    }

    /// Replaces these two options for later solves. Zero is the default.
    fn cel_solver_set_goal<T>(solver: *mut Solver<T>, tolerance: f64, max_iterations: c_int) {
        let goal = cel_options { tolerance, max_iterations, ..cel_options::default() }.decode()?;
        state(solver.as_ref())?.inner.set_goal(goal.tolerance, goal.max_iterations)
    }

    /// Copies up to 32 vectors, one after the other, that the matrix nearly annuls. AMG becomes the default.
    fn cel_solver_set_near_null<T>(solver: *mut Solver<T>, count: c_int, vectors: *const T) {
        let (solver, count) = (&mut state(solver.as_ref())?.inner, natural("count", count)?);
        if count > MAX_NEAR_NULL {
            return Err(Error::BadArgument(format!("count is {count}, past the limit of {MAX_NEAR_NULL} vectors")));
        }
        solver.set_near_null(array("vectors", vectors, count * solver.rows())?)
    }

    /// Preconditions with apply, or with the built-in one again if that is null. Under GMRES it may vary.
    fn cel_solver_set_preconditioner<T>(solver: *mut Solver<T>, apply: Apply<T>, data: *mut c_void) {
        let State { inner, stop, .. } = &mut *state(solver.as_ref())?;
        let callback = apply.map(|apply| Callback::new(apply, data, inner.rows()));
        inner.set_preconditioner(callback.map(|callback| Box::new(Stoppable(callback, stop.clone())) as _))
    }

    /// Calls monitor after each iteration, or no longer if it is null.
    fn cel_solver_set_monitor<T>(solver: *mut Solver<T>, monitor: cel_monitor, data: *mut c_void) {
        state(solver.as_ref()).map(|mut state| state.monitor = (monitor, data))
    }

    /// The last solve's relative residual at the start and after each iteration. Places beyond those get NaN.
    fn cel_solver_history<T>(solver: *const Solver<T>, count: c_int, residuals: *mut f64) {
        let history = &state(solver.as_ref())?.history;
        for (iteration, residual) in array_mut("residuals", residuals, natural("count", count)?)?.iter_mut().enumerate() {
            *residual = history.get(iteration).copied().unwrap_or(f64::NAN);
        }
        Ok(())
    }

    /// The totals of a phase since the solver was made.
    fn cel_solver_counter<T>(solver: *const Solver<T>, which: c_int, counter: *mut cel_counter) {
        array_mut("counter", counter, 1)?[0] = state(solver.as_ref())?.inner.counters()[phase(which)?].into();
        Ok(())
    }

    /// What the direct solver found, if the last solve ended with it. Telling whether the matrix is singular takes a
    /// few more solutions.
    fn cel_solver_factors<T>(solver: *const Solver<T>, factors: *mut cel_factors) {
        let (solver, none) = (&state(solver.as_ref())?.inner, || Error::BadArgument("the solver has no factors".into()));
        let statistics = solver.statistics().ok_or_else(none)?;
        let [positive, negative] = statistics.inertia.map_or([-1; 2], |counts| counts.map(|count| count as i64));
        array_mut("factors", factors, 1)?[0] = cel_factors {
            entries: statistics.factor_entries as i64,
            bytes: (statistics.analysis_bytes + statistics.factorization_bytes) as i64,
            flops: statistics.flops,
            perturbed_pivots: statistics.perturbed_pivots as i64,
            positive,
            negative,
            is_singular: solver.is_singular(ctx()).ok_or(Error::OutOfMemory)?.into(),
        };
        Ok(())
    }

    /// Takes null too.
    fn cel_solver_free<T>(solver: *mut Solver<T>) {
        solver.as_ref().map(|solver| state(Some(solver)).map(drop)).transpose()?;
        destroy(solver)
    }

    /// Solves A x = b by CG in one call, for compressed rows as cel_matrix_from_crs takes them.
    fn cel_cg<T, I>(
        order: I, starts: *const I, columns: *const I, values: *const T, base: I, b: *const T, x: *mut T,
        options: *const cel_options, result: *mut cel_result,
    ) {
        store(result, no_result());
        let options = cel_options { method: CEL_METHOD_CG, ..options.as_ref().copied().unwrap_or_default() };
        State::new(&Matrix::from_crs([order, order, base], (starts, columns, values))?, options)?.solve(b, x, result)
    }

    /// The same by GMRES.
    fn cel_gmres<T, I>(
        order: I, starts: *const I, columns: *const I, values: *const T, base: I, b: *const T, x: *mut T,
        options: *const cel_options, result: *mut cel_result,
    ) {
        store(result, no_result());
        let options = cel_options { method: CEL_METHOD_GMRES, ..options.as_ref().copied().unwrap_or_default() };
        State::new(&Matrix::from_crs([order, order, base], (starts, columns, values))?, options)?.solve(b, x, result)
    }
}
