//! PARDISO's interface to the direct solver. Comments count the entries of `iparm` from zero, as C does.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use tenon::context::Ctx;
use tenon::context::threads::Domain;
use tenon::machine::{log, without_traps, zeroed};
use tenon::matrix::{C32, C64, Real, Scalar, Symmetry};
use tenon::sparse::direct::{Factorization, Form, Goal, Guide, Kind, Stages};
use tenon::sparse::{Csr, Error, MAX_ORDER};

use crate::constants::*;
use crate::handle::Marked;
use crate::host;
use crate::ints::{Int, Ints, slice, slice_mut};

const IS_FILLED: usize = 0;
const PERMUTATION: usize = 4;
const OVERWRITES_B: usize = 5;
const STEPS_TAKEN: usize = 6;
const MOST_STEPS: usize = 7;
const PIVOT_DIGITS: usize = 9;
const SCALING: usize = 10;
const TRANSPOSITION: usize = 11;
const MATCHING: usize = 12;
const PERTURBED_PIVOTS: usize = 13;
/// In KiB: the peak of the analysis, what it keeps, and what the factorization adds.
const MEMORY: [usize; 3] = [14, 15, 16];
const FACTOR_ENTRIES: usize = 17;
const MEGAFLOPS: usize = 18;
const INERTIA: [usize; 2] = [21, 22];
const IS_SINGLE: usize = 27;
const BAD_PIVOT: usize = 29;
const IS_FROM_ZERO: usize = 34;

/// The entries that are not served above a value, and what they would ask for.
const UNSERVED: [(usize, isize, &str); 10] = [
    (3, 0, "iteration with an earlier factorization"),
    (PERMUTATION, 2, "an unknown use of perm"),
    (TRANSPOSITION, 2, "an unknown transposition"),
    (30, 0, "a partial solution"),
    (35, 0, "a Schur complement"),
    (36, 1, "a matrix of blocks"),
    (38, 0, "a low-rank update"),
    (42, 0, "the diagonal of the inverse"),
    (55, 0, "control of the pivots"),
    (59, 1, "factors on disk"),
];

pub struct Call {
    pub pt: *mut c_void,
    pub maxfct: isize,
    pub mnum: isize,
    pub mtype: isize,
    pub phase: isize,
    pub n: Ints,
    pub a: *const c_void,
    pub ia: Ints,
    pub ja: Ints,
    pub perm: Ints,
    pub nrhs: Ints,
    pub iparm: Ints,
    pub msglvl: isize,
    pub b: *mut c_void,
    pub x: *mut c_void,
}

/// The first pointer of `pt` leads to a `Session` of the matrix's scalar.
type Handle = Marked<Box<dyn Any>>;

struct Session<T> {
    mtype: isize,
    order: usize,
    analysis: Box<dyn Factorization<T>>,
    /// Each `mnum` that was factored.
    factored: Vec<(isize, Box<dyn Factorization<T>>)>,
}

/// A code, and the reason to print.
struct Failure(c_int, String);

fn inconsistent(reason: impl Into<String>) -> Failure {
    Failure(PARDISO_INCONSISTENT_INPUT, reason.into())
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::OutOfMemory | Error::TooLarge { .. } => PARDISO_NO_MEMORY,
            Error::NotPositive(_) | Error::NotFiniteRow(_) => PARDISO_ZERO_PIVOT,
            _ => PARDISO_INCONSISTENT_INPUT,
        };
        Self(code, error.to_string())
    }
}

/// # Safety
/// `iparm` must have 64 entries.
unsafe fn set_defaults(mtype: isize, iparm: Ints) {
    let is_unsymmetric = matches!(mtype, 11 | 13);
    let value = |entry| match entry {
        IS_FILLED => 1,
        1 | MOST_STEPS => 2,
        PIVOT_DIGITS if matches!(mtype, 1 | 3 | 11 | 13) => 13,
        PIVOT_DIGITS => 8,
        SCALING | MATCHING => is_unsymmetric.into(),
        FACTOR_ENTRIES | MEGAFLOPS => -1,
        20 => matches!(mtype, -2 | -4 | 6).into(),
        _ => 0,
    };
    // SAFETY: the caller's promise.
    (0..64).for_each(|entry| unsafe { iparm.set(entry, value(entry)) });
}

/// # Safety
/// The caller's promise.
pub unsafe fn initialise(pt: *mut c_void, mtype: isize, iparm: Ints) {
    // SAFETY: the caller's promise.
    unsafe {
        pt.write_bytes(0, 64 * size_of::<usize>());
        set_defaults(mtype, iparm);
    }
}

