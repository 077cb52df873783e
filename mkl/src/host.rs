//! What we take from `libtenon.so`. This library holds a copy of parts of the `tenon` crate, which starts no threads.

use std::sync::OnceLock;

use tenon::abi::host_services::{Build, Services};
use tenon::context::Ctx;
use tenon::context::threads::Domain;
use tenon::machine::{log, team};

#[allow(improper_ctypes, reason = "both sides are Rust, from one build")]
unsafe extern "C" {
    safe static tenon_shared_internal_services: Services;
}

#[inline]
pub fn services() -> &'static Services {
    static READY: OnceLock<()> = OnceLock::new();
    let services = &tenon_shared_internal_services;
    READY.get_or_init(|| {
        if services.build != Build::THIS {
            stop("libtenon_mkl.so and libtenon.so are from different builds; install both again");
        }
        team::borrow_from(services.run);
    });
    services
}

/// For a failure that the routine has no way to report.
#[cold]
pub fn stop(reason: &str) -> ! {
    log(format_args!("error: {reason}"));
    std::process::abort()
}

/// What a call from this thread may use.
pub fn ctx(domain: Domain) -> Ctx<'static> {
    (services().context)().ctx_with((services().threads)(domain))
}

/// The same for a call that takes as long as a pass over `bytes`. A small one does not stop to count the threads.
#[inline]
pub fn ctx_for(domain: Domain, bytes: usize) -> Ctx<'static> {
    let alone = (services().context)().ctx_with(1);
    if bytes / 2 < alone.limits().thread_bytes { alone } else { ctx(domain).for_bytes(bytes) }
}
