//! Brings what was done within a diagonal window to the rows and columns outside it.
//!
//! Reflectors are applied as they are, which takes fewer operations than multiplying by their product. A strip of
//! lines is copied into the cache, goes through all of them, and is copied back. Strips are what threads share.

use std::ops::Range;
use std::sync::Mutex;

use crate::blas::level3::{compact_stride, gemm};
use crate::context::Ctx;
use crate::kernel::Triple;
use crate::matrix::{MatMut, MatRef, Scalar};

/// Bulges follow each other this closely.
const SPACING: usize = 3;
const STRIP_BYTES: usize = 512;

/// A chain of bulges that goes down a matrix of this order in stages, each bulge by `steps` in turn.
#[derive(Clone, Copy)]
pub struct Chain {
    pub order: usize,
    pub bulges: usize,
    pub steps: usize,
}

impl Chain {
    pub fn stages(self) -> Range<usize> {
        0..(self.order - 1 + SPACING * (self.bulges - 1)).div_ceil(self.steps)
    }

    /// The largest order of a window.
    pub fn widest(self) -> usize {
        self.steps + SPACING * self.bulges + 1
    }

    /// The first rows of a bulge's reflectors in a stage, and where the log keeps them.
    pub fn run(self, stage: usize, bulge: usize) -> [Range<usize>; 2] {
        let [start, end] =
            [stage, stage + 1].map(|stage| (stage * self.steps).saturating_sub(SPACING * bulge).min(self.order - 1));
        let entry = self.log_len(stage) + bulge * self.steps;
        [start..end, entry..entry + end - start]
    }

    /// How much of the log so many stages take.
    pub fn log_len(self, stages: usize) -> usize {
        stages * self.bulges * self.steps
    }

    /// The rows and columns that a stage needs.
    pub fn window(self, stage: usize) -> Range<usize> {
        let ([last, _], [first, _]) = (self.run(stage, self.bulges - 1), self.run(stage, 0));
        last.start.saturating_sub(1)..self.order.min(first.end + 3)
    }
}

/// A unitary Q that acts on the indices `span`: first a dense `basis` for the last of them, then stages of a chain.
pub struct Transformation<'a, T> {
    pub span: Range<usize>,
    pub basis: Option<MatRef<'a, T>>,
    pub stages: Option<Stages<'a, T>>,
}

/// Some stages of a chain, and the log of its reflectors.
type Stages<'a, T> = (Chain, Range<usize>, &'a [Triple<T>]);

/// A matrix to be multiplied by Q, or by its conjugate.
pub struct Lines<'a, T> {
    pub matrix: MatMut<'a, T>,
    pub conjugate: bool,
}

impl<'a, T: Scalar> Lines<'a, T> {
    pub fn rows_of(matrix: MatMut<'a, T>) -> Self {
        Self { matrix, conjugate: false }
    }

    pub fn columns_of(matrix: MatMut<'a, T>) -> Self {
        Self { matrix: matrix.transpose(), conjugate: true }
    }

    /// Cuts off the first lines.
    pub fn take(&mut self, count: usize) -> Self {
        Self { matrix: self.matrix.take_rows(count), ..*self }
    }

    /// What lies above the diagonal block `window` of `h`, and to its right; only the part in `span` of either.
    pub fn around(h: MatMut<'a, T>, window: Range<usize>, span: Range<usize>) -> [Self; 2] {
        let within = span.start - window.start..span.end - window.start;
        Self::split(h, window).1.map(|Self { matrix, conjugate }| {
            let rows = 0..matrix.rows();
            Self { matrix: matrix.into_block(rows, within.clone()), conjugate }
        })
    }

    /// The diagonal block `window` of `h`, and what lies above it and to its right.
    pub fn split(h: MatMut<'a, T>, window: Range<usize>) -> (MatMut<'a, T>, [Self; 2]) {
        let cols = window.start..h.cols();
        let (above, _, block, right) = h.into_block(0..window.end, cols).split_at(window.start, window.len());
        (block, [Self::rows_of(above), Self::columns_of(right)])
    }
}

/// A unitary matrix in whatever form.
pub trait Unitary<T>: Sync {
    fn flops_per_line(&self) -> f64;

    /// `workspace` holds a copy of the strip.
    fn apply_to_strip(&self, ctx: Ctx, strip: Lines<T>, workspace: &mut [T]);
}

pub type Job<'a, T> = (&'a dyn Unitary<T>, Lines<'a, T>);

