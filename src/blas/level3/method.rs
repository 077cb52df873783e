//! Chooses how one core computes a product with a short side, from estimates of each method's time.
//!
//! The estimates are in *steps*. One step is the register tile's multiply-add of one SIMD vector.

use crate::context::Ctx;
use crate::kernel::{StackBuffer, dots_stay_in_l1};
use crate::matrix::{LONG_SUM, MatRef, Part, Scalar};

/// Rows that are shorter than this reach the cache as one stream.
const STREAM_BYTES: usize = 1024;
/// About the rows and the columns of the dots that are summed together.
const DOT_TILE_SIDE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Register tiles with vectors down the columns of C. They need an A with contiguous columns, or a copy.
    Tiles,
    /// As `Tiles`, one column of C at a time.
    Shallow,
    /// The tiles of Cᵀ = Bᵀ·Aᵀ, which are turned to reach C. They need a B with contiguous rows, or a copy.
    Turned,
    /// A dot product for each element. The large operand must run along the sum, and the small one may be copied.
    Dots,
}

impl Method {
    /// For a product that is large enough to have a plan. Only such a one repays `Shallow`.
    #[inline(always)]
    pub fn choose_with_plan<T: Scalar>(ctx: Ctx, c: MatRef<T>, part: Part, a: MatRef<T>, b: MatRef<T>) -> Self {
        if is_shallow(ctx, c, a) { Self::Shallow } else { Self::choose(ctx, c, part, a, b) }
    }

    /// For a product that is not empty.
    #[inline(always)]
    pub fn choose<T: Scalar>(ctx: Ctx, c: MatRef<T>, part: Part, a: MatRef<T>, b: MatRef<T>) -> Self {
        let (tile, limits, [m, n, k]) = (ctx.isa().tile::<T>(), &ctx.parameters().gemm, [c.rows(), c.cols(), a.cols()]);
        let may_turn = c.row_stride() == 1 && part.covers(m, n);
        // Tiles would read B across its rows, which is slow once they come from afar.
        let is_afar = k * n * size_of::<T>() > ctx.limits().core_cache_bytes && k >= LONG_SUM.max(4 * m) && n >= 2 * m;
        if is_afar && may_turn && b.col_stride() == 1 && m <= limits.turned_vectors * tile.lanes {
            return Self::Turned;
        }
        if m.min(n) > limits.short_tiles * tile.rows || (!may_turn && k < LONG_SUM) {
            return Self::Tiles;
        }
        // A triangle has half the columns' arithmetic, and that of the tiles that its diagonal crosses.
        let cols_for = |crossed: usize| if part.covers(m, n) { n } else { n.min((n + crossed) / 2) };
        let (mut best, mut least) = (Self::Tiles, steps_of_tiles(ctx, a, cols_for(tile.lanes + tile.cols)));
        // No other method starts so quickly.
        if least <= 2 * limits.call_steps {
            return best;
        }
        // A copy that the stack cannot hold takes a slower way, so it must spare a larger one.
        let is_cheap = b.col_stride() == 1 || k * n * size_of::<T>() <= StackBuffer::BYTES;
        if may_turn && (is_cheap || (a.row_stride() != 1 && n < m)) {
            let turned = steps_of_tiles(ctx, b.transpose(), m) + steps_of_turning::<T>(ctx, m, n);
            if turned < least {
                (best, least) = (Self::Turned, turned);
            }
        }
        let (has_rows, has_cols) = (a.col_stride() == 1, b.row_stride() == 1);
        let may_dot = k >= LONG_SUM && if m <= n { has_cols } else { has_rows };
        if may_dot && steps_of_dots::<T>(ctx, [m, cols_for(DOT_TILE_SIDE), k], !(has_rows && has_cols)) < least {
            Self::Dots
        } else {
            best
        }
    }
}

/// Whether the sums are so short, and C's columns so long, that C is best updated one column at a time.
#[inline]
fn is_shallow<T: Scalar>(ctx: Ctx, c: MatRef<T>, a: MatRef<T>) -> bool {
    let (limits, depth, row_bytes) = (&ctx.parameters().gemm, a.cols(), a.cols() * size_of::<T>());
    // Short tiles soon catch up, since they load each vector of A for several columns.
    depth << usize::from(ctx.isa().tile::<T>().is_short()) <= limits.shallow_depth
        && c.row_stride() == 1
        && c.rows() * size_of::<T>() / depth >= limits.shallow_column_bytes
        // Every column reads all of A, and tiles are as fast on a C from memory.
        && c.rows() * row_bytes <= limits.in_place_bytes
        && c.rows() * c.cols() * size_of::<T>() <= ctx.limits().shared_cache_bytes
}

