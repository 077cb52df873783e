//! The loaded libraries that have a say in threads.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::getter::Getter;
use super::openmp::Runtime;
use crate::abi::host::objects::{Object, find_object, generation};

/// OpenBLAS is usually built for this many threads at most, so that count is nobody's wish.
const OPENBLAS_BUILT_FOR: usize = 64;
const OPENBLAS_PTHREADS: usize = 1;
const MKL_THREADED_LAYERS: [&str; 3] = ["libmkl_intel_thread", "libmkl_gnu_thread", "libmkl_tbb_thread"];
const THREADED_LIBRARIES: [&str; 4] = ["libmkl_rt.", "libblis", "libflexiblas", "libopenblas"];

static LATEST: AtomicPtr<Survey> = AtomicPtr::new(null_mut());
/// The loader's generation when the latest survey was last found true.
static CONFIRMED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
struct OpenBlas {
    threads: Getter,
    threading: Getter,
}

#[derive(Default, PartialEq, Eq)]
pub struct Survey {
    pub runtimes: Vec<Runtime>,
    openblas: Vec<OpenBlas>,
    /// The count of a real `libmkl_rt`, once the program has made it load its layers.
    pub mkl: Option<Getter>,
    /// Whether MKL's sequential layer is loaded, and no BLAS with threads.
    pub is_sequential: bool,
    /// Whether the program itself, or a BLAS that we hide, is built on GNU OpenMP.
    pub is_on_libgomp: bool,
}

impl Survey {
    /// It may be out of date. Only its runtimes, which are never unloaded, may be called.
    pub fn latest() -> &'static Self {
        static EMPTY: Survey = Survey {
            runtimes: Vec::new(),
            openblas: Vec::new(),
            mkl: None,
            is_sequential: false,
            is_on_libgomp: false,
        };
        // SAFETY: surveys are leaked.
        unsafe { LATEST.load(Acquire).as_ref() }.unwrap_or(&EMPTY)
    }

    pub fn current() -> &'static Self {
        let now = generation();
        if CONFIRMED.load(Acquire) != now {
            let mut survey = Self::take();
            if survey != *Self::latest() {
                survey.runtimes.retain(Runtime::keep_loaded);
                survey.openblas.retain(|library| library.threads.loaded_file().is_some());
                survey.mkl.take_if(|getter| getter.loaded_file().is_none());
                LATEST.store(Box::into_raw(Box::new(survey)), Release);
            }
            CONFIRMED.store(now, Release);
        }
        Self::latest()
    }

    fn take() -> Self {
        let mut survey = Self::default();
        let (mut has_threaded_blas, mut has_mkl_threads, mut has_mkl_core) = (false, false, false);
        find_object(|object| {
            let is_any = |file: &str, names: &[&str]| names.iter().any(|name| file.starts_with(name));
            // conda loads libmkl_rt through a link named libblas, so the path does not tell.
            let file = Some(object.soname()).filter(|name| !name.is_empty()).unwrap_or(object.file_name());
            let is_real = !object.is_tenon() && !object.is_stand_in();
            survey.runtimes.extend(Runtime::find(object));
            survey.openblas.extend(OpenBlas::find(object).filter(|_| is_real));
            if is_real && file.starts_with("libmkl_rt.") {
                survey.mkl = Getter::find(object, "MKL_Get_Max_Threads");
            }
            has_mkl_threads |= is_any(file, &MKL_THREADED_LAYERS);
            has_mkl_core |= file.starts_with("libmkl_core");
            // The stand-ins for MKL bring in libtenon_mkl, which says nothing of what the program wants.
            let asks_for_tenon =
                !file.starts_with("libtenon_mkl.") && object.needed().any(|file| file.starts_with("libtenon."));
            has_threaded_blas |= is_any(file, &THREADED_LIBRARIES) || asks_for_tenon;
            survey.is_sequential |= file.starts_with("libmkl_sequential");
            let may_tell = object.is_program || (is_real && object.defines("dgemm_"));
            survey.is_on_libgomp |= file.starts_with("libmkl_gnu_thread")
                || (may_tell && object.needed().any(|file| file.starts_with("libgomp")));
            None::<()>
        });
        survey.is_sequential &= !has_threaded_blas && !has_mkl_threads && survey.openblas.is_empty();
        survey.mkl.take_if(|_| !has_mkl_core || !has_mkl_threads);
        survey
    }

    pub fn openblas_limit(&self) -> Option<usize> {
        self.threaded_openblas().filter(|&count| count != OPENBLAS_BUILT_FOR).min()
    }

    /// The threads that OpenBLAS starts as it loads.
    pub fn openblas_workers(&self) -> usize {
        self.threaded_openblas().map(|count| count - 1).sum()
    }

    /// An OpenBLAS built on OpenMP follows that, and one without threads was never given a count.
    fn threaded_openblas(&self) -> impl Iterator<Item = usize> {
        let threaded = self.openblas.iter().filter(|library| library.threading.get() == OPENBLAS_PTHREADS);
        threaded.map(|library| library.threads.get().max(1))
    }
}

impl OpenBlas {
    fn find(object: &Object) -> Option<Self> {
        [("", ""), ("", "64_"), ("scipy_", ""), ("scipy_", "64_")].into_iter().find_map(|(prefix, suffix)| {
            let getter = |name: &str| Getter::find(object, &format!("{prefix}openblas_get_{name}{suffix}"));
            Some(Self { threads: getter("num_threads")?, threading: getter("parallel")? })
        })
    }
}
