//! Smoothed-aggregation AMG over the ranks.
//!
//! Each rank aggregates its own rows, so transfers need no messages, while the coarse matrices PᵀA P keep all
//! couplings between ranks. Once a level is small, every rank gets the whole of it and goes on alone.

use std::cell::RefCell;
use std::sync::Arc;

use tenon::context::Ctx;
use tenon::machine::{Buffer, zeroed};
use tenon::matrix::Real;
use tenon::sparse::amg::{Chebyshev, Iterates, Parameters, gauss_seidel, largest_row_sum, prolongator};
use tenon::sparse::pass::update;
use tenon::sparse::{
    Amg, Cost, Csr, Error, Multigrid, NearNull, Operator, Options, Preconditioner, Reduction, Share, Stored,
};

use super::Result;
use super::halo::Exchange;
use super::matrix::Matrix;
use super::rows::{Partition, each_row, place_in, renumbered, send_all_rows, send_rows};

/// A level is global from this many rows down, or from `GLOBAL_ROWS_A_RANK` for each rank.
const GLOBAL_ROWS: usize = 2000;
const GLOBAL_ROWS_A_RANK: usize = 32;

struct Level<T> {
    matrix: Arc<Matrix<T>>,
    chebyshev: Chebyshev<T>,
    /// The restriction and the prolongation. The last level has none if it cannot be coarsened.
    transfers: Option<[Stored<T>; 2]>,
    /// Two iterates, and for Gauss-Seidel a right-hand side.
    spare: RefCell<([Buffer<T>; 2], Buffer<T>)>,
    /// The right-hand side and the solution on the level below.
    coarse: RefCell<[Buffer<T>; 2]>,
}

/// The coarsest levels, whole on every rank.
struct Global<T> {
    matrix: Arc<Matrix<T>>,
    amg: Amg<T>,
    vectors: RefCell<[Buffer<T>; 2]>,
}

struct Hierarchy<T> {
    levels: Vec<Level<T>>,
    global: Option<Global<T>>,
    is_symmetric: bool,
}

/// `vectors` holds this rank's rows of each near-null vector, if there are any.
pub fn build<T: Real>(
    ctx: Ctx,
    mut matrix: Arc<Matrix<T>>,
    vectors: &[T],
    options: &Options,
    is_symmetric: bool,
) -> Result<Multigrid<T>> {
    let (mut near_null, parameters) = (finest_near_null(ctx, &matrix, vectors, options)?, options.amg_parameters());
    let mut node_rows = options.block_size.unwrap_or(1);
    let (mut hierarchy, mut sizes) = (Hierarchy { levels: Vec::new(), global: None, is_symmetric }, Vec::new());
    while matrix.partition.order() > GLOBAL_ROWS.max(GLOBAL_ROWS_A_RANK * matrix.comm().size()) {
        let (comm, reduction): (_, &dyn Reduction) = (matrix.comm(), &matrix.ranks);
        // On a coarse level, a zero is a part that floats freely, and needs no smoothing.
        let diagonal = comm.agree(matrix.own.csr().diagonal(ctx).and_then(|diagonal| {
            let zero = diagonal.iter().position(|&entry| entry == T::ZERO).filter(|_| sizes.is_empty());
            zero.map_or(Ok(diagonal), |row| Err(Error::ZeroDiagonal(matrix.partition.own.start + row)))
        }))?;
        let chebyshev = match is_symmetric {
            true => Chebyshev::new(ctx, &*matrix, reduction, &diagonal, parameters.degree)?,
            false => comm.agree(Chebyshev::with_radius(
                ctx,
                &diagonal,
                largest_row_sum(ctx, matrix.own.csr(), &diagonal),
                1,
            ))?,
        };
        let (up, coarse_near_null) =
            own_prolongator(ctx, &matrix, (&chebyshev, &diagonal), &near_null, parameters, is_symmetric)?;
        let coarse_rows = Partition::new(comm, up.cols());
        let [one, other, rhs] = reduction.vectors(matrix.rows())?;
        let (spare, coarse) = (([one, other], rhs).into(), reduction.vectors(up.cols())?.into());
        let mut level = Level { matrix: Arc::clone(&matrix), chebyshev, transfers: None, spare, coarse };
        sizes.push(matrix.partition.order());
        if !(1..=matrix.partition.order() * 9 / 10).contains(&coarse_rows.order()) {
            hierarchy.levels.push(level);
            return Ok((Box::new(hierarchy), sizes));
        }
        let store = || Ok([Stored::new(ctx, up.transpose(ctx)?, None)?, Stored::new(ctx, up, None)?]);
        let [down, up] = level.transfers.insert(comm.agree::<_, Error>(store())?);
        let rows = galerkin(ctx, &matrix, [down.csr(), up.csr()], &coarse_rows)?;
        matrix = Arc::new(Matrix::new(ctx, matrix.ranks.clone(), rows, None, Some(Exchange::CommBuffer))?);
        (node_rows, near_null) = (coarse_near_null.count(), coarse_near_null);
        hierarchy.levels.push(level);
    }
    let global = Global::new(ctx, matrix, (&near_null, node_rows), parameters, is_symmetric)?;
    sizes.extend(global.amg.sizes());
    Ok((Box::new(Hierarchy { global: Some(global), ..hierarchy }), sizes))
}

