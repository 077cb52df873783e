//! Restricted additive Schwarz iteration, in step or asynchronous.
//!
//! A rank's subdomain is its rows and some layers of their neighbours. A *sweep* applies a preconditioner of the
//! subdomain to its residual, and corrects the rank's own rows. Asynchronous ranks sweep at their own pace, with the
//! latest boundary values that have come. Their residuals then belong to different moments, so a small sum of them
//! proves nothing: it only makes all ranks stop and compute the true residual, and they go on if that is too large.

use std::ops::Range;
use std::rc::Rc;

use tenon::context::Ctx;
use tenon::machine::{Buffer, Pinning};
use tenon::matrix::Real;
use tenon::sparse::pass::update;
use tenon::sparse::{
    Alone, Amg, BlockJacobi, Cost, Counters, Csr, Error, Ilu0, Jacobi, Method, Monitor, NearNull, Operator, Options,
    Outcome, Phase, Precond, Preconditioner, Reduction, Settings, Stored, asymmetry,
};

use super::boundary::Boundary;
use super::halo::Halo;
use super::matrix::Ranks;
use super::rows::{Partition, Pattern, each_row, renumbered, send_rows};
use super::{Result, Spreading, Timing};
use crate::mpi::Posted;

pub struct Schwarz<T> {
    ranks: Ranks,
    pattern: Rc<Pattern>,
    pub halo: Halo<T>,
    /// The subdomain's rows. Its columns are the ghosts below our rows, our rows, and the ghosts above.
    pub matrix: Stored<T>,
    own_columns: Range<usize>,
    own_rows: Range<usize>,
    /// The column of each row of the subdomain.
    columns: Vec<u32>,
    pub precond: Precond,
    preconditioner: Box<dyn Preconditioner<T>>,
    settings: Settings,
    timing: Timing,
    options: Options,
    pub counters: Counters,
}

/// The vectors of one solve, and how far this rank has come.
struct State<T> {
    x: Buffer<T>,
    b: Buffer<T>,
    residual: Buffer<T>,
    correction: Buffer<T>,
    b_norm: f64,
    sweeps: usize,
    is_stopped: bool,
}

fn preconditioner<T: Real>(
    ctx: Ctx,
    matrix: Csr<T>,
    kind: Precond,
    options: &Options,
) -> Result<Box<dyn Preconditioner<T>>> {
    Ok(match kind {
        Precond::None => return Err(Error::BadArgument("Schwarz iteration needs a preconditioner".into())),
        Precond::Jacobi => Box::new(Jacobi::new(ctx, &matrix.diagonal(ctx)?)?),
        Precond::BlockJacobi => Box::new(BlockJacobi::new(ctx, &matrix, options.jacobi_block())?),
        Precond::Ilu0 => Box::new(Ilu0::new(ctx, &matrix)?),
        Precond::Amg => {
            let (diagonal, near_null) = (matrix.diagonal(ctx)?, NearNull::constants(matrix.rows(), 1)?);
            let stored = Stored::new(ctx, matrix, options.format)?;
            let is_symmetric = asymmetry(ctx, &stored, &Alone, Some(&diagonal))? <= 1.0;
            Box::new(Amg::new(ctx, stored.into(), near_null, options.amg_parameters(), is_symmetric)?)
        }
    })
}

