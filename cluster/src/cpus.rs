//! The CPUs that a thread may run on, and how the ranks of a node divide them.

use crate::mpi::Comm;
use crate::planning::layout::even_run;

const WORDS: usize = size_of::<libc::cpu_set_t>() / size_of::<usize>();
const BITS: usize = usize::BITS as usize;

/// A bit for each CPU.
#[derive(Clone, Copy, PartialEq)]
pub struct Cpus([usize; WORDS]);

impl Cpus {
    /// Those of this thread. A refusal leaves the set empty.
    pub fn allowed() -> Self {
        let mut words = [0; WORDS];
        // SAFETY: the array has a set's size and alignment.
        unsafe { libc::sched_getaffinity(0, size_of_val(&words), words.as_mut_ptr().cast()) };
        Self(words)
    }

    /// Runs `work` on these CPUs, which the threads that it starts inherit. A refusal costs speed at most.
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let before = Self::allowed();
        // SAFETY: the kernel copies a set's size of bytes.
        let allow = |Self(words)| unsafe { libc::sched_setaffinity(0, size_of_val(&words), words.as_ptr().cast()) };
        allow(self);
        let outcome = work();
        allow(before);
        outcome
    }

    fn members(self) -> Vec<usize> {
        (0..WORDS * BITS).filter(|cpu| self.0[cpu / BITS] >> (cpu % BITS) & 1 == 1).collect()
    }

    pub fn count(self) -> usize {
        self.members().len()
    }

    /// The CPUs that any of the ranks has. Collective.
    pub fn joined_over(self, comm: &Comm) -> Self {
        let sets = comm.gather_all(&self.0);
        Self(std::array::from_fn(|word| sets[word..].iter().step_by(WORDS).fold(0, |all, set| all | set)))
    }

    /// This rank's part, where other ranks of its node have the same CPUs. It has at least one. Collective.
    pub fn divided_over(self, comm: &Comm) -> Self {
        let node = comm.of_node();
        let sets = node.gather_all(&self.0);
        let sharers = |ranks| sets.chunks(WORDS).take(ranks).filter(|set| **set == self.0).count();
        let (members, mut part) = (self.members(), [0; WORDS]);
        if !members.is_empty() {
            let parts = sharers(node.size()).min(members.len());
            let own = &members[even_run(members.len(), parts, sharers(node.rank()) % parts)];
            own.iter().for_each(|cpu| part[cpu / BITS] |= 1 << (cpu % BITS));
        }
        Self(part)
    }
}
