//! Which rank has which rows, and how rows are sent and renumbered.

use std::ops::Range;

use tenon::context::Ctx;
use tenon::matrix::Real;
use tenon::sparse::Csr;

use super::Result;
use crate::mpi::Comm;

/// The columns and values of a row.
pub type Row<'a, T> = (&'a [u32], &'a [T]);

pub fn each_row<T: Real>(matrix: &Csr<T>) -> impl Iterator<Item = Row<'_, T>> {
    (0..matrix.rows()).map(|row| matrix.row(row))
}

/// Each rank has a run of rows, which may be empty, in the order of the ranks.
#[derive(Clone)]
pub struct Partition {
    /// Each rank's first row, and then the number of all rows.
    pub firsts: Vec<usize>,
    pub own: Range<usize>,
}

impl Partition {
    pub fn new(comm: &Comm, rows: usize) -> Self {
        let mut firsts = vec![0];
        comm.gather_all(&[rows]).into_iter().for_each(|rows| firsts.push(firsts[firsts.len() - 1] + rows));
        Self { own: firsts[comm.rank()]..firsts[comm.rank() + 1], firsts }
    }

    pub fn order(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    pub fn rows_of(&self, rank: usize) -> Range<usize> {
        self.firsts[rank]..self.firsts[rank + 1]
    }

    pub fn is_own(&self, col: u32) -> bool {
        self.own.contains(&(col as usize))
    }

    /// A row, unless all its columns are this rank's own.
    pub fn if_coupled<'a, T>(&self, row: Row<'a, T>) -> Row<'a, T> {
        if row.0.first().into_iter().chain(row.0.last()).all(|&col| self.is_own(col)) { (&[], &[]) } else { row }
    }

    /// The *ghosts*: the columns of other ranks that occur in these rows, in ascending order.
    pub fn ghosts_in<'a, T: Real>(&self, rows: impl Iterator<Item = Row<'a, T>>) -> Vec<u32> {
        let columns = rows.flat_map(|row| self.if_coupled(row).0);
        let mut ghosts: Vec<_> = columns.copied().filter(|&col| !self.is_own(col)).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        ghosts.shrink_to_fit();
        ghosts
    }
}

/// Who needs whose rows.
#[derive(Clone)]
pub struct Pattern {
    pub ghosts: Vec<u32>,
    /// Each rank that has some of our ghosts, and where those are in the list.
    pub receives: Vec<(usize, Range<usize>)>,
    /// Each rank that has some of our rows as ghosts, and those rows, counted from our first.
    pub sends: Vec<(usize, Vec<u32>)>,
}

impl Pattern {
    pub fn new(comm: &Comm, partition: &Partition, ghosts: Vec<u32>) -> Self {
        let place = |row: usize| ghosts.partition_point(|&ghost| (ghost as usize) < row);
        let places = partition.firsts.windows(2).map(|firsts| place(firsts[0])..place(firsts[1]));
        let receives: Vec<_> = places.enumerate().filter(|(_, places)| !places.is_empty()).collect();
        let wishes: Vec<_> = receives.iter().map(|(rank, places)| (*rank, &ghosts[places.clone()])).collect();
        let (counts, wanted) = comm.exchange(&wishes);
        let mut wanted = wanted.into_iter().map(|row| row - partition.own.start as u32);
        let askers = counts.into_iter().enumerate().filter(|&(_, count)| count > 0);
        let sends = askers.map(|(rank, count)| (rank, wanted.by_ref().take(count).collect())).collect();
        Self { ghosts, receives, sends }
    }
}

/// The matrix with these rows, of which it keeps the entries whose columns have a new number. Numbers keep their order.
pub fn renumbered<'a, T: Real>(
    ctx: Ctx,
    shape: [usize; 2],
    row: &(dyn Fn(usize) -> Row<'a, T> + Sync),
    number: impl Fn(u32) -> Option<u32> + Sync,
) -> Result<Csr<T>> {
    let len = |index| row(index).0.iter().filter_map(|&col| number(col)).count();
    Csr::from_fn(ctx, shape, len, |index, new_columns, new_values| {
        let (columns, values) = row(index);
        let kept = columns.iter().zip(values).filter_map(|(&col, &value)| Some((number(col)?, value)));
        new_columns.iter_mut().zip(new_values).zip(kept).for_each(|((col, value), entry)| (*col, *value) = entry);
    })
}

/// Numbers a column by its place in a sorted list.
pub fn place_in(list: &[u32]) -> impl Fn(u32) -> Option<u32> + Sync {
    |col| list.binary_search(&col).ok().map(|place| place as u32)
}

/// Sends some ranks the listed rows of `matrix`, and returns the rows that come, in the order of their ranks.
pub fn send_rows<T: Real>(ctx: Ctx, comm: &Comm, matrix: &Csr<T>, lists: &[(usize, Vec<u32>)]) -> Result<Csr<T>> {
    fn parcels<Item>(lists: &[(usize, Vec<u32>)], add: impl Fn(usize, &mut Vec<Item>)) -> Vec<(usize, Vec<Item>)> {
        let mut parcels: Vec<_> = lists.iter().map(|(rank, _)| (*rank, Vec::new())).collect();
        for ((_, rows), (_, parcel)) in lists.iter().zip(&mut parcels) {
            rows.iter().for_each(|&row| add(row as usize, parcel));
        }
        parcels
    }
    let (_, lens) = comm.exchange(&parcels(lists, |row, parcel| parcel.push(matrix.row_len(row))));
    let (_, columns) = comm.exchange(&parcels(lists, |row, parcel: &mut Vec<u32>| parcel.extend(matrix.row(row).0)));
    let (_, values) = comm.exchange(&parcels(lists, |row, parcel: &mut Vec<T>| parcel.extend(matrix.row(row).1)));
    let mut starts = vec![0];
    lens.iter().for_each(|len| starts.push(starts[starts.len() - 1] + len));
    let row = |row: usize| (&columns[starts[row]..starts[row + 1]], &values[starts[row]..starts[row + 1]]);
    comm.agree(renumbered(ctx, [lens.len(), matrix.cols()], &row, Some))
}

/// Sends all rows to each of `ranks`.
pub fn send_all_rows<T: Real>(ctx: Ctx, comm: &Comm, matrix: &Csr<T>, ranks: Range<usize>) -> Result<Csr<T>> {
    let lists: Vec<_> = ranks.map(|rank| (rank, (0..matrix.rows() as u32).collect())).collect();
    send_rows(ctx, comm, matrix, &lists)
}
