//! Any formula over a few arrays, left to the compiler's vectoriser.

use super::Isa;
use super::simd::{Leaf, Simd};
use crate::matrix::Scalar;

struct Elementwise<'a, T, Formula, const N: usize> {
    output: &'a mut [T],
    inputs: [&'a [T]; N],
    formula: Formula,
}

impl<T: Scalar, Formula: Fn(T, [T; N]) -> T, const N: usize> Leaf<T> for Elementwise<'_, T, Formula, N> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        for (index, output) in self.output.iter_mut().enumerate() {
            let mut inputs = [T::ZERO; N];
            for which in 0..N {
                // SAFETY: each input is as long as the output.
                inputs[which] = unsafe { *self.inputs[which].get_unchecked(index) };
            }
            *output = (self.formula)(*output, inputs);
        }
    }
}

struct Compiled<Work>(Work);

impl<Output, Work: FnOnce() -> Output> Leaf<f64> for Compiled<Work> {
    type Output = Output;

    #[inline(always)]
    unsafe fn run<V: Simd<f64>>(self) -> Output {
        self.0()
    }
}

impl Isa {
    /// Runs `work`, which should be `#[inline(always)]`, as compiled for these instructions.
    #[inline(always)]
    pub fn compiled<Output>(self, work: impl FnOnce() -> Output) -> Output {
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(Compiled(work)) }
    }

    /// Replaces each element of `output` with `formula` of itself and of the matching elements of `inputs`.
    #[inline]
    pub fn elementwise<T: Scalar, const N: usize>(
        self,
        output: &mut [T],
        inputs: [&[T]; N],
        formula: impl Fn(T, [T; N]) -> T,
    ) {
        assert!(inputs.iter().all(|input| input.len() == output.len()));
        // SAFETY: the lengths agree.
        unsafe { self.run(Elementwise { output, inputs, formula }) }
    }
}
