//! What `cel_mpi.h` declares.

use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::ffi::{c_int, c_void};
use std::time::Instant;

use tenon::abi::cel::{CEL_BAD_ARGUMENT, cel_counter, cel_monitor, cel_options, cel_result, status_of};
use tenon::matrix::Real;
use tenon::sparse::{Counter, Csr, MAX_NEAR_NULL, Monitor, Outcome, Phase, check_shape};

use super::{Group, Slot, array, array_mut, construct, given, natural};
use crate::error::{BAD_ARGUMENT, Error, Result};
use crate::host;
use crate::memory::try_zeros;
use crate::sparse::{Exchange, PHASES, SpreadSolver, Spreading, Summing, Timing};

impl From<tenon::sparse::Error> for Error {
    fn from(error: tenon::sparse::Error) -> Self {
        Self::new(status_of(&error), error)
    }
}

/// Gives the statuses of `cel.h`.
fn status(call: impl FnOnce() -> Result<()>) -> c_int {
    Some(super::status(call)).filter(|&code| code != BAD_ARGUMENT).unwrap_or(CEL_BAD_ARGUMENT)
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct CSpreading {
    halo: c_int,
    reduction: c_int,
    ranks_per_master: c_int,
    schwarz: c_int,
    overlap: c_int,
}

/// Codes count from 1, and 0 leaves the choice open.
fn chosen<Choice: Copy>(name: &str, all: &[Choice], code: c_int) -> Result<Option<Choice>> {
    let choice = (1..).zip(all).find(|&(own, _)| own == code).map(|(_, &choice)| choice);
    let unknown = || Error::argument(format_args!("{name} is {code}, and must be from 0 to {}", all.len()));
    (code != 0).then(|| choice.ok_or_else(unknown)).transpose()
}

impl CSpreading {
    fn decode(self) -> Result<Spreading> {
        let count = |name, value, for_minus_one| match value {
            -1 => Ok(for_minus_one),
            0 => Ok(1),
            _ => natural(name, value),
        };
        Ok(Spreading {
            halo: chosen("halo", &Exchange::ALL, self.halo)?,
            summing: chosen("reduction", &[Summing::Blocking, Summing::NonBlocking], self.reduction)?,
            ranks_per_master: count("ranks_per_master", self.ranks_per_master, usize::MAX)?,
            schwarz: chosen("schwarz", &[Timing::Sync, Timing::Async], self.schwarz)?,
            overlap: count("overlap", self.overlap, 0)?,
        })
    }
}

/// A [`SpreadSolver`] of either precision.
trait AnySolver: Any {
    fn counters(&self) -> Vec<[Counter; PHASES]>;
}

impl<T: Real> AnySolver for SpreadSolver<T> {
    fn counters(&self) -> Vec<[Counter; PHASES]> {
        self.counters()
    }
}

struct State {
    group: Group,
    solver: Box<dyn AnySolver>,
    monitor: (cel_monitor, *mut c_void),
    history: Vec<f64>,
    /// The seconds of set-up that results have already told of.
    reported_setup: f64,
    halo: c_int,
    masters: c_int,
}

/// The cell turns a call from a monitor into an error.
type Handle = RefCell<State>;

fn state(handle: Option<&Handle>) -> Result<RefMut<'_, State>> {
    given("solver", handle)?.try_borrow_mut().map_err(|_| Error::argument("a monitor must not call its solver"))
}

fn in_precision<T: Real>(solver: &mut dyn AnySolver) -> Result<&mut SpreadSolver<T>> {
    (solver as &mut dyn Any).downcast_mut().ok_or_else(|| Error::argument("the solver has the other precision"))
}

/// Compressed rows: the starts, the columns and the values.
type Arrays<T, I> = (*const I, *const I, *const T);

