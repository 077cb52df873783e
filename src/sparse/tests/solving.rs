//! Systems that must be solved.

use std::cell::Cell;
use std::sync::{Barrier, Mutex};

use super::*;
use crate::sparse::{Alone, Error, Ilu0, Jacobi, Krylov, Operator, Phase, Preconditioner, Reduction, Stored, System};

const WIND: [f64; 4] = [2.0, 1.0, 1.5, 1.0];

fn every_combination<T: Real>() {
    let negative = square(19, [-1.0; 4], false);
    for (matrix, is_symmetric) in
        [(cube::<T>(8, Coefficients::Variable), true), (negative, true), (square(19, WIND, false), false)]
    {
        let b = random_vector(matrix.rows(), 1);
        for method in Method::ITERATIVE.into_iter().filter(|method| is_symmetric || !method.needs_symmetry()) {
            for (precond, scale) in Precond::ALL.into_iter().flat_map(|precond| [(precond, false), (precond, true)]) {
                assert_solves(&mut solver(&matrix, Options { scale, ..using(method, precond) }), &matrix, &b);
            }
        }
    }
}

#[test]
fn every_method_converges_with_every_preconditioner() {
    every_combination::<f32>();
    every_combination::<f64>();
}

#[test]
fn poisson_takes_the_known_number_of_iterations() {
    for (side, jacobi) in [(16, 24), (32, 47)] {
        let (matrix, b) = (cube(side, Coefficients::Constant), vec![1.0; side.pow(3)]);
        let count = |method, precond| assert_solves(&mut solver(&matrix, using(method, precond)), &matrix, &b);
        assert_eq!([count(Method::Cg, Precond::Jacobi), count(Method::PipelinedCg, Precond::Jacobi)], [jacobi; 2]);
        assert!(count(Method::Cg, Precond::Amg) <= 8);
    }
}

#[test]
fn exact_preconditioners_need_one_iteration() {
    let band = (0..90usize).flat_map(|row| (row.saturating_sub(2)..90.min(row + 2)).map(move |col| (row, col)));
    let band = assembled(
        [90; 2],
        band.map(|(row, col)| (row, col, if row == col { 5.0 } else { (row as f64 + 0.3 * col as f64).sin() })),
    );
    // A dense first row over a diagonal has no fill either.
    let arrow =
        assembled([90; 2], (0..90).flat_map(|row| [(row, row, 3.0), (0, row, 1.0), (89, 0, 0.01), (89, row, 0.1)]));
    // Each block of 8 has a zero diagonal, and the last one is short.
    let pairs = assembled([90; 2], (0..90).map(|row| (row, row ^ 1, 1.0 + row as f64)));
    for (matrix, precond) in
        [(&band, Precond::Ilu0), (&arrow, Precond::Ilu0), (&pairs, Precond::BlockJacobi), (&band, Precond::Amg)]
    {
        let b = random_vector::<f64>(90, 2);
        assert_eq!(assert_solves(&mut solver(matrix, using(Method::Gmres, precond)), matrix, &b), 1, "{precond:?}");
    }
}

#[test]
fn amg_copes_with_anisotropy_floating_parts_hubs_and_no_couplings() {
    let spokes = (1..3000).flat_map(|row| [(row, row, 3.0), (0, 0, 1.01), (0, row, -1.0), (row, 0, -1.0)]);
    let hub =
        assembled([3000; 2], spokes.chain((2..3000).flat_map(|row| [(row, row - 1, -1.0), (row - 1, row, -1.0)])));
    let diagonal = assembled([400; 2], (0..400).map(|row| (row, row, 1.0 + row as f64)));
    let anisotropic = square(70, [1.0, 1.0, 1e-3, 1e-3], false);
    for (matrix, most) in [(anisotropic, 12), (square(70, [1.0; 4], true), 12), (hub, 20), (diagonal, 1)] {
        let b = times(&matrix, &random_vector(matrix.rows(), 3));
        let mut solver = solver(&matrix, using(Method::Cg, Precond::Amg));
        let iterations = assert_solves(&mut solver, &matrix, &b);
        assert!(iterations <= most, "{iterations} iterations with {:?}", solver.levels());
    }
}

