//! The way from an entry point into the body of its routine: the context, and the log and tally if they are on.

use super::{BadArgument, Routine};
use crate::abi::process::{context, current};
use crate::context::threads::{Count, Domain};
use crate::context::{Ctx, journal};
use crate::machine::{log, without_traps};
use crate::matrix::C64;
use std::fmt::Write;

/// The domain of the routines that the module at `path` declares.
pub const fn domain_of(path: &str) -> Domain {
    let after_abi = path.as_bytes().split_at("tenon::abi::".len()).1;
    if matches!(after_abi, [b'l', b'a', b'p', b'a', b'c', b'k', ..]) { Domain::Lapack } else { Domain::Blas }
}

/// Runs one call of the routine `name`.
#[inline(always)]
pub fn enter<R: Routine + Copy>(name: &str, domain: Domain, routine: &R) -> Result<R::Output, BadArgument> {
    match current() {
        Some(context) if !context.is_watched() => {
            let count = Count::of(domain);
            run(context.lazy_ctx(&count), domain, routine)
        }
        // A copy, so that the other arm can keep the arguments in registers.
        _ => enter_with_care(name, domain, &{ *routine }),
    }
}

/// The flags of a BLAS call tell NumPy of an overflow in its data. Those of a LAPACK call tell nothing.
#[inline(always)]
fn run<R: Routine + ?Sized>(ctx: Ctx, domain: Domain, routine: &R) -> Result<R::Output, BadArgument> {
    if domain != Domain::Lapack {
        return routine.run(ctx);
    }
    let mut largest = 0;
    routine.sizes(&mut |_, size| largest = largest.max(size as usize));
    // The drivers ask for the number of threads early, which a tiny one has no time for.
    let ctx = if ctx.is_tiny::<C64>([largest; 3]) { ctx.sequential() } else { ctx };
    without_traps(|| routine.run(ctx))
}

#[cold]
#[inline(never)]
fn enter_with_care<Output>(
    name: &str,
    domain: Domain,
    routine: &dyn Routine<Output = Output>,
) -> Result<Output, BadArgument> {
    let (context, count) = (context(), Count::of(domain));
    let call = || run(context.lazy_ctx(&count), domain, routine);
    if !context.is_watched() {
        return call();
    }
    let sizes = || {
        let mut text = String::new();
        routine.sizes(&mut |size, value| _ = write!(text, " {size}={value}"));
        text
    };
    let trimmed_sizes = || sizes().trim_start().to_owned();
    journal::nest(|is_outermost| {
        let tally = context.tally().filter(|_| is_outermost);
        let pending = tally.and_then(|tally| tally.begin(name, size_class(routine), &trimmed_sizes));
        if pending.is_none() && !context.is_verbose() {
            return call();
        }
        let (outcome, record) = journal::record(call);
        if let Some(pending) = pending {
            pending.finish(&record, outcome.is_ok());
        }
        if outcome.is_ok() && context.is_verbose() {
            log(format_args!("{name}{} {record}", sizes()));
        }
        outcome
    })
}

/// The same for calls whose sizes lie between the same powers of two.
fn size_class<Output>(routine: &dyn Routine<Output = Output>) -> u64 {
    let mut class = 0;
    routine.sizes(&mut |_, size| class = class << 6 ^ u64::from(size.leading_zeros()));
    class
}
