//! The interface for pure MPI programs: neighbouring ranks of a node hand their rows to the first of them, and sleep.
//!
//! That master solves with the threads and CPUs of them all. In a hybrid program, each rank is a team of its own.

use std::borrow::Cow;
use std::rc::Rc;

use tenon::context::Ctx;
use tenon::matrix::Real;
use tenon::sparse::Csr;

use super::Result;
use super::rows::{Partition, send_all_rows};
use crate::cpus;
use crate::host;
use crate::mpi::Comm;
use tenon::machine::Cpus;

pub struct Team {
    pub members: Comm,
    /// On a master, all the masters.
    pub masters: Option<Rc<Comm>>,
    partition: Partition,
    cpus: Cpus,
    threads: usize,
}

impl Team {
    /// Teams have at most `largest` ranks. Those are consecutive, so that their rows are too.
    pub fn new(comm: &Comm, largest: usize, rows: usize, is_pinned: bool) -> Self {
        let node = if largest > 1 { comm.of_node().minimum(comm.rank()) } else { comm.rank() };
        let nodes = comm.gather_all(&[node]);
        let before = nodes[..comm.rank()].iter().rev().take_while(|&&other| other == node).count();
        let members = comm.split(comm.rank() - before % largest);
        let is_master = members.rank() == 0;
        let masters = Some(Rc::new(comm.split(is_master.into()))).filter(|_| is_master);
        // Ranks that may use the same CPUs would all pin their threads to the first ones.
        let cpus = cpus::joined(if is_pinned { cpus::own_part(comm) } else { Cpus::of_this_thread() }, &members);
        // Ranks that are not bound each count all the node's CPUs as their threads.
        let wishes = members.gather_all(&[host::ctx().threads()]);
        let threads = wishes.iter().sum::<usize>().min(cpus.count());
        Self { partition: Partition::new(&members, rows), members, masters, cpus, threads }
    }

    fn is_alone(&self) -> bool {
        self.members.size() == 1
    }

    pub fn ctx(&self) -> Ctx<'static> {
        if self.is_alone() { host::ctx() } else { host::ctx().with_threads(self.threads) }
    }

    /// Runs `work` on a master, on the team's CPUs. The others sleep until it has ended.
    pub fn on_master<R>(&self, work: impl FnOnce(Ctx, &Rc<Comm>) -> Result<R>) -> Result<Option<R>> {
        let outcome = self.masters.as_ref().map(|masters| self.cpus.run(|| work(self.ctx(), masters)));
        self.members.agree(outcome.transpose())
    }

    pub fn gather_rows<T: Real>(&self, rows: Csr<T>) -> Result<Csr<T>> {
        if self.is_alone() { Ok(rows) } else { send_all_rows(host::ctx().sequential(), &self.members, &rows, 0..1) }
    }

    /// The team's vector on its master, and nothing elsewhere.
    pub fn gather<'a, T: Real>(&self, own: &'a [T]) -> Cow<'a, [T]> {
        if self.is_alone() { own.into() } else { self.members.exchange(&[(0, own)]).1.into() }
    }

    /// Lets `work` change the team's vector on its master.
    pub fn with_gathered<T: Real, R>(&self, own: &mut [T], work: impl FnOnce(&mut [T]) -> R) -> R {
        if self.is_alone() {
            return work(own);
        }
        let mut whole = self.gather(own).into_owned();
        let outcome = work(&mut whole);
        let ranks = (0..self.members.size()).filter(|_| self.masters.is_some());
        let parts: Vec<_> = ranks.map(|rank| (rank, &whole[self.partition.rows_of(rank)])).collect();
        own.copy_from_slice(&self.members.exchange(&parts).1);
        outcome
    }
}
