//! The cores that a process may use, in the order in which the team's threads take them.

use super::Cpus;

/// One physical core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// Its hardware threads.
    pub cpus: Cpus,
    /// The NUMA node.
    pub node: usize,
    /// The first CPU of those that share its last-level cache.
    pub cache: usize,
    /// Its speed, in any unit that is the same for all cores.
    pub capacity: usize,
}

/// A *group* is the cores of one speed that share a last-level cache and a NUMA node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Fast cores first, then by node and cache.
    cores: Vec<Core>,
    groups: Vec<(Cpus, usize)>,
    /// How many CPUs' worth of time the cgroup allows.
    quota: usize,
}

impl Layout {
    /// The layout of `cpus` on this machine.
    pub fn of(cpus: Cpus) -> Self {
        // The standard library's count obeys the thread's mask and the cgroup quota.
        let quota = cpus.run(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self { quota, ..Self::new(super::sysfs::cores("/sys/devices".as_ref(), cpus)) }
    }

    pub fn new(mut cores: Vec<Core>) -> Self {
        let key = |core: &Core| (std::cmp::Reverse(core.capacity), core.node, core.cache);
        cores.sort_by_key(key);
        let join = |group: &[Core]| (group.iter().fold(Cpus::default(), |all, core| all | core.cpus), group.len());
        let groups = cores.chunk_by(|a, b| key(a) == key(b)).map(join).collect();
        Self { quota: cores.len(), cores, groups }
    }

    /// The physical cores, as far as the quota allows: the default number of threads.
    pub fn cores(&self) -> usize {
        let count = if self.cores.is_empty() { self.quota } else { self.cores.len().min(self.quota) };
        count.max(1)
    }

    /// Whether it matters where a thread runs. Under a quota the CPUs are shared with others, so no place is ours.
    #[inline]
    pub fn has_groups(&self) -> bool {
        self.groups.len() > 1 && self.quota >= self.cores.len()
    }

    /// The cores in the first group.
    pub fn group_size(&self) -> usize {
        self.groups.first().map_or(1, |&(_, size)| size)
    }

    /// The CPUs of the group that has core number `index`.
    pub fn group_of(&self, mut index: usize) -> Option<Cpus> {
        let holds = |&&(_, size): &&(Cpus, usize)| index.checked_sub(size).map(|rest| index = rest).is_none();
        self.groups.iter().find(holds).map(|&(cpus, _)| cpus)
    }

    /// The first CPU of each core, and then their SMT siblings.
    pub fn cpus(&self) -> impl Iterator<Item = usize> {
        let firsts = self.cores.iter().flat_map(|core| core.cpus.members().take(1));
        firsts.chain(self.cores.iter().flat_map(|core| core.cpus.members().skip(1)))
    }
}

/// The numbers below `count` other than `own`: the rest of its group of `group`, and then the others by their distance.
pub fn nearest_first(own: usize, count: usize, group: usize) -> impl Iterator<Item = usize> {
    let start = own - own % group;
    let end = count.min(start + group);
    let outward = (0..start.max(count - end)).flat_map(move |distance| {
        [Some(end + distance).filter(|&other| other < count), start.checked_sub(distance + 1)]
    });
    (own + 1..end).chain(start..own).chain(outward.flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn victims_are_the_own_group_and_then_the_nearest_others() {
        assert_eq!(nearest_first(5, 11, 4).collect::<Vec<_>>(), [6, 7, 4, 8, 3, 9, 2, 10, 1, 0]);
        for (count, group) in [(1, 1), (2, 8), (61, 8), (128, 6), (24, 24)] {
            for own in 0..count {
                let mut all: Vec<_> = nearest_first(own, count, group).chain([own]).collect();
                all.sort_unstable();
                assert!(all.into_iter().eq(0..count));
            }
        }
    }
}
