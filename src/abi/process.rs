//! The process's one context, and the way into a call.

use std::cell::Cell;
use std::env::var_os;
use std::ffi::OsString;
use std::fmt::Write;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::declare::{BadArgument, Routine};
use crate::context::tally::Site;
use crate::context::{Context, Ctx, journal};
use crate::machine::{log, warn};
use crate::tuning::Source;

/// Racing first calls each make a context and one wins, so there is no lock for a fork to inherit.
static CONTEXT: AtomicPtr<Context> = AtomicPtr::new(null_mut());
/// Spares calls the thread-local look-up until some thread has set a count of its own.
static ANY_LOCAL_THREADS: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Zero stands for the process's count.
    static LOCAL_THREADS: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
fn current() -> Option<&'static Context> {
    // SAFETY: the pointer is null or comes from a box that is never freed.
    unsafe { CONTEXT.load(Acquire).as_ref() }
}

/// Gives later calls another context. The old one stays, since calls may still be using it.
pub fn replace_context(context: Context) {
    CONTEXT.store(Box::into_raw(Box::new(context)), Release);
}

#[inline(always)]
pub fn context() -> &'static Context {
    match current() {
        Some(context) => context,
        None => first_context(),
    }
}

/// The C ABI turns a panic into an abort.
#[cold]
#[inline(never)]
extern "C" fn first_context() -> &'static Context {
    let (context, warnings) = Context::from_environment();
    let is_sequential = |layer: OsString| layer.eq_ignore_ascii_case("sequential");
    if var_os("MKL_THREADING_LAYER").is_some_and(is_sequential) && var_os("TENON_NUM_THREADS").is_none() {
        context.set_threads(1);
    }
    let context = &*Box::leak(Box::new(context));
    if CONTEXT.compare_exchange(null_mut(), std::ptr::from_ref(context).cast_mut(), Release, Acquire).is_ok() {
        warnings.iter().for_each(warn);
        if let (true, Source::File(path)) = (context.is_verbose(), &context.ctx().profile().source) {
            log(format_args!("using the tuning database {path:?}"));
        }
    }
    self::context()
}

/// What a call from this thread may use.
#[inline(always)]
pub fn ctx() -> Ctx<'static> {
    let ctx = context().ctx();
    if ANY_LOCAL_THREADS.load(Relaxed) { with_local_threads(ctx) } else { ctx }
}

#[inline(never)]
fn with_local_threads(ctx: Ctx) -> Ctx {
    match LOCAL_THREADS.get() {
        0 => ctx,
        threads => ctx.with_threads(threads),
    }
}

/// Sets the calling thread's own count, or clears it with zero. Returns the one before.
pub fn set_local_threads(threads: usize) -> usize {
    ANY_LOCAL_THREADS.fetch_or(threads > 0, Relaxed);
    LOCAL_THREADS.replace(threads)
}

/// Runs one call of the routine `name`.
#[inline(always)]
pub fn enter<R: Routine + Copy>(name: &str, routine: &R) -> Result<R::Output, BadArgument> {
    match current() {
        Some(context) if !context.is_watched() && !ANY_LOCAL_THREADS.load(Relaxed) => routine.run(context.ctx()),
        // A copy, so that the other arm can keep the arguments in registers.
        _ => enter_with_care(name, &{ *routine }),
    }
}

#[cold]
#[inline(never)]
fn enter_with_care<Output>(name: &str, routine: &dyn Routine<Output = Output>) -> Result<Output, BadArgument> {
    let ctx = ctx();
    if !context().is_watched() {
        return routine.run(ctx);
    }
    let (outcome, record) = journal::record(|| routine.run(ctx));
    if outcome.is_ok() {
        let mut sizes = String::new();
        routine.sizes(&mut |size, value| _ = write!(sizes, " {size}={value}"));
        if context().is_verbose() {
            log(format_args!("{name}{sizes} {record}"));
        }
        if let Some(tally) = context().tally().filter(|_| !record.is_nested) {
            let site = Site { name: name.into(), sizes: Some(sizes.trim_start().into()), question: record.question };
            tally.add(site, record.time);
        }
    }
    outcome
}
