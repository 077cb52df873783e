//! Takes a function over arrays of any stride, and gives the careful formula what the quick one leaves.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::faults::Status;
use crate::kernel::{Instructions, Kernel, Loop, MOST_ARGUMENTS, MOST_RESULTS, Starts};

/// What every quick loop takes at once.
const STEP: usize = 32;
/// The elements that are gathered at once.
const BLOCK: usize = 256;

/// `f32` or `f64`.
pub trait Float: Copy + Into<f64> {
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Real numbers at even distances: an array, or one part of a complex one.
#[derive(Clone, Copy)]
pub struct Strand<T> {
    pub start: *mut T,
    pub stride: isize,
}

// SAFETY: it is an address. Whoever follows it answers for that.
unsafe impl<T> Sync for Strand<T> {}

/// An element that has a status. A change of the results is stored.
pub struct Fault {
    pub index: usize,
    pub status: Status,
    pub arguments: [f64; MOST_ARGUMENTS],
    pub results: [f64; MOST_RESULTS],
}

/// Constant strides let the compiler use vectors.
///
/// # Safety
/// Both must have `len` elements.
#[inline(always)]
unsafe fn copy<T: Copy>(to: Strand<T>, from: Strand<T>, len: usize) {
    let by = |[up, down]: [isize; 2]| {
        // SAFETY: the caller's promise.
        (0..len as isize).for_each(|at| unsafe { *to.start.offset(at * up) = *from.start.offset(at * down) })
    };
    match [to.stride, from.stride] {
        [1, 0] => by([1, 0]),
        [1, 1] => by([1, 1]),
        [1, 2] => by([1, 2]),
        [2, 1] => by([2, 1]),
        strides => by(strides),
    }
}

impl<T> Strand<T> {
    fn from(self, index: usize) -> Self {
        Self { start: self.start.wrapping_offset(index as isize * self.stride), ..self }
    }
}

impl Kernel {
    /// Computes these `elements`. The `strands` are the arguments and then the results, which may be the same arrays.
    ///
    /// # Safety
    /// Each strand must have those elements, and the processor the `instructions`.
    pub unsafe fn run<T: Float>(
        &self,
        instructions: Instructions,
        strands: &[Strand<T>],
        elements: Range<usize>,
        report: &mut dyn FnMut(&mut Fault),
    ) {
        let (quick, mut next) = ((self.quick)(instructions, size_of::<T>() == 8), elements.start);
        let direct = quick.filter(|_| strands.iter().all(|strand| strand.stride == 1));
        while next < elements.end {
            if let Some(quick) = direct {
                let starts: Starts = std::array::from_fn(|at| {
                    strands.get(at).map_or(std::ptr::null_mut(), |strand| strand.from(next).start.cast())
                });
                // SAFETY: the caller's promise.
                next += unsafe { quick(&starts, (elements.end - next) / STEP * STEP, false) };
            }
            let end = elements.end.min(next + if direct.is_some() { 2 * STEP } else { BLOCK });
            if next < end {
                // SAFETY: the caller's promise.
                unsafe { self.run_on_copies(quick, strands, next..end, report) };
            }
            next = end;
        }
    }

    /// # Safety
    /// As for `run`, with at most a block of elements.
    unsafe fn run_on_copies<T: Float>(
        &self,
        quick: Option<Loop>,
        strands: &[Strand<T>],
        elements: Range<usize>,
        report: &mut dyn FnMut(&mut Fault),
    ) {
        let mut workspace = MaybeUninit::<[[T; BLOCK]; MOST_ARGUMENTS + MOST_RESULTS]>::uninit();
        let first = workspace.as_mut_ptr().cast::<T>();
        let copies: [_; MOST_ARGUMENTS + MOST_RESULTS] =
            std::array::from_fn(|at| Strand { start: first.wrapping_add(at * BLOCK), stride: 1 });
        let (len, padded) = (elements.len(), elements.len().next_multiple_of(STEP));
        let (arguments, results) = copies[..strands.len()].split_at(self.arguments);
        // SAFETY: each copy has room for a block. The arguments are filled first, and the results before they are read.
        unsafe {
            for (&to, from) in arguments.iter().zip(strands) {
                copy(to, from.from(elements.start), len);
                copy(to.from(len), Strand { stride: 0, ..to }, padded - len);
            }
            let sound = quick.map_or(0, |quick| quick(&copies.map(|copy| copy.start.cast()), padded, true));
            for at in sound..len {
                let value = |strand: &Strand<T>| -> f64 { strand.start.add(at).read().into() };
                if quick.is_none() || !results.iter().all(|result| value(result).is_finite()) {
                    let given = std::array::from_fn(|which| arguments.get(which).map_or(0.0, value));
                    let redone = self.carefully::<T>(elements.start + at, given, results.len(), report);
                    results
                        .iter()
                        .zip(redone)
                        .for_each(|(result, value)| result.start.add(at).write(T::nearest(value)));
                }
            }
            results
                .iter()
                .zip(&strands[self.arguments..])
                .for_each(|(&from, to)| copy(to.from(elements.start), from, len));
        }
    }

    fn carefully<T: Float>(
        &self,
        index: usize,
        arguments: [f64; MOST_ARGUMENTS],
        count: usize,
        report: &mut dyn FnMut(&mut Fault),
    ) -> [f64; MOST_RESULTS] {
        let results = (self.careful)(&arguments, size_of::<T>() == 8).map(|result| T::nearest(result).into());
        let mut fault =
            Fault { index, status: (self.status)(&arguments[..self.arguments], &results[..count]), arguments, results };
        if fault.status != Status::Fine {
            report(&mut fault);
        }
        fault.results
    }
}
