//! Batches of LU factorizations and solutions. `info` has an entry for each matrix.

use super::general::are_rows;
use crate::abi::batch::{Batch, extent, flops_of};
use crate::abi::declare::{BadArgument, Int, Ints, Lead, Out, Trans, require};
use crate::context::Ctx;
use crate::dispatch;
use crate::lapack::{lu_solve, lu_solve_transposed};
use crate::matrix::Scalar;

routines! {
    /// getrf on groups of matrices.
    #[export(fortran: sgetrf_batch = f32, dgetrf_batch = f64, cgetrf_batch = C32, zgetrf_batch = C64)]
    fn getrf_batch<T: Scalar>(
        call, m: [Int], n: [Int], a: [[mut T]], lda: [Int], ipiv: [[mut Int]], group_count: Size, group_size: [Int],
        info: [mut Int],
    ) {
        let count = (0..group_count).map(|group| group_size.get(group).max(0) as usize).sum();
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let form = Getrf::new(of.int(m, At::m), of.int(n, At::n), of.lead(lda, At::lda))?;
            Ok((form, form.flops(), of.size(group_size, At::group_size)?))
        });
        told(info, count, batch)?.run::<T>(call.ctx, |ctx, form, index| {
            form.run(ctx, a.get(index), ipiv.get(index)).map(|found| info.set(index, found))
        })
    }

    /// getrf on matrices that lie at fixed distances from each other.
    #[export(fortran: sgetrf_batch_strided = f32, dgetrf_batch_strided = f64)]
    #[export(fortran: cgetrf_batch_strided = C32, zgetrf_batch_strided = C64)]
    fn getrf_batch_strided<T: Scalar>(
        call, m: LateSize, n: LateSize, a: [mut T], lda: Lead, stride_a: Int, ipiv: [mut Int], stride_ipiv: Int,
        batch_size: Size, info: [mut Int],
    ) {
        let checked = Getrf::new(m, n, lda).and_then(|form| {
            let least = |len: usize| if batch_size > 1 && form.rank() > 0 { len } else { 0 };
            let stride_a = stride_a.at_least(least(extent(form.rows, form.cols, lda)?))?;
            Ok((form, stride_a, stride_ipiv.at_least(least(form.rank()))?))
        });
        let (form, stride_a, stride_ipiv) = told(info, batch_size, checked)?;
        Batch::strided(form, form.flops(), batch_size, [0; 2]).run::<T>(call.ctx, |ctx, form, index| {
            form.run(ctx, a.skip(index * stride_a), ipiv.skip(index * stride_ipiv)).map(|found| info.set(index, found))
        })
    }

    /// getrs on matrices that lie at fixed distances from each other.
    #[export(fortran: sgetrs_batch_strided = f32, dgetrs_batch_strided = f64)]
    #[export(fortran: cgetrs_batch_strided = C32, zgetrs_batch_strided = C64)]
    fn getrs_batch_strided<T: Scalar>(
        call, trans: Letter, n: LateSize, nrhs: LateSize, a: [T], lda: Lead, stride_a: Int, ipiv: [Int],
        stride_ipiv: Int, b: [mut T], ldb: Lead, stride_b: Int, batch_size: Size, info: [mut Int],
    ) {
        let check = || {
            require(b"NTC".contains(&trans), At::trans)?;
            let (n, nrhs) = (n.at_least(0)?, nrhs.at_least(0)?);
            let (_, stride_a, stride_ipiv) = (lda.strides(n, n)?, stride_a.at_least(0)?, stride_ipiv.at_least(0)?);
            let spacing = [extent(n, nrhs, ldb)?, stride_b.at_least(0)?];
            let has_pivots = |index| are_rows(ipiv.skip(index * stride_ipiv), n);
            require(nrhs == 0 || (0..batch_size).all(has_pivots), At::ipiv)?;
            Ok(([n, nrhs], [stride_a, stride_ipiv], spacing))
        };
        let ([n, nrhs], [stride_a, stride_ipiv], [extent, stride_b]) = told(info, batch_size, check())?;
        let form = Trans { transposed: trans != b'N', conjugated: trans == b'C' };
        let batch = Batch::strided(form, flops_of([n, n, nrhs]), batch_size, [stride_b, extent]);
        batch.run::<T>(call.ctx, |ctx, trans, index| {
            let lu = a.skip(index * stride_a).matrix(n, n, lda)?.conj_if(trans.conjugated);
            let (pivots, b) = (ipiv.skip(index * stride_ipiv), b.skip(index * stride_b).matrix(n, nrhs, ldb)?);
            match trans.transposed {
                _ if b.is_empty() => {}
                true => lu_solve_transposed(ctx, lu, pivots, b),
                false => lu_solve(ctx, lu, pivots, b),
            }
            info.set(index, 0);
            Ok(())
        })
    }
}

/// Tells each of `count` matrices of a bad argument.
fn told<Checked>(info: Ints, count: usize, checked: Result<Checked, BadArgument>) -> Result<Checked, BadArgument> {
    checked.inspect_err(|bad| (0..count).for_each(|index| info.set(index, -(bad.0 as isize))))
}

#[derive(Clone, Copy)]
struct Getrf {
    rows: usize,
    cols: usize,
    lead: Lead,
}

impl Getrf {
    fn new(m: Int, n: Int, lead: Lead) -> Result<Self, BadArgument> {
        require(u32::try_from(m.value).is_ok(), m.at)?;
        let (rows, cols) = (m.at_least(0)?, n.at_least(0)?);
        lead.strides(rows, cols).map(|_| Self { rows, cols, lead })
    }

    fn rank(self) -> usize {
        self.rows.min(self.cols)
    }

    /// A small factorization is far slower than a product of as many flops.
    fn flops(self) -> f64 {
        flops_of([self.rows + 8, self.cols + 8, self.rank() / 3 + 2])
    }

    /// Gives `info`.
    fn run<T: Scalar>(self, ctx: Ctx, a: Out<T>, ipiv: Ints) -> Result<isize, BadArgument> {
        let a = a.matrix(self.rows, self.cols, self.lead)?;
        let zero = ipiv.fill_indices(self.rank(), |pivots| dispatch::lu(ctx, a, pivots));
        Ok(zero.map_or(0, |zero| zero as isize + 1))
    }
}
