//! The program's OpenMP runtime: its settings, its places, and its team of threads.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::getter::Getter;
use crate::abi::host::objects::Object;
use crate::machine::Cpus;
use crate::machine::team::Work;

/// The process that loaded us. Any other is a forked child.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn note_process() {
        FIRST_PROCESS.store(std::process::id(), Relaxed);
    }
    note_process
};

/// GNU's, LLVM's or Intel's. All three have GNU's entry point for a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Runtime {
    max_threads: Getter,
    thread_number: Getter,
    active_level: Getter,
    max_active_levels: Getter,
    binding: Getter,
    place_count: Getter,
    place_size: Getter,
    place_cpus: Getter,
    parallel: Getter,
    /// LLVM's and Intel's tell how many threads they know, without starting up.
    pub known_threads: Option<Getter>,
}

impl Runtime {
    pub fn find(object: &Object) -> Option<Self> {
        let find = |name| Getter::find(object, name);
        Some(Self {
            parallel: find("GOMP_parallel")?,
            max_threads: find("omp_get_max_threads")?,
            thread_number: find("omp_get_thread_num")?,
            active_level: find("omp_get_active_level")?,
            max_active_levels: find("omp_get_max_active_levels")?,
            binding: find("omp_get_proc_bind")?,
            place_count: find("omp_get_num_places")?,
            place_size: find("omp_get_place_num_procs")?,
            place_cpus: find("omp_get_place_proc_ids")?,
            known_threads: find("__kmpc_global_num_threads"),
        })
    }

    /// Keeps a `dlclose` from unloading it. False if it has gone already.
    pub fn keep_loaded(&self) -> bool {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the name is the loader's own string, and nothing new is loaded.
        self.parallel.loaded_file().is_some_and(|file| !unsafe { libc::dlopen(file.as_ptr(), flags) }.is_null())
    }

    /// Any other question would start LLVM's or Intel's, and the second of those to start aborts the program.
    pub fn is_started(&self) -> bool {
        self.known_threads.is_none_or(|known| known.get() > 0)
    }

    pub fn max_threads(&self) -> usize {
        self.max_threads.get().max(1)
    }

    /// `None` outside its parallel regions; inside, whether it would give threads to another.
    pub fn may_nest(&self) -> Option<bool> {
        let level = self.is_started().then(|| self.active_level.get()).filter(|&level| level > 0)?;
        Some(level < self.max_active_levels.get())
    }

    /// The CPUs of all its places, if it binds its threads. It has then pinned the main thread to the first.
    pub fn places(&self) -> Option<Cpus> {
        if !self.is_started() || self.binding.get() == 0 {
            return None;
        }
        let cpus_of = |place: c_int| {
            // SAFETY: these are the functions' types in the OpenMP standard, and there is room for the place's CPUs.
            unsafe {
                let size: extern "C" fn(c_int) -> c_int = std::mem::transmute(self.place_size.address());
                let list: extern "C" fn(c_int, *mut c_int) = std::mem::transmute(self.place_cpus.address());
                let mut cpus = vec![0; size(place).max(0) as usize];
                list(place, cpus.as_mut_ptr());
                cpus
            }
        };
        let all: Cpus = (0..self.place_count.get() as c_int).flat_map(cpus_of).map(|cpu| cpu as usize).collect();
        Some(all).filter(|all| all.count() > 0)
    }

    /// Runs `work` on each thread of a team of the usual size. GNU's would end the threads that a smaller one leaves out.
    pub fn parallel(&self, work: Work) {
        extern "C" fn member(job: *mut c_void) {
            // SAFETY: this is the address passed below, and the region ends before that call returns.
            let (runtime, work) = unsafe { *job.cast::<(&Runtime, Work)>() };
            work(runtime.thread_number.get());
        }
        type Parallel = extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);
        // SAFETY: that is the type of `GOMP_parallel`.
        let parallel = unsafe { std::mem::transmute::<*mut c_void, Parallel>(self.parallel.address()) };
        let mut job = (self, work);
        parallel(member, (&raw mut job).cast(), 0, 0);
    }
}

pub fn is_first_main_thread() -> bool {
    // SAFETY: the call has no conditions. glibc has a function for it only from 2.30 on.
    FIRST_PROCESS.load(Relaxed) == unsafe { libc::syscall(libc::SYS_gettid) } as u32
}
