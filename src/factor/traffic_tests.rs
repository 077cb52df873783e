//! Counts the memory traffic and the serial work of the library's own plans, on machines that are only described.
//!
//! No cache is credited with keeping anything from one round or task to the next, so the bytes are upper bounds.
//! `cargo test --lib traffic -- --nocapture` prints the table of `docs/performance.md`.

use super::steps::Step;
use crate::blas::level3::Rounds;
use crate::context::{Context, Ctx};
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::matrix::Part;
use crate::tuning::{Block, Division, Plan, Problem, Profile, Routine};

const ORDER: usize = 16_000;
const BYTES: usize = size_of::<f64>();
const MIB: usize = 1 << 20;

/// Each with its number of physical cores.
fn machines() -> [(&'static str, usize, Topology); 4] {
    let machine = |cpus, sockets, cpus_per_core, l2, last_level, last_level_cpus| Topology {
        cpus,
        sockets,
        cpus_per_core,
        l2,
        last_level,
        last_level_cpus,
        ..Topology::MODEST
    };
    [
        ("2×64 cores in 16 L3 groups", 128, machine(128, 2, 1, MIB / 2, 32 * MIB, 8)),
        ("2×56 cores with SMT", 112, machine(224, 2, 2, 2 * MIB, 105 * MIB, 112)),
        ("8 fast and 16 slow cores", 24, machine(32, 1, 2, 2 * MIB, 36 * MIB, 32)),
        ("96 Arm cores", 96, machine(96, 1, 1, 2 * MIB, 36 * MIB, 96)),
    ]
}

#[derive(Default)]
struct Count {
    packed: usize,
    /// Into or out of a sub-team's cache.
    moved: usize,
    /// On one thread while the next panel waits.
    serial_flops: usize,
}

fn product(ctx: Ctx, order: usize) -> Count {
    let (plan, tile) = (ctx.plan::<f64>(Routine::Gemm, [order; 3]), ctx.isa().tile::<f64>());
    let problem = Problem { shape: [order; 3], scalar_bytes: BYTES, tile: [tile.rows, tile.cols] };
    let (division, mut count) = (Division::new(problem, Part::ALL, &plan, ctx.profile()), Count::default());
    assert_eq!(division.layers, 1);
    let plan = Plan { threads: plan.threads / division.teams, ..plan };
    division.cut(0, Block { c: (), rows: 0..order, cols: 0..order }, Part::ALL, &mut |block| {
        let (m, n) = (block.rows.len(), block.cols.len());
        let rounds = Rounds::new::<f64>(ctx, &plan, [m, n, order]);
        for width in (0..n).step_by(rounds.width).map(|first| rounds.width.min(n - first)) {
            let panel = Block { c: (), rows: 0..m, cols: 0..width };
            let blocks = rounds.blocks::<f64, _>(ctx.with_threads(plan.threads), panel, Part::ALL);
            let rows_of_a: usize = blocks.iter().map(|block| block.rows.len()).sum();
            count.packed += BYTES * order * (width + rows_of_a);
            count.moved += BYTES * (order * (width + m) + 2 * m * width * order.div_ceil(rounds.depth));
        }
    });
    count
}

fn factorization(ctx: Ctx, routine: Routine) -> Count {
    let (width, leaf) = (ctx.plan::<f64>(routine, [ORDER; 3]).panel, ctx.parameters().lu.leaf);
    let (blocks, is_lu, mut count) = (ORDER.div_ceil(width), routine == Routine::Getrf, Count::default());
    for step in Step::all(blocks, blocks) {
        let (panel, block) = step.operands();
        let (rows, cols) = (ORDER - if is_lu { panel } else { block } * width, width.min(ORDER - block * width));
        if panel == block {
            // Each level of the recursion may pass the whole panel between the groups of its sub-team.
            let levels = if is_lu { 1 + (width / leaf).ilog2() as usize } else { 1 };
            count.packed += BYTES * rows * cols;
            count.moved += BYTES * rows * cols * (2 * levels + 1);
            count.serial_flops += if is_lu { rows * cols * leaf } else { cols.pow(3) / 3 };
        } else {
            count.packed += BYTES * width * cols;
            // The block comes and goes, the panel comes, and each helper fetches the small operand.
            count.moved += BYTES * (2 * rows * cols + rows * width + step.width(ctx, blocks) * width * cols);
        }
    }
    // The interchanges to the left of the panels come last, in one pass.
    count.moved += usize::from(is_lu) * BYTES * ORDER * ORDER;
    count
}

#[test]
fn large_calls_move_under_a_byte_for_twenty_flops_and_little_is_serial() {
    for (name, cores, topology) in machines() {
        let context = Context::new(Isa::best(), Profile::derived(topology), cores);
        for routine in [Routine::Gemm, Routine::Getrf, Routine::Potrf] {
            let count = match routine {
                Routine::Gemm => product(context.ctx(), ORDER),
                _ => factorization(context.ctx(), routine),
            };
            let flops = routine.flops([ORDER; 3]);
            let (intensity, serial) = (flops / count.moved as f64, count.serial_flops as f64 / flops);
            let [packed, moved] = [count.packed, count.moved].map(|bytes| bytes as f64 / 1e9);
            println!(
                "| {name} | `d{}` | {packed:.1} | {moved:.0} | {intensity:.0} | {:.3}% |",
                routine.name(),
                100.0 * serial
            );
            assert!(intensity > 20.0 && serial < 0.1 / cores as f64, "{name}: {routine:?}");
        }
    }
}

#[test]
fn sub_teams_pack_each_operand_only_a_few_times() {
    let (_, cores, topology) = machines()[0];
    let (context, order) = (Context::new(Isa::best(), Profile::derived(topology), cores), 8000);
    // Sixteen groups in a square pack each operand four times, and A again for each further panel across.
    let copies = product(context.ctx(), order).packed as f64 / (BYTES * order * order) as f64;
    assert!((8.0..=12.0).contains(&copies), "{copies}");
}
