//! Kernels on data that is already on the GPU, with no runtime in between.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context as _, Result};
use tenon::context::Ctx;
use tenon::device::cuda::{Direction, Gpu, Session};
use tenon::device::{Array, Buffer, Device, Element, Factor, Fault, Fence, Form, Grid, Kernel, Layout, Tile, Window};
use tenon::matrix::{C32, C64, Diag, Precision, Scalar, Side, Symmetry, Uplo};
use tenon::tuning::{Cost, GpuModel, Link, Processor, Routine, RoutineName, Shape};

use crate::random::random;

/// The model's kernels are timed on tiles of these sizes, and its panels on columns this many tiles high.
const MODEL_TILES: [usize; 2] = [512, 2048];
const PANEL_TILES: usize = 8;
const MODEL_RUNS: usize = 7;

fn open(gpu: &'static Gpu) -> Result<Session> {
    gpu.open(usize::MAX).context("the GPU cannot be used")
}

pub fn name(gpu: &'static Gpu) -> Result<String> {
    Ok(open(gpu)?.description().name.clone())
}

/// The kernel that is a whole call of a routine, in its plainest variant.
pub fn whole_kernel(routine: Routine) -> Kernel {
    let (form, uplo, alpha, beta) = (Form::Plain, Uplo::Lower, C64::ONE, C64::ZERO);
    let factor = Factor { side: Side::Left, uplo, form, diag: Diag::NonUnit };
    match routine {
        Routine::Gemm => Kernel::Gemm { a: form, b: form, alpha, beta, triangle: None },
        Routine::Syrk => Kernel::RankK { symmetry: Symmetry::Hermitian, uplo, a: form, alpha, beta },
        Routine::Trsm => Kernel::Trsm { factor, alpha },
        Routine::Trmm => Kernel::Trmm { factor, alpha },
        Routine::Potrf => Kernel::Potrf { uplo },
        Routine::Getrf => Kernel::LuPanel,
        Routine::Geqrf => Kernel::QrPanel,
    }
}

/// Median times of the one cuBLAS or cuSOLVER call that does all of a routine.
pub struct Plain {
    pub resident_seconds: f64,
    /// With the inputs copied in from pageable memory and the result copied out, but without any allocation.
    pub baseline_seconds: f64,
}

pub fn plain_call(
    ctx: Ctx,
    gpu: &'static Gpu,
    RoutineName(precision, routine): RoutineName,
    [m, n, k]: Shape,
    runs: usize,
) -> Result<Plain> {
    let (scalars, kernel) = (|size| layout(Element::Scalar(precision), size), whole_kernel(routine));
    // The operands, and which of them the call reads.
    let (layouts, inputs) = match routine {
        Routine::Gemm => (vec![scalars((m, k)), scalars((k, n)), scalars((m, n))], 0..2),
        Routine::Syrk => (vec![scalars((m, k)), scalars((m, n))], 0..1),
        Routine::Trsm | Routine::Trmm => (vec![scalars((k, k)), scalars((m, n))], 0..2),
        Routine::Potrf | Routine::Getrf => (vec![layout(Element::Index, (k, 1)), scalars((m, n))], 1..2),
        Routine::Geqrf => (vec![scalars((1, k)), scalars((m, n))], 1..2),
    };
    let dominant = matches!(routine, Routine::Trsm | Routine::Potrf).then_some(inputs.start);
    let bench = Bench::new(ctx, open(gpu)?, &layouts, dominant.as_slice(), &[kernel])?;
    let (session, result) = (&bench.session, bench.buffers[layouts.len() - 1]);
    let fetch = |&buffer: &Buffer| {
        let mut bytes = vec![0; buffer.layout.device_bytes()];
        session.copy_plainly(Direction::ToHost, &mut bytes, buffer).map(|()| (buffer, bytes))
    };
    let (mut inputs, mut output) =
        (bench.buffers[inputs].iter().map(fetch).collect::<Result<Vec<_>, _>>()?, fetch(&result)?.1);
    let (operands, mut times) =
        (Vec::from_iter(bench.buffers.iter().map(|buffer| buffer.whole())), [Vec::new(), Vec::new()]);
    for _ in 0..=runs {
        let start = Instant::now();
        inputs.iter_mut().try_for_each(|(buffer, bytes)| session.copy_plainly(Direction::ToDevice, bytes, *buffer))?;
        times[0].push(bench.batch_seconds(&kernel, &operands, 1)?);
        session.copy_plainly(Direction::ToHost, &mut output, result)?;
        times[1].push(start.elapsed().as_secs_f64());
    }
    let [resident_seconds, baseline_seconds] = times.map(warm_median);
    Ok(Plain { resident_seconds, baseline_seconds })
}

