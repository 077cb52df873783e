//! The host: its topology, our threads and our scratch memory.

mod arena;
mod buffer;
mod cpus;
mod draft;
mod float_mode;
#[cfg(feature = "hwloc")]
mod hwloc;
mod layout;
pub mod lockstep;
mod mapping;
mod memory;
pub mod parts;
mod pinning;
mod process;
mod separator;
mod shared_file;
mod sysfs;
pub mod team;
mod topology;

// `lockstep` takes these from here, so that its test can give it others.
use std::sync::atomic as sync;
use std::time::Instant;
use std::{hint, thread};

#[cfg(test)]
pub use arena::without_scratch;
pub use arena::{Scratch, release_all_scratch, release_scratch, scratch, sparing_huge_pages};
pub use buffer::{Buffer, CACHE_LINE, OutOfMemory, discard, zeroed};
pub use cpus::{Cpus, current_cpu};
pub use draft::{Draft, check_replaceable, link_target, replace_file};
pub use float_mode::{in_float_mode, without_traps};
pub use layout::{Core, Layout, nearest_first};
pub use memory::memory_limit;
pub use pinning::Pinning;
pub use process::{library_path, log, warn};
pub use separator::{IN_SEPARATOR, separate};
pub use shared_file::shared_words;
pub use topology::{Topology, cpu_name};
