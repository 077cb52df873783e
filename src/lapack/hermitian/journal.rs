//! Some eigenvectors by divide and conquer, without room for all.
//!
//! The matrix of all eigenvectors is a product with one factor for each level of the tree, and a few numbers for each
//! column describe a factor. The way up writes them down, and the way down multiplies the wanted columns by them.

use super::iteration::iterate;
use super::tearing::{MAX_LEAF, halfway};
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::secular::{Poles, Roots};
use crate::lapack::tree::take;
use crate::lapack::vectors::set_identity;
use crate::matrix::{MatMut, Real};

/// What a page holds for each column.
pub const NUMBERS: usize = 4;
pub const INDICES: usize = 3;

/// The most pages on a way from the root to a leaf.
pub fn levels(ctx: Ctx, order: usize) -> usize {
    (order / ctx.parameters().eigen.leaf.min(MAX_LEAF)).max(1).ilog2() as usize + 4
}

/// The page of a block, and then the journals of its halves.
pub struct Journal<'a, R> {
    pub numbers: &'a mut [R],
    pub indices: &'a mut [u32],
}

/// What a merge does to the columns of its halves.
pub struct Entry<'a, R> {
    /// First, each rotation gives the weight of its second column to its first.
    pub turned: &'a [[u32; 4]],
    pub angles: &'a [[R; 2]],
    /// Then these columns are multiplied by the vectors of the secular equation, and take the first places.
    pub gathered: &'a [u32],
    pub d: &'a [R],
    pub z: &'a [R],
    pub roots: Roots<'a, R>,
}

impl<R: Real> Entry<'_, R> {
    pub const NOTHING: Self = Self {
        turned: &[],
        angles: &[],
        gathered: &[],
        d: &[],
        z: &[],
        roots: Roots { poles: Poles::Plain, origins: &[], offsets: &[] },
    };
}

