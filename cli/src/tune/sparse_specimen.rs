//! Products with a sparse matrix, in the format that the database chooses for it.

use std::sync::Arc;

use tenon::context::Ctx;
use tenon::lapack::specimen::Specimen;
use tenon::sparse::{Csr, Format, Operator, Stored, Triplets};
use tenon::tuning::Shape;

/// Enough to outweigh the choice of the format.
const PRODUCTS: usize = 8;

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

impl Specimen for SparseProduct {
    fn restore(&mut self) {}

    fn run(&mut self, ctx: Ctx) {
        let format = Format::best_for(ctx, &self.matrix);
        let store = || Stored::new(ctx, self.matrix.clone(), Some(format)).expect("so small a matrix fits");
        let stored = self.stored[format as usize].get_or_insert_with(store);
        (0..PRODUCTS).for_each(|_| stored.apply(ctx, &mut self.y, &self.x));
    }
}
