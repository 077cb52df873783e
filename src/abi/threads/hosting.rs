//! Decides whether the program's OpenMP threads should do our work.

use super::openmp::{Runtime, is_first_main_thread};
use super::survey::Survey;
use crate::machine::team::{self};
use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

/// How often the process's threads are counted, until OpenMP's are seen.
const COUNTING_INTERVAL: Duration = Duration::from_millis(1);

/// The runtime whose threads the main thread has started, if this is the main thread, outside any region.
///
/// We never start them ourselves: GNU's hangs in a child that is forked afterwards.
pub fn spinning_team(survey: &'static Survey) -> Option<&'static Runtime> {
    if survey.runtimes.is_empty() || !is_first_main_thread() {
        return None;
    }
    let has_threads = |runtime: &&Runtime| match runtime.known_threads {
        Some(known) => known.get() > 1,
        None => survey.is_on_libgomp && has_other_threads(runtime.max_threads() - 1),
    };
    survey.runtimes.iter().find(has_threads).filter(|runtime| runtime.may_nest().is_none())
}

/// Whether the process has had this many threads besides the main one, ours and OpenBLAS's.
fn has_other_threads(count: usize) -> bool {
    thread_local! {
        static SEEN: Cell<(usize, Option<Instant>)> = const { Cell::new((0, None)) };
    }
    let (seen, when) = SEEN.get();
    if seen < count && when.is_none_or(|when| when.elapsed() > COUNTING_INTERVAL) {
        // A folder has two links, and one more for each folder in it.
        let all = std::fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink() as usize);
        let others = all.saturating_sub(2 + 1 + team::started_workers() + Survey::current().openblas_workers());
        SEEN.set((seen.max(others), Some(Instant::now())));
    }
    SEEN.get().0 >= count
}