impl<R: Real> Journal<'_, R> {
    pub fn reborrow(&mut self) -> Journal<'_, R> {
        Journal { numbers: self.numbers, indices: self.indices }
    }

    pub fn halves(&mut self, order: usize, at: usize) -> [Journal<'_, R>; 2] {
        let entries = at * (self.indices.len() / (INDICES * order) - 1);
        let numbers = self.numbers[NUMBERS * order..].split_at_mut(NUMBERS * entries);
        let indices = self.indices[INDICES * order..].split_at_mut(INDICES * entries);
        [Journal { numbers: numbers.0, indices: indices.0 }, Journal { numbers: numbers.1, indices: indices.1 }]
    }

    /// A leaf is solved again on the way down, by the same rotations.
    pub fn write_leaf(mut self, d: &[R], e: &[R]) {
        [d, e].into_iter().for_each(|entries| take(&mut self.numbers, entries.len()).copy_from_slice(entries));
    }

    /// Each of the `moves` takes a deflated column to a later place.
    pub fn write_merge(mut self, order: usize, entry: Entry<R>, moves: impl Iterator<Item = (u32, u32)>) {
        let Entry { turned, angles, gathered, d, z, roots } = entry;
        for numbers in [d, z, roots.origins, roots.offsets, angles.as_flattened()] {
            take(&mut self.numbers, numbers.len()).copy_from_slice(numbers);
        }
        take(&mut self.indices, 2).copy_from_slice(&[gathered.len() as u32, turned.len() as u32]);
        let sources = take(&mut self.indices, order);
        sources
            .iter_mut()
            .zip(0..)
            .for_each(|(source, col)| *source = gathered.get(col as usize).map_or(col, |&it| it));
        moves.for_each(|(col, place)| sources[place as usize] = col);
        self.indices.chunks_mut(2).zip(turned).for_each(|(pair, turn)| pair.copy_from_slice(&turn[..2]));
    }

    /// Multiplies `z` by the block's eigenvectors. `workspace` is as tall, and wider by the vectors that are made at once.
    pub fn replay(mut self, ctx: Ctx, mut z: MatMut<R>, mut workspace: MatMut<R>) {
        let order = z.rows();
        let Some(at) = halfway(ctx, order) else { return self.replay_leaf(ctx.sequential(), z, workspace) };
        let ctx = ctx.for_flops::<R>((order * order) as f64 * (20 + 2 * z.cols()) as f64);
        self.reborrow().replay_merge(ctx, z.reborrow(), workspace.reborrow());
        let ([first, second], z, workspace) = (self.halves(order, at), z.split_at_row(at), workspace.split_at_row(at));
        ctx.join(|ctx| first.replay(ctx, z.0, workspace.0), |ctx| second.replay(ctx, z.1, workspace.1));
    }

    /// Out of line, so that the recursion does not stack up its workspace.
    #[inline(never)]
    fn replay_leaf(mut self, ctx: Ctx, z: MatMut<R>, mut workspace: MatMut<R>) {
        let (order, mut square) = (z.rows(), [R::ZERO; MAX_LEAF * MAX_LEAF]);
        let (d, e) = (take(&mut self.numbers, order), take(&mut self.numbers, order - 1));
        let (mut vectors, mut copy) =
            (MatMut::from_columns(&mut square, order, order, order), workspace.take_cols(z.cols()));
        set_identity(vectors.reborrow(), 0);
        iterate(ctx.isa(), d, e, vectors.reborrow()).expect("it converged on the way up");
        ctx.isa().copy(copy.reborrow(), z.as_ref());
        gemm(ctx, z, R::ONE, vectors.as_ref(), copy.as_ref(), R::ZERO);
    }

    fn replay_merge(mut self, ctx: Ctx, z: MatMut<R>, workspace: MatMut<R>) {
        let (order, [count, turns]) = (z.rows(), [0, 1].map(|index| self.indices[index] as usize));
        let [d, weights, origins, offsets] = [(); 4].map(|()| &*take(&mut self.numbers, count));
        let (roots, (sources, pairs)) =
            (Roots { poles: Poles::Plain, origins, offsets }, self.indices[2..].split_at(order));
        let (angles, pairs) = (&self.numbers.as_chunks::<2>().0[..turns], &pairs.as_chunks::<2>().0[..turns]);
        let (mut product, mut batch) = workspace.split_at_col(z.cols());

        // At the root, and after much deflation, few of the equation's vectors are needed.
        let is_used = |&root: &usize| z.as_ref().row(root).iter().any(|entry| entry != R::ZERO);
        let used = (0..count).find(is_used).unwrap_or(count)..(0..count).rfind(is_used).map_or(0, |root| root + 1);
        if used.is_empty() {
            product.row_range(0..count).fill(R::ZERO);
        }
        for first in used.clone().step_by(batch.cols()) {
            let some = first..used.end.min(first + batch.cols());
            let (mut vectors, team) =
                (batch.block(0..count, 0..some.len()), ctx.for_flops::<R>((20 * count * some.len()) as f64));
            let width = some.len().div_ceil(team.threads());
            team.for_each(vectors.reborrow().col_chunks(width).enumerate(), |(piece, vectors)| {
                let start = first + piece * width;
                ctx.isa().secular_vectors(roots.range(start..start + vectors.cols()), d, weights, None, vectors);
            });
            let kept = if first == used.start { R::ZERO } else { R::ONE };
            gemm(ctx, product.row_range(0..count), R::ONE, vectors.as_ref(), z.as_ref().row_range(some), kept);
        }

        let ctx = ctx.for_bytes(4 * order * z.cols() * size_of::<R>());
        let width = z.cols().div_ceil(ctx.threads());
        ctx.for_each(z.col_chunks(width).zip(product.col_chunks(width)), |(z, product)| {
            for (z, product) in z.col_chunks(1).zip(product.col_chunks(1)) {
                let (mut z, mut product) = (z.into_col(0), product.into_col(0));
                let (z, product) = (z.as_slice().unwrap_or_default(), product.as_slice().unwrap_or_default());
                product[count..].copy_from_slice(&z[count..]);
                sources.iter().zip(product).for_each(|(&source, entry)| z[source as usize] = *entry);
                for (&[to, from], &[c, s]) in pairs.iter().zip(angles).rev() {
                    let (x, y) = (z[to as usize], z[from as usize]);
                    (z[to as usize], z[from as usize]) = (c * x - s * y, s * x + c * y);
                }
            }
        });
    }
}
