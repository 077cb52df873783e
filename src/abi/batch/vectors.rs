//! Batches of axpy and gemv.

use super::{Batch, flops_of};
use crate::abi::declare::{BadArgument, In, Int, Lead, Out, Trans};
use crate::abi::level1::add_multiple;
use crate::blas::level2;
use crate::context::Ctx;
use crate::matrix::Scalar;

routines! {
    /// axpy on groups of vectors.
    #[export(fortran, cblas: saxpy_batch = f32, daxpy_batch = f64, caxpy_batch = C32, zaxpy_batch = C64)]
    fn axpy_batch<T: Scalar>(
        call, n: [Int], alpha: [T], x: [[T]], incx: [Int], y: [[mut T]], incy: [Int], group_count: Size,
        group_size: [Int],
    ) {
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let n = n.get(of.group).max(0) as usize;
            let form = (n, alpha.get(of.group), of.int(incx, At::incx), of.int(incy, At::incy));
            Ok((form, flops_of([n, 1, 1]), of.size(group_size, At::group_size)?))
        })?;
        batch.run::<T>(call.ctx, |ctx, &(n, alpha, incx, incy), index| {
            add_multiple(ctx, n, alpha, x.get(index).vector(n, incx), y.get(index), incy);
            Ok(())
        })
    }

    /// axpy on vectors that lie at fixed distances from each other.
    #[export(fortran, cblas: saxpy_batch_strided = f32, daxpy_batch_strided = f64)]
    #[export(fortran, cblas: caxpy_batch_strided = C32, zaxpy_batch_strided = C64)]
    fn axpy_batch_strided<T: Scalar>(
        call, n: Length, alpha: T, x: [T], incx: Int, stridex: Int, y: [mut T], incy: Int, stridey: Int,
        batch_size: Size,
    ) {
        let (stridex, stridey) = (stridex.at_least(0)?, stridey.at_least(0)?);
        let batch = Batch::strided((), flops_of([n, 1, 1]), batch_size, [stridey, vector_extent(n, incy)]);
        batch.run::<T>(call.ctx, |ctx, (), index| {
            add_multiple(ctx, n, alpha, x.skip(index * stridex).vector(n, incx), y.skip(index * stridey), incy);
            Ok(())
        })
    }

    /// gemv on groups of matrices.
    #[export(fortran, cblas_layout: sgemv_batch = f32, dgemv_batch = f64, cgemv_batch = C32, zgemv_batch = C64)]
    fn gemv_batch<T: Scalar>(
        call, trans: [Trans], m: [Int], n: [Int], alpha: [T], a: [[T]], lda: [Int], x: [[T]], incx: [Int], beta: [T],
        y: [[mut T]], incy: [Int], group_count: Size, group_size: [Int],
    ) {
        let batch = Batch::grouped(group_count, call.layout, |of| {
            let form = Gemv {
                trans: trans.get(of.group, At::trans)?,
                sizes: [of.size(m, At::m)?, of.size(n, At::n)?],
                lead: of.lead(lda, At::lda),
                increments: [of.int(incx, At::incx), of.int(incy, At::incy)],
                factors: [alpha.get(of.group), beta.get(of.group)],
            };
            form.output_extent()?;
            Ok((form, form.flops(), of.size(group_size, At::group_size)?))
        })?;
        batch.run::<T>(call.ctx, |ctx, form, index| form.run(ctx, a.get(index), x.get(index), y.get(index)))
    }

    /// gemv on matrices that lie at fixed distances from each other.
    #[export(fortran, cblas_layout: sgemv_batch_strided = f32, dgemv_batch_strided = f64)]
    #[export(fortran, cblas_layout: cgemv_batch_strided = C32, zgemv_batch_strided = C64)]
    fn gemv_batch_strided<T: Scalar>(
        call, trans: Trans, m: Size, n: Size, alpha: T, a: [T], lda: Lead, stridea: Int, x: [T], incx: Int,
        stridex: Int, beta: T, y: [mut T], incy: Int, stridey: Int, batch_size: Size,
    ) {
        let form = Gemv { trans, sizes: [m, n], lead: lda, increments: [incx, incy], factors: [alpha, beta] };
        let extent = form.output_extent()?;
        let (stridea, stridex, stridey) = (stridea.at_least(0)?, stridex.at_least(0)?, stridey.at_least(0)?);
        Batch::strided(form, form.flops(), batch_size, [stridey, extent]).run::<T>(call.ctx, |ctx, form, index| {
            form.run(ctx, a.skip(index * stridea), x.skip(index * stridex), y.skip(index * stridey))
        })
    }
}

fn vector_extent(len: usize, increment: Int) -> usize {
    len.saturating_sub(1).saturating_mul(increment.value.unsigned_abs()).saturating_add(1)
}

#[derive(Clone, Copy)]
struct Gemv<T> {
    trans: Trans,
    sizes: [usize; 2],
    lead: Lead,
    increments: [Int; 2],
    factors: [T; 2],
}

impl<T: Scalar> Gemv<T> {
    /// It also checks the leading dimension and the increments.
    fn output_extent(&self) -> Result<usize, BadArgument> {
        let &Self { trans, sizes: [m, n], lead, increments: [incx, incy], .. } = self;
        let incy = lead.strides(m, n).and(incx.nonzero()).and(incy.nonzero())?;
        Ok(vector_extent(if trans.transposed { n } else { m }, incy))
    }

    fn flops(&self) -> f64 {
        flops_of([self.sizes[0], self.sizes[1], 2])
    }

    fn run(&self, ctx: Ctx, a: In<T>, x: In<T>, y: Out<T>) -> Result<(), BadArgument> {
        let &Self { trans, sizes: [m, n], lead, increments: [incx, incy], factors: [alpha, beta] } = self;
        let a = trans.of(a.matrix(m, n, lead)?);
        if !a.is_empty() {
            level2::gemv(ctx, y.vector(a.rows(), incy), alpha, a, x.vector(a.cols(), incx), beta);
        }
        Ok(())
    }
}
