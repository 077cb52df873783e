//! A = Q·R, with Q as a product of Householder reflectors.
//!
//! A panel's reflectors are applied at once, as Q = I - V·T·Vᴴ. While that goes on, the panel's
//! piece of R waits on the side and V has its ones and zeros written out, so that V is a plain
//! matrix and every step is a gemm.

use std::ops::ControlFlow;

use super::program::{self, Panel, Steps, panel_buffers, panel_width};
use super::slabs::{plan_slabs, qr_by_slabs};
use super::tall::{leaf_threads, qr_leaf};
use crate::blas::level1::scal;
use crate::blas::level3::{gemm, multiply_packed, pack_shared, tile_aligned_half, trmm};
use crate::context::Ctx;
use crate::kernel::{MAX_REFLECTORS, SHORT_REFLECTOR, StackBuffer, Update, make_reflector};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Scalar, Side, VecRef};
use crate::tuning::Routine;

/// Overwrites `a`, which has contiguous columns, with R and the reflectors, as LAPACK's `geqrf` does.
pub fn qr<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, tau: &mut [T]) {
    let (m, n, rank) = (a.rows(), a.cols(), tau.len());
    assert!(rank == m.min(n));
    // A real row is an R already.
    if m == 1 && !T::IS_COMPLEX {
        return tau.fill(T::ZERO);
    }
    // For a complex one, Q is a number.
    if m == 1 && n > 1 {
        let (first, rest) = a.split_at_col(1);
        tau[0] = make_reflector(first.into_col(0));
        return scal(ctx, rest.transpose().into_col(0), T::ONE - tau[0].conj());
    }
    if is_small(ctx, a.as_ref()) && by_rows(ctx, a.reborrow(), tau) {
        return;
    }
    if is_leaf(ctx, a.as_ref()) {
        return leaf(ctx, a, tau, None);
    }
    if m < n && m <= SHORT_REFLECTOR {
        let (mut square, rest) = a.split_at_col(m);
        qr(ctx, square.reborrow(), tau);
        return reflect_short_columns(ctx, square.as_ref(), tau, rest);
    }
    if ctx.is_tiny::<T>([m, n, rank.div_ceil(3)]) {
        return by_narrow_panels(ctx.sequential(), a, tau);
    }
    let plan = ctx.plan::<T>(Routine::Geqrf, [m, n, rank]);
    let (ctx, width) = (ctx.with_threads(plan.threads), panel_width(plan.panel, rank).min(rank));
    let layout = Layout::new::<T>(ctx, m, width);
    // A tall matrix is nearly all panel, so there the threads go inside the products.
    if n > 2 * width
        && m <= 8 * n
        && let Some(mut buffers) = panel_buffers(ctx, layout.len())
    {
        program::run(ctx, &layout, a, tau, width, &mut buffers);
    } else if let Some(mut workspace) = scratch::<T>(width * (2 * width + n.min(MAX_UPDATED_COLS))) {
        by_panels(ctx, a, tau, width, &mut workspace);
    } else {
        by_narrow_panels(ctx, a, tau);
    }
}

/// Whether a matrix stays in cache, and has rows long enough to repay a copy that is stored by rows.
#[inline]
fn is_small<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    let (m, n, limits) = (a.rows(), a.cols(), &ctx.parameters().qr);
    (m.min(n) >= 2 && m <= limits.small_aspect * n && n <= 4 * limits.small_aspect * m)
        && 8 * m * n <= limits.small_entries.saturating_mul(ctx.isa().tile::<T>().lanes.min(8))
}

/// Gives false, with `a` unchanged, if the matrix needs more care or memory is short.
fn by_rows<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T]) -> bool {
    let (isa, mut stack) = (ctx.isa(), StackBuffer::uninit());
    let (len, on_stack) = (isa.small_qr_workspace(a.as_ref()), stack.workspace());
    if len <= on_stack.capacity() {
        return isa.small_qr(a, tau, on_stack);
    }
    scratch::<T>(len).is_some_and(|mut workspace| isa.small_qr(a, tau, (&mut *workspace).into()))
}

