//! The direct solver, and complex systems.

use super::*;
use crate::matrix::{C32, C64, Scalar, Symmetry};
use crate::sparse::Error;
use crate::sparse::direct::{Direct, Factorization, Form, Goal, Guide, Kind};
use crate::testing::MANY_THREADS;

const KINDS: [Kind; 4] = [Kind::Cholesky, Kind::Ldl(Symmetry::Symmetric), Kind::Ldl(Symmetry::Hermitian), Kind::Lu];

fn directly() -> Options {
    using(Method::Direct, Precond::None)
}

/// A grid with some long couplings. Unless it is definite, every third diagonal entry is zero.
fn test_problem<T: Scalar>(side: usize, kind: Kind, seed: u64) -> Arc<Csr<T>> {
    let (order, mut random) = (side * side, Random::new(seed));
    let mut triplets = Triplets::new(order, order).unwrap();
    for row in 0..order {
        let far = (row % 7 == 0).then_some(row * 31 % order);
        for col in [row + 1, row + side].into_iter().chain(far).filter(|&col| col < order && col != row) {
            let value: T = random.scalar();
            let mirrored = if kind == Kind::Lu { random.scalar() } else { value.conj_if(kind != KINDS[1]) };
            triplets.extend(0, [(row as i64, col as i64, value), (col as i64, row as i64, mirrored)]).unwrap();
        }
        let diagonal = if kind == Kind::Cholesky { 20.0 } else { [-1.0, 0.0, 2.0][row % 3] };
        triplets.push(row, row, T::from_real(Real::from_f64(diagonal))).unwrap();
    }
    Arc::new(triplets.assemble().unwrap().0)
}

fn factored<T: Scalar>(ctx: Ctx, matrix: &Arc<Csr<T>>, kind: Kind, guide: Guide) -> Direct<T> {
    let mut direct = Direct::analyse(ctx, matrix.clone(), kind, guide).unwrap();
    direct.factor(ctx, matrix.clone(), kind.least_pivot()).unwrap();
    direct
}

fn noise<T: Scalar>(len: usize) -> Vec<T> {
    let mut random = Random::new(1);
    (0..len).map(|_| random.scalar()).collect()
}

fn each_kind_and_form<T: Scalar>() {
    for (kind, side, guide) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, 1, Guide::Values), (kind, 6, Guide::Pattern), (kind, 33, Guide::Values)])
    {
        let (matrix, order) = (test_problem::<T>(side, kind, 3), side * side);
        let (direct, b, mut x) =
            (factored(ctx(), &matrix, kind, guide), noise::<T>(3 * order), vec![T::ZERO; 3 * order]);
        let transposed = matrix.transpose(ctx()).unwrap();
        let adjoint = transposed.map(ctx(), |_, _, value| value.conj()).unwrap();
        for (form, meant) in [(Form::Plain, &*matrix), (Form::Transposed, &transposed), (Form::Adjoint, &adjoint)] {
            direct.solve(ctx(), form, &mut x, &b, Goal { roundings: 2.0, most_steps: 5 }).unwrap();
            for (b, x) in b.chunks(order).zip(x.chunks(order)) {
                let error = meant.backward_error(ctx(), b, x);
                assert!(error < 8.0 * T::Real::EPSILON.to_f64(), "{kind:?} {form:?} of side {side}: {error:e}");
            }
        }
    }
}

#[test]
fn each_factorization_solves_each_form_of_its_matrix() {
    each_kind_and_form::<f32>();
    each_kind_and_form::<f64>();
    each_kind_and_form::<C32>();
    each_kind_and_form::<C64>();
}

#[test]
fn many_threads_repeat_their_bits() {
    for (kind, threads) in KINDS.into_iter().zip(MANY_THREADS) {
        let (ctx, matrix, b) =
            (contexts().last().unwrap().ctx().with_threads(threads), test_problem::<f64>(50, kind, 4), noise(2500));
        let [first, second] = [(); 2].map(|()| {
            let mut x = vec![0.0; b.len()];
            factored(ctx, &matrix, kind, Guide::Values)
                .solve(ctx, Form::Plain, &mut x, &b, Goal { roundings: 2.0, most_steps: 5 })
                .unwrap();
            x
        });
        assert!(first == second && matrix.backward_error(ctx, &b, &first) < 1e-15, "{kind:?}");
    }
}

