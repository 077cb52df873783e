//! A product shared by the ranks of one cluster, and by other clusters that join it.
//!
//! Rank 0 is the master and holds the matrices. Rank 0 of a cluster that joins is its sub-master. Both deal pairs
//! of blocks to a pool, in which every rank computes on a thread of its own while its first thread communicates.

mod job;
mod master;
mod message;
mod pool;
mod product;
mod sub_master;
mod worker;

use std::path::PathBuf;

pub use master::{Report, lead};
pub use pool::with_workers;
pub use product::{Operand, Product};
pub use sub_master::join;

use crate::error::{Error, Result};
use crate::link::{Credentials, Settings};

pub const DEFAULT_BLOCK: usize = 512;

pub struct Options {
    pub block: usize,
    /// Where the master listens.
    pub address: Option<String>,
    pub credentials: Option<PathBuf>,
    /// How many clusters must have joined before the master starts.
    pub wait_for: usize,
    /// Whether the master's cluster computes only while no other is at work.
    pub standby: bool,
    pub link: Settings,
}

impl Options {
    fn link_parts(&self) -> Result<(&str, Credentials)> {
        self.link.check()?;
        let (Some(address), Some(path)) = (&self.address, &self.credentials) else {
            return Err(Error::argument("a link between clusters needs an address and a file of credentials"));
        };
        Ok((address, Credentials::read(path)?))
    }
}
