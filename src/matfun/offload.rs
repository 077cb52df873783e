//! One device's block of columns of a polynomial.
//!
//! It holds one whole matrix, first X and then B, and its own columns of I, X, ..., Xˢ and of two partial results.
//! Every step is a gemm: laid side by side, the blocks of the powers are the columns of one tall matrix.

use std::ops::Range;
use std::slice::from_ref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::Boxing;
use crate::context::{Ctx, journal};
use crate::device::{Array, Body, Buffer, Device, Element, Fault, Form, Grid, Kernel, Layout, Rect, Tile};
use crate::dispatch::sharing::{Run, warn_once};
use crate::machine::team::Backoff;
use crate::matrix::{C64, MatMut, MatRef, Precision, Scalar};
use crate::tuning::{Routine, RoutineName};

/// One queue keeps the steps in order.
const LANE: usize = 0;

/// Deals the columns in the shares that the time model gives. Returns the cores and their columns, and the devices.
pub fn share_columns<'a, T: Scalar>(
    ctx: Ctx<'a>,
    n: usize,
    boxing: Boxing,
    body: Body<'a>,
) -> (Ctx<'a>, Range<usize>, Vec<Offload<'a>>) {
    let run = Run { name: RoutineName(T::PRECISION, Routine::Gemm), shape: [n; 3], calls: boxing.products() };
    let widest = |device: &dyn Device| Places::widest(T::PRECISION, n, boxing, device.description().free_bytes);
    let (devices, models): (Vec<_>, Vec<_>) =
        run.open(ctx, body).into_iter().filter(|(device, _)| widest(&**device) > 0).unzip();
    if devices.is_empty() {
        return (ctx, 0..n, Vec::new());
    }
    let split = run.split(ctx.profile(), ctx.threads(), &models.iter().collect::<Vec<_>>());
    let (mut offloads, mut taken) = (Vec::new(), 0);
    for (mut device, wanted) in devices.into_iter().zip(widths(n, &split.gpu_shares)) {
        let width = wanted.min(widest(&*device));
        let places = Places { precision: T::PRECISION, n, width, boxing };
        if width > 0 && device.reserve(places.bytes()).map_err(|fault| warn_once("a GPU", &fault)).is_ok() {
            offloads.push(Offload {
                device,
                places,
                cols: taken..taken + width,
                uploaded: 0.into(),
                running: 0,
                fault: OnceLock::new(),
            });
            taken += width;
        }
    }
    if offloads.is_empty() {
        return (ctx, 0..n, offloads);
    }
    let gpu_columns: Vec<_> = offloads.iter().map(|offload| offload.cols.len().to_string()).collect();
    let (size, own, gpu_columns) = (boxing.size, n - taken, gpu_columns.join(","));
    let question = (run.name, run.shape, ctx.threads());
    journal::note_tasks(question, format_args!("box={size} cpu_columns={own} gpu_columns={gpu_columns}"));
    (ctx.with_threads(split.cores), taken..n, offloads)
}

/// The whole numbers of columns that come nearest to the shares.
pub fn widths(n: usize, shares: &[f64]) -> Vec<usize> {
    let edge = |count: usize| ((n as f64 * shares[..count].iter().sum::<f64>()).round() as usize).min(n);
    (0..shares.len()).map(|index| edge(index + 1) - edge(index)).collect()
}

/// Where things lie in a device's memory: the whole matrix, the weights, the powers, the partial results.
#[derive(Clone, Copy)]
struct Places {
    precision: Precision,
    n: usize,
    width: usize,
    boxing: Boxing,
}

impl Places {
    /// The most columns that fit. The tall matrix must also have a height of 32 bits.
    fn widest(precision: Precision, n: usize, boxing: Boxing, free_bytes: usize) -> usize {
        let [fixed, one] = [0, 1].map(|width| Self { precision, n, width, boxing });
        let fitting = free_bytes.saturating_sub(fixed.bytes()) / (one.bytes() - fixed.bytes());
        fitting.min(i32::MAX as usize / one.tall(0, 1).layout.rows)
    }

    fn buffer(self, offset: usize, rows: usize, cols: usize) -> Buffer {
        Buffer { offset, layout: Layout { element: Element::Scalar(self.precision), rows, cols, triangle: None } }
    }

    fn whole(self) -> Buffer {
        self.buffer(0, self.n, self.n)
    }

    fn weights(self, boxes: Range<usize>) -> Buffer {
        let Buffer { offset, layout } =
            self.buffer(self.whole().layout.device_bytes(), self.boxing.size + 1, boxes.len());
        Buffer { offset: offset + boxes.start * layout.pitch(), layout }
    }

    /// Block k holds the columns of Xᵏ.
    fn block(self, index: usize) -> Buffer {
        let first = self.weights(self.boxing.boxes..self.boxing.boxes).offset;
        self.buffer(first + index * self.width * self.whole().layout.pitch(), self.n, self.width)
    }

    /// Some blocks as one column each, with their padding.
    fn tall(self, first: usize, count: usize) -> Buffer {
        let block = self.block(first);
        self.buffer(block.offset, block.layout.device_bytes() / self.precision.bytes(), count)
    }

    /// The block in which Horner's rule adds this box.
    fn partial(self, index: usize) -> usize {
        self.boxing.size + 1 + index % 2
    }

    fn bytes(self) -> usize {
        self.block(self.boxing.size + 3).offset
    }
}

/// After a fault it does nothing more, and the next fetch reports that.
pub struct Offload<'a> {
    device: Box<dyn Device + 'a>,
    places: Places,
    pub cols: Range<usize>,
    uploaded: AtomicU64,
    /// Kernels that have not been seen to finish.
    running: usize,
    fault: OnceLock<Fault>,
}

