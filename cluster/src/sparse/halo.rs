//! The four ways in which ranks get the elements of a vector that their rows refer to.
//!
//! All four deliver the same values, so the choice changes no bit of a result.

use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Instant;

use tenon::machine::zeroed;
use tenon::matrix::Real;
use tenon::sparse::{Cost, Counter, Error};

use super::Result;
use super::rows::{Partition, Pattern};
use crate::mpi::{Comm, Request, Tag};

const TRIALS: usize = 5;
/// A method is not tried where it would bring a rank this many times its own rows and ghosts.
const MOST_WASTE: usize = 8;
/// MPIs have a limited number of communicators.
const MOST_GROUPS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Exchange {
    /// Send each neighbour the whole of this rank's part
    Isend,
    /// Send the run from the first to the last element that it needs
    IsendIdx,
    /// Send only what it needs, packed
    CommBuffer,
    /// Broadcast the whole part to the group of neighbours
    Ibcast,
}

impl Exchange {
    pub const ALL: [Self; 4] = [Self::Isend, Self::IsendIdx, Self::CommBuffer, Self::Ibcast];

    /// The rows of `part` that travel so that the sorted `needed` arrive. None do as a run if they are packed.
    fn run(self, part: Range<usize>, needed: &[u32]) -> Range<usize> {
        match self {
            Self::Isend | Self::Ibcast => part,
            Self::IsendIdx => needed[0] as usize..needed[needed.len() - 1] as usize + 1,
            Self::CommBuffer => 0..0,
        }
    }

    fn runs(self, partition: &Partition, pattern: &Pattern) -> Vec<Range<usize>> {
        let receives = pattern.receives.iter();
        receives.map(|(rank, places)| self.run(partition.rows_of(*rank), &pattern.ghosts[places.clone()])).collect()
    }
}

pub struct Halo<T> {
    comm: Rc<Comm>,
    pattern: Rc<Pattern>,
    pub method: Exchange,
    /// The rows that come from each neighbour.
    runs: Vec<Range<usize>>,
    /// Those rows, or else the packed values on their way out.
    staging: Vec<T>,
    ghosts: Vec<T>,
    /// For `Ibcast`: the group of each neighbour that sends, and our own, by root. A root is rank 0 of its group.
    groups: Vec<Comm>,
    /// The time that work has not hidden, and the bytes received.
    pub counter: Counter,
}

impl<T: Real> Halo<T> {
    /// With this method, or else with the one that is fastest here.
    pub fn new(
        comm: &Rc<Comm>,
        partition: &Partition,
        pattern: &Rc<Pattern>,
        method: Option<Exchange>,
    ) -> Result<Self> {
        if let Some(method) = method {
            return Self::with_method(comm, partition, pattern, method);
        }
        let x = comm.agree(zeroed(partition.own.len()).map_err(Error::from))?;
        let mut best = Self::with_method(comm, partition, pattern, Exchange::CommBuffer)?;
        let mut least = best.time(&x);
        for method in Exchange::ALL.into_iter().filter(|&method| method != Exchange::CommBuffer && comm.size() > 1) {
            let volume: usize = method.runs(partition, pattern).iter().map(Range::len).sum();
            if !comm.any(volume > MOST_WASTE * (x.len() + pattern.ghosts.len()))
                && let Ok(mut rival) = Self::with_method(comm, partition, pattern, method)
                && let seconds = rival.time(&x)
                && seconds < least
            {
                (best, least) = (rival, seconds);
            }
        }
        Ok(Self { counter: Counter::default(), ..best })
    }

    fn with_method(comm: &Rc<Comm>, partition: &Partition, pattern: &Rc<Pattern>, method: Exchange) -> Result<Self> {
        let runs = method.runs(partition, pattern);
        let staged = match method {
            Exchange::CommBuffer => pattern.sends.iter().map(|(_, rows)| rows.len()).sum(),
            _ => runs.iter().map(Range::len).sum(),
        };
        let allocate = || match method {
            Exchange::Ibcast if runs.len() > MOST_GROUPS => {
                Err(Error::BadArgument(format!("ibcast serves up to {MOST_GROUPS} neighbours, not {}", runs.len())))
            }
            _ => Ok((zeroed(staged)?, zeroed(pattern.ghosts.len())?)),
        };
        let (staging, ghosts) = comm.agree(allocate())?;
        let groups = if method == Exchange::Ibcast { groups(comm, pattern) } else { Vec::new() };
        let (comm, pattern) = (Rc::clone(comm), Rc::clone(pattern));
        Ok(Self { comm, pattern, method, runs, staging, ghosts, groups, counter: Counter::default() })
    }

