//! Products, solves and factorizations as task programs.
//!
//! A program is built from sizes alone, so the simulator runs the very same one without data. Each function's comment
//! lists, in brackets, the arrays that it declares.

mod body;
mod builder;
pub(crate) mod factorizations;
pub(crate) mod polynomial;
pub(crate) mod products;
mod tiling;
pub(crate) mod triangles;
mod view;

use std::ops::Range;

pub use body::run_kernel;
pub(crate) use builder::Builder;
pub(crate) use tiling::Cut;
pub use tiling::Tiling;

use crate::device::{Array, Factor, Form, Grid, Tile};
use crate::matrix::{C64, Diag, Side, Symmetry, Uplo};
use crate::runtime::Graph;
use crate::tuning::{Routine, RoutineName, Shape};

/// A whole call, as the database knows it. A routine without entries of its own goes by those of a relative.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub name: RoutineName,
    /// The result is m × n, and k is the depth of a product or the order of a triangle.
    pub shape: Shape,
    pub cut: Cut,
}

impl Call {
    /// A call of the routine itself, or `None` if that has no task program.
    pub fn typical(name: RoutineName, shape @ [m, n, _]: Shape) -> Option<Self> {
        let cut = match name.1 {
            Routine::Gemm | Routine::Syrk | Routine::Trsm => Cut::Squares,
            Routine::Potrf => Cut::StripsOnDevices,
            Routine::Getrf | Routine::Geqrf => Cut::strips(m, n),
            Routine::Trmm => return None,
        };
        Some(Self { name, shape, cut })
    }

    /// The plainest variant of a typical call.
    pub fn program(&self, tiling: Tiling) -> Program {
        let (shape @ [m, n, _], form, uplo, alpha, beta) = (self.shape, Form::Plain, Uplo::Lower, C64::ONE, C64::ZERO);
        let factor = Factor { side: Side::Left, uplo, form, diag: Diag::NonUnit };
        self.build(tiling, &|p| match self.name.1 {
            Routine::Gemm => products::gemm(p, shape, alpha, [form; 2], beta, None),
            Routine::Syrk => products::rank_k(p, shape, (Symmetry::Hermitian, uplo), alpha, form, beta),
            Routine::Trsm => triangles::trsm(p, shape, alpha, factor),
            Routine::Trmm => unreachable!("no call of trmm is typical"),
            Routine::Potrf => factorizations::cholesky(p, n, uplo, 0),
            Routine::Getrf => factorizations::lu(p, m, n, 0),
            Routine::Geqrf => factorizations::qr(p, m, n, None),
        })
    }

    pub fn build(&self, tiling: Tiling, program: &dyn Fn(&mut Builder)) -> Program {
        let mut builder = Builder::new(self.name.0, tiling);
        program(&mut builder);
        builder.finish()
    }
}

/// The tasks of one call.
pub struct Program {
    grids: Vec<Grid>,
    pub graph: Graph,
    /// Tasks for the cores, once all the results of `graph` are home.
    pub epilogue: Option<Graph>,
}

impl Program {
    /// The call's arrays, in the order in which they were declared.
    pub fn grids(&self) -> &[Grid] {
        &self.grids
    }

    /// Cuts up the arrays that [`Self::grids`] describes.
    pub fn tiles<'a>(&self, arrays: Vec<Array<'a>>) -> Vec<Tile<'a>> {
        assert_eq!(arrays.len(), self.grids.len());
        arrays.into_iter().zip(&self.grids).flat_map(|(array, grid)| array.into_tiles(grid)).collect()
    }
}

/// The pieces of `0..len`, each `step` long but the last, with their numbers.
fn blocks(
    len: usize,
    step: usize,
) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> + ExactSizeIterator + Clone {
    (0..len.div_ceil(step)).map(move |index| (index, index * step..len.min((index + 1) * step)))
}
