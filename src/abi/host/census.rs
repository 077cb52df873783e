//! Tells `tenon run --summary` which binaries a process has loaded, so that it can look for other BLAS in them.

use super::objects::with_objects;
use crate::context::tally::{self, Tally};

/// A program may load more after its first call, and one that keeps its own BLAS makes no call.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = report_binaries;

/// Runs at the first call as well as at exit, which `_exit` and fatal signals skip.
pub extern "C" fn report_binaries() {
    if let Some(table) = std::env::var_os(tally::VARIABLE) {
        let titles = with_objects(|objects| objects.iter().map(|object| object.title()).collect::<Vec<_>>());
        let paths: Vec<_> = titles.into_iter().filter_map(|title| std::path::absolute(title).ok()).collect();
        // The summary does without, and the program should not suffer for it.
        _ = Tally::note_binaries(table.as_ref(), &paths);
    }
}
