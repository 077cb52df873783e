//! The portable kernels, written with cuBLAS and cuSOLVER.

use cudarc::driver::sys::CUstream;

use super::blas::Blas;
use super::block::Block;
use super::driver::{Allocation, cu};
use super::solver::Solver;
use crate::device::Form::{Adjoint, Plain};
use crate::device::{Element, Factor, Fault, Form, Kernel, Window};
use crate::matrix::Diag::{NonUnit, Unit};
use crate::matrix::Side::{Left, Right};
use crate::matrix::Uplo::{Lower, Upper};
use crate::matrix::{C64, Diag, Precision, Side, Uplo};

const ONE: C64 = C64::ONE;
/// The alignment of `cuMemAlloc`, which cuSOLVER may count on in its workspace.
const ALIGNMENT: usize = 256;

/// The handles and workspace of one stream.
pub struct Lane {
    stream: CUstream,
    blas: Blas,
    solver: Option<Solver>,
    /// The last is the largest. Queued kernels may still be using the others.
    workspaces: Vec<(Allocation, usize)>,
}

// SAFETY: the driver allows any thread to use a stream.
unsafe impl Send for Lane {}

impl Lane {
    pub fn new(stream: CUstream) -> Result<Self, Fault> {
        Ok(Self { stream, blas: Blas::new(stream)?, solver: None, workspaces: Vec::new() })
    }

    pub fn add_solver(&mut self) -> Result<(), Fault> {
        if self.solver.is_none() {
            self.solver = Some(Solver::new(self.stream)?);
        }
        Ok(())
    }

    /// The stream must be idle.
    pub fn free_workspace(&mut self) -> Result<(), Fault> {
        self.workspaces.drain(..).try_for_each(|(allocation, _)| allocation.free())
    }

    /// Queues a kernel on the windows that start at the given addresses.
    pub fn launch(&mut self, kernel: &Kernel, operands: &[(u64, &Window)]) -> Result<(), Fault> {
        let (operand, indices) = (|index: usize| block(operands[index]), operands[0].0);
        match *kernel {
            // The other triangle of such a tile never goes home.
            Kernel::Gemm { a, b, alpha, beta, triangle: _ } => {
                self.blas.gemm(alpha, (a, operand(0)), (b, operand(1)), beta, operand(2))
            }
            Kernel::RankK { symmetry, uplo, a, alpha, beta } => {
                self.blas.rank_k((symmetry, uplo), alpha, (a, operand(0)), beta, operand(1))
            }
            Kernel::Symm { symmetry, side, uplo, alpha, beta } => {
                self.blas.symm((symmetry, side, uplo), alpha, [operand(0), operand(1)], beta, operand(2))
            }
            Kernel::Add { alpha, beta } => self.blas.add(alpha, operand(0), beta, operand(1)),
            Kernel::Trsm { factor, alpha } => self.blas.trsm(alpha, (factor, operand(0)), operand(1)),
            Kernel::Trmm { factor, alpha } => self.blas.trmm(alpha, (factor, operand(0)), operand(1), operand(1)),
            Kernel::Potrf { uplo } => self.potrf(uplo, indices, operand(1)),
            Kernel::LuPanel => self.lu_panel(indices, operand(1)),
            Kernel::LuUpdate => self.lu_update(indices, operand(1), operand(2)),
            Kernel::QrPanel => self.qr_panel(operand(0), operand(1)),
            Kernel::QrFactors => {
                let squares = self.workspace(operand(2).precision, [(operand(2).rows, operand(2).rows); 2])?;
                self.qr_factors(operand(0), operand(1), operand(2), squares)
            }
            Kernel::QrUpdate { side, adjoint } => self.qr_update(side, adjoint, [0, 1, 2].map(operand)),
            Kernel::Tridiagonal { uplo } => {
                let (a, vectors) = (operand(1), columns(operand(0)));
                let length = self.solver()?.sytrd_workspace(uplo, a, vectors)?;
                let workspace = self.workspace(a.precision, [(length, 1), (1, 1)])?;
                self.solver()?.sytrd(uplo, a, vectors, workspace)
            }
            Kernel::Bidiagonal => {
                let length = self.solver()?.gebrd_workspace(operand(1))?;
                let workspace = self.workspace(operand(1).precision, [(length, 1), (1, 1)])?;
                self.solver()?.gebrd(operand(1), columns(operand(0)), workspace)
            }
            Kernel::LuSwap => unreachable!("{kernel:?} is not portable"),
        }
    }

