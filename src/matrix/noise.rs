//! Starting vectors and test coefficients that have no pattern, and yet are the same on every run.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// SplitMix64 adds this to its state at each step, so any number of its stream can be had at once.
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

/// A number in [-1, 1): the one at `index` in a fixed random stream.
#[inline]
pub fn noise(index: u64) -> f64 {
    let bits = SplitMix64::seed_from_u64(index.wrapping_mul(INCREMENT)).next_u64();
    (bits as i64 >> 11) as f64 / (1u64 << 52) as f64
}
