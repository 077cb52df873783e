//! What we take from libtenon.so: its threads, its thread count and its gemm.
//!
//! This library holds a copy of the parts of the `tenon` crate that it uses. That copy never starts a pool.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::thread::{Builder, JoinHandle};

use libloading::Library;
use tenon::context::{Context, Ctx};
use tenon::machine::team;

use crate::error::{Error, Result, SYSTEM};

type Integer<'a> = &'a i64;
/// `?gemm_64_`, which takes its numbers by address in every precision.
pub type Gemm = unsafe extern "C" fn(
    &u8,
    &u8,
    Integer,
    Integer,
    Integer,
    *const u8,
    *const u8,
    Integer,
    *const u8,
    Integer,
    *const u8,
    *mut u8,
    Integer,
);
type Work<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Host {
    /// In the order of `Precision`.
    pub gemm: [Gemm; 4],
    threads: extern "C" fn() -> c_int,
    pub set_threads: extern "C" fn(c_int),
    run_parallel: unsafe extern "C" fn(c_int, unsafe extern "C" fn(c_int, *mut c_void), *mut c_void) -> c_int,
    context: Context,
    _library: Library,
}

static HOST: OnceLock<Result<Host>> = OnceLock::new();

/// Finds libtenon.so. It is the one that the process has already, if it has one.
pub fn load() -> Result<()> {
    let fail = |cause: libloading::Error| {
        let detail = std::error::Error::source(&cause).map_or(cause.to_string(), ToString::to_string);
        Error::new(SYSTEM, format_args!("cannot use libtenon.so.0: {detail}"))
    };
    HOST.get_or_init(|| Host::open().map_err(fail)).as_ref().map_err(Clone::clone)?;
    team::borrow_from(run_on_host);
    Ok(())
}

pub fn host() -> &'static Host {
    HOST.get().and_then(|host| host.as_ref().ok()).expect("every way into the library loads the host first")
}

/// What a call from this thread may use.
pub fn ctx() -> Ctx<'static> {
    host().context.ctx().with_threads((host().threads)() as usize)
}

/// Starts a thread that leaves the program's signals alone.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    team::with_signals_blocked(|| Builder::new().name(name.into()).spawn(work))
        .map_err(|cause| Error::new(SYSTEM, format_args!("cannot start a thread: {cause}")))
}

impl Host {
    fn open() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: loading Tenon runs nothing, the types are those of its headers, and the library stays with them.
        unsafe {
            let library = Library::new("libtenon.so.0")?;
            let gemm = |name: &str| library.get::<Gemm>(name).map(|symbol| *symbol);
            Ok(Self {
                gemm: [gemm("sgemm_64_")?, gemm("dgemm_64_")?, gemm("cgemm_64_")?, gemm("zgemm_64_")?],
                threads: *library.get("tenon_get_num_threads")?,
                set_threads: *library.get("tenon_set_num_threads")?,
                run_parallel: *library.get("tenon_run_parallel")?,
                // libtenon.so gives the warnings.
                context: Context::from_environment().0,
                _library: library,
            })
        }
    }
}

fn run_on_host(threads: usize, mut work: Work) -> usize {
    /// # Safety
    /// `work` points to a `Work`.
    unsafe extern "C" fn call(thread: c_int, work: *mut c_void) {
        // SAFETY: `work` is the address passed below.
        unsafe { (*work.cast::<Work>())(thread as usize) }
    }
    // SAFETY: the closure is `Sync`, and all calls of it end before `run_parallel` returns.
    unsafe { (host().run_parallel)(threads as c_int, call, (&raw mut work).cast()) as usize }
}