    fn solver(&self) -> Result<&Solver, Fault> {
        self.solver.as_ref().ok_or(Fault::Absent("libcusolver"))
    }

    /// Matrices of the given shapes, valid until the next kernel on this stream.
    fn workspace<const N: usize>(
        &mut self,
        precision: Precision,
        shapes: [(i32, i32); N],
    ) -> Result<[Block; N], Fault> {
        let mut bytes = 0;
        let blocks = shapes.map(|(rows, cols)| {
            let ld = (rows.max(1) as usize).next_multiple_of(ALIGNMENT / precision.bytes()) as i32;
            let block = Block { address: bytes as u64, precision, rows, cols, ld };
            bytes += block.bytes();
            block
        });
        if self.workspaces.last().is_none_or(|&(_, size)| size < bytes) {
            self.workspaces.push((Allocation::new(bytes)?, bytes));
        }
        let start = self.workspaces.last().map_or(0, |(allocation, _)| allocation.address());
        Ok(blocks.map(|block| Block { address: start + block.address, ..block }))
    }

    fn potrf(&mut self, uplo: Uplo, info: u64, a: Block) -> Result<(), Fault> {
        let length = self.solver()?.potrf_workspace(uplo, a)?;
        let [workspace] = self.workspace(a.precision, [(length, 1)])?;
        self.solver()?.potrf(uplo, a, workspace, info)
    }

    /// A zero pivot shows on the diagonal of U, so `info` is never fetched.
    fn lu_panel(&mut self, pivots: u64, panel: Block) -> Result<(), Fault> {
        let length = self.solver()?.getrf_workspace(panel)?;
        let [workspace, info] = self.workspace(panel.precision, [(length, 1), (1, 1)])?;
        self.solver()?.getrf(panel, workspace, pivots, info)
    }

    fn lu_update(&mut self, pivots: u64, panel: Block, columns: Block) -> Result<(), Fault> {
        let ((l11, l21), (a12, a22)) = (panel.split_at_row(panel.cols), columns.split_at_row(panel.cols));
        self.solver()?.laswp(columns, pivots, panel.cols)?;
        self.blas.trsm(ONE, triangle(Left, Lower, Plain, Unit, l11), a12)?;
        self.blas.gemm(-ONE, (Plain, l21), (Plain, a12), ONE, a22)
    }

    fn qr_panel(&mut self, factors: Block, panel: Block) -> Result<(), Fault> {
        let (length, square) = (self.solver()?.geqrf_workspace(panel)?, (factors.rows, factors.rows));
        let shapes = [(length, 1), (1, 1), (panel.cols, 1), square, square];
        let [workspace, info, tau, first, second] = self.workspace(panel.precision, shapes)?;
        self.solver()?.geqrf(panel, tau, workspace, info)?;
        self.qr_factors(tau, panel, factors, [first, second])
    }

