//! Chosen eigenpairs of a tridiagonal matrix. No routine here changes its two diagonals.

use crate::abi::declare::{Call, In, Ints, Out, require};
use crate::abi::lapack::hermitian::request::{Count, Range, vectors, wants_vectors};
use crate::abi::lapack::workspace::{Demand, recommend, settle};
use crate::lapack::hermitian::{
    NotConverged, Selection, Sturm, Wanted, is_scaled_dominant, tridiagonal_subset, vectors_for_values,
};
use crate::matrix::{MatMut, Real, Scalar};

type Diagonals<'a, R> = (&'a [R], &'a [R]);

fn diagonals<'a, R: Real>(n: usize, d: In<R>, e: In<R>) -> Diagonals<'a, R> {
    (d.slice(n), e.slice(n.saturating_sub(1)))
}

/// What a driver returns.
struct Found<'a, T: Scalar> {
    count: Count,
    w: Out<T::Real>,
    z: Option<MatMut<'a, T>>,
    isuppz: Option<Ints>,
}

impl<T: Scalar> Found<'_, T> {
    /// Gives `info`.
    fn fill(mut self, call: Call, matrix: Diagonals<T::Real>, wanted: Wanted<T::Real>, work: Out<T::Real>) -> usize {
        let (n, z) = (matrix.0.len(), self.z.as_mut().map(MatMut::reborrow));
        let outcome =
            tridiagonal_subset(call.ctx, matrix, (wanted, T::Real::ONE), self.w.slice(n), z, work.slice(4 * n));
        if let (Some(z), Some(isuppz), Ok(count)) = (self.z, self.isuppz, outcome) {
            for col in 0..count {
                let (mut rows, is_used) = (0..n, |&row: &usize| z[(row, col)] != T::ZERO);
                let first = rows.find(is_used).unwrap_or(0);
                isuppz.set(2 * col, first as isize + 1);
                isuppz.set(2 * col + 1, rows.rfind(is_used).unwrap_or(first) as isize + 1);
            }
        }
        self.count.report(n, outcome)
    }
}

/// Sorts values, whose blocks' numbers go with them. `order` and `workspace` are as long.
fn sort_with_blocks<R: Real>(values: &mut [R], blocks: Ints, order: &mut [u32], workspace: &mut [R]) {
    order.iter_mut().zip(0..).for_each(|(place, index)| *place = index);
    workspace.copy_from_slice(values);
    let value = |index: u32| workspace[index as usize].to_f64();
    order.sort_unstable_by(|&first, &second| value(first).total_cmp(&value(second)).then(first.cmp(&second)));
    for (value, source) in values.iter_mut().zip(&mut *order) {
        (*value, *source) = (workspace[*source as usize], blocks.get(*source as usize) as u32);
    }
    order.iter().enumerate().for_each(|(index, &block)| blocks.set(index, block as isize));
}

/// The columns that stemr needs for its vectors.
fn columns_for<R: Real>(call: Call, n: usize, [d, e]: [In<R>; 2], selected: Selection<R>) -> usize {
    match selected {
        Selection::All => n,
        Selection::Ranks(first, end) => end - first,
        Selection::Values(..) => {
            let (d, e) = diagonals(n, d, e);
            Sturm::new(call.ctx.isa(), d, e).map_or(0, |sturm| sturm.ranks(selected).len())
        }
    }
}