/// Whether a product has so few multiply-adds that no method would repay its start.
#[inline(always)]
pub fn suits_scalars<T: Scalar>(ctx: Ctx, c: MatRef<T>, part: Part, depth: usize) -> bool {
    let (m, n, limits) = (c.rows(), c.cols(), &ctx.parameters().gemm);
    // A tile that the diagonal crosses starts more slowly.
    let (elements, limit) =
        if part.covers(m, n) { (m * n, limits.scalar_work) } else { (m * (n + 1) / 2, 3 * limits.scalar_work / 2) };
    (elements * (depth + 4)) << usize::from(T::IS_COMPLEX) <= limit
}

/// The SIMD vectors that hold `len` elements.
#[inline(always)]
fn vectors<T: Scalar>(ctx: Ctx, len: usize) -> usize {
    let lanes = ctx.isa().tile::<T>().lanes;
    (len + lanes - 1) >> lanes.trailing_zeros()
}

/// For `left` times a matrix of `cols` columns.
#[inline(always)]
fn steps_of_tiles<T: Scalar>(ctx: Ctx, left: MatRef<T>, cols: usize) -> usize {
    let (limits, height) = (&ctx.parameters().gemm, vectors::<T>(ctx, left.rows()));
    let depth = left.cols() << usize::from(T::IS_COMPLEX);
    // A tile that is a single vector high waits for its loads, and a partial vector is slow to store.
    let waits = if height == 1 { depth / 4 + (limits.update_steps << usize::from(T::IS_COMPLEX)) / 2 } else { 0 };
    let copy = if left.row_stride() == 1 { 0 } else { steps_of_copying(ctx, left) };
    cols * (height * (depth + limits.update_steps) + waits) + copy
}

/// For the transposition of a matrix with contiguous rows.
#[inline(always)]
fn steps_of_copying<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> usize {
    let (limits, row_bytes) = (&ctx.parameters().gemm, a.cols() * size_of::<T>());
    let (mut steps, bytes) = (limits.copy_steps, a.rows() * row_bytes);
    // With long rows, each lane is a stream of its own, which slows down with each level of cache that they do not fit.
    if row_bytes >= STREAM_BYTES && bytes > StackBuffer::BYTES {
        steps *= ctx.isa().tile::<T>().lanes.div_ceil(4) << usize::from(bytes > ctx.limits().core_cache_bytes);
    }
    steps * vectors::<T>(ctx, a.rows()) * a.cols() + limits.call_steps
}

/// The columns of C are turned in whole vectors, then in chunks of 16 bytes, then one element at a time.
#[inline(always)]
fn steps_of_turning<T: Scalar>(ctx: Ctx, rows: usize, cols: usize) -> usize {
    let (limits, lanes, chunk) = (&ctx.parameters().gemm, ctx.isa().tile::<T>().lanes, 16 / size_of::<T>());
    let (whole, rest) = (rows >> lanes.trailing_zeros(), rows & (lanes - 1));
    limits.turning_steps * cols * (2 * whole + rest / chunk + rest % chunk) + limits.call_steps
}

#[inline(always)]
fn steps_of_dots<T: Scalar>(ctx: Ctx, [m, n, k]: [usize; 3], copies: bool) -> usize {
    let (limits, tile, len) = (&ctx.parameters().gemm, ctx.isa().tile::<T>(), vectors::<T>(ctx, k));
    // With half the registers, the dots' tile waits for its loads.
    let tenths = if tile.is_short() { limits.narrow_dot_step_tenths } else { limits.dot_step_tenths };
    // So it does if neither operand stays in L1, but for complex numbers, which take twice the arithmetic for a load.
    let tenths = if T::IS_COMPLEX || dots_stay_in_l1::<T>(m.min(n), k) { tenths } else { tenths * 5 / 4 };
    let each = (len * tenths + 10 * limits.dot_sum_steps) << usize::from(T::IS_COMPLEX);
    let copy = if copies { limits.dot_copy_steps * m.min(n) * len + limits.call_steps } else { 0 };
    m * n * each / 10 + copy + limits.call_steps
}
