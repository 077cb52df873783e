//! The secular equation on several cores: the merge step of divide and conquer, for eigenvalues and singular values.

pub use crate::kernel::secular::{Equation, Poles, Roots};

use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::kernel::simd::MAX_LANES;
use crate::matrix::{MatMut, MatRef, Real};

/// The flops of a product that take as long as one term of a sum over the poles, with its division.
const TERM_FLOPS: f64 = 20.0;

/// Finds all the roots, in ascending order, and the z for which they are exact.
///
/// Vectors made from that `fitted` z are orthogonal, however close the roots are. No result depends on the threads.
pub fn solve<'a, R: Real>(
    ctx: Ctx,
    equation: Equation<R>,
    origins: &'a mut [R],
    offsets: &'a mut [R],
    fitted: &mut [R],
) -> Roots<'a, R> {
    let (isa, order) = (ctx.isa(), equation.d.len());
    assert!(origins.len() == order && offsets.len() == order && fitted.len() == order);
    let (team, len) = share::<R>(ctx, order, 4 * order);
    team.for_each(origins.chunks_mut(len).zip(offsets.chunks_mut(len)).enumerate(), |(piece, (origins, offsets))| {
        isa.secular_roots(equation, piece * len, origins, offsets);
    });
    let (roots, (team, len)) = (Roots { poles: equation.poles, origins, offsets }, share::<R>(ctx, order, order));
    team.for_each(fitted.chunks_mut(len).enumerate(), |(piece, fitted)| {
        isa.secular_fit(equation, roots, piece * len, fitted);
    });
    roots
}

/// The most vectors of the secular equation that a thread makes at once: enough to repay packing the halves' vectors, if any.
pub fn batch_width(has_vectors: bool) -> usize {
    if has_vectors { 256 } else { 32 }
}

/// Calls `work(half, rows, gathered)` on matching rows of `vectors` and of the copies of its two halves.
///
/// Rotating, gathering and moving columns leaves the rows independent, so the threads need not meet in between.
#[inline]
pub fn gather_by_rows<R: Real>(
    ctx: Ctx,
    vectors: MatMut<R>,
    [top, bottom]: [MatMut<R>; 2],
    work: impl Fn(usize, MatMut<R>, MatMut<R>) + Sync,
) {
    let ctx = ctx.for_bytes(vectors.rows() * vectors.cols() * size_of::<R>());
    let all_rows = vectors.rows();
    let (upper, lower) = vectors.split_at_row(top.rows());
    let halves = [(0, upper, top), (1, lower, bottom)].into_iter();
    if ctx.threads() == 1 {
        return halves.for_each(|(half, rows, gathered)| work(half, rows, gathered));
    }
    let height = all_rows.div_ceil(ctx.threads()).next_multiple_of(MAX_LANES);
    let pieces = halves.flat_map(|(half, rows, gathered)| {
        rows.row_chunks(height).zip(gathered.row_chunks(height)).map(move |(rows, gathered)| (half, rows, gathered))
    });
    ctx.for_each(pieces, |(half, rows, gathered)| work(half, rows, gathered));
}

/// The blocks that are not zero in the columns that a merge keeps, and each such column's d and z.
///
/// The fitted z gives eigenvectors and right singular vectors. For left singular vectors it is multiplied by d, and
/// `border` is the column of d = 0.
pub struct Factors<'a, R> {
    pub top: MatRef<'a, R>,
    pub bottom: MatRef<'a, R>,
    pub d: &'a [R],
    pub z: &'a [R],
    pub border: Option<usize>,
}

impl<R: Real> Factors<'_, R> {
    /// Each thread makes a batch of the secular equation's vectors, and multiplies by it while it is in cache.
    pub fn multiply(&self, ctx: Ctx, roots: Roots<R>, out: MatMut<R>, workspace: &mut [R]) {
        let (count, rows) = (self.d.len(), out.rows());
        if out.cols() == 0 {
            return;
        }
        let ctx = ctx.for_flops::<R>((rows + 40) as f64 * count as f64 * out.cols() as f64);
        let is_narrow = out.cols() < ctx.threads() * ctx.parameters().merge.thread_cols;
        if ctx.threads() > 2 && rows > 2 && is_narrow && workspace.len() >= count * out.cols() {
            let vectors = MatMut::from_columns(workspace, count, out.cols(), count);
            return self.multiply_at_once(ctx, roots, out, vectors);
        }
        let share = out.cols().div_ceil(ctx.threads().min(workspace.len() / count));
        let widest = batch_width(rows > 2).min(workspace.len() / count / out.cols().div_ceil(share));
        let width = share.div_ceil(share.div_ceil(widest));
        ctx.for_each(
            out.col_chunks(share).zip(workspace.chunks_mut(count * width)).enumerate(),
            |(piece, (out, workspace))| {
                for (batch, out) in out.col_chunks(width).enumerate() {
                    let (first, cols) = (piece * share + batch * width, out.cols());
                    let mut vectors = MatMut::from_columns(workspace, count, cols, count);
                    ctx.isa().secular_vectors(
                        roots.range(first..first + cols),
                        self.d,
                        self.z,
                        self.border,
                        vectors.reborrow(),
                    );
                    self.products(out, vectors.as_ref()).into_iter().for_each(|product| product.run(ctx.sequential()));
                }
            },
        );
    }

    /// With few columns each, threads would all pack both halves for little work.
    fn multiply_at_once(&self, ctx: Ctx, roots: Roots<R>, out: MatMut<R>, mut vectors: MatMut<R>) {
        let (team, width) = share::<R>(ctx, vectors.cols(), vectors.rows());
        team.for_each(vectors.reborrow().col_chunks(width).enumerate(), |(piece, vectors)| {
            let roots = roots.range(piece * width..piece * width + vectors.cols());
            ctx.isa().secular_vectors(roots, self.d, self.z, self.border, vectors);
        });
        self.products(out, vectors.as_ref()).into_iter().for_each(|product| product.run(ctx));
    }

    fn products<'p>(&'p self, out: MatMut<'p, R>, vectors: MatRef<'p, R>) -> [Product<'p, R>; 2] {
        let ((upper, lower), count) = (out.split_at_row(self.top.rows()), vectors.rows());
        [
            Product(upper, self.top, vectors.row_range(0..self.top.cols())),
            Product(lower, self.bottom, vectors.row_range(count - self.bottom.cols()..count)),
        ]
    }
}