/// A long truss of triangles in the plane, held at one end, with its three rigid motions.
fn truss(length: usize, height: usize) -> (Csr<f64>, Vec<f64>) {
    let (nodes, mut entries) = (length * height, Vec::new());
    for (node, [dx, dy]) in (0..nodes).flat_map(|node| [[1, 0], [0, 1], [1, 1]].map(|bar| (node, bar))) {
        if node / height + dx < length && node % height + dy < height {
            let (other, [dx, dy]) = (node + dx * height + dy, [dx as f64, dy as f64]);
            let stretch = [(2 * node, -dx), (2 * node + 1, -dy), (2 * other, dx), (2 * other + 1, dy)];
            entries.extend(stretch.iter().flat_map(|&(row, a)| stretch.map(|(col, b)| (row, col, a * b))));
        }
    }
    entries.extend((0..2 * height).map(|row| (row, row, 1.0)));
    let motion = |kind: usize, row: usize| {
        [[1.0, 0.0], [0.0, 1.0], [-((row / 2 % height) as f64), (row / 2 / height) as f64]][kind][row % 2]
    };
    (assembled([2 * nodes; 2], entries), (0..6 * nodes).map(|at| motion(at / (2 * nodes), at % (2 * nodes))).collect())
}

#[test]
fn rigid_motions_make_amg_fast_on_a_truss() {
    let (matrix, motions) = truss(120, 14);
    let b = random_vector(matrix.rows(), 4);
    let plain = assert_solves(&mut solver(&matrix, using(Method::Cg, Precond::Amg)), &matrix, &b);
    // Repeating the vectors adds nothing, and must do no harm.
    for (copies, scale) in [(1, false), (1, true), (2, false)] {
        let mut informed = solver(&matrix, Options { block_size: Some(2), scale, ..Options::default() });
        informed.set_near_null(&motions.repeat(copies)).unwrap();
        let iterations = assert_solves(&mut informed, &matrix, &b);
        assert!(iterations <= 20 && 3 * iterations < plain, "{iterations} against {plain}");
    }
}

#[test]
fn the_automatic_choice_moves_on_until_something_works() {
    let shifted =
        square::<f64>(12, [1.0; 4], false).map(ctx(), |row, col, value| value - f64::from(row == col)).unwrap();
    let cycle = assembled([70; 2], (0..70).map(|row| (row, (row + 1) % 70, 1.0)));
    for (matrix, choice) in [
        (cube(8, Coefficients::Constant), (Method::Cg, Precond::Jacobi)),
        (square(130, [1.0; 4], false), (Method::Cg, Precond::Amg)),
        (square(19, WIND, false), (Method::Gmres, Precond::Ilu0)),
        (shifted, (Method::Direct, Precond::None)),
        (cycle, (Method::Direct, Precond::None)),
    ] {
        let mut solver = solver(&matrix, Options::default());
        let b = random_vector::<f64>(matrix.rows(), 5);
        let first = assert_solves(&mut solver, &matrix, &b);
        assert_eq!(solver.choice(), Some(choice));
        assert!(choice.1 != Precond::Amg || 10 * assert_solves(&mut solver, &matrix, &b) < first);
    }
}

