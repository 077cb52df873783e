//! The master: it deals tiles to its own pool, sends panels to the clusters that join, and fills in C.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use serde::Serialize;
use tenon::machine::{log, warn};
use tenon::matrix::C64;

use super::job::Job;
use super::message::Message;
use super::pool::WorkerPool;
use super::{Options, Product};
use crate::error::{Error, Result};
use crate::link::{Link, Listener};
use crate::planning::schedule::Schedule;

/// How long the finished master stays, so that clusters whose link is down just then still hear of the end.
const FAREWELL: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub seconds: f64,
    pub gflops: f64,
    pub tiles: usize,
    pub clusters: Vec<ClusterReport>,
}

/// What a remote cluster has contributed.
#[derive(Debug, Default, Serialize)]
pub struct ClusterReport {
    pub address: String,
    pub workers: usize,
    pub tiles: usize,
    /// Its rate while it returned the later half of its tiles.
    pub stable_gflops: Option<f64>,
    pub panels: usize,
    /// Tiles that it was given, and that went to others because it was slow.
    pub tiles_taken_back: usize,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub reconnections: usize,
    pub lost: bool,
}

struct Remote {
    link: Link,
    /// What to send once the link has room. Blocks are copied only then.
    orders: VecDeque<Message>,
    /// When each of its tiles came, and the tile's flops.
    arrivals: Vec<(Instant, f64)>,
    report: ClusterReport,
}

struct Master<'a, 'b> {
    job: Job,
    product: Product<'a>,
    pool: &'a mut WorkerPool<'b>,
    schedule: Schedule,
    listener: Option<Listener>,
    /// Those that have not said yet how many workers they have.
    newcomers: Vec<(Link, SocketAddr)>,
    remotes: Vec<Remote>,
}

pub fn lead(pool: &mut WorkerPool, mut product: Product, options: &Options) -> Result<Report> {
    let mut job = product.job(options.block).check()?;
    let everything = job.sides.map(|side| 0..side);
    let listener = if options.address.is_some() || options.wait_for > 0 {
        let (address, credentials) = options.link_parts()?;
        let listener = Listener::open(address, credentials, options.link)?;
        log(format_args!("listening on {}", listener.address));
        Some(listener)
    } else {
        None
    };
    if product.alpha == C64::ZERO || product.shape.contains(&0) {
        if !job.sides.contains(&0) {
            product.update(everything.clone(), None);
        }
        (job.sides, job.depth) = ([0, 0], 0);
    }
    pool.announce(job);
    let schedule = Schedule::new(job.panels());
    let tiles = schedule.tiles_left();
    let mut master = Master { job, product, pool, schedule, listener, newcomers: vec![], remotes: vec![] };
    master.wait_for(options);
    let start = Instant::now();
    while master.schedule.tiles_left() > 0 {
        master.admit();
        master.serve_remotes();
        master.serve_workers(options.standby)?;
    }
    let seconds = start.elapsed().as_secs_f64();
    let gflops = if tiles == 0 { 0.0 } else { job.flops(everything) / seconds / 1e9 };
    Ok(Report { seconds, gflops, tiles, clusters: master.take_leave() })
}

impl Master<'_, '_> {
    fn wait_for(&mut self, options: &Options) {
        let start = Instant::now();
        while self.remotes.len() < options.wait_for {
            if start.elapsed() > options.link.patience() {
                return warn(format_args!("starting with {} of {} clusters", self.remotes.len(), options.wait_for));
            }
            self.admit();
            self.pool.collect();
        }
    }

    fn admit(&mut self) {
        self.newcomers.extend(self.listener.as_mut().and_then(Listener::poll));
        for (mut link, address) in std::mem::take(&mut self.newcomers) {
            match link.receive(Message::longest(None)) {
                Ok(None) if link.end().is_none() => self.newcomers.push((link, address)),
                Ok(Some(bytes)) => {
                    if let Ok((Message::Ready(workers), _)) = Message::decode(&bytes, None) {
                        self.schedule.add_remote(workers);
                        let report = ClusterReport { address: address.to_string(), workers, ..Default::default() };
                        let orders = [Message::Job(self.job)].into();
                        self.remotes.push(Remote { link, orders, arrivals: vec![], report });
                    }
                }
                _ => {}
            }
        }
    }

