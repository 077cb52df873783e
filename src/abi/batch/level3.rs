//! Batches of gemm, syrk and trsm.

use super::{Batch, extent, flops_of};
use crate::abi::declare::{BadArgument, Call, In, Lead, Out, Trans, require};
use crate::abi::level3::{keeps_symmetry, order_on};
use crate::context::Ctx;
use crate::dispatch;
use crate::matrix::{Diag, Scalar, Side, Symmetry, Uplo};

routines! {
    /// gemm on groups of matrices. The arrays of matrices have an entry per product, the others one per group.
    #[export(fortran, cblas_layout: sgemm_batch = f32, dgemm_batch = f64, cgemm_batch = C32, zgemm_batch = C64)]
    #[export(fortran, cblas_layout: cgemm3m_batch = C32, zgemm3m_batch = C64; conjugated)]
    fn gemm_batch<T: Scalar>(
        call, transa: [Trans], transb: [Trans], m: [Int], n: [Int], k: [Int], alpha: [T], a: [[T]], lda: [Int],
        b: [[T]], ldb: [Int], beta: [T], c: [[mut T]], ldc: [Int], group_count: Size, group_size: [Int],
    ) {
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let form = Gemm {
                trans: [transa.get(of.group, At::transa)?, transb.get(of.group, At::transb)?],
                shape: [of.size(m, At::m)?, of.size(n, At::n)?, of.size(k, At::k)?],
                leads: [of.lead(lda, At::lda), of.lead(ldb, At::ldb), of.lead(ldc, At::ldc)],
                factors: [alpha.get(of.group), beta.get(of.group)],
                in_three: call.conjugated,
            };
            form.output_extent()?;
            Ok((form, flops_of(form.shape), of.size(group_size, At::group_size)?))
        })?;
        batch.run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.get(index), b.get(index), c.get(index)))
    }

    /// gemm on matrices that lie at fixed distances from each other.
    #[export(fortran, cblas_layout: sgemm_batch_strided = f32, dgemm_batch_strided = f64)]
    #[export(fortran, cblas_layout: cgemm_batch_strided = C32, zgemm_batch_strided = C64)]
    #[export(fortran, cblas_layout: cgemm3m_batch_strided = C32, zgemm3m_batch_strided = C64; conjugated)]
    fn gemm_batch_strided<T: Scalar>(
        call, transa: Trans, transb: Trans, m: Size, n: Size, k: Size, alpha: T, a: [T], lda: Lead, stridea: Int,
        b: [T], ldb: Lead, strideb: Int, beta: T, c: [mut T], ldc: Lead, stridec: Int, batch_size: Size,
    ) {
        let (trans, factors, in_three) = ([transa, transb], [alpha, beta], call.conjugated);
        let form = Gemm { trans, shape: [m, n, k], leads: [lda, ldb, ldc], factors, in_three };
        let extent = form.output_extent()?;
        let (stridea, strideb, stridec) = (stridea.at_least(0)?, strideb.at_least(0)?, stridec.at_least(0)?);
        Batch::strided(form, flops_of(form.shape), batch_size, [stridec, extent]).run::<T>(call.ctx, |ctx, form, index| {
            form.run(ctx, a.skip(index * stridea), b.skip(index * strideb), c.skip(index * stridec))
        })
    }

    /// syrk on groups of matrices.
    #[export(fortran, cblas_layout: ssyrk_batch = f32, dsyrk_batch = f64, csyrk_batch = C32, zsyrk_batch = C64)]
    fn syrk_batch<T: Scalar>(
        call, uplo: [Uplo], trans: [Trans], n: [Int], k: [Int], alpha: [T], a: [[T]], lda: [Int], beta: [T],
        c: [[mut T]], ldc: [Int], group_count: Size, group_size: [Int],
    ) {
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let form = Syrk {
                uplo: uplo.get(of.group, At::uplo)?,
                trans: symmetric::<T>(call, trans.get(of.group, At::trans)?, At::trans)?,
                sizes: [of.size(n, At::n)?, of.size(k, At::k)?],
                leads: [of.lead(lda, At::lda), of.lead(ldc, At::ldc)],
                factors: [alpha.get(of.group), beta.get(of.group)],
            };
            form.output_extent()?;
            Ok((form, form.flops(), of.size(group_size, At::group_size)?))
        })?;
        batch.run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.get(index), c.get(index)))
    }

    /// syrk on matrices that lie at fixed distances from each other.
    #[export(fortran, cblas_layout: ssyrk_batch_strided = f32, dsyrk_batch_strided = f64)]
    #[export(fortran, cblas_layout: csyrk_batch_strided = C32, zsyrk_batch_strided = C64)]
    fn syrk_batch_strided<T: Scalar>(
        call, uplo: Uplo, trans: Trans, n: Size, k: Size, alpha: T, a: [T], lda: Lead, stridea: Int, beta: T,
        c: [mut T], ldc: Lead, stridec: Int, batch_size: Size,
    ) {
        let trans = symmetric::<T>(call, trans, At::trans)?;
        let form = Syrk { uplo, trans, sizes: [n, k], leads: [lda, ldc], factors: [alpha, beta] };
        let (extent, stridea, stridec) = (form.output_extent()?, stridea.at_least(0)?, stridec.at_least(0)?);
        Batch::strided(form, form.flops(), batch_size, [stridec, extent])
            .run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.skip(index * stridea), c.skip(index * stridec)))
    }

    /// trsm on groups of matrices.
    #[export(fortran, cblas_layout: strsm_batch = f32, dtrsm_batch = f64, ctrsm_batch = C32, ztrsm_batch = C64)]
    fn trsm_batch<T: Scalar>(
        call, side: [Side], uplo: [Uplo], transa: [Trans], diag: [Diag], m: [Int], n: [Int], alpha: [T], a: [[T]],
        lda: [Int], b: [[mut T]], ldb: [Int], group_count: Size, group_size: [Int],
    ) {
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let form = Trsm {
                side: side.get(of.group, At::side)?,
                uplo: uplo.get(of.group, At::uplo)?,
                trans: transa.get(of.group, At::transa)?,
                diag: diag.get(of.group, At::diag)?,
                sizes: [of.size(m, At::m)?, of.size(n, At::n)?],
                leads: [of.lead(lda, At::lda), of.lead(ldb, At::ldb)],
                alpha: alpha.get(of.group),
            };
            form.output_extent()?;
            Ok((form, form.flops(), of.size(group_size, At::group_size)?))
        })?;
        batch.run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.get(index), b.get(index)))
    }

    /// trsm on matrices that lie at fixed distances from each other.
    #[export(fortran, cblas_layout: strsm_batch_strided = f32, dtrsm_batch_strided = f64)]
    #[export(fortran, cblas_layout: ctrsm_batch_strided = C32, ztrsm_batch_strided = C64)]
    fn trsm_batch_strided<T: Scalar>(
        call, side: Side, uplo: Uplo, transa: Trans, diag: Diag, m: Size, n: Size, alpha: T, a: [T], lda: Lead,
        stridea: Int, b: [mut T], ldb: Lead, strideb: Int, batch_size: Size,
    ) {
        let form = Trsm { side, uplo, trans: transa, diag, sizes: [m, n], leads: [lda, ldb], alpha };
        let (extent, stridea, strideb) = (form.output_extent()?, stridea.at_least(0)?, strideb.at_least(0)?);
        Batch::strided(form, form.flops(), batch_size, [strideb, extent])
            .run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.skip(index * stridea), b.skip(index * strideb)))
    }
}

