//! Roots of unity.

use num_complex::Complex;
use rustfft::{FftDirection, FftNum};
use std::f64::consts::TAU;

/// The root of unity exp(∓2πi `power` / `order`). The angle is reduced exactly.
pub fn root<T: FftNum>(direction: FftDirection, power: usize, order: usize) -> Complex<T> {
    let power = power % order;
    let quarters = (4 * power + order / 2) / order;
    let rest = (4 * power) as f64 - (quarters * order) as f64;
    let value = Complex::cis(TAU / 4.0 * rest / order as f64) * Complex::i().powu(quarters as u32);
    let [re, im] = [value.re, value.im].map(|part| T::from_f64(part).expect("it is a float"));
    Complex::new(re, if direction == FftDirection::Forward { -im } else { im })
}

/// The roots to the power of a column times a row, each as the product of two. That keeps the table small.
pub struct Twiddles<T> {
    fine: usize,
    coarse: usize,
    roots: Vec<Complex<T>>,
}

impl<T: FftNum> Twiddles<T> {
    pub fn new(direction: FftDirection, rows: usize, columns: usize) -> Self {
        let fine = rows.isqrt().next_multiple_of(4);
        let powers = |column: usize| (0..fine).chain((0..rows).step_by(fine)).map(move |row| row * column);
        let roots = (0..columns).flat_map(powers).map(|power| root(direction, power, rows * columns)).collect();
        Self { fine, coarse: rows.div_ceil(fine), roots }
    }

    pub fn apply(&self, column: usize, line: &mut [Complex<T>]) {
        let (fine, coarse) = self.roots[column * (self.fine + self.coarse)..].split_at(self.fine);
        for (run, coarse) in line.chunks_mut(self.fine).zip(coarse) {
            run.iter_mut().zip(fine).for_each(|(value, fine)| *value = *value * (fine * coarse));
        }
    }
}
