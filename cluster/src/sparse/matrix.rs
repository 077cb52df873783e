//! A rank's rows in sub-block form: the square block of its own columns, and the blocks of its neighbours' columns.
//!
//! The own block is multiplied while the halo travels.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tenon::context::Ctx;
use tenon::matrix::Real;
use tenon::sparse::pass::{PIECE, sweep};
use tenon::sparse::{Cost, Csr, Error, Finish, Format, Operator, Reduction, Share, Stored, exact_difference};

use super::halo::{Exchange, Halo};
use super::rows::{Partition, Pattern, Row, place_in, renumbered};
use super::{Result, Summing};
use crate::mpi::Comm;

/// The communicating thread looks at its messages once in so many rows.
const ROWS_BETWEEN_POLLS: usize = 8 * PIECE;

/// Sums over the ranks. By default only those that have work to hide behind are non-blocking.
#[derive(Clone)]
pub struct Ranks {
    pub comm: Rc<Comm>,
    pub summing: Option<Summing>,
}

impl Reduction for Ranks {
    fn sum(&self, values: &mut [f64]) {
        if self.summing == Some(Summing::NonBlocking) {
            self.comm.start_sum(values).wait()
        } else {
            self.comm.sum(values)
        }
    }

    fn sum_during(&self, values: &mut [f64], work: &mut dyn FnMut()) {
        if self.summing == Some(Summing::Blocking) {
            work();
            self.comm.sum(values);
        } else {
            let request = self.comm.start_sum(values);
            work();
            request.wait();
        }
    }

    fn seed(&self, common: u64) -> u64 {
        common + 16 * self.comm.rank() as u64
    }
}

pub struct Matrix<T> {
    pub ranks: Ranks,
    pub partition: Partition,
    pub pattern: Rc<Pattern>,
    pub own: Arc<Stored<T>>,
    /// The neighbours' blocks side by side, with a column for each ghost. Only pieces with entries are kept.
    others: Stored<T>,
    /// For each piece of the rows, its first row in `others`.
    places: Vec<Option<usize>>,
    pub halo: RefCell<Halo<T>>,
}

impl<T: Real> Matrix<T> {
    /// From this rank's rows, with all their columns.
    pub fn new(ctx: Ctx, ranks: Ranks, rows: Csr<T>, format: Option<Format>, halo: Option<Exchange>) -> Result<Self> {
        let (comm, count) = (&ranks.comm, rows.rows());
        let partition = Partition::new(comm, count);
        let coupled = |row| partition.if_coupled(rows.row(row));
        let (mut places, mut kept) = (Vec::new(), Vec::new());
        for piece in (0..count).step_by(PIECE).map(|first| first..count.min(first + PIECE)) {
            let has_entries = piece.clone().any(|row| !coupled(row).0.is_empty());
            places.push(has_entries.then_some(kept.len()));
            kept.extend(piece.filter(|_| has_entries));
        }
        let pattern =
            Rc::new(Pattern::new(comm, &partition, partition.ghosts_in(kept.iter().map(|&row| rows.row(row)))));
        let ghosts = &pattern.ghosts;
        let others = renumbered(ctx, [kept.len(), ghosts.len()], &|row| coupled(kept[row]), place_in(ghosts));
        let own = rows.into_columns(partition.own.clone());
        let stored = others.and_then(|others| Ok((Stored::new(ctx, own, format)?, Stored::new(ctx, others, None)?)));
        let (own, others) = comm.agree(stored)?;
        let halo = Halo::new(comm, &partition, &pattern, halo)?.into();
        Ok(Self { ranks, partition, pattern, own: own.into(), others, places, halo })
    }

    pub fn comm(&self) -> &Comm {
        &self.ranks.comm
    }

    /// Fails with a row whose couplings hold a NaN or an infinity. The solver examines only the own block.
    pub fn check_couplings(&self) -> Result<()> {
        let couplings = self.couplings();
        let faulty = (0..self.rows()).find(|&row| couplings(row).1.iter().any(|value| !value.to_f64().is_finite()));
        self.first_error(faulty.map(Error::NotFiniteRow)).map_or(Ok(()), Err)
    }