#[test]
fn the_inertia_counts_the_eigenvalues_below_a_shift() {
    let line = |at: usize| 2.0 - 2.0 * (std::f64::consts::PI * (at + 1) as f64 / 21.0).cos();
    for shift in [0.3, 2.5, 4.01, 7.0] {
        let matrix =
            square::<f64>(20, [1.0; 4], false).map(ctx(), |row, col, value| value - shift * f64::from(row == col));
        let negative = (0..400).filter(|at| line(at / 20) + line(at % 20) < shift).count();
        let direct = factored(ctx(), &Arc::new(matrix.unwrap()), KINDS[1], Guide::Values);
        assert_eq!(direct.statistics().inertia, Some([400 - negative, negative]), "at {shift}");
    }
}

#[test]
fn matching_and_scaling_make_up_for_shuffled_rows_of_any_size() {
    let grid = square::<f64>(25, [2.0, 1.0, 1.5, 1.0], false);
    let rows = (0..625).flat_map(|row| {
        grid.iter_row(row * 101 % 625).map(move |(col, value)| (row, col, value * 10f64.powi(row as i32 % 17 - 8)))
    });
    let (matrix, wanted) = (assembled([625; 2], rows), random_vector(625, 5));
    let mut solver = solver(&matrix, directly());
    let (outcome, x) = solve(&mut solver, &times(&matrix, &wanted));
    assert_eq!(
        (outcome.error, solver.statistics().unwrap().perturbed_pivots, solver.is_singular(ctx())),
        (None, 0, Some(false))
    );
    assert!(x.iter().zip(wanted).all(|(x, wanted)| (x - wanted).abs() < 1e-12));
}

#[test]
fn a_singular_matrix_is_named_and_solved_if_it_can_be() {
    let neumann = square::<f64>(30, [1.0; 4], true);
    let no_second_column = from_rows(&[[1.0, 0.0, 2.0], [3.0, 0.0, 1.0], [0.0, 0.0, 5.0]]);
    for (matrix, options) in [(&neumann, directly()), (&neumann, Options::default()), (&no_second_column, directly())] {
        assert_solves(&mut solver(matrix, options), matrix, &times(matrix, &random_vector(matrix.rows(), 6)));
        let (outcome, x) = solve(&mut solver(matrix, options), &vec![1.0; matrix.rows()]);
        assert_eq!(outcome.error, Some(Error::Singular));
        assert!(relative_residual(matrix, &vec![1.0; x.len()], &x) <= 1.0 + 1e-12, "x is worse than zero");
    }
}

#[test]
fn cholesky_names_the_row_that_is_not_positive() {
    let matrix = Arc::new(from_rows(&[[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, -1.0]]));
    let mut direct = Direct::analyse(ctx(), matrix.clone(), Kind::Cholesky, Guide::Pattern).unwrap();
    assert_eq!(direct.factor(ctx(), matrix, 0.0), Err(Error::NotPositive(2)));
}

#[test]
fn every_method_solves_complex_systems() {
    let hermitian = test_problem::<C64>(15, Kind::Cholesky, 7);
    let general =
        hermitian.map(ctx(), |row, col, value| value * C64::new(1.0, if row <= col { 0.3 } else { -0.1 })).unwrap();
    for (matrix, is_hermitian) in [(hermitian, true), (Arc::new(general), false)] {
        let methods = Method::ITERATIVE.into_iter().filter(|method| is_hermitian || !method.needs_symmetry());
        for options in methods.flat_map(|method| Precond::ALL.map(|precond| using(method, precond))).chain([directly()])
        {
            let (b, mut x) = (noise::<C64>(225), vec![C64::ZERO; 225]);
            let outcome = Solver::new(ctx(), Source::Entries(matrix.clone()), options).unwrap().solve(
                ctx(),
                &b,
                &mut x,
                &mut |_, _| true,
            );
            let worst = (0..225).map(|row| (b[row] - matrix.view().row_times(row, &x)).norm()).fold(0.0, f64::max);
            assert!(outcome.error.is_none() && worst < 2e-7, "{options:?}: {:?} at {worst:e}", outcome.error);
        }
    }
}
