//! A CUDA stream, with numbered events that say how far it has come.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cudarc::driver::sys::{self, CUevent_flags, CUresult, CUstream_flags};

use super::driver::{check, cu, unchecked};
use crate::device::{Fault, Fence, spin_lock};

/// Queries take the driver's lock, which the threads that queue work need too.
const SPINS_BETWEEN_QUERIES: usize = 64;

pub struct Queue {
    stream: sys::CUstream,
    events: Mutex<Events>,
    recorded: AtomicU64,
    reached: AtomicU64,
    collected: AtomicU64,
}

#[derive(Default)]
struct Events {
    /// Those of the fences after `reached`, in order.
    pending: VecDeque<sys::CUevent>,
    spare: Vec<sys::CUevent>,
}

// SAFETY: the driver allows any thread to use a stream or an event.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// The stream never waits for the default one, which the host program may be using.
    pub fn new(urgent: bool) -> Result<Self, Fault> {
        let (mut stream, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointer is to a local.
        unsafe { cu!(cuStreamCreateWithPriority(&mut stream, flags, -i32::from(urgent)))? };
        Ok(Self { stream, events: Mutex::default(), recorded: 0.into(), reached: 0.into(), collected: 0.into() })
    }

    pub fn stream(&self) -> sys::CUstream {
        self.stream
    }

    /// The fence after all the work queued so far.
    pub fn record(&self) -> Result<Fence, Fault> {
        let mut events = spin_lock(&self.events);
        let mut event = events.spare.pop().unwrap_or(null_mut());
        // SAFETY: events and streams last as long as the context.
        unsafe {
            if event.is_null() {
                cu!(cuEventCreate(&mut event, CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            }
            cu!(cuEventRecord(event, self.stream))?;
        }
        events.pending.push_back(event);
        Ok(self.recorded.fetch_add(1, Relaxed) + 1)
    }

    /// Makes later work here wait, on the device, until `other` has reached `fence`.
    pub fn follow(&self, other: &Self, fence: Fence) -> Result<(), Fault> {
        if other.reached.load(Acquire) >= fence {
            return Ok(());
        }
        let events = spin_lock(&other.events);
        let Some(index) = fence.checked_sub(other.reached.load(Acquire) + 1) else { return Ok(()) };
        // SAFETY: events and streams last as long as the context. Recording the event anew does not affect this wait.
        unsafe { cu!(cuStreamWaitEvent(self.stream, events.pending[index as usize], 0)) }
    }

    /// Asks the driver how far the stream has come, up to `goal`, unless another thread is at it.
    fn poll(&self, goal: Fence) -> Result<Fence, Fault> {
        if let Ok(mut events) = self.events.try_lock() {
            while let Some(&event) = events.pending.front().filter(|_| self.reached.load(Relaxed) < goal) {
                // SAFETY: events last as long as the context.
                match unsafe { unchecked!(cuEventQuery(event)) }? {
                    CUresult::CUDA_ERROR_NOT_READY => break,
                    result => check("cuEventQuery", result)?,
                }
                events.pending.pop_front();
                events.spare.push(event);
                self.reached.fetch_add(1, Release);
            }
        }
        Ok(self.reached.load(Acquire))
    }

    pub fn wait(&self, fence: Fence) -> Result<(), Fault> {
        while self.reached.load(Acquire) < fence && self.poll(fence)? < fence {
            (0..SPINS_BETWEEN_QUERIES).for_each(|_| std::hint::spin_loop());
            std::thread::yield_now();
        }
        Ok(())
    }

    pub fn is_collected(&self) -> bool {
        self.collected.load(Relaxed) == self.recorded.load(Relaxed)
    }

    /// How many fences have been reached since this was last asked.
    pub fn collect(&self) -> Result<usize, Fault> {
        let reached = self.poll(Fence::MAX)?;
        Ok(reached.saturating_sub(self.collected.fetch_max(reached, Relaxed)) as usize)
    }

    /// Waits for all the work, and counts it as collected.
    pub fn drain(&self) -> Result<(), Fault> {
        let events = &mut *spin_lock(&self.events);
        // SAFETY: streams last as long as the context.
        unsafe { cu!(cuStreamSynchronize(self.stream))? };
        events.spare.extend(events.pending.drain(..));
        let recorded = self.recorded.load(Relaxed);
        self.reached.store(recorded, Release);
        self.collected.store(recorded, Relaxed);
        Ok(())
    }
}
