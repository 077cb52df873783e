//! Paterson and Stockmeyer's way to evaluate a polynomial with about 2√degree products.
//!
//! With B = Xˢ, the polynomial is Q₀ + B·(Q₁ + B·(Q₂ + ...)), where each box Qⱼ is a weighted sum of I, X, ..., Xˢ⁻¹.

use crate::matrix::{Matrix, Scalar};

/// The highest degree. It takes 1998 products, and workspace for 1000 matrices.
pub const MAX_DEGREE: usize = 1_000_000;

/// How the coefficients are cut into boxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boxing {
    /// The highest power that is formed, s.
    pub size: usize,
    /// The last box also takes a term in Xˢ, which spares a product if s divides the degree.
    pub boxes: usize,
}

impl Boxing {
    /// The fewest products, and among equals the least memory.
    pub fn best(degree: usize) -> Self {
        let candidates = (1..=degree.isqrt() + 1).rev().map(|size| Self::new(degree, size));
        candidates.min_by_key(|boxing| (boxing.products(), boxing.workspace())).expect("the range is not empty")
    }

    pub(super) fn new(degree: usize, size: usize) -> Self {
        Self { size, boxes: degree.div_ceil(size).max(1) }
    }

    pub fn products(self) -> usize {
        (self.size - 1) + (self.boxes - 1)
    }

    /// How many matrices it needs besides X and the result. The boxes take the places of the powers below Xˢ.
    pub fn workspace(self) -> usize {
        (self.size - 1).max(self.boxes - 1 + usize::from(self.size > 1))
    }

    /// A column for each box, with the weights of I, X, ..., Xˢ.
    pub(super) fn weights<T: Scalar>(self, coefficients: &[T]) -> Matrix<T> {
        Matrix::from_fn(self.size + 1, self.boxes, |power, index| {
            let is_in_box = power < self.size || index + 1 == self.boxes;
            coefficients.get(index * self.size + power).copied().filter(|_| is_in_box).unwrap_or(T::ZERO)
        })
    }
}
