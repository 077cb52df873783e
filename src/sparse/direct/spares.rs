//! Recycles the large panels of updates. The allocator would return them to the system, which clears them anew.

use std::sync::Mutex;

use crate::machine::{OutOfMemory, discard, zeroed};
use crate::matrix::Scalar;

/// The allocator keeps smaller ones by itself.
const LEAST_BYTES: usize = 64 << 10;

/// By ascending capacity.
pub struct Spares<T>(Mutex<Vec<Vec<T>>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Scalar> Spares<T> {
    /// `len` elements with any values. New memory takes the place of as much that is idle.
    pub fn take(&self, len: usize) -> Result<Vec<T>, OutOfMemory> {
        if len * size_of::<T>() >= LEAST_BYTES {
            let mut idle = self.0.lock().unwrap();
            let at = idle.partition_point(|spare| spare.capacity() < len);
            if idle.get(at).is_some_and(|spare| spare.capacity() <= 2 * len) {
                let mut spare = idle.remove(at);
                spare.resize(len, T::ZERO);
                return Ok(spare);
            }
            let mut freed = 0;
            while freed < len && !idle.is_empty() {
                freed += idle.remove(0).capacity();
            }
        }
        zeroed(len)
    }

    /// Returns about `len` idle elements to the system, which is about to give as many for something else.
    /// That takes a system call for each panel, so the largest go first, and the lock is not held meanwhile.
    pub fn release(&self, len: usize) {
        let mut freed = 0;
        while freed < len
            && let Some(spare) = { self.0.lock().unwrap().pop() }
        {
            freed += spare.capacity();
            discard(spare);
        }
    }

    pub fn give(&self, spare: Vec<T>) {
        if spare.capacity() * size_of::<T>() >= LEAST_BYTES {
            let mut idle = self.0.lock().unwrap();
            let at = idle.partition_point(|other| other.capacity() < spare.capacity());
            idle.insert(at, spare);
        }
    }
}
