//! Sets of logical CPUs, and the threads' affinity masks.

use std::ops::{BitAnd, BitOr};

const WORDS: usize = size_of::<libc::cpu_set_t>() / size_of::<usize>();
const BITS: usize = usize::BITS as usize;

/// A bit for each CPU, laid out as the kernel's `cpu_set_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cpus(pub [usize; WORDS]);

impl Cpus {
    /// A refusal leaves the set empty.
    fn of_thread(id: libc::pid_t) -> Self {
        let mut words = [0; WORDS];
        // SAFETY: the array has a set's size and alignment.
        unsafe { libc::sched_getaffinity(id, size_of_val(&words), words.as_mut_ptr().cast()) };
        Self(words)
    }

    pub fn of_this_thread() -> Self {
        Self::of_thread(0)
    }

    pub fn of_main_thread() -> Self {
        Self::of_thread(std::process::id() as libc::pid_t)
    }

    /// Reads a list such as `0-3,8`.
    pub fn parse(list: &str) -> Option<Self> {
        list.trim().split(',').try_fold(Self::default(), |all, range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(all | (first.parse().ok()?..=last.parse().ok()?).collect())
        })
    }

    /// Keeps a thread on these CPUs. A refusal leaves it where it was, which costs speed at most.
    pub(super) fn confine(self, id: libc::pid_t) {
        // SAFETY: the kernel copies a set's size of bytes.
        unsafe { libc::sched_setaffinity(id, size_of_val(&self.0), self.0.as_ptr().cast()) };
    }

    pub fn confine_this_thread(self) {
        self.confine(0);
    }

    /// Runs `work` on these CPUs, which the threads that it starts inherit.
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let before = Self::of_this_thread();
        if before == self {
            return work();
        }
        self.confine_this_thread();
        let outcome = work();
        before.confine_this_thread();
        outcome
    }

    pub fn contains(self, cpu: usize) -> bool {
        self.0.get(cpu / BITS).is_some_and(|word| word >> (cpu % BITS) & 1 == 1)
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        (0..WORDS * BITS).filter(move |&cpu| self.contains(cpu))
    }

    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// CPUs past the end of a set are left out.
impl FromIterator<usize> for Cpus {
    fn from_iter<Members: IntoIterator<Item = usize>>(members: Members) -> Self {
        let mut words = [0; WORDS];
        members.into_iter().filter(|&cpu| cpu < WORDS * BITS).for_each(|cpu| words[cpu / BITS] |= 1 << (cpu % BITS));
        Self(words)
    }
}

impl BitOr for Cpus {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for Cpus {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

/// The CPU that this thread is running on, or 0 if the system does not say.
#[inline]
pub fn current_cpu() -> usize {
    // SAFETY: it takes no arguments, and changes nothing.
    usize::try_from(unsafe { libc::sched_getcpu() }).unwrap_or(0)
}
