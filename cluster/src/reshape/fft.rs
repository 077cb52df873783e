//! A distributed FFT: local transforms along whole axes, with a reshape before each stage and after the last.

use std::rc::Rc;
use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{FftNum, FftPlanner};
use tenon::context::Ctx;
use tenon::matrix::{MatMut, Scalar};

use super::{Plan, require_same_extents};
use crate::error::Result;
use crate::host;
use crate::memory::{bytes_of, bytes_of_mut, try_zeros};
use crate::mpi::Comm;
use crate::planning::layout::{Layout, strides};
use crate::planning::stages::stages;

/// Strided lines are gathered this many at a time, so that whole cache lines are used.
const BUNDLE: usize = 16;
/// About how many elements a thread takes at once.
const PIECE: usize = 1 << 15;

/// An FFT of either precision. The input is read wholly before the output is written, so they may be one array.
pub trait Transform {
    fn comm(&self) -> &Comm;
    /// The bytes of this rank's input and output.
    fn bytes(&self) -> [usize; 2];
    fn load(&mut self, input: &[u8]);
    fn finish(&mut self, output: &mut [u8], is_backward: bool);
}

/// The transforms along one axis of a stage.
struct Pass<T> {
    /// Forward and backward.
    kernels: [Arc<dyn rustfft::Fft<T>>; 2],
    stride: usize,
}

pub struct Fft<T> {
    load: Plan,
    /// Each stage's passes, and the way to the next stage or to the output.
    stages: Vec<(Vec<Pass<T>>, Plan)>,
    /// The stages use them in turn.
    arrays: [Vec<Complex<T>>; 2],
}

impl<T: FftNum> Fft<T>
where
    Complex<T>: Scalar,
{
    pub fn new(comm: &Rc<Comm>, input: &Layout, output: &Layout) -> Result<Self> {
        require_same_extents(input, output)?;
        let route = stages(input, output, comm.size());
        let longest = |turn| route.iter().skip(turn).step_by(2).map(|stage| stage.layout.len_of(comm.rank())).max();
        let array = |turn| try_zeros(longest(turn).unwrap_or(0));
        let arrays = [array(0)?, array(1)?];
        let plan = |from, to| Plan::new(comm, from, to, size_of::<Complex<T>>());
        let mut planner = FftPlanner::new();
        let mut stages = Vec::new();
        for (number, stage) in route.iter().enumerate() {
            let lengths = stage.layout.lengths_of(comm.rank());
            let strides = strides(&lengths, stage.layout.order());
            let passes = stage.axes.iter().filter(|_| !lengths.contains(&0)).map(|&axis| Pass {
                kernels: [planner.plan_fft_forward(lengths[axis]), planner.plan_fft_inverse(lengths[axis])],
                stride: strides[axis],
            });
            let next = route.get(number + 1).map_or(output, |next| &next.layout);
            stages.push((passes.collect(), plan(&stage.layout, next)?));
        }
        Ok(Self { load: plan(input, &route[0].layout)?, stages, arrays })
    }
}

impl<T: FftNum> Transform for Fft<T>
where
    Complex<T>: Scalar,
{
    fn comm(&self) -> &Comm {
        self.load.comm()
    }

    fn bytes(&self) -> [usize; 2] {
        [self.load.bytes[0], self.stages[self.stages.len() - 1].1.bytes[1]]
    }

    fn load(&mut self, input: &[u8]) {
        self.load.run(input, bytes_of_mut(&mut self.arrays[0]));
    }

    fn finish(&mut self, output: &mut [u8], is_backward: bool) {
        let [mut current, mut spare] = self.arrays.each_mut();
        for (number, (passes, onward)) in self.stages.iter().enumerate() {
            let data = &mut current[..onward.bytes[0] / size_of::<Complex<T>>()];
            for pass in passes {
                let ctx = host::ctx().for_bytes(size_of_val(data));
                transform_lines(ctx, &*pass.kernels[usize::from(is_backward)], data, pass.stride);
            }
            let is_last = number + 1 == self.stages.len();
            onward.run(bytes_of(data), if is_last { output } else { bytes_of_mut(spare) });
            (current, spare) = (spare, current);
        }
    }
}

/// Transforms every line whose elements are `stride` apart.
fn transform_lines<T: FftNum>(ctx: Ctx, kernel: &dyn rustfft::Fft<T>, data: &mut [Complex<T>], stride: usize)
where
    Complex<T>: Scalar,
{
    let len = kernel.len();
    let lines_per_piece = (PIECE / len).max(1);
    if stride == 1 {
        return ctx.for_each(data.chunks_mut(lines_per_piece * len), |lines| kernel.process(lines));
    }
    let slabs = data.chunks_mut(stride * len).map(|slab| MatMut::from_columns(slab, stride, len, stride));
    ctx.for_each(slabs.flat_map(|slab| slab.row_chunks(lines_per_piece.next_multiple_of(BUNDLE))), |piece| {
        let mut gathered = vec![Complex::<T>::ZERO; BUNDLE.min(piece.rows()) * len];
        let mut scratch = vec![Complex::<T>::ZERO; kernel.get_inplace_scratch_len()];
        for mut bundle in piece.row_chunks(BUNDLE) {
            let (count, lines) = (bundle.rows(), &mut gathered[..bundle.rows() * len]);
            for place in 0..len {
                (0..count).for_each(|line| lines[line * len + place] = bundle[(line, place)]);
            }
            kernel.process_with_scratch(lines, &mut scratch);
            for place in 0..len {
                (0..count).for_each(|line| bundle[(line, place)] = lines[line * len + place]);
            }
        }
    });
}
