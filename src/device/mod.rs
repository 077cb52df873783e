//! Accelerators: memory of their own, queues that run behind the host's back, and faults.
//!
//! A device never touches the caller's arrays. Copies pass through staging buffers that the host
//! fills and empties, so no mistake in the order of operations can corrupt the host's memory.

pub mod cuda;
mod emulated;
mod kernel;
mod layout;
mod selection;
mod tile;

pub use emulated::Emulated;
pub use kernel::{Body, Breakdown, Factor, Form, Kernel, KernelKind};
pub use layout::{Buffer, Element, Grid, Layout, Rect, Window};
pub use selection::{Emulation, Injection, MAX_DEVICES, Selection, Stage};
pub use tile::{Array, Loan, Tile};

/// Queues of kernels on each device. The first is for those on the critical path.
pub const LANES: usize = 3;

/// A point in a device's queue of uploads. Later points are greater, and 0 is already reached.
pub type Fence = u64;

/// Why a device cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0} was not found")]
    Absent(&'static str),
    #[error("it is out of memory")]
    OutOfMemory,
    #[error("{call} failed with {cause}")]
    Failed { call: &'static str, cause: String },
}

/// What a device says about itself.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    /// What a call could take if the device were its own. Plans go by this, so other users do not change the bits.
    pub capacity_bytes: usize,
    /// The most that [`Device::reserve`] should ask for.
    pub free_bytes: usize,
    /// The most that one copy moves.
    pub chunk_bytes: usize,
    /// The nominal speed in double precision.
    pub gflops: f64,
    /// How many times faster single precision is.
    pub single_speedup: f64,
}

/// One device for the length of one call. Dropping it waits for its queues and frees its memory.
pub trait Device: Sync {
    fn description(&self) -> &Description;

    /// Loads whatever this kind of kernel needs, before it is launched.
    fn prepare(&mut self, _kernel: &Kernel) -> Result<(), Fault> {
        Ok(())
    }

    /// Allocates the memory in which [`Buffer`]s lie. It may succeed once.
    fn reserve(&mut self, bytes: usize) -> Result<(), Fault>;

    /// Starts to copy a part of a tile to the same part of `to`. The loan is not needed afterwards.
    fn upload(&self, worker: usize, from: &Loan, to: Buffer) -> Result<Fence, Fault>;

    /// Waits for a copy of `from`, and gives it to `deliver` as [`Loan::scatter`] takes it. A failure delivers nothing.
    fn download(&self, worker: usize, from: &Window, deliver: &mut dyn FnMut(&[u8])) -> Result<(), Fault>;

    /// Queues a portable kernel, to start once the uploads have reached `after`.
    fn launch(&self, lane: usize, kernel: &Kernel, operands: &[Window], after: Fence) -> Result<(), Fault>;

    /// How many of a lane's kernels have finished since this was last asked. It does not wait.
    fn collect(&self, lane: usize) -> Result<usize, Fault>;
}

/// Locks a mutex even if its holder panicked, since the call is being abandoned then.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The same for a lock that is held for far less time than a sleep and a wake-up would take.
pub(crate) fn spin_lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    let mut backoff = crate::machine::team::Backoff::default();
    loop {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(_) if mutex.is_poisoned() => return lock(mutex),
            Err(_) => (0..16).for_each(|_| backoff.pause()),
        }
    }
}