#[test]
fn the_set_up_lasts_across_right_hand_sides_and_is_renewed_by_new_values() {
    let [old, new] = [Coefficients::Constant, Coefficients::Variable].map(|kind| cube::<f64>(12, kind));
    for precond in Precond::ALL {
        let mut kept = solver(&old, using(Method::Cg, precond));
        (1..3).for_each(|seed| _ = assert_solves(&mut kept, &old, &random_vector(1728, seed)));
        assert_eq!(kept.counters()[Phase::Setup].calls, 2);
        kept.update(ctx(), Source::Entries(Arc::new(new.clone()))).unwrap();
        let b = random_vector(1728, 3);
        let fresh = assert_solves(&mut solver(&new, using(Method::Cg, precond)), &new, &b);
        assert!(assert_solves(&mut kept, &new, &b).abs_diff(fresh) <= usize::from(precond == Precond::Amg));
        let other = Source::Entries(Arc::new(cube(11, Coefficients::Constant)));
        assert!(matches!(kept.update(ctx(), other), Err(Error::BadArgument(_))));
        assert_solves(&mut kept, &new, &b);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let (matrix, b) = (Arc::new(cube::<f64>(17, Coefficients::Variable)), random_vector(4913, 6));
    for options in Method::ITERATIVE.into_iter().zip([Precond::Amg, Precond::Jacobi, Precond::Ilu0, Precond::Jacobi]) {
        let results = [1, 3].map(|threads| {
            let (ctx, mut x) = (contexts().last().unwrap().ctx().with_threads(threads), vec![0.0; b.len()]);
            let mut solver = Solver::new(ctx, Source::Entries(matrix.clone()), using(options.0, options.1)).unwrap();
            (solver.solve(ctx, &b, &mut x, &mut |_, _| true), x)
        });
        assert!(results[0].0.error.is_none() && results[0] == results[1], "{options:?}");
    }
}

#[test]
fn sweeps_on_several_threads_give_the_bits_of_one() {
    let (matrix, b) = (Arc::new(square::<f64>(150, WIND, false)), random_vector(22_500, 6));
    for precond in [Precond::Ilu0, Precond::Amg] {
        let results = [1, 2, 16].map(|threads| {
            let (ctx, mut x) = (contexts().last().unwrap().ctx().with_threads(threads), vec![0.0; b.len()]);
            let options = Options { max_iterations: Some(4), ..using(Method::Gmres, precond) };
            (
                Solver::new(ctx, Source::Entries(matrix.clone()), options).unwrap().solve(
                    ctx,
                    &b,
                    &mut x,
                    &mut |_, _| true,
                ),
                x,
            )
        });
        assert!(
            results[0].0.relative_residual() < 1.0 && results.iter().all(|each| *each == results[0]),
            "{precond:?}"
        );
    }
}

#[test]
fn amg_solves_a_line_whose_ends_are_free() {
    for order in [2, 50, 301, 5000] {
        let links =
            (1..order).flat_map(|at| [(at, at, 1.0), (at - 1, at - 1, 1.0), (at, at - 1, -1.0), (at - 1, at, -1.0)]);
        let matrix = assembled([order; 2], links);
        let b = times(&matrix, &random_vector(order, 9));
        assert_solves(&mut solver(&matrix, using(Method::Cg, Precond::Amg)), &matrix, &b);
    }
}

#[test]
fn gmres_on_a_singular_system_returns_its_best_iterate() {
    let (matrix, b) = (square::<f64>(6, WIND, true), random_vector(36, 10));
    for precond in [Precond::None, Precond::Jacobi] {
        let (outcome, x) =
            solve(&mut solver(&matrix, Options { restart: Some(36), ..using(Method::Gmres, precond) }), &b);
        let (_, early) =
            solve(&mut solver(&matrix, Options { max_iterations: Some(12), ..using(Method::Gmres, precond) }), &b);
        assert!(
            outcome.error.is_some()
                && relative_residual(&matrix, &b, &x) <= relative_residual(&matrix, &b, &early) * (1.0 + 1e-9)
        );
    }
}

#[test]
fn rounding_in_the_residual_is_not_taken_for_convergence() {
    // 3 x rounds to 1, but misses it by 2⁻⁵⁴.
    let (matrix, mut x) = (from_rows(&[[3.0]]), [1.0 / 3.0]);
    for method in Method::ALL {
        let options = Options { tolerance: Some(1e-17), use_guess: true, ..using(method, Precond::None) };
        let outcome = solver(&matrix, options).solve(ctx(), &[1.0], &mut x, &mut |_, _| true);
        assert!(outcome.error.is_some() && outcome.relative_residual() >= 2f64.powi(-54), "{method}: {outcome:?}");
    }
}

/// Changes its scale from call to call.
struct Fickle(Ilu0<f64>, Cell<f64>);

impl Preconditioner<f64> for Fickle {
    fn apply(&self, ctx: Ctx, z: &mut [f64], r: &[f64]) {
        self.0.apply(ctx, z, r);
        self.1.set(self.1.get() + 1.0);
        z.iter_mut().for_each(|z| *z *= self.1.get());
    }

    fn varies(&self) -> bool {
        true
    }
}

#[test]
fn flexible_gmres_takes_a_preconditioner_that_changes() {
    let (matrix, b) = (square(19, WIND, false), random_vector(361, 7));
    let fixed = assert_solves(&mut solver(&matrix, using(Method::Gmres, Precond::Ilu0)), &matrix, &b);
    let products = Source::Products(Arc::new(Stored::new(ctx(), matrix.clone(), None).unwrap()), None);
    let mut flexible = Solver::new(ctx(), products, Options::default()).unwrap();
    assert!(assert_solves(&mut flexible, &matrix, &b) > fixed);
    flexible.set_preconditioner(Some(Box::new(Fickle(Ilu0::new(ctx(), &matrix).unwrap(), 0.0.into())))).unwrap();
    assert_eq!(assert_solves(&mut flexible, &matrix, &b), fixed);
}

/// One of three threads that stand for processes, with the rows of a matrix that start at `first`.
struct Process<'a> {
    rank: usize,
    rows: Csr<f64>,
    barrier: &'a Barrier,
    gathered: &'a Mutex<[Vec<f64>; 3]>,
}