/// Gives the error code.
///
/// # Safety
/// The caller's promise.
pub unsafe fn run(call: Call) -> isize {
    // SAFETY: the caller's promise.
    let Err(Failure(code, reason)) = without_traps(|| unsafe { call.run() }) else { return 0 };
    // A program may well try a matrix to learn whether it is definite.
    if code != PARDISO_ZERO_PIVOT || call.msglvl > 0 {
        log(format_args!("pardiso: {reason}"));
    }
    code as isize
}

impl Call {
    fn setting(&self, entry: usize) -> isize {
        // SAFETY: only `run` leads here, whose caller promises 64 entries.
        unsafe { self.iparm.get(entry) }
    }

    fn report(&self, entry: usize, value: usize) {
        // SAFETY: as in `setting`.
        unsafe { self.iparm.set(entry, value as isize) }
    }

    fn base(&self) -> isize {
        isize::from(self.setting(IS_FROM_ZERO) == 0)
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn run(&self) -> Result<(), Failure> {
        if self.pt.is_null() || self.iparm.is_null() {
            return Err(inconsistent("pt or iparm is null"));
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.phase < 0 {
                self.release();
                return Ok(());
            } else if self.setting(IS_FILLED) == 0 {
                set_defaults(self.mtype, self.iparm);
            }
            if let Some((entry, _, subject)) = UNSERVED
                .into_iter()
                .find(|&(entry, most, _)| self.setting(entry) > most || (entry == 35 && self.setting(entry) < 0))
            {
                return Err(inconsistent(format!(
                    "iparm({}), counting from 1, asks for {subject}, which Tenon does not serve",
                    entry + 1
                )));
            }
            let (kind, is_complex) = match self.mtype {
                1 | 11 => (Kind::Lu, false),
                3 | 13 => (Kind::Lu, true),
                2 | 4 => (Kind::Cholesky, self.mtype == 4),
                -2 | 6 => (Kind::Ldl(Symmetry::Symmetric), self.mtype == 6),
                -4 => (Kind::Ldl(Symmetry::Hermitian), true),
                other => return Err(inconsistent(format!("{other} is no type of matrix"))),
            };
            match (is_complex, self.setting(IS_SINGLE) == 1) {
                (false, true) => self.phases::<f32>(kind),
                (false, false) => self.phases::<f64>(kind),
                (true, true) => self.phases::<C32>(kind),
                (true, false) => self.phases::<C64>(kind),
            }
        }
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn release(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            Handle::destroy(self.handle());
            self.pt.write_bytes(0, 2 * size_of::<usize>());
        }
    }

    /// The second word of `pt` vouches for the first, since Fortran programs often leave `pt` unset.
    ///
    /// # Safety
    /// The caller's promise.
    unsafe fn handle(&self) -> *mut Handle {
        // SAFETY: the caller's promise.
        let [address, check] = unsafe { self.pt.cast::<[usize; 2]>().read_unaligned() };
        if check == address.rotate_left(17) { address as *mut Handle } else { std::ptr::null_mut() }
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn session<'a, T: Scalar>(&self) -> Result<&'a mut Session<T>, Failure> {
        // SAFETY: the caller's promise.
        let any =
            unsafe { Handle::get_mut(self.handle()) }.ok_or_else(|| inconsistent("the analysis must come first"))?;
        let session = any.downcast_mut::<Session<T>>().filter(|session| session.mtype == self.mtype);
        session.ok_or_else(|| inconsistent("the analysis was made for another type or precision"))
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn phases<T: Scalar>(&self, kind: Kind) -> Result<(), Failure> {
        let [first, last] = match self.phase {
            0 => [0, 0],
            11 | 12 | 13 | 22 | 23 | 33 => [self.phase / 10, self.phase % 10],
            331..=333 => [3, 3],
            other => return Err(inconsistent(format!("{other} is no phase"))),
        };
        if !(1..=self.maxfct).contains(&self.mnum) {
            return Err(inconsistent(format!("mnum is {}, outside 1 to maxfct", self.mnum)));
        }
        let ctx = host::ctx(Domain::Pardiso);
        // SAFETY: the caller's promise.
        unsafe {
            if first == 0 {
                self.session::<T>()
                    .into_iter()
                    .for_each(|session| session.factored.retain(|(number, _)| *number != self.mnum));
                return Ok(());
            }
            let matrix = (first <= 2).then(|| self.matrix::<T>(ctx, kind, last >= 2)).transpose()?.map(Arc::new);
            if let (1, Some(matrix)) = (first, &matrix) {
                self.analyse(ctx, matrix.clone(), kind, last >= 2)?;
            }
            let session = self.session::<T>()?;
            if self.n.is_null() || self.n.get(0) != session.order as isize {
                return Err(inconsistent("n has changed since the analysis"));
            }
            if let Some(matrix) = matrix.filter(|_| last >= 2) {
                self.factor(ctx, session, matrix)?;
            }
            if last == 3 { self.solve(ctx, session) } else { Ok(()) }
        }
    }

    /// The whole matrix, of which a symmetric type gives the upper triangle.
    ///
    /// # Safety
    /// The caller's promise.
    unsafe fn matrix<T: Scalar>(&self, ctx: Ctx, kind: Kind, needs_values: bool) -> Result<Csr<T>, Failure> {
        if self.n.is_null() || self.ia.is_null() || self.ja.is_null() || (needs_values && self.a.is_null()) {
            return Err(inconsistent("n, a, ia or ja is null"));
        }
        // SAFETY: the caller's promise.
        let given = unsafe {
            match self.n.get(0) {
                n if n < 1 || n > MAX_ORDER as isize => {
                    return Err(inconsistent(format!("n is {n}, outside 1 to {MAX_ORDER}")));
                }
                n if self.ia.is_wide => self.read::<i64, T>(ctx, n as usize, needs_values)?,
                n => self.read::<i32, T>(ctx, n as usize, needs_values)?,
            }
        };
        if kind == Kind::Lu {
            return Ok(given);
        } else if let Some(row) =
            (0..given.rows()).find(|&row| given.row(row).0.first().is_some_and(|&col| (col as usize) < row))
        {
            return Err(inconsistent(format!("row {} (counting from 1) has an entry below the diagonal", row + 1)));
        }
        let (transposed, is_hermitian) = (given.transpose(ctx)?, kind != Kind::Ldl(Symmetry::Symmetric));
        let lower = |row: usize| transposed.iter_row(row).take_while(move |&(col, _)| col < row);
        let fill = |row: usize, columns: &mut [u32], values: &mut [T]| {
            let entries = lower(row).map(|(col, value)| (col, value.conj_if(is_hermitian))).chain(given.iter_row(row));
            columns
                .iter_mut()
                .zip(values)
                .zip(entries)
                .for_each(|((col, value), entry)| (*col, *value) = (entry.0 as u32, entry.1));
        };
        Ok(Csr::from_fn(ctx, [given.rows(); 2], |row| lower(row).count() + given.row_len(row), fill)?)
    }

    /// An analysis reads the values only for scaling or matching: otherwise the array may not be there yet.
    ///
    /// # Safety
    /// The caller's promise, and `I` must be its integer.
    unsafe fn read<I: Int + Into<i64>, T: Scalar>(
        &self,
        ctx: Ctx,
        n: usize,
        needs_values: bool,
    ) -> Result<Csr<T>, Error> {
        // SAFETY: the caller's promise.
        unsafe {
            let (starts, base) = (slice(self.ia.start::<I>(), n + 1), self.base() as i64);
            let entries = Csr::<T>::promised_entries(starts, base)?;
            let zeros = (!needs_values && !self.offers_values()).then(|| zeroed(entries)).transpose()?;
            let values = zeros.as_deref().unwrap_or_else(|| slice(self.a.cast(), entries));
            Ok(Csr::from_arrays(ctx, n, (starts, slice(self.ja.start::<I>(), entries), values), base)?.0)
        }
    }

    fn offers_values(&self) -> bool {
        !self.a.is_null() && (self.setting(SCALING) > 0 || self.setting(MATCHING) > 0)
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn analyse<T: Scalar>(
        &self,
        ctx: Ctx,
        matrix: Arc<Csr<T>>,
        kind: Kind,
        has_values: bool,
    ) -> Result<(), Failure> {
        let (order, usage) = (matrix.rows(), self.setting(PERMUTATION));
        if usage > 0 && self.perm.is_null() {
            return Err(inconsistent("perm is null"));
        }
        // SAFETY: the caller's promise.
        let given = (0..if usage == 1 { order } else { 0 })
            .map(|step| (unsafe { self.perm.get(step) } - self.base()).try_into());
        let given: Vec<u32> = given.map(|unknown| unknown.unwrap_or(u32::MAX)).collect();
        let mut sorted = given.clone();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..given.len() as u32) {
            return Err(inconsistent("perm is no permutation"));
        }
        let guide = match usage {
            1 => Guide::Order(&given),
            _ if (has_values || self.offers_values()) && matrix.check_finite().is_ok() => Guide::Values,
            _ => Guide::Pattern,
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.release();
            let analysis = (host::services().routines::<T>().analyse)(ctx, matrix, kind, guide)?;
            if usage == 2 {
                analysis
                    .order()
                    .iter()
                    .enumerate()
                    .for_each(|(step, &unknown)| self.perm.set(step, unknown as isize + self.base()));
            }
            self.describe(&*analysis);
            let address =
                Handle::create(Box::new(Session { mtype: self.mtype, order, analysis, factored: Vec::new() })) as usize;
            self.pt.cast::<[usize; 2]>().write_unaligned([address, address.rotate_left(17)]);
        }
        Ok(())
    }

    fn describe<T>(&self, solver: &dyn Factorization<T>) {
        let figures = solver.statistics();
        let bytes = [figures.analysis_bytes, figures.analysis_bytes, figures.factorization_bytes];
        MEMORY.into_iter().zip(bytes).for_each(|(entry, bytes)| self.report(entry, bytes.div_ceil(1024)));
        for (entry, value) in [(FACTOR_ENTRIES, figures.factor_entries), (MEGAFLOPS, (figures.flops / 1e6) as usize)] {
            if self.setting(entry) != 0 {
                self.report(entry, value);
            }
        }
        self.report(PERTURBED_PIVOTS, figures.perturbed_pivots);
        INERTIA
            .into_iter()
            .zip(figures.inertia.unwrap_or_default())
            .for_each(|(entry, count)| self.report(entry, count));
        if self.msglvl > 0 {
            log(format_args!("pardiso: {figures:?}"));
        }
    }

    fn factor<T: Scalar>(&self, ctx: Ctx, session: &mut Session<T>, matrix: Arc<Csr<T>>) -> Result<(), Failure> {
        let earlier = session.factored.iter().position(|(number, _)| *number == self.mnum);
        let mut solver = earlier.map_or_else(|| session.analysis.unfactored(), |at| session.factored.swap_remove(at).1);
        // Programs that leave the entry at zero do not mean to replace every pivot under 1.
        let digits = Some(self.setting(PIVOT_DIGITS)).filter(|&digits| digits > 0).unwrap_or(13);
        let outcome = solver.factor(ctx, matrix, 10f64.powi(-(digits.min(300) as i32)));
        self.report(BAD_PIVOT, if let Err(Error::NotPositive(row)) = outcome { row + 1 } else { 0 });
        outcome?;
        self.describe(&*solver);
        session.factored.push((self.mnum, solver));
        Ok(())
    }

    /// # Safety
    /// The caller's promise.
    unsafe fn solve<T: Scalar>(&self, ctx: Ctx, session: &Session<T>) -> Result<(), Failure> {
        let solver = session.factored.iter().find(|(number, _)| *number == self.mnum);
        let (_, solver) = solver.ok_or_else(|| inconsistent("the factorization must come before the solution"))?;
        // SAFETY: the caller's promise.
        let count =
            (!self.nrhs.is_null()).then(|| unsafe { self.nrhs.get(0) }).and_then(|count| usize::try_from(count).ok());
        let len = session.order * count.ok_or_else(|| inconsistent("nrhs is negative"))?;
        let target = if self.setting(OVERWRITES_B) == 1 { self.b } else { self.x };
        if len > 0 && (self.b.is_null() || target.is_null()) {
            return Err(inconsistent("b or x is null"));
        }
        let mut copy = zeroed(if target == self.b { len } else { 0 }).map_err(Error::from)?;
        // SAFETY: the caller's promise. Where the two are one array, the right-hand sides are read from a copy.
        let (b, x) = unsafe {
            let copied = copy.len();
            copy.copy_from_slice(slice(self.b.cast::<T>(), copied));
            (if target == self.b { &copy } else { slice(self.b.cast(), len) }, slice_mut(target.cast(), len))
        };
        let form = [Form::Plain, Form::Adjoint, Form::Transposed][self.setting(TRANSPOSITION).max(0) as usize];
        if self.phase > 330 {
            x.copy_from_slice(b);
            let stages =
                Stages { forward: self.phase == 331, diagonal: self.phase == 332, backward: self.phase == 333 };
            return Ok(solver.substitute(ctx, form, x, stages)?);
        }
        // More steps than were asked for are taken only while the answer is poor.
        let goal = Goal {
            roundings: if self.setting(MOST_STEPS) == 0 { 1e3 } else { 8.0 },
            most_steps: self.setting(MOST_STEPS).unsigned_abs().max(10),
        };
        let refinement = solver.solve(ctx, form, x, b, goal)?;
        self.report(STEPS_TAKEN, refinement.steps);
        if refinement.backward_error > T::Real::EPSILON.to_f64().sqrt() {
            return Err(Failure(
                PARDISO_ZERO_PIVOT,
                format!("the solution has a backward error of {:.1e}", refinement.backward_error),
            ));
        }
        Ok(())
    }
}