/// # Safety
/// The arrays must be as `cel_mpi_solver_create` asks.
unsafe fn copy_rows<T: Real, I: Copy + Into<i64> + Sync>(
    group: &Group,
    [rows, base]: [i64; 2],
    (starts, columns, values): Arrays<T, I>,
) -> Result<Csr<T>> {
    let rows = group.agree(natural("rows", rows))?;
    let order = group.gather_all(&[rows]).into_iter().fold(0, usize::saturating_add);
    check_shape(order, order)?;
    let copy = || {
        if !(0..=1).contains(&base) {
            return Err(Error::argument(format_args!("base is {base}, and must be 0 or 1")));
        } else if rows == 0 {
            return Ok(Csr::from_fn(host::ctx(), [0, order], |_| 0, |_, _, _| {})?);
        }
        // SAFETY: by the contract above.
        let arrays = unsafe {
            let starts = array("starts", starts, rows + 1)?;
            let count = Csr::<T>::promised_entries(starts, base)?;
            (starts, array("columns", columns, count)?, array("values", values, count)?)
        };
        Ok(Csr::from_arrays(host::ctx(), order, arrays, base)?.0)
    };
    group.agree(copy())
}

impl State {
    fn new<T: Real>(group: &Group, rows: Csr<T>, options: cel_options, spreading: CSpreading) -> Result<Self> {
        let (options, spreading) = (group.agree(options.decode())?, group.agree(spreading.decode())?);
        let solver = SpreadSolver::new(group, rows, options, spreading)?;
        let mut choices = solver.choices().map_or([0; 2], |choices| [choices.halo as usize + 1, choices.masters]);
        group.broadcast(&mut choices, 0).wait();
        let ([halo, masters], monitor) = (choices.map(|number| number as c_int), (None, std::ptr::null_mut()));
        let (group, solver) = (group.clone(), Box::new(solver));
        Ok(Self { group, solver, monitor, history: Vec::new(), reported_setup: 0.0, halo, masters })
    }