/// A matrix in scratch memory.
pub fn view<T: Scalar>(workspace: &mut [T], rows: usize, cols: usize) -> MatMut<'_, T> {
    MatMut::from_columns(workspace, rows, cols, compact_stride::<T>(rows))
}

/// A strip's copy, with each column on a cache line's start.
pub fn strip_in<T: Scalar>(workspace: &mut [T], rows: usize, cols: usize) -> MatMut<'_, T> {
    MatMut::from_columns(workspace, rows, cols, rows.next_multiple_of(64 / size_of::<T>()))
}

/// The workspace that each thread needs for a span of this length.
pub fn strip_workspace<T>(span: usize) -> usize {
    STRIP_BYTES / size_of::<T>() * span
}

/// Does the `jobs`, while the calling thread first does the work `meanwhile`, if there is any.
pub fn transform<T: Scalar>(
    ctx: Ctx,
    jobs: &mut [Job<T>],
    workspace: &mut [T],
    meanwhile: Option<&mut (dyn FnMut() + Send)>,
) {
    let count: usize = jobs.iter().map(|(_, lines)| lines.matrix.rows()).sum();
    let flops = jobs.iter().map(|(step, lines)| lines.matrix.rows() as f64 * step.flops_per_line()).sum();
    let workers = ctx.for_flops::<T>(flops).threads();
    let threads = ctx.threads().min(workers + usize::from(meanwhile.is_some())).min(count.max(1));
    let height = strip_workspace::<T>(1).min(ctx.parameters().schur.strip_rows);
    let strips = Mutex::new(jobs.iter_mut().flat_map(|(step, Lines { matrix, conjugate })| {
        matrix.reborrow().row_chunks(height).map(|matrix| (*step, Lines { matrix, conjugate: *conjugate }))
    }));
    let (own, others) =
        workspace.split_at_mut(strip_workspace::<T>(workspace.len() / strip_workspace::<T>(ctx.threads())));
    let (others, own) = (Mutex::new(others.chunks_exact_mut(own.len())), Mutex::new(Some((own, meanwhile))));
    ctx.with_threads(threads).together(|worker| {
        let job = if worker == 0 {
            with(&own, Option::take)
        } else {
            with(&others, |workspaces| Some((workspaces.next()?, None)))
        };
        let (workspace, meanwhile) = job.expect("there is a room for each thread");
        meanwhile.into_iter().for_each(|work| work());
        while let Some((step, strip)) = with(&strips, Iterator::next) {
            step.apply_to_strip(ctx.sequential(), strip, workspace);
        }
    });
}

impl<T: Scalar> Unitary<T> for Transformation<'_, T> {
    fn flops_per_line(&self) -> f64 {
        let reflectors = self.stages.as_ref().map_or(0, |(chain, stages, _)| chain.log_len(stages.len()));
        (10 * reflectors + self.basis.map_or(0, |basis| 2 * basis.rows() * basis.cols())) as f64
    }

    fn apply_to_strip(&self, ctx: Ctx, Lines { matrix, conjugate }: Lines<T>, workspace: &mut [T]) {
        let (isa, rows, cols, origin) = (ctx.isa(), matrix.rows(), self.span.len(), self.span.start);
        let mut strip = strip_in(workspace, rows, cols);
        let (plain, dense) = matrix.as_ref().split_at_col(cols - self.basis.map_or(0, MatRef::cols));
        isa.copy(strip.col_range(0..plain.cols()), plain);
        if let Some(basis) = self.basis {
            gemm(ctx, strip.col_range(plain.cols()..cols), T::ONE, dense, basis.conj_if(conjugate), T::ZERO);
        }
        if let Some((chain, stages, log)) = &self.stages {
            let runs = stages.clone().flat_map(|stage| (0..chain.bulges).map(move |bulge| chain.run(stage, bulge)));
            for [steps, entries] in runs.filter(|[steps, _]| !steps.is_empty()) {
                let met = steps.start - origin..chain.order.min(steps.end + 2) - origin;
                isa.reflect_columns(strip.col_range(met), &log[entries], conjugate);
            }
        }
        isa.copy(matrix, strip.as_ref());
    }
}

/// Holds the lock only while `take` runs.
fn with<S, R>(shared: &Mutex<S>, take: impl FnOnce(&mut S) -> Option<R>) -> Option<R> {
    take(&mut *shared.lock().ok()?)
}