fn finest_near_null<T: Real>(ctx: Ctx, matrix: &Matrix<T>, vectors: &[T], options: &Options) -> Result<NearNull<T>> {
    let (comm, rows, node_rows) = (matrix.comm(), matrix.rows(), options.block_size.unwrap_or(1));
    // A rank without rows cannot tell how many vectors there are.
    let count = comm.minimum(vectors.len().checked_div(rows).unwrap_or(usize::MAX));
    comm.agree(matrix.own.csr().diagonal(ctx).and_then(|diagonal| {
        if !matrix.partition.own.start.is_multiple_of(node_rows) && rows > 0 {
            return Err(Error::BadArgument(format!("this rank's first row is inside a node of {node_rows} rows")));
        } else if count > 0 {
            return NearNull::from_fn([rows, count], node_rows, |row, vector| vectors[vector * rows + row]);
        }
        // Only the default vectors depend on scaling: they are constant for the scaled matrix.
        let is_scaled = |row: usize| options.scale && diagonal[row] != T::ZERO;
        let constant = |row| if is_scaled(row) { T::ONE / diagonal[row].abs().sqrt() } else { T::ONE };
        let value = |row, vector| if row % node_rows == vector { constant(row) } else { T::ZERO };
        NearNull::from_fn([rows, node_rows], node_rows, value)
    }))
}

/// A prolongator within this rank's rows that still reproduces the near-null vectors where they meet other ranks'.
fn own_prolongator<T: Real>(
    ctx: Ctx,
    matrix: &Matrix<T>,
    (chebyshev, diagonal): (&Chebyshev<T>, &[T]),
    near_null: &NearNull<T>,
    Parameters { threshold, .. }: Parameters,
    is_symmetric: bool,
) -> Result<(Csr<T>, NearNull<T>)> {
    let (own, comm) = (matrix.own.csr(), matrix.comm());
    if near_null.count() == 1 {
        // Couplings to other ranks move to the diagonal, as weak ones do.
        let [mut vector, mut lost] = (&matrix.ranks as &dyn Reduction).vectors(own.rows())?;
        vector.iter_mut().enumerate().for_each(|(row, element)| *element = near_null.get(row, 0));
        matrix.apply_couplings(ctx, &mut lost, &vector);
        update(ctx, &mut lost, [&vector], |lost, [own]| if own == T::ZERO { T::ZERO } else { lost / own });
        let lumped = own.map(ctx, |row, col, value| if row == col { value + lost[row] } else { value });
        return comm
            .agree(lumped.and_then(|lumped| prolongator(ctx, &lumped, chebyshev, near_null, threshold, is_symmetric)));
    }
    // No diagonal preserves several vectors, so coupled rows stay unsmoothed: an infinite radius damps the step to 0.
    let couplings = matrix.couplings();
    comm.agree(Chebyshev::with_radius(ctx, diagonal, f64::INFINITY, 1).and_then(|idle| {
        let (smoothed, coarse) = prolongator(ctx, own, chebyshev, near_null, threshold, is_symmetric)?;
        let (tentative, _) = prolongator(ctx, own, &idle, near_null, threshold, is_symmetric)?;
        let row = |row| if couplings(row).0.is_empty() { smoothed.row(row) } else { tentative.row(row) };
        Ok((renumbered(ctx, [own.rows(), smoothed.cols()], &row, Some)?, coarse))
    }))
}

