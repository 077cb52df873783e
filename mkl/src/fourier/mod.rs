//! Two interfaces to the transforms of `tenon_fft`.

mod configuration;
pub mod dfti;
pub mod fftw;

use std::sync::OnceLock;

use tenon::context::threads::Domain;
use tenon_fft::{Array, Float, OutOfMemory, Plan, Problem, Team};

use crate::host;

/// Runs a plan on at most `limit` threads, if that is positive.
///
/// # Safety
/// As for `Plan::run`.
unsafe fn run<T: Float>(plan: &Plan<T>, limit: isize, [input, output]: [Array<T>; 2]) -> Result<(), OutOfMemory> {
    let ctx = host::ctx_for(Domain::Fft, if limit == 1 { 0 } else { plan.bytes() });
    let ctx = if limit > 0 { ctx.with_threads(ctx.threads().min(limit as usize)) } else { ctx };
    let for_each = &|count, work: tenon_fft::Work| ctx.for_each_index(count, work);
    // SAFETY: the caller's promise.
    unsafe {
        plan.run(Team { threads: ctx.threads(), for_each, with_scratch: host::services().with_scratch }, input, output)
    }
}

/// The strides of a dense array whose last axis is the quickest, in units of `step`.
fn dense_strides(lens: &[isize], step: isize) -> Vec<isize> {
    (1..=lens.len()).map(|next| lens[next..].iter().fold(step, |stride, &len| stride.saturating_mul(len))).collect()
}

/// The plan for a call that is out of place, or in place. It is made on first use.
fn planned<T: Float>(
    plans: &[OnceLock<Plan<T>>; 2],
    is_in_place: bool,
    problem: impl FnOnce() -> Problem,
) -> Result<&Plan<T>, OutOfMemory> {
    let place = &plans[usize::from(is_in_place)];
    match place.get() {
        Some(plan) => Ok(plan),
        None => Plan::new(&Problem { is_in_place, ..problem() }).map(|plan| place.get_or_init(|| plan)),
    }
}
