//! Seeded matrices, filled by all the cores.

use tenon::context::Ctx;
use tenon::matrix::{C64, MatMut, Matrix, Real, Scalar};

pub fn narrowed<T: Scalar>(value: C64) -> T {
    T::from_parts(T::Real::from_f64(value.re), T::Real::from_f64(value.im))
}

/// Sets every entry, in parallel. `entries` makes each column's source.
pub fn fill<T: Scalar, Source: FnMut(usize, usize) -> T>(
    ctx: Ctx,
    a: MatMut<T>,
    entries: impl Fn(usize) -> Source + Sync,
) {
    ctx.for_each(a.col_chunks(1).enumerate(), |(col, mut column)| {
        let mut entry = entries(col);
        column.update(|row, _, _| entry(row, col));
    });
}

/// If `is_dominant`, near the identity: either triangle is then well conditioned, and defines a positive matrix.
pub fn random<T: Scalar>(ctx: Ctx, (rows, cols): (usize, usize), seed: u64, is_dominant: bool) -> Matrix<T> {
    let mut matrix = Matrix::zeros(rows, cols);
    let size = if is_dominant { 0.5 / (rows as f64).sqrt() } else { 1.0 };
    fill(ctx, matrix.as_mut(), |col| {
        let mut random = fastrand::Rng::with_seed(seed << 32 | col as u64);
        move |row, col| {
            let noise = size * C64::new(random.f64() - 0.5, random.f64() - 0.5);
            narrowed(if is_dominant && row == col { C64::from(1.25 + noise.re) } else { noise })
        }
    });
    matrix
}
