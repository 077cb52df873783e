//! The part of MPI that we use, made safe.

mod calls;
mod collective;
mod datatype;
mod file;

use std::ffi::c_int;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use calls::*;
pub use collective::Failure;
pub use datatype::Datatype;
pub use file::Access;
use tenon::matrix::Plain;

use crate::error::{Error, Result};

/// A wait this short is cheaper than a sleep.
const SPIN: Duration = Duration::from_micros(200);

/// Keeps apart the messages that could be in flight together.
#[derive(Clone, Copy)]
pub enum Tag {
    Order,
    Reply,
    Reshape,
    Members,
    Parcel,
    Halo,
    Boundary,
}

/// A communicator of our own, so that our messages never meet the program's.
pub struct Comm {
    handle: Handle,
    rank: usize,
    size: usize,
}

/// Runs `program` on all the ranks of the job, between MPI's start and its end.
pub fn with_world<R>(program: impl FnOnce(Result<Comm>) -> R) -> R {
    // SAFETY: the command calls this once, and communicators that outlive MPI are not freed.
    unsafe {
        let outcome = program(Comm::copy_of(tm_start()));
        tm_finish();
        outcome
    }
}

impl Comm {
    /// # Safety
    /// `fortran` must be a communicator's Fortran handle, if MPI is running.
    pub unsafe fn copy_of(fortran: c_int) -> Result<Self> {
        if !tm_is_running() {
            return Err(Error::argument("MPI is not running: call MPI_Init_thread first"));
        }
        let mut handle = 0;
        // SAFETY: by the contract above.
        let copied = unsafe { tm_comm_copy(fortran, &mut handle) };
        copied.then(|| Self::own(handle)).ok_or(Error::argument("the communicator is null, or an inter-communicator"))
    }

    fn own(handle: Handle) -> Self {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: MPI has just made the handle.
        unsafe { tm_comm_place(handle, &mut rank, &mut size) };
        Self { handle, rank: rank as usize, size: size as usize }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The ranks that give the same colour. Collective.
    pub fn split(&self, colour: usize) -> Self {
        // SAFETY: the handle is ours.
        Self::own(unsafe { tm_comm_split(self.handle, colour as c_int) })
    }

    /// The ranks that can share memory with this one. Collective.
    pub fn of_node(&self) -> Self {
        // SAFETY: the handle is ours.
        Self::own(unsafe { tm_comm_of_node(self.handle) })
    }

    /// These ranks in this order. Only they call it.
    pub fn of_members(&self, members: &[c_int]) -> Self {
        let (count, tag) = (members.len() as c_int, Tag::Members as c_int);
        // SAFETY: the count is the array's.
        Self::own(unsafe { tm_comm_of_members(self.handle, count, members.as_ptr(), tag) })
    }

    pub fn send<'a, T: Plain>(&self, data: &'a [T], peer: usize, tag: Tag) -> Request<'a> {
        let bytes = size_of_val(data);
        // SAFETY: the request borrows the data until it is complete.
        Request::new(unsafe { tm_send(self.handle, data.as_ptr().cast(), bytes, peer as c_int, tag as c_int) })
    }

    pub fn receive<'a, T: Plain>(&self, data: &'a mut [T], peer: usize, tag: Tag) -> Request<'a> {
        let bytes = size_of_val(data);
        // SAFETY: the request borrows the data until it is complete, and any bytes make a `T`.
        Request::new(unsafe { tm_receive(self.handle, data.as_mut_ptr().cast(), bytes, peer as c_int, tag as c_int) })
    }

    /// Sends `data`, and keeps it until it has gone.
    pub fn post<T: Plain>(&self, data: Vec<T>, peer: usize, tag: Tag) -> Posted<T> {
        Posted::new(data, |data| self.send(data, peer, tag))
    }

    /// As `post`, but done only once the peer has begun to receive.
    pub fn hand_over<T: Plain>(&self, data: Vec<T>, peer: usize, tag: Tag) -> Posted<T> {
        let (bytes, peer, tag) = (size_of_val(&data[..]), peer as c_int, tag as c_int);
        Posted::new(data, |data| {
            // SAFETY: the request borrows the data until it is complete.
            Request::new(unsafe { tm_hand_over(self.handle, data.as_ptr().cast(), bytes, peer, tag) })
        })
    }

    /// The next message that has arrived with this tag, in a `buffer` of any length, and its sender.
    pub fn poll(&self, tag: Tag, buffer: impl FnOnce() -> Vec<u8>) -> Option<(usize, Vec<u8>)> {
        let (mut peer, mut bytes) = (0, 0);
        // SAFETY: the handle is ours.
        unsafe { tm_probe(self.handle, tag as c_int, &mut peer, &mut bytes) }.then(|| {
            let mut data = buffer();
            data.resize(bytes, 0);
            self.receive(&mut data, peer as usize, tag).wait();
            (peer as usize, data)
        })
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and MPI lets pending requests finish.
        unsafe { tm_comm_free(self.handle) }
    }
}

/// A transfer in progress. Dropping it waits for its end, so it must never be leaked.
#[must_use]
pub struct Request<'a> {
    pending: Option<Handle>,
    data: PhantomData<&'a mut [u8]>,
}

impl Request<'_> {
    fn new(handle: Handle) -> Self {
        Self { pending: Some(handle), data: PhantomData }
    }

    /// Also lets MPI make progress.
    pub fn is_done(&mut self) -> bool {
        // SAFETY: the handle is forgotten once MPI has freed it.
        self.pending = self.pending.filter(|&handle| !unsafe { tm_test(handle) });
        self.pending.is_none()
    }

    pub fn wait(self) {}

    /// Waits, and leaves the core to others if that takes long. MPI's own waits spin.
    pub fn sleep(mut self) {
        let (start, mut naps) = (Instant::now(), Naps::default());
        while !self.is_done() {
            if start.elapsed() > SPIN {
                std::thread::sleep(naps.next());
            }
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if let Some(handle) = self.pending {
            // SAFETY: the request is pending, and its data is still borrowed.
            unsafe { tm_wait(handle) }
        }
    }
}

/// A transfer that owns its data.
pub struct Posted<T> {
    /// Dropped first.
    request: Request<'static>,
    data: Vec<T>,
}

impl<T> Posted<T> {
    pub fn new(mut data: Vec<T>, start: impl FnOnce(&mut [T]) -> Request) -> Self {
        // The vector's contents stay in place and untouched until the request is complete.
        let pending = start(&mut data).pending.take();
        Self { request: Request { pending, data: PhantomData }, data }
    }

    pub fn is_done(&mut self) -> bool {
        self.request.is_done()
    }

    pub fn wait(self) -> Vec<T> {
        self.request.wait();
        self.data
    }
}

/// The sleeps of a polling loop, which grow while nothing happens.
#[derive(Default)]
pub struct Naps(u64);

impl Naps {
    const LONGEST_MICROSECONDS: u64 = 1000;

    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 + self.0 / 4 + 4).min(Self::LONGEST_MICROSECONDS);
        Duration::from_micros(self.0)
    }

    pub fn reset(&mut self) {
        self.0 = 100;
    }
}