/// Joins a rank's own block, and its other columns by `ghosts`, into rows with all the columns.
fn joined<T: Real>(ctx: Ctx, partition: &Partition, own: &Csr<T>, others: &Csr<T>, ghosts: &[u32]) -> Result<Csr<T>> {
    let (first, len) = (partition.own.start as u32, |row| own.row_len(row) + others.row_len(row));
    Csr::from_fn(ctx, [own.rows(), partition.order()], len, |row, columns, values| {
        let outside = others.iter_row(row).map(|(ghost, value)| (ghosts[ghost], value));
        let inside = own.iter_row(row).map(|(col, value)| (first + col as u32, value));
        let below = outside.clone().take_while(|&(col, _)| col < first);
        let entries = below.chain(inside).chain(outside.skip_while(|&(col, _)| col < first));
        columns.iter_mut().zip(values).zip(entries).for_each(|((col, value), entry)| (*col, *value) = entry);
    })
}

/// The neighbours' blocks, with a row for each of this rank's.
fn coupling_block<T: Real>(ctx: Ctx, matrix: &Matrix<T>) -> Result<Csr<T>> {
    renumbered(ctx, [matrix.rows(), matrix.pattern.ghosts.len()], &matrix.couplings(), Some)
}

/// This rank's rows of PᵀA P.
fn galerkin<T: Real>(ctx: Ctx, matrix: &Matrix<T>, [down, up]: [&Csr<T>; 2], coarse: &Partition) -> Result<Csr<T>> {
    let (comm, first) = (matrix.comm(), coarse.own.start as u32);
    let numbered = renumbered(ctx, [up.rows(), coarse.order()], &|row| up.row(row), |col| Some(first + col));
    let ghost_rows = send_rows(ctx, comm, &comm.agree(numbered)?, &matrix.pattern.sends)?;
    let ghosts = coarse.ghosts_in(each_row(&ghost_rows));
    let multiply = || {
        let ghost_up =
            renumbered(ctx, [ghost_rows.rows(), ghosts.len()], &|row| ghost_rows.row(row), place_in(&ghosts))?;
        let others = coupling_block(ctx, matrix)?.galerkin(ctx, down, &ghost_up)?;
        joined(ctx, coarse, &matrix.own.csr().galerkin(ctx, down, up)?, &others, &ghosts)
    };
    comm.agree(multiply())
}

impl<T: Real> Global<T> {
    fn new(
        ctx: Ctx,
        matrix: Arc<Matrix<T>>,
        (near_null, node_rows): (&NearNull<T>, usize),
        parameters: Parameters,
        is_symmetric: bool,
    ) -> Result<Self> {
        let Matrix { partition, own, pattern, ranks, .. } = &*matrix;
        let (comm, order, count) = (matrix.comm(), partition.order(), near_null.count());
        let rows =
            coupling_block(ctx, &matrix).and_then(|others| joined(ctx, partition, own.csr(), &others, &pattern.ghosts));
        let whole = send_all_rows(ctx, comm, &comm.agree(rows)?, 0..comm.size())?;
        let mut elements = comm.agree(zeroed(order * count).map_err(Error::from))?;
        for (vector, elements) in elements.chunks_mut(order).enumerate() {
            partition.own.clone().enumerate().for_each(|(row, at)| elements[at] = near_null.get(row, vector));
            comm.complete_parts(elements, &partition.firsts);
        }
        let amg = NearNull::from_fn([order, count], node_rows, |row, vector| elements[vector * order + row]).and_then(
            |near_null| Amg::new(ctx, Stored::new(ctx, whole, None)?.into(), near_null, parameters, is_symmetric),
        );
        let (amg, vectors) = (comm.agree(amg)?, (ranks as &dyn Reduction).vectors(order)?.into());
        Ok(Self { matrix, amg, vectors })
    }