routines! {
    /// All eigenvalues of a tridiagonal matrix, those in (vl, vu], or the il-th to the iu-th, and their vectors.
    #[export(fortran: sstevx = f32, dstevx = f64)]
    fn stevx<T: Real>(
        call, jobz: Letter, range: Letter, n: LateSize, d: [mut T], e: [mut T], vl: [T], vu: [T], il: [Int], iu: [Int],
        abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, work: [mut T], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        let (has_vectors, range, n) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?, n.at_least(0)?);
        let wanted = Wanted { selection: range.selection(n, [vl, vu], [il, iu], At::vu)?, tolerance: abstol };
        let (z, count, _) = (vectors(has_vectors, n, z, ldz)?, Count { m, ifail: has_vectors.then_some(ifail) }, iwork);
        Found { count, w, z, isuppz: None }.fill(call, diagonals(n, d.as_input(), e.as_input()), wanted, work)
    }

    /// As stevx, with the rows in which each vector is not zero.
    #[export(fortran: sstevr = f32, dstevr = f64)]
    fn stevr<T: Real>(
        call, jobz: Letter, range: Letter, n: LateSize, d: [mut T], e: [mut T], vl: [T], vu: [T], il: [Int], iu: [Int],
        abstol: T, m: [mut Int], w: [mut T], z: [mut T], ldz: Lead, isuppz: [mut Int], work: [mut T], lwork: Int,
        iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (has_vectors, range, n) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?, n.at_least(0)?);
        let selection = range.selection(n, [vl, vu], [il, iu], At::vu)?;
        let (z, count) = (vectors(has_vectors, n, z, ldz)?, Count { m, ifail: None });
        let demand = Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least: [20 * n, 0, 10 * n] };
        settle(demand, || {
            let (d, e) = diagonals(n, d.as_input(), e.as_input());
            let tolerance = if abstol <= T::ZERO && is_scaled_dominant(d, e) { T::MIN_POSITIVE } else { abstol };
            Found { count, w, z, isuppz: Some(isuppz) }.fill(call, (d, e), Wanted { selection, tolerance }, work)
        })?
    }

    /// As stevr. If tryrac is set, it stays so where the matrix defines its eigenvalues to high relative accuracy.
    #[export(fortran: sstemr = f32, dstemr = f64, cstemr = C32, zstemr = C64)]
    fn stemr<T: Scalar>(
        call, jobz: Letter, range: Letter, n: LateSize, d: [mut Real], e: [mut Real], vl: [Real], vu: [Real], il: [Int],
        iu: [Int], m: [mut Int], w: [mut Real], z: [mut T], ldz: Lead, nzc: Int, isuppz: [mut Int], tryrac: [mut Int],
        work: [mut Real], lwork: Int, iwork: [mut Int], liwork: Int,
    ) -> Info {
        let (has_vectors, range, n) = (wants_vectors(jobz, At::jobz)?, Range::new(range, At::range)?, n.at_least(0)?);
        let selection = range.selection(n, [vl, vu], [il, iu], At::vu)?;
        let found = Found { count: Count { m, ifail: None }, w, z: vectors(has_vectors, n, z, ldz)?, isuppz: Some(isuppz) };
        let (least, [d, e]) = (if has_vectors { [18 * n, 0, 10 * n] } else { [12 * n, 0, 8 * n] }, [d, e].map(Out::as_input));
        let demand = || Demand { work: (work, lwork), rwork: None, iwork: (iwork, liwork), least };
        settle(demand(), || 0)?;
        let columns = if has_vectors { columns_for(call, n, [d, e], selection) } else { 0 };
        if nzc.value == -1 {
            z.set(0, T::ZERO);
            (columns > 0).then(|| recommend(z, columns));
            return Ok(0);
        }
        nzc.at_least(columns)?;
        settle(demand(), || {
            let (d, e) = diagonals(n, d, e);
            if tryrac.get(0) != 0 && !is_scaled_dominant(d, e) {
                tryrac.set(0, 0);
            }
            let tolerance = if tryrac.get(0) != 0 { T::Real::MIN_POSITIVE } else { T::Real::ZERO };
            found.fill(call, (d, e), Wanted { selection, tolerance }, work)
        })?
    }

    /// Chosen eigenvalues of a tridiagonal matrix with their blocks, block by block (order = B) or all ascending (E).
    #[export(fortran: sstebz = f32, dstebz = f64)]
    fn stebz<T: Real>(
        call, range: Letter, order: Letter, n: LateSize, vl: [T], vu: [T], il: [Int], iu: [Int], abstol: [T], d: [T],
        e: [T], m: [mut Int], nsplit: [mut Int], w: [mut T], iblock: [mut Int], isplit: [mut Int], work: [mut T],
        iwork: [mut Int],
    ) -> Info {
        // Every eigenvalue is found to full accuracy, whatever the tolerance.
        let (by_values, range, _) = (range == b'V', Range::new(range, At::range)?, abstol);
        require(order == b'B' || order == b'E', At::order)?;
        let n = n.at_least(0)?;
        let selected = range.selection(n.max(by_values.into()), [vl, vu], [il, iu], At::vu)?;
        let ((d, e), w, mut count) = (diagonals(n, d, e), w.slice(n), 0);
        [m, nsplit].into_iter().for_each(|number| number.set(0, 0));
        let Some(sturm) = Sturm::new(call.ctx.isa(), d, e).ok().filter(|_| n > 0) else { return Ok(n) };
        for (block, share) in (1..).zip(sturm.shares(selected)) {
            sturm.find(call.ctx, &share, &mut w[count..]);
            (count..count + share.ranks.len()).for_each(|index| iblock.set(index, block));
            isplit.set(block as usize - 1, share.rows.end as isize);
            nsplit.set(0, block);
            count += share.ranks.len();
        }
        let found = &mut w[..count];
        found.iter_mut().for_each(|value| *value = selected.clamp(*value));
        if order == b'E' && !found.is_sorted() {
            iwork.fill_indices(count, |order| sort_with_blocks(found, iblock, order, work.slice(count)));
        }
        m.set(0, count as isize);
        0
    }

    /// Orthonormal eigenvectors of a tridiagonal matrix, for eigenvalues as stebz gives them with order = B.
    #[export(fortran: sstein = f32, dstein = f64, cstein = C32, zstein = C64)]
    fn stein<T: Scalar>(
        call, n: Size, d: [Real], e: [Real], m: Size, w: [Real], iblock: [Int], isplit: [Int], z: [mut T], ldz: Lead,
        work: [mut Real], iwork: [mut Int], ifail: [mut Int],
    ) -> Info {
        require(m <= n, At::m)?;
        let (mut z, w, _) = (z.matrix(n, m, ldz)?, w.slice(m), iwork);
        for col in 1..m {
            require(iblock.get(col - 1) <= iblock.get(col), At::iblock)?;
            require(iblock.get(col - 1) < iblock.get(col) || !w[col].lt(&w[col - 1]), At::w)?;
        }
        (0..m).for_each(|index| ifail.set(index, 0));
        let end_of = |block: isize| if (1..=n as isize).contains(&block) { isplit.get(block as usize - 1) as usize } else { 0 };
        let (mut cols, mut failures) = (0..0, 0);
        while cols.end < m {
            let block = iblock.get(cols.end);
            cols = cols.end..(cols.end..m).find(|&col| iblock.get(col) != block).unwrap_or(m);
            let (rows, values, z) = (end_of(block - 1)..end_of(block), &w[cols.clone()], z.col_range(cols.clone()));
            if let Err(NotConverged) = vectors_for_values(call.ctx, diagonals(n, d, e), rows, values, z, work.slice(4 * n)) {
                (failures..).zip(cols.clone()).for_each(|(index, col)| ifail.set(index, col as isize + 1));
                failures += cols.len();
            }
        }
        failures
    }
}
