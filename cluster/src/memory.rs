//! Arrays: large ones that may be refused, and their bytes.

use std::sync::{Arc, Mutex};

use tenon::machine::zeroed;
use tenon::matrix::Plain;

use crate::error::{Error, Result, SYSTEM};

/// `len` zeros, or an error where there is no memory for them.
pub fn try_zeros<T: Plain>(len: usize) -> Result<Vec<T>> {
    let bytes = len as u128 * size_of::<T>() as u128;
    zeroed(len).map_err(|_| Error::new(SYSTEM, format_args!("no memory for {bytes} bytes")))
}

/// Space for a message that is on its way already. Without it no rank could go on, so a refusal ends the job.
pub fn zeros<T: Plain>(len: usize) -> Vec<T> {
    zeroed(len).expect("memory for a message")
}

/// Used buffers, with their old contents. The page faults of a new one cost more than the copy that fills it.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    pub fn take(&self) -> Vec<u8> {
        self.0.lock().ok().and_then(|mut spares| spares.pop()).unwrap_or_default()
    }

    pub fn put(&self, buffer: Vec<u8>) {
        if let Ok(mut spares) = self.0.lock() {
            spares.push(buffer);
        }
    }
}

pub fn bytes_of<T: Plain>(values: &[T]) -> &[u8] {
    // SAFETY: plain data has no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

pub fn bytes_of_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: plain data has no padding, and any bytes make a value of it.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// The values in `bytes`, which need no alignment.
pub fn values_in<T: Plain>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // SAFETY: each chunk has the size of a `T`, and any bytes make one.
    bytes.chunks_exact(size_of::<T>()).map(|chunk| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() })
}
