//! NVIDIA GPUs, through libraries that are loaded when a call first wants one.

mod driver;
mod kernels;
mod libraries;
mod queue;
mod staging;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};

use self::driver::{Allocation, Context, Direction};
use self::kernels::Lane;
use self::queue::Queue;
pub use self::staging::CHUNK_BYTES;
use self::staging::Staging;
use super::{Buffer, Description, Device, Fault, Fence, Kernel, LANES, Loan, lock};

/// The process that may use CUDA. Its state does not survive a fork.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether this process may use CUDA. The first to ask may, and children forked after that may not.
pub fn claim() -> bool {
    let me = std::process::id();
    OWNER.compare_exchange(0, me, Relaxed, Relaxed).err().is_none_or(|owner| owner == me)
}

/// A GPU that is started at its first use.
pub struct Gpu {
    ordinal: usize,
    started: OnceLock<Result<Started, Fault>>,
    in_use: AtomicBool,
    broken: OnceLock<Fault>,
}

/// What a GPU keeps from call to call. Only the libraries' handles take device memory.
struct Started {
    context: Context,
    uploads: Queue,
    downloads: Queue,
    lanes: Vec<(Queue, Mutex<Lane>)>,
    staging: Staging,
}

/// Loads the libraries and lists the GPUs, or gives none in a forked child.
pub fn gpus() -> Result<&'static [Gpu], Fault> {
    static GPUS: OnceLock<Result<Vec<Gpu>, Fault>> = OnceLock::new();
    if !claim() {
        return Ok(&[]);
    }
    let find = || {
        let count = driver::initialise()?;
        libraries::find_cublas()?;
        let gpu = |ordinal| Gpu { ordinal, started: OnceLock::new(), in_use: false.into(), broken: OnceLock::new() };
        Ok((0..count).map(gpu).collect())
    };
    GPUS.get_or_init(find).as_deref().map_err(Fault::clone)
}

impl Gpu {
    /// Asking does not start the GPU, and takes none of its memory.
    pub fn name(&self) -> Result<String, Fault> {
        driver::identify(self.ordinal).map(|(_, name)| name)
    }

    /// The GPU and at most `memory` bytes of it for one call, or `None` while another call has it. LU and QR need `with_solver`.
    pub fn open(&'static self, memory: usize, with_solver: bool) -> Result<Option<Session>, Fault> {
        self.broken.get().cloned().map_or(Ok(()), Err)?;
        let started = self.started.get_or_init(|| Started::new(self.ordinal)).as_ref().map_err(Fault::clone)?;
        if !claim() || self.in_use.swap(true, Acquire) {
            return Ok(None);
        }
        let description = started.context.describe(CHUNK_BYTES);
        let mut session = Session { gpu: self, started, description, memory: None, reserved: 0 };
        if with_solver {
            // A failure here does not retire the GPU, which can still serve the other routines.
            started.context.entered(|| started.lanes.iter().try_for_each(|(_, lane)| lock(lane).add_solver()))?;
        }
        // The rest is for the libraries' workspaces, and for others who use this GPU.
        session.description.free_bytes = memory.min(session.entered(driver::free_bytes)? / 8 * 7);
        Ok(Some(session))
    }
}

impl Started {
    fn new(ordinal: usize) -> Result<Self, Fault> {
        let context = Context::retain(ordinal)?;
        let lane = |index| {
            let queue = Queue::new(index == 0)?;
            Lane::new(queue.stream()).map(|lane| (queue, Mutex::new(lane)))
        };
        let parts = context.entered(|| {
            Ok((
                Queue::new(false)?,
                Queue::new(false)?,
                (0..LANES).map(lane).collect::<Result<_, _>>()?,
                Staging::new()?,
            ))
        });
        let (uploads, downloads, lanes, staging) = parts.inspect_err(|_| context.release())?;
        Ok(Self { context, uploads, downloads, lanes, staging })
    }
}

