//! Each thread's last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use super::{CEL_SUCCESS, status_of};
use crate::machine::without_traps;
use crate::sparse::Error;

thread_local! {
    /// The message, and the row from 1.
    static LAST: RefCell<(CString, c_int)> = RefCell::default();
}

pub fn status(call: impl FnOnce() -> Result<(), Error>) -> c_int {
    without_traps(call).map_or_else(remember, |()| CEL_SUCCESS)
}

#[cold]
fn remember(error: Error) -> c_int {
    let message = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // A call from an exit handler may outlive the thread's storage.
    let _ = LAST.try_with(|last| last.replace((message, error.row().map_or(0, |row| row as c_int + 1))));
    status_of(&error)
}

/// Why this thread's last call that failed did so. The text lasts until the next failure.
#[unsafe(no_mangle)]
pub extern "C" fn cel_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().0.as_ptr()).unwrap_or(c"".as_ptr())
}

/// The row of that failure's zero diagonal, zero pivot or NaN, counted from 1; otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn cel_last_error_row() -> c_int {
    LAST.try_with(|last| last.borrow().1).unwrap_or(0)
}
