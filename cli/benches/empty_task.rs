//! What the runtime costs per task: submission, dependencies, scheduling and the loans of three operands.

use std::time::Instant;

use tenon::context::Context;
use tenon::device::Array;
use tenon::flow::{Call, Tiling};
use tenon::matrix::{Matrix, Precision};
use tenon::runtime::{Devices, Setup, execute};
use tenon::tuning::{Policy, Routine, RoutineName};
use tenon_command::median;

/// Cholesky on this many tiles across has 45,760 tasks.
const TILES: usize = 64;
const RUNS: usize = 15;

fn main() {
    let (context, _) = Context::from_environment();
    let (ctx, mut matrix, mut infos) = (context.ctx(), Matrix::<f64>::zeros(TILES, TILES), [0; TILES]);
    let call = Call::typical(RoutineName(Precision::D, Routine::Potrf), [TILES; 3]).expect("potrf has a program");
    let mut nanoseconds = |policy, cores| {
        let start = Instant::now();
        let program = call.program(Tiling { tile: 1, inner: 1, resident: usize::MAX, has_strips: false });
        let tiles =
            program.tiles([Array::indices(&mut infos)].into_iter().chain(Array::exclusive(matrix.as_mut())).collect());
        let setup = Setup { policy, cores, core_model: &ctx.profile().tasks.core, record_spans: false };
        let report = execute(ctx, &program.graph, &tiles, setup, Devices::default(), &|_, _| Ok(()));
        drop((tiles, program));
        start.elapsed().as_nanos() / report.core_tasks as u128
    };
    println!("Nanoseconds per empty task, median of {RUNS} graphs\npolicy   1 core  {} cores", ctx.threads());
    for policy in Policy::ALL {
        let [alone, together] =
            [1, ctx.threads()].map(|cores| median([(); RUNS].map(|()| nanoseconds(policy, cores) as f64)));
        println!("{policy:<6} {alone:>8} {together:>8}");
    }
}
