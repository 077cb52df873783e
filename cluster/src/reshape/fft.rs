//! A distributed FFT: local transforms along whole axes, with a reshape before each stage and after the last.

use std::rc::Rc;

use num_complex::Complex;
use tenon::machine::scratch;
use tenon::matrix::Scalar;
use tenon_fft::{Axis, Float, Kind, Problem, Team};

use super::{Plan, require_same_extents};
use crate::error::{Error, Result, SYSTEM};
use crate::host;
use crate::memory::{bytes_of, bytes_of_mut, try_zeros};
use crate::mpi::Comm;
use crate::planning::layout::{Layout, strides};
use crate::planning::stages::stages;

/// An FFT of either precision. The input is read wholly before the output is written, so they may be one array.
pub trait Transform {
    fn comm(&self) -> &Comm;
    /// The bytes of this rank's input and output.
    fn bytes(&self) -> [usize; 2];
    fn load(&mut self, input: &[u8]);
    fn finish(&mut self, output: &mut [u8], is_backward: bool);
}

pub struct Fft<T> {
    load: Plan,
    /// Each stage's transforms, forward and backward, and the way to the next stage or to the output.
    stages: Vec<(Vec<tenon_fft::Plan<T>>, Plan)>,
    /// The stages use them in turn.
    arrays: [Vec<Complex<T>>; 2],
}

impl<T: Float> Fft<T>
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
        let mut stages = Vec::new();
        for (number, stage) in route.iter().enumerate() {
            let lengths = stage.layout.lengths_of(comm.rank());
            let strides = strides(&lengths, stage.layout.order());
            let axes = |is_transformed: bool| {
                let chosen = (0..lengths.len()).filter(|axis| stage.axes.contains(axis) == is_transformed);
                chosen.map(|axis| Axis { len: lengths[axis], strides: [2 * strides[axis] as isize; 2] }).collect()
            };
            let local = |kind| {
                tenon_fft::Plan::new(&Problem {
                    kind,
                    axes: axes(true),
                    batch: axes(false),
                    scale: 1.0,
                    is_in_place: true,
                })
            };
            let kinds = [Kind::Forward, Kind::Backward].into_iter().filter(|_| !stage.axes.is_empty());
            let transforms = kinds
                .map(local)
                .collect::<std::result::Result<_, _>>()
                .map_err(|_| Error::new(SYSTEM, format_args!("there is no memory for the plan of a transform")))?;
            let next = route.get(number + 1).map_or(output, |next| &next.layout);
            stages.push((transforms, plan(&stage.layout, next)?));
        }
        Ok(Self { load: plan(input, &route[0].layout)?, stages, arrays })
    }
}

impl<T: Float> Transform for Fft<T>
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
        for (number, (transforms, onward)) in self.stages.iter().enumerate() {
            let data = &mut current[..onward.bytes[0] / size_of::<Complex<T>>()];
            if let Some(transform) = transforms.get(usize::from(is_backward)) {
                run_in_place(transform, data);
            }
            let is_last = number + 1 == self.stages.len();
            onward.run(bytes_of(data), if is_last { output } else { bytes_of_mut(spare) });
            (current, spare) = (spare, current);
        }
    }
}

fn run_in_place<T: Float>(transform: &tenon_fft::Plan<T>, data: &mut [Complex<T>]) {
    let (ctx, start) = (host::ctx().for_bytes(transform.bytes()), data.as_mut_ptr().cast::<T>());
    let team = Team {
        threads: ctx.threads(),
        for_each: &|count, work| ctx.for_each_index(count, work),
        with_scratch: |bytes, work| scratch::<u8>(bytes).map(|mut workspace| work(&mut workspace)).is_some(),
    };
    let parts = [start, start.wrapping_add(1)];
    // SAFETY: the plan was made for this stage's layout, which `data` has.
    unsafe { transform.run(team, parts, parts) }.expect("there is no memory for the lines of a transform");
}
