//! The steps that all methods are made of, each counted under its phase.

use super::{Monitor, Settings, System};
use crate::context::Ctx;
use crate::matrix::Real;
use crate::sparse::pass::{Work, dot, sweep};
use crate::sparse::{Cost, Counters, Error, Finish, Phase};

/// One solve in progress.
pub struct Run<'a, T> {
    pub ctx: Ctx<'a>,
    pub system: System<'a, T>,
    pub settings: Settings,
    pub history: Vec<f64>,
    counters: &'a mut Counters,
    monitor: Monitor<'a>,
    /// The true residual over the one that this cycle works with.
    scale: f64,
    /// The relative residual for which this cycle's has length 1.
    relative_scale: f64,
    /// The length at which this cycle ends.
    goal: f64,
}

impl<'a, T: Real> Run<'a, T> {
    pub fn new(
        ctx: Ctx<'a>,
        system: System<'a, T>,
        settings: Settings,
        counters: &'a mut Counters,
        monitor: Monitor<'a>,
    ) -> Self {
        Self {
            ctx,
            system,
            settings,
            history: Vec::new(),
            counters,
            monitor,
            scale: 1.0,
            relative_scale: 1.0,
            goal: 0.0,
        }
    }

    pub fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    /// Aims at `margin` times the tolerance, but not below rounding, where an estimate means nothing.
    pub fn start_cycle(&mut self, scale: f64, b_norm: f64, margin: f64) {
        (self.scale, self.relative_scale) = (scale, scale / b_norm);
        self.goal = (margin * self.settings.tolerance / self.relative_scale).max(T::EPSILON.to_f64());
    }

    /// What a step of `length` in this cycle is for x.
    pub fn step_for_x(&self, length: f64) -> T {
        T::from_f64(length * self.scale)
    }

    /// The true residual over the one that this cycle works with.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    pub fn is_small(&self, norm: f64) -> bool {
        norm <= self.goal
    }

    /// Ends an iteration whose residual has length `norm`, and says whether the cycle goes on.
    pub fn goes_on(&mut self, norm: f64) -> Result<bool, Error> {
        self.history.push(norm * self.relative_scale);
        finite([norm])?;
        if !(self.monitor)(self.history.len() - 1, norm * self.relative_scale) {
            return Err(Error::Stopped);
        }
        Ok(!self.is_small(norm) && self.iterations() < self.settings.max_iterations)
    }

    /// Sets r = b - A x, and gives its length. That is within the `goal` only if it is so with and without rounding.
    pub fn true_residual(&mut self, r: &mut [T], [b, x]: [&[T]; 2], goal: f64) -> f64 {
        let (ctx, System { operator, reduction, .. }) = (self.ctx, self.system);
        let cost = operator.cost() + Cost::of_pass::<T>(r.len(), 1, 1);
        self.counters[Phase::Product].measure(cost, || operator.residual(ctx, r, b, x));
        self.counters[Phase::Vectors].measure(Cost::of_pass::<T>(r.len(), 1, 2), || match reduction.norm(ctx, r) {
            norm if norm <= goal && operator.sharpen_residual(ctx, r, [b, x], goal - norm) => reduction.norm(ctx, r),
            norm => norm,
        })
    }

    /// y = A x
    pub fn multiply(&mut self, y: &mut [T], x: &[T]) {
        let operator = self.system.operator;
        self.counters[Phase::Product].measure(operator.cost(), || operator.apply(self.ctx, y, x));
    }

    /// Sets y = A x, and gives the whole of the sums that `finish` adds up, with so many streams and flops for each row.
    pub fn multiply_then<const SUMS: usize>(
        &mut self,
        [streams, flops]: [usize; 2],
        y: &mut [T],
        x: &[T],
        finish: Finish<T>,
    ) -> [f64; SUMS] {
        let (ctx, operator, mut sums) = (self.ctx, self.system.operator, [0.0; SUMS]);
        let cost = operator.cost() + Cost::of_pass::<T>(y.len(), streams, flops);
        self.counters[Phase::Product].measure(cost, || operator.apply_then(ctx, y, x, &mut sums, finish));
        self.sum(&mut sums);
        sums
    }

    /// Sets y = A x, and gives the whole of x · y.
    pub fn curvature(&mut self, y: &mut [T], x: &[T]) -> f64 {
        let isa = self.ctx.isa();
        self.multiply_then::<1>([0, 2], y, x, &|rows, y, sums| sums[0] += dot(isa, y, &x[rows]))[0]
    }

    /// z = M⁻¹ r
    pub fn precondition(&mut self, z: &mut [T], r: &[T]) {
        let preconditioner = self.system.preconditioner;
        self.counters[Phase::Preconditioner].measure(preconditioner.cost(), || preconditioner.apply(self.ctx, z, r));
    }

    /// A fused pass that moves `streams` elements and does `flops` operations for each row. The sums stay local.
    pub fn local_pass<const N: usize>(
        &mut self,
        [streams, flops]: [usize; 2],
        outputs: [&mut [T]; N],
        sums: &mut [f64],
        work: Work<T, N>,
    ) {
        let len = self.system.operator.rows();
        let cost = Cost::of_pass::<T>(len, streams, flops);
        let ctx = self.ctx.for_bytes(cost.bytes as usize);
        self.counters[Phase::Vectors].measure(cost, || sweep(ctx, len, outputs, sums, work));
    }

    /// As `local_pass`, and gives the sums over all processes.
    pub fn pass<const N: usize, const SUMS: usize>(
        &mut self,
        cost: [usize; 2],
        outputs: [&mut [T]; N],
        work: Work<T, N>,
    ) -> [f64; SUMS] {
        let mut sums = [0.0; SUMS];
        self.local_pass(cost, outputs, &mut sums, work);
        self.sum(&mut sums);
        sums
    }

    /// The whole of x · y.
    pub fn dot(&mut self, x: &[T], y: &[T]) -> f64 {
        let isa = self.ctx.isa();
        let [sum] = self.pass([2, 2], [], &|rows, [], sums| sums[0] += dot(isa, &x[rows.clone()], &y[rows]));
        sum
    }

    pub fn sum(&mut self, values: &mut [f64]) {
        if !values.is_empty() {
            self.counters[Phase::Reduction].measure(Cost::default(), || self.system.reduction.sum(values));
        }
    }

    /// Counts only the time that `work` does not hide.
    pub fn sum_during(&mut self, values: &mut [f64], mut work: impl FnMut(&mut Self)) {
        let (reduction, mut counter, mut hidden) = (self.system.reduction, self.counters[Phase::Reduction], 0.0);
        counter.measure(Cost::default(), || {
            reduction.sum_during(values, &mut || {
                let start = std::time::Instant::now();
                work(self);
                hidden = start.elapsed().as_secs_f64();
            });
        });
        counter.seconds -= hidden;
        self.counters[Phase::Reduction] = counter;
    }
}

pub fn finite<const N: usize>(values: [f64; N]) -> Result<[f64; N], Error> {
    if values.iter().all(|value| value.is_finite()) { Ok(values) } else { Err(Error::NotFinite("iteration")) }
}