/// C := Qᴴ·C, for a square of short reflectors.
fn reflect_short_columns<T: Scalar>(ctx: Ctx, v: MatRef<T>, tau: &[T], mut c: MatMut<T>) {
    const COPIED: usize = 64;
    let m = v.rows();
    let reflect = |mut c: MatMut<T>| {
        for (col, tau) in tau.iter().enumerate() {
            reflect_short(c.row_range(col..m), tau.conj(), v.col(col).range(col + 1..m));
        }
    };
    let has_work = tau.iter().any(|&tau| tau != T::ZERO);
    let ctx = ctx.for_flops::<T>(2.0 * ((m + 4) * (m + 4)) as f64 * c.cols() as f64);
    let workspace =
        (has_work && c.cols() > 3 * m + 8).then(|| scratch::<T>(m * (m + ctx.threads() * COPIED))).flatten();
    let Some(mut workspace) = workspace else { return reflect(c.reborrow()) };
    // Many columns repay writing Qᴴ out, and then one product does all.
    let (square, copies) = workspace.split_at_mut(m * m);
    let mut adjoint = MatMut::from_columns(square, m, m, m);
    adjoint.update(|row, col, _| if row == col { T::ONE } else { T::ZERO });
    reflect(adjoint.reborrow());
    let (adjoint, width) = (adjoint.as_ref(), c.cols().div_ceil(ctx.threads()));
    ctx.for_each(c.col_chunks(width).zip(copies.chunks_mut(m * COPIED)), |(c, workspace)| {
        for c in c.col_chunks(COPIED) {
            let mut copy = MatMut::from_columns(workspace, m, c.cols(), m);
            ctx.isa().copy(copy.reborrow(), c.as_ref());
            gemm(ctx.sequential(), c, T::ONE, adjoint, copy.as_ref(), T::ZERO);
        }
    });
}

/// C := (I - tau·v·vᴴ)·C, where v is a one followed by `tail`.
#[inline(always)]
pub fn reflect_short<T: Scalar>(mut c: MatMut<T>, tau: T, tail: VecRef<T>) {
    for col in 0..c.cols() * usize::from(tau != T::ZERO) {
        let (mut head, mut rest) = c.col(col).split_at(1);
        let weight = tau * tail.iter().zip(rest.as_ref().iter()).fold(head[0], |sum, (v, x)| sum + v.conj() * x);
        head[0] -= weight;
        (0..tail.len()).for_each(|row| rest[row] -= weight * tail.get(row));
    }
}

/// Reflectors are applied to at most this many columns at once, which bounds the workspace.
const MAX_UPDATED_COLS: usize = 4096;

#[inline]
fn leaf<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T], t: Option<MatMut<T>>) {
    let ctx = leaf_threads(ctx, a.as_ref());
    if ctx.threads() > 1 { qr_leaf(ctx, a, tau, t) } else { ctx.isa().qr_panel(a, tau, t) }
}

#[inline]
fn is_leaf<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> bool {
    a.cols() <= a.rows().min(leaf_width(ctx)) && plan_slabs(ctx, a).is_none()
}

fn leaf_width(ctx: Ctx) -> usize {
    ctx.parameters().qr.leaf.min(MAX_REFLECTORS)
}

/// The way for small matrices, and for any matrix when there is no scratch memory.
#[inline(never)]
fn by_narrow_panels<T: Scalar>(ctx: Ctx, a: MatMut<T>, tau: &mut [T]) {
    by_panels(ctx, a, tau, leaf_width(ctx).min(8), &mut [T::ZERO; 8 * (2 * 8 + 24)]);
}

/// `workspace` holds T and R for one panel, and at least one more column of workspace.
fn by_panels<T: Scalar>(ctx: Ctx, mut a: MatMut<T>, mut tau: &mut [T], width: usize, workspace: &mut [T]) {
    // A matrix that is small from the start has had its try.
    let mut may_finish = !is_small(ctx, a.as_ref());
    while !tau.is_empty() {
        if is_small(ctx, a.as_ref()) && std::mem::take(&mut may_finish) && by_rows(ctx, a.reborrow(), tau) {
            return;
        }
        if is_leaf(ctx, a.as_ref()) {
            return leaf(ctx, a, tau, None);
        }
        let tau = tau.split_off_mut(..width.min(tau.len())).unwrap_or_default();
        let mut panel = a.take_cols(tau.len());
        let ((mut t, mut r), work) = squares(workspace, tau.len());
        explicit_panel(ctx, panel.reborrow(), tau, t.reborrow(), r.reborrow(), a.cols() > 0);
        for columns in a.reborrow().col_chunks(work.len() / tau.len()) {
            let work = MatMut::from_columns(work, tau.len(), columns.cols(), tau.len());
            apply_reflectors(ctx, columns, panel.as_ref(), t.as_ref(), work);
        }
        restore_r(panel, r.as_ref());
        a.take_rows(tau.len());
    }
}