    /// # Safety
    /// Each vector must be null, or have this rank's rows.
    unsafe fn solve<T: Real>(&mut self, b: *const T, x: *mut T, result: &mut cel_result) -> Result<()> {
        let (group, (monitor, data)) = (&self.group, self.monitor);
        let solver = group.agree(in_precision::<T>(&mut *self.solver))?;
        let (rows, start, setup_before) = (solver.rows(), Instant::now(), solver.setup_seconds());
        // SAFETY: by the contract above. The two may overlap, so b is copied before x becomes a slice.
        let decode = || unsafe {
            let mut copy = try_zeros(rows)?;
            copy.copy_from_slice(array("b", b, rows)?);
            Ok::<_, Error>((copy, array_mut("x", x, rows)?))
        };
        let (b, x) = group.agree(decode())?;
        let goes_on: Monitor = &mut |iteration, residual| {
            // SAFETY: whoever set the monitor promised that it takes this data.
            monitor.is_none_or(|monitor| unsafe { monitor(data, iteration as c_int, residual) } == 0)
        };
        let outcome = solver.solve(&b, x, monitor.is_some().then_some(goes_on));

        let (setup, choices) = (solver.setup_seconds(), solver.choices());
        let mut times = [setup - self.reported_setup, start.elapsed().as_secs_f64() - (setup - setup_before)];
        let mut codes = choices.map_or([0; 3], |choices| {
            let (method, precond) = (choices.method.map(|it| it as usize), choices.precond.map(|it| it as usize));
            [method, precond, Some(choices.format as usize)].map(|index| index.map_or(0, |index| index + 1))
        });
        drop([group.broadcast(&mut times, 0), group.broadcast(&mut codes, 0)]);
        let ([method, precond, format], [setup_seconds, solve_seconds]) = (codes.map(|code| code as c_int), times);
        let ending = cel_result::new(&outcome, None, None);
        *result = cel_result { method, precond, format, setup_seconds, solve_seconds, ..ending };
        (self.history, self.reported_setup) = (outcome.history, setup);
        outcome.error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// # Safety
    /// `vectors` must be null, or have this rank's rows of `count` vectors.
    unsafe fn set_near_null<T: Real>(&mut self, count: c_int, vectors: *const T) -> Result<()> {
        let solver = self.group.agree(in_precision::<T>(&mut *self.solver))?;
        let count = self.group.agree(natural("count", count))?;
        // SAFETY: by the contract above. The solver refuses a count past its limit.
        let vectors = unsafe { array("vectors", vectors, count.min(MAX_NEAR_NULL) * solver.rows()) };
        Ok(solver.set_near_null(count, self.group.agree(vectors)?)?)
    }
}

macro_rules! in_each_precision {
    ($($real:ty: $solve:ident, $set_near_null:ident, [$($create:ident: $index:ty),*];)*) => {$(
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $create(
                group: Option<&Group>, rows: $index, starts: *const $index, columns: *const $index,
                values: *const $real, base: $index, options: Option<&cel_options>, spreading: Option<&CSpreading>,
                slot: Slot<Handle>,
            ) -> c_int {
                let (options, spreading) = (options.copied().unwrap_or_default(), spreading.copied().unwrap_or_default());
                status(|| {
                    let group = given("group", group)?;
                    construct(group, slot, || {
                        // SAFETY: by the header's contract.
                        let rows = unsafe { copy_rows(group, [rows, base].map(i64::from), (starts, columns, values)) }?;
                        State::new(group, rows, options, spreading).map(RefCell::new)
                    })
                })
            }
        )*

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $solve(
            handle: Option<&Handle>, b: *const $real, x: *mut $real, place: Option<&mut cel_result>,
        ) -> c_int {
            let mut result = cel_result::new(&Outcome::default(), None, None);
            // SAFETY: by the header's contract.
            let code = status(|| unsafe { state(handle)?.solve(b, x, &mut result) });
            place.into_iter().for_each(|place| *place = result);
            code
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $set_near_null(handle: Option<&Handle>, count: c_int, vectors: *const $real) -> c_int {
            // SAFETY: by the header's contract.
            status(|| unsafe { state(handle)?.set_near_null(count, vectors) })
        }
    )*};
}

in_each_precision! {
    f64: cel_mpi_solver_solve, cel_mpi_solver_set_near_null,
        [cel_mpi_solver_create: i32, cel_mpi_solver_create_64: i64];
    f32: cel_mpi_solver_solve_f, cel_mpi_solver_set_near_null_f,
        [cel_mpi_solver_create_f: i32, cel_mpi_solver_create_f_64: i64];
}

#[unsafe(no_mangle)]
extern "C" fn cel_mpi_solver_set_monitor(handle: Option<&Handle>, monitor: cel_monitor, data: *mut c_void) -> c_int {
    status(|| state(handle).map(|mut state| state.monitor = (monitor, data)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cel_mpi_solver_history(handle: Option<&Handle>, count: c_int, residuals: *mut f64) -> c_int {
    status(|| {
        // SAFETY: by the header's contract.
        let (state, residuals) =
            (state(handle)?, unsafe { array_mut("residuals", residuals, natural("count", count)?) }?);
        residuals.fill(f64::NAN);
        residuals.iter_mut().zip(&state.history).for_each(|(place, &residual)| *place = residual);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cel_mpi_solver_counters(handle: Option<&Handle>, phase: c_int, out: *mut cel_counter) -> c_int {
    status(|| {
        let State { group, solver, .. } = &*state(handle)?;
        let unknown = || Error::argument(format_args!("phase is {phase}, and must be from 0 to {}", Phase::ALL.len()));
        let phase = usize::try_from(phase).ok().filter(|&phase| phase < PHASES).ok_or_else(unknown);
        // SAFETY: by the header's contract.
        let (phase, out) = (group.agree(phase)?, group.agree(unsafe { array_mut("counters", out, group.size()) })?);
        out.iter_mut().zip(solver.counters()).for_each(|(place, rank)| *place = rank[phase].into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cel_mpi_solver_choices(
    handle: Option<&Handle>,
    halo: Option<&mut c_int>,
    masters: Option<&mut c_int>,
) -> c_int {
    status(|| {
        let state = state(handle)?;
        halo.into_iter().for_each(|halo| *halo = state.halo);
        masters.into_iter().for_each(|masters| *masters = state.masters);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cel_mpi_solver_free(handle: *mut Handle) -> c_int {
    // SAFETY: the handle is null or a box of ours, and the check shows that no call is using it.
    status(|| unsafe {
        if !handle.is_null() {
            drop(state(handle.as_ref())?);
            drop(Box::from_raw(handle));
        }
        Ok(())
    })
}