fn symmetric<T: Scalar>(call: Call, trans: Trans, at: impl Into<BadArgument>) -> Result<Trans, BadArgument> {
    require(keeps_symmetry::<T>(call, trans), at).map(|()| trans)
}

// In each form, `output_extent` also checks the leading dimensions.

#[derive(Clone, Copy)]
struct Gemm<T> {
    trans: [Trans; 2],
    shape: [usize; 3],
    leads: [Lead; 3],
    factors: [T; 2],
    /// For gemm3m, whose names are exported as `conjugated` to tell them apart.
    in_three: bool,
}

impl<T: Scalar> Gemm<T> {
    fn output_extent(&self) -> Result<usize, BadArgument> {
        let &Self { trans: [transa, transb], shape: [m, n, k], leads: [lda, ldb, ldc], .. } = self;
        lda.under(transa).strides(m, k).and(ldb.under(transb).strides(k, n)).and(extent(m, n, ldc))
    }

    fn run(&self, ctx: Ctx, a: In<T>, b: In<T>, c: Out<T>) -> Result<(), BadArgument> {
        let &Self { trans: [transa, transb], shape: [m, n, k], leads: [lda, ldb, ldc], factors: [alpha, beta], .. } =
            self;
        let (a, b) = (a.operand(transa, m, k, lda)?, b.operand(transb, k, n, ldb)?);
        c.matrix(m, n, ldc).map(|c| match T::IS_COMPLEX && self.in_three {
            true => dispatch::gemm_in_three(ctx, c, alpha, a, b, beta),
            false => dispatch::gemm(ctx, c, alpha, a, b, beta),
        })
    }
}

#[derive(Clone, Copy)]
struct Syrk<T> {
    uplo: Uplo,
    trans: Trans,
    sizes: [usize; 2],
    leads: [Lead; 2],
    factors: [T; 2],
}

impl<T: Scalar> Syrk<T> {
    fn output_extent(&self) -> Result<usize, BadArgument> {
        let &Self { trans, sizes: [n, k], leads: [lda, ldc], .. } = self;
        lda.under(trans).strides(n, k).and(extent(n, n, ldc))
    }

    fn flops(&self) -> f64 {
        flops_of([self.sizes[0], self.sizes[0] / 2, self.sizes[1]])
    }

    fn run(&self, ctx: Ctx, a: In<T>, c: Out<T>) -> Result<(), BadArgument> {
        let &Self { uplo, trans, sizes: [n, k], leads: [lda, ldc], factors: [alpha, beta] } = self;
        let a = a.operand(trans, n, k, lda)?;
        c.matrix(n, n, ldc).map(|c| dispatch::rank_k(ctx, c, uplo, Symmetry::Symmetric, alpha, a, beta))
    }
}

#[derive(Clone, Copy)]
struct Trsm<T> {
    side: Side,
    uplo: Uplo,
    trans: Trans,
    diag: Diag,
    sizes: [usize; 2],
    leads: [Lead; 2],
    alpha: T,
}

impl<T: Scalar> Trsm<T> {
    fn order(&self) -> usize {
        order_on(self.side, self.sizes[0], self.sizes[1])
    }

    fn output_extent(&self) -> Result<usize, BadArgument> {
        let &Self { sizes: [m, n], leads: [lda, ldb], .. } = self;
        lda.strides(self.order(), self.order()).and(extent(m, n, ldb))
    }

    fn flops(&self) -> f64 {
        flops_of([self.sizes[0], self.sizes[1], self.order() / 2])
    }

    fn run(&self, ctx: Ctx, a: In<T>, b: Out<T>) -> Result<(), BadArgument> {
        let &Self { side, uplo, trans, diag, sizes: [m, n], leads: [lda, ldb], alpha } = self;
        let a = trans.of_triangle(a.matrix(self.order(), self.order(), lda)?.triangle(uplo, diag));
        b.matrix(m, n, ldb).map(|b| dispatch::trsm(ctx, side, alpha, a, b))
    }
}