/// Two square matrices from the start of `workspace`, and the rest of it.
fn squares<T: Scalar>(workspace: &mut [T], order: usize) -> ((MatMut<'_, T>, MatMut<'_, T>), &mut [T]) {
    let (both, rest) = workspace.split_at_mut(2 * order * order);
    (MatMut::from_columns(both, order, 2 * order, order).split_at_col(order), rest)
}

/// C := (I - V·T·Vᴴ)ᴴ·C, for a V that is written out whole. `work` has the size of Vᴴ·C.
pub fn apply_reflectors<T: Scalar>(ctx: Ctx, c: MatMut<T>, v: MatRef<T>, t: MatRef<T>, mut work: MatMut<T>) {
    gemm(ctx, work.reborrow(), T::ONE, v.adjoint(), c.as_ref(), T::ZERO);
    trmm(ctx, Side::Left, T::ONE, t.upper().adjoint(), work.reborrow());
    gemm(ctx, c, -T::ONE, v, work.as_ref(), T::ONE);
}

/// Factors a panel that is no wider than tall, and puts T into the upper triangle of `t`.
///
/// `v` is left as V written out whole, and R goes to the upper triangle of `r`.
pub fn qr_with_factor<T: Scalar>(ctx: Ctx, v: MatMut<T>, tau: &mut [T], t: MatMut<T>, r: MatMut<T>) {
    explicit_panel(ctx, v, tau, t, r, true);
}

/// Elmroth and Gustavson's recursion. Without `wants_t`, only the parts of T that it needs itself are right.
fn explicit_panel<T: Scalar>(
    ctx: Ctx,
    mut v: MatMut<T>,
    tau: &mut [T],
    mut t: MatMut<T>,
    mut r: MatMut<T>,
    wants_t: bool,
) {
    if qr_by_slabs(ctx, v.reborrow(), tau, t.reborrow(), r.reborrow(), qr_with_factor).is_some() {
        return;
    }
    if tau.len() <= leaf_width(ctx) {
        leaf(ctx, v.reborrow(), tau, wants_t.then_some(t));
        for col in 0..tau.len() {
            for row in 0..=col {
                r[(row, col)] = std::mem::replace(&mut v[(row, col)], if row == col { T::ONE } else { T::ZERO });
            }
        }
        return;
    }
    let half = tile_aligned_half::<T>(ctx, tau.len());
    let ((mut v1, mut right), (tau1, tau2)) = (v.split_at_col(half), tau.split_at_mut(half));
    let ((mut t11, mut t12, _, mut t22), (r11, r12, _, r22)) = (t.split_at(half, half), r.split_at(half, half));
    explicit_panel(ctx, v1.reborrow(), tau1, t11.reborrow(), r11, true);
    apply_reflectors(ctx, right.reborrow(), v1.as_ref(), t11.as_ref(), t12.reborrow());
    let (mut top, mut v2) = right.split_at_row(half);
    ctx.isa().copy(r12, top.as_ref());
    top.fill(T::ZERO);
    explicit_panel(ctx, v2.reborrow(), tau2, t22.reborrow(), r22, wants_t);
    if wants_t {
        gemm(ctx, t12.reborrow(), -T::ONE, v1.as_ref().split_at_row(half).1.adjoint(), v2.as_ref(), T::ZERO);
        trmm(ctx, Side::Left, T::ONE, t11.as_ref().upper(), t12.reborrow());
        trmm(ctx, Side::Right, T::ONE, t22.as_ref().upper(), t12);
    }
}

fn restore_r<T: Scalar>(mut panel: MatMut<T>, r: MatRef<T>) {
    for col in 0..r.cols() {
        panel.col(col).range(0..col + 1).update(|row, _| r.get(row, col));
    }
}

/// A packed panel holds V, then Vᴴ in slices of `depth` rows of V, then T and R.
struct Layout {
    v_len: usize,
    depth: usize,
    slice_len: usize,
    slices: usize,
    width: usize,
}