    fn serve_workers(&mut self, standby: bool) -> Result<()> {
        let is_resting = standby && self.remotes.iter().any(|remote| !remote.report.lost);
        let Self { job, product, pool, schedule, .. } = self;
        let next_tile = || if is_resting { None } else { schedule.next_local() };
        pool.deal(job, next_tile, |panel, step, order| product.append_block(job, panel, step, order));
        if let Some(reply) = pool.collect()
            && let (Message::Finished(tile), sums) = Message::decode(&reply, Some(job))?
            && schedule.finish(tile)
        {
            product.update(job.tile_ranges(tile), Some(sums));
        }
        Ok(())
    }

    fn serve_remotes(&mut self) {
        while let Some((number, tile)) = self.schedule.next_revoked() {
            let Remote { orders, report, .. } = &mut self.remotes[number];
            report.tiles_taken_back += 1;
            match orders.iter().position(|order| matches!(order, Message::Compute(unsent) if *unsent == tile)) {
                Some(place) => _ = orders.remove(place),
                None => orders.push_back(Message::Cancel(tile)),
            }
        }
        for number in 0..self.remotes.len() {
            if !self.remotes[number].report.lost
                && let Err(cause) = self.take_results(number).map(|()| self.send_orders(number))
            {
                let Remote { link, report, .. } = &mut self.remotes[number];
                warn(format_args!("lost the cluster at {}, whose work goes to the others: {cause}", report.address));
                link.abandon(cause);
                report.lost = true;
                self.schedule.lose(number);
            }
        }
    }

    fn take_results(&mut self, number: usize) -> Result<()> {
        let remote = &mut self.remotes[number];
        while let Some(bytes) = remote.link.receive(Message::longest(Some(&self.job)))? {
            let (message, sums) = Message::decode(&bytes, Some(&self.job))?;
            let Message::Finished(tile) = message else { return Err(message.unexpected()) };
            if self.schedule.finish(tile) {
                self.product.update(self.job.tile_ranges(tile), Some(sums));
                self.pool.abandon(tile);
                remote.arrivals.push((Instant::now(), self.job.flops(self.job.tile_ranges(tile))));
            }
        }
        remote.link.end().map_or(Ok(()), |end| end.and(Err(Error::link("it has left"))))
    }

    fn send_orders(&mut self, number: usize) {
        let Remote { link, orders, report, .. } = &mut self.remotes[number];
        while link.flush() == 0 {
            if orders.is_empty()
                && let Some(delivery) = self.schedule.next_remote(number)
            {
                report.panels += usize::from(delivery.panel.is_some());
                let blocks = |panel| (0..self.job.steps()).map(move |step| Message::Block(panel, step));
                orders.extend(delivery.panel.into_iter().flat_map(blocks));
                orders.extend(delivery.tiles.into_iter().map(Message::Compute));
            }
            match orders.pop_front() {
                Some(order @ Message::Block(panel, step)) => {
                    let mut bytes = order.encode(self.job.bytes(self.job.block_ranges(panel, step)));
                    self.product.append_block(&self.job, panel, step, &mut bytes);
                    link.send(bytes);
                }
                Some(order) => link.send(order.encode(0)),
                None => break,
            }
        }
    }

    fn take_leave(mut self) -> Vec<ClusterReport> {
        let start = Instant::now();
        while start.elapsed() < FAREWELL {
            self.admit();
            let newcomers = self.newcomers.iter_mut().map(|(link, _)| link);
            let links = self.remotes.iter_mut().map(|remote| &mut remote.link).chain(newcomers);
            if links.filter(|link| link.end().is_none()).map(Link::close).count() == 0 {
                break;
            }
            self.pool.collect();
        }
        self.remotes.into_iter().map(Remote::into_report).collect()
    }
}

impl Remote {
    fn into_report(self) -> ClusterReport {
        let [bytes_sent, bytes_received] = self.link.traffic();
        let stable_gflops = match &self.arrivals[self.arrivals.len() / 2..] {
            [(first, _), later @ ..] => later.last().map(|(last, _)| {
                later.iter().map(|(_, flops)| flops).sum::<f64>() / (*last - *first).as_secs_f64() / 1e9
            }),
            [] => None,
        };
        let (tiles, reconnections) = (self.arrivals.len(), self.link.reconnections());
        ClusterReport { tiles, stable_gflops, bytes_sent, bytes_received, reconnections, ..self.report }
    }
}
