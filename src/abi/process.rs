//! The process's one context.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::context::{Context, Ctx};
use crate::machine::{log, warn};
use crate::tuning::Source;

/// Racing first calls each make a context and one wins, so there is no lock for a fork to inherit.
static CONTEXT: AtomicPtr<Context> = AtomicPtr::new(null_mut());

#[inline(always)]
pub fn current() -> Option<&'static Context> {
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
    super::threads::introduce();
    let (context, warnings) = Context::from_environment();
    let context = &*Box::leak(Box::new(context));
    if CONTEXT.compare_exchange(null_mut(), std::ptr::from_ref(context).cast_mut(), Release, Acquire).is_ok() {
        warnings.iter().for_each(warn);
        super::host::census::report_binaries();
        if let (true, Source::File(path)) = (context.is_verbose(), &context.profile().source) {
            log(format_args!("using the tuning database {path:?}"));
        }
    }
    self::context()
}

/// What a call from this thread may use.
#[inline(always)]
pub fn ctx() -> Ctx<'static> {
    context().ctx()
}
