//! A = Q·B·Pᴴ with a real bidiagonal B, as LAPACK's `gebrd` stores it.

use super::basis::{Basis, past_band};
use super::fused::Padded;
use super::range::{finite_size, into_range, scale};
use super::unblocked::{Bidiagonal, reduce_in_place};
use crate::blas::level3::compact_stride;
use crate::context::Ctx;
use crate::dispatch::qr;
use crate::lapack::copies::{clear_shared, copy_shared, copy_triangle_shared, for_each_block};
use crate::lapack::devices;
use crate::lapack::householder::Reflectors;
use crate::lapack::lq;
use crate::lapack::scaling::scale_all;
use crate::lapack::two_stage::{BidiagonalStages, Sweeps, is_repaid};
use crate::machine::{Scratch, scratch};
use crate::matrix::{MatMut, MatRef, Scalar, Uplo};

/// How much taller than wide a matrix must be for a QR factorization to save time.
#[derive(Clone, Copy)]
pub struct Aspects {
    if_large: f64,
    /// With at most `unfactored_entries`, when the factorization's start counts too.
    if_small: f64,
}

pub const TALL_FOR_VECTORS: Aspects = Aspects { if_large: 1.8, if_small: 32.0 };
pub const TALL_FOR_VALUES: Aspects = Aspects { if_large: 1.4, if_small: 32.0 };
/// For values alone, if the matrix needs no copy.
const TALL_IN_PLACE: Aspects = Aspects { if_small: 4.0, ..TALL_FOR_VALUES };

/// Overwrites `a` with B and the reflectors. B is upper bidiagonal unless `a` is wide.
pub fn bidiagonalize<T: Scalar>(ctx: Ctx, a: MatMut<T>, b: Bidiagonal<T>) {
    if a.is_empty() {
        return;
    }
    let (mut a, mut b, is_wide) = match a.rows() < a.cols() {
        false => (a, b, false),
        true => (a.transpose(), Bidiagonal { left: b.right, right: b.left, ..b }, true),
    };
    let factor = finite_size(ctx, a.as_ref()).map_or(T::Real::ONE, into_range);
    scale(ctx, a.reborrow(), factor);
    if let Some(mut copy) = (!is_tiny(ctx, a.as_ref())).then(|| Padded::new(ctx, a.rows(), a.cols())).flatten() {
        copy_shared(ctx, copy.matrix(), a.as_ref());
        copy.reduce(ctx, &mut b);
        copy_shared(ctx, a.reborrow(), copy.matrix().as_ref());
    } else {
        reduce_in_place(ctx, a.reborrow(), &mut b);
    }
    scale_all(b.d, T::Real::ONE / factor);
    scale_all(b.e, T::Real::ONE / factor);
    b.d.iter().enumerate().for_each(|(k, &entry)| a[(k, k)] = T::from_real(entry));
    b.e.iter().enumerate().for_each(|(k, &entry)| a[(k, k + 1)] = T::from_real(entry));
    if is_wide { b.left } else { b.right }.iter_mut().for_each(|tau| *tau = tau.conj());
}

/// Whether a matrix is too small to repay scratch memory and kernels.
pub fn is_tiny<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    a.rows() * a.cols() <= ctx.parameters().svd.in_place_entries
}

/// Gives only a B with the singular values of a tall `a`, which is in range. A large matrix is not copied.
pub fn reduce_for_values<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, b: &mut Bidiagonal<T>) {
    let (m, n, large) = (a.rows(), a.cols(), ctx.parameters().svd.two_stage_bytes);
    let is_factored = match a.as_ref().row_stride() {
        _ if is_tiny(ctx, a.as_ref()) => false,
        1 => repays_qr(ctx, a.as_ref(), TALL_IN_PLACE),
        _ => is_repaid(ctx, m * n * size_of::<T>(), large, 0, n) && repays_qr(ctx, a.as_ref(), TALL_FOR_VALUES),
    };
    if is_factored {
        a = triangle_of(ctx, a, b.left);
    }
    if is_tiny(ctx, a.as_ref()) {
        return reduce_in_place(ctx, a, b);
    }
    let memory = || Reduction::new(ctx, a.as_ref(), TALL_FOR_VALUES, 0, false);
    if let Some(mut copy) = (!prefers_two_stages::<T>(ctx, a.rows(), n, 0)).then(memory).flatten() {
        copy.reduce(ctx, a, b);
    } else if let Some(mut stages) = BidiagonalStages::new(ctx, a.rows(), n, false) {
        stages.reduce(ctx, a, b.d, b.e, [b.left, b.right]);
    } else {
        reduce_in_place(ctx, a, b);
    }
}

