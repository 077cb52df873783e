//! NVIDIA GPUs, through libraries that are loaded when a call first wants one.

mod blas;
mod block;
mod driver;
mod kernels;
mod loader;
mod queue;
mod solver;
mod staging;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub use self::driver::Direction;
use self::driver::{Allocation, Context};
use self::kernels::Lane;
use self::loader::Toolkit;
use self::queue::Queue;
pub use self::staging::CHUNK_BYTES;
use self::staging::Staging;
use super::{Buffer, Description, Device, Fault, Fence, Kernel, LANES, Loan, Window, lock};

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
    /// A call holds the lock for as long as it has the GPU.
    started: Mutex<Option<Started>>,
    broken: OnceLock<Fault>,
}

/// What a GPU keeps from call to call. Only the libraries' handles take device memory.
struct Started {
    context: Context,
    description: Description,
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
        Toolkit::candidates().next().ok_or(Fault::Absent("libcublas"))?;
        let gpu = |ordinal| Gpu { ordinal, started: Mutex::new(None), broken: OnceLock::new() };
        Ok((0..count).map(gpu).collect())
    };
    GPUS.get_or_init(find).as_deref().map_err(Fault::clone)
}

impl Gpu {
    /// Asking does not start the GPU, and takes none of its memory.
    pub fn name(&self) -> Result<String, Fault> {
        driver::identify(self.ordinal).map(|(_, name)| name)
    }

    /// The GPU and at most `memory` bytes of it for one call.
    ///
    /// It waits while another call has the GPU, since going elsewhere would change the bits.
    pub fn open(&'static self, memory: usize) -> Result<Session, Fault> {
        let mut started = lock(&self.started);
        self.broken.get().cloned().map_or(Ok(()), Err)?;
        let context = self.watch(Context::retain(self.ordinal))?;
        if started.as_ref().is_some_and(|started| started.context.id == context.id) {
            context.release();
        } else {
            // If there was an earlier state, the host program has reset the device, and the driver has freed it.
            *started = None;
            *started = Some(self.watch(Started::new(self.ordinal, context))?);
        }
        let description = started.as_ref().expect("it has started").description.clone();
        let mut session = Session { gpu: self, started, description, memory: None, reserved: 0 };
        // The last eighth is for the libraries' workspaces, and for others who use this GPU.
        let [free, total] = session.entered(driver::memory)?.map(|bytes| memory.min(bytes / 8 * 7));
        (session.description.free_bytes, session.description.capacity_bytes) = (free, total);
        Ok(session)
    }

    /// Any fault but a lack of memory retires the GPU for good.
    fn watch<R>(&self, outcome: Result<R, Fault>) -> Result<R, Fault> {
        outcome.inspect_err(|fault| {
            if *fault != Fault::OutOfMemory {
                self.broken.get_or_init(|| fault.clone());
            }
        })
    }
}

impl Started {
    fn new(ordinal: usize, context: Context) -> Result<Self, Fault> {
        let lane = |index| {
            let queue = Queue::new(index == 0)?;
            Lane::new(queue.stream()).map(|lane| (queue, Mutex::new(lane)))
        };
        // Pinned memory is the likeliest to be refused, and comes first so that such an attempt leaves nothing behind.
        let parts = context.entered(|| {
            let (description, staging) = (driver::describe(ordinal, CHUNK_BYTES)?, Staging::new()?);
            let lanes = (0..LANES).map(lane).collect::<Result<_, _>>()?;
            Ok((description, staging, lanes, Queue::new(false)?, Queue::new(false)?))
        });
        let (description, staging, lanes, uploads, downloads) = parts.inspect_err(|_| context.release())?;
        Ok(Self { context, description, uploads, downloads, lanes, staging })
    }
}

/// One call's use of a [`Gpu`].
pub struct Session {
    gpu: &'static Gpu,
    started: MutexGuard<'static, Option<Started>>,
    description: Description,
    memory: Option<Allocation>,
    reserved: usize,
}

impl Session {
    /// Copies all of `buffer` with one call of the driver and waits, as a program without Tenon would. For comparisons.
    pub fn copy_plainly(&self, direction: Direction, host: &mut [u8], buffer: Buffer) -> Result<(), Fault> {
        assert!(host.len() <= buffer.layout.device_bytes());
        let address = self.address(&buffer.whole());
        self.entered(|| {
            self.queues().try_for_each(Queue::drain)?;
            // SAFETY: the buffer lies in the reserved memory, and the queues are idle.
            unsafe { driver::copy_plainly(direction, host, address) }
        })
    }

