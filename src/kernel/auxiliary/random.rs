//! LAPACK's random numbers: Fishman's multiplicative congruential generator modulo 2⁴⁸.
//!
//! The loops are left to the compiler's vectoriser. Nothing is fused, so every instruction set gives the same bits.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, PI, TAU};

use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Real, Scalar};

/// The numbers that come from one seed. A batch's length shows in the stream, where single precision rounds to one.
pub const BATCH: usize = 64;
const MULTIPLIER: u64 = 33_952_834_046_453;
/// The multiplier's powers, from the first on.
const POWERS: [u64; 2 * BATCH] = {
    let (mut powers, mut index) = ([MULTIPLIER; 2 * BATCH], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1].wrapping_mul(MULTIPLIER);
        index += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Each part uniform on (0, 1).
    Positive,
    /// Each part uniform on (-1, 1).
    Signed,
    /// Each part normal, by Box and Muller's method.
    Normal,
    /// Uniform inside the unit circle.
    Disc,
    /// Uniform on it.
    Circle,
}

impl Distribution {
    /// The uniform numbers that make one scalar.
    pub fn draws<T: Scalar>(self) -> usize {
        if T::IS_COMPLEX || !matches!(self, Self::Positive | Self::Signed) { 2 } else { 1 }
    }
}

/// The state is in the upper 48 bits, where wrapping arithmetic reduces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generator(u64);

impl Generator {
    /// From four digits in base 4096, the most significant first.
    pub fn new(digits: [isize; 4]) -> Self {
        Self(digits.iter().fold(0u64, |state, &digit| (state << 12).wrapping_add(digit as u64)) << 16)
    }

    pub fn digits(self) -> [isize; 4] {
        [52, 40, 28, 16].map(|shift| (self.0 >> shift) as isize & 4095)
    }

    /// The state after so many draws, unless one of them rounds to one.
    pub fn after(self, draws: u32) -> Self {
        Self(self.0.wrapping_mul(MULTIPLIER.wrapping_pow(draws)))
    }

    /// Fills `uniform` with numbers of `R`'s precision.
    #[inline(always)]
    fn draw<R: Real>(&mut self, uniform: &mut [f64]) {
        let mut done = 0;
        loop {
            let mut has_one = false;
            for (number, power) in uniform[done..].iter_mut().zip(&POWERS[done..]) {
                *number = fraction::<R>(self.0.wrapping_mul(*power));
                has_one |= size_of::<R>() == 4 && *number == 1.0;
            }
            if !has_one {
                break;
            }
            // The interval is open, so the rest of the batch comes from a seed with each digit larger by two.
            done += uniform[done..].iter().take_while(|&&number| number != 1.0).count();
            self.0 = self.0.wrapping_add(Self::new([2; 4]).0);
        }
        self.0 = self.0.wrapping_mul(POWERS[uniform.len() - 1]);
    }
}

/// The state as a fraction. In single precision, it is rounded as each of the two leading digits joins.
#[inline(always)]
fn fraction<R: Real>(state: u64) -> f64 {
    if size_of::<R>() == 8 {
        return f64::from_bits(1f64.to_bits() | state >> 12) - 1.0;
    }
    let (digits, shift) =
        (|first: u32, count: u32| (state << (12 * first) >> (64 - 12 * count)) as i32 as f32, 1.0 / 4096.0);
    ((digits(0, 1) + (digits(1, 1) + digits(2, 2) * (shift * shift)) * shift) * shift).into()
}

impl Isa {
    /// Fills `x`, and gives the generator's next state.
    pub fn fill_random<T: Scalar>(self, generator: Generator, distribution: Distribution, x: &mut [T]) -> Generator {
        // SAFETY: the leaf is safe code.
        unsafe { self.run(Fill { generator, distribution, x }) }
    }
}

struct Fill<'a, T> {
    generator: Generator,
    distribution: Distribution,
    x: &'a mut [T],
}

