//! Each thread's mode, status and callback, and the ways in which a mode reports errors.

use std::cell::Cell;
use std::ffi::c_int;
use std::hint::black_box;

use tenon::machine::log;
use tenon_vml::Fault;

use crate::constants::*;
use crate::host;

/// `DefVmlErrorContext`.
#[repr(C)]
pub struct ErrorContext {
    code: c_int,
    index: c_int,
    /// Two arguments and two results.
    reals: [f64; 4],
    name: [u8; 64],
    name_len: c_int,
    imaginaries: [f64; 4],
}

pub type Callback = Option<unsafe extern "C-unwind" fn(*mut ErrorContext) -> c_int>;

thread_local! {
    static MODE: Cell<c_int> = const { Cell::new(VML_HA | VML_ERRMODE_DEFAULT) };
    static STATUS: Cell<c_int> = const { Cell::new(VML_STATUS_OK) };
    static CALLBACK: Cell<Callback> = const { Cell::new(None) };
}

/// The thread's mode, with the fields of `changes` that are not zero.
pub fn mode_with(changes: c_int) -> c_int {
    let fields = [
        VML_ACCURACY_MASK,
        VML_FPUMODE_MASK,
        VML_ERRMODE_MASK,
        VML_NUM_THREADS_OMP_MASK,
        VML_FTZDAZ_MASK,
        VML_TRAP_EXCEPTIONS_MASK,
    ];
    fields
        .into_iter()
        .filter(|field| changes & field != 0)
        .fold(MODE.get(), |mode, field| mode & !field | changes & field)
}

pub fn set_mode(changes: c_int) -> c_int {
    MODE.replace(mode_with(changes))
}

pub fn status() -> c_int {
    STATUS.get()
}

pub fn set_status(status: c_int) -> c_int {
    STATUS.replace(status)
}

pub fn callback() -> Callback {
    CALLBACK.get()
}

pub fn set_callback(callback: Callback) -> Callback {
    CALLBACK.replace(callback)
}

/// Whether `mode` asks for this way of reporting.
fn reports(mode: c_int, way: c_int) -> bool {
    mode & way != 0 && mode & (VML_ERRMODE_IGNORE | VML_ERRMODE_NOERR) == 0
}

/// Hears of each element that has a status.
#[derive(Clone, Copy)]
pub struct Listener<'a> {
    name: &'a str,
    prints: bool,
    callback: Callback,
    /// For the arguments, and for the results.
    is_complex: [bool; 2],
}

impl<'a> Listener<'a> {
    #[inline]
    pub fn new(name: &'a str, mode: c_int, takes_complex: bool, gives_complex: bool) -> Option<Self> {
        let (prints, callback) =
            (reports(mode, VML_ERRMODE_STDERR), callback().filter(|_| reports(mode, VML_ERRMODE_CALLBACK)));
        (prints || callback.is_some()).then_some(Self {
            name,
            prints,
            callback,
            is_complex: [takes_complex, gives_complex],
        })
    }

    /// Gives false if the callback wants the call to end.
    pub fn hear(self, fault: &mut Fault) -> bool {
        if self.prints {
            let what =
                ["", "is outside the domain", "is a singularity", "overflows", "underflows"][fault.status as usize];
            log(format_args!("{}: the element at index {} {what}", self.name, fault.index));
        }
        let Some(callback) = self.callback else { return true };
        let ([a, b, c, d, ..], [r, s]) = (fault.arguments, fault.results);
        let [a1, a2, a1_im, a2_im] = if self.is_complex[0] { [a, c, b, d] } else { [a, b, 0.0, 0.0] };
        let (r2, r1_im) = if self.is_complex[1] { (0.0, s) } else { (s, 0.0) };
        let mut context = ErrorContext {
            code: fault.status as c_int,
            index: fault.index as c_int,
            reals: [a1, a2, r, r2],
            name: std::array::from_fn(|at| self.name.as_bytes().get(at).copied().unwrap_or(0)),
            name_len: self.name.len() as c_int,
            imaginaries: [a1_im, a2_im, r1_im, 0.0],
        };
        // SAFETY: the program installed it, with this signature.
        let answer = unsafe { callback(&mut context) };
        fault.results = [context.reals[2], if self.is_complex[1] { context.imaginaries[2] } else { context.reals[3] }];
        answer == 0
    }
}

/// Reports the status of a whole call.
#[inline]
pub fn announce(mode: c_int, status: c_int) {
    if status == VML_STATUS_OK || mode & VML_ERRMODE_NOERR != 0 {
        return;
    }
    STATUS.set(status);
    // The last two make a quotient that raises the status's exception.
    let (errno, trap, dividend, divisor) = match status {
        VML_STATUS_ERRDOM => (libc::EDOM, VML_TRAP_INVALID, 0.0, 0.0),
        VML_STATUS_SING => (libc::ERANGE, VML_TRAP_DIVBYZERO, 1.0, 0.0),
        VML_STATUS_OVERFLOW => (libc::ERANGE, VML_TRAP_OVERFLOW, f64::MAX, 0.5),
        VML_STATUS_UNDERFLOW => (libc::ERANGE, VML_TRAP_UNDERFLOW, f64::MIN_POSITIVE, f64::MAX),
        _ => (libc::EINVAL, 0, 1.0, 1.0),
    };
    if reports(mode, VML_ERRMODE_ERRNO) {
        // SAFETY: that is this thread's own errno.
        unsafe { *libc::__errno_location() = errno };
    }
    if reports(mode, VML_ERRMODE_EXCEPT) {
        black_box(black_box(dividend) / black_box(divisor));
    }
    if mode & trap != 0 {
        // SAFETY: the program asked for the signal.
        unsafe { libc::raise(libc::SIGFPE) };
    }
}

#[cold]
pub fn refuse(name: &str, mode: c_int, status: c_int, position: usize) {
    announce(mode, status);
    (host::services().report)(name, position as u8);
}