    fn started(&self) -> &Started {
        self.started.as_ref().expect("a session's GPU has started")
    }

    fn queues(&self) -> impl Iterator<Item = &Queue> {
        let Started { uploads, downloads, lanes, .. } = self.started();
        lanes.iter().map(|(queue, _)| queue).chain([uploads, downloads])
    }

    /// Runs `work` in the GPU's context.
    fn entered<R>(&self, work: impl FnOnce() -> Result<R, Fault>) -> Result<R, Fault> {
        self.gpu.watch(self.started().context.entered(work))
    }

    fn address(&self, window: &Window) -> u64 {
        let (Window { buffer, part }, start) = (window, self.memory.as_ref().map_or(0, Allocation::address));
        assert!(buffer.end() <= self.reserved, "a buffer lies outside the reserved memory");
        assert!(part.rows.end <= buffer.layout.rows && part.cols.end <= buffer.layout.cols);
        start + window.offset() as u64
    }

    /// Queues a copy between a staging buffer and `window`.
    fn copy(&self, direction: Direction, staged: &mut [u8], window: &Window) -> Result<Fence, Fault> {
        let (Started { uploads, downloads, .. }, (width, height)) = (self.started(), window.lines());
        assert!(width * height <= staged.len());
        let queue = if direction == Direction::ToDevice { uploads } else { downloads };
        let device = (self.address(window), window.buffer.layout.pitch());
        // SAFETY: both ends were checked above. Staging memory is pinned, lasts as long as the context, and is not
        // touched again before the fence is reached or the GPU is retired.
        let queued = unsafe { driver::copy(direction, staged.as_mut_ptr(), device, (width, height), queue.stream()) };
        queued.and_then(|()| queue.record())
    }
}

impl Device for Session {
    fn description(&self) -> &Description {
        &self.description
    }

    fn prepare(&mut self, kernel: &Kernel) -> Result<(), Fault> {
        let Started { context, lanes, .. } = self.started();
        // A failure here does not retire the GPU, which can still serve the other routines.
        match kernel.needs_solver() {
            true => context.entered(|| lanes.iter().try_for_each(|(_, lane)| lock(lane).add_solver())),
            false => Ok(()),
        }
    }

    fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        assert!(self.memory.is_none());
        self.memory = Some(self.entered(|| Allocation::new(bytes))?);
        self.reserved = bytes;
        Ok(())
    }

    fn upload(&self, worker: usize, from: &Loan, to: Buffer) -> Result<Fence, Fault> {
        let (Started { staging, uploads, .. }, window) =
            (self.started(), Window { buffer: to, part: from.part().clone() });
        assert!(from.layout() == to.layout);
        self.entered(|| {
            staging.with_buffer(worker, uploads, |staged, in_use_until| {
                from.gather(staged);
                *in_use_until = self.copy(Direction::ToDevice, staged, &window)?;
                Ok(*in_use_until)
            })
        })
    }

    fn download(&self, worker: usize, from: &Window, deliver: &mut dyn FnMut(&[u8])) -> Result<(), Fault> {
        let (Started { staging, uploads, downloads, .. }, (width, height)) = (self.started(), from.lines());
        self.entered(|| {
            staging.with_buffer(worker, uploads, |staged, _| {
                downloads.wait(self.copy(Direction::ToHost, staged, from)?)?;
                deliver(&staged[..width * height]);
                Ok(())
            })
        })
    }

    fn launch(&self, lane: usize, kernel: &Kernel, operands: &[Window], after: Fence) -> Result<(), Fault> {
        let (queue, lane) = &self.started().lanes[lane];
        let operands: Vec<_> = operands.iter().map(|window| (self.address(window), window)).collect();
        self.entered(|| {
            queue.follow(&self.started().uploads, after)?;
            lock(lane).launch(kernel, &operands)?;
            queue.record().map(drop)
        })
    }

    fn collect(&self, lane: usize) -> Result<usize, Fault> {
        let (queue, _) = &self.started().lanes[lane];
        if queue.is_collected() { Ok(0) } else { self.entered(|| queue.collect()) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let memory = self.memory.take();
        // If the queues cannot be drained the context is lost, and its memory with it.
        _ = self.entered(|| {
            self.queues().try_for_each(Queue::drain)?;
            self.started().lanes.iter().try_for_each(|(_, lane)| lock(lane).free_workspace())?;
            memory.map_or(Ok(()), Allocation::free)
        });
    }
}
