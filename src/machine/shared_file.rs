//! A file as counters that several processes share.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;

/// Maps all of `file`, which is open for reading and writing, for the rest of the process's life.
///
/// What is stored reaches the file however the process ends, and forked children share it.
pub fn shared_words(file: &File) -> io::Result<&'static [AtomicU64]> {
    let bytes = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is page-aligned, this long and never unmapped, and atomics may change under us.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), bytes / size_of::<AtomicU64>()) })
}