/// For a tall matrix whose bases will each multiply so many `vectors`.
fn prefers_two_stages<T: Scalar>(ctx: Ctx, m: usize, n: usize, vectors: usize) -> bool {
    is_repaid(ctx, m * n * size_of::<T>(), ctx.parameters().svd.two_stage_bytes, vectors, n)
        && n > 1
        && !devices::reduction::<T>(ctx, m, n).asks_for_devices()
}

/// The R of a tall matrix, in its first rows.
fn triangle_of<'a, T: Scalar>(ctx: Ctx, mut a: MatMut<'a, T>, tau: &mut [T]) -> MatMut<'a, T> {
    let n = a.cols();
    if a.as_ref().row_stride() == 1 {
        qr(ctx, a.reborrow(), tau);
    } else if fold_rows(ctx, a.reborrow(), tau).is_none() {
        lq(ctx, a.reborrow().transpose(), tau);
    }
    for_each_block(ctx, a.row_range(0..n), |mut block, [top, left]| {
        block.update(|row, col, entry| if top + row > left + col { T::ZERO } else { entry });
    });
    a.into_block(0..n, 0..n)
}

/// Finds the R of a very tall matrix by factoring one slab of rows after another below the R so far.
fn fold_rows<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &mut [T]) -> Option<()> {
    // Slabs this much taller than R add little work.
    const LEAST_RATIO: usize = 12;
    let (m, n, limits) = (a.rows(), a.cols(), ctx.parameters());
    let bytes = (limits.svd.two_stage_bytes / 4).max(ctx.threads() * limits.band.thread_bytes / 4);
    let height = (bytes / size_of::<T>() / n).max(LEAST_RATIO * n);
    let stride = compact_stride::<T>(n + height);
    let mut workspace = (m > 2 * height).then(|| scratch::<T>(stride * n))??;
    let mut stack = MatMut::from_columns(&mut workspace, n + height, n, stride);
    // The reflectors are zero where R is, so nothing needs clearing again.
    clear_shared(ctx, stack.row_range(0..n));
    for slab in a.reborrow().row_chunks(height) {
        copy_shared(ctx, stack.row_range(n..n + slab.rows()), slab.as_ref());
        qr(ctx, stack.row_range(0..n + slab.rows()), tau);
    }
    copy_shared(ctx, a.row_range(0..n), stack.as_ref().row_range(0..n));
    Some(())
}

fn repays_qr<T: Scalar>(ctx: Ctx, a: MatRef<T>, tall_enough: Aspects) -> bool {
    let (m, n) = (a.rows(), a.cols());
    let is_large = m * n > ctx.parameters().svd.unfactored_entries;
    m as f64 >= n as f64 * if is_large { tall_enough.if_large } else { tall_enough.if_small }
}

/// Q and conj(P), from a tall matrix that has been reduced.
pub fn bases<'a, T: Scalar>(a: MatRef<'a, T>, left: &'a [T], right: &'a [T]) -> [Basis<'a, T>; 2] {
    bases_of_band(a, 1, [left, right], [None; 2])
}