/// The first of several times is left out, as a warm-up.
pub fn warm_median(times: Vec<f64>) -> f64 {
    tenon_command::median(times[usize::from(times.len() > 1)..].iter().copied())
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
    fn new(ctx: Ctx, mut session: Session, layouts: &[Layout], dominant: &[usize], kernels: &[Kernel]) -> Result<Self> {
        kernels.iter().try_for_each(|kernel| session.prepare(kernel))?;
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
                fill[precision as usize](&mut bench, ctx, buffer, dominant.contains(&index))?;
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
                    let window = Window { buffer, part: loan.part().clone() };
                    self.session.download(worker, &window, &mut |bytes| loan.scatter(bytes)).map(|()| 0)
                }
            });
        });
        outcomes.into_iter().try_fold(0, |latest, fence| Ok(latest.max(fence?)))
    }

    /// The time of a kernel when `batch` of them are queued at once.
    fn batch_seconds(&self, kernel: &Kernel, operands: &[Window], batch: usize) -> Result<f64> {
        let (start, mut finished) = (Instant::now(), 0);
        (0..batch).try_for_each(|_| self.session.launch(1, kernel, operands, self.uploaded))?;
        while finished < batch {
            finished += self.session.collect(1)?;
        }
        Ok(start.elapsed().as_secs_f64() / batch as f64)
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
    let layouts = [square, square, square, column, column, factors, layout(Element::Index, (tile, 1)), square];
    let gemm = Kernel::Gemm { a: Form::Plain, b: Form::Plain, alpha: C64::ONE, beta: C64::ONE, triangle: None };
    let cases: [(Kernel, &[usize]); 8] = [
        (gemm, &[0, 1, 2]),
        (whole_kernel(Routine::Syrk), &[1, 2]),
        (whole_kernel(Routine::Trsm), &[0, 1]),
        // The factor of a matrix near the identity is another.
        (whole_kernel(Routine::Potrf), &[6, 7]),
        (Kernel::QrPanel, &[5, 3]),
        (Kernel::QrUpdate { side: Side::Left, adjoint: true }, &[5, 3, 4]),
        (Kernel::LuPanel, &[6, 4]),
        (Kernel::LuUpdate, &[6, 4, 3]),
    ];
    let bench = Bench::new(ctx, open(gpu)?, &layouts, &[0, 7], &cases.map(|(kernel, _)| kernel))?;
    let time = |(kernel, indices): (Kernel, &[usize])| {
        let flops = kernel.flops(|at| layouts[indices[at]], layouts[indices[indices.len() - 1]]);
        let operands: Vec<_> = indices.iter().map(|&index| bench.buffers[index].whole()).collect();
        let times =
            (0..=MODEL_RUNS).map(|_| bench.batch_seconds(&kernel, &operands, if kernel.is_critical() { 1 } else { 8 }));
        Ok((kernel, flops, warm_median(times.collect::<Result<_>>()?)))
    };
    cases.into_iter().map(time).collect()
}

/// The link's rates are those that all the cores together reach, so they are lower bounds.
fn link(ctx: Ctx, gpu: &'static Gpu) -> Result<Link> {
    let layout = layout(Element::Scalar(Precision::D), (4 * MODEL_TILES[1], 4 * MODEL_TILES[1]));
    let bench = Bench::new(ctx, open(gpu)?, &[layout], &[], &[])?;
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
