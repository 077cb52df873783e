//! Operations that every rank of a communicator must call, in the same order.

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};

use tenon::matrix::Plain;

use super::calls::*;
use super::{Comm, Request, Tag};
use crate::error::{Error, Result};
use crate::memory::zeros;

/// An error that can travel.
pub trait Failure {
    fn into_parts(self) -> ([usize; 2], String);
    /// The error that arose on `rank`.
    fn from_parts(numbers: [usize; 2], text: String, rank: usize) -> Self;

    /// Says where, unless that is the rank that reports, or has been said.
    fn placed(text: String, rank: usize) -> String {
        if rank == 0 || text.starts_with("rank ") { text } else { format!("rank {rank}: {text}") }
    }
}

impl Failure for Error {
    fn into_parts(self) -> ([usize; 2], String) {
        ([self.code as usize, 0], self.message)
    }

    fn from_parts([code, _]: [usize; 2], text: String, rank: usize) -> Self {
        Self::new(code as i32, Self::placed(text, rank))
    }
}

impl Comm {
    /// The root's side of `broadcast`.
    pub fn announce<'a, T: Plain>(&self, data: &'a [T]) -> Request<'a> {
        let (bytes, root) = (size_of_val(data), self.rank as c_int);
        // SAFETY: the request borrows the data until it is complete, and the root only reads it.
        Request::new(unsafe { tm_broadcast(self.handle, data.as_ptr().cast_mut().cast(), bytes, root) })
    }

    pub fn broadcast<'a, T: Plain>(&self, data: &'a mut [T], root: usize) -> Request<'a> {
        let bytes = size_of_val(data);
        // SAFETY: the request borrows the data until it is complete, and any bytes make a `T`.
        Request::new(unsafe { tm_broadcast(self.handle, data.as_mut_ptr().cast(), bytes, root as c_int) })
    }

    /// Gives every rank the root's vector, whatever its length.
    pub fn share<T: Plain>(&self, data: Vec<T>, root: usize) -> Vec<T> {
        let mut len = [data.len()];
        self.broadcast(&mut len, root).wait();
        let mut data = if self.rank == root { data } else { zeros(len[0]) };
        self.broadcast(&mut data, root).wait();
        data
    }

    /// The few values of each rank, one rank after another.
    pub fn gather_all<T: Plain>(&self, mine: &[T]) -> Vec<T> {
        let mut all = mine.repeat(self.size);
        let bytes = c_int::try_from(size_of_val(mine)).expect("a few values");
        // SAFETY: `all` has room for each rank's values, and MPI refuses a rank that sends more.
        unsafe { tm_gather_all(self.handle, mine.as_ptr().cast(), bytes, all.as_mut_ptr().cast()) };
        all
    }

    /// Fills in the parts of `whole` that other ranks have. Rank r's part is `firsts[r]..firsts[r + 1]`.
    pub fn complete_parts<T: Plain>(&self, whole: &mut [T], firsts: &[usize]) {
        assert!(firsts.len() == self.size + 1 && firsts.is_sorted() && firsts[self.size] == whole.len());
        let narrow = |len: usize| c_int::try_from(len * size_of::<T>()).expect("a small vector");
        let (starts, bytes): (Vec<_>, Vec<_>) =
            firsts.windows(2).map(|at| (narrow(at[0]), narrow(at[1] - at[0]))).unzip();
        // SAFETY: each rank has a part, and the parts lie within `whole`.
        unsafe { tm_complete_parts(self.handle, whole.as_mut_ptr().cast(), bytes.as_ptr(), starts.as_ptr()) }
    }

    /// Sends parcels to some ranks. Returns how much each rank has sent here, and all of that in their order.
    pub fn exchange<T: Plain>(&self, parcels: &[(usize, impl AsRef<[T]>)]) -> (Vec<usize>, Vec<T>) {
        let mut counts = vec![0; self.size];
        parcels.iter().for_each(|(rank, parcel)| counts[*rank] = parcel.as_ref().len());
        // SAFETY: there is a count for each rank.
        unsafe { tm_swap_counts(self.handle, counts.as_mut_ptr()) };
        let mut all = zeros(counts.iter().sum());
        let (mut rest, mut requests) = (&mut all[..], Vec::new());
        for (rank, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            requests.extend(rest.split_off_mut(..count).map(|part| self.receive(part, rank, Tag::Parcel)));
        }
        let filled = parcels.iter().filter(|(_, parcel)| !parcel.as_ref().is_empty());
        requests.extend(filled.map(|(rank, parcel)| self.send(parcel.as_ref(), *rank, Tag::Parcel)));
        drop(requests);
        (counts, all)
    }

    pub fn sum(&self, values: &mut [f64]) {
        // SAFETY: the count is at most the slice's.
        unsafe { tm_sum(self.handle, values.as_mut_ptr(), c_int::try_from(values.len()).expect("a few values")) }
    }

    pub fn start_sum<'a>(&self, values: &'a mut [f64]) -> Request<'a> {
        let count = c_int::try_from(values.len()).expect("a few values");
        // SAFETY: the request borrows the values until it is complete.
        Request::new(unsafe { tm_start_sum(self.handle, values.as_mut_ptr(), count) })
    }

    /// The least of the ranks' values. Ranks that come early sleep.
    pub fn minimum(&self, value: usize) -> usize {
        let mut least = i64::try_from(value).unwrap_or(i64::MAX);
        // SAFETY: `least` outlives the request.
        Request::new(unsafe { tm_start_minimum(self.handle, &mut least) }).sleep();
        least as usize
    }

    pub fn any(&self, holds: bool) -> bool {
        self.minimum(usize::from(!holds)) == 0
    }

    /// Makes the first failure on any rank the outcome on all. Ranks that come early sleep.
    pub fn agree<T, E: Failure>(&self, outcome: std::result::Result<T, E>) -> std::result::Result<T, E> {
        let first = self.minimum(if outcome.is_err() { self.rank } else { self.size });
        if first == self.size {
            return outcome;
        }
        let (numbers, text) = outcome.err().map(E::into_parts).unwrap_or_default();
        let (numbers, text) = (self.share(numbers.to_vec(), first), self.share(text.into_bytes(), first));
        Err(E::from_parts([numbers[0], numbers[1]], String::from_utf8_lossy(&text).into_owned(), first))
    }

    /// Fails on all ranks unless all have the same `value`, which a message calls `name`.
    pub fn require_same(&self, name: &str, value: impl Hash) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        let hashes = self.gather_all(&[hasher.finish() as i64]);
        match hashes.iter().position(|&hash| hash != hashes[0]) {
            Some(rank) => Err(Error::argument(format_args!("ranks 0 and {rank} differ in {name}"))),
            None => Ok(()),
        }
    }
}
