//! What `tenon.h` declares.

use std::ffi::{c_char, c_int, c_void};

use super::{positive, version};
use crate::abi::process::{context, ctx};
use crate::context::threads::REQUESTS;
use crate::machine::team;

/// The library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn tenon_version() -> *const c_char {
    version::NUMBER.as_ptr().cast()
}

/// The most threads that a call from this thread will use.
#[unsafe(no_mangle)]
pub extern "C" fn tenon_get_num_threads() -> c_int {
    ctx().threads() as c_int
}

/// Sets the most threads that later calls will use. A count below 1 is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn tenon_set_num_threads(threads: c_int) {
    if let Some(threads) = positive(threads) {
        REQUESTS.set_exact(threads);
    }
}

/// Turns the log of calls on standard error on or off. Returns whether it was on.
#[unsafe(no_mangle)]
pub extern "C" fn tenon_set_verbose(verbose: c_int) -> c_int {
    let was_verbose = context().is_verbose();
    context().set_verbose(verbose != 0);
    was_verbose.into()
}

/// Calls work(0, data) here, and work(i, data), for distinct i below `threads`, on those of the
/// library's threads that come before it returns. work(0, data) must be able to finish the job alone.
/// Returns how many threads were invited.
#[unsafe(no_mangle)]
#[allow(clippy::missing_safety_doc, reason = "this text goes into tenon.h, and is the contract")]
pub unsafe extern "C" fn tenon_run_parallel(
    threads: c_int,
    work: unsafe extern "C" fn(thread: c_int, data: *mut c_void),
    data: *mut c_void,
) -> c_int {
    let address = data.expose_provenance();
    // SAFETY: the caller vouches that `work` may be called with `data` from any thread.
    let call = |thread| unsafe { work(thread as c_int, std::ptr::with_exposed_provenance_mut(address)) };
    // The first use of the context tells the team of the program's OpenMP.
    context();
    team::run(positive(threads).unwrap_or(1), &call) as c_int
}