    /// With D = diag(τ) and S the strict upper triangle of VᴴV, T = D (I + S D)⁻¹. This never divides by a τ.
    fn qr_factors(&self, tau: Block, panel: Block, factors: Block, squares: [Block; 2]) -> Result<(), Fault> {
        if factors.rows == 1 {
            return self.blas.set_row(tau, factors);
        }
        // SAFETY: no host memory is passed.
        unsafe { cu!(cuMemsetD8Async(factors.address, 0, factors.bytes(), self.stream))? };
        for (start, t, v1, v2) in slices(factors, panel) {
            let [scratch, gram] = squares.map(|block| block.block(0..t.rows, 0..t.rows));
            self.blas.set_row(tau.split_at_row(start).1, t.diagonal())?;
            self.blas.trmm(ONE, triangle(Left, Lower, Plain, Unit, v1), t, scratch)?;
            self.blas.trmm(ONE, triangle(Left, Lower, Adjoint, Unit, v1), scratch, gram)?;
            if v2.rows > 0 {
                self.blas.gemm(ONE, (Adjoint, v2), (Plain, v2), C64::ZERO, scratch)?;
                self.blas.gemm(ONE, (Plain, scratch), (Plain, t), ONE, gram)?;
            }
            self.blas.trsm(ONE, triangle(Right, Upper, Plain, Unit, gram), t)?;
        }
        Ok(())
    }

    /// C -= V op(T) Vᴴ C, or C -= C V op(T) Vᴴ, for each slice in turn.
    fn qr_update(&mut self, side: Side, adjoint: bool, [factors, panel, c]: [Block; 3]) -> Result<(), Fault> {
        let is_left = side == Left;
        let shape = if is_left { (factors.rows, c.cols) } else { (c.rows, factors.rows) };
        let (workspace, mut slices) =
            (self.workspace(panel.precision, [shape; 2])?, Vec::from_iter(slices(factors, panel)));
        if is_left != adjoint {
            slices.reverse();
        }
        let split = |c: Block, at| if is_left { c.split_at_row(at) } else { c.split_at_col(at) };
        let multiply = |alpha, v, other, result| match is_left {
            true => self.blas.gemm(alpha, v, (Plain, other), ONE, result),
            false => self.blas.gemm(alpha, (Plain, other), v, ONE, result),
        };
        let (first, last) = if is_left { (Adjoint, Plain) } else { (Plain, Adjoint) };
        for (start, t, v1, v2) in slices {
            let ([x, y], (c1, c2)) = (workspace.map(|block| split(block, t.rows).0), split(split(c, start).1, t.rows));
            self.blas.trmm(ONE, triangle(side, Lower, first, Unit, v1), c1, x)?;
            multiply(ONE, (first, v2), c2, x)?;
            self.blas.trmm(ONE, triangle(side, Upper, if adjoint { Adjoint } else { Plain }, NonUnit, t), x, y)?;
            multiply(-ONE, (last, v2), y, c2)?;
            self.blas.trmm(ONE, triangle(side, Lower, last, Unit, v1), y, x)?;
            self.blas.add(-ONE, x, ONE, c1)?;
        }
        Ok(())
    }
}

fn triangle(side: Side, uplo: Uplo, form: Form, diag: Diag, block: Block) -> (Factor, Block) {
    (Factor { side, uplo, form, diag }, block)
}

fn block((address, Window { buffer, part }): (u64, &Window)) -> Block {
    let Element::Scalar(precision) = buffer.layout.element else { unreachable!("indices are not a matrix") };
    let sizes = [part.rows.len(), part.cols.len(), buffer.layout.pitch() / precision.bytes()];
    let [rows, cols, ld] = sizes.map(|size| i32::try_from(size).expect("tiles have 32-bit sizes"));
    Block { address, precision, rows, cols, ld }
}

fn columns<const N: usize>(block: Block) -> [Block; N] {
    std::array::from_fn(|col| block.block(0..block.rows, col as i32..col as i32 + 1))
}

/// For each slice of a QR panel: its first column, its T, and its reflectors' triangle and rest.
fn slices(factors: Block, panel: Block) -> impl Iterator<Item = (i32, Block, Block, Block)> {
    (0..panel.cols).step_by(factors.rows as usize).map(move |start| {
        let end = panel.cols.min(start + factors.rows);
        let (v1, v2) = panel.block(start..panel.rows, start..end).split_at_row(end - start);
        (start, factors.block(0..end - start, start..end), v1, v2)
    })
}