/// Queues the powers on every device. The devices' columns of `spare` are overwritten.
pub fn start_powers<T: Scalar>(ctx: Ctx, offloads: &mut [Offload], x: MatRef<T>, mut spare: MatMut<T>) {
    for offload @ Offload { places, cols, .. } in offloads.iter() {
        let mut identity = spare.col_range(cols.clone());
        identity.update(|row, col, _| if row == cols.start + col { T::ONE } else { T::ZERO });
        upload(ctx, from_ref(offload), identity.as_ref(), &|_| places.block(0));
        upload(ctx, from_ref(offload), x.col_range(cols.clone()), &|_| places.block(1));
    }
    upload(ctx, offloads, x, &Places::whole);
    for offload in offloads {
        let places = offload.places;
        (2..=places.boxing.size)
            .for_each(|k| offload.multiply([places.whole(), places.block(k - 1), places.block(k)], 0.0));
    }
}

/// Queues Horner's rule on every device. `b` takes the place of X, if it is needed and is not X.
pub fn start_horner<T: Scalar>(ctx: Ctx, offloads: &mut [Offload], b: Option<MatRef<T>>, weights: MatRef<T>) {
    upload(ctx, offloads, weights, &|places| places.weights(0..weights.cols()));
    b.into_iter().for_each(|b| upload(ctx, offloads, b, &Places::whole));
    for offload in offloads {
        let (places, Boxing { size, boxes }) = (offload.places, offload.places.boxing);
        for index in (0..boxes).rev() {
            let (sum, inner) = (places.partial(index), places.partial(index + 1));
            offload.multiply([places.tall(0, size + 1), places.weights(index..index + 1), places.tall(sum, 1)], 0.0);
            if index + 1 < boxes {
                offload.multiply([places.whole(), places.block(inner), places.block(sum)], 1.0);
            }
        }
    }
}

/// Each chunk goes to all the devices in turn, so that their links work at once and they start together.
fn upload<T: Scalar>(ctx: Ctx, offloads: &[Offload], from: MatRef<T>, to: &(dyn Fn(Places) -> Buffer + Sync)) {
    let Some(chunk_bytes) = offloads.iter().map(|offload| offload.device.description().chunk_bytes).min() else {
        return;
    };
    let tile = as_tile(Array::shared(from), to(offloads[0].places).layout);
    for_each_chunk(ctx, &tile, chunk_bytes, &|worker, part| {
        let loan = tile.lend_part(part, false);
        for offload in offloads {
            let fence = offload.attempt(|device| device.upload(worker, &loan, to(offload.places)));
            offload.uploaded.fetch_max(fence.unwrap_or(0), Relaxed);
        }
    });
}

impl Offload<'_> {
    /// Writes this device's columns of `b`, unless it has failed.
    pub fn fetch_highest_power<T: Scalar>(&mut self, ctx: Ctx, b: MatMut<T>) -> bool {
        self.download(ctx, self.places.block(self.places.boxing.size), b)
    }

    /// Writes this device's columns of `p`, unless it has failed.
    pub fn fetch_result<T: Scalar>(&mut self, ctx: Ctx, p: MatMut<T>) -> bool {
        self.download(ctx, self.places.block(self.places.partial(0)), p)
    }

    fn attempt<R>(&self, operation: impl FnOnce(&dyn Device) -> Result<R, Fault>) -> Option<R> {
        let outcome = self.fault.get().is_none().then(|| operation(&*self.device))?;
        outcome.map_err(|fault| warn_once(&self.device.description().name, self.fault.get_or_init(|| fault))).ok()
    }

    fn multiply(&mut self, operands: [Buffer; 3], beta: f64) {
        let kernel = Kernel::Gemm { a: Form::Plain, b: Form::Plain, alpha: C64::ONE, beta: beta.into() };
        self.running += 1;
        self.attempt(|device| device.launch(LANE, &kernel, &operands, self.uploaded.load(Relaxed)));
    }

    fn download<T: Scalar>(&mut self, ctx: Ctx, from: Buffer, mut to: MatMut<T>) -> bool {
        let mut backoff = Backoff::default();
        while self.running > 0
            && let Some(finished) = self.attempt(|device| device.collect(LANE))
        {
            self.running -= finished;
            backoff.pause();
        }
        let tile = as_tile(Array::exclusive(to.col_range(self.cols.clone())), from.layout);
        for_each_chunk(ctx, &tile, self.device.description().chunk_bytes, &|worker, part| {
            self.attempt(|device| device.download(worker, from, &mut tile.lend_part(part, true)));
        });
        self.fault.get().is_none()
    }
}

/// All the cores copy, since one cannot fill a link.
fn for_each_chunk(ctx: Ctx, tile: &Tile, chunk_bytes: usize, copy: &(dyn Fn(usize, Rect) + Sync)) {
    let (count, next) = (tile.layout().chunk_count(chunk_bytes), AtomicUsize::new(0));
    ctx.with_threads(ctx.threads().min(count)).together(|worker| {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count);
        claimed.for_each(|index| copy(worker, tile.layout().chunk(chunk_bytes, index)));
    });
}

fn as_tile(array: Option<Array<'_>>, Layout { element, rows, cols, triangle }: Layout) -> Tile<'_> {
    let grid = Grid { element, row_cuts: vec![0, rows], col_cuts: vec![0, cols], triangle };
    array.and_then(|array| array.into_tiles(&grid).next()).expect("the matrices are stored by columns")
}
