//! Chooses the passes, and which of them are done on a slab of the array while it is in the cache.

use rustfft::FftDirection::{self, Forward, Inverse};

use crate::kernels::Job;
use crate::long::{PAIRS, Tangle};
use crate::pass::{Arrays, INPUT, Line, Loop, OUTPUT, Pass, TEMPORARY, borrow, share};
use crate::{Array, Axis, Float, Kind, OutOfMemory, Problem, Team};

/// A line of this many bytes is folded, if its length has a factor of at least `LEAST_FOLD`.
const LONG_BYTES: usize = 1 << 20;
const LEAST_FOLD: usize = 16;
/// Up to this size, the whole array stays in the cache from pass to pass.
const SMALL_BYTES: usize = 128 << 10;
const ONCE: Loop = Loop { len: 1, strides: [0; 3] };

enum Step<T> {
    Pass(Pass<T>),
    /// The steps, for each index of the loops.
    Each(Vec<Loop>, Vec<Step<T>>),
    /// The steps, with a temporary array of so many numbers.
    Borrowing(usize, Vec<Step<T>>),
    /// From one array to another, with these strides.
    Tangle(Tangle<T>, [usize; 2], [isize; 3]),
    /// The steps, with a real array of this stride seen as a complex one.
    Paired(usize, isize, Vec<Step<T>>),
}

pub struct Plan<T> {
    steps: Vec<Step<T>>,
    elements: usize,
}

fn looped(axis: &Axis) -> Loop {
    Loop { len: axis.len, strides: [axis.strides[0], axis.strides[1], 0] }
}

/// Joins loops where one goes on from the other, and puts first the one whose lines are nearest to each other.
fn tidied(loops: impl IntoIterator<Item = Loop>, arrays: [usize; 2]) -> Vec<Loop> {
    let mut loops: Vec<_> = loops.into_iter().filter(|each| each.len != 1).collect();
    loops.sort_by_key(|each| each.strides[arrays[0]].unsigned_abs().min(each.strides[arrays[1]].unsigned_abs()));
    loops.dedup_by(|outer, inner| {
        let goes_on = arrays.iter().all(|&array| outer.strides[array] == inner.strides[array] * inner.len as isize);
        inner.len *= if goes_on { outer.len } else { 1 };
        goes_on
    });
    if loops.is_empty() { vec![ONCE] } else { loops }
}

impl Problem {
    /// How many elements of the input and of the output lie along an axis.
    fn lens(&self, axis: usize) -> [usize; 2] {
        let len = self.axes[axis].len;
        let half = if axis + 1 == self.axes.len() { len / 2 + 1 } else { len };
        match self.kind {
            Kind::RealToComplex => [len, half],
            Kind::ComplexToReal => [half, len],
            _ => [len; 2],
        }
    }

    /// Whether a line's output could land on another's input.
    fn is_entangled(&self) -> bool {
        let last = self.axes.len() - 1;
        let others = || self.axes[..last].iter().chain(&self.batch).filter(|axis| axis.len > 1);
        let ([one, other], lens) = (self.axes[last].strides, self.lens(last));
        let extent = (one.unsigned_abs() * lens[0]).max(other.unsigned_abs() * lens[1]);
        let is_apart = |axis: &Axis| axis.strides[0].unsigned_abs() >= extent && one.signum() == other.signum();
        self.is_in_place && others().any(|axis| axis.strides[0] != axis.strides[1] || (one != other && !is_apart(axis)))
    }

    fn scale<T: Float>(&self) -> T {
        T::from_f64(self.scale).expect("it is a float")
    }

    /// The steps of one long line, seen as a matrix with `rows` that are contiguous in the input.
    ///
    /// The columns are transformed and twiddled, and stored as rows. Then the columns of that are transformed.
    fn folded<T: Float>(
        &self,
        direction: FftDirection,
        [rows, columns]: [usize; 2],
        arrays: [usize; 3],
        strides: [isize; 3],
    ) -> Result<[Step<T>; 2], OutOfMemory> {
        let times = |factor: usize| strides.map(|stride| stride * factor as isize);
        let (mut along, mut across) = (strides, times(rows));
        (along[arrays[0]], across[arrays[0]]) = (times(columns)[arrays[0]], strides[arrays[0]]);
        let first = Pass {
            kernel: T::kernel(Job::Twiddled(direction, columns), rows)?,
            arrays: [arrays[0], arrays[1]],
            along,
            across: vec![Loop { len: columns, strides: across }],
            scale: T::one(),
        };
        let (kernel, across) = (T::kernel(Job::Complex(direction), columns)?, vec![Loop { len: rows, strides }]);
        Ok([first, Pass { kernel, arrays: [arrays[1], arrays[2]], along: times(rows), across, scale: self.scale() }]
            .map(Step::Pass))
    }