impl<T: Real> Schwarz<T> {
    pub fn new(
        ctx: Ctx,
        ranks: Ranks,
        rows: Csr<T>,
        options: &Options,
        spreading: &Spreading,
        timing: Timing,
    ) -> Result<Self> {
        let comm = &ranks.comm;
        let partition = Partition::new(comm, rows.rows());
        comm.agree(rows.check_finite().map_err(|error| error.shifted(partition.own.start)))?;
        let mut pattern = Pattern::new(comm, &partition, partition.ghosts_in(each_row(&rows)));
        let (mut layers, mut layer_rows) = (Vec::new(), send_rows(ctx, comm, &rows, &[])?);
        for _ in 0..spreading.overlap {
            layer_rows = send_rows(ctx, comm, &rows, &pattern.sends)?;
            let wider =
                Pattern::new(comm, &partition, partition.ghosts_in(each_row(&rows).chain(each_row(&layer_rows))));
            layers = std::mem::replace(&mut pattern, wider).ghosts;
        }

        // Both the subdomain and its columns are our rows, between those of a sorted list.
        let (first, count) = (partition.own.start as u32, rows.rows());
        let own_among = |list: &[u32]| {
            let below = list.partition_point(|&row| row < first);
            below..below + count
        };
        let (own_rows, own_columns) = (own_among(&layers), own_among(&pattern.ghosts));
        let number = |list: &[u32], own: &Range<usize>, col: u32| match partition.is_own(col) {
            true => Some(own.start as u32 + col - first),
            false => list.binary_search(&col).ok().map(|place| (place + if col < first { 0 } else { count }) as u32),
        };
        let whole_row = |row: usize| match row.checked_sub(own_rows.start) {
            None => layers[row],
            Some(own) if own < count => first + own as u32,
            Some(_) => layers[row - count],
        };
        let row = |row: usize| match row.checked_sub(own_rows.start) {
            Some(own) if own < count => rows.row(own),
            above => layer_rows.row(if above.is_some() { row - count } else { row }),
        };
        let (height, ghosts, precond) =
            (count + layers.len(), &pattern.ghosts, options.precond.unwrap_or(Precond::Amg));
        let build = || {
            let square = renumbered(ctx, [height; 2], &row, |col| number(&layers, &own_rows, col))?;
            let preconditioner = preconditioner(ctx, square, precond, options).map_err(|error| {
                error.row().map_or(error.clone(), |row| error.shifted(whole_row(row) as usize - row))
            })?;
            let wide = renumbered(ctx, [height, count + ghosts.len()], &row, |col| number(ghosts, &own_columns, col))?;
            Ok((Stored::new(ctx, wide, options.format)?, preconditioner))
        };
        let (matrix, preconditioner) = comm.agree::<_, Error>(build())?;
        let columns = (0..height).filter_map(|row| number(ghosts, &own_columns, whole_row(row))).collect();
        let pattern = Rc::new(pattern);
        let halo = Halo::new(comm, &partition, &pattern, spreading.halo)?;
        let (settings, options) = (options.settings::<T>(Method::Gmres, partition.order()), *options);
        let counters = Counters::default();
        Ok(Self {
            ranks,
            pattern,
            halo,
            matrix,
            own_columns,
            own_rows,
            columns,
            precond,
            preconditioner,
            settings,
            timing,
            options,
            counters,
        })
    }

    /// The monitor gets this rank's count of sweeps. The outcome counts those of the slowest rank.
    pub fn solve(&mut self, ctx: Ctx, b: &[T], x: &mut [T], monitor: Monitor) -> Outcome {
        let _pinning = self.options.pin_threads.then(|| Pinning::new(ctx.threads()));
        let mut history = Vec::new();
        let error = self.start(ctx, b, x).and_then(|mut state| {
            let ending = self.iterate(ctx, &mut state, &mut history, monitor);
            x.copy_from_slice(&state.x[self.own_columns.clone()]);
            ending
        });
        Outcome { error: error.err(), history }
    }

    fn start(&mut self, ctx: Ctx, own_b: &[T], guess: &[T]) -> Result<State<T>> {
        let reduction: &dyn Reduction = &self.ranks.clone();
        let b_norm = Some(reduction.norm(ctx, own_b))
            .filter(|norm| norm.is_finite())
            .ok_or(Error::NotFinite("right-hand side"))?;
        let [mut x] = reduction.vectors(self.matrix.csr().cols())?;
        let [mut b, residual, correction] = reduction.vectors(self.matrix.rows())?;
        x[self.own_columns.clone()].copy_from_slice(own_b);
        self.fill_ghosts(&mut x);
        b.iter_mut().zip(&self.columns).for_each(|(b, &col)| *b = x[col as usize]);
        x.fill(T::ZERO);
        if self.options.use_guess && b_norm > 0.0 {
            x[self.own_columns.clone()].copy_from_slice(guess);
        }
        Ok(State {
            x,
            b,
            residual,
            correction,
            b_norm: if b_norm > 0.0 { b_norm } else { 1.0 },
            sweeps: 0,
            is_stopped: false,
        })
    }

    fn fill_ghosts(&mut self, x: &mut [T]) {
        let (below, above) =
            self.halo.exchange(&x[self.own_columns.clone()], &mut |_| {}).split_at(self.own_columns.start);
        x[..below.len()].copy_from_slice(below);
        x[self.own_columns.end..].copy_from_slice(above);
    }

