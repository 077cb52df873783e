//! Keeps the reference's counts of workspace true. It may answer 0, round an answer down in single precision, or let it
//! wrap round in 32 bits. The same routine with 64-bit integers knows the true count.
//!
//! | Kind | Argument |
//! |---|---|
//! | `n`, `i`, `o` | The order; any other integer that is read; integers that a query does not read. `info` is the last. |
//! | `c` | A choice for each of n eigenvalues |
//! | `l` | The length of the workspace before it, which is `s`, `d` or `o` by its type |
//! | `.` | Anything else |

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::abi::declare::Ints;

/// No workspace is near 2³¹ while all sizes are smaller than this.
const HARMLESS: isize = 1 << 12;
/// The longest workspace that both a 32-bit integer and a single-precision number can state.
const LONGEST: f64 = ((1u32 << 31) - 128) as f64;
/// More than a routine has, and more than a query writes in one array.
const MOST_ARGUMENTS: usize = 40;
const MOST_ANSWERS: usize = 8;

/// Calls the routine with 64-bit integers.
type Wide = unsafe extern "C-unwind" fn(*const *mut c_void);

unsafe extern "C-unwind" {
    fn tenon_xerbla_32(name: *const c_char, position: *const i32, len: usize);
}

/// Whether 32 bits can count the workspaces. If not, `xerbla` has been called and `info` is set.
///
/// # Safety
/// Only a guard from `build/guards.rs` may call it, with the arguments of the routine that it guards.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tenon_guard_fits(
    name: *const c_char,
    kinds: *const c_char,
    arguments: *const *mut c_void,
    wide: Wide,
) -> bool {
    // SAFETY: only guards call this.
    let call = unsafe { Guarded::new(kinds, 32, arguments) };
    let info = match call.is_large().then(|| call.true_answers(wide)).flatten() {
        None => 0,
        Some(Err(info)) => info,
        Some(Ok(answers)) => call.workspaces().find(|&at| answers[at] > LONGEST).map_or(0, |at| {
            let position = at as i32 + 2;
            // SAFETY: the name is a C string.
            unsafe { tenon_xerbla_32(name, &position, CStr::from_ptr(name).count_bytes()) };
            -position as isize
        }),
    };
    call.info().set(0, info);
    info == 0
}

/// Raises the answers of a query that has just been made. `wide` is null if the call's integers are wide already.
///
/// # Safety
/// Only a guard from `build/guards.rs` may call it, with the arguments of the routine that it guards.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tenon_guard_amends(
    kinds: *const c_char,
    arguments: *const *mut c_void,
    wide: Option<Wide>,
) {
    // SAFETY: only guards call this.
    let call = unsafe { Guarded::new(kinds, if wide.is_some() { 32 } else { 64 }, arguments) };
    if call.info().get(0) != 0 {
        return;
    }
    let answers = match wide.filter(|_| call.is_large()).and_then(|wide| call.true_answers(wide)) {
        Some(Err(info)) => return call.info().set(0, info),
        answers => answers.and_then(Result::ok),
    };
    for at in call.workspaces().filter(|&at| !call.arguments[at].is_null()) {
        call.set_answer(at, answers.map_or(call.answer(at), |answers| answers[at].min(LONGEST)).max(1.0));
    }
}

struct Guarded<'a> {
    kinds: &'a [u8],
    arguments: &'a [*mut c_void],
    width: c_int,
}

impl Guarded<'_> {
    /// # Safety
    /// There must be an argument of each kind, which keeps to LAPACK's contract while the result lives.
    unsafe fn new(kinds: *const c_char, width: c_int, arguments: *const *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let kinds = CStr::from_ptr(kinds).to_bytes();
            Self { kinds, arguments: std::slice::from_raw_parts(arguments, kinds.len()), width }
        }
    }

    fn places(&self, kinds: &[u8]) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|&at| kinds.contains(&self.kinds[at]))
    }

    fn workspaces(&self) -> impl Iterator<Item = usize> {
        self.places(b"l").map(|length| length - 1)
    }

    fn integers(&self, at: usize) -> Ints {
        Ints::of_width(self.arguments[at], self.width)
    }

    fn info(&self) -> Ints {
        self.integers(self.kinds.len() - 1)
    }

    fn is_large(&self) -> bool {
        self.places(b"ni").any(|at| self.integers(at).get(0) >= HARMLESS)
    }

    /// Above 2²⁴, the nearest number in single precision may be too little. The next one never is.
    fn answer(&self, at: usize) -> f64 {
        match self.kinds[at] {
            // SAFETY: a workspace has at least one entry, of the type that its kind names.
            b's' => match unsafe { *self.arguments[at].cast::<f32>() } {
                answer if answer >= 2.0 / f32::EPSILON => answer.next_up().into(),
                answer => answer.into(),
            },
            // SAFETY: the same.
            b'd' => unsafe { *self.arguments[at].cast::<f64>() },
            _ => self.integers(at).get(0) as f64,
        }
    }

    fn set_answer(&self, at: usize, answer: f64) {
        match self.kinds[at] {
            // SAFETY: a workspace has at least one entry, of the type that its kind names.
            b's' => unsafe { *self.arguments[at].cast() = answer as f32 },
            // SAFETY: the same.
            b'd' => unsafe { *self.arguments[at].cast() = answer },
            _ => self.integers(at).set(0, answer as isize),
        }
    }

    /// The answer of `wide` at the place of each workspace, or the `info` that it has reported. `None` without memory.
    #[cold]
    fn true_answers(&self, wide: Wide) -> Option<Result<[f64; MOST_ARGUMENTS], isize>> {
        let mut choices = Vec::new();
        if let Some((choice, order)) = self.places(b"c").zip(self.places(b"n")).next() {
            let order = self.integers(order).get(0).max(0) as usize;
            choices.try_reserve_exact(order).ok().filter(|()| !self.arguments[choice].is_null())?;
            choices.extend((0..order).map(|index| self.integers(choice).get(index) as i64));
        }
        let is_query = self.places(b"l").any(|at| self.integers(at).get(0) < 0);
        let mut cells = [[0i64; MOST_ANSWERS]; MOST_ARGUMENTS];
        let mut widened = [std::ptr::null_mut(); MOST_ARGUMENTS];
        for (at, cell) in cells.iter_mut().enumerate().take(self.kinds.len()) {
            cell[0] = match self.kinds[at] {
                b'l' if !is_query => -1,
                b'l' | b'n' | b'i' => self.integers(at).get(0) as i64,
                _ => 0,
            };
            widened[at] = match self.kinds[at] {
                b'.' => self.arguments[at],
                b'c' => choices.as_mut_ptr().cast(),
                _ => cell.as_mut_ptr().cast(),
            };
        }
        // SAFETY: these are the caller's arguments with wide integers. A query writes only answers.
        unsafe { wide(widened.as_ptr()) };
        let (query, mut answers) =
            (Guarded { kinds: self.kinds, arguments: &widened, width: 64 }, [0.0; MOST_ARGUMENTS]);
        query.workspaces().for_each(|at| answers[at] = query.answer(at));
        Some(if query.info().get(0) < 0 { Err(query.info().get(0)) } else { Ok(answers) })
    }
}
