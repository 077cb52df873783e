//! Kernels on data that is already on the GPU, with no runtime in between.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context as _, Result};
use tenon::context::Ctx;
use tenon::device::cuda::{Gpu, Session};
use tenon::device::{Array, Buffer, Device, Element, Fault, Fence, Form, Grid, Kernel, Layout, Tile};
use tenon::flow::Call;
use tenon::matrix::{C32, C64, Precision, Scalar};
use tenon::tuning::{Cost, GpuModel, Link, Processor, Routine, RoutineName};

use crate::random::random;

/// The model's kernels are timed on tiles of these sizes, and its panels on columns this many tiles high.
const MODEL_TILES: [usize; 2] = [512, 2048];
const PANEL_TILES: usize = 8;
const MODEL_RUNS: usize = 7;

fn open(gpu: &'static Gpu, with_solver: bool) -> Result<Session> {
    gpu.open(usize::MAX, with_solver).context("the GPU cannot be used")?.context("the GPU is in use")
}

pub fn name(gpu: &'static Gpu) -> Result<String> {
    Ok(open(gpu, false)?.description().name.clone())
}

/// The median time of the one cuBLAS call that does all of `call`, if there is one. `inputs` are the sizes of A and B.
pub fn routine_seconds(
    ctx: Ctx,
    gpu: &'static Gpu,
    call: Call,
    inputs: [(usize, usize); 2],
    runs: usize,
) -> Result<Option<f64>> {
    if !matches!(call.name.1, Routine::Gemm | Routine::Syrk | Routine::Trsm) {
        return Ok(None);
    }
    let sizes = inputs.into_iter().filter(|&(rows, _)| rows > 0).chain([(call.shape[0], call.shape[1])]);
    let layouts: Vec<_> = sizes.map(|size| layout(Element::Scalar(call.name.0), size)).collect();
    let bench = Bench::new(ctx, open(gpu, false)?, &layouts, call.name.1 == Routine::Trsm)?;
    bench.seconds(&call.kernel, &bench.buffers, runs, 1).map(Some)
}

fn layout(element: Element, (rows, cols): (usize, usize)) -> Layout {
    Layout { element, rows, cols, triangle: None }
}

/// Random operands on the GPU.
struct Bench {
    session: Session,
    buffers: Vec<Buffer>,
    uploaded: Fence,
}

impl Bench {
    fn new(ctx: Ctx, mut session: Session, layouts: &[Layout], is_first_dominant: bool) -> Result<Self> {
        let mut bytes = 0;
        let place = |&layout: &Layout| {
            let offset = bytes;
            bytes += layout.device_bytes().next_multiple_of(256);
            Buffer { offset, layout }
        };
        let buffers: Vec<_> = layouts.iter().map(place).collect();
        session.reserve(bytes).context("the matrices do not fit the GPU")?;
        let mut bench = Self { session, buffers: buffers.clone(), uploaded: 0 };
        for (index, buffer) in buffers.into_iter().enumerate() {
            if let Element::Scalar(precision) = buffer.layout.element {
                let fill = [Self::fill::<f32>, Self::fill::<f64>, Self::fill::<C32>, Self::fill::<C64>];
                fill[precision as usize](&mut bench, ctx, buffer, is_first_dominant && index == 0)?;
            }
        }
        Ok(bench)
    }

    fn fill<T: Scalar>(&mut self, ctx: Ctx, buffer: Buffer, is_dominant: bool) -> Result<()> {
        let mut matrix = random::<T>(ctx, (buffer.layout.rows, buffer.layout.cols), buffer.offset as u64, is_dominant);
        self.uploaded = self.copy(ctx, &whole(Array::exclusive(matrix.as_mut()), buffer.layout)?, buffer, true)?;
        Ok(())
    }

    /// Copies a tile on all the cores.
    fn copy(&self, ctx: Ctx, tile: &Tile, buffer: Buffer, is_upload: bool) -> Result<Fence, Fault> {
        let (chunk_bytes, next) = (self.session.description().chunk_bytes, AtomicUsize::new(0));
        let mut outcomes = vec![Ok(0); ctx.threads()];
        ctx.for_each(outcomes.iter_mut().enumerate(), |(worker, outcome)| {
            let count = buffer.layout.chunk_count(chunk_bytes);
            let mut chunks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count);
            *outcome = chunks.try_fold(0, |_, index| {
                let mut loan = tile.lend_part(buffer.layout.chunk(chunk_bytes, index), !is_upload);
                if is_upload {
                    self.session.upload(worker, &loan, buffer)
                } else {
                    self.session.download(worker, buffer, &mut loan).map(|()| 0)
                }
            });
        });
        outcomes.into_iter().try_fold(0, |latest, fence| Ok(latest.max(fence?)))
    }

    /// The median time of a kernel when `batch` of them are queued at once, after one batch to warm up.
    fn seconds(&self, kernel: &Kernel, operands: &[Buffer], runs: usize, batch: usize) -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..=runs {
            let (start, mut finished) = (Instant::now(), 0);
            (0..batch).try_for_each(|_| self.session.launch(1, kernel, operands, self.uploaded))?;
            while finished < batch {
                finished += self.session.collect(1)?;
            }
            times.push(start.elapsed().as_secs_f64() / batch as f64);
        }
        times[1..].sort_by(f64::total_cmp);
        Ok(times[1 + runs / 2])
    }
}

