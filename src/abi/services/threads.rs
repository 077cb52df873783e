//! MKL's and OpenBLAS's thread controls.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::{pass_on, positive};
use crate::abi::process::context;
use crate::context::threads::{Domain, REQUESTS, set_local};

static STRIPES: AtomicI32 = AtomicI32::new(0);

fn domain(code: c_int) -> Option<Domain> {
    Domain::ALL.get(usize::try_from(code).ok()?).copied()
}

fn max_threads(domain: Domain) -> c_int {
    context().threads_for(domain) as c_int
}

services! {
    /// The most threads that a call from this thread will use, unless its domain has a count of its own.
    #[export(service: mkl_get_max_threads)]
    fn MKL_Get_Max_Threads() -> c_int {
        max_threads(Domain::All)
    }

    /// Sets the most threads that later calls will use. A count below 1 is ignored.
    #[export(service: mkl_set_num_threads)]
    fn MKL_Set_Num_Threads(threads: c_int) {
        pass_on("MKL_Set_Num_Threads", [threads, 0]);
        positive(threads).inspect(|&threads| REQUESTS.set(Domain::All, threads));
    }

    /// Sets a count for the calling thread alone, or clears it with 0. Returns the one before.
    #[export(service: mkl_set_num_threads_local)]
    fn MKL_Set_Num_Threads_Local(threads: c_int) -> c_int {
        pass_on("MKL_Set_Num_Threads_Local", [threads, 0]);
        set_local(positive(threads).unwrap_or(0)) as c_int
    }

    /// As MKL_Get_Max_Threads, for one domain.
    #[export(service: mkl_domain_get_max_threads)]
    fn MKL_Domain_Get_Max_Threads(domain: c_int) -> c_int {
        max_threads(self::domain(domain).unwrap_or(Domain::All))
    }

    /// Sets a domain's count, or clears it with 0. Returns 0 for a bad count or domain.
    #[export(service: mkl_domain_set_num_threads)]
    fn MKL_Domain_Set_Num_Threads(threads: c_int, domain: c_int) -> c_int {
        pass_on("MKL_Domain_Set_Num_Threads", [threads, domain]);
        let request = self::domain(domain).zip(usize::try_from(threads).ok());
        request.inspect(|&(domain, threads)| REQUESTS.set(domain, threads)).is_some().into()
    }

    /// With 0, counts may exceed the cores, and calls inside nested OpenMP regions get threads.
    #[export(service: mkl_set_dynamic)]
    fn MKL_Set_Dynamic(dynamic: c_int) {
        pass_on("MKL_Set_Dynamic", [dynamic, 0]);
        REQUESTS.set_dynamic(dynamic != 0)
    }

    /// What MKL_Set_Dynamic or MKL_DYNAMIC said, or else 1.
    #[export(service: mkl_get_dynamic)]
    fn MKL_Get_Dynamic() -> c_int {
        REQUESTS.is_dynamic(context().thread_variables()).into()
    }

    /// A hint, which is only remembered: the partitioner decides how gemm is split.
    #[export(service: mkl_set_num_stripes)]
    fn MKL_Set_Num_Stripes(stripes: c_int) {
        if stripes >= 0 {
            STRIPES.store(stripes, Relaxed);
        }
    }

    /// What MKL_Set_Num_Stripes was last given, at first 0.
    #[export(service: mkl_get_num_stripes)]
    fn MKL_Get_Num_Stripes() -> c_int {
        STRIPES.load(Relaxed)
    }
}

/// OpenBLAS's controls, under each spelling that its builds use. They are not in our headers.
macro_rules! openblas_controls {
    ($($prefix:literal $c_suffix:literal $fortran_suffix:literal),+) => {$(
        const _: () = {
            const SETTER: &str = concat!($prefix, "openblas_set_num_threads", $c_suffix);

            /// A count below 1 restores the default.
            #[unsafe(export_name = concat!($prefix, "openblas_set_num_threads", $c_suffix))]
            extern "C" fn set(threads: c_int) {
                pass_on(SETTER, [threads, 0]);
                REQUESTS.set(Domain::All, positive(threads).unwrap_or(0));
            }

            /// # Safety
            /// `threads` points to an integer.
            #[unsafe(export_name = concat!($prefix, "openblas_set_num_threads", $fortran_suffix))]
            unsafe extern "C" fn set_from_fortran(threads: *const c_int) {
                // SAFETY: the caller passes an integer's address.
                set(unsafe { *threads });
            }

            #[unsafe(export_name = concat!($prefix, "openblas_get_num_threads", $c_suffix))]
            extern "C" fn get() -> c_int {
                max_threads(Domain::Blas)
            }

            #[unsafe(export_name = concat!($prefix, "openblas_get_num_threads", $fortran_suffix))]
            extern "C" fn get_from_fortran() -> i64 {
                get().into()
            }
        };
    )+};
}
openblas_controls!("" "" "_", "" "64_" "_64_");