/// One call's use of a [`Gpu`].
pub struct Session {
    gpu: &'static Gpu,
    started: &'static Started,
    description: Description,
    memory: Option<Allocation>,
    reserved: usize,
}

impl Session {
    /// Runs `work` in the GPU's context. Any fault but a lack of memory retires the GPU for good.
    fn entered<R>(&self, work: impl FnOnce() -> Result<R, Fault>) -> Result<R, Fault> {
        self.started.context.entered(work).inspect_err(|fault| {
            if matches!(fault, Fault::Failed { .. }) {
                self.gpu.broken.get_or_init(|| fault.clone());
            }
        })
    }

    fn address(&self, buffer: Buffer) -> u64 {
        assert!(buffer.end() <= self.reserved, "a buffer lies outside the reserved memory");
        self.memory.as_ref().map_or(0, Allocation::address) + buffer.offset as u64
    }

    /// Queues a copy between a staging buffer and the part of `buffer` that is on `loan`.
    fn copy(&self, direction: Direction, staged: &mut [u8], loan: &Loan, buffer: Buffer) -> Result<Fence, Fault> {
        let (width, height) = (loan.column_bytes(), loan.part().cols.len());
        assert!(loan.layout() == buffer.layout && width * height <= staged.len());
        let address = self.address(buffer) + (buffer.offset_of(loan.part()) - buffer.offset) as u64;
        let queue = if direction == Direction::ToDevice { &self.started.uploads } else { &self.started.downloads };
        let device = (address, buffer.layout.pitch());
        // SAFETY: both ends were checked above. Staging memory is pinned and never freed, and is not touched
        // again before the fence is reached or the GPU is retired.
        unsafe { driver::copy(direction, staged.as_mut_ptr(), device, (width, height), queue.stream())? };
        queue.record()
    }
}

impl Device for Session {
    fn description(&self) -> &Description {
        &self.description
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        assert!(self.memory.is_none());
        self.memory = Some(self.entered(|| Allocation::new(bytes))?);
        self.reserved = bytes;
        Ok(())
    }

    fn upload(&self, worker: usize, from: &Loan, to: Buffer) -> Result<Fence, Fault> {
        self.entered(|| {
            self.started.staging.with_buffer(worker, &self.started.uploads, |staged, in_use_until| {
                from.gather(staged);
                *in_use_until = self.copy(Direction::ToDevice, staged, from, to)?;
                Ok(*in_use_until)
            })
        })
    }

    fn download(&self, worker: usize, from: Buffer, to: &mut Loan) -> Result<(), Fault> {
        self.entered(|| {
            self.started.staging.with_buffer(worker, &self.started.uploads, |staged, _| {
                self.started.downloads.wait(self.copy(Direction::ToHost, staged, to, from)?)?;
                to.scatter(staged);
                Ok(())
            })
        })
    }

    fn launch(&self, lane: usize, kernel: &Kernel, operands: &[Buffer], after: Fence) -> Result<(), Fault> {
        let (queue, lane) = &self.started.lanes[lane];
        let operands: Vec<_> = operands.iter().map(|&buffer| (self.address(buffer), buffer.layout)).collect();
        self.entered(|| {
            queue.follow(&self.started.uploads, after)?;
            lock(lane).launch(kernel, &operands)?;
            queue.record().map(drop)
        })
    }

    fn collect(&self, lane: usize) -> Result<usize, Fault> {
        let (queue, _) = &self.started.lanes[lane];
        if queue.is_collected() { Ok(0) } else { self.entered(|| queue.collect()) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let (Started { uploads, downloads, lanes, .. }, memory) = (self.started, self.memory.take());
        // If the queues cannot be drained the context is lost, and its memory with it.
        let _ = self.entered(|| {
            lanes.iter().map(|(queue, _)| queue).chain([uploads, downloads]).try_for_each(Queue::drain)?;
            lanes.iter().try_for_each(|(_, lane)| lock(lane).free_workspace())?;
            memory.map_or(Ok(()), Allocation::free)
        });
        self.gpu.in_use.store(false, Release);
    }
}