    /// Renews the residual, and returns this rank's votes: its squared relative residual, whether it is short of the
    /// iteration limit, and whether its monitor has asked to stop.
    fn review(&mut self, ctx: Ctx, state: &mut State<T>) -> [f64; 3] {
        let State { x, b, residual, .. } = state;
        self.counters[Phase::Product].measure(self.matrix.cost(), || self.matrix.residual(ctx, residual, b, x));
        let own = &residual[self.own_rows.clone()];
        let cost = Cost::of_pass::<T>(own.len(), 1, 2);
        let norm = self.counters[Phase::Vectors].measure(cost, || (&Alone as &dyn Reduction).norm(ctx, own));
        [(norm / state.b_norm).powi(2), (state.sweeps < self.settings.max_iterations).into(), state.is_stopped.into()]
    }

    fn sweep(&mut self, ctx: Ctx, state: &mut State<T>, estimate: f64, monitor: Monitor) {
        let State { x, residual, correction, .. } = state;
        let inverse = &self.preconditioner;
        self.counters[Phase::Preconditioner].measure(inverse.cost(), || inverse.apply(ctx, correction, residual));
        let (x, correction) = (&mut x[self.own_columns.clone()], &correction[self.own_rows.clone()]);
        let cost = Cost::of_pass::<T>(x.len(), 3, 1);
        self.counters[Phase::Vectors].measure(cost, || update(ctx, x, [correction], |x, [step]| x + step));
        state.sweeps += 1;
        state.is_stopped |= !monitor(state.sweeps, estimate);
    }

    /// The verdict that the ranks' summed votes give, if any.
    fn verdict(&self, [squares, unfinished, stops]: [f64; 3], goal: f64) -> Option<Result<()>> {
        let error = match squares.sqrt() {
            relative if relative <= goal => return Some(Ok(())),
            relative if !relative.is_finite() => Error::NotFinite("iteration"),
            _ if stops > 0.0 => Error::Stopped,
            _ if unfinished == 0.0 => Error::IterationLimit(self.settings.max_iterations),
            _ => return None,
        };
        Some(Err(error))
    }

    fn iterate(&mut self, ctx: Ctx, state: &mut State<T>, history: &mut Vec<f64>, monitor: Monitor) -> Result<()> {
        let mut goal = self.settings.tolerance;
        loop {
            self.fill_ghosts(&mut state.x);
            let own_votes = self.review(ctx, state);
            let mut votes = own_votes;
            self.counters[Phase::Reduction].measure(Cost::default(), || self.ranks.sum(&mut votes));
            let relative = votes[0].sqrt();
            history.push(relative);
            if let Some(verdict) = self.verdict(votes, self.settings.tolerance) {
                return verdict;
            } else if self.timing == Timing::Sync {
                self.sweep(ctx, state, relative, monitor);
                continue;
            }
            let estimates = self.run_free(ctx, state, (own_votes, relative), goal, monitor);
            // The sums keep the pace of the slowest rank, so they are spread evenly over its sweeps.
            let gap = self.ranks.comm.minimum(state.sweeps).saturating_sub(history.len());
            history.extend((0..gap).map(|sweep| estimates[sweep * estimates.len() / gap]));
            goal /= 2.0;
        }
    }

    /// Sweeps without waiting for anyone, until a sum that travels meanwhile gives a verdict. Returns its estimates.
    fn run_free(
        &mut self,
        ctx: Ctx,
        state: &mut State<T>,
        start: ([f64; 3], f64),
        goal: f64,
        monitor: Monitor,
    ) -> Vec<f64> {
        let (comm, pattern) = (Rc::clone(&self.ranks.comm), Rc::clone(&self.pattern));
        let mut boundary = Boundary::new(&comm, &pattern, self.own_columns.clone());
        let start_poll = |votes: [f64; 3]| Posted::new(votes.to_vec(), |votes| comm.start_sum(votes));
        let (mut poll, mut estimates) = (start_poll(start.0), vec![start.1]);
        loop {
            self.sweep(ctx, state, estimates[estimates.len() - 1], monitor);
            boundary.send(&state.x);
            if !boundary.receive(&mut state.x) {
                std::thread::yield_now();
            }
            let own_votes = self.review(ctx, state);
            if poll.is_done() {
                let sums = poll.wait();
                estimates.push(sums[0].sqrt());
                if self.verdict([sums[0], sums[1], sums[2]], goal).is_some() {
                    boundary.close();
                    return estimates;
                }
                poll = start_poll(own_votes);
            }
        }
    }
}
