//! Fourier transforms of arrays of any rank and layout.
//!
//! A [`Plan`] is a list of *passes*. Each transforms all lines along one axis with a *kernel*, which does one contiguous
//! line. A very long line is folded into a square, and takes two passes. The bits do not depend on the threads.

mod kernels;
mod long;
mod pass;
mod plan;
mod twiddles;

pub use kernels::{Float, Packing, RealKind, forget_plans};
pub use plan::Plan;

/// An axis. Its strides in the input and in the output count real numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    pub strides: [isize; 2],
}

/// Where the first real part is, and the first imaginary part. A real array does not use the second.
pub type Array<T> = [*mut T; 2];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Forward,
    Backward,
    /// The complex side has n / 2 + 1 elements along the last axis.
    RealToComplex,
    ComplexToReal,
    /// One for each axis.
    RealToReal(Vec<RealKind>),
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: Kind,
    /// Those that are transformed. No length is zero.
    pub axes: Vec<Axis>,
    /// Those that are only repeated over.
    pub batch: Vec<Axis>,
    pub scale: f64,
    pub is_in_place: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory;

pub type Work<'a> = &'a (dyn Fn(usize) + Sync);
pub type WithScratch = fn(usize, &mut dyn FnMut(&mut [u8])) -> bool;

/// The threads and the memory that a transform may use.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub threads: usize,
    /// Runs the work on each index below a count.
    pub for_each: &'a (dyn Fn(usize, Work) + Sync),
    /// Lends so many bytes, aligned to a cache line, or gives false.
    pub with_scratch: WithScratch,
}