    /// Gives a row's entries in the neighbours' blocks, by ghost.
    pub fn couplings<'a>(&'a self) -> impl Fn(usize) -> Row<'a, T> + Sync {
        let (places, others) = (&self.places, self.others.csr());
        |row| places[row / PIECE].map_or((&[], &[]), |first| others.row(first + row % PIECE))
    }

    /// Adds the neighbours' blocks times `ghosts` to y, and runs `finish` on the pieces that this changes.
    fn add_couplings(&self, ctx: Ctx, y: &mut [T], ghosts: &[T], sums: &mut [f64], finish: Finish<T>) {
        let (places, others) = (&self.places, &self.others);
        sweep(ctx.for_bytes(others.csr().bytes()), y.len(), [y], sums, &|rows, [y], sums| {
            if let Some(first) = places[rows.start / PIECE] {
                let part = &mut [T::ZERO; PIECE][..y.len()];
                others.multiply_piece(ctx.isa(), first, part, ghosts);
                ctx.isa().elementwise(y, [part], |y, [part]| y + part);
                finish(rows, y, sums);
            }
        });
    }

    /// y = what the other ranks' parts of x add to A x.
    pub fn apply_couplings(&self, ctx: Ctx, y: &mut [T], x: &[T]) {
        y.fill(T::ZERO);
        self.add_couplings(ctx, y, self.halo.borrow_mut().exchange(x, &mut |_| {}), &mut [], &|_, _, _| {});
    }
}

impl<T: Real> Operator<T> for Matrix<T> {
    fn rows(&self) -> usize {
        self.own.rows()
    }

    fn apply(&self, ctx: Ctx, y: &mut [T], x: &[T]) {
        self.apply_then(ctx, y, x, &mut [], &|_, _, _| {});
    }

    fn apply_then(&self, ctx: Ctx, y: &mut [T], x: &[T], sums: &mut [f64], finish: Finish<T>) {
        let (own, places, mut halo) = (&*self.own, &self.places, self.halo.borrow_mut());
        let ghosts = halo.exchange(x, &mut |move_on| {
            sweep(ctx.for_bytes(own.csr().bytes()), x.len(), [y], sums, &|rows, [y], sums| {
                if rows.start.is_multiple_of(ROWS_BETWEEN_POLLS) {
                    move_on();
                }
                own.multiply_piece(ctx.isa(), rows.start, y, x);
                if places[rows.start / PIECE].is_none() {
                    finish(rows, y, sums);
                }
            });
        });
        let mut late_sums = vec![0.0; sums.len()];
        self.add_couplings(ctx, y, ghosts, &mut late_sums, finish);
        sums.iter_mut().zip(late_sums).for_each(|(sum, late)| *sum += late);
    }

    /// All ranks must take one way, so each always does.
    fn sharpen_residual(&self, ctx: Ctx, r: &mut [T], [b, x]: [&[T]; 2], _: f64) -> bool {
        let (own, couplings, mut halo) = (&**self.own.csr(), self.couplings(), self.halo.borrow_mut());
        let ghosts = halo.exchange(x, &mut |_| {});
        sweep(ctx.for_bytes(own.bytes()), x.len(), [r], &mut [], &|rows, [r], _| {
            ctx.isa().compiled(
                #[inline(always)]
                || {
                    for (r, row) in r.iter_mut().zip(rows) {
                        let (columns, values) = couplings(row);
                        let far = columns.iter().zip(values).map(|(&ghost, &value)| (value, ghosts[ghost as usize]));
                        *r = exact_difference(b[row], own.iter_row(row).map(|(col, value)| (value, x[col])).chain(far));
                    }
                },
            );
        });
        true
    }

    fn cost(&self) -> Cost {
        self.own.cost() + self.others.cost()
    }
}
