//! Forward and backward substitution. Each front has a dense block of the vectors, with one of its rows for each of its own.

use std::ops::Range;
use std::sync::Mutex;

use super::analysis::{Analysis, Front};
use super::factorization::Factors;
use super::tree::Tree;
use super::{Form, Kind, Stages};
use crate::blas::level2::{gemv, trsv};
use crate::blas::level3::{gemm, trsm};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{MatMut, MatRef, Scalar, Side, Symmetry, Triangular, VecMut, VecRef};
use crate::sparse::Error;
use crate::sparse::pass::sweep;

/// The vectors that are solved for at once.
pub const GROUP: usize = 48;

/// Blocks of the vectors are stored by rows, so that a row moves as a whole.
struct Substitution<'a, T: Scalar> {
    ctx: Ctx<'a>,
    analysis: &'a Analysis,
    factors: &'a Factors<T>,
    is_transposed: bool,
    count: usize,
    /// What a front hands to its parent, or gets from it.
    passed: Vec<Mutex<Vec<T>>>,
}

/// One panel of a factor, as a lower triangle and the rows under it.
struct Trapezoid<'a, T> {
    corner: Triangular<'a, T>,
    below: MatRef<'a, T>,
    exchanges: &'a [u32],
}

impl<T: Scalar> Factors<T> {
    pub fn substitute(
        &self,
        ctx: Ctx,
        analysis: &Analysis,
        form: Form,
        x: &mut [T],
        stages: Stages,
    ) -> Result<(), Error> {
        let (order, kind) = (analysis.cols.len(), analysis.kind);
        let is_transposed = kind == Kind::Lu && form != Form::Plain;
        let is_hermitian = matches!(kind, Kind::Cholesky | Kind::Ldl(Symmetry::Hermitian));
        let is_conjugated = form == if is_hermitian { Form::Transposed } else { Form::Adjoint };
        // A partial result is in the order of the unknowns.
        let [equations, unknowns] = if is_transposed { [1, 0] } else { [0, 1] };
        let ([from, to], labels) =
            ([if stages.forward { equations } else { unknowns }, unknowns], [&analysis.rows, &analysis.cols]);
        let scaled = |side: usize, is_wanted: bool, label: usize, value: T| match &self.scales {
            Some(scales) if is_wanted => value.scale(scales[side][label]).conj_if(is_conjugated),
            _ => value.conj_if(is_conjugated),
        };
        for x in x.chunks_mut((GROUP * order).max(1)) {
            let (count, mut work) = (x.len() / order, zeroed::<T>(x.len())?);
            sweep(ctx.for_bytes(4 * size_of_val(x)), x.len(), [&mut work], &mut [], &|places, [work], _| {
                for (value, place) in work.iter_mut().zip(places) {
                    let (step, vector) = if count == 1 { (place, 0) } else { (place / count, place % count) };
                    let label = labels[from][step] as usize;
                    *value = scaled(from, stages.forward, label, x[vector * order + label]);
                }
            });
            let passed = analysis.fronts.iter().map(|_| Mutex::default()).collect();
            Substitution { ctx: ctx.sequential(), analysis, factors: self, is_transposed, count, passed }
                .run(ctx, &mut work, stages);
            ctx.for_bytes(4 * size_of_val(x)).for_each(x.chunks_mut(order).enumerate(), |(vector, x)| {
                for (&label, row) in labels[to].iter().zip(work.chunks(count)) {
                    x[label as usize] = scaled(to, stages.backward, label as usize, row[vector]);
                }
            });
        }
        Ok(())
    }
}

