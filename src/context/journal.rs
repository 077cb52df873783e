//! What the calling thread's current call really did, for the verbose log and the tally.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::{Duration, Instant};

use crate::tuning::{Plan, Route, Routine, RoutineName, Shape};

thread_local! {
    static CURRENT: RefCell<Option<Record>> = const { RefCell::new(None) };
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// What the database is asked: a routine, its shape, and the threads that it may use.
pub type Question = (RoutineName, Shape, usize);

/// Prints as `route=multicore threads=2 mc=96 kc=256 nc=4080 time=1.234ms`.
#[derive(Debug)]
pub struct Record {
    pub route: Route,
    /// The widest parallel region.
    pub threads: usize,
    /// Those of the outermost plan.
    pub parameters: String,
    pub time: Duration,
    /// The one with the most flops; `None` for a tiny call, or a routine that has no entries.
    pub question: Option<Question>,
}

impl Record {
    pub(super) fn blank() -> Self {
        Self { route: Route::Sequential, threads: 1, parameters: String::new(), time: Duration::ZERO, question: None }
    }
}

/// Runs `call`, and tells it whether it is the outermost on this thread. Otherwise its time is part of another's.
#[inline]
pub fn nest<R>(call: impl FnOnce(bool) -> R) -> R {
    IS_IN_CALL.with(|is_in_call| {
        let is_nested = is_in_call.replace(true);
        let result = call(!is_nested);
        is_in_call.set(is_nested);
        result
    })
}

/// Runs `call` and reports on it. Only a watched context keeps notes.
pub fn record<R>(call: impl FnOnce() -> R) -> (R, Record) {
    let swap = |record| CURRENT.try_with(|current| current.replace(record)).ok().flatten();
    let outer = swap(Some(Record::blank()));
    let start = Instant::now();
    let result = call();
    let time = start.elapsed();
    (result, Record { time, ..swap(outer).unwrap_or_else(Record::blank) })
}

/// Notes that the call went to the task runtime, with `parameters` as `key=value` words.
pub fn note_tasks(question: Question, parameters: fmt::Arguments) {
    note_question(question);
    note(|record| (record.route, record.parameters) = (Route::Tasks, parameters.to_string()));
}

#[cold]
pub(super) fn note_plan(question @ (RoutineName(_, routine), ..): Question, plan: &Plan) {
    note_question(question);
    note(|record| {
        if record.parameters.is_empty() {
            record.parameters = match routine {
                Routine::Potrf | Routine::Getrf | Routine::Geqrf => format!("panel={}", plan.panel),
                _ => format!("mc={} kc={} nc={}", plan.mc, plan.kc, plan.nc),
            };
        }
    });
}

#[cold]
pub(super) fn note_threads(threads: usize) {
    note(|record| {
        record.threads = record.threads.max(threads);
        if threads > 1 && record.route == Route::Sequential {
            record.route = Route::Multicore;
        }
    });
}

fn note_question(question: Question) {
    let flops = |(name, shape, _): Question| name.1.flops(shape);
    note(|record| record.question = record.question.filter(|&old| flops(old) >= flops(question)).or(Some(question)));
}

fn note(change: impl FnOnce(&mut Record)) {
    let _ = CURRENT.try_with(|current| current.borrow_mut().as_mut().map(change));
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { route, threads, parameters, time, .. } = self;
        let gap = if parameters.is_empty() { "" } else { " " };
        write!(formatter, "route={route} threads={threads}{gap}{parameters} time={:.4}ms", time.as_secs_f64() * 1e3)
    }
}