impl Process<'_> {
    fn gather(&self, own: &[f64]) -> [Vec<f64>; 3] {
        self.gathered.lock().unwrap()[self.rank] = own.into();
        self.barrier.wait();
        let all = self.gathered.lock().unwrap().clone();
        self.barrier.wait();
        all
    }
}

impl Operator<f64> for Process<'_> {
    fn rows(&self) -> usize {
        self.rows.rows()
    }

    fn apply(&self, _: Ctx, y: &mut [f64], x: &[f64]) {
        y.copy_from_slice(&times(&self.rows, &self.gather(x).concat()));
    }
}

impl Reduction for Process<'_> {
    fn sum(&self, values: &mut [f64]) {
        let all = self.gather(values);
        values.iter_mut().enumerate().for_each(|(at, sum)| *sum = all.iter().map(|part| part[at]).sum());
    }
}

#[test]
fn processes_that_share_the_rows_iterate_as_one_does() {
    let (whole, b) = (Stored::new(ctx(), cube(6, Coefficients::Constant), None).unwrap(), random_vector(216, 8));
    for method in Method::ITERATIVE {
        let run = |operator: &dyn Operator<f64>, reduction: &dyn Reduction, b: &[f64]| {
            let system = System { operator, preconditioner: &Jacobi::identity(b.len()).unwrap(), reduction };
            let (settings, mut x) = (Options::default().settings::<f64>(method, 216), vec![0.0; b.len()]);
            (Krylov::default().solve(ctx(), settings, system, (b, &mut x), &mut |_, _| true).iterations(), x)
        };
        let (barrier, gathered, b) = (&Barrier::new(3), &Mutex::default(), &b);
        let parts = std::thread::scope(|scope| {
            let shares = [(0, 0..100), (1, 100..100), (2, 100..216)].map(|(rank, rows)| {
                scope.spawn(move || {
                    let own = poisson(ctx(), 6, rows.clone(), Coefficients::Constant).unwrap();
                    let process = Process { rank, rows: own, barrier, gathered };
                    run(&process, &process, &b[rows])
                })
            });
            shares.map(|thread| thread.join().unwrap())
        });
        assert_eq!(parts.each_ref().map(|part| part.0), [run(&whole, &Alone, b).0; 3], "{method}");
        assert!(relative_residual(whole.csr(), b, &parts.map(|part| part.1).concat()) <= 1e-8);
    }
}

#[test]
fn amg_takes_as_few_iterations_with_strong_convection() {
    for wind in [0.1, 2.0, 20.0] {
        let (matrix, b) = (square::<f64>(150, [1.0 + wind, 1.0, 1.0 + wind, 1.0], false), vec![1.0; 150 * 150]);
        let iterations = assert_solves(&mut solver(&matrix, using(Method::Gmres, Precond::Amg)), &matrix, &b);
        assert!(iterations <= 20, "{iterations} at {wind}");
    }
}

#[test]
fn a_slow_trial_gives_way_to_the_direct_solver_early_and_a_fast_one_does_not() {
    for (side, wind, method, iterations) in [(260, 0.01, Method::Direct, 30..35), (50, 0.1, Method::Gmres, 35..90)] {
        let matrix = square::<f64>(side, [1.0 + wind, 1.0, 1.0 + wind, 1.0], false);
        let mut solver = solver(&matrix, Options::default());
        let taken = assert_solves(&mut solver, &matrix, &vec![1.0; side * side]);
        assert!(iterations.contains(&taken) && solver.choice().unwrap().0 == method, "{taken} for {side}");
        assert_eq!(solver.reason().unwrap().contains("too slowly"), method == Method::Direct);
    }
}
