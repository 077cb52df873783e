//! The sub-master of a cluster that joins: it keeps every panel that it is sent, and deals tiles to its pool.

use std::collections::{HashMap, VecDeque};

use super::Options;
use super::job::{Job, panels_of};
use super::message::{HEADER_BYTES, Message};
use super::pool::WorkerPool;
use crate::error::{Error, Result};
use crate::link::{Link, dial};
use crate::planning::schedule::{Panel, Tile};

#[derive(Default)]
struct SubMaster {
    job: Option<Job>,
    /// The `Block` messages of each panel, by step.
    panels: HashMap<Panel, Vec<Vec<u8>>>,
    queue: VecDeque<Tile>,
}

/// Works for the master at the options' address until its product is complete. Returns how many tiles it computed.
pub fn join(pool: &mut WorkerPool, options: &Options) -> Result<usize> {
    let (address, credentials) = options.link_parts()?;
    let mut link = dial(address, credentials, options.link)?;
    link.send(Message::Ready(pool.size()).encode(0));
    SubMaster::default().work(pool, &mut link).map_err(|cause| Error::link(format_args!("{address}: {cause}")))
}

impl SubMaster {
    fn work(&mut self, pool: &mut WorkerPool, link: &mut Link) -> Result<usize> {
        let mut computed = 0;
        loop {
            if let Some(end) = link.end() {
                return end.map(|()| computed);
            }
            while let Some(bytes) = link.receive(Message::longest(self.job.as_ref()))? {
                self.obey(pool, bytes)?;
            }
            // Results do not pile up before a slow link.
            let has_space = link.flush() < pool.size();
            let Self { job, panels, queue } = self;
            if let Some(job) = job {
                let next_tile = || has_space.then(|| queue.pop_front()).flatten();
                pool.deal(job, next_tile, |panel, step, order| order.extend(&panels[&panel][step][HEADER_BYTES..]));
            }
            if let Some(reply) = pool.collect()
                && let (Message::Finished(_), _) = Message::decode(&reply, job.as_ref())?
            {
                link.send(reply);
                computed += 1;
            }
        }
    }

    fn obey(&mut self, pool: &mut WorkerPool, bytes: Vec<u8>) -> Result<()> {
        let blocks = |panel| self.panels.get(&panel).map_or(0, Vec::len);
        let is_whole = |panel| self.job.is_some_and(|job| job.steps() > 0 && blocks(panel) == job.steps());
        match Message::decode(&bytes, self.job.as_ref())?.0 {
            Message::Job(job) => pool.announce(*self.job.insert(job)),
            Message::Block(panel, step) if step == blocks(panel) => self.panels.entry(panel).or_default().push(bytes),
            Message::Compute(tile) if panels_of(tile).into_iter().all(is_whole) => self.queue.push_back(tile),
            Message::Cancel(tile) => {
                self.queue.retain(|&queued| queued != tile);
                pool.abandon(tile);
            }
            message => return Err(message.unexpected()),
        }
        Ok(())
    }
}