/// C := A·B
struct Product<'a, R>(MatMut<'a, R>, MatRef<'a, R>, MatRef<'a, R>);

impl<R: Real> Product<'_, R> {
    fn run(self, ctx: Ctx) {
        gemm(ctx, self.0, R::ONE, self.1, self.2, R::ZERO);
    }
}

/// The threads that `count` sums of so many `terms` repay, and how many sums make a piece of work.
fn share<R: Real>(ctx: Ctx, count: usize, terms: usize) -> (Ctx, usize) {
    let ctx = ctx.for_flops::<R>(TERM_FLOPS * count as f64 * terms as f64);
    let pieces = if ctx.threads() == 1 { 1 } else { 4 * ctx.threads() };
    (ctx, count.div_ceil(pieces).max(1).next_multiple_of(MAX_LANES))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;
    use crate::testing::{Random, assert_close, contexts, identity, product};

    /// A size between the tolerance of deflation and 1, of an ordinary or a wild kind.
    fn size<R: Real>(random: &mut Random, is_wild: bool) -> f64 {
        let exponent = if is_wild { random.pick(&[0.0, 0.0, 0.3, 0.5, 0.9, 1.0]) } else { 0.0 };
        (8.0 * R::EPSILON.to_f64()).powf(exponent) * (1.5 + 0.5 * random.scalar::<f64>())
    }

    fn check<R: Real>(ctx: Ctx, random: &mut Random, poles: Poles) {
        let (order, wild_gaps, wild_weights) = (1 + random.below(40), random.flip(), random.flip());
        let (mut d, mut z) = (vec![R::ZERO], Vec::new());
        for index in 0..order {
            let gap = size::<R>(random, wild_gaps);
            d.push(d[index] + R::from_f64(if gap > 0.5 { gap / order as f64 } else { gap }));
            z.push(R::from_f64(size::<R>(random, wild_weights) * random.pick(&[-0.2, 0.2])));
        }
        let rho = if poles == Poles::Plain { R::from_f64(random.pick(&[1e-3, 0.7, 2.0])) } else { R::ONE };
        let (d, [mut origins, mut offsets, mut fitted]) = (&d[..order], [(); 3].map(|()| vec![R::ZERO; order]));
        let roots = solve(ctx, Equation { poles, d, z: &z, rho }, &mut origins, &mut offsets, &mut fitted);
        assert!((0..order).all(|j| d[j] <= roots.value(j) && d.get(j + 1).is_none_or(|&next| roots.value(j) <= next)));

        let (mut right, mut left) = (Matrix::zeros(order, order), Matrix::zeros(order, order));
        ctx.isa().secular_vectors(roots, d, &fitted, None, right.as_mut());
        if poles == Poles::Plain {
            left = right.clone();
        } else {
            let numerators: Vec<R> = d.iter().zip(&fitted).map(|(&d, &z)| d * z).collect();
            ctx.isa().secular_vectors(roots, d, &numerators, Some(0), left.as_mut());
        }
        let a = Matrix::from_fn(order, order, |i, j| {
            let factor = if poles == Poles::Plain { rho * z[i] } else { R::from_f64(f64::from(i == 0)) };
            factor * z[j] + if i == j { d[i] } else { R::ZERO }
        });
        let scaled = Matrix::from_fn(order, order, |i, j| left.as_ref().get(i, j) * roots.value(j));
        assert_close(product(a.as_ref(), right.as_ref()).as_ref(), scaled.as_ref(), 8, (poles, order));
        for basis in [left.as_ref(), right.as_ref()] {
            assert_close(product(basis.transpose(), basis).as_ref(), identity(order).as_ref(), 4, (poles, order));
        }
    }

    #[test]
    fn roots_and_vectors_decompose_the_matrix() {
        let mut random = Random::new(1);
        for context in contexts() {
            for poles in [Poles::Plain, Poles::Squared].repeat(150) {
                check::<f32>(context.ctx(), &mut random, poles);
                check::<f64>(context.ctx(), &mut random, poles);
            }
        }
    }
}
