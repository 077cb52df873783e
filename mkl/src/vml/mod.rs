//! Vector math: threads and modes around the functions of `tenon_vml`.

mod errors;
mod packing;

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tenon::context::threads::Domain;
use tenon::machine::in_float_mode;
use tenon::matrix::Scalar;
use tenon_vml::{Fault, Float, Instructions, Kernel, Strand, real};

pub use self::errors::{Callback, callback, set_callback, set_mode, set_status, status};
pub use self::packing::{Selection, pack, unpack};
use crate::constants::*;
use crate::host;

/// The elements that a thread takes at once.
const PIECE: usize = 2048;

/// An argument or a result.
#[derive(Clone, Copy)]
pub struct Operand<R> {
    first: Strand<R>,
    parts: usize,
    /// It is no scalar, so the function has a parameter for its increment, if it has any.
    is_array: bool,
}

impl<R> Operand<R> {
    #[inline(always)]
    pub fn array<T: Scalar<Real = R>>(start: *const T, increment: isize) -> Self {
        let parts = size_of::<T>() / size_of::<R>();
        Self {
            first: Strand { start: start.cast_mut().cast(), stride: increment * parts as isize },
            parts,
            is_array: true,
        }
    }

    #[inline(always)]
    pub fn scalar<T: Scalar<Real = R>>(value: &T) -> Self {
        Self { is_array: false, ..Self::array(value, 0) }
    }
}

/// Computes `n` elements. The fields of `mode` that are not zero replace the thread's.
///
/// # Safety
/// The caller's promise.
#[inline(never)]
pub unsafe fn evaluate<R: Float>(name: &str, kernel: &Kernel, n: isize, operands: &[Operand<R>], mode: i64) {
    let mode = errors::mode_with(mode as c_int);
    if n <= 0 {
        return if n < 0 {
            errors::refuse(name, mode, VML_STATUS_BADSIZE, 1)
        };
    }
    if let Some(null) = operands.iter().position(|operand| operand.first.start.is_null()) {
        let increments =
            if name.ends_with('I') { operands[..null].iter().filter(|each| each.is_array).count() } else { 0 };
        return errors::refuse(name, mode, VML_STATUS_BADMEM, 2 + null + increments);
    }
    let (mut strands, mut count) = ([operands[0].first; 8], 0);
    for operand in operands {
        for part in 0..operand.parts {
            strands[count] = Strand { start: operand.first.start.wrapping_add(part), ..operand.first };
            count += 1;
        }
    }
    let (n, strands) = (n as usize, &strands[..count]);
    let listener = errors::Listener::new(name, mode, operands[0].parts == 2, operands[operands.len() - 1].parts == 2);
    let is_in_order = listener.is_some() || strands[count - 1].stride == 0;
    let ctx = host::ctx_for(Domain::Vml, if is_in_order { 0 } else { n * kernel.cost * count * size_of::<R>() });
    let instructions = match ctx.isa().name() {
        "avx512" => Instructions::Avx512,
        "avx2" => Instructions::Avx2,
        "neon" => Instructions::Neon,
        _ => Instructions::Portable,
    };
    // SAFETY: the caller's promise, and the context knows the processor.
    let run =
        |elements, report: &mut dyn FnMut(&mut Fault)| unsafe { kernel.run(instructions, strands, elements, report) };

    // The status of the last element that has one, in the low bits.
    let latest = AtomicUsize::new(0);
    let note = |fault: &mut Fault| _ = latest.fetch_max(fault.index << 3 | fault.status as usize, Relaxed);
    let follows_rounding =
        [real::Rint::kernel(), real::NearbyInt::kernel()].iter().any(|&each| std::ptr::eq(each, kernel));
    let flushes = (mode & VML_FTZDAZ_MASK != 0).then_some(mode & VML_FTZDAZ_MASK == VML_FTZDAZ_ON);
    in_float_mode(!follows_rounding, flushes, || match listener {
        Some(listener) => {
            let mut goes_on = true;
            for first in (0..n).step_by(PIECE) {
                run(first..n.min(first + PIECE), &mut |fault| {
                    note(fault);
                    goes_on = goes_on && listener.hear(fault);
                });
                if !goes_on {
                    break;
                }
            }
        }
        None if ctx.threads() == 1 => run(0..n, &mut &note),
        None => {
            let len = n.div_ceil(8 * ctx.threads()).next_multiple_of(PIECE / 8);
            ctx.for_each_index(n.div_ceil(len), |piece| run(piece * len..n.min((piece + 1) * len), &mut &note));
        }
    });
    errors::announce(mode, (latest.into_inner() & 7) as c_int);
}
