//! Datatypes that pick a subset of an array.

use std::ffi::c_int;
use std::ops::Range;

use super::calls::*;
use super::{Comm, Request, Tag};

pub struct Datatype {
    pub(super) handle: Handle,
    /// How many bytes it picks.
    pub(super) bytes: usize,
    /// The end of the last of them.
    pub(super) reach: usize,
}

impl Datatype {
    pub fn element(bytes: usize) -> Self {
        assert!(c_int::try_from(bytes).is_ok());
        // SAFETY: the size fits.
        Self { handle: unsafe { tm_type_element(bytes) }, bytes, reach: bytes }
    }

    /// Copies of this type at the indices in `runs`, which ascend, where each index is `stride` bytes further.
    pub fn repeated(&self, stride: usize, runs: &[Range<usize>]) -> Self {
        let narrow = |value: usize| c_int::try_from(value).expect("layouts limit their extents");
        let (starts, lens): (Vec<_>, Vec<_>) = runs.iter().map(|run| (narrow(run.start), narrow(run.len()))).unzip();
        // SAFETY: both arrays have an entry for each run.
        let handle = unsafe { tm_type_runs(self.handle, stride, narrow(runs.len()), starts.as_ptr(), lens.as_ptr()) };
        let bytes = self.bytes * runs.iter().map(Range::len).sum::<usize>();
        Self { handle, bytes, reach: runs.last().map_or(0, |run| (run.end - 1) * stride + self.reach) }
    }

    /// Hands the type to the program, which is to free it.
    pub fn into_fortran(self) -> c_int {
        // SAFETY: the handle is ours, and stays valid.
        unsafe { tm_type_to_fortran(std::mem::ManuallyDrop::new(self).handle) }
    }
}

impl Drop for Datatype {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and MPI keeps what pending requests and outer types need.
        unsafe { tm_type_free(self.handle) }
    }
}

impl Comm {
    /// Sends a subset of `source` to each of some peers, and fills a subset of `target` from each of some others.
    pub fn swap_subsets(
        &self,
        (source, sends): (&[u8], &[(usize, Datatype)]),
        (target, receives): (&mut [u8], &[(usize, Datatype)]),
    ) {
        let within = |subsets: &[(usize, Datatype)], len| subsets.iter().all(|(_, subset)| subset.reach <= len);
        assert!(within(sends, source.len()) && within(receives, target.len()));
        let (source, target, tag) = (source.as_ptr().cast(), target.as_mut_ptr().cast(), Tag::Reshape as c_int);
        let mut requests = Vec::new();
        // SAFETY: the subsets lie within the slices, which stay borrowed until the requests are dropped.
        unsafe {
            for (peer, subset) in receives {
                requests.push(Request::new(tm_receive_typed(self.handle, target, subset.handle, *peer as c_int, tag)));
            }
            for (peer, subset) in sends {
                requests.push(Request::new(tm_send_typed(self.handle, source, subset.handle, *peer as c_int, tag)));
            }
        }
    }
}
