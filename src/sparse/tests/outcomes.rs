//! Edge cases, failures and what is reported about them.

use super::*;
use crate::sparse::{Error, Phase};

fn failure(matrix: &Csr<f64>, options: Options, b: &[f64]) -> Error {
    let (outcome, x) = solve(&mut solver(matrix, options), b);
    let (reported, residual) = (outcome.relative_residual(), relative_residual(matrix, b, &x));
    assert!(residual.is_nan() || (reported - residual).abs() <= 1e-6 * residual + 1e-14, "{reported} for {residual}");
    outcome.error.expect("the solve must fail")
}

#[test]
fn each_failure_has_its_own_error() {
    let (laplace, ones) = (square(19, [1.0; 4], false), vec![1.0; 361]);
    for method in Method::ITERATIVE {
        let plain = using(method, Precond::None);
        assert_eq!(failure(&laplace, Options { max_iterations: Some(7), ..plain }, &ones), Error::IterationLimit(7));
        assert_eq!(failure(&laplace, Options { tolerance: Some(1e-30), ..plain }, &ones), Error::Stagnation);
        assert_eq!(failure(&laplace, plain, &[f64::INFINITY; 361]), Error::NotFinite("right-hand side"));
    }
    for method in [Method::Cg, Method::PipelinedCg] {
        let plain = using(method, Precond::None);
        assert_eq!(failure(&from_rows(&[[1.0, 2.0], [2.0, 1.0]]), plain, &[1.0, 0.0]), Error::Indefinite("matrix"));
        let mixed = failure(&from_rows(&[[2.0, 0.0], [0.0, -1.0]]), using(method, Precond::Jacobi), &[1.0; 2]);
        assert!(matches!(mixed, Error::Indefinite(_)));
        let windy = square(19, [9.0, 0.1, 5.0, 0.1], false);
        assert_eq!(failure(&windy, Options { max_iterations: Some(300), ..plain }, &ones), Error::NotSymmetric);
    }
    let (turn, singular) = (from_rows(&[[0.0, 1.0], [-1.0, 0.0]]), from_rows(&[[1.0, 0.0], [0.0, 0.0]]));
    assert_eq!(failure(&turn, using(Method::Bicgstab, Precond::None), &[1.0, 2.0]), Error::Breakdown(Method::Bicgstab));
    assert_eq!(failure(&singular, using(Method::Gmres, Precond::None), &[0.0, 1.0]), Error::Breakdown(Method::Gmres));
    failure(&singular, Options::default(), &[1.0, 1.0]);
    failure(&square(19, [1.0; 4], true), Options { max_iterations: Some(900), ..Options::default() }, &ones);
}

#[test]
fn faults_of_the_matrix_name_their_row() {
    let with = |special: f64| {
        square::<f64>(19, [1.0; 4], false)
            .map(ctx(), |row, col, value| if [row, col] == [0, 0] { special } else { value })
    };
    let reversed = |matrix: Csr<f64>| matrix.map(ctx(), |row, col, _| matrix.get(360 - row, 360 - col)).unwrap();
    for precond in [Precond::Jacobi, Precond::Amg] {
        let error = failure(&reversed(with(0.0).unwrap()), using(Method::Gmres, precond), &[1.0; 361]);
        assert!(error == Error::ZeroDiagonal(360) && error.to_string().contains("row 361 (counting from 1)"));
    }
    assert_eq!(failure(&with(0.0).unwrap(), using(Method::Gmres, Precond::Ilu0), &[1.0; 361]), Error::ZeroDiagonal(0));
    for precond in [Precond::Ilu0, Precond::BlockJacobi] {
        let error = failure(&from_rows(&[[1.0; 2]; 2]), using(Method::Gmres, precond), &[1.0, 2.0]);
        assert_eq!(error, Error::ZeroPivot(1));
    }
    for special in [f64::NAN, f64::INFINITY] {
        let source = Source::Entries(Arc::new(reversed(with(special).unwrap())));
        assert_eq!(Solver::new(ctx(), source, Options::default()).err(), Some(Error::NotFiniteRow(360)));
    }
}

