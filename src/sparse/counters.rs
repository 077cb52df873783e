//! Time, arithmetic and memory traffic of each sub-operation.

use std::ops::{Add, Index, IndexMut, Mul};
use std::time::Instant;

use crate::matrix::Scalar;

/// What an operation asks of the machine, counted from its sizes. Bytes count each array once, as if no cache held it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub flops: f64,
    pub bytes: f64,
}

impl Cost {
    /// A multiplication and an addition for each of so many entries, which take `bytes`.
    pub fn of_entries<T: Scalar>(entries: usize, bytes: usize) -> Self {
        Self { flops: entries as f64 * if T::IS_COMPLEX { 8.0 } else { 2.0 }, bytes: bytes as f64 }
    }

    /// A pass over `len` rows that reads or writes `streams` elements and does `flops` operations for each.
    pub fn of_pass<T>(len: usize, streams: usize, flops: usize) -> Self {
        Self { flops: (len * flops) as f64, bytes: (len * streams * size_of::<T>()) as f64 }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { flops: self.flops + other.flops, bytes: self.bytes + other.bytes }
    }
}

impl Mul<usize> for Cost {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self { flops: self.flops * times as f64, bytes: self.bytes * times as f64 }
    }
}

/// The sub-operations that are counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Timed only.
    Setup,
    Product,
    Preconditioner,
    /// Updates and local dot products, with a Jacobi preconditioner where it is fused into them.
    Vectors,
    /// Sums over processes. Timed only.
    Reduction,
}

impl Phase {
    pub const ALL: [Self; 5] = [Self::Setup, Self::Product, Self::Preconditioner, Self::Vectors, Self::Reduction];

    pub fn name(self) -> &'static str {
        ["setup", "product", "preconditioner", "vectors", "reduction"][self as usize]
    }
}

/// The totals of one sub-operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Counter {
    pub calls: i64,
    pub seconds: f64,
    pub flops: f64,
    pub bytes: f64,
}

impl Counter {
    /// Runs `work` and counts it.
    pub fn measure<R>(&mut self, cost: Cost, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.seconds += start.elapsed().as_secs_f64();
        self.calls += 1;
        self.flops += cost.flops;
        self.bytes += cost.bytes;
        result
    }
}

/// A counter for each [`Phase`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters([Counter; Phase::ALL.len()]);

impl Index<Phase> for Counters {
    type Output = Counter;

    fn index(&self, phase: Phase) -> &Counter {
        &self.0[phase as usize]
    }
}

impl IndexMut<Phase> for Counters {
    fn index_mut(&mut self, phase: Phase) -> &mut Counter {
        &mut self.0[phase as usize]
    }
}