    fn long_line<T: Float>(&self) -> Option<Result<Vec<Step<T>>, OutOfMemory>> {
        let &[Axis { len, strides: [input, output] }] = &self.axes[..] else { return None };
        let len = match self.kind {
            Kind::Forward | Kind::Backward => len,
            Kind::RealToComplex | Kind::ComplexToReal if len.is_multiple_of(2) => len / 2,
            _ => return None,
        };
        if 2 * len * size_of::<T>() < LONG_BYTES || self.is_entangled() {
            return None;
        }
        let rows = (LEAST_FOLD..=len.isqrt()).rev().find(|&rows| len.is_multiple_of(rows))?;
        let (shape, middle) = ([rows, len / rows], if self.is_in_place { TEMPORARY } else { OUTPUT });
        let steps = match self.kind {
            Kind::RealToComplex => {
                self.folded(Forward, shape, [INPUT, middle, OUTPUT], [2 * input, output, 2]).map(|passes| {
                    let untangle = Step::Tangle(Tangle::new(Forward, len), [OUTPUT; 2], [output; 3]);
                    vec![Step::Paired(INPUT, input, passes.into()), untangle]
                })
            }
            Kind::ComplexToReal => {
                self.folded(Inverse, shape, [TEMPORARY, OUTPUT, OUTPUT], [0, 2 * output, 2]).map(|passes| {
                    let tangle = Step::Tangle(Tangle::new(Inverse, len), [INPUT, TEMPORARY], [input, 0, 2]);
                    vec![tangle, Step::Paired(OUTPUT, output, passes.into())]
                })
            }
            Kind::Forward => self.folded(Forward, shape, [INPUT, middle, OUTPUT], [input, output, 2]).map(Vec::from),
            _ => self.folded(Inverse, shape, [INPUT, middle, OUTPUT], [input, output, 2]).map(Vec::from),
        };
        let temporary = if self.is_in_place || self.kind == Kind::ComplexToReal { 2 * len } else { 0 };
        let batch = self.batch.iter().map(looped).collect();
        Some(steps.map(|steps| vec![Step::Each(batch, vec![Step::Borrowing(temporary, steps)])]))
    }

    /// The axes in the order of their passes. A real one comes where the data is real.
    fn jobs(&self) -> Vec<(usize, Job)> {
        let (last, is_backward) = (self.axes.len() - 1, matches!(self.kind, Kind::Backward | Kind::ComplexToReal));
        let job = |axis: usize| match &self.kind {
            Kind::RealToComplex if axis == last => Job::RealToComplex,
            Kind::ComplexToReal if axis == last => Job::ComplexToReal,
            Kind::RealToReal(kinds) => Job::Real(kinds[axis]),
            _ => Job::Complex(if is_backward { Inverse } else { Forward }),
        };
        let mut jobs: Vec<_> = (0..=last).map(|axis| (axis, job(axis))).collect();
        jobs.sort_by_key(|&(axis, job)| {
            (!matches!(job, Job::RealToComplex | Job::ComplexToReal), self.axes[axis].strides[0].unsigned_abs())
        });
        if self.kind == Kind::ComplexToReal {
            jobs.reverse();
        }
        jobs
    }

    fn passes<T: Float>(&self) -> Result<Vec<Step<T>>, OutOfMemory> {
        let (jobs, is_entangled, last) = (self.jobs(), self.is_entangled(), self.axes.len() - 1);
        // A batch that lies outside the axes is done one transform after the other.
        let widest = self.axes.iter().map(|axis| axis.strides[1].unsigned_abs()).max().unwrap_or(0);
        let bytes = self.axes.iter().map(|axis| axis.len).product::<usize>() * size_of::<T>();
        let is_outer =
            |each: &Loop| last > 0 && bytes > 1024 && !is_entangled && each.strides[OUTPUT].unsigned_abs() > widest;
        let (outer, inner): (Vec<_>, Vec<_>) = self.batch.iter().map(looped).partition(is_outer);

        let mut loops: Vec<_> = self.axes.iter().map(looped).chain(inner).collect();
        loops[last].len = self.lens(last).into_iter().min().unwrap_or(0);
        let (mut order, mut size) =
            ((0..loops.len()).collect::<Vec<_>>(), if matches!(self.kind, Kind::RealToReal(_)) { 1 } else { 2 });
        order.sort_by_key(|&index| loops[index].strides[INPUT].unsigned_abs());
        for index in order {
            loops[index].strides[TEMPORARY] = size as isize;
            size *= loops[index].len;
        }

        // The passes before the real one of a backward transform must not spoil its input.
        let middle = match self.kind {
            _ if is_entangled => TEMPORARY,
            Kind::ComplexToReal if self.is_in_place => INPUT,
            Kind::ComplexToReal if last > 0 => TEMPORARY,
            _ => OUTPUT,
        };
        // A transform of length one copies, where there is no second pass to do so.
        let copy = (is_entangled && last == 0).then_some(match self.kind {
            Kind::RealToReal(_) => Job::Real(crate::RealKind::Hartley),
            _ => Job::Complex(Forward),
        });
        let mut jobs: Vec<_> = jobs.into_iter().map(|(axis, job)| (Some(axis), job)).collect();
        if let Some(copy) = copy {
            jobs.insert(usize::from(self.kind != Kind::ComplexToReal), (None, copy));
        }

        // Of three or more axes, the widest makes slabs for the passes along the others.
        let slab = jobs[if self.kind == Kind::ComplexToReal { 0 } else { jobs.len() - 1 }].0;
        let slab = slab.filter(|_| last >= 2 && bytes > SMALL_BYTES && !is_entangled);
        let (mut steps, mut on_slabs) = (Vec::new(), Vec::new());
        for (turn, &(axis, job)) in jobs.iter().enumerate() {
            let is_last = turn + 1 == jobs.len();
            let arrays = [if turn == 0 { INPUT } else { middle }, if is_last { OUTPUT } else { middle }];
            let across =
                (0..loops.len()).filter(|&index| Some(index) != axis && Some(index) != slab).map(|index| loops[index]);
            let pass = Pass {
                kernel: T::kernel(job, axis.map_or(1, |axis| self.axes[axis].len))?,
                arrays,
                along: axis.map_or([0; 3], |axis| loops[axis].strides),
                across: tidied(across, arrays),
                scale: if is_last { self.scale() } else { T::one() },
            };
            if slab.is_some() && axis != slab { &mut on_slabs } else { &mut steps }.push(Step::Pass(pass));
        }
        if let Some(slab) = slab {
            steps.insert(usize::from(self.kind == Kind::ComplexToReal), Step::Each(vec![loops[slab]], on_slabs));
        }
        if middle == TEMPORARY {
            steps = vec![Step::Borrowing(size, steps)];
        }
        Ok(if outer.is_empty() { steps } else { vec![Step::Each(outer, steps)] })
    }
}