#[test]
fn a_zero_right_hand_side_gives_zero() {
    for matrix in [from_rows(&[[0.0, 1.0], [1.0, 0.0]]), from_rows::<0>(&[])] {
        for precond in Precond::ALL {
            let options = Options { use_guess: true, ..using(Method::Cg, precond) };
            let zeros = vec![0.0; matrix.rows()];
            assert_eq!(
                solve(&mut solver(&matrix, options), &zeros),
                (Outcome { error: None, history: vec![0.0] }, zeros)
            );
        }
    }
}

#[test]
fn extreme_scales_change_nothing() {
    let (matrix, b) = (square::<f64>(19, [1.0; 4], false), random_vector::<f64>(361, 1));
    for options in
        Method::ITERATIVE.into_iter().zip([Precond::Amg, Precond::Jacobi, Precond::Ilu0, Precond::BlockJacobi])
    {
        let count = |of_matrix: i32, of_b: i32| {
            let matrix = matrix.map(ctx(), |_, _, value| value * 2f64.powi(of_matrix)).unwrap();
            let b: Vec<_> = b.iter().map(|b| b * 2f64.powi(of_b)).collect();
            assert_solves(&mut solver(&matrix, using(options.0, options.1)), &matrix, &b)
        };
        assert_eq!(
            [count(0, 900), count(0, -900), count(700, 700), count(-700, -700)],
            [count(0, 0); 4],
            "{options:?}"
        );
    }
}

#[test]
fn a_guess_is_used_only_when_asked_for() {
    let matrix = square(5, [1.0; 4], false);
    let b = times(&matrix, &[1.0; 25]);
    let count =
        |use_guess| assert_solves(&mut solver(&matrix, Options { use_guess, ..Options::default() }), &matrix, &b);
    assert!(count(true) == 0 && count(false) > 0);
    let mut trusting = solver(&matrix, Options { use_guess: true, ..Options::default() });
    let outcome = trusting.solve(ctx(), &b, &mut [f64::NAN; 25], &mut |_, _| true);
    assert_eq!(outcome.error, Some(Error::NotFinite("matrix or the initial guess")));
}

#[test]
fn the_monitor_sees_the_history_and_can_stop_it() {
    let (matrix, b) = (cube::<f64>(8, Coefficients::Constant), random_vector(512, 2));
    for method in Method::ITERATIVE {
        let (mut solver, mut x, mut seen) = (solver(&matrix, using(method, Precond::Jacobi)), [0.0; 512], vec![1.0]);
        let outcome = solver.solve(ctx(), &b, &mut x, &mut |iteration, residual| {
            assert_eq!(iteration, seen.len());
            seen.push(residual);
            iteration < 4
        });
        assert_eq!((outcome.iterations(), &outcome.history[..4]), (4, &seen[..4]));
        assert!((relative_residual(&matrix, &b, &x) / seen[4] - 1.0).abs() < 1e-9, "{method}");
        assert_eq!(outcome.error, Some(Error::Stopped));
    }
}

#[test]
fn the_counters_count_each_product() {
    let matrix = cube::<f64>(8, Coefficients::Constant);
    let mut solver = solver(&matrix, Options { pin_threads: true, ..using(Method::Cg, Precond::Ilu0) });
    let iterations = assert_solves(&mut solver, &matrix, &[1.0; 512]);
    let (products, preconditioner) = (solver.counters()[Phase::Product], solver.counters()[Phase::Preconditioner]);
    // Two more give the true residual, at the start and at the end.
    assert_eq!([products.calls, preconditioner.calls], [iterations as i64 + 2, iterations as i64]);
    assert_eq!(products.flops as usize, (iterations + 2) * 2 * matrix.entries() + (2 * iterations + 2) * 512);
    assert!(Phase::ALL.iter().all(|&phase| solver.counters()[phase].seconds > 0.0));
}
