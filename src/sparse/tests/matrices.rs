//! Assembly, storage and products.

use super::*;
use crate::context::Context;
use crate::sparse::{Error, Format, Operator, Stored};
use crate::testing::context_with;

fn scattered<T: Real>(random: &mut Random, [rows, cols]: [usize; 2], longest: usize) -> Csr<T> {
    let mut entries = Vec::new();
    for row in 0..rows {
        let len = random.below(longest + 1);
        entries.extend((0..len).map(|_| (row, random.below(cols), random.scalar::<f64>())));
    }
    assembled([rows, cols], entries)
}

/// Symmetric diagonals with varying values, some spoilt by one more entry, and whether each is still such a matrix.
fn almost_symmetric<T: Real>() -> impl Iterator<Item = (Csr<T>, bool)> {
    const ORDER: usize = 17_003;
    let upper = || (0..ORDER).flat_map(|row| [0, 1, 30, 700, 2100, 4500].map(|offset| (row, row + offset)));
    let pairs = move || upper().filter(|&(row, col)| col < ORDER && (row, col) != (5, 35));
    let entries =
        move || pairs().flat_map(|(row, col)| [(row, col), (col, row)].map(|(i, j)| (i, j, (row as f64).cos())));
    let spoilers =
        [(5, 35, 0.0, true), (5, 35, 1.0, false), (35, 5, 1.0, false), (9, 8, 1e-3, false), (0, 2, 1.0, false)];
    spoilers
        .into_iter()
        .map(move |(row, col, value, is_kept)| (assembled([ORDER; 2], entries().chain([(row, col, value)])), is_kept))
}

#[test]
fn only_an_exactly_symmetric_matrix_is_stored_by_half() {
    for (matrix, is_symmetric) in almost_symmetric::<f64>() {
        let (rows, bytes) = (matrix.rows(), Stored::new(ctx(), matrix, None).unwrap().cost().bytes);
        assert_eq!(bytes == ((6 + 2) * 8 * rows) as f64, is_symmetric);
    }
}

fn formats_multiply_alike<T: Real>() {
    let mut random = Random::new(1);
    // The same values on a pattern that moves, and a pattern that stays while one value changes.
    let blocks = assembled([700, 300], (0..700).flat_map(|row| [0, 7].map(|step| (row, row / 3 + step, 1.0))));
    let dented = assembled([99, 120], (0..99).map(|row| (row, row + 21, if row == 50 { 3.0 } else { 2.0 })));
    let mut matrices = vec![blocks, dented, assembled([0, 0], []), assembled([20, 0], [])];
    matrices.extend([cube(9, Coefficients::Constant), cube(8, Coefficients::Variable)]);
    matrices.extend([square(32, [1.0, 2.0, 3.0, 4.0], true), square(183, [1.0; 4], false)]);
    matrices.extend(almost_symmetric().map(|(matrix, _)| matrix));
    for (shape, longest) in [([1, 1], 1), ([17, 5], 9), ([530, 70_000], 6), ([40, 65_536], 40), ([1100, 900], 1)] {
        matrices.push(scattered(&mut random, shape, longest));
    }
    for (index, matrix) in matrices.into_iter().map(Arc::<Csr<T>>::new).enumerate() {
        let x = random_vector::<T>(matrix.cols(), 2);
        let expected = times(&matrix, &x);
        for (context, format) in contexts().iter().flat_map(|context| Format::ALL.map(|format| (context, format))) {
            let stored = Stored::new(context.ctx(), matrix.clone(), Some(format)).unwrap();
            let mut y = vec![T::MAX; matrix.rows()];
            stored.apply(context.ctx(), &mut y, &x);
            for (row, (got, expected)) in y.iter().zip(&expected).enumerate() {
                let size: f64 = matrix.iter_row(row).map(|(_, value)| value.abs().to_f64()).sum();
                let bound = 20.0 * T::EPSILON.to_f64() * size;
                assert!((got.to_f64() - expected).abs() <= bound, "matrix {index}, {format:?}, row {row}");
            }
        }
    }
}

#[test]
fn every_format_gives_the_product() {
    formats_multiply_alike::<f32>();
    formats_multiply_alike::<f64>();
}

#[test]
fn a_stencil_is_stored_in_a_fraction_of_its_size() {
    let share = |coefficients| {
        let stored = Stored::new(ctx(), cube::<f64>(32, coefficients), None).unwrap();
        stored.cost().bytes / stored.csr().bytes() as f64
    };
    let shares = [Coefficients::Constant, Coefficients::Variable].map(share);
    assert!(shares[0] < 0.1 && shares[1] < 0.42, "{shares:?}");
}

