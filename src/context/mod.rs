//! What a call may use: kernels, profile and threads.

mod environment;
pub mod journal;
mod lockstep;
mod parallel;
mod relay;
mod reproducibility;
pub mod tally;
pub mod threads;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use self::reproducibility::{Branch, Reproducibility};
use self::tally::Tally;
pub use self::threads::THREAD_VARIABLES;
use self::threads::{Count, Domain, Variables};
use crate::kernel::Isa;
use crate::matrix::{Precision, Scalar};
use crate::tuning::{Limits, Panelled, PanelledName, Parameters, Plan, Profile, Routine, RoutineName, Shape};

/// What all calls of a process share.
#[derive(Debug)]
pub struct Context {
    isa: Isa,
    profile: Profile,
    reproducibility: Option<Reproducibility>,
    /// `None` if the program decides, call by call.
    threads: Option<usize>,
    thread_variables: Variables,
    verbose: AtomicBool,
    tally: Option<Tally>,
    /// Verbose or tallied, in the one flag that every call tests.
    watched: AtomicBool,
    /// By precision, the largest m·n·k that is tiny and cannot take the tasks route.
    immediate_volumes: [usize; 4],
}

impl Context {
    pub fn new(isa: Isa, profile: Profile, threads: usize) -> Self {
        Self { threads: Some(threads), ..Self::following_the_program(isa, profile) }
    }

    /// A context whose calls each take the threads that the program gives them.
    fn following_the_program(isa: Isa, profile: Profile) -> Self {
        let immediate_volumes = Precision::ALL.map(|precision| {
            (4 * profile.limits.tiny_flops / (8.0 * precision.cost()) as usize).min(profile.tasks.least_volume())
        });
        Self {
            isa,
            profile,
            reproducibility: None,
            threads: None,
            thread_variables: Variables::default(),
            verbose: false.into(),
            tally: None,
            watched: false.into(),
            immediate_volumes,
        }
    }

    /// The context of one call, with all the threads.
    #[inline(always)]
    pub fn ctx(&self) -> Ctx<'_> {
        self.ctx_with(self.threads.unwrap_or_else(|| self.threads_for(Domain::Blas)))
    }

    /// The context of one call, with so many threads.
    #[inline(always)]
    pub fn ctx_with(&self, threads: usize) -> Ctx<'_> {
        Ctx { context: self, threads: Count::exactly(threads) }
    }

    /// The context of one call, whose threads are counted only if it asks for them.
    #[inline(always)]
    pub fn lazy_ctx<'a>(&'a self, threads: &'a Count) -> Ctx<'a> {
        Ctx { context: self, threads }
    }

    /// The threads that the program gives a call of `domain` from this thread, now.
    pub fn threads_for(&self, domain: Domain) -> usize {
        Count::of(domain).get(&self.thread_variables)
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn thread_variables(&self) -> &Variables {
        &self.thread_variables
    }

    /// Whether calls keep notes in the [`journal`].
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.watched.load(Relaxed)
    }

    pub fn reproducibility(&self) -> Option<Reproducibility> {
        self.reproducibility
    }

    pub fn tally(&self) -> Option<Tally> {
        self.tally
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose.load(Relaxed)
    }

    pub fn set_verbose(&self, verbose: bool) {
        self.verbose.store(verbose, Relaxed);
        self.watched.store(verbose || self.tally.is_some(), Relaxed);
    }
}

/// One call's share of the [`Context`]. It goes down as an argument.
#[derive(Clone, Copy, Debug)]
pub struct Ctx<'a> {
    context: &'a Context,
    threads: &'a Count,
}

impl<'a> Ctx<'a> {
    #[inline(always)]
    pub fn isa(self) -> Isa {
        self.context.isa
    }

    #[inline(always)]
    pub fn profile(self) -> &'a Profile {
        &self.context.profile
    }

    #[inline(always)]
    pub fn limits(self) -> &'a Limits {
        &self.context.profile.limits
    }

    #[inline(always)]
    pub fn parameters(self) -> &'a Parameters {
        &self.context.profile.parameters
    }

    /// Asks the profile how wide a routine's panels should be.
    pub fn panel_width<T: Scalar>(self, routine: Panelled, shape: Shape) -> usize {
        self.profile().panel_width(PanelledName(T::PRECISION, routine), shape, self.threads())
    }

    /// Whether gemm, symm and trsm must give the same bits for every number of threads.
    #[inline(always)]
    pub fn is_strict(self) -> bool {
        self.context.reproducibility.is_some_and(|promise| promise.is_strict)
    }

    /// How many threads this call may use. Results may depend on this number, but never on how many come.
    #[inline(always)]
    pub fn threads(self) -> usize {
        self.threads.get(&self.context.thread_variables)
    }

    #[inline(always)]
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Count::exactly(threads), ..self }
    }

    #[inline(always)]
    pub fn sequential(self) -> Self {
        self.with_threads(1)
    }

    /// Only as many threads as a pass over `bytes` of memory repays.
    #[inline(always)]
    pub fn for_bytes(self, bytes: usize) -> Self {
        let share = self.limits().thread_bytes;
        if bytes / 2 < share { self.sequential() } else { self.with_threads(self.threads().min(bytes / share)) }
    }

    /// Only as many threads as `flops` operations on `T` repay.
    #[inline]
    pub fn for_flops<T: Scalar>(self, flops: f64) -> Self {
        let repaid = (flops * T::PRECISION.cost() / self.limits().thread_flops as f64) as usize;
        if repaid < 2 { self.sequential() } else { self.with_threads(repaid.min(self.threads())) }
    }

    /// Only as many threads as one step in a long chain repays. Beyond a sub-team, each makes every step's end later.
    pub fn for_chained_flops<T: Scalar>(self, flops: f64) -> Self {
        let repaid = (2.0 * flops * T::PRECISION.cost() / self.limits().thread_flops as f64).sqrt() as usize;
        self.with_threads(repaid.max(self.parameters().team.threads).min(self.threads()))
    }

    /// Whether a call of m·n·k multiply-adds should skip the database and the threads.
    #[inline(always)]
    pub fn is_tiny<T: Scalar>(self, [m, n, k]: Shape) -> bool {
        // Longer sides stand for the traffic of the operands, which is most of the time of a thin call.
        let (quarter_flops, more) = ((8.0 * T::PRECISION.cost()) as usize, if T::IS_COMPLEX { 2 } else { 4 });
        (m | n | k) < 1 << 16 && (m + more) * (n + more) * (k + more) * quarter_flops <= 4 * self.limits().tiny_flops
    }

    /// Whether a call of `volume` multiply-adds is tiny and stays on the CPU, in one comparison.
    #[inline(always)]
    pub fn is_immediate<T: Scalar>(self, volume: usize) -> bool {
        volume <= self.context.immediate_volumes[T::PRECISION as usize]
    }

    /// Asks the profile about a call.
    #[inline]
    pub fn plan<T: Scalar>(self, routine: Routine, shape: Shape) -> Plan {
        let (name, threads) = (RoutineName(T::PRECISION, routine), self.threads());
        let plan = self.profile().plan(name, shape, threads);
        if self.context.is_watched() {
            journal::note_plan((name, shape, threads), &plan);
        }
        plan
    }
}