impl<T: Float> Plan<T> {
    /// There must be an axis.
    pub fn new(problem: &Problem) -> Result<Self, OutOfMemory> {
        let mut lens = problem.axes.iter().chain(&problem.batch).map(|axis| axis.len);
        let elements =
            lens.try_fold(1, usize::checked_mul).filter(|&elements| elements < 1 << 48).ok_or(OutOfMemory)?;
        let steps = if elements == 0 { Vec::new() } else { problem.long_line().unwrap_or_else(|| problem.passes())? };
        Ok(Self { steps, elements })
    }

    /// About the traffic that a copy would have in the same time.
    pub fn bytes(&self) -> usize {
        8 * self.elements * size_of::<T>()
    }

    /// # Safety
    /// The arrays must have the problem's layout, in which no two outputs share a place. They overlap only if it says so.
    pub unsafe fn run(&self, team: Team, input: Array<T>, output: Array<T>) -> Result<(), OutOfMemory> {
        // SAFETY: the caller's promise.
        unsafe { run(&self.steps, team, Arrays([input, output, [std::ptr::null_mut(); 2]])) }
    }
}

/// # Safety
/// The arrays must have the layout that the steps were made for.
unsafe fn run<T: Float>(steps: &[Step<T>], team: Team, arrays: Arrays<T>) -> Result<(), OutOfMemory> {
    let with = |array: usize, parts: Array<T>| {
        let mut changed = arrays;
        changed.0[array] = parts;
        changed
    };
    // SAFETY: the caller's promise, and each step stays within its part of the arrays.
    steps.iter().try_for_each(|step| unsafe {
        match step {
            Step::Pass(pass) => pass.run(team, arrays),
            Step::Each(loops, steps) => {
                // What does not divide among the threads is done by all of them, one index after the other.
                let count: usize = loops.iter().map(|each| each.len).product();
                let whole = if count >= 8 * team.threads { count } else { count / team.threads * team.threads };
                share(team, whole, &|mut indices| {
                    indices.try_for_each(|index| run(steps, Team { threads: 1, ..team }, arrays.at(loops, index)))
                })?;
                (whole..count).try_for_each(|index| run(steps, team, arrays.at(loops, index)))
            }
            Step::Borrowing(0, steps) => run(steps, team, arrays),
            Step::Borrowing(len, steps) => borrow(team, *len, |workspace: &mut [T]| {
                let start = workspace.as_mut_ptr();
                run(steps, team, with(TEMPORARY, [start, start.add(1)]))
            }),
            Step::Paired(array, stride, steps) => {
                run(steps, team, with(*array, [arrays.0[*array][0], arrays.0[*array][0].offset(*stride)]))
            }
            Step::Tangle(tangle, which, strides) => {
                let (pairs, arrays) = (tangle.half / 2 + 1, &arrays);
                share(team, pairs.div_ceil(PAIRS), &|runs| {
                    let [from, to] = which.map(|array| Line(arrays.0[array], strides[array]));
                    runs.for_each(|run| tangle.apply(run * PAIRS..pairs.min((run + 1) * PAIRS), from, to));
                    Ok(())
                })
            }
        }
    })
}
