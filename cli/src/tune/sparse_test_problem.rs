//! The sparse calls that the tuner times.

use std::sync::Arc;

use tenon::context::Ctx;
use tenon::lapack::test_problem::TestProblem;
use tenon::sparse::direct::{Direct, Factorization, Guide, Kind};
use tenon::sparse::{Csr, Format, Operator, Stored, Triplets};
use tenon::tuning::Shape;

/// Enough to outweigh the choice of the format.
const PRODUCTS: usize = 8;

/// Products, in the format that the database chooses.
pub struct SparseProduct {
    matrix: Arc<Csr<f64>>,
    stored: [Option<Stored<f64>>; Format::ALL.len()],
    x: Vec<f64>,
    y: Vec<f64>,
}

impl SparseProduct {
    /// Each row has `usual` entries near the diagonal, and one in eight has `more` on top.
    pub fn new([order, usual, more]: Shape) -> Option<Self> {
        let (mut triplets, mut random) = (Triplets::new(order, order).ok()?, fastrand::Rng::with_seed(1));
        for row in 0..order {
            for _ in 0..usual + more * usize::from(random.usize(..8) == 0) {
                triplets.push(row, (row + random.usize(..500)) % order, 1.0).ok()?;
            }
        }
        let matrix = Arc::new(triplets.assemble().ok()?.0);
        Some(Self { matrix, stored: Default::default(), x: vec![1.0; order], y: vec![0.0; order] })
    }
}

impl TestProblem for SparseProduct {
    fn restore(&mut self) {}

    fn run(&mut self, ctx: Ctx) {
        let format = Format::best_for(ctx, &self.matrix);
        let store = || Stored::new(ctx, self.matrix.clone(), Some(format)).expect("so small a matrix fits");
        let stored = self.stored[format as usize].get_or_insert_with(store);
        (0..PRODUCTS).for_each(|_| stored.apply(ctx, &mut self.y, &self.x));
    }
}

/// One analysis and a few factorizations, as a nonlinear solver asks for them.
pub struct SparseFactors(Arc<Csr<f64>>);

impl SparseFactors {
    /// The seven-point Laplacian on a grid with these sides.
    pub fn new(sides: Shape) -> Option<Self> {
        let (order, strides) = (sides.iter().product(), [1, sides[0], sides[0] * sides[1]]);
        let mut triplets = Triplets::new(order, order).ok()?;
        for row in 0..order {
            triplets.push(row, row, 6.0).ok()?;
            for (stride, _) in strides.into_iter().zip(sides).filter(|(stride, side)| row / stride % side > 0) {
                triplets.push(row, row - stride, -1.0).and(triplets.push(row - stride, row, -1.0)).ok()?;
            }
        }
        Some(Self(Arc::new(triplets.assemble().ok()?.0)))
    }
}

impl TestProblem for SparseFactors {
    fn restore(&mut self) {}

    fn run(&mut self, ctx: Ctx) {
        let mut direct =
            Direct::analyse(ctx, self.0.clone(), Kind::Cholesky, Guide::Pattern).expect("so small a matrix fits");
        (0..3).for_each(|_| direct.factor(ctx, self.0.clone(), 0.0).expect("it is positive definite"));
    }
}
