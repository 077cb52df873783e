//! FFTW 3's interface.

use std::ffi::{CString, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use tenon_fft::{Array, Axis, Float, Kind, Packing, Problem, RealKind};

use super::dense_strides;
use crate::constants::*;
use crate::handle::Marked;
use crate::host;
use crate::ints::Ints;

/// For plans yet to be made. Zero is no limit.
static THREAD_LIMIT: AtomicIsize = AtomicIsize::new(0);

pub type Plan<T> = Marked<Planned<T>>;

pub struct Planned<T> {
    problem: Problem,
    plans: [OnceLock<tenon_fft::Plan<T>>; 2],
    arrays: [Array<T>; 2],
    thread_limit: isize,
}

/// A length, and the strides of the input and the output in their own elements.
type Dimension = [isize; 3];

pub enum Shape {
    /// Each side has the lengths of the array that it lies in, unless it is dense, and then its stride and distance.
    Many { lens: Vec<isize>, count: isize, sides: [(Option<Vec<isize>>, isize, isize); 2] },
    /// The axes, and those of the batch.
    Guru([Vec<Dimension>; 2]),
}

/// # Safety
/// There must be `rank` lengths.
pub unsafe fn basic(rank: isize, lens: Ints) -> Option<Shape> {
    let dense = Ints::new(std::ptr::null::<i32>());
    // SAFETY: the caller's promise.
    unsafe { many([rank, 1, 1, 0, 1, 0], [lens, dense, dense]) }
}

/// # Safety
/// The arrays that are not null must have `rank` elements.
pub unsafe fn many(
    [rank, count, in_stride, in_distance, out_stride, out_distance]: [isize; 6],
    arrays: [Ints; 3],
) -> Option<Shape> {
    let rank = usize::try_from(rank).ok()?;
    // SAFETY: the caller's promise.
    let [lens, input, output] =
        arrays.map(|array| (rank == 0 || !array.is_null()).then(|| unsafe { array.to_vec(rank) }));
    Some(Shape::Many {
        lens: lens?,
        count,
        sides: [(input, in_stride, in_distance), (output, out_stride, out_distance)],
    })
}

/// # Safety
/// Each array must have three integers for each of its rank's axes.
pub unsafe fn guru(lists: [(c_int, Ints); 2]) -> Option<Shape> {
    // SAFETY: the caller's promise.
    unsafe { dimensions(lists.map(|(rank, ints)| (rank as isize, [ints, ints.skip(1), ints.skip(2)])), 3) }
}

/// # Safety
/// Each array must have its rank's elements.
pub unsafe fn guru_apart(lists: [(isize, [Ints; 3]); 2]) -> Option<Shape> {
    // SAFETY: the caller's promise.
    unsafe { dimensions(lists, 1) }
}

/// # Safety
/// Each array must have its rank's elements, `step` apart.
unsafe fn dimensions(lists: [(isize, [Ints; 3]); 2], step: usize) -> Option<Shape> {
    let [axes, batch] = lists.map(|(rank, fields)| {
        // SAFETY: the caller's promise.
        let dimension = |axis: usize| fields.map(|field| unsafe { field.get(axis * step) });
        (rank == 0 || (rank > 0 && !fields[0].is_null())).then(|| (0..rank as usize).map(dimension).collect())
    });
    Some(Shape::Guru([axes?, batch?]))
}

pub fn pair<T>(complex: *mut T) -> Array<T> {
    [complex, complex.wrapping_add(1)]
}

/// All of a plan but its shape.
pub struct Job<T> {
    /// None for a sign that is neither direction.
    kind: Option<Kind>,
    real_kinds: Option<Ints>,
    arrays: [Array<T>; 2],
    /// The real numbers in an element of each side.
    units: [isize; 2],
    is_by_columns: bool,
}

fn real_kind(code: isize, len: usize) -> Option<RealKind> {
    Some(match code as c_int {
        FFTW_R2HC => RealKind::Packing(Packing::HalfComplex),
        FFTW_HC2R => RealKind::Unpacking(Packing::HalfComplex),
        FFTW_DHT => RealKind::Hartley,
        FFTW_REDFT00 if len > 1 => RealKind::Cosine(1),
        FFTW_REDFT10 => RealKind::Cosine(2),
        FFTW_REDFT01 => RealKind::Cosine(3),
        FFTW_REDFT11 => RealKind::Cosine(4),
        FFTW_RODFT00 => RealKind::Sine(1),
        FFTW_RODFT10 => RealKind::Sine(2),
        FFTW_RODFT01 => RealKind::Sine(3),
        FFTW_RODFT11 => RealKind::Sine(4),
        _ => return None,
    })
}

impl<T: Float> Job<T> {
    fn new(kind: Kind, arrays: [Array<T>; 2], units: [isize; 2]) -> Self {
        Self { kind: Some(kind), real_kinds: None, arrays, units, is_by_columns: false }
    }

    pub fn dft(input: *mut T, output: *mut T, sign: impl TryInto<c_int>) -> Self {
        let kind = match sign.try_into() {
            Ok(FFTW_FORWARD) => Some(Kind::Forward),
            Ok(FFTW_BACKWARD) => Some(Kind::Backward),
            _ => None,
        };
        Self { kind, ..Self::new(Kind::Forward, [pair(input), pair(output)], [2, 2]) }
    }

    pub fn r2c(input: *mut T, output: *mut T) -> Self {
        Self::new(Kind::RealToComplex, [[input; 2], pair(output)], [1, 2])
    }

    pub fn c2r(input: *mut T, output: *mut T) -> Self {
        Self::new(Kind::ComplexToReal, [pair(input), [output; 2]], [2, 1])
    }

    pub fn r2r(input: *mut T, output: *mut T, kinds: Ints) -> Self {
        Self { real_kinds: Some(kinds), ..Self::new(Kind::RealToReal(Vec::new()), [[input; 2], [output; 2]], [1, 1]) }
    }

    pub fn split_dft(input: Array<T>, output: Array<T>) -> Self {
        Self::new(Kind::Forward, [input, output], [1, 1])
    }

    pub fn split_r2c(input: *mut T, output: Array<T>) -> Self {
        Self::new(Kind::RealToComplex, [[input; 2], output], [1, 1])
    }

    pub fn split_c2r(input: Array<T>, output: *mut T) -> Self {
        Self::new(Kind::ComplexToReal, [input, [output; 2]], [1, 1])
    }

    /// For Fortran, which lists the quickest axis first.
    pub fn by_columns(self) -> Self {
        Self { is_by_columns: true, ..self }
    }

    fn by_rows<X>(&self, mut list: Vec<X>) -> Vec<X> {
        if self.is_by_columns {
            list.reverse();
        }
        list
    }

    /// The axes, and those of the batch.
    fn dimensions(&self, shape: Shape) -> [Vec<Dimension>; 2] {
        let (lens, count, sides) = match shape {
            Shape::Guru([axes, batch]) => return [self.by_rows(axes), batch],
            Shape::Many { lens, count, sides } => (self.by_rows(lens), count, sides),
        };
        let [input, output] = [0, 1].map(|side| {
            let mut dense = lens.clone();
            if let Some(last) = dense.last_mut().filter(|_| self.units[0] != self.units[1]) {
                // In place, a real row is as long as its complex one.
                let half = *last / 2 + 1;
                *last = if self.units[side] == 2 {
                    half
                } else if is_in_place(self.arrays) {
                    2 * half
                } else {
                    *last
                };
            }
            dense_strides(&sides[side].0.clone().map_or(dense, |given| self.by_rows(given)), sides[side].1)
        });
        [
            (0..lens.len()).map(|axis| [lens[axis], input[axis], output[axis]]).collect(),
            vec![[count, sides[0].2, sides[1].2]],
        ]
    }

    /// # Safety
    /// A real-to-real job must have a kind for each axis.
    unsafe fn problem(&self, shape: Shape) -> Option<Problem> {
        let axis = |&[len, input, output]: &Dimension| {
            Some(Axis {
                len: len.try_into().ok()?,
                strides: [input.checked_mul(self.units[0])?, output.checked_mul(self.units[1])?],
            })
        };
        let [axes, batch] = self.dimensions(shape).map(|list| list.iter().map(axis).collect::<Option<Vec<_>>>());
        let (mut axes, mut kind) = (axes.filter(|axes| axes.iter().all(|axis| axis.len > 0))?, self.kind.clone()?);
        if let (Kind::RealToReal(kinds), Some(codes)) = (&mut kind, self.real_kinds) {
            // SAFETY: the caller's promise.
            let codes =
                (axes.is_empty() || !codes.is_null()).then(|| self.by_rows(unsafe { codes.to_vec(axes.len()) }))?;
            *kinds = codes.iter().zip(&axes).map(|(&code, axis)| real_kind(code, axis.len)).collect::<Option<_>>()?;
            kinds.resize(axes.len().max(1), RealKind::Hartley);
        }
        // Rank zero is a copy, as is a transform of length one.
        axes.resize(axes.len().max(1), Axis { len: 1, strides: self.units });
        Some(Problem { kind, axes, batch: batch?, scale: 1.0, is_in_place: is_in_place(self.arrays) })
    }

    /// No flag matters: planning measures nothing, any alignment will do, and the input is always preserved.
    ///
    /// # Safety
    /// The caller's promise.
    #[inline(never)]
    pub unsafe fn plan(self, shape: Option<Shape>, _flags: c_int) -> *mut Plan<T> {
        // SAFETY: the caller's promise.
        let Some(problem) = shape.and_then(|shape| unsafe { self.problem(shape) }) else { return null_mut() };
        let plans = Default::default();
        if super::planned(&plans, problem.is_in_place, || problem.clone()).is_err() {
            return null_mut();
        }
        Marked::create(Planned { problem, plans, arrays: self.arrays, thread_limit: THREAD_LIMIT.load(Relaxed) })
    }
}

fn is_in_place<T>([input, output]: [Array<T>; 2]) -> bool {
    input.iter().any(|part| output.contains(part))
}

pub fn limit_threads(threads: isize) {
    THREAD_LIMIT.store(threads.max(1), Relaxed);
}

/// # Safety
/// The caller's promise.
#[inline(never)]
pub unsafe fn execute<T: Float>(plan: *mut Plan<T>, arrays: Option<[Array<T>; 2]>) {
    // SAFETY: the caller's promise.
    let Some(own) = (unsafe { Marked::get(plan) }) else { host::stop("fftw_execute was given no valid plan") };
    let arrays = arrays.unwrap_or(own.arrays);
    let plan = super::planned(&own.plans, is_in_place(arrays), || own.problem.clone());
    // SAFETY: the caller's promise.
    if plan.and_then(|plan| unsafe { super::run(plan, own.thread_limit, arrays) }).is_err() {
        host::stop("there is not enough memory for fftw_execute");
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn destroy<T>(plan: *mut Plan<T>) {
    // SAFETY: the caller's promise.
    unsafe { Marked::destroy(plan) };
}

/// # Safety
/// The caller's promise.
pub unsafe fn describe<T>(plan: *mut Plan<T>) -> CString {
    // SAFETY: the caller's promise.
    CString::new(unsafe { Marked::get(plan) }.map_or("(null)".into(), |plan| format!("{:?}", plan.problem)))
        .unwrap_or_default()
}

/// # Safety
/// The caller's promise.
pub unsafe fn print<T>(plan: *mut Plan<T>, file: Option<*mut libc::FILE>) {
    // SAFETY: the caller's promise, and the text is a C string.
    unsafe {
        let text = describe(plan);
        file.map_or_else(|| libc::printf(c"%s".as_ptr(), text.as_ptr()), |file| libc::fputs(text.as_ptr(), file));
    }
}

/// The conventional count of operations: 5 n log₂ n, or half of that for real data.
///
/// # Safety
/// The caller's promise.
pub unsafe fn cost<T>(plan: *mut Plan<T>) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { Marked::get(plan) }.map_or(0.0, |Planned { problem, .. }| {
        let [len, count] =
            [&problem.axes, &problem.batch].map(|axes| axes.iter().map(|axis| axis.len as f64).product::<f64>());
        count * len * len.log2() * if matches!(problem.kind, Kind::Forward | Kind::Backward) { 5.0 } else { 2.5 }
    })
}

/// Divides that count as the radix-2 method would.
///
/// # Safety
/// The caller's promise.
pub unsafe fn flops<T>(plan: *mut Plan<T>, adds: *mut f64, products: *mut f64, fused: *mut f64) {
    // SAFETY: the caller's promise.
    unsafe { (*adds, *products, *fused) = (0.6 * cost(plan), 0.4 * cost(plan), 0.0) };
}

pub fn allocate(count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    count.checked_mul(size).map_or(null_mut(), |bytes| unsafe { libc::memalign(64, bytes) })
}
