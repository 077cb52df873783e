//! How many threads a call may use. `docs/threads.md` has the rules.
//!
//! The answer depends on the calling thread and on the moment, so it is worked out anew for each call, but only once
//! the call has proved large enough to want threads.

#[cfg(test)]
mod tests;
mod variables;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI16, AtomicU8, AtomicUsize};

use once_cell::race::OnceRef;

pub use self::variables::{THREAD_VARIABLES, Variables};
use crate::machine::team::{self, MAX_THREADS};

/// MKL's families of routines, each with a count of its own. They are in the order of MKL's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    All,
    Blas,
    Fft,
    Vml,
    Pardiso,
    Lapack,
}

impl Domain {
    pub const ALL: [Self; 6] = [Self::All, Self::Blas, Self::Fft, Self::Vml, Self::Pardiso, Self::Lapack];

    fn name(self) -> &'static str {
        ["ALL", "BLAS", "FFT", "VML", "PARDISO", "LAPACK"][self as usize]
    }
}

/// What the program's other libraries say, for the calling thread and at this moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HostThreading {
    /// Inside an OpenMP region, whether OpenMP would allow another in it.
    pub may_nest: Option<bool>,
    /// The size that OpenMP's next team would have.
    pub openmp: Option<usize>,
    /// The counts of the real libraries that we hide. A program can set those without going through us.
    pub openblas: Option<usize>,
    pub mkl: Option<usize>,
    /// Whether the program was linked with MKL's sequential layer.
    pub is_sequential: bool,
}

/// Looks at the surroundings.
pub struct HostProbe(pub fn() -> HostThreading);

static HOST_PROBE: OnceRef<HostProbe> = OnceRef::new();

pub fn introduce(probe: &'static HostProbe) {
    let _ = HOST_PROBE.set(probe);
}

/// What the program has set by calls. Zero is "not set" everywhere.
pub struct Requests {
    /// Through Tenon's own function.
    exact: AtomicUsize,
    domains: [AtomicUsize; Domain::ALL.len()],
    is_static: Switch,
    is_sequential: Switch,
}

pub static REQUESTS: Requests = Requests::new();

thread_local! {
    static LOCAL: Cell<usize> = const { Cell::new(0) };
}

struct Switch(AtomicU8);

impl Switch {
    fn get(&self) -> Option<bool> {
        [None, Some(false), Some(true)][usize::from(self.0.load(Relaxed))]
    }

    fn set(&self, state: Option<bool>) {
        self.0.store(state.map_or(0, |is_on| 1 + u8::from(is_on)), Relaxed);
    }
}

fn given(count: usize) -> Option<usize> {
    (count > 0).then_some(count)
}

impl Requests {
    const fn new() -> Self {
        Self {
            exact: AtomicUsize::new(0),
            domains: [const { AtomicUsize::new(0) }; Domain::ALL.len()],
            is_static: Switch(AtomicU8::new(0)),
            is_sequential: Switch(AtomicU8::new(0)),
        }
    }

    /// A count that replaces all others, and is not capped.
    pub fn set_exact(&self, threads: usize) {
        self.domains.iter().for_each(|count| count.store(0, Relaxed));
        self.is_sequential.set(None);
        self.exact.store(threads, Relaxed);
    }

    /// A count as MKL or OpenBLAS would take it.
    pub fn set(&self, domain: Domain, threads: usize) {
        self.domains[domain as usize].store(threads, Relaxed);
    }

    pub fn set_dynamic(&self, is_dynamic: bool) {
        self.is_static.set(Some(!is_dynamic));
    }

    pub fn is_dynamic(&self, variables: &Variables) -> bool {
        !self.is_static.get().unwrap_or(variables.is_static)
    }

    pub fn set_sequential(&self, is_sequential: bool) {
        self.is_sequential.set(Some(is_sequential));
    }

    /// The rules. The surroundings and the cores take time to find, so they are asked for only if they matter.
    fn decide(
        &self,
        variables: &Variables,
        domain: Domain,
        local: Option<usize>,
        surroundings: impl FnOnce() -> HostThreading,
        cores: impl FnOnce() -> usize,
    ) -> usize {
        let set = |domain: Domain| given(self.domains[domain as usize].load(Relaxed));
        let own = given(self.exact.load(Relaxed)).or(variables.tenon);
        let chosen = local.or(set(domain)).or(set(Domain::All)).or(own).or(variables.mkl[domain as usize]);
        let layer = self.is_sequential.get();
        if chosen == Some(1) || layer.unwrap_or(variables.is_sequential && own.is_none()) {
            return 1;
        }
        let (around, is_dynamic) = (surroundings(), self.is_dynamic(variables));
        let is_nesting_wanted = !is_dynamic || local.is_some();
        if around.may_nest.is_some_and(|may_nest| !(may_nest && is_nesting_wanted))
            || (around.is_sequential && own.is_none())
        {
            return 1;
        }
        let openmp = || around.openmp.or(variables.openmp);
        let wanted = chosen.or(match (around.openblas, variables.openblas) {
            // OpenBLAS's count starts from its variable, which outranks OpenMP's.
            (now, Some(at_start)) => now.or(Some(at_start)),
            (now, None) => now.into_iter().chain(openmp()).min(),
        });
        let most = match own {
            Some(own) if wanted <= Some(own) => own,
            _ if wanted == Some(1) => 1,
            _ if !is_dynamic && (chosen.or(variables.openblas).or(variables.openmp)).is_some() => MAX_THREADS,
            Some(own) => own.max(cores()),
            None => cores().min(around.mkl.unwrap_or(MAX_THREADS)),
        };
        wanted.unwrap_or(most).min(most).clamp(1, MAX_THREADS)
    }
}

/// Sets the calling thread's own count, or clears it with zero. Returns the one before.
pub fn set_local(threads: usize) -> usize {
    LOCAL.replace(threads)
}

/// A call's number of threads. Once worked out it stays, whatever the program sets meanwhile.
///
/// Until then it holds the negated [`Domain`] to ask for.
#[derive(Debug)]
pub struct Count(AtomicI16);

impl Count {
    #[inline(always)]
    pub fn of(domain: Domain) -> Self {
        Self(AtomicI16::new(-(domain as i16)))
    }

    #[inline(always)]
    pub(super) fn exactly(threads: usize) -> &'static Self {
        static ALL: [Count; MAX_THREADS] = {
            let (mut all, mut index) = ([const { Count(AtomicI16::new(0)) }; MAX_THREADS], 0);
            while index < MAX_THREADS {
                all[index] = Count(AtomicI16::new(index as i16 + 1));
                index += 1;
            }
            all
        };
        &ALL[threads.clamp(1, MAX_THREADS) - 1]
    }

    #[inline(always)]
    pub(super) fn get(&self, variables: &Variables) -> usize {
        let known = self.0.load(Relaxed);
        if known > 0 {
            known as usize
        } else {
            self.work_out(variables, Domain::ALL[usize::from(known.unsigned_abs())])
        }
    }

    #[inline(never)]
    fn work_out(&self, variables: &Variables, domain: Domain) -> usize {
        let surroundings = || HOST_PROBE.get().map(|probe| probe.0()).unwrap_or_default();
        let threads = REQUESTS.decide(variables, domain, given(LOCAL.get()), surroundings, || team::layout().cores());
        self.0.store(threads as i16, Relaxed);
        threads
    }
}
