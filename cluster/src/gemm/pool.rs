//! The workers of one cluster, as its master or sub-master sees them.

use std::time::Duration;

use super::job::{Job, panels_of};
use super::message::Message;
use super::worker::{Calculator, serve};
use crate::error::Result;
use crate::mpi::{Comm, Naps, Posted, Tag};
use crate::planning::schedule::{Panel, Tile};

/// A worker has the pair of blocks that it multiplies, and one in reserve.
const PAIRS_IN_HAND: usize = 2;

#[derive(Clone, Default)]
struct Worker {
    /// Its tile, and the step to send next.
    next: Option<(Tile, usize)>,
    in_hand: usize,
}

pub struct WorkerPool<'a> {
    comm: &'a Comm,
    /// Rank 0's own.
    calculator: Calculator,
    workers: Vec<Worker>,
    orders: Vec<Posted<u8>>,
    naps: Naps,
}

impl<'a> WorkerPool<'a> {
    pub(super) fn new(comm: &'a Comm, calculator: Calculator) -> Self {
        Self { comm, calculator, workers: vec![Worker::default(); comm.size()], orders: vec![], naps: Naps::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.workers.len()
    }

    fn give(&mut self, rank: usize, order: Vec<u8>) {
        if rank == 0 { self.calculator.give(order) } else { self.orders.push(self.comm.post(order, rank, Tag::Order)) }
    }

    pub(super) fn announce(&mut self, job: Job) {
        (0..self.size()).for_each(|rank| self.give(rank, Message::Job(job).encode(0)));
    }

    /// Fills every worker's hands, idle workers first. Rank 0 comes last, since it also has the dealing to do.
    pub(super) fn deal(
        &mut self,
        job: &Job,
        mut next_tile: impl FnMut() -> Option<Tile>,
        append_block: impl Fn(Panel, usize, &mut Vec<u8>),
    ) {
        for (round, rank) in
            (0..PAIRS_IN_HAND).flat_map(|round| (0..self.comm.size()).rev().map(move |rank| (round, rank)))
        {
            let worker = &mut self.workers[rank];
            if worker.in_hand == round
                && let Some((tile, step)) = worker.next.or_else(|| Some((next_tile()?, 0)))
            {
                worker.next = Some((tile, step + 1)).filter(|_| step + 1 < job.steps());
                worker.in_hand += 1;
                let mut order =
                    Message::Step(tile, step).encode_in(self.calculator.spares.take(), job.pair_bytes(tile, step));
                panels_of(tile).into_iter().for_each(|panel| append_block(panel, step, &mut order));
                self.give(rank, order);
            }
        }
    }

    /// Sends no further steps of a tile.
    pub(super) fn abandon(&mut self, tile: Tile) {
        self.workers.iter_mut().for_each(|worker| _ = worker.next.take_if(|&mut (own, _)| own == tile));
    }

    /// A worker's reply. If there is none, this is where the dealing thread sleeps.
    pub(super) fn collect(&mut self) -> Option<Vec<u8>> {
        self.orders.extract_if(.., Posted::is_done).for_each(|order| self.calculator.spares.put(order.wait()));
        // Large messages move only while we call MPI.
        if !self.orders.is_empty() {
            self.naps.reset();
        }
        let own = |limit| Some((0, self.calculator.reply_within(limit)?));
        let (rank, reply) =
            own(Duration::ZERO).or_else(|| self.comm.poll(Tag::Reply, Vec::new)).or_else(|| own(self.naps.next()))?;
        self.workers[rank].in_hand -= 1;
        self.naps.reset();
        Some(reply)
    }

    pub(super) fn dismiss(mut self) {
        while self.workers.iter().any(|worker| worker.in_hand > 0) {
            self.collect();
        }
        (1..self.size()).for_each(|rank| self.give(rank, Message::Stop.encode(0)));
    }
}

/// Runs `lead` on rank 0, with all ranks as its pool. Every rank gets its error; only rank 0 gets its value.
pub fn with_workers<R>(comm: &Comm, lead: impl FnOnce(&mut WorkerPool) -> Result<R>) -> Result<Option<R>> {
    let calculator = comm.agree(Calculator::start())?;
    let outcome = if comm.rank() == 0 {
        let mut pool = WorkerPool::new(comm, calculator);
        let outcome = lead(&mut pool).map(Some);
        pool.dismiss();
        outcome
    } else {
        serve(comm, &calculator);
        Ok(None)
    };
    comm.agree(outcome)
}