fn whole(array: Option<Array>, Layout { element, rows, cols, triangle }: Layout) -> Result<Tile> {
    let grid = Grid { element, row_cuts: vec![0, rows], col_cuts: vec![0, cols], triangle };
    array.and_then(|array| array.into_tiles(&grid).next()).context("a matrix is one tile")
}

/// Fits each kernel's latency and speed to its times on small and large tiles.
pub fn model(ctx: Ctx, gpu: &'static Gpu) -> Result<GpuModel> {
    let [small, large] = MODEL_TILES.map(|tile| kernel_times(ctx, gpu, Precision::D, tile));
    let (small, large, single) = (small?, large?, kernel_times(ctx, gpu, Precision::S, MODEL_TILES[1])?);
    let fit = |(&(kernel, few, short), &(_, many, long)): (&(Kernel, f64, f64), &(Kernel, f64, f64))| {
        let latency = (short - few * (long - short) / (many - few)).clamp(0.0, short.min(long / 2.0));
        (kernel.kind(), Cost::new((1e-9 * many / (long - latency)).ceil(), (1e6 * latency).round()))
    };
    let mut costs = small.iter().zip(&large).map(fit);
    let (default, single_speedup) = (costs.next().context("gemm comes first")?.1, tenths(large[0].2 / single[0].2));
    let processor = Processor { single_speedup, default, kernels: costs.collect() };
    Ok(GpuModel { name: name(gpu)?, link: link(ctx, gpu)?, processor })
}

/// Each portable kernel with its flops and seconds, gemm first.
fn kernel_times(ctx: Ctx, gpu: &'static Gpu, precision: Precision, tile: usize) -> Result<Vec<(Kernel, f64, f64)>> {
    let scalars = |size| layout(Element::Scalar(precision), size);
    let (square, column, factors) =
        (scalars((tile, tile)), scalars((PANEL_TILES * tile, tile)), scalars((tile.min(512), tile)));
    let layouts = [square, square, square, column, column, factors, layout(Element::Pivot, (tile, 1))];
    let bench = Bench::new(ctx, open(gpu, true)?, &layouts, true)?;
    let typical = |routine| {
        Call::typical(RoutineName(precision, routine), [tile; 3]).map(|call| call.kernel).context("a routine")
    };
    let gemm = Kernel::Gemm { a: Form::Plain, b: Form::Plain, alpha: C64::ONE, beta: C64::ONE };
    let cases: [(Kernel, &[usize]); 7] = [
        (gemm, &[0, 1, 2]),
        (typical(Routine::Syrk)?, &[1, 2]),
        (typical(Routine::Trsm)?, &[0, 1]),
        (Kernel::QrPanel { top: 0 }, &[5, 3]),
        (Kernel::QrUpdate { top: 0 }, &[5, 3, 4]),
        (Kernel::LuPanel { top: 0 }, &[6, 4]),
        (Kernel::LuUpdate { top: 0 }, &[6, 4, 3]),
    ];
    let time = |(kernel, operands): (Kernel, &[usize])| {
        let operands: Vec<_> = operands.iter().map(|&index| bench.buffers[index]).collect();
        let flops = kernel.flops(operands[0].layout, operands[operands.len() - 1].layout);
        Ok((kernel, flops, bench.seconds(&kernel, &operands, MODEL_RUNS, if kernel.is_critical() { 1 } else { 8 })?))
    };
    cases.into_iter().map(time).collect()
}

/// The link's rates are those that all the cores together reach, so they are lower bounds.
fn link(ctx: Ctx, gpu: &'static Gpu) -> Result<Link> {
    let layout = layout(Element::Scalar(Precision::D), (4 * MODEL_TILES[1], 4 * MODEL_TILES[1]));
    let bench = Bench::new(ctx, open(gpu, false)?, &[layout], false)?;
    let mut matrix = random::<f64>(ctx, (layout.rows, layout.cols), 0, false);
    let tile = whole(Array::exclusive(matrix.as_mut()), layout)?;
    let rate = |ctx: Ctx, is_upload| {
        let run = |_| {
            let start = Instant::now();
            bench
                .copy(ctx, &tile, bench.buffers[0], is_upload)
                .map(|_| tenths(1e-9 * layout.bytes() as f64 / start.elapsed().as_secs_f64()))
        };
        (0..3).map(run).try_fold(0.1, |best: f64, rate| rate.map(|rate| best.max(rate)))
    };
    let (upload_gb_per_s, download_gb_per_s) = (rate(ctx, true)?, rate(ctx, false)?);
    Ok(Link { upload_gb_per_s, download_gb_per_s, staging_gb_per_s: rate(ctx.sequential(), true)?, ..Link::TYPICAL })
}

fn tenths(value: f64) -> f64 {
    (10.0 * value).round().max(1.0) / 10.0
}