#[test]
fn the_format_follows_the_shape_and_the_database() {
    let mut random = Random::new(3);
    let halo = assembled([100, 100], [(3, 4, 1.0)]);
    let stencil = cube::<f64>(8, Coefficients::Constant);
    let matrices = [halo, stencil, scattered(&mut random, [500; 2], 8), scattered(&mut random, [500; 2], 200)];
    let choices = |ctx| matrices.each_ref().map(|matrix| Format::best_for(ctx, matrix).name());
    assert_eq!(choices(ctx()), ["coo", "sliced", "jad", "crs"]);
    let context = context_with("thresholds = { sliced_padding = 0, jagged_row = 0 }", 1);
    assert_eq!(choices(context.ctx()), ["coo", "crs", "crs", "crs"]);
}

#[test]
fn unsorted_rows_with_duplicates_are_summed_and_can_be_refilled() {
    let (starts, columns) = ([1i64, 4, 4, 6], [3, 1, 3, 2, 1]);
    let (mut matrix, placement) =
        Csr::from_arrays(ctx(), 3, (&starts, &columns, &[1.0, 2.0, 4.0, 8.0, 16.0]), 1).unwrap();
    assert_eq!(matrix, from_rows(&[[2.0, 0.0, 5.0], [0.0; 3], [16.0, 8.0, 0.0]]));
    assert_eq!(placement.given(&matrix), 5);
    placement.fill(&mut matrix, &[5.0, 4.0, 3.0, 2.0, 1.0]);
    assert_eq!(matrix, from_rows(&[[4.0, 0.0, 8.0], [0.0; 3], [1.0, 2.0, 0.0]]));
}

#[test]
fn bad_indices_are_named_and_change_nothing() {
    let refusal = |starts: [i32; 3], columns: [i32; 2], base| {
        Csr::from_arrays(ctx(), 2, (&starts, &columns, &[1.0; 2]), base).unwrap_err()
    };
    for (error, message) in [
        (refusal([1, 2, 3], [1, 2], 0), "the first row starts at 1, but the base is 0"),
        (refusal([0, 3, 2], [0, 1], 0), "row 1 ends before it starts"),
        (refusal([0, 1, 2], [0, 2], 0), "entry 1 has column index 2, outside 0 to 1"),
        (refusal([1, 2, 3], [0, 1], 1), "entry 1 has column index 0, outside 1 to 2"),
    ] {
        assert_eq!(error, Error::BadIndex(message.into()));
    }
    let mut triplets = Triplets::new(2, 2).unwrap();
    triplets.push(0, 1, 3.0).unwrap();
    assert!(triplets.extend(1, [(1, 1, 1.0), (i64::MIN, 1, 1.0)]).is_err());
    assert_eq!(triplets.assemble().unwrap().0, from_rows(&[[0.0, 3.0], [0.0; 2]]));
}

#[test]
fn products_and_transposes_act_as_their_factors_do() {
    let mut random = Random::new(4);
    let [left, middle, right] = [[31, 90], [90, 70], [70, 23]].map(|shape| scattered::<f64>(&mut random, shape, 7));
    let x = random_vector(23, 5);
    let expected = times(&left, &times(&middle, &times(&right, &x)));
    for ctx in contexts().iter().map(Context::ctx) {
        let twice = left.product(ctx, &middle).unwrap().product(ctx, &right).unwrap();
        let at_once = middle.galerkin(ctx, &left, &right).unwrap();
        assert!(at_once.has_pattern_of(&twice));
        for product in [twice, at_once] {
            assert!((0..31).all(|row| product.row(row).0.is_sorted_by(|a, b| a < b)));
            assert!(relative_residual(&product, &expected, &x) < 1e-14);
        }
    }
    let transposed = middle.transpose(ctx()).unwrap();
    assert!((0..90).all(|row| (0..70).all(|col| transposed.get(col, row) == middle.get(row, col))));
}

#[test]
fn the_poisson_matrix_is_the_27_point_stencil() {
    let matrix = cube::<f64>(4, Coefficients::Constant);
    for (row, col) in (0..64usize).flat_map(|row| (0..64usize).map(move |col| (row, col))) {
        let is_near = [1, 4, 16].iter().all(|stride| (row / stride % 4).abs_diff(col / stride % 4) <= 1);
        assert_eq!(matrix.get(row, col), if row == col { 26.0 } else { -f64::from(is_near) });
    }
    let whole = cube::<f64>(4, Coefficients::Variable);
    assert_eq!(whole.transpose(ctx()).unwrap(), whole);
    let part = poisson::<f64>(ctx(), 4, 20..30, Coefficients::Variable).unwrap();
    assert!((0..10).all(|row| part.row(row) == whole.row(20 + row)));
}