    fn apply(&self, ctx: Ctx, x: &mut [T], b: &[T]) {
        let (Partition { own, firsts }, [whole_b, whole_x]) = (&self.matrix.partition, &mut *self.vectors.borrow_mut());
        whole_b[own.clone()].copy_from_slice(b);
        self.matrix.comm().complete_parts(whole_b, firsts);
        self.amg.apply(ctx, whole_x, whole_b);
        x.copy_from_slice(&whole_x[own.clone()]);
    }
}

impl<T: Real> Hierarchy<T> {
    fn cycle(&self, ctx: Ctx, depth: usize, x: &mut [T], b: &[T]) {
        let Some(Level { matrix, chebyshev, transfers, spare, coarse }) = self.levels.get(depth) else {
            return self.global.iter().for_each(|global| global.apply(ctx, x, b));
        };
        let smooth = |iterates: &mut Iterates<T>, own_b: &[T], is_first: bool| match self.is_symmetric {
            true => chebyshev.smooth(ctx, &**matrix, iterates, b, is_first),
            false => gauss_seidel(ctx, (matrix.own.csr(), chebyshev.weights()), iterates, own_b, is_first),
        };
        let (spare, own_b) = &mut *spare.borrow_mut();
        let mut iterates = Iterates::new(x, spare, 2 * chebyshev.degree() + 1);
        smooth(&mut iterates, b, true);
        iterates.advance(|next, x, _| {
            if let Some([down, up]) = transfers {
                let [coarse_b, coarse_x] = &mut *coarse.borrow_mut();
                matrix.residual(ctx, next, b, x);
                down.apply(ctx, coarse_b, next);
                self.cycle(ctx, depth + 1, coarse_x, coarse_b);
                up.apply_then(ctx, next, coarse_x, &mut [], &|rows, next, _| {
                    ctx.isa().elementwise(next, [&x[rows]], |correction, [x]| x + correction);
                });
            } else {
                next.copy_from_slice(x);
            }
            // Gauss-Seidel sweeps this rank's rows, with the other ranks' held fixed.
            if !self.is_symmetric {
                matrix.apply_couplings(ctx, own_b, next);
                update(ctx, own_b, [b], |coupled, [b]| b - coupled);
            }
        });
        smooth(&mut iterates, own_b, false);
    }
}

impl<T: Real> Preconditioner<T> for Hierarchy<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        self.cycle(ctx, 0, z, r);
    }

    fn cost(&self) -> Cost {
        let global = self.global.as_ref().map_or(Cost::default(), |global| global.amg.cost());
        self.levels.iter().fold(global, |cost, Level { matrix, chebyshev, transfers, .. }| {
            let steps = if self.is_symmetric { 2 * chebyshev.degree() } else { 5 };
            let smoothing = (matrix.cost() + Cost::of_pass::<T>(matrix.rows(), 3, 7)) * steps;
            transfers.iter().flatten().fold(cost + smoothing, |cost, transfer| cost + transfer.cost())
        })
    }
}

impl<T: Real> Share<T> for Matrix<T> {
    fn own_block(&self) -> Arc<Stored<T>> {
        Arc::clone(&self.own)
    }

    fn order(&self) -> usize {
        self.partition.order()
    }

    fn reduction(&self) -> &dyn Reduction {
        &self.ranks
    }

    fn first_error(&self, own: Option<Error>) -> Option<Error> {
        self.comm().agree(own.map_or(Ok(()), |error| Err(error.shifted(self.partition.own.start)))).err()
    }

    fn multigrid(
        self: Arc<Self>,
        ctx: Ctx,
        near_null: &[T],
        options: &Options,
        is_symmetric: bool,
    ) -> Result<Multigrid<T>> {
        build(ctx, self, near_null, options, is_symmetric)
    }
}