/// The same if the reflectors in `a` stopped at a band of this `width`, and `sweeps` went on from there.
fn bases_of_band<'a, T: Scalar>(
    a: MatRef<'a, T>,
    width: usize,
    [left, right]: [&'a [T]; 2],
    sweeps: [Option<Sweeps<'a, T>>; 2],
) -> [Basis<'a, T>; 2] {
    let (left, right) = (Reflectors { v: a, tau: left }, past_band(a.row_range(0..a.cols()).transpose(), right, width));
    [
        Basis { outer: None, inner: left, skipped: 0, sweeps: sweeps[0] },
        Basis { outer: None, inner: right, skipped: width, sweeps: sweeps[1] },
    ]
}

/// The memory for the fast reduction of a tall matrix.
pub struct Reduction<T> {
    padded: Padded<T>,
    /// With a QR factorization first: its taus, and then the matrix unless that is factored where it is.
    factored: Option<Scratch<T>>,
    two_stages: Option<BidiagonalStages<T>>,
}

impl<T: Scalar> Reduction<T> {
    /// QR goes first if `a` is `tall_enough`. The bases will each multiply about so many `vectors`.
    /// With `frees_a`, no reflector will be left in `a`.
    pub fn new(ctx: Ctx, a: MatRef<T>, tall_enough: Aspects, vectors: usize, frees_a: bool) -> Option<Self> {
        let (m, n) = (a.rows(), a.cols());
        let copied = if frees_a || a.row_stride() != 1 { m * n } else { 0 };
        let (rows, factored) = if repays_qr(ctx, a, tall_enough) { (n, Some(scratch(copied + n)?)) } else { (m, None) };
        let padded = Padded::new(ctx, rows, n)?;
        let stages = || BidiagonalStages::new(ctx, rows, n, true);
        Some(Self {
            padded,
            factored,
            two_stages: prefers_two_stages::<T>(ctx, rows, n, vectors).then(stages).flatten(),
        })
    }

    /// Gives the bases Q and conj(P), and gives `a` back if they do not need it.
    pub fn reduce<'a>(
        &'a mut self,
        ctx: Ctx,
        a: MatMut<'a, T>,
        b: &'a mut Bidiagonal<T>,
    ) -> (Reduced<'a, T>, Option<MatMut<'a, T>>) {
        let (outer, freed) = load(ctx, self.padded.matrix(), a, self.factored.as_deref_mut());
        let [left, right] = if let Some(stages) = &mut self.two_stages {
            stages.reduce(ctx, self.padded.matrix(), b.d, b.e, [b.left, b.right]);
            bases_of_band(
                self.padded.matrix().into_ref(),
                stages.bases()[0].width,
                [b.left, b.right],
                stages.bases().map(Some),
            )
        } else {
            self.padded.reduce(ctx, b);
            bases(self.padded.matrix().into_ref(), b.left, b.right)
        };
        (Reduced { d: b.d, e: b.e, left: Basis { outer, ..left }, right }, freed)
    }
}

/// Copies `a`, or its R if there is room for `factoring` it. Gives any Q, and gives `a` back if that does not need it.
fn load<'a, T: Scalar>(
    ctx: Ctx,
    mut to: MatMut<T>,
    a: MatMut<'a, T>,
    factoring: Option<&'a mut [T]>,
) -> (Option<Reflectors<'a, T>>, Option<MatMut<'a, T>>) {
    let (m, n) = (a.rows(), a.cols());
    let Some(workspace) = factoring else {
        copy_shared(ctx, to, a.as_ref());
        return (None, Some(a));
    };
    let (copy, tau) = workspace.split_at_mut(workspace.len() - n);
    let (mut tall, freed) = if copy.is_empty() { (a, None) } else { (MatMut::from_columns(copy, m, n, m), Some(a)) };
    if let Some(a) = &freed {
        copy_shared(ctx, tall.reborrow(), a.as_ref());
    }
    qr(ctx, tall.reborrow(), tau);
    clear_shared(ctx, to.reborrow());
    copy_triangle_shared(ctx, to, tall.as_ref().row_range(0..n), Uplo::Upper);
    (Some(Reflectors { v: tall.into_ref(), tau }), freed)
}

/// A = `left`·B·`right`ᵀ, where B has the diagonal `d` and `e` above it.
pub struct Reduced<'a, T: Scalar> {
    pub d: &'a mut [T::Real],
    pub e: &'a mut [T::Real],
    pub left: Basis<'a, T>,
    pub right: Basis<'a, T>,
}