impl<T: Scalar> Leaf<T> for Fill<'_, T> {
    type Output = Generator;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) -> Generator {
        let (draws, mut workspace) = (self.distribution.draws::<T>(), [0.0; 2 * BATCH]);
        let (narrow, parts) = (T::Real::from_f64, if T::IS_COMPLEX { 2 } else { 1 });
        for batch in self.x.chunks_mut(BATCH) {
            let uniform = &mut workspace[..draws * batch.len()];
            self.generator.draw::<T::Real>(uniform);
            if let Distribution::Positive | Distribution::Signed = self.distribution {
                let (width, start) = if self.distribution == Distribution::Signed { (2.0, -1.0) } else { (1.0, 0.0) };
                for (x, u) in batch.iter_mut().zip(uniform.chunks_exact(parts)) {
                    *x = T::from_parts(narrow(start + width * u[0]), narrow(start + width * u[parts - 1]));
                }
                continue;
            }
            let pairs = uniform.as_chunks_mut::<2>().0;
            let mut squares = [1.0; BATCH];
            for (square, [u, _]) in squares.iter_mut().zip(&*pairs) {
                *square = if self.distribution == Distribution::Normal { -2.0 * logarithm(*u) } else { *u };
            }
            for ((x, [_, turn]), square) in batch.iter_mut().zip(&*pairs).zip(&squares) {
                let radius = if self.distribution == Distribution::Circle { 1.0 } else { square.sqrt() };
                let angle = (narrow(TAU) * narrow(*turn)).to_f64();
                *x = T::from_parts(narrow(radius * sine(angle, 0.5)), narrow(radius * sine(angle, 0.0)));
            }
        }
        self.generator
    }
}

/// Terms enough for double precision in both series.
const TERMS: usize = 11;
/// Adding this rounds a small number to an integer, which is then in the last bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// x + x·(c₁·x² + c₂·x⁴ + ···)
#[inline(always)]
fn odd_series(x: f64, coefficients: &[f64; TERMS]) -> f64 {
    let (square, mut sum) = (x * x, coefficients[TERMS - 1]);
    for index in (1..TERMS - 1).rev() {
        sum = sum * square + coefficients[index];
    }
    x + x * (square * sum)
}

/// The natural logarithm of a number in (0, 1).
#[inline(always)]
fn logarithm(x: f64) -> f64 {
    const ATANH: [f64; TERMS] = {
        let (mut terms, mut index) = ([1.0; TERMS], 1);
        while index < TERMS {
            terms[index] = 1.0 / (2 * index + 1) as f64;
            index += 1;
        }
        terms
    };
    // x·2^doublings lies between the roots of a half and of two.
    let doublings = ((FRAC_1_SQRT_2.to_bits() + (1 << 52) - 1).wrapping_sub(x.to_bits())) >> 52;
    let near_one = f64::from_bits(x.to_bits() + (doublings << 52));
    let doublings = f64::from_bits(ROUNDER.to_bits() + doublings) - ROUNDER;
    2.0 * odd_series((near_one - 1.0) / (near_one + 1.0), &ATANH) - doublings * LN_2
}

/// sin(angle + π·`lead`), for an angle up to a full turn and a lead of zero or a half.
#[inline(always)]
fn sine(angle: f64, lead: f64) -> f64 {
    const SIN: [f64; TERMS] = {
        let (mut terms, mut index) = ([1.0; TERMS], 1);
        while index < TERMS {
            terms[index] = -terms[index - 1] / (2 * index * (2 * index + 1)) as f64;
            index += 1;
        }
        terms
    };
    /// π - `PI`. The last three bits of `PI` are zero, so its small multiples are exact.
    const REST_OF_PI: f64 = 1.224_646_799_147_353_2e-16;
    let rounded = angle * FRAC_1_PI + lead + ROUNDER;
    let half_turns = rounded - ROUNDER - lead;
    let reduced = angle - half_turns * PI - half_turns * REST_OF_PI;
    f64::from_bits(odd_series(reduced, &SIN).to_bits() ^ rounded.to_bits() << 63)
}
