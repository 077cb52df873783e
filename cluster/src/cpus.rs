//! How the ranks of a node divide their CPUs.

use tenon::machine::Cpus;

use crate::mpi::Comm;
use crate::planning::layout::even_run;

fn gather(own: Cpus, comm: &Comm) -> Vec<Cpus> {
    comm.gather_all(&own.0).as_chunks().0.iter().copied().map(Cpus).collect()
}

/// The CPUs that any of the ranks has. Collective.
pub fn joined(own: Cpus, comm: &Comm) -> Cpus {
    gather(own, comm).into_iter().fold(own, |all, set| all | set)
}

/// This rank's part of its thread's CPUs, where other ranks of its node have the same. It has at least one. Collective.
pub fn own_part(comm: &Comm) -> Cpus {
    let (own, node) = (Cpus::of_this_thread(), comm.of_node());
    let (sets, members) = (gather(own, &node), Vec::from_iter(own.members()));
    let sharers = |ranks: usize| sets[..ranks].iter().filter(|&&set| set == own).count();
    let parts = sharers(node.size()).min(members.len()).max(1);
    members[even_run(members.len(), parts, sharers(node.rank()) % parts)].iter().copied().collect()
}