impl Layout {
    fn new<T: Scalar>(ctx: Ctx, rows: usize, width: usize) -> Self {
        let depth = (ctx.limits().core_cache_bytes / size_of::<T>() / width).clamp(8, 320);
        let (v_len, slice_len) =
            (ctx.isa().packed_left_len::<T>(rows, width), ctx.isa().packed_left_len::<T>(width, depth));
        Self { v_len, depth, slice_len, slices: rows.div_ceil(depth), width }
    }

    fn t_start(&self) -> usize {
        self.v_len + self.slices * self.slice_len
    }

    fn len(&self) -> usize {
        self.t_start() + 2 * self.width * self.width
    }

    /// The rows of each slice of a V that has `rows` rows.
    fn slices(&self, rows: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Clone {
        let count = rows.div_ceil(self.depth);
        (0..count).map(move |index| rows * index / count..rows * (index + 1) / count)
    }
}

impl<T: Scalar> Steps<T> for Layout {
    type Extra = T;

    fn panel(&self, ctx: Ctx, first: usize, block: MatMut<T>, tau: &mut [T], packed: &mut [T]) -> ControlFlow<()> {
        let mut v = block.split_at_row(first).1;
        let (packed, factors) = packed.split_at_mut(self.t_start());
        let ((t, mut r), _) = squares(factors, tau.len());
        qr_with_factor(ctx, v.reborrow(), tau, t, r.reborrow());
        let (whole, slices) = packed.split_at_mut(self.v_len);
        pack_shared(ctx, v.as_ref(), whole);
        ctx.for_each(self.slices(v.rows()).zip(slices.chunks_mut(self.slice_len)), |(rows, workspace)| {
            ctx.isa().pack_left(v.as_ref().row_range(rows).adjoint(), workspace.into());
        });
        restore_r(v, r.as_ref());
        ControlFlow::Continue(())
    }

    fn update(&self, ctx: Ctx, pieces: usize, panel: &Panel<T, T>, _: usize, block: MatMut<T>) {
        let (isa, order, alone) = (ctx.isa(), panel.extra.len(), ctx.sequential());
        let v = panel.columns.split_at_row(panel.first).1;
        let t = MatRef::from_columns(&panel.packed[self.t_start()..], order, order, order);
        let slices = self.slices(v.rows()).zip(panel.packed[self.v_len..].chunks(self.slice_len));
        // Each piece adds up some slices of Vᴴ·C. Without scratch memory, the block is updated one column at a time.
        let sums = pieces.min(slices.len());
        let (mut buffer, mut fallback) = (scratch::<T>(sums * order * block.cols()), Vec::new());
        let workspace = buffer.as_deref_mut().unwrap_or_else(|| {
            fallback.resize(sums * order, T::ZERO);
            &mut fallback
        });
        for c in block.split_at_row(panel.first).1.col_chunks(workspace.len() / (sums * order)) {
            let (cols, edge) = (c.cols(), |sum: usize| slices.len() * sum / sums);
            ctx.share(workspace.chunks_mut(order * cols).take(sums).enumerate(), |(sum, workspace)| {
                for (index, (rows, packed)) in slices.clone().take(edge(sum + 1)).skip(edge(sum)).enumerate() {
                    let left = isa.packed_left(v.row_range(rows.clone()).adjoint(), packed);
                    let (work, update) =
                        (MatMut::from_columns(workspace, order, cols, order), Update::new(T::ONE, T::ZERO));
                    multiply_packed(alone, 1, work, update.at_depth(index), left, c.as_ref().row_range(rows));
                }
            });
            let (work, others) = workspace[..sums * order * cols].split_at_mut(order * cols);
            let strip = order * cols.div_ceil(pieces).next_multiple_of(isa.tile::<T>().rows);
            ctx.share(work.chunks_mut(strip).enumerate(), |(index, work)| {
                for other in others.chunks(order * cols) {
                    work.iter_mut().zip(&other[index * strip..]).for_each(|(sum, &term)| *sum += term);
                }
                let cols = work.len() / order;
                trmm(alone, Side::Left, T::ONE, t.upper().adjoint(), MatMut::from_columns(work, order, cols, order));
            });
            let (left, right) = (isa.packed_left(v, panel.packed), MatRef::from_columns(work, order, cols, order));
            multiply_packed(ctx, pieces, c, Update::new(-T::ONE, T::ONE), left, right);
        }
    }
}
