//! Conjugate gradients. Its residuals are squared norms.

use super::*;
use crate::ints::slice;

/// With several right-hand sides, the one that is being solved, from 1.
const SIDE: usize = 2;
const ALPHA: usize = 6;
const BETA: usize = 7;
const RHO: usize = 100;
const BREAKDOWN: isize = -2;
const ENDLESS: isize = -11;

const START: isize = 0;
const HAS_FIRST_PRODUCT: isize = 1;
const IS_TESTED: isize = 2;
const HAS_PRECONDITIONED: isize = 3;
const HAS_PRODUCT: isize = 4;

/// # Safety
/// The caller's promise.
pub unsafe fn initialise_cg(n: isize, request: Ints, ipar: Ints, dpar: *mut f64) {
    // SAFETY: the caller's promise.
    unsafe { request.set(0, Settings::new(ipar, dpar).initialise(n)) }
}

/// Gives the next request.
///
/// # Safety
/// The caller's promise.
pub unsafe fn cg(
    n: isize,
    sides: Option<isize>,
    x: *mut f64,
    b: *const f64,
    mut settings: Settings,
    tmp: *mut f64,
) -> isize {
    if n <= 0 || !settings.can_stop() {
        return if n <= 0 { BAD_SIZE } else { ENDLESS };
    }
    loop {
        let (n, side) = (n as usize, sides.map_or(0, |sides| settings.get(SIDE).min(sides).max(1) as usize - 1));
        let columns = if sides.is_some() { [0, 1, 3 + side, 2] } else { [0, 1, 2, 3] };
        // SAFETY: the caller's promise, and the columns differ.
        let request = unsafe {
            let work = columns.map(|column| slice_mut(tmp.add(column * n), n));
            advance(&mut settings, slice_mut(x.add(side * n), n), slice(b.add(side * n), n), work)
        };
        let Some(sides) = sides else { return request };
        settings.set(128 + side, settings.get(ITERATIONS));
        if request != DONE || side as isize + 1 >= sides {
            return request;
        }
        settings.set(SIDE, side as isize + 2);
        settings.set(STAGE, START);
    }
}

/// `p` is the direction, `q` its product, `r` the residual and `z` the preconditioned one.
fn advance(settings: &mut Settings, x: &mut [f64], b: &[f64], [p, q, r, z]: [&mut [f64]; 4]) -> isize {
    let mut stage = settings.get(STAGE);
    if stage == START {
        settings.set(ITERATIONS, 0);
        p.copy_from_slice(x);
        q.fill(0.0);
        return settings.ask(MULTIPLY, HAS_FIRST_PRODUCT);
    } else if stage == HAS_FIRST_PRODUCT {
        r.copy_from_slice(b);
        combine(r, 1.0, -1.0, q);
        settings.begin(dot(r, r));
    } else if stage == HAS_PRODUCT {
        settings.reals[ALPHA] = settings.reals[RHO] / dot(p, q);
        if !settings.reals[ALPHA].is_finite() {
            return BREAKDOWN;
        }
        combine(x, 1.0, settings.reals[ALPHA], p);
        combine(r, 1.0, -settings.reals[ALPHA], q);
        settings.count_iteration(dot(r, r));
    }
    if stage == HAS_FIRST_PRODUCT || stage == HAS_PRODUCT {
        stage = IS_TESTED;
        if settings.verdict().is_none() && settings.is(ASKS_CALLER) {
            return settings.ask(TEST, stage);
        }
    }
    if let Some(last) = settings.verdict() {
        return settings.ask(last, IS_TESTED);
    } else if stage == IS_TESTED && settings.is(IS_PRECONDITIONED) {
        return settings.ask(PRECONDITION, HAS_PRECONDITIONED);
    }
    let (z, rho) = if stage == HAS_PRECONDITIONED { (&*z, dot(r, z)) } else { (&*r, settings.reals[RESIDUAL]) };
    settings.reals[BETA] = if settings.is(ITERATIONS) { rho / settings.reals[RHO] } else { 0.0 };
    settings.reals[RHO] = rho;
    combine(p, settings.reals[BETA], 1.0, z);
    // Some callers add their product to what is there.
    q.fill(0.0);
    settings.ask(MULTIPLY, HAS_PRODUCT)
}