    /// The ranks' total for their median exchange. It is the same on all.
    fn time(&mut self, x: &[T]) -> f64 {
        let times = [(); TRIALS].map(|()| {
            let start = Instant::now();
            self.exchange(x, &mut |_| {});
            start.elapsed().as_secs_f64()
        });
        let mut total = [tenon_command::median(times)];
        self.comm.sum(&mut total);
        total[0]
    }

    /// Returns the ghosts of the vector whose own part is `x`.
    ///
    /// While they travel, `work` runs. Any thread of it may call its argument: on this thread, that moves them on.
    pub fn exchange(&mut self, x: &[T], work: &mut dyn FnMut(&(dyn Fn() + Sync))) -> &[T] {
        let (start, master) = (Instant::now(), std::thread::current().id());
        let requests = Mutex::new(self.start(x));
        let starting = start.elapsed();
        work(&|| {
            if std::thread::current().id() == master
                && let Ok(mut requests) = requests.lock()
            {
                requests.retain_mut(|request| !request.is_done());
            }
        });
        let resumed = Instant::now();
        drop(requests);
        if self.method != Exchange::CommBuffer {
            let mut staged = &self.staging[..];
            for ((_, places), run) in self.pattern.receives.iter().zip(&self.runs) {
                places.clone().for_each(|at| self.ghosts[at] = staged[self.pattern.ghosts[at] as usize - run.start]);
                staged = &staged[run.len()..];
            }
        }
        let received = if self.method == Exchange::CommBuffer { &self.ghosts } else { &self.staging };
        self.counter.measure(Cost::of_pass::<T>(received.len(), 1, 0), || {});
        self.counter.seconds += (starting + resumed.elapsed()).as_secs_f64();
        &self.ghosts
    }

    fn start<'a>(&'a mut self, x: &'a [T]) -> Vec<Request<'a>> {
        let Self { comm, pattern, method, runs, staging, ghosts, groups, .. } = self;
        let (mut staging, mut ghosts, mut requests) = (&mut staging[..], &mut ghosts[..], Vec::new());
        let take = |rest: &mut &'a mut [T], len| rest.split_off_mut(..len).expect("buffers are sized for the pattern");
        let mut incoming = groups.iter().filter(|group| group.rank() > 0);
        for ((rank, places), run) in pattern.receives.iter().zip(runs) {
            requests.push(match incoming.next() {
                Some(group) => group.broadcast(take(&mut staging, run.len()), 0),
                None if *method == Exchange::CommBuffer => {
                    comm.receive(take(&mut ghosts, places.len()), *rank, Tag::Halo)
                }
                None => comm.receive(take(&mut staging, run.len()), *rank, Tag::Halo),
            });
        }
        requests.extend(groups.iter().find(|group| group.rank() == 0).map(|own| own.announce(x)));
        for (rank, rows) in pattern.sends.iter().filter(|_| *method != Exchange::Ibcast) {
            let values = if *method == Exchange::CommBuffer {
                let packed = take(&mut staging, rows.len());
                packed.iter_mut().zip(rows).for_each(|(value, &row)| *value = x[row as usize]);
                packed
            } else {
                &x[method.run(0..x.len(), rows)]
            };
            requests.push(comm.send(values, *rank, Tag::Halo));
        }
        requests
    }
}

/// A group for each rank that sends, of that root and those who receive from it.
fn groups(comm: &Comm, pattern: &Pattern) -> Vec<Comm> {
    let receivers = pattern.sends.iter().map(|(rank, _)| *rank);
    let own: Vec<_> = [comm.rank()].into_iter().chain(receivers.clone()).map(|rank| rank as c_int).collect();
    let members = receivers.chain((own.len() > 1).then_some(comm.rank()));
    let (counts, lists) = comm.exchange(&members.map(|rank| (rank, &own)).collect::<Vec<_>>());
    // All ranks make their groups in the order of the roots, so none waits for another in a circle.
    let mut lists = &lists[..];
    let lists = counts.into_iter().filter(|&count| count > 0).filter_map(|count| lists.split_off(..count));
    lists.map(|members| comm.of_members(members)).collect()
}