impl<T: Scalar> Substitution<'_, T> {
    fn run(&self, ctx: Ctx, mut x: &mut [T], stages: Stages) {
        let (fronts, overhead) = (&self.analysis.fronts, ctx.parameters().direct.front_flops);
        let tree = Tree::new::<T>(ctx, self.analysis, |front| {
            ((16 + 2 * self.count) * front.width() * front.order() + overhead) as f64
        });
        let rows = |task: &Range<usize>| fronts[task.start].steps.start..fronts[task.end - 1].steps.end;
        let parts =
            tree.tasks.iter().map(|task| Mutex::new(x.split_off_mut(..self.count * rows(&task.fronts).len()).unwrap()));
        let parts: Vec<_> = parts.collect();
        let visit = |task: usize, is_upward: bool| {
            let (own, indices, mut block) =
                (&mut *parts[task].lock().unwrap(), tree.tasks[task].fronts.clone(), Vec::new());
            let first = rows(&indices).start;
            for turn in 0..indices.len() {
                let index = if is_upward { indices.start + turn } else { indices.end - 1 - turn };
                let own =
                    &mut own[self.count * (fronts[index].steps.start - first)..][..self.count * fronts[index].width()];
                if !is_upward {
                    self.backward(index, own, &mut block);
                } else if stages.forward {
                    self.forward(index, own, &mut block);
                }
                if is_upward && stages.diagonal {
                    self.divide(&fronts[index], own);
                }
            }
            true
        };
        if stages.forward || stages.diagonal {
            tree.upwards(ctx, &|task| visit(task, true));
        }
        if stages.backward {
            tree.downwards(ctx, &|task| visit(task, false));
        }
    }

    /// Of the left factor, or of the transpose of the right one. `offset` is where the panel's values start.
    fn trapezoid(&self, front: &Front, cols: &Range<usize>, offset: usize, is_left: bool) -> Trapezoid<'_, T> {
        let (width, height, kind) = (cols.len(), front.order() - cols.start, self.analysis.kind);
        let side = |side: usize| {
            MatRef::from_columns(&self.factors.values[offset + side * width * height..], height, width, height)
                .split_at_row(width)
        };
        let ((corner, below), exchanges) = (side(0), &self.factors.exchanges[front.steps.start..][cols.clone()]);
        match kind {
            Kind::Cholesky => {
                Trapezoid { corner: corner.conj_if(!is_left).lower(), below: below.conj_if(!is_left), exchanges: &[] }
            }
            Kind::Lu if is_left == self.is_transposed => {
                Trapezoid { corner: corner.upper().transpose(), below: side(1).1, exchanges: &[] }
            }
            _ => {
                let is_conjugated = !is_left && kind == Kind::Ldl(Symmetry::Hermitian);
                Trapezoid {
                    corner: corner.conj_if(is_conjugated).unit_lower(),
                    below: below.conj_if(is_conjugated),
                    exchanges,
                }
            }
        }
    }

    fn panel_len(&self, front: &Front, cols: &Range<usize>) -> usize {
        self.analysis.sides() * cols.len() * (front.order() - cols.start)
    }

    fn forward(&self, index: usize, own: &mut [T], block: &mut Vec<T>) {
        let (analysis, count, front) = (self.analysis, self.count, &self.analysis.fronts[index]);
        block.clear();
        block.extend_from_slice(own);
        block.resize(count * front.order(), T::ZERO);
        for child in analysis.children(front) {
            let passed = std::mem::take(&mut *self.passed[child].lock().unwrap());
            for (row, &target) in passed.chunks_exact(count).zip(analysis.targets(&analysis.fronts[child])) {
                block[count * target as usize..].iter_mut().zip(row).for_each(|(sum, &value)| *sum += value);
            }
        }
        let mut offset = front.values.start;
        for cols in analysis.panels(front) {
            let Trapezoid { corner, below, exchanges } = self.trapezoid(front, &cols, offset, true);
            let (top, rest) = block[count * cols.start..].split_at_mut(count * cols.len());
            exchanges.iter().enumerate().for_each(|(row, &other)| self.exchange(top, row, other as usize));
            self.solve(corner, top);
            self.subtract(rest, below, top);
            offset += self.panel_len(front, &cols);
        }
        own.copy_from_slice(&block[..own.len()]);
        *self.passed[index].lock().unwrap() = block[own.len()..].to_vec();
    }

    fn backward(&self, index: usize, own: &mut [T], block: &mut Vec<T>) {
        let (analysis, count, front) = (self.analysis, self.count, &self.analysis.fronts[index]);
        block.clear();
        block.extend_from_slice(own);
        block.append(&mut std::mem::take(&mut *self.passed[index].lock().unwrap()));
        let mut offset = front.values.end;
        for cols in analysis.panels(front).rev() {
            offset -= self.panel_len(front, &cols);
            let Trapezoid { corner, below, exchanges } = self.trapezoid(front, &cols, offset, false);
            let (top, rest) = block[count * cols.start..].split_at_mut(count * cols.len());
            self.subtract(top, below.transpose(), rest);
            self.solve(corner.transpose(), top);
            exchanges.iter().enumerate().rev().for_each(|(row, &other)| self.exchange(top, row, other as usize));
        }
        own.copy_from_slice(&block[..own.len()]);
        for child in analysis.children(front) {
            let targets = analysis.targets(&analysis.fronts[child]).iter().map(|&target| target as usize);
            *self.passed[child].lock().unwrap() = match count {
                1 => targets.map(|target| block[target]).collect(),
                _ => targets.map(|target| &block[count * target..][..count]).collect::<Vec<_>>().concat(),
            };
        }
    }

    /// Multiplies by D⁻¹.
    fn divide(&self, front: &Front, own: &mut [T]) {
        let Kind::Ldl(symmetry) = self.analysis.kind else { return };
        let mut offset = front.values.start;
        for cols in self.analysis.panels(front) {
            let diagonal =
                |col: usize| self.factors.values[offset + (col - cols.start) * (front.order() - cols.start + 1)];
            let mut col = cols.start;
            while col < cols.end {
                let (under, (row, later)) =
                    (self.factors.beside[front.steps.start + col], own[self.count * col..].split_at_mut(self.count));
                if under == T::ZERO {
                    row.iter_mut().for_each(|value| *value *= diagonal(col));
                } else {
                    let over = under.conj_if(symmetry == Symmetry::Hermitian);
                    for (x, y) in row.iter_mut().zip(later) {
                        (*x, *y) = (diagonal(col) * *x + over * *y, under * *x + diagonal(col + 1) * *y);
                    }
                }
                col += 1 + usize::from(under != T::ZERO);
            }
            offset += self.panel_len(front, &cols);
        }
    }

    #[inline]
    fn exchange(&self, block: &mut [T], row: usize, other: usize) {
        if row != other {
            (0..self.count).for_each(|vector| block.swap(self.count * row + vector, self.count * other + vector));
        }
    }

    fn solve(&self, a: Triangular<T>, x: &mut [T]) {
        match self.count {
            1 => trsv(self.ctx, VecMut::from_slice(x), a),
            count => {
                trsm(self.ctx, Side::Right, T::ONE, a.transpose(), MatMut::from_columns(x, count, a.order(), count))
            }
        }
    }

    /// y -= A x
    fn subtract(&self, y: &mut [T], a: MatRef<T>, x: &[T]) {
        let (ctx, count) = (self.ctx, self.count);
        if count == 1 {
            return gemv(ctx, VecMut::from_slice(y), -T::ONE, a, VecRef::from_slice(x), T::ONE);
        }
        let (y, x) = (MatMut::from_columns(y, count, a.rows(), count), MatRef::from_columns(x, count, a.cols(), count));
        gemm(ctx, y, -T::ONE, x, a.transpose(), T::ONE);
    }
}
