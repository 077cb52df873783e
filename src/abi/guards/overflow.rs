//! Refuses a call with 32-bit integers whose workspace they cannot count. The reference would let the count wrap round.
//!
//! The same routine with 64-bit integers knows the true count. A guard passes a letter for the kind of each argument:
//!
//! | Kind | Argument |
//! |---|---|
//! | `n`, `i`, `o` | The order; any other integer that is read; integers that are written |
//! | `c` | A choice for each of n eigenvalues |
//! | `l` | The length of the workspace before it, which is `s`, `d` or `o` by its type |
//! | `.` | Anything else |

use std::ffi::{CStr, c_char, c_void};

/// No workspace is near 2³¹ while all sizes are smaller than this.
const HARMLESS: i64 = 1 << 12;
/// More than a routine has, and more than a query writes in one array.
const MOST_ARGUMENTS: usize = 40;
const MOST_ANSWERS: usize = 8;

type Wide = unsafe extern "C-unwind" fn(*const *mut c_void);

unsafe extern "C-unwind" {
    fn tenon_xerbla_32(name: *const c_char, position: *const i32, len: usize);
}

/// Whether the call may go on. If not, `xerbla` has been called and `info`, the last argument, is set.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn tenon_guard_fits(
    name: *const c_char,
    kinds: *const c_char,
    arguments: *const *mut c_void,
    wide: Wide,
) -> bool {
    // SAFETY: only guards call this, with two strings and the arguments of a call of the routine that `wide` widens.
    unsafe {
        let kinds = CStr::from_ptr(kinds).to_bytes();
        let arguments = std::slice::from_raw_parts(arguments, kinds.len());
        let is_large = |(kind, argument): (&u8, &*mut c_void)| b"ni".contains(kind) && narrow(*argument) >= HARMLESS;
        let info = if kinds.iter().zip(arguments).any(is_large) { verdict(name, kinds, arguments, wide) } else { 0 };
        if info != 0 {
            *arguments[kinds.len() - 1].cast() = info;
        }
        info == 0
    }
}

/// # Safety
/// `argument` must point to a 32-bit integer.
unsafe fn narrow(argument: *mut c_void) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { *argument.cast::<i32>() }.into()
}

/// Asks `wide` about the workspaces, and returns `info`.
///
/// # Safety
/// As for [`tenon_guard_fits`].
#[cold]
unsafe fn verdict(name: *const c_char, kinds: &[u8], arguments: &[*mut c_void], wide: Wide) -> i32 {
    let place = |kind| kinds.iter().position(|&each| each == kind);
    let mut choices = Vec::new();
    if let Some((choice, order)) = place(b'c').zip(place(b'n')) {
        // SAFETY: the order is an integer.
        let order = unsafe { narrow(arguments[order]) }.max(0) as usize;
        if arguments[choice].is_null() || choices.try_reserve_exact(order).is_err() {
            return 0;
        }
        // SAFETY: the routine reads a choice for each eigenvalue.
        choices.extend((0..order).map(|index| unsafe { narrow(arguments[choice].cast::<i32>().add(index).cast()) }));
    }
    let mut cells = [[0i64; MOST_ANSWERS]; MOST_ARGUMENTS];
    let mut widened = [std::ptr::null_mut(); MOST_ARGUMENTS];
    for (at, cell) in cells.iter_mut().enumerate().take(kinds.len()) {
        cell[0] = match kinds[at] {
            // SAFETY: the routine reads this integer.
            b'n' | b'i' => unsafe { narrow(arguments[at]) },
            b'l' => -1,
            _ => 0,
        };
        widened[at] = match kinds[at] {
            b'.' => arguments[at],
            b'c' => choices.as_mut_ptr().cast(),
            _ => cell.as_mut_ptr().cast(),
        };
    }
    // SAFETY: these are the caller's arguments with wide integers. A query writes only answers.
    unsafe { wide(widened.as_ptr()) };
    // SAFETY: each answer is at the start of its cell, and has the type that its kind names.
    let answer = |at: usize| unsafe {
        match kinds[at] {
            b's' => f64::from(*widened[at].cast::<f32>()),
            b'd' => *widened[at].cast::<f64>(),
            _ => *widened[at].cast::<i64>() as f64,
        }
    };
    match (1..kinds.len()).find(|&at| kinds[at] == b'l' && answer(at - 1) >= f64::from(i32::MAX)) {
        Some(at) => {
            let position = at as i32 + 1;
            // SAFETY: the name is a C string.
            unsafe { tenon_xerbla_32(name, &position, CStr::from_ptr(name).count_bytes()) };
            -position
        }
        // The query has reported any other bad argument.
        None => answer(kinds.len() - 1).min(0.0) as i32,
    }
}
